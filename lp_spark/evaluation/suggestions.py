"""A few of the best measure's suggestions, by id and with their reasons."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded import reasons as on_shards
from lp_spark.engine.sharded.pairs import ShardedPairs, pair_blocks
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.engine.whole import reasons as in_task
from lp_spark.engine.whole.scope import mask_in
from lp_spark.engine.whole.task import Task
from lp_spark.evaluation.scorecard import Shown
from lp_spark.measures.reasons import Reason

_STAGE = "explain a sample"


class Suggestion(NamedTuple):
    src: str
    dst: str
    hit: bool
    because: str


def in_whole_task(engine: Engine, shown: Shown, reasons: Sequence[Reason]) -> list[Suggestion]:
    def describe(task: Task) -> list[Suggestion]:
        view = task.view
        why = in_task.explained(view, reasons, shown.src, shown.dst, mask_in(view).excluded)
        src, dst = (view.nodes.names(end).to_pylist() for end in (shown.src, shown.dst))
        return list(map(Suggestion, src, dst, shown.hits.tolist(), why["because"].to_pylist()))

    return engine.collect(_STAGE, describe)[0]


def at_shards(
    job: Stages, shown: Shown, reasons: Sequence[Reason], masks: Sequence[Messages]
) -> list[Suggestion]:
    def send(shard: Shard) -> Iterator[Block]:
        nodes = np.append(shown.src, shown.dst)
        nodes, is_own = nodes[shard.local(nodes) >= 0], shard.local(shown.src) >= 0
        names = shard.nodes.names(shard.local(nodes)).to_pylist()
        yield to_driver(names=list(zip(nodes.tolist(), names, strict=True)))
        if is_own.any():
            yield from pair_blocks(shard, shown.src[is_own], shown.dst[is_own])

    def explain(shard: Shard) -> Iterator[Block]:
        for chunk in numbering.chunks(shard):
            yield to_driver(lines=on_shards.explained(shard, reasons, chunk)["because"].to_pylist())

    pairs = ShardedPairs(job, job.at_shards(_STAGE, send))
    numbering, found = pairs.numbering, on_shards.seek(job, reasons, pairs, masks)
    # The sources ascend, so the shards hold the pairs in their own order.
    lines = job.at_shards(_STAGE, explain, pairs.blocks, *found).values("lines")
    names = {node: name for own in pairs.sent.values("names") for node, name in own}
    src, dst = ([names[node] for node in end.tolist()] for end in (shown.src, shown.dst))
    return list(map(Suggestion, src, dst, shown.hits.tolist(), (x for own in lines for x in own)))
