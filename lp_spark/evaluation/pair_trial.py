"""Trials on labelled pairs: given ones, the signs of held-out links, or links among negatives."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.compiled import Flags, Floats, Indices, Offsets
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.selection import level
from lp_spark.errors import InputError
from lp_spark.evaluation.comparison import Protocol
from lp_spark.evaluation.negatives import generator_for, unlinked_pairs
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.splits import TEST
from lp_spark.evaluation.trial import Portion, Settings, Trial
from lp_spark.graph.view import LoadedView
from lp_spark.metrics.classification import LabelledScores, calibration
from lp_spark.metrics.ranking import list_figures, nulls_last, ogb_figures, rank_among

FALSE_ALARMS = 0.05
OGB_CUTOFFS = (20, 50, 100)
_REFERENCE_PAIRS, _REFERENCE_SOURCES = 4_000, 400

PairAnswer = tuple[Offsets, Floats]


@dataclass(frozen=True)
class Pairs:
    """Labelled pairs, followed by the unlabelled ones from which a threshold is chosen."""

    src: Indices
    dst: Indices
    labels: Flags
    quantile: float
    """The share of the unlabelled pairs that the threshold rejects."""

    @staticmethod
    def of_links(
        view: LoadedView,
        src: Indices,
        dst: Indices,
        labels: Flags,
        sources: Indices,
        protocol: Protocol,
    ) -> "Pairs":
        """The threshold comes from random pairs that start at `sources`, which have no labels."""
        generator = generator_for(view.seed, "threshold")
        chosen = generator.permutation(sources)[:_REFERENCE_SOURCES]
        targets = present_nodes(view, view.target.dst_type)
        near, far = unlinked_pairs(
            view, chosen, np.ones(len(chosen)), targets, np.not_equal, _REFERENCE_PAIRS, generator
        )
        protocol.record(
            f"Each measure's threshold is the score that {FALSE_ALARMS:.0%} of random pairs "
            "unlinked in training exceed. No test label has a say in it."
        )
        return Pairs(np.append(src, near), np.append(dst, far), labels, 1 - FALSE_ALARMS)

    def ask(self, scorer: Scorer, portion: Portion) -> PairAnswer:
        own = np.flatnonzero(portion.owns(self.src))
        return own, level(scorer.pairs(self.src[own], self.dst[own]).astype(float))

    def judge(self, card: Scorecard, answers: list[PairAnswer]) -> Floats:
        """Adds the classification figures, and returns the labelled pairs' scores."""
        scores = np.empty(len(self.src))
        for own, values in answers:
            scores[own] = values
        labelled, unlabelled = np.split(scores, [len(self.labels)])
        reference = nulls_last(unlabelled if len(unlabelled) else labelled)
        threshold = np.sort(reference)[int(self.quantile * (len(reference) - 1))]
        card.add_classification(LabelledScores(labelled, self.labels), float(threshold))
        return labelled


@dataclass
class PairTrial(Trial):
    protocol: Protocol
    pairs: Pairs
    groups: Offsets | None
    cutoffs: tuple[int, ...]
    signed: bool

    def sources(self) -> Indices:
        return np.unique(self.pairs.src)

    def ask(self, scorer: Scorer, portion: Portion) -> PairAnswer:
        return self.pairs.ask(scorer, portion)

    def judge(self, card: Scorecard, answers: list[PairAnswer], probabilities: bool) -> None:
        scores, labels = self.pairs.judge(card, answers), self.pairs.labels
        if probabilities:
            card.curves["calibration"] = calibration(scores, np.ones(len(scores)), labels)
        if self.groups is not None:
            ranks = rank_among(scores[labels], self.groups[labels], scores, self.groups)
            card.add_lists(ranks, self.cutoffs)
        if self.signed:
            card.figures |= LabelledScores(scores, labels).negative_average_precision(card.seed)
        else:
            groups = np.zeros(len(scores)) if self.groups is None else self.groups
            cutoffs = sorted({*self.cutoffs, *OGB_CUTOFFS})
            card.add_means(**ogb_figures(scores, labels, groups, cutoffs))


def given_pairs_trial(view: LoadedView, protocol: Protocol, settings: Settings) -> PairTrial:
    table, target = view.tables[TEST], view.target
    # Sorted, so that the order of the rows cannot change the intervals.
    table = table.sort_by([(name, "ascending") for name in table.column_names])
    src, dst = view.nodes.find_pairs(target.src_type, target.dst_type, table)
    groups = _codes(table["group"]) if "group" in table.column_names else None
    unknown = int((np.maximum(src, dst) >= view.nodes.count).sum())
    protocol.record(
        f"{unknown:,} pairs name a node that is not in the graph, which counts as without links."
        * bool(unknown),
        unknown_pairs=unknown,
    )
    labels = np.asarray(table["label"], dtype=bool)
    return labelled_trial(view, src, dst, labels, protocol, settings, groups)


def labelled_trial(
    view: LoadedView,
    src: Indices,
    dst: Indices,
    labels: Flags,
    protocol: Protocol,
    settings: Settings,
    groups: Offsets | None = None,
) -> PairTrial:
    positives, negatives, signed = int(labels.sum()), int((~labels).sum()), view.target.signed
    if not (positives and negatives):
        remedy = (
            "Raise --test-share, or leave --sign out."
            if signed
            else "Label both kinds, or drop the label column to rank the links against all nodes."
        )
        raise InputError(
            f"The test has {positives:,} positive and {negatives:,} negative pairs, and needs "
            f"both. {remedy}"
        )
    task = "tell the sign of each link" if signed else "score exactly those pairs"
    protocol.record(
        f"Measures {task}: {positives:,} positive and {negatives:,} negative.",
        positives=positives,
        negatives=negatives,
    )
    if signed:
        share = float((view.links().sign < 0).mean())
        protocol.record(
            f"Each threshold calls the lowest {share:.1%} of the scores negative, as that share "
            "of the training links is."
        )
        pairs = Pairs(src, dst, labels, share)
    else:
        sources = present_nodes(view, view.target.src_type)
        pairs = Pairs.of_links(view, src, dst, labels, sources, protocol)
    protocol.headline, protocol.chance = "auc", 0.5
    if groups is not None:
        level_scores = np.zeros(len(labels))
        guess = rank_among(level_scores[labels], groups[labels], level_scores, groups)
        headline = f"ndcg@{settings.main_cutoff}"
        chance = list_figures(guess, [settings.main_cutoff])[headline]
        protocol.headline, protocol.chance = headline, float(chance.mean())
        protocol.record(
            f"Pairs are ranked within their group; {len(chance):,} groups have a positive.",
            groups=len(chance),
        )
    return PairTrial(protocol, pairs, groups, settings.cutoffs, signed)


def present_nodes(view: LoadedView, node_type: str) -> Indices:
    return np.flatnonzero(view.present & view.nodes.is_type(node_type)).astype(np.int32)


def _codes(values: pa.ChunkedArray) -> Offsets:
    return np.asarray(pc.index_in(values, value_set=pc.unique(values)), dtype=np.int64)
