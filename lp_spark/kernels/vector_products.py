"""The products of some sources' vectors with those of all targets, and their blocked top k."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Floats, Indices, Offsets, helper, kernel
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import offer

STEPS_PER_PRODUCT = 0.01  # BLAS multiplies this much faster than a kernel follows links
_SOURCES_PER_TILE = 256
_FIRST_TILE, _LARGEST_TILE = 64, 1024
_NODES_PER_POOL = 2_048


class Vectors(Protocol):
    def __getitem__(self, nodes: Indices, /) -> NDArray[Any]:
        """A row for each."""


class Queries(NamedTuple):
    sources: Indices
    vectors: Floats
    components: Indices


class _Best(NamedTuple):
    """Each source's best so far, and the score that a newcomer has to beat."""

    sources: Indices
    components: Indices
    nodes: Indices
    scores: Floats
    filled: Offsets
    bar: Floats


class TargetVectors:
    """Only a product above `noise`, within a component, counts as evidence."""

    def __init__(self, vectors: Vectors, lengths: Floats, component: Indices, noise: float) -> None:
        self.vectors, self.component, self.noise = vectors, component, noise
        self._lengths, self._pools = lengths, _pools(component)
        self._queued: tuple[NDArray[Any], dict[int, Indices]] | None = None

    def rows(self, queries: Queries, targets: range) -> ScoreRows:
        scores = np.empty((len(queries.sources), len(targets)))
        for start in range(0, len(targets), _LARGEST_TILE):
            own = targets[start : start + _LARGEST_TILE]
            tile = self._tile(np.arange(own.start, own.stop, dtype=np.int32))
            scores[:, start : start + _LARGEST_TILE] = queries.vectors @ tile
        out = ScoreRows.allocate(queries.sources, scores.size + 1)
        _keep_evidence(scores, targets.start, queries.components, self.component, self.noise, out)
        return out.trimmed()

    def top(self, queries: Queries, k: int, mask: Mask, floors: Floats) -> ScoreRows:
        """It may keep a score that is just under its source's floor."""
        queues, sources = self._queues(mask.allowed), queries.sources
        k = min(k, max(map(len, queues.values()), default=1))
        best = _Best(
            sources,
            queries.components,
            np.empty((len(sources), k), np.int32),
            np.empty((len(sources), k)),
            np.zeros(len(sources), np.int64),
            np.maximum(floors * (1 - 1e-9), self.noise),
        )
        pools = self._pools.take(queries.components, mode="clip")  # a shard may lack the last
        for pool, rows in _grouped(np.arange(len(sources)), pools).items():
            if pool in queues:
                self._scan(queries.vectors, rows, queues[pool], mask, best)
        filled = np.arange(k) < best.filled[:, None]
        found = ScoreRows(sources, offsets(best.filled), best.nodes[filled], best.scores[filled])
        return found.best(k, mask, floors.min(initial=np.inf))

    def _tile(self, targets: Indices) -> Floats:
        return self.vectors[targets].astype(np.float64, copy=False).T

    def _queues(self, allowed: NDArray[Any]) -> dict[int, Indices]:
        """Each pool's possible targets, longest vector first."""
        if self._queued is None or self._queued[0] is not allowed:
            targets = np.flatnonzero(allowed & (self._lengths > 0)).astype(np.int32)
            targets = targets[np.argsort(-self._lengths[targets], kind="stable")]
            self._queued = allowed, _grouped(targets, self._pools[self.component[targets]])
        return self._queued[1]

    def _scan(
        self, queries: Floats, rows: Offsets, queue: Indices, mask: Mask, best: _Best
    ) -> None:
        """Offer the queue tile by tile. A source drops out once none of the rest can win."""
        reach, start, width = lengths_of(queries)[rows], 0, _FIRST_TILE
        while start < len(queue) and len(rows):
            targets = queue[start : start + width]
            hopeful = reach * self._lengths[targets[0]] >= best.bar[rows]
            rows, reach, tile = rows[hopeful], reach[hopeful], self._tile(targets)
            for first in range(0, len(rows), _SOURCES_PER_TILE):
                own = rows[first : first + _SOURCES_PER_TILE]
                _offer_tile(own, targets, queries[own] @ tile, self.component, mask, best)
            start, width = start + width, min(2 * width, _LARGEST_TILE)


def lengths_of(vectors: NDArray[Any]) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def _pools(component: Indices) -> Offsets:
    """Where each component's targets lie. A large one is a pool, and small ones share one."""
    sizes = np.bincount(component)
    small = sizes < _NODES_PER_POOL
    shared = np.cumsum(sizes * small) // _NODES_PER_POOL
    return np.where(small, shared, -1 - np.arange(len(sizes)))


def _grouped(values: NDArray[Any], keys: Offsets) -> dict[int, NDArray[Any]]:
    """The values of each key, in their order."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(values[order], firsts)[1:], strict=True))


@kernel
def _keep_evidence(
    scores: Floats,
    first_target: int,
    own: Indices,
    component: Indices,
    noise: float,
    out: ScoreRows,
) -> None:
    count = 0
    for row in range(len(out.sources)):
        for column in range(scores.shape[1]):
            target, score = first_target + column, scores[row, column]
            out.dst[count], out.score[count] = target, score
            count += (score > noise) & (component[target] == own[row])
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
            if tile[at, column] > bar and component[target] == best.components[row]:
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
