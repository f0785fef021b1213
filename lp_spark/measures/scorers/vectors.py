"""Scores that are products of node vectors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.vector_products import STEPS_PER_PRODUCT, Queries, TargetVectors, lengths_of
from lp_spark.measures.scorers.base import ENTRIES_PER_BLOCK, Scorer

NOISE = 1e-10  # as a share of the largest possible score


class NodeVectors(NamedTuple):
    """score(u, v) = left[u] × core × right[v] within a component, and 0 across components."""

    left: NDArray[Any]
    core: Floats
    right: NDArray[Any]
    component: Indices

    def scorer(self, view: GraphView) -> "VectorProduct":
        left, core, right, component = self
        lengths = lengths_of(right)
        longest = lengths_of(left).max() * lengths.max() * np.abs(core).max(initial=0)
        targets = TargetVectors(right, lengths, component, NOISE * longest)
        return VectorProduct(view, lambda sources: left[sources] @ core, targets, len(core))


class VectorProduct(Scorer):
    """Only positive scores count as evidence, so only they are ranked."""

    keeps_to_components = True

    def __init__(
        self,
        view: GraphView,
        of_sources: Callable[[Indices], Floats],
        targets: TargetVectors,
        width: int,
    ) -> None:
        super().__init__(view)
        self._of_sources, self._targets, self._width = of_sources, targets, width

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        scores, targets = np.empty(len(src)), self._targets
        step = ENTRIES_PER_BLOCK // max(self._width, 1)
        for block in (slice(start, start + step) for start in range(0, len(src), step)):
            ends = self._of_sources(src[block]), targets.vectors[dst[block]]
            scores[block] = np.einsum("ij,ij->i", *ends)
        is_joined = targets.component[src] == targets.component[dst]
        return np.where(is_joined & (abs(scores) > targets.noise), scores, 0)

    def rows(self, sources: Indices) -> ScoreRows:
        span = self.view.nodes.spans[self.view.target.dst_type]
        return self._targets.rows(self._queries(sources), span)

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        return self._targets.top(self._queries(sources), k, mask, np.full(len(sources), floor))

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size) + self._width))

    def work(self, sources: Indices) -> float:
        return super().work(sources) * self._width * STEPS_PER_PRODUCT

    def _queries(self, sources: Indices) -> Queries:
        return Queries(sources, self._of_sources(sources), self._targets.component[sources])
