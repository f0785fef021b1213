"""The scores of a block of sources, as every scorer gives them."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets, ranks_in_rows, spans
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, in_place, kernel
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.top_k import keep_best


class ScoreRows(NamedTuple):
    """Scores of `sources[i]` are at `indptr[i]:indptr[i + 1]`. No evidence, no entry."""

    sources: Indices
    indptr: Offsets
    dst: Indices
    score: Floats

    @staticmethod
    def of(matrix: Adjacency, sources: Indices) -> "ScoreRows":
        """Some rows of a matrix."""
        counts = matrix.degrees[sources]
        entries = spans(matrix.indptr[sources], counts)
        return ScoreRows(sources, offsets(counts), matrix.indices[entries], matrix.values[entries])

    @staticmethod
    def from_pairs(sources: Indices, src: Indices, dst: Indices, score: Floats) -> "ScoreRows":
        """From pairs in order of `src`. `sources` is ascending and holds every `src`."""
        counts = np.bincount(np.searchsorted(sources, src), minlength=len(sources))
        return ScoreRows(sources, offsets(counts), dst.astype(np.int32), score.astype(float))

    @staticmethod
    def from_dense(sources: Indices, targets: Indices, scores: Floats) -> "ScoreRows":
        """From a sources × targets matrix, in which NaN means no score."""
        scored = ~np.isnan(scores)
        dst = np.broadcast_to(targets, scores.shape)[scored]
        return ScoreRows(sources, offsets(scored.sum(axis=1)), dst, scores[scored].astype(float))

    @staticmethod
    def allocate(sources: Indices, most: int) -> "ScoreRows":
        """Space for a kernel to fill."""
        indptr = np.zeros(len(sources) + 1, np.int64)
        return ScoreRows(sources, indptr, np.empty(most, np.int32), np.empty(most))

    @property
    def src(self) -> Indices:
        return np.repeat(self.sources, np.diff(self.indptr))

    @property
    def rank(self) -> Indices:
        return ranks_in_rows(self.indptr)

    def trimmed(self) -> "ScoreRows":
        return self._replace(dst=self.dst[: self.indptr[-1]], score=self.score[: self.indptr[-1]])

    def where(self, keep: Flags) -> "ScoreRows":
        return ScoreRows(self.sources, offsets(keep)[self.indptr], self.dst[keep], self.score[keep])

    def at(self, src: Indices, dst: Indices, size: int, absent: float = 0.0) -> Floats:
        """The scores of given pairs, which come in order of `src`, among `size` nodes."""
        return _pick(
            self, np.append(np.searchsorted(src, self.sources), len(src)), dst, size, absent
        )

    def best(self, k: int, mask: Mask, floor: float = -np.inf) -> "ScoreRows":
        """Each source's k best eligible pairs above `floor`, best first."""
        best = ScoreRows.allocate(self.sources, int(np.minimum(np.diff(self.indptr), k).sum()))
        _keep_each_best(self, k, floor, mask, best)
        return best.trimmed()


@in_place
def replace_scores(rows: ScoreRows, others: Adjacency, dense: Floats) -> None:
    """Where a source's row of `others` has an entry, that wins. `dense` is 0 between uses."""
    for row, source in enumerate(rows.sources):
        for entry in range(others.indptr[source], others.indptr[source + 1]):
            dense[others.indices[entry]] = others.weights[entry]
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            rows.score[entry] = dense[rows.dst[entry]] or rows.score[entry]
        for entry in range(others.indptr[source], others.indptr[source + 1]):
            dense[others.indices[entry]] = 0


@in_place
def _keep_each_best(rows: ScoreRows, k: int, floor: float, mask: Mask, best: ScoreRows) -> None:
    for row, source in enumerate(rows.sources):
        start, end, at = rows.indptr[row], rows.indptr[row + 1], best.indptr[row]
        nodes, scores = rows.dst[start:end], rows.score[start:end]
        kept = keep_best(source, nodes, scores, k, floor, mask, best.dst[at:], best.score[at:])
        best.indptr[row + 1] = at + kept


@kernel
def _pick(rows: ScoreRows, bounds: Offsets, dst: Indices, size: int, absent: float) -> Floats:
    picked, dense = np.empty(len(dst)), np.full(size, absent)
    for row in range(len(rows.sources)):
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            dense[rows.dst[entry]] = rows.score[entry]
        for pair in range(bounds[row], bounds[row + 1]):
            picked[pair] = dense[dst[pair]]
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            dense[rows.dst[entry]] = absent
    return picked
