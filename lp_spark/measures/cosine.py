"""The likeness of vectors that the user brings, such as embeddings of text."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.node_vectors import UnitVectors, unlike_widths
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.vector_products import TargetVectors
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.vectors import NOISE, VectorProduct


@dataclass(frozen=True)
class Cosine(Measure):
    """The cosine of the two nodes' vectors in a column of the node tables. It needs no link."""

    kind: ClassVar[str] = "cosine"
    last_reason: ClassVar[str] = "similar"
    column: str

    def ends(self, facts: NodeFacts) -> tuple[UnitVectors, UnitVectors]:
        """The sources' vectors, and the targets'."""
        target = facts.schema.target
        of_src = of_dst = UnitVectors.of(facts, target.src_type, self.column)
        if target.bipartite:
            of_dst = UnitVectors.of(facts, target.dst_type, self.column)
        return of_src, of_dst

    def scorer(self, view: GraphView) -> VectorProduct:
        of_src, of_dst = self.ends(view)
        if of_src.width != of_dst.width:
            raise unlike_widths(*((each.example, each.width) for each in (of_src, of_dst)))
        scorer = VectorProduct(view, of_src.__getitem__, as_targets(of_dst, view), of_dst.width)
        scorer.keeps_to_components = False
        return scorer

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        return super().working_bytes(schema, statistics) + 2 * statistics.table_bytes


def as_targets(vectors: UnitVectors, facts: NodeFacts) -> TargetVectors:
    return TargetVectors(
        vectors, vectors.lengths(facts.size), np.zeros(facts.size, np.int32), NOISE
    )
