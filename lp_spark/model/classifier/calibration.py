"""From a classifier's margins to log-odds, keeping their order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lp_spark.model.classifier.logistic import fit_logistic, log_loss
from lp_spark.model.classifier.sample import Sample

_LEAST_SLOPE = 0.01
# On Platt's log-odds: scores of about 0.002, 0.02, 0.08 and 0.27. The ends are past any margin.
_KNOTS = np.array([-1000, -6, -4, -2.5, -1, 1000])
# Few examples score high, so each slope is pulled toward the one below it, as two examples would.
_SMOOTHING = 2.0
_SLOPES = (0.05, 3.0)


class Calibration(NamedTuple):
    """A straight line, and then a broken one through some points."""

    slope: float = 1.0
    shift: float = 0.0
    knots: Sequence[float] = ()
    heights: Sequence[float] = ()

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        straight = self.slope * margins + self.shift
        return np.interp(straight, self.knots, self.heights) if self.knots else straight


def calibrate(margins: np.ndarray, sample: Sample) -> Calibration:
    """Platt's slope and shift from margins to log-odds. The slope is positive: order is kept."""
    design = np.column_stack([margins, np.ones(len(margins))])
    # The pull toward the identity only matters when a handful of links are held out.
    slope, shift = fit_logistic(design, sample, np.array([1.0, 0.01]), np.array([1.0, 0.0]))
    if slope < _LEAST_SLOPE:
        slope, pinning = _LEAST_SLOPE, np.array([1e12, 0.01])
        _, shift = fit_logistic(design, sample, pinning, np.array([slope, 0.0]))
    return Calibration(float(slope), float(shift))


def bent(
    straight: Calibration, log_odds: np.ndarray, sample: Sample, hidden_share: float | None = None
) -> Calibration:
    """Follows the labels at the top too, where a line fitted mostly to low scores strays.

    With `hidden_share`, the labels are links hidden at random from a graph that lacks as large a
    share already. Those that it lacks look the same, but are labelled 0. A pair that is missing
    with probability p is then a hidden link at odds of (1 − share) p, and the fit finds p.
    """
    from scipy.optimize import minimize

    def design(values: np.ndarray) -> np.ndarray:
        lengths = np.clip(values[:, None], _KNOTS[:-1], _KNOTS[1:]) - np.clip(
            0, _KNOTS[:-1], _KNOTS[1:]
        )
        return np.column_stack([np.ones(len(values)), lengths])

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = labelled = rows @ at
        if hidden_share:
            labelled = np.log1p(-hidden_share) - np.logaddexp(0, -fitted)
        residual = sample.weight * (expit(labelled + sample.offset) - sample.label)
        gradient = rows.T @ (residual * expit(-fitted) if hidden_share else residual)
        bends = np.diff(at[1:])
        gradient[1:] -= _SMOOTHING * np.diff(bends, prepend=0, append=0)
        return log_loss(labelled, sample) + _SMOOTHING * float(bends @ bends) / 2, gradient

    rows, count = design(log_odds), len(_KNOTS) - 1
    start, bounds = np.append(0, np.ones(count)), [(None, None), *[_SLOPES] * count]
    heights = design(_KNOTS) @ minimize(loss, start, jac=True, bounds=bounds).x
    return straight._replace(knots=_KNOTS.tolist(), heights=heights.tolist())
