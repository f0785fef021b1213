"""Ranking by a number for each end, where the best targets come in one order for all sources."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import (
    Flags,
    Floats,
    Indices,
    Offsets,
    helper,
    in_place,
    int64,
    kernel,
)
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import Score, offer, rounded, sort_best


@kernel
def combined(of_src: Score, of_dst: Score, wraps: bool) -> Score:
    """The product, or else the fractional part of the sum, which is uniform if both are."""
    return (of_src + of_dst) % 1.0 if wraps else of_src * of_dst


class Queue(NamedTuple):
    """The possible targets, by group and then by falling value."""

    nodes: Indices
    values: Floats
    groups: Indices

    @staticmethod
    def of(of_dst: Floats, allowed: Flags, groups: Indices) -> "Queue":
        nodes = np.flatnonzero(allowed & (of_dst > 0)).astype(np.int32)
        nodes = nodes[np.lexsort((-of_dst[nodes], groups[nodes]))]
        return Queue(nodes, of_dst[nodes], groups[nodes])

    def fill(
        self, of_src: Floats, wraps: bool, k: int, floors: Floats, mask: Mask, out: ScoreRows
    ) -> int:
        """As `score_rows` does. `of_src` and `floors` have a value for each of the sources."""
        own = mask.groups[out.sources]
        bounds = np.searchsorted(self.groups, own), np.searchsorted(self.groups, own, "right")
        return _read(self, *bounds, of_src, wraps, k, np.maximum(floors, 0), mask, np.empty(k), out)


@in_place
def _read(
    queue: Queue,
    begins: Offsets,
    ends: Offsets,
    of_src: Floats,
    wraps: bool,
    k: int,
    floors: Floats,
    mask: Mask,
    scores: Floats,
    out: ScoreRows,
) -> int:
    nodes, values, _ = queue
    for row, source in enumerate(out.sources):
        if out.indptr[row] + min(k, len(nodes)) > len(out.dst):
            return row
        begin, end, own, floor = begins[row], ends[row], of_src[row], floors[row]
        dst, score = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        at = first_below(values, begin, end, own, 1.0) if wraps else begin
        left, count = end - begin, int64(0)
        while left > 0:
            at = at if at < end else begin
            step = min(max(k - count, 1), end - at, left)
            for ahead in range(step):
                scores[ahead] = combined(own, values[at + ahead], wraps)
            least = rounded(score[0]) if count == k else floor
            if rounded(scores[0]) <= floor or rounded(scores[0]) < least:
                break
            if count == k and rounded(scores[0]) == least and nodes[at] > dst[0]:
                step = first_below(values, at, end, 0.0, values[at]) - at  # the rest lose the tie
            else:
                run = nodes[at : at + step]
                count = offer(source, run, scores[:step], k, floor, mask, dst, score, count)
            at, left = at + step, left - step
        out.indptr[row + 1] = out.indptr[row] + sort_best(dst, score, count, k)
    return len(out.sources)


@helper
def first_below(values: Floats, low: int, high: int, shift: float, bar: float) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if shift + values[middle] < bar else (middle + 1, high)
    return low
