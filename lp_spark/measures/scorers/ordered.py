"""The scorer of measures that combine a number for each end. Ranking never visits all pairs."""

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.ordered import Queue, combined
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import Scorer

STEPS_PER_SOURCE = 100.0


class Ordered(Scorer):
    def __init__(self, view: GraphView, of_src: Floats, of_dst: Floats, wraps: bool) -> None:
        super().__init__(view)
        self.of_src, self.of_dst, self.wraps = of_src, of_dst, wraps
        self._queue: tuple[Mask, Queue] | None = None

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        return combined(self.of_src[src], self.of_dst[dst], self.wraps)

    def rows(self, sources: Indices) -> ScoreRows:
        targets = self.view.nodes.of_type(self.view.target.dst_type)
        scores = self.pairs(sources[:, None], targets[None, :])
        return ScoreRows.from_dense(sources, targets, np.where(scores > 0, scores, np.nan))

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        if self._queue is None or self._queue[0] is not mask:
            self._queue = mask, Queue.of(self.of_dst, mask.allowed, mask.groups)
        queue, floors = self._queue[1], np.full(len(sources), floor)
        out = ScoreRows.allocate(sources, len(sources) * min(k, len(queue.nodes)))
        queue.fill(self.of_src[sources], self.wraps, k, floors, mask, out)
        return out.trimmed()

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size)))

    def work(self, sources: Indices) -> float:
        return STEPS_PER_SOURCE * len(sources)
