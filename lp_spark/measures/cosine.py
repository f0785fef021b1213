"""The likeness of vectors that the user brings, such as embeddings of text."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.node_vectors import UnitVectors, common_width
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.vector_products import TargetVectors, Vectors
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.vectors import NOISE, VectorProduct

_VECTORS_AT_ONCE = 512


@dataclass(frozen=True)
class Cosine(Measure):
    """The cosine of the two nodes' vectors in a column of the node tables. It needs no link."""

    kind: ClassVar[str] = "cosine"
    column: str

    @property
    def last_reason(self) -> str:
        return "similar"

    def ends(self, facts: NodeFacts) -> tuple[UnitVectors, UnitVectors]:
        """The sources' vectors, and the targets'."""
        target = facts.schema.target
        of_src = of_dst = self.vectors(facts, target.src_type)
        if target.bipartite:
            of_dst = self.vectors(facts, target.dst_type)
        return of_src, of_dst

    def vectors(self, facts: NodeFacts, node_type: str) -> UnitVectors:
        return UnitVectors.of(facts, node_type, self.column).complete()

    def cells(self, vectors: Vectors, count: int) -> Indices:
        """For each of so many vectors. Only those of one cell are compared."""
        return np.zeros(count, np.int32)

    def targets(self, vectors: UnitVectors, facts: NodeFacts) -> TargetVectors:
        lengths, cells = vectors.lengths(facts.size), self.cells(vectors, facts.size)
        return TargetVectors(vectors, lengths, cells, NOISE)

    def scorer(self, view: GraphView) -> VectorProduct:
        of_src, of_dst = self.ends(view)
        common_width((each.example, each.width) for each in (of_src, of_dst))
        scorer = VectorProduct(view, of_src.__getitem__, self.targets(of_dst, view), of_dst.width)
        scorer.keeps_to_components = False
        return scorer

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        return super().working_bytes(schema, statistics) + 2 * statistics.table_bytes


@dataclass(frozen=True)
class CosineInCells(Cosine):
    """Among the nodes of one type that are nearest to the same centre. Vectors may be missing."""

    centres: Floats = field(repr=False, compare=False)

    def vectors(self, facts: NodeFacts, node_type: str) -> UnitVectors:
        return UnitVectors.of(facts, node_type, self.column, self.centres.shape[1])

    def cells(self, vectors: Vectors, count: int) -> Indices:
        cells = np.zeros(count, np.int32)
        for start in range(0, count * (len(self.centres) > 1), _VECTORS_AT_ONCE):
            own = np.arange(start, min(start + _VECTORS_AT_ONCE, count), dtype=np.int32)
            cells[own] = (vectors[own] @ self.centres.T).argmax(axis=1)
        return cells
