"""Scorers whose best targets come in one known order, so that ranking never visits all pairs."""

from abc import abstractmethod

import numpy as np

from lp_spark.compiled import Floats, Indices, Offsets, kernel
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.selection import Mask, ScoreRows, is_eligible, level
from lp_spark.graph.view import LoadedView


class Ordered(Scorer):
    """Each source reads the targets by falling `of_dst`, from its own starting point."""

    def __init__(self, view: LoadedView, of_src: Floats, of_dst: Floats) -> None:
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
        queue, room = (
            self._queue_for(mask),
            ScoreRows.room(sources, len(sources) * min(k, self.view.size)),
        )
        groups = mask.groups[queue]
        bounds = [np.searchsorted(groups, mask.groups[sources], side) for side in ("left", "right")]  # type: ignore[call-overload]
        _read_in_order(
            queue, self._of_dst, bounds[0], bounds[1], self._ceilings(sources), k, mask, room
        )
        found = room.trimmed()
        found = found._replace(score=self.pairs(found.src, found.dst))
        return found.best(k, mask, max(floor, 0.0))

    def top_sizes(self, sources: Indices, k: int) -> Floats:
        return np.full(len(sources), float(min(k, self.view.size)))

    def work(self, sources: Indices) -> float:
        return float(100 * len(sources))

    def _queue_for(self, mask: Mask) -> Indices:
        if self._queue is None or self._queue[0] is not mask:
            targets = np.flatnonzero(mask.allowed & (self._of_dst > 0)).astype(np.int32)
            order = np.lexsort((-level(self._of_dst[targets]), mask.groups[targets]))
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


@kernel
def _read_in_order(
    queue: Indices,
    values: Floats,
    begins: Offsets,
    ends: Offsets,
    ceilings: Floats,
    k: int,
    mask: Mask,
    out: ScoreRows,
) -> None:
    count = 0
    for row, source in enumerate(out.sources):
        begin, length = begins[row], ends[row] - begins[row]
        start, high = 0, length
        while start < high:
            middle = (start + high) >> 1
            if values[queue[begin + middle]] > ceilings[row]:
                start = middle + 1
            else:
                high = middle
        for step in range(length):
            target = queue[begin + (start + step) % length]
            if is_eligible(mask, source, target):
                out.dst[count] = target
                count += 1
                if count - out.indptr[row] == k:
                    break
        out.indptr[row + 1] = count
