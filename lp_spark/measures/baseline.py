"""Guessing and popularity, to compare the other measures with."""

from dataclasses import dataclass
from typing import ClassVar

from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.hashing import uniform
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.ordered import STEPS_PER_SOURCE, Product, Ring, popularity


@dataclass(frozen=True)
class Random(Measure):
    """A uniform draw from [0, 1) that depends only on the seed and the two ids."""

    kind: ClassVar[str] = "random"

    def scorer(self, view: GraphView) -> Ring:
        draws = uniform(view.nodes.keys, view.seed, "random")
        return Ring(view, draws, draws)

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float:
        return STEPS_PER_SOURCE * statistics.node_count


@dataclass(frozen=True)
class Popular(Measure):
    """The sum of the weights of the links that end in v, whoever u is."""

    kind: ClassVar[str] = "popular"

    def scorer(self, view: GraphView) -> Product:
        return popularity(view)

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float:
        return STEPS_PER_SOURCE * statistics.node_count
