"""Triangles at each node, shard by shard.

A node lists its busier neighbours. Each pair in that list is checked at the shard of the lower
number, which is sent the list from its own first node on.
"""

from collections.abc import Iterator

import numpy as np

from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets, runs, spans
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.triangles import list_upward, tails_from, wedges

TRIANGLES = "triangles"
_STAGE, _TAILS = "count triangles", "busier neighbours"


def at_own_shards(job: Stages, degrees: Messages, kind: str) -> Messages:
    """Blocks of `TRIANGLES` that add up to each node's count. Nodes have shared their `degree`."""
    with job.freeing() as results:
        tails = job.at_shards(_STAGE, lambda shard: _send(shard, kind), degrees, links=True)
        results.append(job.at_shards(_STAGE, _count, tails, links=True))
    return results[0]


def _send(shard: Shard, kind: str) -> Iterator[Block]:
    lists, partition = _upward(shard, kind), shard.partition
    cursors = lists.indptr[:-1].copy()
    for owner in range(partition.shards):
        end = partition.span(shard.schema.target.src_type, owner).stop
        rows, starts = tails_from(lists, cursors, end)
        counts = lists.indptr[rows + 1] - starts
        for run in runs(counts, shard.layout.entries):
            nodes = lists.indices[spans(starts[run], counts[run])]
            tails = SparseRows.of_counts(shard.numbers[rows[run]], counts[run], indices=nodes)
            yield Block.of_rows(_TAILS, tails, owner)


def _upward(shard: Shard, kind: str) -> Adjacency:
    """For each of its nodes, the graph's numbers of the busier neighbours, ascending."""
    links = shard.schema.undirected().unweighted()
    degrees = shard.degrees(links).astype(np.int32)

    def fill(ends: np.ndarray, out: Indices) -> np.ndarray:
        for piece in shard.pieces(links):
            theirs = vectors.of_neighbours(shard, kind, "degree", piece.rows)
            list_upward(piece.matrix, piece.rows, theirs, shard.numbers, degrees, ends, out)
        return ends

    indptr = offsets(fill(np.zeros(shard.size, np.int64), np.empty(0, np.int32)))
    lists = Adjacency(indptr, np.empty(indptr[-1], np.int32))
    fill(indptr[:-1].copy(), lists.indices)
    return lists


def _count(shard: Shard) -> Iterator[Block]:
    most = shard.layout.entries
    for block in shard.blocks(_TAILS):
        tails = block.rows().read()
        own = shard.local(tails.indices)
        sizes = tails.row_sums(own >= 0).astype(np.int64) * (tails.counts - 1)
        closed = np.zeros(tails.size)
        for run in runs(sizes, 2 * most):
            indptr = tails.indptr[run.start : run.stop + 1]
            one, other = wedges(indptr, own, int(sizes[run].sum()))
            linked = _are_linked(shard, tails.indices[other], own[one])
            closed += np.bincount(np.append(one[linked], other[linked]), minlength=tails.size)
        yield from _credits(shard, tails.indices, closed)
        yield from _credits(shard, tails.rows, tails.row_sums(closed) / 2)


def _are_linked(shard: Shard, nodes: Indices, own: Indices) -> np.ndarray:
    links = shard.schema.undirected().unweighted()
    if not (shard.fits(links) and (matrix := shard.matrix(links, nodes))):
        return shard.holds(links, nodes, own)
    linked = matrix.places >= 0
    linked[linked] = matrix.links.contains(matrix.places[linked], own[linked])
    return linked


def _credits(shard: Shard, nodes: Indices, counts: Floats) -> Iterator[Block]:
    credited, places = np.unique(nodes[counts > 0], return_inverse=True)
    totals = np.bincount(places, counts[counts > 0], len(credited)).astype(float)
    return shard.to_owners(TRIANGLES, SparseRows.of_nodes(credited, weights=totals))
