"""A feature plan on one view: the candidates of a source, and the features of any pair."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct, stable_order
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.model.features.columns import Extra, extra_features
from lp_spark.model.features.hops import Hops, stack_hops
from lp_spark.model.features.pairs import PairFeatures, Reached
from lp_spark.model.features.plan import CANDIDATES, FeaturePlan, Named, as_matrix
from lp_spark.model.features.tree import Routes
from lp_spark.model.features.walker import ViewFacts, Walker, in_walks

if TYPE_CHECKING:
    from lp_spark.model.classifier import Predictor

_PREDICTED_PER_SOURCE = 5
_PAIRS_PER_WALK = 20_000
_NO_NODES = np.empty(0, np.int32)


class FeatureSpace:
    def __init__(self, view: GraphView, plan: FeaturePlan, facts: ViewFacts | None = None) -> None:
        facts = facts or ViewFacts.of(view, plan)
        self.view, self.plan, self.routes = view, plan, Routes(view.schema, plan)
        self.totals, self._walker = facts.totals, Walker(view, self.routes, facts)
        self._companions = [
            (FeatureSpace(view.targeting(model.target), model.plan, own), model.predictor)
            for model, own in zip(plan.companions.values(), facts.companions, strict=True)
        ]

    def reach(
        self,
        sources: Indices,
        candidates: int = CANDIDATES,
        mask: Mask | None = None,
        given: tuple[Indices, Indices] = (_NO_NODES, _NO_NODES),
    ) -> Reached:
        """Walk from a few ascending sources, to candidates and to `given` pairs in their order."""
        predicted = self._predicted(sources) if self._companions else None
        return self._walker.reach(sources, candidates, mask or self.view.mask(), given, predicted)

    def reach_pairs(self, src: Indices, dst: Indices) -> Iterator[tuple[np.ndarray, Reached]]:
        """Any number of pairs, some at a time, with their places."""
        order = stable_order(src)
        for start in range(0, len(order), _PAIRS_PER_WALK):
            chosen = order[start : start + _PAIRS_PER_WALK]
            given = src[chosen].astype(np.int32), dst[chosen].astype(np.int32)
            yield chosen, self.reach(distinct(given[0]), 0, given=given)

    def features(self, pairs: Reached) -> np.ndarray:
        """One row per pair, in the order of `names`."""
        return as_matrix(self._named(pairs))

    def scored(
        self,
        predictor: "Predictor",
        sources: Indices,
        candidates: int = CANDIDATES,
        mask: Mask | None = None,
    ) -> ScoreRows:
        """The candidates of any number of ascending sources, with their probabilities."""
        found = [(_NO_NODES, _NO_NODES, np.empty(0))]
        for batch in in_walks(sources, candidates):
            pairs = self.reach(batch, candidates, mask)
            found.append((pairs.src, pairs.dst, predictor.probability(self.features(pairs))))
        return ScoreRows.from_pairs(sources, *map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def names(self) -> list[str]:
        return [name for name, _ in self._named(self.reach(_NO_NODES))]

    @property
    def work(self) -> float:
        """At most how many links are followed for one source."""
        entries = sum(len(rows.indices) for rows in self.view.stored.values())
        return min(self.routes.work, entries * len(self.routes.steps)) + sum(
            space.work for space, _ in self._companions
        )

    def _named(self, pairs: Reached) -> Named:
        yield from PairFeatures(self.routes, self.totals)(pairs)
        for extra in self._extras:
            yield from extra(pairs.src, pairs.dst)

    def _predicted(self, sources: Indices) -> Hops:
        """Each companion's best new links of these sources, weighted by their probabilities."""
        matrices = []
        for space, predictor in self._companions:
            rows = space.scored(predictor, sources)
            best = rows.best(_PREDICTED_PER_SOURCE, space.view.mask(), floor=1e-30)
            links = Adjacency.from_pairs(self.view.size, best.src, best.dst, best.score)
            matrices.append((links, links))
        return stack_hops(self.view.size, matrices, weighted=True)

    @cached_property
    def _extras(self) -> list[Extra]:
        return extra_features(self.view, self.plan)
