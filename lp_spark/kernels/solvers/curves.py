"""Curves that say how a network's eigenvalues grow (Kunegis and Lommatzsch 2009).

Each is a sum of basis functions with non-negative weights, as a count of walks must be. The
exponential and Neumann curves have one basis function, whose rate is searched for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lp_spark.kernels.compiled import Floats


@dataclass(frozen=True)
class _Family:
    basis: Callable[[Floats, float], Floats]
    rates: tuple[float, float] | None = None

    def at(self, spectrum: Floats, rate: float) -> Floats:
        return self.basis(spectrum[:, None] / np.abs(spectrum).max(), rate)


_FAMILIES = {
    "exponential": _Family(lambda x, rate: np.exp(rate * (x - 1)), rates=(0.0, 30.0)),
    "neumann": _Family(lambda x, rate: 1 / (1 - rate * x), rates=(0.0, 0.999)),
    "polynomial": _Family(lambda x, _: x ** np.arange(5)),
    "odd": _Family(lambda x, _: x ** np.arange(1, 8, 2)),
}
CURVES = tuple(_FAMILIES)


@dataclass(frozen=True)
class GrowthCurve:
    """A function of a spectrum, each of whose values it reads as a share of the largest."""

    name: str
    weights: Floats
    rate: float

    def __call__(self, spectrum: Floats) -> Floats:
        return _FAMILIES[self.name].at(spectrum, self.rate) @ self.weights


def fit_curve(spectrum: Floats, observed: Floats, names: Sequence[str]) -> GrowthCurve | None:
    """The best, by Schwarz's criterion, of each family's least-squares fit. None if that is 0."""
    points = len(spectrum)
    if points == 0:
        return None
    rounding = 1e-12 * observed @ observed + np.finfo(float).tiny

    def criterion(curve: GrowthCurve) -> float:
        unexplained = np.sum((curve(spectrum) - observed) ** 2) + rounding
        parameters = len(curve.weights) + (_FAMILIES[curve.name].rates is not None)
        return points * np.log(unexplained) + parameters * np.log(points)

    best = min((_fit(name, spectrum, observed) for name in names), key=criterion)
    return best if best.weights.any() else None


def _fit(name: str, spectrum: Floats, observed: Floats) -> GrowthCurve:
    from scipy.optimize import minimize_scalar, nnls  # scipy is slow to import

    family, rate = _FAMILIES[name], 0.0

    def weights_and_miss(rate: float) -> tuple[Floats, float]:
        return nnls(family.at(spectrum, rate), observed, maxiter=1000)

    if family.rates:
        # A coarse scan first, because the miss can have several dips.
        grid = np.linspace(*family.rates, 61)
        best = int(np.argmin([weights_and_miss(rate)[1] for rate in grid]))
        around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        rate = float(minimize_scalar(lambda rate: weights_and_miss(rate)[1], bounds=around).x)
    return GrowthCurve(name, weights_and_miss(rate)[0], rate)
