"""Scores that are products of node vectors, and their blocked top k."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.graph.view import GraphView
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Floats, Indices, Offsets, helper, kernel
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import offer
from lp_spark.measures.scorers.base import Scorer

_NOISE = 1e-10  # as a share of the largest possible score
_SOURCES_PER_TILE = 256
_FIRST_TILE, _LARGEST_TILE = 64, 1024
_NODES_PER_POOL = 2_048
_PAIRS_PER_BLOCK = 50_000
_STEPS_PER_PRODUCT = 0.01  # BLAS multiplies this much faster than a kernel follows links


class NodeVectors(NamedTuple):
    """score(u, v) = left[u] × core × right[v] within a component, and 0 across components."""

    left: NDArray[Any]
    core: Floats
    right: NDArray[Any]
    component: Indices

    def scorer(self, view: GraphView) -> "VectorProduct":
        return VectorProduct(view, self)


class _Best(NamedTuple):
    """Each source's best so far, and the score that a newcomer has to beat."""

    sources: Indices
    nodes: Indices
    scores: Floats
    filled: Offsets
    bar: Floats


class VectorProduct(Scorer):
    """Only positive scores count as evidence, so only they are ranked."""

    keeps_to_components = True

    def __init__(self, view: GraphView, vectors: NodeVectors) -> None:
        super().__init__(view)
        self._vectors = vectors
        self._lengths = _lengths(vectors.right)
        longest = _lengths(vectors.left).max() * self._lengths.max()
        self._noise = _NOISE * longest * np.abs(vectors.core).max(initial=0)
        self._pool = _pools(vectors.component)
        self._queued: tuple[Mask, dict[int, Indices]] | None = None

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        scores, (_, _, right, component) = np.empty(len(src)), self._vectors
        for start in range(0, len(src), _PAIRS_PER_BLOCK):
            block = slice(start, start + _PAIRS_PER_BLOCK)
            scores[block] = np.einsum("ij,ij->i", self._queries(src[block]), right[dst[block]])
        return np.where((component[src] == component[dst]) & (abs(scores) > self._noise), scores, 0)

    def rows(self, sources: Indices) -> ScoreRows:
        span, component = self.view.nodes.spans[self.view.target.dst_type], self._vectors.component
        scores = self._queries(sources) @ self._vectors.right[span.start : span.stop].T
        out = ScoreRows.allocate(sources, scores.size + 1)
        _keep_evidence(scores, span.start, component, self._noise, out)
        return out.trimmed()

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        queues = self._queues(mask)
        k = min(k, max(map(len, queues.values()), default=1))
        best = _Best(
            sources,
            np.empty((len(sources), k), np.int32),
            np.empty((len(sources), k)),
            np.zeros(len(sources), np.int64),
            np.full(len(sources), max(floor, self._noise)),
        )
        queries = self._queries(sources)
        for pool, rows in _grouped(np.arange(len(sources)), self._pool[sources]).items():
            if pool in queues:
                self._scan(queries, rows, queues[pool], mask, best)
        filled = np.arange(k) < best.filled[:, None]
        found = ScoreRows(sources, offsets(best.filled), best.nodes[filled], best.scores[filled])
        return found.best(k, mask, floor)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size) + len(self._vectors.core)))

    def work(self, sources: Indices) -> float:
        return super().work(sources) * len(self._vectors.core) * _STEPS_PER_PRODUCT

    def _queries(self, sources: Indices) -> Floats:
        return self._vectors.left[sources] @ self._vectors.core

    def _queues(self, mask: Mask) -> dict[int, Indices]:
        """Each pool's possible targets, longest vector first."""
        if self._queued is None or self._queued[0] is not mask:
            targets = np.flatnonzero(mask.allowed & (self._lengths > 0)).astype(np.int32)
            targets = targets[np.argsort(-self._lengths[targets])]
            self._queued = mask, _grouped(targets, self._pool[targets])
        return self._queued[1]

    def _scan(
        self, queries: Floats, rows: Offsets, queue: Indices, mask: Mask, best: _Best
    ) -> None:
        """Offer the queue tile by tile. A source drops out once none of the rest can win."""
        _, _, right, component = self._vectors
        reach, start, width = _lengths(queries[rows]), 0, _FIRST_TILE
        while start < len(queue) and len(rows):
            targets = queue[start : start + width]
            hopeful = reach * self._lengths[targets[0]] >= best.bar[rows]
            rows, reach, tile = rows[hopeful], reach[hopeful], right[targets].astype(np.float64).T
            for first in range(0, len(rows), _SOURCES_PER_TILE):
                own = rows[first : first + _SOURCES_PER_TILE]
                _offer_tile(own, targets, queries[own] @ tile, component, mask, best)
            start, width = start + width, min(2 * width, _LARGEST_TILE)


def _lengths(vectors: NDArray[Any]) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def _pools(component: Indices) -> Offsets:
    """Where each node's targets lie. A large component is a pool, and small ones share one."""
    sizes = np.bincount(component)
    small = sizes < _NODES_PER_POOL
    shared = np.cumsum(sizes * small) // _NODES_PER_POOL
    return np.where(small, shared, -1 - np.arange(len(sizes)))[component]


def _grouped(values: NDArray[Any], keys: Offsets) -> dict[int, NDArray[Any]]:
    """The values of each key, in their order."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(values[order], firsts)[1:], strict=True))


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
def _offer_tile(
    rows: Offsets, targets: Indices, tile: Floats, component: Indices, mask: Mask, best: _Best
) -> None:
    k = best.nodes.shape[1]
    nodes, scores = np.empty(len(targets), np.int32), np.empty(len(targets))
    for at, row in enumerate(rows):
        source, bar, count = best.sources[row], best.bar[row], 0
        if not _any_above(tile[at], bar):
            continue
        for column, target in enumerate(targets):
            if tile[at, column] > bar and component[target] == component[source]:
                nodes[count], scores[count] = target, tile[at, column]
                count += 1
        heap_nodes, heap_scores, held = best.nodes[row], best.scores[row], best.filled[row]
        best.filled[row] = offer(
            source, nodes[:count], scores[:count], k, 0.0, mask, heap_nodes, heap_scores, held
        )
        if best.filled[row] == k:  # a little lower, so that ties with the k-th are still seen
            best.bar[row] = max(bar, heap_scores[0] * (1 - 1e-9))


@helper
def _any_above(scores: Floats, bar: float) -> bool:
    """Without a branch, so that it compiles to vector instructions."""
    count = 0
    for at in range(len(scores)):
        count += scores[at] > bar
    return count > 0
