"""Protocols on labelled pairs: given ones, held-out signs, or links among negatives."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.errors import InputError
from lp_spark.evaluation.labelled_pairs import LabelledPairs, PairAnswer, present_nodes
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.splits import TEST
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Flags, Indices, Offsets
from lp_spark.measures.scorers.base import Scorer
from lp_spark.metrics.classification import LabelledScores, calibration
from lp_spark.metrics.ranking import list_metrics, ogb_metrics, rank_among

OGB_CUTOFFS = (20, 50, 100)


@dataclass
class PairProtocol(Protocol):
    summary: ProtocolSummary
    pairs: LabelledPairs
    groups: Offsets | None
    cutoffs: tuple[int, ...]
    signed: bool

    def sources(self) -> Indices:
        return np.unique(self.pairs.src)

    def ask(self, scorer: Scorer, portion: Portion) -> PairAnswer:
        return self.pairs.ask(scorer, portion)

    def compute_metrics(
        self, card: Scorecard, answers: list[PairAnswer], probabilities: bool
    ) -> None:
        scores, labels = self.pairs.compute_metrics(card, answers), self.pairs.labels
        if probabilities:
            card.curves["calibration"] = calibration(scores, np.ones(len(scores)), labels)
        if self.groups is not None:
            ranks = rank_among(scores[labels], self.groups[labels], scores, self.groups)
            card.add_lists(ranks, self.cutoffs)
        if self.signed:
            card.metrics |= LabelledScores(scores, labels).negative_average_precision(card.seed)
        else:
            groups = np.zeros(len(scores)) if self.groups is None else self.groups
            cutoffs = sorted({*self.cutoffs, *OGB_CUTOFFS})
            card.add_means(**ogb_metrics(scores, labels, groups, cutoffs))


def given_pairs_protocol(
    view: GraphView, summary: ProtocolSummary, settings: Settings
) -> PairProtocol:
    table, target = view.tables[TEST], view.target
    # Sorted, so that the order of the rows cannot change the intervals.
    table = table.sort_by([(name, "ascending") for name in table.column_names])
    src, dst = view.nodes.find_pairs(target.src_type, target.dst_type, table)
    groups = _codes(table["group"]) if "group" in table.column_names else None
    unknown = int((np.maximum(src, dst) >= view.nodes.count).sum())
    summary.record_if(
        unknown > 0,
        f"{unknown:,} pairs name a node that is not in the graph, which counts as without links.",
        unknown_pairs=unknown,
    )
    labels = np.asarray(table["label"], dtype=bool)
    return labelled_protocol(view, src, dst, labels, summary, settings, groups)


def labelled_protocol(
    view: GraphView,
    src: Indices,
    dst: Indices,
    labels: Flags,
    summary: ProtocolSummary,
    settings: Settings,
    groups: Offsets | None = None,
) -> PairProtocol:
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
    summary.record(
        f"Measures {task}: {positives:,} positive and {negatives:,} negative.",
        positives=positives,
        negatives=negatives,
    )
    if signed:
        share = float((view.links().sign < 0).mean())
        summary.record(
            f"Each threshold calls the lowest {share:.1%} of the scores negative, as that share "
            "of the training links is."
        )
        pairs = LabelledPairs(src, dst, labels, share)
    else:
        sources = present_nodes(view, view.target.src_type)
        pairs = LabelledPairs.of_links(view, src, dst, labels, sources, summary)
    if groups is None:
        summary.headline, summary.chance = "auc", 0.5
    else:
        _describe_groups(labels, groups, settings.main_cutoff, summary)
    return PairProtocol(summary, pairs, groups, settings.cutoffs, signed)


def _describe_groups(labels: Flags, groups: Offsets, k: int, summary: ProtocolSummary) -> None:
    all_tied = np.zeros(len(labels))
    guess = rank_among(all_tied[labels], groups[labels], all_tied, groups)
    summary.headline = f"ndcg@{k}"
    by_group = list_metrics(guess, [k])[summary.headline]
    summary.chance = float(by_group.mean())
    summary.record(
        f"Pairs are ranked within their group; {len(by_group):,} groups have a positive.",
        groups=len(by_group),
    )


def _codes(values: pa.ChunkedArray) -> Offsets:
    return np.asarray(pc.index_in(values, value_set=pc.unique(values)), dtype=np.int64)
