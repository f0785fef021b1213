"""What held-out links say of a classifier: is it any good, where to cut, and what it relies on."""

from collections.abc import Callable, Sequence

import numpy as np

from lp_spark.kernels.compiled import Floats
from lp_spark.model.classifier import Predictor, Sample
from lp_spark.model.classifier.logistic import log_loss
from lp_spark.model.examples import NO_RANKING
from lp_spark.model.learned import ValidationResults

_TOP = 10
_CLEARLY = 2.0  # standard errors: the best of many features is often ahead by luck
_FEWEST_RANKINGS = 20
_ROWS_FOR_IMPORTANCE = 8000


def validate(
    predictor: Predictor,
    held_out: Sample,
    names: Sequence[str],
    ranks: bool,
    recalibrated: Callable[[Predictor], Predictor] | None = None,
) -> tuple[Predictor, ValidationResults]:
    """The predictor to use, which is one feature alone if that clearly ranks better."""
    links = held_out[held_out.label]
    rank_by, candidate_recall, notes = None, None, []
    if ranks:
        candidate_recall = float(np.mean(links.group != NO_RANKING))
        notes.append(
            f"Checking itself on {len(links):,} training links that it hid, the model had "
            f"{candidate_recall:.0%} of them among its candidates."
        )
    if candidate_recall:
        rankings = _Rankings(held_out)
        recall = rankings.recall(predictor.margin(held_out.features))
        column, its_recall = _best_single_feature(rankings, held_out, names)
        notes.append(
            f"It ranked {recall.mean():.0%} of those in a top {_TOP}, and its best single feature, "
            f"{names[column]!r}, {its_recall.mean():.0%}."
        )
        if _clearly_positive(its_recall - recall):
            predictor = Predictor.of_one(column).calibrated(held_out)
            rank_by, recall = names[column], its_recall
            notes.append("That feature is clearly better, so the model ranks by it alone.")
        quality = float(recall.mean())
    else:
        quality = -log_loss(predictor.log_odds(held_out.features), held_out) / len(held_out)
    importance = _importance(predictor, held_out, names)
    predictor = recalibrated(predictor) if recalibrated else predictor
    return predictor, ValidationResults(
        threshold=_threshold(predictor.probability(held_out.features), held_out),
        importance=importance,
        candidate_recall=candidate_recall,
        quality=quality,
        notes=tuple(notes),
        rank_by=rank_by,
    )


class _Rankings:
    """The held-out sources' lists. A sampled negative stands for as many as it was drawn from."""

    def __init__(self, sample: Sample) -> None:
        listed = np.isin(sample.group, sample.group[sample.label]) & (sample.group != NO_RANKING)
        self._rows = np.flatnonzero(listed)
        self._list = np.unique(sample.group[listed], return_inverse=True)[1]
        self._label = sample.label[listed]
        self._size = np.where(self._label, 1, 1 / sample.kept[listed])

    def recall(self, scores: np.ndarray) -> Floats:
        """Of each list, with ties shared."""
        values = np.unique(-scores[self._rows], return_inverse=True)[1]
        keys = self._list * len(values) + values
        order = np.argsort(keys)
        before, ordered = np.append(0, np.cumsum(self._size[order])), keys[order]
        lists, own = self._list[self._label], keys[self._label]
        ahead = before[np.searchsorted(ordered, own)]
        tied = before[np.searchsorted(ordered, own, side="right")] - ahead
        above = ahead - before[np.searchsorted(ordered, lists * len(values))]
        return np.bincount(lists, np.clip((_TOP - above) / tied, 0, 1)) / np.bincount(lists)


def _best_single_feature(
    rankings: _Rankings, sample: Sample, names: Sequence[str]
) -> tuple[int, Floats]:
    """Its column, and its recall of each list."""
    recalls = {
        column: rankings.recall(sample.features[:, column])
        for column, name in enumerate(names)
        if not name.startswith("source: ")  # the same throughout a list
    }
    return max(recalls.items(), key=lambda each: each[1].mean())


def _clearly_positive(lead: Floats) -> bool:
    standard_error = lead.std() / len(lead) ** 0.5
    return len(lead) >= _FEWEST_RANKINGS and lead.mean() > _CLEARLY * standard_error


def _threshold(probability: Floats, sample: Sample) -> float:
    """The cut with the best balanced accuracy."""
    values, place = np.unique(probability, return_inverse=True)
    positive, negative = (sample.population * (sample.label == each) for each in (True, False))
    gained = np.bincount(place, negative / negative.sum() - positive / positive.sum())
    below = int(np.argmax(np.cumsum(gained)))
    return float(values[below : below + 2].mean())


def _importance(predictor: Predictor, sample: Sample, names: Sequence[str]) -> dict[str, float]:
    """The loss from shuffling each group of features. A path's features are shuffled together."""
    sample = sample[np.arange(0, len(sample), len(sample) // _ROWS_FOR_IMPORTANCE + 1)]
    shuffled = np.random.default_rng(0).permutation(sample.features)
    ends = ("source: ", "target: ")
    groups = np.array([name if name.startswith(ends) else name.split(": ")[0] for name in names])

    def loss(mixed: np.ndarray) -> float:
        return log_loss(predictor.log_odds(np.where(mixed, shuffled, sample.features)), sample)

    intact = loss(np.zeros(len(names), bool))
    costs = {str(group): loss(groups == group) - intact for group in np.unique(groups)}
    total = sum(cost for cost in costs.values() if cost > 0)
    ranked = sorted(costs.items(), key=lambda each: -each[1])
    return {group: cost / total for group, cost in ranked if cost > 0}
