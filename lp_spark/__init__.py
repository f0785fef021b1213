"""Link prediction on Apache Spark."""

from lp_spark.api.graph import Graph
from lp_spark.api.ranking import score_pairs, top_k, top_n
from lp_spark.engine.measure import Measure
from lp_spark.engine.session import spark_session
from lp_spark.errors import InputError
from lp_spark.graph.relation import Relation
from lp_spark.measures.baseline import Random
from lp_spark.measures.neighbours import (
    AdamicAdar,
    CommonNeighbors,
    Jaccard,
    PreferentialAttachment,
    ResourceAllocation,
    SharedNeighbors,
)

__all__ = [
    "AdamicAdar",
    "CommonNeighbors",
    "Graph",
    "InputError",
    "Jaccard",
    "Measure",
    "PreferentialAttachment",
    "Random",
    "Relation",
    "ResourceAllocation",
    "SharedNeighbors",
    "score_pairs",
    "spark_session",
    "top_k",
    "top_n",
]
