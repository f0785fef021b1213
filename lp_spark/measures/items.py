"""Measures made for users and items. Within one type, each node is both."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import LinkSet, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.step import Divide
from lp_spark.measures.parameters import require_count, require_range, require_switch
from lp_spark.measures.paths import Nearest, PathLeg, PathMeasure

_MOST_NEIGHBORS = 1_000
# On links held out of three catalogues' training sets, these and the defaults did well on all.
_OF_USER, _OF_OWN_ITEM = 0.5, 0.8
_BYTES_PER_NEIGHBOUR = 36  # as found, as sent to the tasks, and backwards


@dataclass(frozen=True)
class RP3(PathMeasure):
    """The chance that a walk of three steps ends at v, over d(v)^beta (Paudel and others 2016).

    Between two nodes of a type that is being compared, the walk takes two steps.
    """

    kind: ClassVar[str] = "rp3"
    beta: float = 0.3

    def __post_init__(self) -> None:
        require_range(self.kind, "beta", self.beta, 0, 2)

    def legs(self, schema: Schema) -> list[PathLeg]:
        steps = [schema.links()] * 3
        if schema.compared:
            steps = [first := schema.links_at(schema.compared), schema.transposed(first)]
        elif schema.target.bipartite:
            steps[1] = schema.links(reverse=True)
        return [PathLeg(links, partial(_chances, links, at > 0)) for at, links in enumerate(steps)]

    def divides(self, schema: Schema) -> Divide:
        return Divide.PRODUCT

    def end_sizes(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        arriving = facts.strengths(facts.schema.links_at(facts.schema.target.dst_type))
        return np.ones(facts.size), np.where(arriving > 0, arriving, 1) ** self.beta


@dataclass(frozen=True)
class ItemKNN(PathMeasure):
    """The sum of v's likeness to each of u's own items, where it is among that item's nearest.

    The likeness of items i and v is Σ d(w)^−0.5 over their shared users w, divided by
    (d(i) + shrink)^0.8 (d(v) + shrink)^beta. `weighted` multiplies it by the weight of u's link to
    i, and is true by default only where links have a half-life.
    """

    kind: ClassVar[str] = "item_knn"
    neighbors: int = 100
    beta: float = 0.45
    shrink: float = 10.0
    weighted: bool | None = None

    def __post_init__(self) -> None:
        require_count(self.kind, "neighbors", self.neighbors, _MOST_NEIGHBORS)
        require_range(self.kind, "beta", self.beta, 0, 2)
        require_range(self.kind, "shrink", self.shrink, 0, 1e9)
        if self.weighted is not None:
            require_switch(self.kind, "weighted", self.weighted)

    def legs(self, schema: Schema) -> list[PathLeg]:
        if schema.compared:
            first = schema.links_at(schema.compared).unweighted()
            back = schema.transposed(first)
            return [PathLeg(first), PathLeg(back, partial(_damped, back))]
        likeness = ItemKNN(beta=self.beta, shrink=self.shrink)
        nearest = Nearest(likeness, schema.target.dst_type, self.neighbors)
        own = schema.links() if self._is_weighted(schema) else schema.links().unweighted()
        return [PathLeg(own), PathLeg(LinkSet((nearest.step,)), nearest=nearest)]

    def divides(self, schema: Schema) -> Divide:
        return Divide.PRODUCT if schema.compared else Divide.NOTHING

    def end_sizes(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        links = facts.schema.links_at(facts.schema.target.dst_type)
        shrunk = np.maximum(facts.degrees(links), 1) + float(self.shrink)
        return shrunk**_OF_OWN_ITEM, shrunk**self.beta

    @property
    def has_fit(self) -> bool:
        return True

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        items = 0 if schema.compared else statistics.nodes[schema.target.dst_type]
        nearest = items * min(self.neighbors, items) * _BYTES_PER_NEIGHBOUR
        return super().working_bytes(schema, statistics) + nearest

    def notes(self, schema: Schema) -> tuple[str, ...]:
        if not schema.target.weighted or (self._is_weighted(schema) and not schema.compared):
            return ()
        remedy = "" if schema.compared else " To use them, give item_knn(weighted=true)."
        return (f"{self.label} ignores weights.{remedy}",)

    def _is_weighted(self, schema: Schema) -> bool:
        """Raw play counts cost it recall, and damped ones gained none."""
        return bool(schema.target.half_life) if self.weighted is None else self.weighted


def _chances(links: LinkSet, is_middle: bool, facts: NodeFacts) -> Floats:
    strengths = facts.strengths(links)
    is_open = _is_passable(links, facts) if is_middle else True
    return is_open / np.where(strengths > 0, strengths, np.inf)


def _damped(links: LinkSet, facts: NodeFacts) -> Floats:
    return _is_passable(links, facts) * np.maximum(facts.degrees(links), 1) ** -_OF_USER


def _is_passable(links: LinkSet, facts: NodeFacts) -> np.ndarray:
    return facts.degrees(links) <= (facts.max_degree or np.inf)
