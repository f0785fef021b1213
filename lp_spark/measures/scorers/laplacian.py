"""Scoring from the inverse Laplacian: each pair of one component, and null across components."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Floats, Indices, Offsets, helper, in_place, kernel
from lp_spark.kernels.products import BLOCK
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import ENTRIES_PER_BLOCK, Scorer

if TYPE_CHECKING:
    from lp_spark.kernels.solvers.inverse import Inverse

_FEWEST_FOR_COLUMNS = 256  # smaller components are scored together, as lists of pairs
_TILE = 256  # targets whose columns stay in the cache while they are turned into rows


class Formula(NamedTuple):
    """score(u, v) = min(K[u, v] + shift_src[u] + shift_dst[v], most[v]) scale_src[u] scale_dst[v]

    `most` is the bound that the exact value obeys, and keeps a sketched one meaningful.
    """

    shift_src: Floats
    shift_dst: Floats
    scale_src: Floats
    scale_dst: Floats
    most: Floats

    def apply(self, entries: Floats, src: Indices, dst: Indices) -> Floats:
        return _apply(self, entries, src, dst)


class LaplacianScorer(Scorer):
    absent = np.nan

    def __init__(self, view: GraphView, inverse: "Inverse", formula: Formula) -> None:
        super().__init__(view)
        self._inverse, self._formula = inverse, formula
        self._start, size = inverse.components
        self._targets = np.where(size > 1, size, 0)

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        src, dst = self._inverse.place[src], self._inverse.place[dst]
        joined = (self._start[src] == self._start[dst]) & (self._targets[src] > 0)
        scores = np.full(len(src), np.nan)
        scores[joined] = self._scores(src[joined], dst[joined])
        return scores

    def row_sizes(self, sources: Indices) -> Floats:
        """Understated in a large component, since a solve is only efficient for a full block."""
        return np.minimum(self._targets[self._inverse.place[sources]], ENTRIES_PER_BLOCK / BLOCK)

    def work(self, sources: Indices) -> float:
        src = self._inverse.place[sources]
        return self._targets[src].sum(dtype=float) + self._inverse.steps(src)

    def rows(self, sources: Indices) -> ScoreRows:
        node, src = self._inverse.node, self._inverse.place[sources]
        starts, sizes = self._start[src], self._targets[src]
        indptr = offsets(sizes)
        rows = ScoreRows.allocate(sources, indptr[-1])._replace(indptr=indptr)

        small = np.flatnonzero(sizes < _FEWEST_FOR_COLUMNS)
        row = np.repeat(small, sizes[small])
        column = np.arange(len(row)) - np.repeat(offsets(sizes[small])[:-1], sizes[small])
        dst = (starts[row] + column).astype(np.int32)
        rows.dst[indptr[row] + column] = node[dst]
        rows.score[indptr[row] + column] = self._scores(src[row], dst)

        for start in np.unique(starts[sizes >= _FEWEST_FOR_COLUMNS]):
            together = np.flatnonzero(starts == start)
            for own in np.split(together, range(BLOCK, len(together), BLOCK)):
                columns = self._inverse.columns(src[own])
                _fill_rows(self._formula, columns, src[own], indptr[own], start, node, rows)
        return rows

    def _scores(self, src: Indices, dst: Indices) -> Floats:
        return self._formula.apply(self._inverse.entries(src, dst), src, dst)


@helper
def _score(formula: Formula, entry: float, src: int, dst: int) -> float:
    u, v = np.uint32(src), np.uint32(dst)
    shifted = entry + formula.shift_src[u] + formula.shift_dst[v]
    bounded = shifted if u == v else min(shifted, formula.most[v])
    return bounded * formula.scale_src[u] * formula.scale_dst[v]


@kernel
def _apply(formula: Formula, entries: Floats, src: Indices, dst: Indices) -> Floats:
    scores = np.empty(len(entries))
    for pair in range(len(entries)):
        scores[pair] = _score(formula, entries[pair], src[pair], dst[pair])
    return scores


@in_place
def _fill_rows(
    formula: Formula,
    columns: Floats,
    src: Indices,
    row_starts: Offsets,
    start: int,
    node: Indices,
    out: ScoreRows,
) -> None:
    """Score `columns`, whose first row is the place `start`, into the sources' rows."""
    for first in range(0, len(columns), _TILE):
        for row, source in enumerate(src):
            for target in range(first, min(first + _TILE, len(columns))):
                at = np.uint64(row_starts[row] + target)
                out.dst[at] = node[start + target]
                out.score[at] = _score(formula, columns[target, row], source, start + target)
