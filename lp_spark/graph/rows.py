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
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, kernel
from lp_spark.kernels.sparse_rows import SparseRows

Columns = Mapping[str, NDArray[Any]]

# A link that has faded keeps this weight, so that it is still a link.
FAINTEST = 2.0**-200


class Links(NamedTuple):
    """Links and their histories. Times are NaN, and signs 1, in a relation that has none."""

    src: Indices
    dst: Indices
    first: Floats
    last: Floats
    rows: Offsets
    rating: Floats
    """The latest value of the sign column, such as −10."""

    @property
    def sign(self) -> Floats:
        return np.sign(self.rating)


class Unsorted(NamedTuple):
    """Numbered rows on their way to the shard that owns their `far` end, in its own numbers."""

    step: Step
    near: Indices
    far: Indices
    flipped: bool
    """Whether these are the copies that start at the links' `dst`."""
    columns: Columns

    def take(self, rows: Offsets) -> "Unsorted":
        columns = {name: values[:][rows] for name, values in self.columns.items()}
        return self._replace(near=self.near[:][rows], far=self.far[:][rows], columns=columns)


@dataclass(frozen=True)
class Rows:
    """Rows in compressed form, sorted by both ends and then by time."""

    indptr: Offsets
    indices: Indices
    columns: Columns

    @staticmethod
    def of(stored: SparseRows, size: int | None = None) -> "Rows":
        """With a row for each of `size` nodes, or else only the stored ones."""
        indptr = stored.indptr
        if size is not None:
            counts = np.zeros(size, np.int32)
            counts[stored.rows] = stored.counts
            indptr = offsets(counts)  # type: ignore[assignment]
        columns = {name: each for name, each in stored.columns.items() if name != "indices"}
        return Rows(indptr, stored.indices, columns)  # type: ignore[arg-type]

    def where(self, keep: Flags) -> "Rows":
        columns = {name: np.compress(keep, values) for name, values in self.columns.items()}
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

    def entries(self) -> Links:
        """The history of each entry of `links`."""
        links, time, sign = self.links, self.columns.get("time"), self.columns.get("sign")
        never, ones = (np.broadcast_to(each, len(links.indices)) for each in (np.nan, 1.0))
        return Links(
            links.sources,
            links.indices,
            never if time is None else time[self.bounds[:-1]],
            never if time is None else time[self.bounds[1:] - 1],
            np.diff(self.bounds) if self.columns else np.broadcast_to(1, len(links.indices)),
            ones if sign is None else sign[self.bounds[1:] - 1],
        )

    def weighted(self, half_life: float | None, now: float) -> Adjacency:
        weights = self.columns.get("weight")
        if half_life is not None and "time" in self.columns:
            recency = np.maximum(np.exp2((self.columns["time"] - now) / half_life), FAINTEST)
            weights = recency if weights is None else weights * recency
        if weights is None or not len(weights):
            return self.links
        summed: Floats = np.empty(len(self.links.indices), np.float64)
        return self.links._replace(weights=np.add.reduceat(weights, self.bounds[:-1], out=summed))

    @cached_property
    def _opens_link(self) -> Flags:
        opens = np.empty(len(self.indices), np.bool_)
        np.not_equal(self.indices[1:], self.indices[:-1], out=opens[1:])
        opens[self.indptr[self.indptr < len(opens)]] = True
        return opens


def sort_rows(pieces: Sequence[Unsorted], degrees: Indices) -> tuple[SparseRows, int]:
    """The rows in order, which keeps no trace of the input's, and how many links are listed in
    both directions. Each link is added to the `degrees` of its far end."""
    starts = offsets(np.array([len(piece.near) for piece in pieces]))
    codes = np.empty(starts[-1], np.int64)
    for piece, start in zip(pieces, starts, strict=False):
        _write_codes(piece.near[:], piece.far[:], int(piece.flipped), codes[start:])
    columns = {n: np.concatenate([p.columns[n][:] for p in pieces]) for n in pieces[0].columns}
    if columns:
        order = _order_with_columns(codes, columns)
        codes, columns = codes[order], {name: values[order] for name, values in columns.items()}
    else:
        codes.sort()
    indices = codes.view(np.int32)  # each code is read before its place is written
    rows, indptr, mirrored = _compress_codes(codes, bool(columns), degrees, indices)
    return SparseRows(rows, indptr, {"indices": indices[: indptr[-1]], **columns}), mirrored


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
    codes: Offsets, keep_repeats: bool, degrees: Indices, out: Indices
) -> tuple[Indices, Indices, int]:
    most = min(len(codes), (codes[-1] >> 32) - (codes[0] >> 32) + 1) if len(codes) else 0
    rows, indptr = np.empty(most + 1, np.int32), np.empty(most + 1, np.int32)
    count = stored = mirrored = directions = 0
    previous = -1
    for code in codes:
        pair = code >> 1
        rows[count], indptr[count] = code >> 32, stored  # kept only if the row is new
        count += pair >> 31 != previous >> 31
        if pair != previous:
            degrees[np.uint32(pair & 0x7FFFFFFF)] += 1
            directions = 0
        if pair != previous or keep_repeats:
            out[stored] = pair & 0x7FFFFFFF
            stored += 1
        seen = directions | 1 << (code & 1)
        mirrored += seen == 3 and directions != 3
        previous, directions = pair, seen
    indptr[count] = stored
    return rows[:count], indptr[: count + 1], mirrored


def _other_rows(pairs: Adjacency, src: Indices, dst: Indices) -> Flags:
    keep = np.ones(len(pairs.indices), np.bool_)
    _clear_runs(pairs, src, pairs.positions(src, dst), keep)
    return keep


@kernel
def _clear_runs(pairs: Adjacency, src: Indices, starts: Offsets, keep: Flags) -> None:
    for pair, start in enumerate(starts):
        entry, end = start, pairs.indptr[src[pair] + 1]
        while 0 <= entry < end and pairs.indices[entry] == pairs.indices[start]:
            keep[entry] = False
            entry += 1
