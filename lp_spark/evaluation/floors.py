"""Floors: the least figures that a scheduled evaluation accepts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lp_spark.errors import unknown
from lp_spark.evaluation.lists import LENGTH
from lp_spark.evaluation.pair_protocol import OGB_CUTOFFS
from lp_spark.metrics.ranking import DEPTHS


class Floor(NamedTuple):
    measure: str
    """Empty for the best one."""
    target: str
    """Empty for each of them."""
    metric: str
    least: float

    @staticmethod
    def of(key: str, least: float) -> "Floor":
        """`key` is `[measure:][target/]metric`."""
        measure, _, figure = key.rpartition(":")
        target, _, metric = figure.rpartition("/")
        return Floor(measure, target, metric, least)

    def check_metric(self, metrics: Collection[str]) -> None:
        if self.metric not in metrics:
            raise unknown("metric", self.metric, metrics)

    def check_measure(self, measures: Collection[str]) -> None:
        if self.measure and self.measure not in measures:
            raise unknown("evaluated measure", self.measure, measures)

    def check_target(self, targets: Collection[str]) -> None:
        if self.target and self.target not in targets:
            raise unknown("target", self.target, targets)


def link_metrics(cutoffs: Sequence[int]) -> set[str]:
    """The metrics of all protocols on links and pairs. No one protocol gives them all."""
    return {
        *(f"{name}@{k}" for name in ("recall", "precision", "hits", "ndcg") for k in cutoffs),
        *("mrr", "coverage", "precision@n", "factor_over_random"),
        *(f"{name}@{LENGTH}" for name in ("catalogue_share", "popularity")),
        *(f"recall@{times}n" for times in DEPTHS),
        *("auc", "average_precision", "negative_average_precision"),
        *("accuracy", "precision", "recall", "f1"),
        *(f"ogb_hits@{k}" for k in (*cutoffs, *OGB_CUTOFFS)),
        "ogb_mrr",
    }


def alignment_metrics(cutoffs: Sequence[int]) -> set[str]:
    return {*(f"hits@{k}" for k in cutoffs), "mrr", "matching_precision", "matching_recall"}
