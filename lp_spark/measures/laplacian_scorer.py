"""Scoring from the inverse Laplacian: each pair of one component, and null across components."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lp_spark.compiled import Floats, Indices, Offsets, kernel
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.selection import ScoreRows
from lp_spark.graph.arrays import offsets
from lp_spark.graph.view import LoadedView

if TYPE_CHECKING:
    from lp_spark.measures.solvers.inverse import Inverse

_LEAST_DENSE_NODES = 256  # smaller components are scored together, as lists of pairs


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

    def __init__(self, view: LoadedView, inverse: "Inverse", formula: Formula) -> None:
        super().__init__(view)
        self._inverse, self._formula, self._components = inverse, formula, inverse.components

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        _, place, start, size = self._components
        src, dst, scores = place[src], place[dst], np.full(len(src), np.nan)
        joined = (start[src] == start[dst]) & (size[src] > 1)
        scores[joined] = self._scores(src[joined], dst[joined])
        return scores

    def row_sizes(self, sources: Indices) -> Floats:
        sizes = self._components.size[self._components.place[sources]]
        return np.where(sizes > 1, sizes, 0.0)

    def rows(self, sources: Indices) -> ScoreRows:
        node, place, start, _ = self._components
        src, sizes = place[sources], self.row_sizes(sources).astype(np.int64)
        indptr = offsets(sizes)
        rows = ScoreRows.room(sources, indptr[-1])._replace(indptr=indptr)

        small = np.flatnonzero(sizes < _LEAST_DENSE_NODES)
        row = np.repeat(small, sizes[small])
        column = np.arange(len(row)) - np.repeat(offsets(sizes[small])[:-1], sizes[small])
        dst = (start[src[row]] + column).astype(np.int32)
        rows.dst[indptr[row] + column] = node[dst]
        rows.score[indptr[row] + column] = self._scores(src[row], dst)

        for first in np.unique(start[src[sizes >= _LEAST_DENSE_NODES]]):
            own = np.flatnonzero(start[src] == first)
            entries = self._inverse.rows(src[own])
            _fill_rows(self._formula, entries, src[own], indptr[own], first, node, rows)
        return rows

    def _scores(self, src: Indices, dst: Indices) -> Floats:
        return self._formula.apply(self._inverse.entries(src, dst), src, dst)


@kernel
def _apply(formula: Formula, entries: Floats, src: Indices, dst: Indices) -> Floats:
    shift_src, shift_dst, scale_src, scale_dst, most = formula
    scores = np.empty(len(entries))
    for pair in range(len(entries)):
        u, v = np.uint32(src[pair]), np.uint32(dst[pair])
        shifted = entries[pair] + shift_src[u] + shift_dst[v]
        scores[pair] = (shifted if u == v else min(shifted, most[v])) * scale_src[u] * scale_dst[v]
    return scores


@kernel
def _fill_rows(
    formula: Formula,
    entries: Floats,
    src: Indices,
    row_starts: Offsets,
    first: int,
    node: Indices,
    out: ScoreRows,
) -> None:
    size = entries.shape[1]
    dst = np.arange(first, first + size).astype(np.int32)
    for row, at in enumerate(row_starts):
        scores = _apply(formula, entries[row], np.full(size, src[row], np.int32), dst)
        for column in range(size):
            out.dst[at + column], out.score[at + column] = node[first + column], scores[column]
