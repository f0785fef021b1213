"""Random walk with restart, or personalised PageRank."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from lp_spark.graph.facts import NodeFacts
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats
from lp_spark.measures.base import Fitted
from lp_spark.measures.parameters import require_range
from lp_spark.measures.scorers.walk import Accuracy
from lp_spark.measures.scorers.walk_fitting import fit_walk
from lp_spark.measures.walks import MOST_GROWTH, WalkMeasure

# Close enough to find about 0.98 of the top 10 on graphs with hubs and many near ties.
RWR_ACCURACY = Accuracy(tolerance=0.002, noise=0.004, pair_error=0.035)
SMALL_SHARE = 0.1  # of the mean score


@dataclass(frozen=True)
class RWR(WalkMeasure):
    """The share of time spent at v by a walker who restarts at u, by chance and at dead ends."""

    kind: ClassVar[str] = "rwr"
    restart: float = 0.15
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require_range(self.kind, "restart", self.restart, 1 - MOST_GROWTH - 1e-12, MOST_GROWTH)
        super().__post_init__()

    def scale(self, facts: NodeFacts) -> Floats:
        """The share of a node's mass that goes along each unit of its links' weight."""
        strengths = facts.strengths(facts.schema.walkable())
        return (1 - self.restart) / np.where(strengths > 0, strengths, 1)

    def accuracy(self, nodes: int) -> Accuracy:
        return replace(RWR_ACCURACY, small_score=SMALL_SHARE / max(nodes, 1))

    def fit(self, view: GraphView) -> Fitted:
        usual = self.accuracy(int(view.present.sum()))
        return fit_walk(view, self.label, self.scale(view), self.tolerance, usual, np.reciprocal)
