"""The highest scores of the whole graph, gathered block by block in bounded memory."""

from collections.abc import Sequence

import numpy as np

from lp_spark.compiled import Floats, Keys


class Leaders:
    """How many pairs have each score, down to `depth` pairs, and which the best `n` pairs are.

    A pair's weight, at least 1, is the number of pairs that it stands for in a sample.
    """

    def __init__(self, n: int, depth: int) -> None:
        self._n, self._depth = n, depth
        self.floor = -np.inf
        """Lower scores no longer matter."""
        self.levels: Floats = np.empty(0)
        self.counts: np.ndarray = np.empty(0)
        """Distinct scores, ascending, and the weight of each. Up to date after `settle`."""
        self.best_keys, self._best_levels = np.empty(0, np.uint64), np.empty(0)
        self._waiting: list[tuple[Floats, Floats, Keys]] = []

    def add(self, levels: Floats, weights: Floats, keys: Keys) -> None:
        self._waiting.append((levels, weights, keys))
        if sum(len(levels) for levels, _, _ in self._waiting) > self._depth:
            self.settle()

    def settle(self) -> "Leaders":
        if self._waiting:
            levels, weights, keys = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting = []
            kept = levels >= _nth_highest(levels, self._depth)
            self._count(levels[kept], weights[kept])
            self._keep_best(levels[kept], keys[kept])
        return self

    def merged_with(self, others: Sequence["Leaders"]) -> "Leaders":
        for other in others:
            self._count(other.levels, other.counts)
            self._keep_best(other._best_levels, other.best_keys)
        return self

    def standing(self, levels: Floats) -> tuple[Floats, Floats]:
        """The weight above, and equal to, each of these scores of added pairs."""
        at = np.searchsorted(self.levels, levels)
        reached = levels >= self.floor
        at_or_above = np.append(np.cumsum(self.counts[::-1])[::-1], 0)
        tied = np.where(reached, np.append(self.counts, 1)[at], 1)
        return np.where(reached, at_or_above[at] - tied, np.inf), tied

    def _count(self, levels: Floats, weights: Floats) -> None:
        distinct, level = np.unique(np.append(self.levels, levels), return_inverse=True)
        counts = np.bincount(level, np.append(self.counts, weights), len(distinct))
        needed = int(np.searchsorted(np.cumsum(counts[::-1]), self._depth)) + 1
        self.levels, self.counts = distinct[-needed:], counts[-needed:]
        if needed <= len(distinct):
            self.floor = self.levels[0]

    def _keep_best(self, levels: Floats, keys: Keys) -> None:
        """Keys are hashes, so they break ties at random, and the same way in any order."""
        levels, keys = np.append(self._best_levels, levels), np.append(self.best_keys, keys)
        last = _nth_highest(levels, self._n)
        above, tied = np.flatnonzero(levels > last), np.flatnonzero(levels == last)
        if len(tied) > (room := self._n - len(above)):
            tied = tied[np.argpartition(keys[tied], room)[:room]]
        kept = np.append(above, tied)
        self._best_levels, self.best_keys = levels[kept], keys[kept]


def _nth_highest(levels: Floats, n: int) -> float:
    return float(np.partition(levels, -n)[-n]) if len(levels) >= n else -np.inf
