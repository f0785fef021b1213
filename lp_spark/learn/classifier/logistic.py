"""Small logistic fits in numpy, for calibration and for screening features."""

import numpy as np
from scipy.special import expit

from lp_spark.learn.classifier.sample import Sample

_MAX_STEPS = 30


def log_loss(log_odds: np.ndarray, sample: Sample) -> float:
    """Of the population's log-odds, summed over the sample."""
    sampled = log_odds + sample.offset
    return float(sample.weight @ np.logaddexp(0, np.where(sample.label, -sampled, sampled)))


def fit_logistic(
    design: np.ndarray,
    sample: Sample,
    ridge: np.ndarray,
    prior: np.ndarray,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Coefficients of the population's log-odds, each pulled toward `prior` by its `ridge`."""
    offset = sample.offset

    def loss(at: np.ndarray) -> float:
        return log_loss(design @ at, sample) + float(ridge @ (at - prior) ** 2 / 2)

    coefficients = (prior if start is None else start).astype(float)
    current = loss(coefficients)
    for _ in range(_MAX_STEPS):
        chance = expit(design @ coefficients + offset)
        gradient = design.T @ (sample.weight * (chance - sample.label))
        gradient += ridge * (coefficients - prior)
        scaled = design * np.sqrt(sample.weight * chance * (1 - chance))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(ridge), gradient)
        if step @ gradient < 1e-4:
            break
        while (reached := loss(coefficients - step)) > current:
            step /= 2
        coefficients, current = coefficients - step, reached
    return coefficients


def calibrate(margins: np.ndarray, sample: Sample) -> tuple[float, float]:
    """Platt's slope and shift from margins to log-odds. The slope is positive: order is kept."""
    design = np.column_stack([margins, np.ones(len(margins))])
    # The pull toward the identity only matters when a handful of links are held out.
    slope, shift = fit_logistic(design, sample, np.array([1.0, 0.01]), np.array([1.0, 0.0]))
    if slope < 0.01:
        slope = 0.01
        _, shift = fit_logistic(design, sample, np.array([1e12, 0.01]), np.array([slope, 0.0]))
    return float(slope), float(shift)
