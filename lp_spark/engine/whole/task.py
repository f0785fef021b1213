"""A task that holds the whole graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.transport.blocks import Block, Received
from lp_spark.engine.transport.objects import from_block, put_together
from lp_spark.graph.coding import as_ids
from lp_spark.graph.nodes import Nodes
from lp_spark.graph.partition import Partition
from lp_spark.graph.rows import Rows
from lp_spark.graph.schema import Schema, Step
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.sparse_rows import SparseRows


@dataclass(frozen=True)
class Task:
    count: int
    view: GraphView
    received: Received
    heads: Mapping[str, bytes]
    _values: dict[str, Any] = field(default_factory=dict)

    @property
    def index(self) -> int:
        return self.received.task

    def batch(self, nodes: Indices) -> Indices:
        """This task's batch. Nodes are numbered by hash, so batches are about equal work."""
        return np.ascontiguousarray(nodes[self.index :: self.count])

    def value(self, name: str) -> Any:
        """What `Engine.broadcast` computed."""
        if name not in self._values:
            blocks, head = self.received(f"value:{name}")[-1:], self.heads.get(name)
            self._values[name] = put_together(head, blocks) if head else from_block(*blocks)
        return self._values[name]


def load_view(
    schema: Schema, partition: Partition, received: Received, empty: Mapping[str, pa.Table]
) -> GraphView:
    """`empty` names the side tables, and has each one's columns."""
    ids = {each: [as_ids(own["ids"]) for own in received(f"nodes:{each}")] for each in schema.types}
    nodes = Nodes(
        {each: own[0] if len(own) == 1 else pa.concat_arrays(own) for each, own in ids.items()}
    )
    stored = {
        step: _stored_rows(schema, partition, step, received(links_kind(step)), nodes.size)
        for step in schema.steps
    }
    tables = dict(empty)
    for name in (*empty, *(f"nodes:{each}" for each in schema.types)):
        if blocks := received(f"table:{name}"):
            tables[name] = pa.concat_tables(each.table() for each in blocks)
    return GraphView(schema, nodes, stored, tables)


def _stored_rows(
    schema: Schema, partition: Partition, step: Step, blocks: list[Block], size: int
) -> Rows:
    if partition.shards == 1 and len(blocks) == 1:
        return Rows.of(blocks[0].rows().read(), size)
    far_type = partition.types.index(schema.ends(step)[1])

    def parts() -> Iterator[SparseRows]:
        for block in blocks:
            rows = block.rows().read()
            yield rows.with_columns(indices=rows.indices + partition.shifts(block.sender)[far_type])

    rows = Rows.of(SparseRows.gathered(np.arange(size, dtype=np.int32), parts))
    return Rows(rows.indptr.astype(np.int64), rows.indices, rows.columns)
