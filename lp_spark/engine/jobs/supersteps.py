"""Walks over several shards. A vertex is batch × shard, and a message is a piece of a frontier.

A shard holds the links that end in its nodes. In a superstep it gets its batches' whole frontiers,
and sends on the mass that has arrived at its own nodes.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.engine import parcels
from lp_spark.engine.jobs.scope import sources_in
from lp_spark.engine.join import Engine, Task
from lp_spark.engine.messages import Post
from lp_spark.engine.routing import Batches, shuffle_to_tasks, through, together
from lp_spark.engine.run_log import stage
from lp_spark.graph.nodes import shard_of
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.walks import spreading
from lp_spark.measures.scorers.walk import WalkScorer

SOURCES_PER_BATCH = 250
# A wave's messages are copied to every shard, so more shards mean fewer batches at a time.
VERTICES_PER_CORE = 400


class _Piece(NamedTuple):
    """One shard's part of one level of one batch."""

    batch: int
    level: int
    shard: int
    rows: ScoreRows
    thresholds: Floats


def in_waves(
    engine: Engine,
    scorer_of: Callable[[Task], WalkScorer],
    sources: int,
    levels: int,
    tasks: int,
    finish: Callable[[Engine], DataFrame],
) -> DataFrame:
    """The rows that `finish` makes of each wave, given an engine that delivers its levels."""
    shards, storage = engine.statistics.shards, engine.storage
    copies, batches = max(1, engine.cores // shards), math.ceil(sources / SOURCES_PER_BATCH)
    per_wave = max(1, VERTICES_PER_CORE * engine.cores // shards)
    batch_size = SOURCES_PER_BATCH
    post, results = Post(engine.spark, storage), []
    batch, shard = F.floor(F.col("task") / shards), F.col("task") % shards
    every_shard = F.sequence(batch * shards, batch * shards + shards - 1)

    def set_out(task: Task) -> Iterator[pa.RecordBatch]:
        return _set_out(task, scorer_of(task), shards, copies, batch_size)

    with stage(engine.spark, "partition the walk"):
        kept_start, start = post.settled(engine.frame(set_out, tasks=min(shards, engine.cores)))
    links = start.where(F.col("part") == "shard")
    for first in range(0, batches, per_wave):
        frontiers = [
            start.where((F.col("part") == "level") & batch.between(first, first + per_wave - 1))
        ]
        kept_levels = []
        for level in range(1, levels + 1):
            name = f"walk: superstep {level}"
            with (
                stage(engine.spark, name),
                post.delivered(frontiers[-1], every_shard, batches * shards) as inboxes,
            ):
                placed = inboxes.withColumn("task", (batch % copies * shards + shard).cast("int"))
                joined = shuffle_to_tasks(links.union(placed), shards * copies)
                kept, frontier = post.settled(through(joined, _superstep(shards)))
            kept_levels.append(kept)
            frontiers.append(frontier)
        addressed = together(frontiers).withColumn("task", (batch % tasks).cast("int"))
        with stage(engine.spark, "walk: rank"):
            results.append(
                post.settled(finish(engine.with_parcels("level", addressed, kept=True)))[1]
            )
        for kept in kept_levels:
            storage.free(kept)
    storage.free(kept_start)
    return together(results)


def delivered_batches(task: Task, scorer: WalkScorer) -> Iterator[Indices]:
    """This task's batches of sources, each with its levels handed to the scorer."""
    for pieces in _by_batch(task.inbox["level"]):
        scorer.delivered = spreading.stacked([piece.rows for piece in pieces])
        yield scorer.delivered.sources


def _set_out(
    task: Task, scorer: WalkScorer, shards: int, copies: int, batch_size: int
) -> Iterator[pa.RecordBatch]:
    owner, walk = shard_of(task.view.nodes.keys, shards), scorer.walk
    for shard in range(task.index, shards, task.count):
        own = walk._replace(links=walk.links.ending_in(owner == shard))
        for copy in range(copies):
            yield from parcels.pack("shard", (shard, own), copy * shards + shard)
    sources = sources_in(task.view)
    for batch in range(task.index, math.ceil(len(sources) / batch_size), task.count):
        members = np.array(sources[batch * batch_size : (batch + 1) * batch_size])
        piece = _Piece(batch, 0, 0, spreading.first_level(members), scorer.thresholds(members))
        yield from parcels.pack("level", piece, batch * shards)


def _superstep(shards: int) -> Callable[[Batches], Iterator[pa.RecordBatch]]:
    def superstep(batches: Batches) -> Iterator[pa.RecordBatch]:
        inbox = parcels.receive(batches)
        ((shard, walk),) = inbox["shard"]
        for pieces in _by_batch(inbox["level"]):
            batch, level, _, _, thresholds = pieces[0]
            frontier = spreading.stacked([piece.rows for piece in pieces])
            arrived = spreading.next_level(walk, frontier, thresholds)
            piece = _Piece(batch, level + 1, shard, arrived, thresholds)
            yield from parcels.pack("level", piece, batch * shards + shard)

    return superstep


def _by_batch(pieces: list[_Piece]) -> list[list[_Piece]]:
    """In a fixed order, whatever the order of arrival."""
    groups = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: piece[:3]):
        groups[piece.batch].append(piece)
    return list(groups.values())
