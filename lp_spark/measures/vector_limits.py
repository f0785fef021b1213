"""What the measures that hold a vector for each node refuse, before any work."""

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.measures.base import Measure

_MOST_BYTES = 2 << 30
_BYTES_PER_NUMBER = 4


def require_undirected(measure: Measure, schema: Schema, instead: str) -> None:
    if schema.target.directed and not schema.target.bipartite:
        raise InputError(
            f"{measure.kind} has no meaning for directed links. Use {instead}, which follow "
            "direction, or leave out --directed (and --sign) to ignore it."
        )


def check_vectors_fit(
    measure: Measure, statistics: GraphStatistics | None, width: int, remedy: str
) -> None:
    if statistics is None:
        return
    size = statistics.node_count * width * _BYTES_PER_NUMBER
    if size > _MOST_BYTES:
        raise InputError(
            f"{measure} needs {width} numbers for each of {statistics.node_count:,} nodes: "
            f"{size / 2**30:.1f} GiB in one task, where the limit is "
            f"{_MOST_BYTES / 2**30:.0f} GiB. {remedy}"
        )
