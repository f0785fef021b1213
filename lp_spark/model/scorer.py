"""A model inside a task: candidates, their features, and the classifier's probabilities."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.neighbours import AdamicAdar
from lp_spark.measures.scorers.base import Scorer
from lp_spark.measures.scorers.chain import Chain
from lp_spark.model.features.plan import STEPS_PER_CANDIDATE
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.features.tree import RELATIVE
from lp_spark.model.features.walker import ViewFacts
from lp_spark.model.learned import Learned

_PATHS_NAMED = 3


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

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array:
        """The shared neighbours, then the meta paths that single the pair out most."""
        shared = self._neighbours.explain(src, dst, mask).to_pylist()
        if self.view.target.bipartite:  # they share a link with the source, but have none to it
            shared = [names and f"like {self.view.target.src_type} {names}" for names in shared]
        routes, meta_paths = self._space.routes, self._learned.plan.meta_paths
        names = np.array([f"via {'/'.join(route)}" for route in meta_paths])
        reasons = [""] * len(src)
        for chosen, reached in self._space.reach_pairs(src, dst):
            relative = [routes.channels(reached.raw, route)[RELATIVE] for route in routes.wide]
            by_route = np.column_stack(relative)
            by_meta_path = by_route[:, len(routes.wide) - len(meta_paths) :]
            is_near = by_route.sum(axis=1) > 0
            best = np.argsort(-by_meta_path, axis=1, kind="stable")[:, :_PATHS_NAMED]
            for pair, order, standing, near in zip(
                chosen, best, by_meta_path, is_near, strict=True
            ):
                found = [shared[pair], *names[order[standing[order] > 0]]]
                reasons[pair] = "; ".join(filter(None, found)) or ("nearby" if near else "popular")
        return pa.array(reasons, pa.large_string())

    @cached_property
    def _neighbours(self) -> Chain:
        return AdamicAdar().scorer(self.view)

    def _rows(self, sources: Indices, mask: Mask | None) -> ScoreRows:
        rows = self._space.scored(self._learned.predictor, sources, self._candidates, mask)
        return rows._replace(score=self._signed(rows.score))

    def _signed(self, probability: Floats) -> Floats:
        return 1 - probability if self._negated else probability
