"""From a classifier's margins to log-odds, keeping their order."""

from typing import NamedTuple

import numpy as np

from lp_spark.model.classifier.logistic import fit_logistic
from lp_spark.model.classifier.sample import Sample

_LEAST_SLOPE = 0.01


class Calibration(NamedTuple):
    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        return self.slope * margins + self.shift


def calibrate(margins: np.ndarray, sample: Sample) -> Calibration:
    """Platt's slope and shift from margins to log-odds. The slope is positive: order is kept."""
    design = np.column_stack([margins, np.ones(len(margins))])
    # The pull toward the identity only matters when a handful of links are held out.
    slope, shift = fit_logistic(design, sample, np.array([1.0, 0.01]), np.array([1.0, 0.0]))
    if slope < _LEAST_SLOPE:
        slope, pinning = _LEAST_SLOPE, np.array([1e12, 0.01])
        _, shift = fit_logistic(design, sample, pinning, np.array([slope, 0.0]))
    return Calibration(float(slope), float(shift))
