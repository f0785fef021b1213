"""Graph distance."""

from dataclasses import dataclass
from typing import ClassVar

from lp_spark.graph.schema import Schema
from lp_spark.graph.view import GraphView
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.distance import Distance


@dataclass(frozen=True)
class ShortestPath(Measure):
    """Minus the number of hops, and null where there is no path."""

    kind: ClassVar[str] = "shortest_path"
    compares: ClassVar[bool] = False

    def scorer(self, view: GraphView) -> Distance:
        return Distance(view)

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return ("shortest_path counts hops, and ignores weights.",) * schema.target.weighted
