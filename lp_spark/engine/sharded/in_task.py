"""Stages inside a task that holds the whole graph, which is then the only shard."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded.shard import Shard, ShardLayout
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import NOTE, Block, Received
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import Partition
from lp_spark.graph.schema import LinkSet, Step
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats

_AMPLE = Budget(1 << 60)
_UNCOUNTED = GraphStatistics({}, {}, 1, {}, 0, 0)


class InTask(Job):
    def __init__(self, view: GraphView) -> None:
        self.view, self.schema, self.seed, self._kept = view, view.schema, view.seed, []
        self.partition = Partition.of({kind: [len(own)] for kind, own in view.nodes.spans.items()})

    def at_shards(
        self,
        name: str,
        work: Callable[[Shard], Iterable[Block]],
        *inputs: Messages,
        links: bool = False,
    ) -> Messages:
        sent = list(work(self.shard(*inputs)))
        notes = [block.facts() for block in sent if block.kind == NOTE]
        return self.kept(Messages([block for block in sent if block.kind != NOTE], notes))

    def shard(self, *inputs: Messages) -> "WholeShard":
        blocks = (
            block
            for each in inputs
            for block in each.rows
            if each.kinds is None or block.kind in each.kinds
        )
        return WholeShard(self.view, self.partition, blocks)

    def free(self, *stages: Messages) -> None:
        for messages in stages:
            messages.rows.clear()


class WholeShard(Shard):
    """It shares the view's arrays, and what the view remembers."""

    def __init__(self, view: GraphView, partition: Partition, blocks: Iterable[Block]) -> None:
        self.view, self.nodes, self.present = view, view.nodes, view.present
        self.numbers = view.remember("numbers", lambda: np.arange(view.size, dtype=np.int32))
        stored = (
            self._block(links_kind(step), indptr=rows.indptr, indices=rows.indices, **rows.columns)
            for step, rows in view.stored.items()
        )
        layout = ShardLayout(view.schema, partition, _UNCOUNTED, _AMPLE, view.seed, view.max_degree)
        super().__init__(layout, Received(0, [*stored, *blocks]), 0)

    def attribute(self, node_type: str, column: str) -> pa.Array:
        return self.view.attribute(node_type, column)

    def strengths(self, links: LinkSet) -> Floats:
        return self.view.strengths(links)

    def rows(self, links: LinkSet) -> StoredRows:
        indptr, indices, weights = self.view.matrix(links)
        weighted = {"weights": weights} if len(weights) else {}
        return StoredRows([self._block("", indptr=indptr, indices=indices, **weighted)])

    def _block(self, kind: str, **columns: np.ndarray) -> Block:
        return Block(kind, {"rows": self.numbers, **columns})

    def _now(self, step: Step) -> float:
        return self.view.latest(step.relation)
