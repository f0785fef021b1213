"""The highest scores of the whole graph, gathered block by block in bounded memory."""

from collections.abc import Mapping

import numpy as np

from lp_spark.kernels.compiled import Floats, Keys


class TopN:
    """How many pairs have each score, down to `depth` pairs, and which the best `n` pairs are.

    A pair's weight, at least 1, is the number of pairs that it stands for in a sample.
    """

    def __init__(self, n: int, depth: int) -> None:
        self._n, self.depth = n, depth
        self.floor = -np.inf
        """Lower scores no longer matter."""
        self.scores: Floats = np.empty(0)
        self.counts: np.ndarray = np.empty(0)
        """Distinct scores, ascending, and the weight of each. Up to date after `settle`."""
        self.best_keys, self._best_scores = np.empty(0, np.uint64), np.empty(0)
        self._waiting: list[tuple[Floats, Floats, Keys]] = []

    def add(self, scores: Floats, weights: Floats, keys: Keys) -> None:
        self._waiting.append((scores, weights, keys))
        if sum(len(scores) for scores, _, _ in self._waiting) > self.depth:
            self.settle()

    def settle(self) -> None:
        if self._waiting:
            scores, weights, keys = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting = []
            kept = scores >= _nth_highest(scores, self.depth)
            self._count(scores[kept], weights[kept])
            self._keep_best(scores[kept], keys[kept])

    def columns(self) -> dict[str, np.ndarray]:
        self.settle()
        best = {"best_scores": self._best_scores, "best_keys": self.best_keys}
        return {"scores": self.scores, "counts": self.counts, **best}

    def merge(self, other: Mapping[str, np.ndarray]) -> None:
        """Add another's `columns`."""
        self._count(other["scores"], other["counts"])
        self._keep_best(other["best_scores"], other["best_keys"])

    def ranks_of(self, scores: Floats) -> tuple[Floats, Floats]:
        """The weight above, and equal to, each of these scores of added pairs."""
        at = np.searchsorted(self.scores, scores)
        reached = scores >= self.floor
        at_or_above = np.append(np.cumsum(self.counts[::-1])[::-1], 0)
        tied = np.where(reached, np.append(self.counts, 1)[at], 1)
        return np.where(reached, at_or_above[at] - tied, np.inf), tied

    def _count(self, scores: Floats, weights: Floats) -> None:
        distinct, place = np.unique(np.append(self.scores, scores), return_inverse=True)
        counts = np.bincount(place, np.append(self.counts, weights), len(distinct))
        needed = int(np.searchsorted(np.cumsum(counts[::-1]), self.depth)) + 1
        self.scores, self.counts = distinct[-needed:], counts[-needed:]
        if needed <= len(distinct):
            self.floor = self.scores[0]

    def _keep_best(self, scores: Floats, keys: Keys) -> None:
        """Keys are hashes, so they break ties at random, and the same way in any order."""
        scores, keys = np.append(self._best_scores, scores), np.append(self.best_keys, keys)
        last = _nth_highest(scores, self._n)
        above, tied = np.flatnonzero(scores > last), np.flatnonzero(scores == last)
        if len(tied) > (left := self._n - len(above)):
            tied = tied[np.argpartition(keys[tied], left)[:left]]
        kept = np.append(above, tied)
        self._best_scores, self.best_keys = scores[kept], keys[kept]


def _nth_highest(scores: Floats, n: int) -> float:
    return float(np.partition(scores, -n)[-n]) if len(scores) >= n else -np.inf
