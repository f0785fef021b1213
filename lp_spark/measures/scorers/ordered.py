"""Scorers whose best targets come in one known order, so that ranking never visits all pairs."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices, Offsets, in_place
from lp_spark.kernels.masks import Mask, is_eligible
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import even_ties, rounded
from lp_spark.measures.scorers.base import Scorer

STEPS_PER_SOURCE = 100.0


class _Runs(NamedTuple):
    """For each source, its group's part of the queue, and the value at which it starts reading."""

    begins: Offsets
    ends: Offsets
    ceilings: Floats


class Ordered(Scorer):
    """Each source reads the targets by falling `of_dst`, from its own starting point."""

    def __init__(self, view: GraphView, of_src: Floats, of_dst: Floats) -> None:
        super().__init__(view)
        self._of_src, self._of_dst = of_src, of_dst
        self._queue: tuple[Mask, Indices] | None = None

    @abstractmethod
    def pairs(self, src: Indices, dst: Indices) -> Floats: ...

    def _ceilings(self, sources: Indices) -> Floats:
        """Each source starts at the first target whose `of_dst` is at most this."""
        return np.full(len(sources), np.inf)

    def rows(self, sources: Indices) -> ScoreRows:
        targets = self.view.nodes.of_type(self.view.target.dst_type)
        scores = self.pairs(sources[:, None], targets[None, :])
        return ScoreRows.from_dense(sources, targets, np.where(scores > 0, scores, np.nan))

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        queue = self._queue_for(mask)
        groups, own = mask.groups[queue], mask.groups[sources]
        runs = _Runs(
            np.searchsorted(groups, own),
            np.searchsorted(groups, own, "right"),
            self._ceilings(sources),
        )
        out = ScoreRows.allocate(sources, len(sources) * min(k, self.view.size))
        _read_in_order(queue, self._of_dst, runs, k, mask, out)
        found = out.trimmed()
        found = found._replace(score=self.pairs(found.src, found.dst))
        _even_each_row(found)
        wanted = rounded(found.score) > max(floor, 0.0)
        return found if wanted.all() else found.where(wanted)

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size)))

    def work(self, sources: Indices) -> float:
        return STEPS_PER_SOURCE * len(sources)

    def _queue_for(self, mask: Mask) -> Indices:
        if self._queue is None or self._queue[0] is not mask:
            targets = np.flatnonzero(mask.allowed & (self._of_dst > 0)).astype(np.int32)
            order = np.lexsort((-rounded(self._of_dst[targets]), mask.groups[targets]))
            self._queue = mask, targets[order]
        return self._queue[1]


class Product(Ordered):
    """of_src[u] × of_dst[v], for numbers that are not negative."""

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        return self._of_src[src] * self._of_dst[dst]


class Ring(Ordered):
    """The fractional part of of_src[u] + of_dst[v]: uniform if those are."""

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        return (self._of_src[src] + self._of_dst[dst]) % 1.0

    def _ceilings(self, sources: Indices) -> Floats:
        return 1 - self._of_src[sources]


def popularity(view: GraphView) -> Product:
    def scorer() -> Product:
        return Product(view, np.ones(view.size), view.adjacency(reverse=True).strengths)

    return view.remember("popularity", scorer)


@in_place
def _read_in_order(
    queue: Indices, values: Floats, runs: _Runs, k: int, mask: Mask, out: ScoreRows
) -> None:
    count = 0
    for row, source in enumerate(out.sources):
        begin, end = runs.begins[row], runs.ends[row]
        at, high = begin, end
        while at < high and values[queue[at]] > runs.ceilings[row]:
            middle = (at + high) >> 1
            if values[queue[middle]] > runs.ceilings[row]:
                at = middle + 1
            else:
                high = middle
        for _ in range(end - begin):
            at = at if at < end else begin
            if is_eligible(mask, source, queue[at]):
                out.dst[count] = queue[at]
                count += 1
                if count - out.indptr[row] == k:
                    break
            at += 1
        out.indptr[row + 1] = count


@in_place
def _even_each_row(rows: ScoreRows) -> None:
    for row in range(len(rows.sources)):
        even_ties(rows.score[rows.indptr[row] : rows.indptr[row + 1]])
