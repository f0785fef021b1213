"""Chains: the weighted count of paths along two or more matrices."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import stable_order
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.path_pairs import Middles, score_pairs
from lp_spark.kernels.path_rows import is_hub, score_rows
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import Divide, Divisor, Frontier, Leg
from lp_spark.kernels.top_k import ALL
from lp_spark.measures.scorers.base import Scorer

UNDIVIDED = Divisor()


class Chain(Scorer):
    def __init__(
        self,
        view: GraphView,
        legs: Sequence[Leg],
        last_reversed: Callable[[], Adjacency],
        divisor: Divisor = UNDIVIDED,
    ) -> None:
        super().__init__(view)
        self._earlier, self._last = tuple(legs[:-1]), legs[-1]
        self._last_reversed, self._divisor = last_reversed, divisor
        self._links = sum(len(leg.links.indices) for leg in legs)

    def rows(self, sources: Indices) -> ScoreRows:
        return self.top(sources, ALL, self.view.mask())

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        most = min(k or self.view.size, self.view.size)
        out = ScoreRows.allocate(sources, int(self.top_sizes(sources, most).sum()) + most)
        floors = np.full(len(sources), floor)
        score_rows(self._earlier, self._last, self._divisor, self._frontier, k, floors, mask, out)
        return out.trimmed()

    def row_sizes(self, sources: Indices) -> Floats:
        return np.minimum(self._paths[sources], self.view.size)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.minimum(self.row_sizes(sources), k)

    def work(self, sources: Indices) -> float:
        return float(np.minimum(self._paths[sources], self._links).sum())

    def top_work(self, sources: Indices, k: int) -> float:
        if self._divisor.kind != Divide.NOTHING.value or len(self._last.links.weights):
            return self.work(sources)
        busiest = self._last.links.degrees * (self._last.scale > 0).astype(float)
        for links, scale in reversed(self._earlier):
            busiest = links.row_maxima(busiest) * (scale > 0)
        return steps_around_hubs(self._paths[sources], busiest[sources], k, self._links)

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        order, scores = stable_order(src), np.empty(len(src))
        scores[order] = self._meet(
            src[order], dst[order], Middles.allocate(0, 0, Adjacency.empty(0))
        )
        return scores

    def middles(self, src: Indices, dst: Indices, most: int, excluded: Adjacency) -> Middles:
        """How many last middle nodes each pair has, and those that add most to its score."""
        order, found = stable_order(src), Middles.allocate(len(src), most, excluded)
        self._meet(src[order], dst[order], found)
        found.best[order], found.counts[order] = found.best.copy(), found.counts.copy()
        return found

    def _meet(self, src: Indices, dst: Indices, middles: Middles) -> Floats:
        inward = Leg(self._last_reversed(), self._last.scale)
        return score_pairs(self._earlier, inward, self._divisor, self._frontier, src, dst, middles)

    @cached_property
    def _frontier(self) -> Frontier:
        return Frontier.allocate(self.view.size)

    @cached_property
    def _paths(self) -> Floats:
        """How many paths start at each node."""
        paths = self._last.links.degrees * (self._last.scale > 0).astype(float)
        for links, scale in reversed(self._earlier):
            paths = links.unweighted().times(paths) * (scale > 0)
        return paths


def steps_around_hubs(paths: Floats, busiest: Floats, k: int, links: int) -> float:
    """Of a hub's links, only the first k are read, and those that the other paths reach."""
    around = (paths - busiest) * np.log2(busiest + 1) + np.minimum(busiest, k)
    return float(np.where(is_hub(busiest, paths), around, np.minimum(paths, links)).sum())
