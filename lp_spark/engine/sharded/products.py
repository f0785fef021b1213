"""The step: a frontier times the links that end in one shard, in pieces that fit the budget."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Tile
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.store import ColumnFile
from lp_spark.graph.schema import LinkSet
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import runs, span_of
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.row_products import add_row, fill_product, in_pieces, renumbered
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.kernels.step import TINY, Frontier, Leg

FRONTIER = "frontier"


class Batch(NamedTuple):
    """The frontier of some sources. For one whose row is too long to hold, it stays stored."""

    rows: SparseRows
    stored: StoredRows | None = None

    def read(self) -> "Batch":
        return self._replace(rows=self.rows.read())

    def part(self, run: slice) -> "Batch":
        return self._replace(rows=self.rows.part(run.start, run.stop))


class Operands(NamedTuple):
    """Row i of first × last belongs to `sources[i]`."""

    sources: Indices
    first: Leg
    last: Leg


Kernel = Callable[[Shard, Operands, Frontier, ScoreRows], int]


def exact_step(shard: Shard, step: Operands, frontier: Frontier, out: ScoreRows) -> int:
    return fill_product((step.first,), step.last, frontier, shard.size, out)


def batches(frontier: StoredRows, sources: Iterator[Indices], entries: int) -> Iterator[Batch]:
    for listed in sources:
        counts = frontier.counts(listed)
        for run in runs(counts, entries):
            if counts[run.start] > entries:
                yield Batch(StoredRows([]).take(listed[run]), frontier)
            else:
                yield Batch(frontier.take(listed[run]))


def tile_batches(tile: Tile, kind: str = FRONTIER, k: int = 8) -> Iterable[Batch]:
    """A task with several shards merges each batch once, and reads it again for each of them."""
    entries = tile.layout.entries
    each = batches(StoredRows(tile.received(kind)), tile.sources(max(entries // k, 1)), entries)
    if len(tile.numbers) == 1:
        return each
    file = ColumnFile()
    return [batch._replace(rows=file.spooled(batch.rows)) for batch in each]


def operands(shard: Shard, links: LinkSet, batch: Batch, keep: bool = True) -> Iterator[Operands]:
    rows = batch.rows
    matrix = None if batch.stored else shard.matrix(links, rows.indices, keep and rows.size > 0)
    if matrix:
        yield Operands(rows.rows, Leg(renumbered(rows.matrix, matrix.places)), Leg(matrix.links))
    elif len(rows.rows) > 1:
        for half in (slice(0, len(rows.rows) // 2), slice(len(rows.rows) // 2, len(rows.rows))):
            yield from operands(shard, links, batch.part(half), keep)
    else:
        parts = batch.stored.within(span_of(rows.rows)) if batch.stored else iter([rows])
        yield Operands(rows.rows, Leg(Adjacency.identity(1)), Leg(_one_row(shard, links, parts)))


def reached(
    shard: Shard,
    links: LinkSet,
    frontier: Iterable[Batch],
    keep: bool = True,
    kernel: Kernel = exact_step,
) -> Iterator[SparseRows]:
    """The rows of the product, in the shard's own numbers."""
    for batch in frontier:
        for step in operands(shard, links, batch.read(), keep):
            fill = partial(kernel, shard, step, shard.frontier(step.first.links))
            for piece in in_pieces(len(step.sources), shard.size, shard.layout.entries // 2, fill):
                matrix = Adjacency(piece.indptr, piece.dst, piece.score)
                yield SparseRows.of_matrix(step.sources[piece.sources], matrix)


def own_rows(shard: Shard, links: LinkSet, sources: Iterator[Indices]) -> Iterator[SparseRows]:
    """The same for a first step, whose frontier is the sources themselves."""
    stored = shard.rows(links)
    for listed in sources:
        for run in runs(stored.counts(listed), shard.layout.entries // 2):
            rows = stored.take(listed[run])
            yield rows.with_columns(weights=rows.matrix.values)


def frontier_block(
    shard: Shard, rows: SparseRows, scale: Floats | None, kind: str = FRONTIER
) -> Block:
    """For every shard. `scale` weighs the nodes that were reached, and zero drops a node."""
    if scale is not None:
        scales = scale.take(rows.indices)
        rows = rows.with_columns(weights=np.maximum(rows.weights * scales, TINY)).where(scales != 0)
    return Block.of_rows(kind, rows.with_columns(indices=shard.numbers.take(rows.indices)))


def _one_row(shard: Shard, links: LinkSet, parts: Iterator[SparseRows]) -> Adjacency:
    """One source's product, added up from as many of its middle nodes as fit at a time."""
    stored = shard.rows(links)
    for part in parts:
        nodes, places = np.unique(part.indices, return_inverse=True)
        values = np.bincount(places, part.matrix.values, len(nodes)).astype(float)
        for run in runs(stored.counts(nodes) + 1, shard.layout.entries):
            own = np.arange(run.stop - run.start, dtype=np.int32)
            first = Adjacency(np.array([0, len(own)]), own, values[run])
            last = stored.take(nodes[run]).matrix
            add_row((Leg(first),), Leg(last), shard.frontier(first), 0)
    sums = shard.frontier().sums
    nodes = np.flatnonzero(sums).astype(np.int32)
    row, sums[nodes] = Adjacency(np.array([0, len(nodes)], np.int32), nodes, sums[nodes]), 0  # type: ignore[arg-type]
    return row
