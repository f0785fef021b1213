"""Protocols on labelled pairs: given ones, held-out signs, or links among negatives."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.transport.blocks import Block, arrays_to_driver, to_driver
from lp_spark.engine.transport.router import Messages
from lp_spark.errors import InputError
from lp_spark.evaluation.labelled_pairs import LabelledPairs, PairAnswer
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.holdout.folds import Fold
from lp_spark.holdout.given import PairTable
from lp_spark.holdout.sampling import sought_at
from lp_spark.kernels.compiled import Flags, Indices, Offsets
from lp_spark.kernels.hashing import pair_keys, uniform
from lp_spark.measures.scorers.base import Scorer
from lp_spark.metrics.classification import LabelledScores, calibration
from lp_spark.metrics.ranking import list_metrics, ogb_metrics, rank_among

OGB_CUTOFFS = (20, 50, 100)
MOST_SIGNS = 1_000_000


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
    job: Job, pairs: PairTable, summary: ProtocolSummary, settings: Settings
) -> PairProtocol:
    table, unknown = pairs.table, int(pairs.unknown.sum())
    groups = _codes(table["group"]) if "group" in table.column_names else None
    summary.record_if(
        unknown > 0,
        f"{unknown:,} pairs name a node that is not in the graph, which counts as without links.",
        unknown_pairs=unknown,
    )
    return _labelled_protocol(job, pairs.src, pairs.dst, pairs.labels, summary, settings, groups)


def sign_protocol(
    fold: Fold, sought: Messages, held: int, summary: ProtocolSummary, settings: Settings
) -> PairProtocol:
    share = MOST_SIGNS / held

    def sample(shard: Shard) -> Iterator[Block]:
        for src, rows in sought_at(shard):
            pairs = pair_keys(shard.nodes.keys[src], rows.columns["key"], symmetric=False)
            chosen = uniform(pairs, shard.seed, "signs") < share
            if shard.schema.target.symmetric:
                chosen &= rows.entry_rows < rows.indices
            ends = {"src": rows.entry_rows[chosen], "dst": rows.indices[chosen]}
            yield arrays_to_driver(**ends, labels=rows.weights[chosen] > 0)

    found = fold.job.at_shards("sample signs", sample, sought)
    src, dst, labels = found.joined("src"), found.joined("dst"), found.joined("labels", bool)
    if share < 1:
        summary.record(f"To bound the cost, a random {len(src):,} of those are tested.")
    order = np.lexsort((dst, src))
    return _labelled_protocol(fold.job, src[order], dst[order], labels[order], summary, settings)


def _labelled_protocol(
    job: Job,
    src: Indices,
    dst: Indices,
    labels: Flags,
    summary: ProtocolSummary,
    settings: Settings,
    groups: Offsets | None = None,
) -> PairProtocol:
    positives, negatives = int(labels.sum()), int((~labels).sum())
    signed = job.schema.target.signed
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
        counted = job.at_shards("count signs", _count_signs, links=True)
        share = counted.total("negative") / max(counted.total("links"), 1)
        summary.record(
            f"Each threshold calls the lowest {share:.1%} of the scores negative, as that share "
            "of the training links is."
        )
        pairs = LabelledPairs(src, dst, labels, share)
    else:
        pairs = LabelledPairs.of_links(job, src, dst, labels, None, summary)
    if groups is None:
        summary.headline, summary.chance = "auc", 0.5
    else:
        _describe_groups(labels, groups, settings.main_cutoff, summary)
    return PairProtocol(summary, pairs, groups, settings.cutoffs, signed)


def _count_signs(shard: Shard) -> Iterator[Block]:
    for links in shard.links(shard.schema.target.name):
        yield to_driver(links=len(links.src), negative=np.count_nonzero(links.rating < 0))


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
