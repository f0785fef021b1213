"""Measures of shared neighbours, and of degree."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.step import Divide, Divisor, Leg
from lp_spark.measures.base import Measure
from lp_spark.measures.parameters import require_choice
from lp_spark.measures.scorers.chain import UNDIVIDED, Chain
from lp_spark.measures.scorers.ordered import STEPS_PER_SOURCE, Product

# For each direction: whether the links of u, and of v, to the middle node are followed backwards.
_REVERSED = {"out": (False, False), "in": (True, True), "path": (False, True)}


@dataclass(frozen=True)
class _Directional(Measure):
    direction: str = "both"

    def __post_init__(self) -> None:
        require_choice(self.kind, "direction", self.direction, ["both", *_REVERSED])

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        if self.direction != "both" and not schema.target.directed:
            raise InputError(
                f"{self} needs directed links between nodes of one type. "
                "Add --directed, or leave the direction out."
            )

    def _links(self, view: GraphView, end: int, inward: bool = False) -> Adjacency:
        """From u (end 0) or v (end 1) to the middle nodes; or `inward`, from those to it."""
        if self.direction == "both":
            return view.undirected()
        return view.adjacency(reverse=_REVERSED[self.direction][end] != inward)


@dataclass(frozen=True)
class SharedNeighbors(_Directional):
    """The sum of `weight(degree of w)` over shared neighbours w. Subclass it for your own."""

    def weight(self, degree: Floats) -> Floats:
        return np.ones_like(degree)

    def scorer(self, view: GraphView) -> Chain:
        return self._chain(
            view, self._links(view, 0), self._links(view, 1, True), self._links(view, 1)
        )

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float | None:
        squares = statistics.relations[schema.target.name].squared_degrees
        return None if schema.target.bipartite else squares * (2 if schema.target.directed else 1)

    def _chain(
        self,
        view: GraphView,
        first: Adjacency,
        last: Adjacency,
        last_reversed: Adjacency,
        divisor: Divisor = UNDIVIDED,
    ) -> Chain:
        degree = (view.undirected() if self.direction == "path" else last).degrees.astype(float)
        scale = np.zeros(view.size)
        passable = (degree > 1) & (degree <= (view.max_degree or np.inf))
        scale[passable] = self.weight(degree[passable])
        # Across two types, u and v share no neighbour, so the path takes a third step.
        middle = [Leg(first, scale)] * view.target.bipartite
        legs = [Leg(first, np.ones(view.size)), *middle, Leg(last, scale)]
        return Chain(view, legs, last_reversed, divisor)


@dataclass(frozen=True)
class CommonNeighbors(SharedNeighbors):
    """|Γ(u) ∩ Γ(v)|"""

    kind: ClassVar[str] = "common_neighbors"


@dataclass(frozen=True)
class AdamicAdar(SharedNeighbors):
    """Σ 1 / ln d(w) over shared neighbours w (Adamic and Adar 2003)."""

    kind: ClassVar[str] = "adamic_adar"

    def weight(self, degree: Floats) -> Floats:
        return 1 / np.log(degree)


@dataclass(frozen=True)
class ResourceAllocation(SharedNeighbors):
    """Σ 1 / d(w) over shared neighbours w (Zhou, Lü and Zhang 2009)."""

    kind: ClassVar[str] = "resource_allocation"

    def weight(self, degree: Floats) -> Floats:
        return 1 / degree


@dataclass(frozen=True)
class Jaccard(SharedNeighbors):
    """|Γ(u) ∩ Γ(v)| / |Γ(u) ∪ Γ(v)|. Across two types, the share of Γ(u) × Γ(v) that is linked."""

    kind: ClassVar[str] = "jaccard"

    def scorer(self, view: GraphView) -> Chain:
        of_src, of_dst = self._links(view, 0).unweighted(), self._links(view, 1).unweighted()
        kind = Divide.PRODUCT if view.target.bipartite else Divide.UNION
        divisor = Divisor(kind.value, of_src.strengths, of_dst.strengths)
        return self._chain(view, of_src, self._links(view, 1, True).unweighted(), of_dst, divisor)

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return ("jaccard ignores weights.",) * schema.target.weighted


@dataclass(frozen=True)
class PreferentialAttachment(_Directional):
    """d(u) d(v), where d is the sum of a node's weights."""

    kind: ClassVar[str] = "preferential_attachment"

    def scorer(self, view: GraphView) -> Product:
        return Product(view, self._links(view, 0).strengths, self._links(view, 1).strengths)

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float:
        return STEPS_PER_SOURCE * statistics.node_count
