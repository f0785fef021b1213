"""What the sums over walks of every length have in common."""

from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.measures.base import Measure
from lp_spark.measures.parameters import require_range
from lp_spark.measures.scorers.walk_fitting import is_exact

# Closer to divergence than this, the series needs tens of thousands of terms.
MOST_GROWTH = 0.999
_BYTES_PER_NODE, _BYTES_PER_NODE_IF_EXACT, _BYTES_PER_LINK = 300, 1_400, 24


class WalkMeasure(Measure):
    tolerance: float | None

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            require_range(self.kind, "tolerance", self.tolerance, 0, 0.01)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        nodes, links = statistics.node_count, statistics.entries(schema.walkable())
        exact = is_exact(self.tolerance, nodes, links)
        per_node = _BYTES_PER_NODE_IF_EXACT if exact else _BYTES_PER_NODE
        return per_node * nodes + _BYTES_PER_LINK * links
