"""Scores that are products of node vectors, and their blocked top k."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.compiled import Floats, Indices, Offsets, kernel
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.selection import Mask, ScoreRows, keep_best
from lp_spark.graph.arrays import offsets
from lp_spark.graph.view import LoadedView

_NOISE = 1e-10  # as a share of the largest possible score
_SOURCES_PER_TILE = 256
_FIRST_TILE, _LARGEST_TILE = 64, 1024
_PAIRS_PER_BLOCK = 50_000
_STEPS_PER_PRODUCT = 0.01  # BLAS multiplies this much faster than a kernel follows links


class NodeVectors(NamedTuple):
    """score(u, v) = left[u] × core × right[v] within a component, and 0 across components."""

    left: NDArray[Any]
    core: Floats
    right: NDArray[Any]
    component: Indices

    def scorer(self, view: LoadedView) -> "VectorProduct":
        return VectorProduct(view, self)


class VectorProduct(Scorer):
    """Only positive scores count as evidence, so only they are ranked."""

    def __init__(self, view: LoadedView, vectors: NodeVectors) -> None:
        super().__init__(view)
        self._vectors = vectors
        self._lengths = _lengths(vectors.right)
        longest = _lengths(vectors.left).max() * self._lengths.max()
        self._noise = _NOISE * longest * np.abs(vectors.core).max(initial=0)
        self._queue: tuple[Mask, Indices] | None = None

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        scores, (_, _, right, component) = np.empty(len(src)), self._vectors
        for start in range(0, len(src), _PAIRS_PER_BLOCK):
            block = slice(start, start + _PAIRS_PER_BLOCK)
            scores[block] = np.einsum("ij,ij->i", self._queries(src[block]), right[dst[block]])
        return np.where((component[src] == component[dst]) & (abs(scores) > self._noise), scores, 0)

    def rows(self, sources: Indices) -> ScoreRows:
        span, component = self.view.nodes.spans[self.view.target.dst_type], self._vectors.component
        scores = self._queries(sources) @ self._vectors.right[span.start : span.stop].T
        room = ScoreRows.room(sources, scores.size + 1)
        _keep_evidence(scores, span.start, component, self._noise, room)
        return room.trimmed()

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        """Targets are read longest first, and a source stops once none of the rest can win."""
        queue = self._queue_for(mask)
        k = max(1, min(k, len(queue)))
        best = _Best(
            np.empty((len(sources), k), np.int32),
            np.empty((len(sources), k)),
            np.zeros(len(sources), np.int64),
            np.full(len(sources), max(floor, self._noise)),
        )
        queries, (_, _, right, component) = self._queries(sources), self._vectors
        reach, active = _lengths(queries), np.arange(len(sources))
        start, width = 0, _FIRST_TILE
        while start < len(queue) and len(active):
            targets = queue[start : start + width]
            active = active[reach[active] * self._lengths[targets[0]] >= best.bar[active]]
            tile = right[targets].astype(np.float64).T
            for first in range(0, len(active), _SOURCES_PER_TILE):
                rows = active[first : first + _SOURCES_PER_TILE]
                _merge_tile(sources, rows, targets, queries[rows] @ tile, component, mask, best)
            start, width = start + width, min(2 * width, _LARGEST_TILE)
        filled = np.arange(k) < best.filled[:, None]
        found = ScoreRows(sources, offsets(best.filled), best.nodes[filled], best.scores[filled])
        return found.best(k, mask, floor)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size) + len(self._vectors.core)))

    def work(self, sources: Indices) -> float:
        return super().work(sources) * len(self._vectors.core) * _STEPS_PER_PRODUCT

    def _queries(self, sources: Indices) -> Floats:
        return self._vectors.left[sources] @ self._vectors.core

    def _queue_for(self, mask: Mask) -> Indices:
        if self._queue is None or self._queue[0] is not mask:
            targets = np.flatnonzero(mask.allowed & (self._lengths > 0)).astype(np.int32)
            self._queue = mask, targets[np.argsort(-self._lengths[targets])]
        return self._queue[1]


class _Best(NamedTuple):
    """Each source's best so far, and the score that a newcomer has to reach."""

    nodes: Indices
    scores: Floats
    filled: Offsets
    bar: Floats


def _lengths(vectors: NDArray[Any]) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


@kernel
def _keep_evidence(
    scores: Floats, first_target: int, component: Indices, noise: float, out: ScoreRows
) -> None:
    count = 0
    for row, source in enumerate(out.sources):
        for column in range(scores.shape[1]):
            target, score = first_target + column, scores[row, column]
            out.dst[count], out.score[count] = target, score
            count += (score > noise) & (component[target] == component[source])
        out.indptr[row + 1] = count


@kernel
def _merge_tile(
    sources: Indices,
    rows: Offsets,
    targets: Indices,
    tile: Floats,
    component: Indices,
    mask: Mask,
    best: _Best,
) -> None:
    k = best.nodes.shape[1]
    nodes, scores = np.empty(k + len(targets), np.int32), np.empty(k + len(targets))
    for at, row in enumerate(rows):
        source, held, bar = sources[row], best.filled[row], best.bar[row]
        count = held
        for column in range(len(targets)):
            if tile[at, column] > bar and component[targets[column]] == component[source]:
                nodes[count], scores[count] = targets[column], tile[at, column]
                count += 1
        if count > held:
            nodes[:held], scores[:held] = best.nodes[row, :held], best.scores[row, :held]
            best.filled[row] = keep_best(
                source,
                nodes[:count],
                scores[:count],
                k,
                0.0,
                mask,
                best.nodes[row],
                best.scores[row],
            )
            if best.filled[row] == k:  # a little lower, so that ties with the k-th are still seen
                best.bar[row] = max(bar, best.scores[row, k - 1] * (1 - 1e-9))
