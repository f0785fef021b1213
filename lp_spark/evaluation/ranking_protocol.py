"""The protocol on held-out links: ranked per node against all nodes, and among all pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.evaluation.candidates import Candidates, LinkRanks
from lp_spark.evaluation.labelled_pairs import LabelledPairs, PairAnswer
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.evaluation.top_n import TopN
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import Scorer, in_blocks
from lp_spark.metrics.classification import Curve, calibration
from lp_spark.metrics.ranking import DEPTHS, Ranks
from lp_spark.model.scorer import ModelScorer


class SampledSources(NamedTuple):
    """The sources that are ranked for, ascending."""

    nodes: Indices
    weights: Floats
    """How many sources each stands for, where only a sample is ranked."""
    candidates: Offsets


class _Answer(NamedTuple):
    sources: Indices
    scored: Offsets
    link_ranks: list[LinkRanks]
    top_n: TopN
    pairs: PairAnswer | None


@dataclass
class RankingProtocol(Protocol):
    summary: ProtocolSummary
    settings: Settings
    sampled: SampledSources
    allowed: Flags
    tests: Adjacency
    """The links to find. An undirected one stands at each end that is ranked for."""
    degrees: Offsets
    """Of each test link's source, for the results by degree."""
    pairs: LabelledPairs | None

    def sources(self) -> Indices:
        return self.sampled.nodes

    def ask(self, scorer: Scorer, portion: Portion) -> _Answer:
        view, settings, n = scorer.view, self.settings, len(self.tests.indices)
        candidates = view.remember(
            "candidates",
            lambda: Candidates.of(view, self.allowed, settings.within, settings.min_hops),
        )
        sources = self.sampled.nodes[portion.owns(self.sampled.nodes)]
        top_n, link_ranks, scored = TopN(n, max(DEPTHS) * n), [], [np.empty(0, np.int64)]
        for block in in_blocks(sources, scorer.row_sizes(sources)):
            rows = _scores(scorer, block, candidates)
            found, counts, high = candidates.survey(rows, self.tests, top_n.floor)
            weights = self.sampled.weights[np.searchsorted(self.sampled.nodes, block)]
            weights = np.repeat(weights, np.diff(high.indptr))
            top_n.add(high.score, weights, view.pair_keys(high.src, high.dst))
            link_ranks.append(found)
            scored.append(counts)
        pairs = self.pairs.ask(scorer, portion) if self.pairs else None
        return _Answer(sources, np.concatenate(scored), link_ranks, top_n.settle(), pairs)

    def compute_metrics(self, card: Scorecard, answers: list[_Answer], probabilities: bool) -> None:
        link_ranks, scored = self._in_order(answers)
        self._list_metrics(card, link_ranks, scored)
        top_n = answers[0].top_n.merged_with([answer.top_n for answer in answers[1:]])
        self._overall_metrics(card, top_n, link_ranks.score, scored)
        if probabilities and len(top_n.scores):
            card.curves["calibration"] = _calibration(top_n, link_ranks.score)
        if self.pairs:
            self.pairs.compute_metrics(card, [answer.pairs for answer in answers if answer.pairs])

    def _in_order(self, answers: list[_Answer]) -> tuple[LinkRanks, Offsets]:
        """The ranks in the order of `tests`, and how many scores each sampled source has."""
        asked = np.concatenate([answer.sources for answer in answers])
        scored = np.concatenate([answer.scored for answer in answers])[np.argsort(asked)]
        order = np.argsort(np.repeat(asked, self.tests.degrees[asked]), kind="stable")
        blocks = [block for answer in answers for block in answer.link_ranks]
        columns = (np.concatenate(column)[order] for column in zip(*blocks, strict=True))
        return LinkRanks._make(columns), scored

    def _list_metrics(self, card: Scorecard, link_ranks: LinkRanks, scored: Offsets) -> None:
        """Links without a score tie with all other such candidates, below the rest."""
        src, missed = self.tests.sources, np.isnan(link_ranks.score)
        row = np.searchsorted(self.sampled.nodes, src)
        above = np.where(missed, scored[row], link_ranks.above)
        tied = np.where(missed, self.sampled.candidates[row] - scored[row], link_ranks.tied)
        ranks = Ranks(src, above, tied)
        card.add_lists(ranks, self.settings.cutoffs)
        card.add_degree_bands(ranks, self.degrees, self.settings.main_cutoff)
        card.add_means(coverage=ranks.mean_by_group(~missed))

    def _overall_metrics(
        self, card: Scorecard, top_n: TopN, link_scores: Floats, scored: Offsets
    ) -> None:
        weights, candidates, missed = (
            self.sampled.weights,
            self.sampled.candidates,
            np.isnan(link_scores),
        )
        above, tied = top_n.ranks_of(link_scores)
        above[missed], tied[missed] = weights @ scored, weights @ (candidates - scored)
        card.add_global(Ranks(self.tests.sources, above, tied), float(weights @ candidates))
        card.best_pairs = np.unique(top_n.best_keys)


def _calibration(top_n: TopN, link_scores: Floats) -> Curve:
    """Among the best pairs of the whole graph. `link_scores` are the scores of the test links."""
    leading = np.searchsorted(top_n.scores, link_scores[link_scores >= top_n.floor])
    links = np.bincount(leading, minlength=len(top_n.scores))
    return calibration(top_n.scores, top_n.counts, links)


def _scores(scorer: Scorer, block: Indices, candidates: Candidates) -> ScoreRows:
    """A model scores only a short list, which it must pick from the nodes that may be offered."""
    if isinstance(scorer, ModelScorer):
        return scorer.top(block, scorer.view.size, candidates.mask)
    return scorer.rows(block)
