"""A relation's rows as they are stored, and the cleaning that turns them into links.

Rows with a weight, time or sign stay apart until a view merges them, so that a time cut sees
only the counts, weights and signs of the rows before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.graph.schema import Step
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import allocate, compress, concatenate, offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, kernel

Columns = Mapping[str, NDArray[Any]]

# A link that has faded keeps this weight, so that it is still a link.
FAINTEST = 2.0**-200


class Unsorted(NamedTuple):
    """Numbered rows on their way to the shard that owns their `near` end."""

    step: Step
    near: Indices
    far: Indices
    flipped: bool
    """Whether these are the copies that are stored at the links' `dst`."""
    columns: Columns

    def take(self, rows: Offsets) -> "Unsorted":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return self._replace(near=self.near[rows], far=self.far[rows], columns=columns)


class Block(NamedTuple):
    """The rows that start at one run of nodes."""

    first_node: int
    counts: Indices
    indices: Indices
    columns: Columns


class Tally(NamedTuple):
    """What `sort_rows` saw, in entries of the matrix."""

    degrees: Indices
    mirrored: int


@dataclass(frozen=True)
class Rows:
    """Rows in compressed form, sorted by both ends and then by time."""

    indptr: Offsets
    indices: Indices
    columns: Columns

    @staticmethod
    def assemble(size: int, blocks: Sequence[Block]) -> "Rows":
        nothing = Block(0, np.empty(0, np.int32), np.empty(0, np.int32), {})
        blocks = sorted(blocks, key=lambda block: block.first_node) or [nothing]
        counts = np.zeros(size, np.int32)
        for block in blocks:
            counts[block.first_node : block.first_node + len(block.counts)] = block.counts
        columns = {
            name: concatenate([block.columns[name] for block in blocks])
            for name in blocks[0].columns
        }
        return Rows(offsets(counts), concatenate([block.indices for block in blocks]), columns)

    def where(self, keep: Flags) -> "Rows":
        columns = {name: compress(keep, values) for name, values in self.columns.items()}
        kept = self.pairs.where(keep)
        return Rows(kept.indptr, kept.indices, columns)

    def without(self, src: Indices, dst: Indices) -> "Rows":
        return self.where(_other_rows(self.pairs, src, dst))

    @property
    def pairs(self) -> Adjacency:
        """One entry per row, repeats included."""
        return Adjacency(self.indptr, self.indices)

    @cached_property
    def links(self) -> Adjacency:
        """One entry per link."""
        return self.pairs.where(self._opens_link) if self.columns else self.pairs

    @cached_property
    def bounds(self) -> Offsets:
        """The rows of link i are `bounds[i]` up to `bounds[i + 1]`."""
        return np.append(np.flatnonzero(self._opens_link), len(self.indices))

    def weighted(self, half_life: float | None, now: float) -> Adjacency:
        weights = self.columns.get("weight")
        if half_life is not None and "time" in self.columns:
            recency = np.maximum(np.exp2((self.columns["time"] - now) / half_life), FAINTEST)
            weights = recency if weights is None else weights * recency
        if weights is None or not len(weights):
            return self.links
        summed: Floats = allocate(len(self.links.indices), np.float64)
        return self.links._replace(weights=np.add.reduceat(weights, self.bounds[:-1], out=summed))

    @cached_property
    def _opens_link(self) -> Flags:
        opens = allocate(len(self.indices), np.bool_)
        np.not_equal(self.indices[1:], self.indices[:-1], out=opens[1:])
        opens[self.indptr[self.indptr < len(opens)]] = True
        return opens


def sort_rows(nodes: range, pieces: Sequence[Unsorted]) -> tuple[Block, Tally]:
    """Sort the rows that start at `nodes`. The input's order leaves no trace."""
    starts = offsets(np.array([len(piece.near) for piece in pieces]))
    codes = np.empty(starts[-1], np.int64)
    for piece, start in zip(pieces, starts, strict=False):
        _write_codes(piece.near, piece.far, int(piece.flipped), codes[start:])
    columns = {n: np.concatenate([p.columns[n] for p in pieces]) for n in pieces[0].columns}
    if columns:
        order = _order_with_columns(codes, columns)
        codes, columns = codes[order], {name: values[order] for name, values in columns.items()}
    else:
        codes.sort()
    counts, degrees = np.zeros(len(nodes), np.int32), np.zeros(len(nodes), np.int32)
    indices = codes.view(np.int32)  # each code is read before its place is written
    stored, mirrored = _compress_codes(codes, nodes.start, bool(columns), counts, degrees, indices)
    return Block(nodes.start, counts, indices[:stored], columns), Tally(degrees, mirrored)


def _order_with_columns(codes: Offsets, columns: Columns) -> Offsets:
    order = np.argsort(codes)
    pairs = codes[order] >> 1
    repeats = pairs[1:] == pairs[:-1]
    repeated = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    if len(codes):
        rows = order[repeated]
        names = sorted(columns, key=lambda name: (name in ("time", "order"), name))
        order[repeated] = rows[np.lexsort([*(columns[n][rows] for n in names), pairs[repeated]])]
    return order


@kernel
def _write_codes(near: Indices, far: Indices, flipped: int, codes: Offsets) -> None:
    """One sortable number per row."""
    for row in range(len(near)):
        codes[row] = np.int64(near[row]) << 32 | np.int64(far[row]) << 1 | flipped


@kernel
def _compress_codes(
    codes: Offsets, first: int, keep_repeats: bool, counts: Indices, degrees: Indices, out: Indices
) -> tuple[int, int]:
    stored = mirrored = directions = 0
    previous = -1
    for code in codes:
        pair, row = code >> 1, (code >> 32) - first
        if pair != previous:
            degrees[row] += 1
            directions = 0
        if pair != previous or keep_repeats:
            out[stored] = pair & 0x7FFFFFFF
            counts[row] += 1
            stored += 1
        seen = directions | 1 << (code & 1)
        mirrored += seen == 3 and directions != 3
        previous, directions = pair, seen
    return stored, mirrored


def _other_rows(pairs: Adjacency, src: Indices, dst: Indices) -> Flags:
    keep = allocate(len(pairs.indices), np.bool_)
    keep[:] = True
    _clear_runs(pairs, src, pairs.positions(src, dst), keep)
    return keep


@kernel
def _clear_runs(pairs: Adjacency, src: Indices, starts: Offsets, keep: Flags) -> None:
    for pair, start in enumerate(starts):
        entry, end = start, pairs.indptr[src[pair] + 1]
        while 0 <= entry < end and pairs.indices[entry] == pairs.indices[start]:
            keep[entry] = False
            entry += 1
