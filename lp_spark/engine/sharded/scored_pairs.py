"""Given pairs, shard by shard. Each pair's row waits at its source's shard for its scores."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from lp_spark.engine.engine import Engine
from lp_spark.engine.results.checking import CHECKING_TASKS, PAIRS
from lp_spark.engine.results.columns import PairColumns
from lp_spark.engine.sharded import reasons, walk_pairs, walks
from lp_spark.engine.sharded.levels import LevelWalk
from lp_spark.engine.sharded.measures import fitted
from lp_spark.engine.sharded.pairs import TABLE, Chunk, Scores, read_pairs
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.graph.partition import UNKNOWN
from lp_spark.kernels.compiled import Flags
from lp_spark.kernels.hashing import uniform
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.walk import FINER


def score_pairs(
    engine: Engine,
    table: DataFrame,
    measures: Sequence[Measure],
    columns: PairColumns,
    schema: StructType,
) -> DataFrame:
    job, scores, finer = Stages(engine), list[Scores](), dict[int, tuple[Scores, float]]()

    def write(shard: Shard) -> Iterator[Block]:
        for chunk, block in zip(numbering.chunks(shard), shard.blocks(TABLE), strict=True):
            scored = []
            for at, check in enumerate(columns.checks):
                own, checks = scores[at](shard, chunk), None
                if check and at in finer:
                    rows = np.flatnonzero(is_checked(shard, chunk) & (own > 0))
                    closer, small = finer[at]
                    checks = check.columns(own, rows, closer(shard, chunk)[rows], small_score=small)
                scored.append((own, checks))
            unknown = np.maximum(chunk.src, chunk.dst) >= shard.partition.span(UNKNOWN).start
            why = reasons.explained(shard, columns.reasons, chunk) if columns.reasons else {}
            yield Block.of_table(TABLE, columns.added_to(block.table(), unknown, scored, why))

    with job.freeing():
        pairs, rows = read_pairs(job, table)
        numbering, inputs = pairs.numbering, [pairs.blocks, rows]
        is_checked = partial(_is_checked, CHECKING_TASKS * PAIRS / max(pairs.count, 1))
        for at, measure in enumerate(measures):
            ready, _, route = fitted(job, measure)
            terms, own = route.scored(job, ready, pairs, f"score {at}")
            scores.append(own)
            inputs += terms
            if columns.checks[at] and isinstance(ready, LevelWalk) and ready.steps:
                terms, closer = walk_pairs.scored(
                    job, walks.finer(ready, FINER), pairs, f"check {at}", is_checked
                )
                finer[at] = closer, ready.small_score
                inputs += terms
        inputs += reasons.seek(job, columns.reasons, pairs)
        written = job.at_shards("score", write, *inputs, lasting=True)
    return job.router.table(written, schema)


def _is_checked(share: float, shard: Shard, chunk: Chunk) -> Flags:
    return (uniform(chunk.numbers.astype(np.uint64), shard.seed, "check") < share) & (
        chunk.src != chunk.dst
    )
