"""Making a ranking model's scores mean what the manual says, at the top of the list too."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lp_spark.model.classifier import Predictor, Sample
from lp_spark.model.classifier.calibration import bent
from lp_spark.model.classifier.logistic import fit_logistic
from lp_spark.model.folds import FOLDS

# A period's links to find overlap those of the two periods before it, and none of the third's.
_APART = 3
_LATEST_PERIODS = 3
_LEAST_LINKS = 50
_RIDGE = 10.0  # for each example that a link has, as in the classifier's own logistic fit


def as_missing_links(held_out: Sample) -> Callable[[Predictor], Predictor]:
    """For links that were hidden at random."""
    return lambda predictor: _bent(predictor, held_out, [], 1 / FOLDS)


def as_later_links(
    held_out: Sample, sample: Sample, folds: np.ndarray
) -> Callable[[Predictor], Predictor]:
    """For links that were hidden by time. `folds` gives the period of each example of `sample`.

    Held-out sources share their period with the training examples, bursts and all, which makes a
    model too sure of the next one. So the fit also sees how logistic models of earlier periods
    fared in later ones.
    """
    forecasts = []
    for period in range(_LATEST_PERIODS):  # the latest is fold 0
        earlier, later = sample[folds >= period + _APART], sample[folds == period]
        if earlier.rarer_label_count >= _LEAST_LINKS:
            forecasts.append((_forecast(earlier, later), later))
    return lambda predictor: _bent(predictor, held_out, forecasts, None)


def _forecast(earlier: Sample, later: Sample) -> np.ndarray:
    mean, deviation = earlier.features.mean(axis=0), earlier.features.std(axis=0) + 1e-6
    past, future = (
        np.column_stack([np.ones(len(each)), (each.features - mean) / deviation])
        for each in (earlier, later)
    )
    ridge = np.full(past.shape[1], _RIDGE * earlier.weight.sum() / (earlier.weight @ earlier.label))
    ridge[0], start = 1e-3, np.append(-earlier.offset.mean(), np.zeros(len(mean)))
    return future @ fit_logistic(past, earlier, ridge, np.zeros(len(ridge)), start)


def _bent(
    predictor: Predictor,
    held_out: Sample,
    more: list[tuple[np.ndarray, Sample]],
    hidden_share: float | None,
) -> Predictor:
    log_odds, samples = zip((predictor.log_odds(held_out.features), held_out), *more, strict=True)
    calibration = bent(
        predictor.calibration, np.concatenate(log_odds), Sample.concatenate(samples), hidden_share
    )
    return replace(predictor, calibration=calibration)
