"""Small logistic fits in numpy, for calibration and for screening features."""

import numpy as np
from scipy.special import expit

from lp_spark.model.classifier.sample import Sample
from lp_spark.model.newton import minimise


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

    def derivatives(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = expit(design @ at + offset)
        gradient = design.T @ (sample.weight * (chance - sample.label)) + ridge * (at - prior)
        scaled = design * np.sqrt(sample.weight * chance * (1 - chance))[:, None]
        return gradient, scaled.T @ scaled + np.diag(ridge)

    start = prior if start is None else start
    return minimise(loss, derivatives, start.astype(float), most_steps=30, tolerance=1e-4)
