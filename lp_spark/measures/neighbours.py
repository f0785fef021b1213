"""Measures of shared neighbours, and of degree."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import LinkSet, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.step import Divide
from lp_spark.measures.base import Measure
from lp_spark.measures.baseline import NodeMeasure
from lp_spark.measures.parameters import require_choice
from lp_spark.measures.paths import PathLeg, PathMeasure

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

    def _links(self, schema: Schema, end: int) -> LinkSet:
        """From u (end 0) or v (end 1) to the middle nodes."""
        if self.direction == "both":
            return schema.undirected()
        return schema.links(reverse=_REVERSED[self.direction][end])


@dataclass(frozen=True)
class SharedNeighbors(_Directional, PathMeasure):
    """The sum of `weight(degree of w)` over shared neighbours w. Subclass it for your own."""

    def weight(self, degree: Floats) -> Floats:
        return np.ones_like(degree)

    def legs(self, schema: Schema) -> list[PathLeg]:
        first, last = self._links(schema, 0), schema.transposed(self._links(schema, 1))
        # Across two types, u and v share no neighbour, so the path takes a third step.
        middle = [PathLeg(first, self._scale)] * schema.target.bipartite
        return [PathLeg(first), *middle, PathLeg(last, self._scale)]

    @property
    def is_local(self) -> bool:
        """A weight that looks at other nodes' degrees, such as the highest, needs them all."""
        some, others = np.array([2.0, 3.0, 50.0]), np.array([7.0, 1e6])
        together = np.broadcast_to(self.weight(np.append(some, others)), 5)
        return bool(np.allclose(self.weight(some), together[:3], 1e-9, 0, equal_nan=True))

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float | None:
        squares = statistics.squared_degrees(schema.target.name)
        return None if schema.target.bipartite else squares * (2 if schema.target.directed else 1)

    def _scale(self, facts: NodeFacts) -> Floats:
        schema = facts.schema
        inward = schema.transposed(self._links(schema, 1))
        degree = facts.degrees(schema.undirected() if self.direction == "path" else inward)
        scale = np.zeros(facts.size)
        passable = (degree > 1) & (degree <= (facts.max_degree or np.inf))
        if passable.any():
            scale[passable] = self.weight(degree[passable].astype(float))
        return scale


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

    def legs(self, schema: Schema) -> list[PathLeg]:
        return [leg._replace(links=leg.links.unweighted()) for leg in super().legs(schema)]

    def divides(self, schema: Schema) -> Divide:
        return Divide.PRODUCT if schema.target.bipartite else Divide.UNION

    def end_sizes(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        src, dst = (facts.degrees(self._links(facts.schema, end)).astype(float) for end in (0, 1))
        return src, dst

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return ("jaccard ignores weights.",) * schema.target.weighted


@dataclass(frozen=True)
class PreferentialAttachment(_Directional, NodeMeasure):
    """d(u) d(v), where d is the sum of a node's weights."""

    kind: ClassVar[str] = "preferential_attachment"

    def end_values(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        src, dst = (facts.strengths(self._links(facts.schema, end)) for end in (0, 1))
        return src, dst
