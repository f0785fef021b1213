"""The features of given pairs, as columns for the user's own ranker."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded.pairs import TABLE, read_pairs
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.encoding import in_tables
from lp_spark.engine.whole.task import Task
from lp_spark.model.features.pairs import PairFeatures, Reached
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.features.walker import ViewFacts
from lp_spark.model.sharded.scoring import of_pairs
from lp_spark.model.sharded.view import ShardedView

_FACTS, _FEATURES = "find node facts", "features"
_ROWS_AT_ONCE = 20_000
_MARKS = {"^": "back_", "~": "any_", "+": "positive_", "-": "negative_", "?": "predicted_"}


def plain_names(features: Sequence[str]) -> list[str]:
    """Names that SQL takes without quotes: `^buy/buy: Jaccard` becomes `back_buy_buy_jaccard`."""
    seen, names = Counter[str](), []
    for feature in features:
        spelt = re.sub(r"(?<![\w(=.,\s])[-^~+?]", lambda mark: _MARKS[mark[0]], feature)
        name = "_".join(re.findall("[a-z0-9]+", spelt.lower()))
        name = name if re.match("[a-z]", name) else f"feature_{name}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}__{seen[name]}")
    return names


def with_features(
    engine: Engine, pairs: DataFrame, plan: FeaturePlan, is_whole: bool
) -> tuple[DataFrame, list[str]]:
    """Adds `feature_0`, `feature_1`, ... to a frame with `src` and `dst`, and names them."""
    return (_in_whole_tasks if is_whole else _on_shards)(engine, pairs, plan)


def _in_whole_tasks(
    engine: Engine, pairs: DataFrame, plan: FeaturePlan
) -> tuple[DataFrame, list[str]]:
    def find_facts(task: Task) -> tuple[ViewFacts, list[str]]:
        facts = ViewFacts.of(task.view, plan)
        return facts, FeatureSpace(task.view, plan, facts).names

    def describe(task: Task) -> Iterator[pa.RecordBatch]:
        view, space = task.view, FeatureSpace(task.view, plan, task.value(_FACTS))
        batches = (batch for each in task.received("pairs") for batch in each.table().to_batches())
        for table in in_tables(batches, piece):
            src, dst = view.nodes.find_pairs(view.target.src_type, view.target.dst_type, table)
            for chosen, reached in space.reach_pairs(src, dst):
                yield from _beside(table.take(chosen), space.features(reached).T).to_batches()

    (known, names), piece = engine.broadcast(_FACTS, find_facts), engine.budget.piece
    return known.with_dealt_table("pairs", pairs, by="src").frame(
        describe, _schema(pairs, names)
    ), names


def _on_shards(engine: Engine, table: DataFrame, plan: FeaturePlan) -> tuple[DataFrame, list[str]]:
    def write(shard: Shard) -> Iterator[Block]:
        step = min(_ROWS_AT_ONCE, shard.layout.entries // 8)
        for chunk, block in zip(numbering.chunks(shard), shard.blocks(TABLE), strict=True):
            for start in range(0, len(chunk.numbers), step):
                found = shard.stored(_FEATURES).take(chunk.numbers[start : start + step]).columns
                columns = [found[str(at)] for at in range(len(names))]
                yield Block.of_table(TABLE, _beside(block.table().slice(start, step), columns))

    job = Stages(engine)
    with job.freeing():
        (pairs, rows), view = read_pairs(job, table), ShardedView.of(job, plan)
        numbering, names = pairs.numbering, view.features.names
        found = of_pairs(job, view, pairs, _FEATURES, partial(_by_number, view.features))
        written = job.at_shards("write features", write, pairs.blocks, rows, *found, lasting=True)
    return job.router.table(written, _schema(table, names)), names


def _by_number(features: PairFeatures, pairs: Reached) -> dict[str, np.ndarray]:
    return {str(at): values.astype(np.float32) for at, (_, values) in enumerate(features(pairs))}


def _beside(table: pa.Table, features: Sequence[np.ndarray] | np.ndarray) -> pa.Table:
    names = [*table.column_names, *(f"feature_{at}" for at in range(len(features)))]
    return pa.table([*table.columns, *map(pa.array, features)], names)


def _schema(pairs: DataFrame, names: Sequence[str]) -> T.StructType:
    added = (T.StructField(f"feature_{at}", T.FloatType()) for at in range(len(names)))
    return T.StructType([*pairs.schema.fields, *added])
