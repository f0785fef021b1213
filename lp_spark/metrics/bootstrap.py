"""Figures with bootstrap intervals.

Resamples depend only on the seed and the number of cases. Two measures evaluated on the same cases
therefore meet the same resamples, in whichever task, and their difference is a paired one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 500
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, and what it came to on each resample."""

    value: float
    resampled: np.ndarray

    @property
    def interval(self) -> tuple[float, float]:
        tail = (1 - CONFIDENCE) / 2
        low, high = np.quantile(self.resampled, [tail, 1 - tail])
        return float(low), float(high)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.resampled * factor)


def bootstrap(
    statistic: Callable[..., Mapping[str, float]], sizes: Sequence[int], seed: int
) -> dict[str, Estimate]:
    """Estimate `statistic`, which is told how often each case of each stratum counts."""
    generator = np.random.default_rng(seed % 2**64)

    def resample(size: int) -> np.ndarray:
        return np.bincount(generator.integers(size, size=size), minlength=size).astype(float)

    values = statistic(*map(np.ones, sizes))
    draws = [statistic(*map(resample, sizes)) for _ in range(RESAMPLES)]
    return {
        name: Estimate(float(value), np.array([draw[name] for draw in draws]))
        for name, value in values.items()
    }


def means(
    columns: Mapping[str, np.ndarray], seed: int, weights: np.ndarray | None = None
) -> dict[str, Estimate]:
    """The mean of each column. Rows are the cases, and are resampled whole."""
    table = np.array(list(columns.values()), dtype=float)

    def statistic(counts: np.ndarray) -> dict[str, float]:
        counts = counts if weights is None else counts * weights
        return dict(zip(columns, table @ counts / counts.sum(), strict=True))

    return bootstrap(statistic, [table.shape[1]], seed)
