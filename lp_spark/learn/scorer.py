"""A model inside a task: candidates, their features, and the classifier's probabilities."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lp_spark.compiled import Floats, Indices
from lp_spark.engine.scorers.base import Scorer
from lp_spark.engine.scorers.selection import Mask, ScoreRows
from lp_spark.graph.view import LoadedView
from lp_spark.learn.features.space import FeatureSpace
from lp_spark.learn.features.walker import Reached
from lp_spark.learn.features.walking import RELATIVE
from lp_spark.measures.neighbours import AdamicAdar

if TYPE_CHECKING:
    from lp_spark.learn.model import Learned

_PAIRS_PER_WALK = 50_000
_STEPS_PER_CANDIDATE = 300  # its features and trees, in the time of a step along a link
_PATHS_NAMED = 3


class ModelScorer(Scorer):
    def __init__(
        self, view: LoadedView, learned: "Learned", candidates: int, negated: bool
    ) -> None:
        super().__init__(view)
        self._space = FeatureSpace(view, learned.plan)
        self._learned, self._candidates, self._negated = learned, candidates, negated

    def rows(self, sources: Indices) -> ScoreRows:
        return self._rows(sources, None)

    def top(self, sources: Indices, k: int, mask: Mask, floor: float = -np.inf) -> ScoreRows:
        return self._rows(sources, mask).best(k, mask, floor)

    def row_sizes(self, sources: Indices) -> Floats:
        return np.full(len(sources), float(self._candidates))

    def work(self, sources: Indices) -> float:
        return len(sources) * (self._space.work + self._candidates * _STEPS_PER_CANDIDATE)

    def pairs(self, src: Indices, dst: Indices) -> Floats:
        scores = np.empty(len(src))
        for chosen, reached in self._reach_pairs(src, dst):
            scores[chosen] = self._learned.predictor.probability(self._space.features(reached))
        return self._signed(scores)

    def explain(self, src: Indices, dst: Indices, mask: Mask) -> pa.Array:
        """The shared neighbours, then the meta paths that single the pair out most."""
        neighbours = self.view.remember("explainer", lambda: AdamicAdar().scorer(self.view))
        shared = neighbours.explain(src, dst, mask).to_pylist()  # type: ignore[union-attr]
        walker, routes = self._space.walker, self._learned.plan.meta_paths
        names, reasons = np.array([f"via {'/'.join(route)}" for route in routes]), [""] * len(src)
        for chosen, reached in self._reach_pairs(src, dst):
            standing = np.array([walker.channels(reached, r)[RELATIVE] for r in walker.routes]).T
            by_path = standing[:, len(walker.routes) - len(routes) :]
            best = np.argsort(-by_path, axis=1, kind="stable")[:, :_PATHS_NAMED]
            for pair, order, row, near in zip(chosen, best, by_path, standing.sum(1), strict=True):
                found = [*filter(None, [shared[pair]]), *names[order[row[order] > 0]]]
                reasons[pair] = "; ".join(found) or ("nearby" if near else "popular")
        return pa.array(reasons, pa.large_string())

    def _rows(self, sources: Indices, mask: Mask | None) -> ScoreRows:
        rows = self._space.scored(self._learned.predictor, sources, self._candidates, mask)
        return rows._replace(score=self._signed(rows.score))

    def _reach_pairs(self, src: Indices, dst: Indices) -> Iterator[tuple[np.ndarray, Reached]]:
        order = np.argsort(src, kind="stable")
        for start in range(0, len(order), _PAIRS_PER_WALK):
            chosen = order[start : start + _PAIRS_PER_WALK]
            given = src[chosen].astype(np.int32), dst[chosen].astype(np.int32)
            yield chosen, self._space.reach(np.unique(given[0]), 0, given=given)

    def _signed(self, probability: Floats) -> Floats:
        return 1 - probability if self._negated else probability
