"""The protocol on held-out links: ranked per node against all nodes, and among all pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.transport.router import Messages
from lp_spark.evaluation.candidates import ANY_DISTANCE, Candidates, EndValues
from lp_spark.evaluation.labelled_pairs import LabelledPairs, PairAnswer
from lp_spark.evaluation.lists import LENGTH, Lists
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.scorecard import Scorecard, Shown
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.evaluation.tally import Tally, pairs_at
from lp_spark.holdout.sampling import Sampled
from lp_spark.kernels.arrays import offsets, ranks_in_rows
from lp_spark.kernels.compiled import Indices, Offsets
from lp_spark.kernels.ordered import Queue
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import rounded
from lp_spark.measures.scorers.base import Scorer, in_blocks
from lp_spark.measures.scorers.ordered import Ordered
from lp_spark.metrics.bootstrap import Estimate
from lp_spark.metrics.classification import Curve, calibration
from lp_spark.metrics.ranking import Ranks
from lp_spark.model.scorer import ModelScorer

_SAMPLE_SOURCES, _SAMPLE_LENGTH = 4, 3


class RankingAnswer(NamedTuple):
    tallies: list[dict[str, np.ndarray]]
    pairs: PairAnswer | None


@dataclass
class RankingProtocol(Protocol):
    summary: ProtocolSummary
    settings: Settings
    sampled: Sampled
    """With the links to find. An undirected one stands at each end that is ranked for."""
    candidates: Offsets
    """How many nodes each source could be offered."""
    roles: list[Messages]
    degrees: Offsets
    """Of each test link's source, for the results by degree."""
    pairs: LabelledPairs | None
    catalogue: int
    """How many nodes may be suggested to anyone."""

    def sources(self) -> Indices:
        return self.sampled.nodes

    def ask(self, scorer: Scorer, portion: Portion) -> RankingAnswer:
        shard, tally = InTask(scorer.view).shard(*self.roles), Tally(self.sampled)
        candidates, sources = Candidates.at(shard, self.settings, self.sampled.nodes)
        sources = sources[portion.owns(sources)]
        if isinstance(scorer, Ordered):
            places, (allowed, *_, groups) = self.sampled.places(sources), candidates.mask
            links, rows, dst = pairs_at(shard, self.sampled.links, places)
            scores = scorer.pairs(sources[rows], dst)
            tally.score[links] = np.where(scores > 0, rounded(scores), np.nan)
            queue = Queue.of(scorer.of_dst, allowed, groups)
            ends = EndValues(scorer.of_src[sources], scorer.of_dst, scorer.wraps, queue)
            tally.count_in_order(shard, candidates, places, sources, ends)
        else:
            for block in in_blocks(sources, scorer.row_sizes(sources)):
                found, places = _scores(scorer, block, candidates), self.sampled.places(block)
                links, rows, dst = pairs_at(shard, self.sampled.links, places)
                tally.score[links] = rounded(found.at(block[rows], dst, shard.size, np.nan))
                tally.count(shard, candidates, places, found)
        pairs = self.pairs.ask(scorer, portion) if self.pairs else None
        return RankingAnswer([tally.columns()], pairs)

    def compute_metrics(
        self, card: Scorecard, answers: list[RankingAnswer], probabilities: bool
    ) -> None:
        tally = Tally(self.sampled).merge([each for answer in answers for each in answer.tallies])
        self._list_metrics(card, tally)
        self._overall_metrics(card, tally)
        if self.settings.min_hops <= ANY_DISTANCE:  # no ranking is limited to far pairs
            self._describe_lists(card, Lists.merged(tally.lists))
        if probabilities and len(tally.top_n.scores):
            card.curves["calibration"] = _calibration(tally)
        if self.pairs:
            self.pairs.compute_metrics(card, [answer.pairs for answer in answers if answer.pairs])

    def _list_metrics(self, card: Scorecard, tally: Tally) -> None:
        """Links without a score tie with all other such candidates, below the rest."""
        row, missed = self.sampled.links.sources, np.isnan(tally.score)
        above = np.where(missed, tally.scored[row], tally.above)
        tied = np.where(missed, (self.candidates - tally.scored)[row], tally.tied)
        ranks = Ranks(self.sampled.src, above, tied)
        card.add_lists(ranks, self.settings.cutoffs)
        card.add_degree_bands(ranks, self.degrees, self.settings.main_cutoff)
        card.add_means(coverage=ranks.mean_by_group(~missed))

    def _describe_lists(self, card: Scorecard, lists: Lists) -> None:
        """Those of the sources that have a test link."""
        sampled = self.sampled
        places, nodes, _, links = lists.take(sampled.links.degrees[lists.places] > 0)
        share = len(np.unique(nodes)) / self.catalogue
        card.metrics[f"catalogue_share@{LENGTH}"] = Estimate(share, np.array([share]))
        served, of_entries, counts = np.unique(places, return_inverse=True, return_counts=True)
        mean = float((np.bincount(of_entries, links) / counts).mean()) if len(nodes) else 0.0
        card.metrics[f"popularity@{LENGTH}"] = Estimate(mean, np.array([mean]))
        if not len(nodes):
            return
        # Nodes are numbered by hash, so the first sources are a random choice.
        is_early = ranks_in_rows(offsets(counts)) <= _SAMPLE_LENGTH
        shown = is_early & np.isin(places, served[:_SAMPLE_SOURCES])
        src, dst = sampled.nodes[places[shown]], nodes[shown]
        card.sample = Shown(src, dst, sampled.links.contains(places[shown], dst))

    def _overall_metrics(self, card: Scorecard, tally: Tally) -> None:
        weights, missed = self.sampled.weights, np.isnan(tally.score)
        above, tied = tally.top_n.ranks_of(tally.score)
        above[missed] = weights @ tally.scored
        tied[missed] = weights @ (self.candidates - tally.scored)
        card.add_global(Ranks(self.sampled.src, above, tied), float(weights @ self.candidates))
        card.best_pairs = np.unique(tally.top_n.best_keys)


def _calibration(tally: Tally) -> Curve:
    """Among the best pairs of the whole graph."""
    top_n = tally.top_n
    leading = np.searchsorted(top_n.scores, tally.score[tally.score >= top_n.floor])
    links = np.bincount(leading, minlength=len(top_n.scores))
    return calibration(top_n.scores, top_n.counts, links)


def _scores(scorer: Scorer, block: Indices, candidates: Candidates) -> ScoreRows:
    """A model scores only a short list, which it must pick from the nodes that may be offered."""
    if isinstance(scorer, ModelScorer):
        return scorer.top(block, scorer.view.size, candidates.mask)
    return scorer.rows(block)
