"""Figures for labelled pairs. AUC and average precision treat ties as scikit-learn does."""

from dataclasses import dataclass

import numpy as np

from lp_spark.metrics.bootstrap import Estimate, bootstrap
from lp_spark.metrics.ranking import nulls_last

CURVE_POINTS = 200
CALIBRATION_BINS = 8


@dataclass(frozen=True, eq=False)
class Curve:
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Confusion:
    """Counts of pairs, when those that score above `threshold` are predicted."""

    threshold: float
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float

    def metrics(self) -> dict[str, float]:
        hit, false, missed = self.true_positives, self.false_positives, self.false_negatives
        return {
            "accuracy": (hit + self.true_negatives) / (hit + false + missed + self.true_negatives),
            "precision": hit / max(hit + false, 1),
            "recall": hit / (hit + missed),
            "f1": 2 * hit / (2 * hit + false + missed),
        }


class LabelledScores:
    """The scores of at least one positive and one negative pair. A null score ranks last."""

    def __init__(self, scores: np.ndarray, labels: np.ndarray) -> None:
        negated, place = np.unique(-nulls_last(scores), return_inverse=True)
        self._levels = -negated  # the distinct scores, best first
        self._positives, self._negatives = place[labels], place[~labels]

    def estimates(self, threshold: float, seed: int) -> dict[str, Estimate]:
        def metrics(*counts: np.ndarray) -> dict[str, float]:
            positives, negatives = self._per_level(*counts)
            return {
                "auc": _auc(positives, negatives),
                "average_precision": _average_precision(positives, negatives),
                **self._confusion(positives, negatives, threshold).metrics(),
            }

        return bootstrap(metrics, [len(self._positives), len(self._negatives)], seed)

    def negative_average_precision(self, seed: int) -> dict[str, Estimate]:
        """Average precision when the negatives are sought, from the lowest score up."""

        def metrics(*counts: np.ndarray) -> dict[str, float]:
            positives, negatives = self._per_level(*counts)
            found = _average_precision(negatives[::-1], positives[::-1])
            return {"negative_average_precision": found}

        return bootstrap(metrics, [len(self._positives), len(self._negatives)], seed)

    def confusion(self, threshold: float) -> Confusion:
        return self._confusion(*self._per_level(), threshold)

    def roc(self) -> Curve:
        hit, false = (np.concatenate([[0], np.cumsum(counts)]) for counts in self._per_level())
        return _thinned(false / false[-1], hit / hit[-1])

    def precision_recall(self) -> Curve:
        hit, false = map(np.cumsum, self._per_level())
        precision = hit / (hit + false)
        return _thinned(np.append(0, hit / hit[-1]), np.append(precision[0], precision))

    def _per_level(
        self, positives: np.ndarray | None = None, negatives: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return (
            np.bincount(self._positives, positives, len(self._levels)),
            np.bincount(self._negatives, negatives, len(self._levels)),
        )

    def _confusion(
        self, positives: np.ndarray, negatives: np.ndarray, threshold: float
    ) -> Confusion:
        cut = np.count_nonzero(self._levels > threshold)
        parts = positives[:cut], negatives[:cut], positives[cut:], negatives[cut:]
        return Confusion(threshold, *(part.sum().item() for part in parts))


def _auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    beaten_by = np.cumsum(positives) - positives / 2
    return negatives @ beaten_by / (positives.sum() * negatives.sum())


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> float:
    hit = np.cumsum(positives)
    return positives @ (hit / np.maximum(hit + np.cumsum(negatives), 1)) / hit[-1]


def _thinned(x: np.ndarray, y: np.ndarray) -> Curve:
    """Keep points evenly spaced along the curve, and both ends of each jump that a tie makes."""
    along = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS))
    kept = np.unique(np.concatenate([after, np.maximum(after - 1, 0)]))
    return Curve(x[kept], y[kept])


def calibration(probabilities: np.ndarray, pairs: np.ndarray, positives: np.ndarray) -> Curve:
    """The mean probability and the share of positives, given how many pairs have each probability.

    Bins hold equal sums of probability. Links are rare, so bins of equal size would spend nearly
    all their points on pairs that nobody would act on.
    """
    order = np.argsort(probabilities)
    expected = np.cumsum((probabilities * pairs)[order])
    steps = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    edges = probabilities[order][np.searchsorted(expected, steps * expected[-1])]
    _, bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)
    sizes = np.bincount(bins, pairs)
    mean = np.bincount(bins, probabilities * pairs) / sizes
    return Curve(mean, np.bincount(bins, positives) / sizes)
