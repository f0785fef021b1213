"""A model inside a task: candidates, their features, and the classifier's probabilities."""

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.scorers.base import Scorer
from lp_spark.model.features.plan import STEPS_PER_CANDIDATE
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.features.walker import ViewFacts
from lp_spark.model.learned import Learned


class ModelScorer(Scorer):
    def __init__(
        self, learned: Learned, candidates: int, negated: bool, facts: ViewFacts, view: GraphView
    ) -> None:
        super().__init__(view)
        self._space = FeatureSpace(view, learned.plan, facts)
        self._learned, self._candidates, self._negated = learned, candidates, negated

    def rows(self, sources: Indices) -> ScoreRows:
        return self._rows(sources, None)

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        return self._rows(sources, mask).best(k, mask, floor)

    def row_sizes(self, sources: Indices) -> Floats:
        return np.full(len(sources), float(self._candidates))

    def work(self, sources: Indices) -> float:
        return len(sources) * (self._space.work + self._candidates * STEPS_PER_CANDIDATE)

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        scores = np.empty(len(src))
        for chosen, reached in self._space.reach_pairs(src, dst):
            scores[chosen] = self._learned.predictor.probability(self._space.features(reached))
        return self._signed(scores)

    def _rows(self, sources: Indices, mask: Mask | None) -> ScoreRows:
        rows = self._space.scored(self._learned.predictor, sources, self._candidates, mask)
        return rows._replace(score=self._signed(rows.score))

    def _signed(self, probability: Floats) -> Floats:
        return 1 - probability if self._negated else probability
