"""The scorer of shortest paths."""

from functools import cached_property

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.search import search_both_ways, search_outwards
from lp_spark.kernels.step import Frontier
from lp_spark.kernels.top_k import ALL
from lp_spark.measures.scorers.base import Scorer


class Distance(Scorer):
    """Minus the number of hops."""

    absent = np.nan
    keeps_to_components = True

    def __init__(self, view: GraphView) -> None:
        super().__init__(view)
        self._out, self._in = view.walkable(), view.walkable(reverse=True)

    def rows(self, sources: Indices) -> ScoreRows:
        return self.top(sources, ALL, self.view.mask())

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        out = ScoreRows.allocate(sources, int(self.top_sizes(sources, k or self.view.size).sum()))
        search_outwards(self._out, self._frontier, k, floor, mask, out)
        return out.trimmed()

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size)))

    def work(self, sources: Indices) -> float:
        return self.top_work(sources, self.view.size)

    def top_work(self, sources: Indices, k: int) -> float:
        """Most lists are full after two hops, or three across two types, and a full list reads
        only the start of each row."""
        links, paths = self._out.unweighted(), np.minimum(self._out.degrees, k).astype(float)
        for _ in range(2 if self.view.target.bipartite else 1):
            paths = links.times(paths)
        return float(np.minimum(paths[sources], len(links.indices)).sum())

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        return 0.0 - search_both_ways(self._out, self._in, np.empty(0), src, dst)[0]

    @cached_property
    def _frontier(self) -> Frontier:
        return Frontier.allocate(self.view.size)
