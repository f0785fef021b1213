"""A number for each node, held at its shard, and the product of the links with such a vector."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.transport.blocks import Block
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import span_of
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.lookup import Lookup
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


def shared(shard: Shard, kind: str, relations: Iterable[str], **values: Any) -> Iterator[Block]:
    """Its nodes' values, each on its way to the shards in which that node has a link."""
    steps = (step for name in relations for step in shard.schema.undirected(name).steps)
    stored, partition = shard.stored(*map(links_kind, steps)), shard.partition
    for owner in range(partition.shards):
        is_linked = np.zeros(shard.size, np.bool_)
        for node_type in shard.schema.types:
            for piece in stored.within(partition.span(node_type, owner), ["indices"]):
                is_linked[piece.indices] = True
        own = np.flatnonzero(is_linked)
        columns = {name: each[own] for name, each in values.items()}
        yield Block.of_rows(kind, SparseRows.of_nodes(shard.numbers[own], **columns), owner)


def of_neighbours(shard: Shard, kind: str, column: str, nodes: Indices) -> np.ndarray:
    """What these nodes have `shared`. They ascend. One without a link here has 0."""
    parts = list(shard.stored(kind).within(span_of(nodes), [column]))
    values = np.zeros(len(nodes), parts[0].columns[column].dtype if parts else np.uint64)
    for part in parts:
        own = slice(*np.searchsorted(nodes, [part.rows[0], part.rows[-1] + 1]))
        places = Lookup.of(part.rows).find(nodes[own])
        np.copyto(values[own], part.columns[column][places], where=places >= 0)
    return values
