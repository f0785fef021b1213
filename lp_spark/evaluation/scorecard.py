"""All that is known of how one measure did. Its size does not grow with the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lp_spark.metrics.bootstrap import Estimate, means
from lp_spark.metrics.classification import Confusion, Curve, LabelledScores
from lp_spark.metrics.ranking import Ranks, global_metrics, list_metrics

CURVE_CUTOFFS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100)
DEGREE_BANDS = (0, 1, 3, 6, 11, 21, 51, 101)  # the least degree of each band


@dataclass(frozen=True)
class Band:
    """The recall of the sources whose number of links lies in one range."""

    links: str
    sources: int
    recall: Estimate


@dataclass(frozen=True, eq=False)
class Spectrum:
    """How new links weighed each eigenvalue, and the curve that `spectral` fitted to that."""

    curve: str
    observed: Curve
    fitted: Curve


class Shown(NamedTuple):
    """A few suggestions, by node number, and which of them are test links."""

    src: np.ndarray
    dst: np.ndarray
    hits: np.ndarray


@dataclass(eq=False)
class Scorecard:
    measure: str
    seed: int
    seconds: float = 0.0
    metrics: dict[str, Estimate] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    by_degree: list[Band] = field(default_factory=list)
    confusion: Confusion | None = None
    best_pairs: np.ndarray | None = None  # a key for each pair that it ranks in the top n
    importance: dict[str, float] = field(default_factory=dict)
    spectrum: Spectrum | None = None
    sample: Shown | None = None
    notes: list[str] = field(default_factory=list)

    def add_means(self, **columns: np.ndarray) -> None:
        self.metrics |= means(columns, self.seed)

    def add_lists(self, ranks: Ranks, cutoffs: Sequence[int]) -> None:
        self.add_means(**list_metrics(ranks, cutoffs))
        self.add_recall_curve(ranks)

    def add_recall_curve(self, ranks: Ranks) -> None:
        recall = [ranks.mean_by_group(ranks.chance_in_top(k)).mean() for k in CURVE_CUTOFFS]
        self.curves["recall_by_k"] = Curve(np.array(CURVE_CUTOFFS), np.array(recall))

    def add_degree_bands(self, ranks: Ranks, degrees: np.ndarray, k: int) -> None:
        """Break recall at k down by `degrees`, the degree of each test link's source."""
        recall = ranks.mean_by_group(ranks.chance_in_top(k))
        bands = np.searchsorted(DEGREE_BANDS, ranks.mean_by_group(degrees), side="right") - 1
        for band in np.unique(bands):
            own = recall[bands == band]
            estimate = means({"recall": own}, self.seed)["recall"]
            self.by_degree.append(Band(_band_name(band), len(own), estimate))

    def add_global(self, ranks: Ranks, candidate_pairs: float) -> None:
        """`ranks` are among all pairs. A source's links are not independent, so they are resampled
        together."""
        columns = {name: ranks.mean_by_group(each) for name, each in global_metrics(ranks).items()}
        self.metrics |= means(columns, self.seed, np.unique(ranks.group, return_counts=True)[1])
        guessing = len(ranks.above) / candidate_pairs
        self.metrics["factor_over_random"] = self.metrics["precision@n"] * (1 / guessing)

    def add_classification(self, scores: LabelledScores, threshold: float) -> None:
        self.metrics |= scores.estimates(threshold, self.seed)
        self.curves |= {"roc": scores.roc(), "precision_recall": scores.precision_recall()}
        self.confusion = scores.confusion(threshold)


def _band_name(band: int) -> str:
    least = DEGREE_BANDS[band]
    if band + 1 == len(DEGREE_BANDS):
        return f"{least}+"
    most = DEGREE_BANDS[band + 1] - 1
    return f"{least}-{most}" if most > least else str(least)
