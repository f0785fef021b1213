"""The sparse matrix that every kernel reads."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lp_spark.kernels.arrays import distinct, offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, helper, in_place, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

UNWEIGHTED: Floats = np.empty(0)


class Adjacency(NamedTuple):
    """A matrix in compressed rows, each sorted. No `weights` means that all are 1."""

    indptr: Offsets
    indices: Indices
    weights: Floats = UNWEIGHTED

    @staticmethod
    def from_pairs(
        size: int, src: Indices, dst: Indices, weights: Floats | None = None
    ) -> "Adjacency":
        """Repeated pairs become one entry, and their weights add up."""
        codes = src.astype(np.int64) << 32 | dst
        if weights is None:
            codes, summed = distinct(codes), UNWEIGHTED
        else:
            codes, entry = np.unique(codes, return_inverse=True)
            summed = np.bincount(entry, weights, len(codes)).astype(np.float64)
        indptr = offsets(np.bincount(codes >> 32, minlength=size))
        return Adjacency(indptr, codes.astype(np.int32), summed)

    @staticmethod
    def empty(size: int) -> "Adjacency":
        return Adjacency(np.zeros(size + 1, np.int64), np.empty(0, np.int32))

    @staticmethod
    def identity(size: int) -> "Adjacency":
        return Adjacency(np.arange(size + 1), np.arange(size, dtype=np.int32))

    @staticmethod
    def from_scipy(matrix: Any) -> "Adjacency":
        rows = matrix.tocsr()
        rows.sum_duplicates()
        return Adjacency(
            rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(float)
        )

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    @property
    def degrees(self) -> Offsets:
        """The number of entries in each row."""
        return np.diff(self.indptr)

    @property
    def strengths(self) -> Floats:
        """The sum of the weights in each row."""
        return self.times(np.ones(self.size)) if len(self.weights) else self.degrees.astype(float)

    @property
    def values(self) -> Floats:
        """The weights, with the ones written out."""
        return self.weights if len(self.weights) else np.ones(len(self.indices))

    @property
    def sources(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.degrees)

    def unweighted(self) -> "Adjacency":
        return Adjacency(self.indptr, self.indices)

    def transposed(self) -> "Adjacency":
        return Adjacency.from_scipy(self.to_scipy().T)

    def in_order(self) -> "Adjacency":
        """From weighted rows that are not yet sorted, and that hold no column twice."""
        return _in_order(self)

    def times(self, vector: Floats) -> Floats:
        return _times(self, vector)

    def row_maxima(self, vector: Floats) -> Floats:
        """For each row, the highest of its entries' values in `vector`, or 0."""
        return _row_maxima(self.indptr, self.indices, vector)

    def contains(self, src: Indices, dst: Indices) -> Flags:
        return self.positions(src, dst) >= 0

    def positions(self, src: Indices, dst: Indices) -> Offsets:
        """Where each pair's entry is stored, or −1."""
        return _positions(self.indptr, self.indices, src, dst)

    def where(self, keep: Flags) -> "Adjacency":
        """Only the entries that are flagged."""
        weights = np.compress(keep, self.weights) if len(self.weights) else UNWEIGHTED
        return Adjacency(_kept_offsets(self.indptr, keep), np.compress(keep, self.indices), weights)

    def after(self, rows: int) -> "Adjacency":
        """With this many empty rows before its own."""
        return self._replace(indptr=np.concatenate([np.zeros(rows, np.int64), self.indptr]))

    def union(self, other: "Adjacency") -> "Adjacency":
        """Both matrices' entries. Weights add up, unless neither has any."""
        most = len(self.indices) + len(other.indices)
        weights = np.empty(most if len(self.weights) or len(other.weights) else 0, np.float64)
        merged = Adjacency(np.zeros_like(self.indptr), np.empty(most, np.int32), weights)
        count = _merge(self, other, merged)
        return Adjacency(merged.indptr, merged.indices[:count], merged.weights[:count])

    def components(self) -> Indices:
        """A label for each node. The matrix must be symmetric, so that no transpose is needed."""
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.to_scipy(), connection="strong")[1]

    def to_scipy(self) -> "csr_matrix":
        from scipy.sparse import csr_matrix  # most jobs never need it, and it is slow to import

        return csr_matrix((self.values, self.indices, self.indptr), shape=(self.size, self.size))


@helper
def weight_at(weights: Floats, entry: int) -> float:
    return weights[entry] if len(weights) else 1.0


@helper
def position(indptr: Offsets, indices: Indices, row: int, column: int) -> int:
    """The first entry of `row` that holds `column`, or −1."""
    low, end = indptr[row], indptr[row + 1]
    if low == end:
        return -1
    length = end - low
    while length > 1:  # written without a branch, which would be mispredicted half the time
        half = length >> 1
        low += half * (indices[np.uint64(low + half - 1)] < column)
        length -= half
    return low if indices[low] == column else -1


@kernel
def _positions(indptr: Offsets, indices: Indices, src: Indices, dst: Indices) -> Offsets:
    found = np.empty(len(src), np.int64)
    for pair in range(len(src)):
        found[pair] = position(indptr, indices, src[pair], dst[pair])
    return found


@kernel
def _kept_offsets(indptr: Offsets, keep: Flags) -> Offsets:
    kept = np.zeros_like(indptr)
    for row in range(len(indptr) - 1):
        count = kept[row]
        for entry in range(indptr[row], indptr[row + 1]):
            count += keep[entry]
        kept[row + 1] = count
    return kept


@kernel
def _in_order(matrix: Adjacency) -> Adjacency:
    indptr, indices, weights = matrix
    order = np.empty(len(indices), np.int64)
    for row in range(len(indptr) - 1):
        first, end = indptr[row], indptr[row + 1]
        order[first:end] = first + np.argsort(indices[first:end])
    return Adjacency(indptr, indices[order], weights[order])


@kernel
def _times(matrix: Adjacency, vector: Floats) -> Floats:
    indptr, indices, weights = matrix
    product = np.empty(len(indptr) - 1)
    for row in range(len(product)):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += vector[np.uint32(indices[entry])] * (weights[entry] if len(weights) else 1.0)
        product[row] = total
    return product


@kernel
def _row_maxima(indptr: Offsets, indices: Indices, vector: Floats) -> Floats:
    maxima = np.zeros(len(indptr) - 1)
    for row in range(len(maxima)):
        for entry in range(indptr[row], indptr[row + 1]):
            maxima[row] = max(maxima[row], vector[np.uint32(indices[entry])])
    return maxima


@in_place
def _merge(left: Adjacency, right: Adjacency, merged: Adjacency) -> int:
    past_all = 2**31 - 1
    count = 0
    for row in range(len(left.indptr) - 1):
        at_left, left_end = left.indptr[row], left.indptr[row + 1]
        at_right, right_end = right.indptr[row], right.indptr[row + 1]
        while at_left < left_end or at_right < right_end:
            from_left = left.indices[at_left] if at_left < left_end else past_all
            from_right = right.indices[at_right] if at_right < right_end else past_all
            weight = 0.0
            if from_left <= from_right:
                weight += weight_at(left.weights, at_left)
                at_left += 1
            if from_right <= from_left:
                weight += weight_at(right.weights, at_right)
                at_right += 1
            merged.indices[count] = min(from_left, from_right)
            if len(merged.weights):
                merged.weights[count] = weight
            count += 1
        merged.indptr[row + 1] = count
    return count
