"""The protocol on held-out anchors: each ranked from both of its accounts, and the matching."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.alignment.scorer import Matches
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.top_k import rounded
from lp_spark.measures.scorers.base import Scorer
from lp_spark.metrics.classification import calibration
from lp_spark.metrics.ranking import Ranks, list_metrics, rank_among

_SHOWN_SCORES = (0.5, 0.7, 0.9, 0.99)


class _Matches(NamedTuple):
    directions: tuple[Ranks, Ranks]
    matched: Floats
    """The score of each test anchor that the matching has, and NaN for the others."""
    wrong: Floats
    """The scores of the matches that a test anchor contradicts."""
    made: Floats
    """The scores of all the matches."""


@dataclass
class AlignmentProtocol(Protocol):
    summary: ProtocolSummary
    settings: Settings
    left: Indices
    right: Indices
    degrees: Offsets
    """Of the left accounts of the test anchors, and then of the right ones."""

    def sources(self) -> Indices:
        return np.unique(self.left)

    def ask(self, scorer: Scorer, portion: Portion) -> _Matches:
        assert isinstance(scorer, Matches) and portion.of == 1
        view, scores = scorer.view, scorer.scores
        at = scores.positions(self.left, self.right)
        levels = rounded(scores.values)
        own = np.append(levels, np.nan)[at]  # position −1: the anchor is no candidate
        lefts, rights = _open_accounts(view)
        directions = (
            _ranks(own, self.left, levels, scores.sources, int(rights.sum())),
            _ranks(own, self.right, levels, scores.indices, int(lefts.sum())),
        )
        left, right, score = scorer.matching(view.mask(), 0)
        matching = Adjacency.from_pairs(view.size, left, right)
        matched = np.where(matching.contains(self.left, self.right), own, np.nan)
        true = Adjacency.from_pairs(view.size, self.left, self.right).contains(left, right)
        checked = np.isin(left, self.left) | np.isin(right, self.right)
        return _Matches(directions, matched, score[checked & ~true], score)

    def compute_metrics(
        self, card: Scorecard, answers: list[_Matches], probabilities: bool
    ) -> None:
        (answer,) = answers
        self._ranking_metrics(card, *answer.directions)
        self._matching_metrics(card, answer)

    def _ranking_metrics(self, card: Scorecard, forward: Ranks, backward: Ranks) -> None:
        cutoffs = self.settings.cutoffs
        from_left, from_right = list_metrics(forward, cutoffs), list_metrics(backward, cutoffs)
        names = [*(f"hits@{k}" for k in cutoffs), "mrr"]
        card.add_means(**{name: (from_left[name] + from_right[name]) / 2 for name in names})
        both = Ranks(
            np.arange(len(self.degrees)),
            np.append(forward.above, backward.above),
            np.append(forward.tied, backward.tied),
        )
        card.add_recall_curve(both)
        card.add_degree_bands(both, self.degrees, min(cutoffs))

    def _matching_metrics(self, card: Scorecard, answer: _Matches) -> None:
        matched, wrong, min_score = answer.matched, answer.wrong, self.settings.min_score
        card.add_means(matching_recall=matched >= min_score)
        scores = np.append(matched[~np.isnan(matched)], wrong)
        correct = np.arange(len(scores)) < len(scores) - len(wrong)
        if (kept := scores >= min_score).any():
            card.add_means(matching_precision=correct[kept])
        else:
            card.notes.append("It made no match that could be checked, so there is no precision.")
        for least in sorted({min_score, *_SHOWN_SCORES}):
            if (checked := correct[scores >= least]).size:
                made = np.count_nonzero(answer.made >= least)
                card.notes.append(
                    f"Scoring {least:g} or more: {made:,} matches. "
                    f"{checked.size:,} can be checked, and {checked.mean():.1%} of those are right."
                )
        if len(scores):
            card.curves["calibration"] = calibration(scores, np.ones(len(scores)), correct)


def alignment_protocol(
    view: GraphView, left: Indices, right: Indices, summary: ProtocolSummary, settings: Settings
) -> AlignmentProtocol:
    lefts, rights = (int(side.sum()) for side in _open_accounts(view))
    k = min(settings.cutoffs)
    summary.headline = f"hits@{k}"
    summary.chance = float(np.mean([min(1, k / max(size, 1)) for size in (lefts, rights)]))
    summary.record(
        f"Each of the {len(left):,} test anchors is ranked from both its accounts, among the "
        f"{rights:,} right and the {lefts:,} left accounts that have no known anchor. "
        "Figures are means of the two directions.",
        test_links=len(left),
    )
    unseen = int((~view.present[left] | ~view.present[right]).sum())
    summary.record_if(
        unseen > 0,
        f"{unseen:,} of them name an account that training never saw, and count as missed.",
        unseen_links=unseen,
    )
    summary.record(
        f"The matching keeps scores from {settings.min_score:g} up. Its precision counts the "
        "matches in which either account has a test anchor, since no others can be checked.",
        min_score=settings.min_score,
    )
    others = [name for name in view.schema.relations if name != view.target.name]
    degrees = np.sum([view.undirected(name).degrees for name in others], axis=0)
    return AlignmentProtocol(summary, settings, left, right, degrees[np.append(left, right)])


def _open_accounts(view: GraphView) -> tuple[Flags, Flags]:
    """The accounts of each network that have no known anchor."""
    free = view.present & (view.undirected().degrees == 0)
    left, right = map(view.nodes.is_type, (view.target.src_type, view.target.dst_type))
    return free & left, free & right


def _ranks(own: Floats, accounts: Indices, scores: Floats, ends: Indices, choices: int) -> Ranks:
    """Each test anchor among its account's candidates. If it is none, it ties with all others."""
    competes = np.isin(ends, accounts)
    ranks = rank_among(own, accounts, scores[competes], ends[competes])
    tied = np.where(np.isnan(own), np.maximum(choices - ranks.above, 1), ranks.tied)
    return Ranks(np.arange(len(own)), ranks.above, tied)
