"""Connected components."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.api.graph import Graph
from lp_spark.engine.jobs import components as component_jobs


def connected_components(graph: Graph, target: str | None = None) -> DataFrame:
    """`id, component, size` for each node of the target relation, with direction ignored.

    Components are numbered from 1, largest first. Across two types, a `type` column comes first.
    """
    engine = graph.engine_for(target=target)
    relation, frame = engine.schema.target, component_jobs.components(engine)
    id_type = engine.id_types[relation.src_type]
    if id_type == engine.id_types[relation.dst_type]:
        frame = frame.withColumn("id", F.col("id").cast(id_type))
    return frame if relation.bipartite else frame.drop("type")
