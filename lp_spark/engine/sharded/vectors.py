"""A number for each node, held at its shard, and the product of the links with such a vector."""

from collections.abc import Callable, Iterator

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.transport.blocks import Block
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.row_products import add_in_order
from lp_spark.kernels.sparse_rows import SparseRows

ByRow = Callable[[Adjacency, Floats], Floats]


def pushed(
    shard: Shard, kind: str, links: LinkSet, values: Floats, by_row: ByRow = Adjacency.times
) -> Iterator[Block]:
    """This shard's part of links × values, on its way to the rows' owners."""
    for piece in shard.pieces(links):
        parts = by_row(piece.matrix, values)
        sent = np.flatnonzero(parts)
        yield from shard.to_owners(kind, SparseRows.of_nodes(piece.rows[sent], weights=parts[sent]))


def arrived(
    shard: Shard, kind: str, combine: Callable[[Floats, Indices, Floats], None] = add_in_order
) -> Floats:
    """For each of the shard's nodes, what the blocks of one kind brought it."""
    values = np.zeros(shard.size)
    for rows in (block.rows().read() for block in shard.blocks(kind)):
        combine(values, np.repeat(shard.local(rows.rows), rows.counts), rows.weights)
    return values
