"""How figures and the verdict are put, in the report and in the terminal."""

import math
from dataclasses import dataclass

from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.lists import LENGTH
from lp_spark.metrics.bootstrap import CONFIDENCE, Estimate

_CAPITALS = {"auc": "AUC", "mrr": "MRR", "ndcg": "NDCG", "f1": "F1", "ogb": "OGB"}
_MEANINGS = {
    "recall": "the share of a node's held-out links that are among its best {k} suggestions",
    "hits": "the share of accounts whose true partner comes at rank {k} or better",
    "auc": "the chance that a positive pair scores above a negative one",
    "ndcg": "how near the top of their group the positive pairs come, over its best {k}",
}


@dataclass(frozen=True)
class Verdict:
    title: str
    reason: str


def figure(value: float) -> str:
    if abs(value) > 1.005:
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"
    if 1e-9 < abs(value) < 0.01:  # two digits that say something
        return f"{value:.{1 - math.floor(math.log10(abs(value)))}f}"
    return f"{round(value, 3) + 0.0:.3f}"  # adding 0.0 turns −0.0 into 0.0


def interval(estimate: Estimate) -> str:
    return " to ".join(map(figure, estimate.interval))


def label(metric: str) -> str:
    name, at, k = metric.partition("@")
    return " ".join(_CAPITALS.get(word, word) for word in name.split("_")) + at + k


def meaning(metric: str) -> str:
    name, _, k = metric.partition("@")
    return _MEANINGS[name].format(k=k)


def main_metrics(comparison: Comparison) -> list[str]:
    """The headline, and the few figures that are shown beside it."""
    headline = comparison.summary.headline
    beside = ["hits@10"] if headline == "hits@1" else []
    beside += ["mrr", "factor_over_random", f"catalogue_share@{LENGTH}", f"popularity@{LENGTH}"]
    beside += ["auc", "average_precision"] * has_given_negatives(comparison)
    beside += ["negative_average_precision", "matching_precision", "matching_recall"]
    cards = comparison.scorecards
    shared = [metric for metric in beside if all(metric in card.metrics for card in cards)]
    return list(dict.fromkeys([headline, *shared]))


def has_given_negatives(comparison: Comparison) -> bool:
    """Random negatives flatter every measure, so what rests on them is not shown."""
    return "negatives_drawn" not in comparison.summary.facts


def verdict(comparison: Comparison) -> Verdict:
    best, *others = comparison.ranked
    score, metric = comparison.headline(best), label(comparison.summary.headline)
    stated = (
        f"{best.measure} reaches {metric} {figure(score.value)} "
        f"({CONFIDENCE:.0%} interval {interval(score)})"
    )
    guessing = f"{stated}, where random guessing would reach {figure(comparison.summary.chance)}."
    if not comparison.beats_chance():
        return Verdict("No measure clearly beats random guessing", guessing)
    if not others:
        return Verdict("Clearly better than random guessing", guessing)

    second, lead = others[0], comparison.lead_over(others[0])
    behind = comparison.headline(second).value
    worth_a_share = behind > 0 and lead.value >= 0.01 * behind
    share = f", or {lead.value / behind:.0%}," if worth_a_share else ""
    reason = (
        f"{stated}. It leads {second.measure} by {figure(lead.value)}{share} "
        f"with an interval of {interval(lead)}."
    )
    tied = comparison.tied_with_best()
    if not tied:
        return Verdict(f"Use {best.measure}", reason)
    names = ", ".join(card.measure for card in tied)
    return Verdict(
        f"Use {best.measure}, though it is close",
        f"{reason} These test links cannot tell it from {names}.",
    )
