"""Measures of each end alone: guessing and popularity, to compare the others with."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.hashing import uniform
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.ordered import STEPS_PER_SOURCE, Ordered


class NodeMeasure(Measure):
    """The product of a number for u and a number for v, neither of them negative."""

    compares: ClassVar[bool] = False
    wraps: ClassVar[bool] = False
    """The score is instead the fractional part of their sum."""

    @abstractmethod
    def end_values(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        """Each node's number as a source, and as a target."""

    def scorer(self, view: GraphView) -> Ordered:
        return Ordered(view, *self.end_values(view), self.wraps)

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float:
        return STEPS_PER_SOURCE * statistics.node_count


@dataclass(frozen=True)
class Random(NodeMeasure):
    """A uniform draw from [0, 1) that depends only on the seed and the two ids."""

    kind: ClassVar[str] = "random"
    wraps: ClassVar[bool] = True

    def end_values(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        draws = uniform(facts.nodes.keys, facts.seed, "random")
        return draws, draws


@dataclass(frozen=True)
class Popular(NodeMeasure):
    """The sum of the weights of the links that end in v, whoever u is."""

    kind: ClassVar[str] = "popular"

    def end_values(self, facts: NodeFacts) -> tuple[Floats, Floats]:
        return np.ones(facts.size), facts.strengths(facts.schema.links(reverse=True))
