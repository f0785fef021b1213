"""Some rows of a matrix, named by their numbers. Shards, frontiers and results all have this form.

Its size follows the entries that it holds, and not the number of nodes in the graph.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.kernels.adjacency import UNWEIGHTED, Adjacency
from lp_spark.kernels.arrays import offsets, stable_order
from lp_spark.kernels.compiled import Flags, Indices, Offsets, kernel

# A list this many times as long as another is searched, and not read through.
_LOPSIDED = 32


class SparseRows(NamedTuple):
    """The entries of row `rows[i]` are `indptr[i]:indptr[i + 1]` of every column.

    `rows` ascends. A column is a numpy array, or an Arrow array of text. A matrix has the
    column `indices`, and `weights` unless all are 1.
    """

    rows: Indices
    indptr: Indices
    columns: Mapping[str, Any]

    @staticmethod
    def of_counts(rows: Indices, counts: NDArray[Any], **columns: Any) -> "SparseRows":
        return SparseRows(rows, offsets(counts).astype(np.int32), columns)

    @staticmethod
    def of_entries(rows: Indices, **columns: Any) -> "SparseRows":
        """From each entry's row, ascending."""
        starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1])[: len(rows)])
        return SparseRows(rows[starts], np.append(starts, len(rows)).astype(np.int32), columns)

    @staticmethod
    def of_nodes(rows: Indices, **columns: Any) -> "SparseRows":
        """With one entry in each row."""
        return SparseRows(rows, np.arange(len(rows) + 1, dtype=np.int32), columns)

    @staticmethod
    def of_pairs(rows: Indices, indices: Indices, **columns: Any) -> "SparseRows":
        """From entries in any order. Those of one row keep theirs."""
        order = stable_order(rows)
        columns = {name: each.take(order) for name, each in {"indices": indices, **columns}.items()}
        return SparseRows.of_entries(rows[order], **columns)

    @staticmethod
    def of_matrix(rows: Indices, matrix: Adjacency) -> "SparseRows":
        weights = {"weights": matrix.weights} if len(matrix.weights) else {}
        indptr = matrix.indptr.astype(np.int32, copy=False)
        return SparseRows(rows, indptr, {"indices": matrix.indices, **weights})

    @staticmethod
    def gathered(rows: Indices, parts: Callable[[], Iterable["SparseRows"]]) -> "SparseRows":
        """Exactly these rows, each with its entries from all the parts, in the parts' order.

        The parts are read twice, one at a time. Their columns must be numbers.
        """
        counts, columns = np.zeros(len(rows), np.int64), dict(NO_ROWS.columns)
        for part in parts():
            _count_entries(part.rows, part.indptr, rows, counts)
            columns |= {name: np.empty(0, each.dtype) for name, each in part.columns.items()}
        ends = offsets(counts)
        indptr: Any = ends.astype(np.int32 if ends[-1] < 2**31 else np.int64)
        columns = {name: np.empty(ends[-1], each.dtype) for name, each in columns.items()}
        for part in parts() if ends[-1] else ():
            own, places = common_places(part.rows, rows)
            for name, values in part.columns.items():
                _copy_rows(part.indptr, values, own, ends, columns[name], places)
            _count_entries(part.rows, part.indptr, rows, ends)
        return SparseRows(rows, indptr, columns)

    @property
    def size(self) -> int:
        """The number of entries."""
        return int(self.indptr[-1])

    @property
    def counts(self) -> Indices:
        return np.diff(self.indptr)

    @property
    def entry_rows(self) -> Indices:
        return np.repeat(self.rows, self.counts)

    @property
    def pair_codes(self) -> Offsets:
        """One number for each entry's row and column."""
        return self.entry_rows.astype(np.int64) << 32 | self.indices

    @property
    def indices(self) -> Indices:
        return self.columns["indices"]

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.columns.get("weights", UNWEIGHTED)

    @property
    def matrix(self) -> Adjacency:
        """Its row i is `rows[i]`."""
        return Adjacency(self.indptr, self.indices, self.weights)  # type: ignore[arg-type]

    def with_columns(self, **columns: Any) -> "SparseRows":
        return self._replace(columns={**self.columns, **columns})

    def only(self, *names: str) -> "SparseRows":
        return self._replace(columns={n: c for n, c in self.columns.items() if n in names})

    def part(self, first: int, end: int) -> "SparseRows":
        """The rows at these places. Of stored columns, it reads only that much."""
        indptr = self.indptr[first : end + 1]
        columns = {name: each[indptr[0] : indptr[-1]] for name, each in self.columns.items()}
        return SparseRows(self.rows[first:end], indptr - indptr[0] if first else indptr, columns)

    def read(self) -> "SparseRows":
        return self.part(0, len(self.rows))

    def pieces(self, most: int, rows: range | None = None) -> Iterator["SparseRows"]:
        """The rows, or those in a range, about `most` entries at a time."""
        for first, end in pairwise(self.cuts(most, rows)):
            yield self.part(first, end)

    def cuts(self, most: int, rows: range | None = None) -> list[int]:
        first, end = 0, len(self.rows)
        if rows is not None:
            first, end = np.searchsorted(self.rows[:], np.array([rows.start, rows.stop], np.int32))
        indptr = self.indptr[first : end + 1]
        marks = np.arange(indptr[0], indptr[-1], most, dtype=indptr.dtype)
        return sorted({first, *(first + np.searchsorted(indptr, marks)).tolist(), end})

    def where(self, keep: Flags) -> "SparseRows":
        """Only these entries, and the rows that are left with any."""
        counts = np.diff(offsets(keep)[self.indptr])
        columns = self.taking(np.flatnonzero(keep))
        return SparseRows.of_counts(self.rows[counts > 0], counts[counts > 0], **columns)

    def among(self, rows: Indices) -> tuple[Indices, "SparseRows"]:
        """Those of its rows that are among these, and their places there."""
        own, places = common_places(self.rows, rows)
        if len(own) == len(self.rows):
            return places, self
        is_wanted = np.zeros(len(self.rows), np.bool_)
        is_wanted[own] = True
        entries = np.flatnonzero(np.repeat(is_wanted, self.counts))
        return places, SparseRows.of_counts(
            self.rows[own], self.counts[own], **self.taking(entries)
        )

    def row_sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Of a value for each entry."""
        return np.bincount(
            np.repeat(np.arange(len(self.rows)), self.counts), values, len(self.rows)
        )

    def add_counts(self, rows: Indices, counts: Offsets) -> None:
        """Add the number of entries that it has in each of these rows, which ascend."""
        _count_entries(self.rows, self.indptr, rows, counts)

    def taking(self, entries: NDArray[Any]) -> dict[str, Any]:
        return {name: column.take(entries) for name, column in self.columns.items()}


NO_ROWS = SparseRows.of_nodes(np.empty(0, np.int32), indices=np.empty(0, np.int32))


@kernel
def common_places(left: Indices, right: Indices) -> tuple[Indices, Indices]:
    """Where the numbers that both have stand in each. Both ascend."""
    most = min(len(left), len(right))
    in_left, in_right = np.empty(most + 1, np.int32), np.empty(most + 1, np.int32)
    at_left = at_right = count = 0
    is_lopsided = max(len(left), len(right)) > _LOPSIDED * most
    while at_left < len(left) and at_right < len(right):
        one, other = left[np.uint64(at_left)], right[np.uint64(at_right)]
        if is_lopsided and one < other and len(left) > most:
            at_left += np.searchsorted(left[at_left:], other)
        elif is_lopsided and other < one and len(right) > most:
            at_right += np.searchsorted(right[at_right:], one)
        else:  # without a branch, which would be mispredicted half the time
            in_left[np.uint64(count)], in_right[np.uint64(count)] = at_left, at_right
            count += one == other
            at_left, at_right = at_left + (one <= other), at_right + (other <= one)
    return in_left[:count], in_right[:count]


@kernel
def _count_entries(rows: Indices, indptr: Indices, wanted: Indices, counts: Offsets) -> None:
    own, places = common_places(rows, wanted)
    for at, row in enumerate(own):
        counts[np.uint32(places[at])] += indptr[np.uint32(row + 1)] - indptr[np.uint32(row)]


@kernel
def _copy_rows(
    indptr: Indices,
    values: NDArray[Any],
    rows: Indices,
    starts: Offsets,
    out: NDArray[Any],
    places: Indices,
) -> None:
    for at, row in enumerate(rows):
        first, start = np.uint64(indptr[np.uint32(row)]), np.uint64(starts[np.uint32(places[at])])
        for step in range(np.uint64(indptr[np.uint32(row + 1)]) - first):
            out[start + step] = values[first + step]
