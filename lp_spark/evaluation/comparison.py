"""Several measures, evaluated on the same held-out links of one relation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.suggestions import Suggestion
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.metrics.bootstrap import Estimate
from lp_spark.model.supervised import Model


@dataclass
class Comparison:
    target: str
    summary: ProtocolSummary
    scorecards: list[Scorecard]
    skipped: dict[str, str] = field(default_factory=dict)  # why a measure did not apply
    models: dict[str, Model] = field(default_factory=dict)  # as trained without the test links
    sample: list[Suggestion] = field(default_factory=list)  # of the best measure

    @property
    def ranked(self) -> list[Scorecard]:
        return sorted(self.scorecards, key=lambda card: -self.headline(card).value)

    def headline(self, card: Scorecard) -> Estimate:
        return card.metrics[self.summary.headline]

    def lead_over(self, card: Scorecard) -> Estimate:
        """How far the best measure is ahead of this one."""
        return self.headline(self.ranked[0]) - self.headline(card)

    def tied_with_best(self) -> list[Scorecard]:
        """The other measures that these test links cannot tell from the best."""
        return [card for card in self.ranked[1:] if self.lead_over(card).interval[0] <= 0]

    def beats_chance(self) -> bool:
        return self.headline(self.ranked[0]).interval[0] > self.summary.chance + 1e-9

    def overlap(self) -> dict[str, dict[str, float]]:
        """For two measures, the share of the first one's best pairs that the second has too."""
        best = {card.measure: card.best_pairs for card in self.ranked}
        listed = {name: pairs for name, pairs in best.items() if pairs is not None and len(pairs)}
        return {
            name: {other: float(np.isin(own, theirs).mean()) for other, theirs in listed.items()}
            for name, own in listed.items()
        }

    def results(self) -> dict[str, dict[str, float]]:
        return {
            card.measure: {metric: figure.value for metric, figure in card.metrics.items()}
            | {"seconds": card.seconds}
            for card in self.scorecards
        }

    def protocol_as_json(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "headline": self.summary.headline,
            **self.summary.facts,
            "description": self.summary.words,
            "skipped": self.skipped,
        }

    def as_json(self) -> dict[str, Any]:
        best, *others = self.ranked
        cards = {card.measure: card for card in self.scorecards}
        return {
            "protocol": self.protocol_as_json(),
            "results": self.results(),
            "best": best.measure,
            "intervals": {
                name: {metric: figure.interval for metric, figure in card.metrics.items()}
                for name, card in cards.items()
            },
            "lead_of_best": {
                card.measure: {
                    metric: _with_interval(best.metrics[metric] - figure)
                    for metric, figure in card.metrics.items()
                    if metric in best.metrics
                }
                for card in others
            },
            "sample": [each._asdict() for each in self.sample],
            "overlap": self.overlap(),
            "details": {name: _details(card) for name, card in cards.items()},
        }


def _with_interval(estimate: Estimate) -> dict[str, Any]:
    return {"value": estimate.value, "interval": estimate.interval}


def _details(card: Scorecard) -> dict[str, Any]:
    confusion = card.confusion and vars(card.confusion)
    if confusion and not np.isfinite(confusion["threshold"]):
        confusion = confusion | {"threshold": None}  # any pair with a score; JSON has no infinity
    details = {
        "recall_by_degree": {
            band.links: {"sources": band.sources, **_with_interval(band.recall)}
            for band in card.by_degree
        },
        "confusion": confusion,
        "importance": card.importance,
        "notes": card.notes,
    }
    return {name: detail for name, detail in details.items() if detail}
