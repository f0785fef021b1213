"""Drawing a training set: for each fold, walk from its sampled sources, and label the pairs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from lp_spark.engine.engine import Engine
from lp_spark.engine.progress import step
from lp_spark.engine.results.columns import id_column_types, record_batch
from lp_spark.engine.run_log import stage
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.scope import these_nodes
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.view import GraphView
from lp_spark.holdout.folds import Fold, Splitter
from lp_spark.model.classifier import ROW_SCHEMA, Sample
from lp_spark.model.examples import SOURCES, Labels, Sampler, sampler_of
from lp_spark.model.features.pairs import PairFeatures
from lp_spark.model.features.plan import CANDIDATES, FeaturePlan, as_matrix
from lp_spark.model.features.routes import relations_in
from lp_spark.model.features.similar import with_similar
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.features.walker import in_walks
from lp_spark.model.folds import planned_folds
from lp_spark.model.labels import labelled_folds
from lp_spark.model.sharded.rows import Walked, given_blocks, walk
from lp_spark.model.sharded.view import ShardedView

_STAGE, _EXAMPLES = "draw examples", "examples"
_MOST_TASKS = 8


class TrainingSet(NamedTuple):
    """`rows` has the columns of `ROW_SCHEMA`, and `src`, `dst` and `fold`."""

    rows: DataFrame
    names: list[str]
    """Of the features. It is empty where there is no example."""
    notes: list[str]


@dataclass(frozen=True)
class Drawing:
    plan: FeaturePlan
    split: str | None
    """Without one, the examples are the user's labelled pairs."""
    sources: int = SOURCES

    def samplers(
        self, job: Job, notes: list[str], part: int = 0, parts: int = 1
    ) -> Iterator[tuple[Fold, Sampler]]:
        """What is sent for one fold is freed when the next is asked for."""
        job = with_similar(job, self.plan.by_vectors)
        splitter = Splitter(job)
        if self.split is None:
            folds, found = labelled_folds(job)
            notes += found
            for rule, sampler in folds[part::parts]:
                with splitter.for_one_fold(rule) as fold:
                    yield fold, sampler
            return
        # A sign comes without sampled negatives, so more sources are affordable.
        sources = self.sources * (3 if job.schema.target.signed else 1)
        followed = relations_in(*self.plan.meta_paths)
        followed |= {each.relation.name for each in self.plan.by_vectors}
        planned = planned_folds(job, self.split, sources, followed)
        for number in range(part, len(planned), parts):
            rule, share = planned[number]
            with step(f"fold {number + 1} of {len(planned)}"), splitter.for_one_fold(rule) as fold:
                yield fold, sampler_of(fold, rule, self.split, number, sources * share)

    def in_task(self, view: GraphView, part: int = 0, parts: int = 1) -> Iterator[Block]:
        """One part of the examples. Together they are the same for any number of parts."""
        notes, target = list[str](), view.target
        for fold, sampler in self.samplers(InTask(view), notes, part, parts):
            space = FeatureSpace(fold.view, self.plan)
            yield to_driver(names=space.names)
            for sources in in_walks(sampler.sampled.nodes, CANDIDATES):
                pairs = space.reach(sources, sampler.candidates, given=sampler.given_of(sources))
                labels = sampler.labels(pairs, space.totals)
                pairs = pairs.where(labels.chosen)
                src, dst = (
                    view.nodes.ids(target.src_type, pairs.src),
                    view.nodes.ids(target.dst_type, pairs.dst),
                )
                yield from _examples(space.features(pairs), labels, src, dst, sampler.number)
        yield to_driver(notes=notes)

    def on_shards(self, job: Stages, notes: list[str]) -> tuple[list[Messages], list[str]]:
        """The examples, and the names of their features."""
        found, names = list[Messages](), list[str]()
        for fold, sampler in self.samplers(job, notes):
            rest = fold.stages
            if len(sampler.sampled.nodes):
                view = ShardedView.of(rest, self.plan)
                given = rest.at_shards(_STAGE, partial(_send_given, sampler))
                scope, label = (
                    these_nodes(rest, sampler.sampled.nodes),
                    partial(_label, view.features, sampler),
                )
                found += map(
                    job.detached, walk(rest, view, scope, sampler.candidates, label, [given])
                )
                names = view.features.names
        return found, names


@contextmanager
def drawn(engine: Engine, drawing: Drawing, is_whole: bool) -> Iterator[TrainingSet]:
    """Its rows are freed when the block ends."""
    router, notes = engine.router, list[str]()
    with stage(engine.spark, _STAGE):
        if is_whole:
            store, tasks = engine.storage.store(engine.spark), min(engine.cores, _MOST_TASKS)
            sent = engine.blocks(
                lambda task: drawing.in_task(task.view, task.index, task.count), tasks, store
            )
            found = [router.keep(sent, store)]
            names: list[str] = max(found[0].values("names"), default=[])
            notes = found[0].values("notes")[0]
        else:
            job = Stages(engine)
            with job.freeing():
                found, names = drawing.on_shards(job, notes)
    src, dst = id_column_types(engine.id_types, engine.schema.target)
    schema = f"{ROW_SCHEMA}, src {src}, dst {dst}, fold int"
    tables = (router.table(each, schema) for each in found)
    try:
        yield TrainingSet(
            reduce(DataFrame.union, tables, engine.spark.createDataFrame([], schema)), names, notes
        )
    finally:
        router.free(*found)


def _send_given(sampler: Sampler, shard: Shard) -> Iterator[Block]:
    own = np.flatnonzero(shard.local(sampler.given[0]) >= 0).astype(np.int32)
    return given_blocks(shard, sampler.given[0][own], sampler.given[1][own], own)


def _label(
    features: PairFeatures, sampler: Sampler, shard: Shard, walked: Walked
) -> Iterator[Block]:
    labels = sampler.labels(walked.pairs, features.totals)
    pairs, dst = walked.pairs.where(labels.chosen), walked.target_ids.filter(labels.chosen)
    src = shard.nodes.ids(shard.schema.target.src_type, shard.local(pairs.src))
    return _examples(as_matrix(features(pairs)), labels, src, dst, sampler.number)


def _examples(
    features: np.ndarray, labels: Labels, src: pa.Array, dst: pa.Array, fold: int
) -> Iterator[Block]:
    if len(features):
        rows = Sample(features, *labels[1:]).to_arrow()
        named = {"src": src, "dst": dst, "fold": pa.array(np.full(len(src), fold, np.int32))}
        batch = record_batch(dict(zip(rows.schema.names, rows.columns, strict=True)) | named)
        yield Block.of_table(_EXAMPLES, pa.Table.from_batches([batch]))
