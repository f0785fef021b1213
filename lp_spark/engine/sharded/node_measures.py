"""Measures of each end alone. Nothing is expanded: a source's own number goes to the shards."""

from collections.abc import Iterator
from dataclasses import dataclass

from lp_spark.engine.sharded.chain_pairs import end_values, send_end_values
from lp_spark.engine.sharded.chains import source_values
from lp_spark.engine.sharded.finish import Fill, Reduction, Wanted, best_lists
from lp_spark.engine.sharded.pairs import Chunk, Scored, ShardedPairs
from lp_spark.engine.sharded.products import Operands
from lp_spark.engine.sharded.scope import Masks, Scope
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.ordered import Queue, combined
from lp_spark.measures.baseline import NodeMeasure
from lp_spark.measures.scorers.ordered import STEPS_PER_SOURCE


@dataclass(frozen=True)
class NodeScoring:
    measure: NodeMeasure
    links = LinkSet(())

    def __call__(
        self, shard: Shard, masks: Masks, step: Operands, mask: Mask, sizes: Floats, k: int
    ) -> Fill:
        measure, first = self.measure, shard.size
        queue = shard.remember(
            Queue, lambda: Queue.of(measure.end_values(shard)[1], masks.allowed, masks.groups)
        )
        return lambda floors, out: queue.fill(
            sizes[out.sources - first], measure.wraps, k, floors, mask, out
        )


def best(job: Stages, measure: NodeMeasure, scope: Scope, wanted: Wanted) -> list[Messages]:
    return reduced(job, measure, scope, best_lists(job, wanted))


def reduced(job: Stages, measure: NodeMeasure, scope: Scope, reduce: Reduction) -> list[Messages]:
    def send(shard: Shard) -> Iterator[Block]:
        return source_values(shard, measure.end_values(shard)[0])

    sizes = [job.at_shards("expand", send, scope.sources, links=True)]
    work = STEPS_PER_SOURCE * scope.size * job.partition.shards
    return [reduce(NodeScoring(measure), scope, sizes, work)]


def scored(job: Stages, measure: NodeMeasure, pairs: ShardedPairs, kind: str) -> Scored:
    def scores(shard: Shard, chunk: Chunk) -> Floats:
        of_src, of_dst = end_values(shard, chunk, kind)
        return combined(of_src, of_dst, measure.wraps)

    return Scored([send_end_values(job, pairs, kind, measure.end_values)], scores)
