"""Merging the lists that different shards found. A list is a source's best, best first."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets, ranks_in_rows
from lp_spark.kernels.compiled import Floats, Indices, Offsets, kernel
from lp_spark.kernels.sparse_rows import SparseRows, common_places
from lp_spark.kernels.top_k import even_ties, is_worse, rounded


class BestPairs(NamedTuple):
    src: Indices
    dst: Indices
    score: Floats

    def order(self) -> Offsets:
        return np.lexsort((self.dst, self.src, -rounded(self.score)))

    def take(self, places: Offsets) -> "BestPairs":
        return BestPairs(self.src[places], self.dst[places], self.score[places])

    @staticmethod
    def joined(groups: "list[BestPairs]") -> "BestPairs":
        return BestPairs(*(np.concatenate(column) for column in zip(*groups, strict=True)))

    def overall(self, n: int, symmetric: bool) -> tuple["BestPairs", Offsets]:
        """The best n, each link once, and where they stood."""
        places = self.order()[: 2 * n]
        if symmetric:
            src, dst = self.src[places], self.dst[places]
            unordered = np.minimum(src, dst).astype(np.int64) << 32 | np.maximum(src, dst)
            places = places[np.sort(np.unique(unordered, return_index=True)[1])]
        best = self.take(places[:n])
        even_ties(best.score)
        return best, places[:n]


def merged_lists(left: SparseRows, right: SparseRows, k: int) -> SparseRows:
    """Each source's best k of both, with all their columns."""
    if not left.size or not right.size:
        return left if left.size else right
    rows, indptr, picks = _merge(left.rows, left.matrix, right.rows, right.matrix, k)
    columns = {n: joined(each, right.columns[n]).take(picks) for n, each in left.columns.items()}
    return SparseRows(rows, indptr, columns)


def topping_up(lists: SparseRows, spare: SparseRows, k: int) -> tuple[Offsets, Indices]:
    """The entries of `spare` that bring each of the lists to k nodes, and their ranks there."""
    counts = np.zeros(len(spare.rows), np.int64)
    lists.add_counts(spare.rows, counts)
    listed = np.repeat(counts.astype(np.int32), spare.counts)
    is_new = listed < k
    is_new[is_new] = ~np.isin(spare.pair_codes[is_new], lists.pair_codes)
    ranks = ranks_in_rows(offsets(is_new)[spare.indptr]) + listed[is_new]
    return np.flatnonzero(is_new)[ranks <= k], ranks[ranks <= k]


def joined(*columns: Any) -> Any:
    return (np.concatenate if isinstance(columns[0], np.ndarray) else pa.concat_arrays)(columns)


def floors_of(lists: SparseRows, sources: Indices, k: int) -> Floats:
    """What a node with a higher number must beat to enter each source's list."""
    floors = np.full(len(sources), -np.inf)
    if lists.size:
        full = np.flatnonzero(lists.counts == k)
        own, places = common_places(lists.rows[full], sources)
        floors[places] = rounded(lists.weights[lists.indptr[full[own] + 1] - 1])
    return floors


@kernel
def even_each(indptr: Indices, scores: Floats) -> None:
    for row in range(len(indptr) - 1):
        even_ties(scores[indptr[row] : indptr[row + 1]])


@kernel
def _merge(
    left_rows: Indices, left: Adjacency, right_rows: Indices, right: Adjacency, k: int
) -> tuple[Indices, Indices, Offsets]:
    most, past_all, shift = len(left_rows) + len(right_rows), 2**31 - 1, len(left.indices)
    rows, indptr = np.empty(most, np.int32), np.zeros(most + 1, np.int32)
    picks = np.empty(shift + len(right.indices), np.int64)
    on_left = on_right = row = count = 0
    while on_left + on_right < most:
        one = left_rows[on_left] if on_left < len(left_rows) else past_all
        other = right_rows[on_right] if on_right < len(right_rows) else past_all
        at, other_at = left.indptr[on_left], right.indptr[on_right]
        on_left, on_right = on_left + (one <= other), on_right + (other <= one)
        end, other_end = left.indptr[on_left], right.indptr[on_right]
        for _ in range(min(k, end - at + other_end - other_at)):
            from_right = at == end or (
                other_at < other_end
                and is_worse(
                    left.weights[at],
                    left.indices[at],
                    right.weights[other_at],
                    right.indices[other_at],
                )
            )
            picks[count] = shift + other_at if from_right else at
            at, other_at, count = at + (not from_right), other_at + from_right, count + 1
        rows[row], indptr[row + 1] = min(one, other), count
        row += 1
    return rows[:row], indptr[: row + 1], picks[:count]
