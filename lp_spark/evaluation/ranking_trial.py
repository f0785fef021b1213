"""The trial on held-out links: ranked per node against all nodes, and among all pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Flags, Floats, Indices, Offsets
from lp_spark.engine.scorers.base import Scorer, in_blocks
from lp_spark.engine.scorers.selection import ScoreRows
from lp_spark.evaluation.candidates import Candidates, Standings
from lp_spark.evaluation.comparison import Protocol
from lp_spark.evaluation.leaders import Leaders
from lp_spark.evaluation.pair_trial import PairAnswer, Pairs
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.trial import Portion, Settings, Trial
from lp_spark.graph.adjacency import Adjacency
from lp_spark.learn.scorer import ModelScorer
from lp_spark.metrics.classification import calibration
from lp_spark.metrics.ranking import DEPTHS, Ranks


class Panel(NamedTuple):
    """The sources that are ranked for, ascending."""

    nodes: Indices
    weights: Floats
    """How many sources each stands for, where only a sample is ranked."""
    candidates: Offsets


class _Answer(NamedTuple):
    sources: Indices
    scored: Offsets
    standings: list[Standings]
    leaders: Leaders
    pairs: PairAnswer | None


@dataclass
class RankingTrial(Trial):
    protocol: Protocol
    settings: Settings
    panel: Panel
    allowed: Flags
    tests: Adjacency
    """The links to find. An undirected one stands at each end that is ranked for."""
    degrees: Offsets
    """Of each test link's source, for the results by degree."""
    pairs: Pairs | None

    def sources(self) -> Indices:
        return self.panel.nodes

    def ask(self, scorer: Scorer, portion: Portion) -> _Answer:
        view, settings, n = scorer.view, self.settings, len(self.tests.indices)
        candidates = view.remember(
            "candidates",
            lambda: Candidates.of(view, self.allowed, settings.within, settings.min_hops),
        )
        sources = self.panel.nodes[portion.owns(self.panel.nodes)]
        leaders, standings, scored = Leaders(n, max(DEPTHS) * n), [], [np.empty(0, np.int64)]
        for block in in_blocks(sources, scorer.row_sizes(sources)):
            rows = _scores(scorer, block, candidates)
            found, counts, high = candidates.survey(rows, self.tests, leaders.floor)
            weights = self.panel.weights[np.searchsorted(self.panel.nodes, block)]
            weights = np.repeat(weights, np.diff(high.indptr))
            leaders.add(high.score, weights, view.pair_keys(high.src, high.dst))
            standings.append(found)
            scored.append(counts)
        pairs = self.pairs.ask(scorer, portion) if self.pairs else None
        return _Answer(sources, np.concatenate(scored), standings, leaders.settle(), pairs)

    def judge(self, card: Scorecard, answers: list[_Answer], probabilities: bool) -> None:
        panel, src = self.panel, self.tests.sources
        asked = np.concatenate([answer.sources for answer in answers])
        scored = np.concatenate([answer.scored for answer in answers])[np.argsort(asked)]
        order = np.argsort(np.repeat(asked, self.tests.degrees[asked]), kind="stable")
        blocks = [block for answer in answers for block in answer.standings]
        level, above, tied = (np.concatenate(each)[order] for each in zip(*blocks, strict=True))

        # Links without a score tie with all other such candidates, below the rest.
        missed, unscored = np.isnan(level), panel.candidates - scored
        row = np.searchsorted(panel.nodes, src)
        ranks = Ranks(
            src, np.where(missed, scored[row], above), np.where(missed, unscored[row], tied)
        )
        card.add_lists(ranks, self.settings.cutoffs)
        card.add_degree_bands(ranks, self.degrees, self.settings.main_cutoff)
        card.add_means(coverage=ranks.mean_by_group(~missed))

        leaders = answers[0].leaders.merged_with([answer.leaders for answer in answers[1:]])
        above, tied = leaders.standing(level)
        above[missed], tied[missed] = panel.weights @ scored, panel.weights @ unscored
        card.add_global(Ranks(src, above, tied), float(panel.weights @ panel.candidates))
        card.best_pairs = np.unique(leaders.best_keys)
        if probabilities and len(leaders.levels):
            leading = np.searchsorted(leaders.levels, level[level >= leaders.floor])
            links = np.bincount(leading, minlength=len(leaders.levels))
            card.curves["calibration"] = calibration(leaders.levels, leaders.counts, links)
        if self.pairs:
            self.pairs.judge(card, [answer.pairs for answer in answers if answer.pairs])


def _scores(scorer: Scorer, block: Indices, candidates: Candidates) -> ScoreRows:
    """A model scores only a short list, which it must pick from the nodes that may be offered."""
    if isinstance(scorer, ModelScorer):
        return scorer.top(block, scorer.view.size, candidates.mask)
    return scorer.rows(block)
