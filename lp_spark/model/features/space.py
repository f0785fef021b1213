"""A feature plan on one view: the candidates of a source, and the features of any pair."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.model.features.columns import Extra, extra_features
from lp_spark.model.features.ends import node_features
from lp_spark.model.features.hops import Hops, stack_hops
from lp_spark.model.features.pairs import pair_features
from lp_spark.model.features.plan import CANDIDATES, FeaturePlan, Named
from lp_spark.model.features.routes import relation_of
from lp_spark.model.features.walker import Reached, Walker, in_walks

if TYPE_CHECKING:
    from lp_spark.model.classifier import Predictor

_PREDICTED_PER_SOURCE = 5
_NO_NODES = np.empty(0, np.int32)


class FeatureSpace:
    def __init__(self, view: GraphView, plan: FeaturePlan) -> None:
        self.view, self.plan, self.walker = view, plan, Walker(view, plan)
        self._companions = [
            (FeatureSpace(view.targeting(model.target), model.plan), model.predictor)
            for model in plan.companions.values()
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
        return self.walker.reach(sources, candidates, mask or self.walker.mask, given, predicted)

    def features(self, pairs: Reached) -> np.ndarray:
        """One row per pair, in the order of `names`."""
        return np.array([values for _, values in self._named(pairs)], np.float32).T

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
        return self.walker.work + sum(space.work for space, _ in self._companions)

    def _named(self, pairs: Reached) -> Named:
        if self.plan.standard:
            yield from pair_features(self.walker, pairs)
            for name, values in self._nodes.items():
                yield f"source: {name}", values[pairs.src]
                yield f"target: {name}", values[pairs.dst]
        for extra in self._extras:
            yield from extra(pairs.src, pairs.dst)

    def _predicted(self, sources: Indices) -> Hops:
        """Each companion's best new links of these sources, weighted by their probabilities."""
        matrices = []
        for space, predictor in self._companions:
            rows = space.scored(predictor, sources)
            best = rows.best(_PREDICTED_PER_SOURCE, space.walker.mask, floor=1e-30)
            links = Adjacency.from_pairs(self.view.size, best.src, best.dst, best.score)
            matrices.append((links, links))
        return stack_hops(self.view.size, matrices, weighted=True)

    @cached_property
    def _nodes(self) -> dict[str, np.ndarray]:
        ends = {relation_of(route[at]) for route in self.plan.meta_paths for at in (0, -1)}
        columns = node_features(self.view, sorted(ends - {self.view.target.name}))
        return {name: values.astype(np.float32) for name, values in columns.items()}

    @cached_property
    def _extras(self) -> list[Extra]:
        return extra_features(self.view, self.plan)
