"""Connected components."""

from pyspark.sql import DataFrame

from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded import components as sharded
from lp_spark.engine.whole import components as whole
from lp_spark.measures.base import BYTES_PER_NODE

SCHEMA = "type string, id string, component long, size long"


def components(engine: Engine) -> DataFrame:
    """With text ids. Components are numbered from 1, largest first."""
    statistics = engine.statistics
    working = BYTES_PER_NODE * statistics.node_count
    working += whole.BYTES_PER_ENTRY * statistics.entries(engine.schema.undirected())
    if statistics.shards == 1 and engine.whole_graph_bytes + working <= engine.budget.total:
        return engine.frame(whole.label, SCHEMA, tasks=1)
    return sharded.components(engine, SCHEMA)
