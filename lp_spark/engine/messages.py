"""Message passing between shards with GraphFrames, or with a plain join where it cannot load."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.engine.run_log import note
from lp_spark.engine.session import EMBEDDED, context_of
from lp_spark.engine.storage import Storage, as_new_plan

_PARCEL = ["part", "key", "task", "size", "offset", "data"]


class Post:
    """Delivers parcels from vertex to vertex. A parcel's `task` column holds its sender."""

    def __init__(self, spark: SparkSession, storage: Storage) -> None:
        self._spark, self._storage = spark, storage
        # aggregateMessages caches its result, which is what a scratch location is there to avoid.
        self._by_graphframes = not storage.scratch and load_graphframes(spark)
        route = (
            "GraphFrames"
            if self._by_graphframes
            else "a plain join, as GraphFrames cannot run here"
        )
        note(f"Messages between shards are passed by {route}.")

    @contextmanager
    def delivered(
        self, parcels: DataFrame, receivers: F.Column, vertices: int
    ) -> Iterator[DataFrame]:
        """The parcels once for each of their `receivers` (an array), now in `task`."""
        message = F.struct(*_PARCEL).alias("message")
        edges = parcels.select(
            F.col("task").cast("long").alias("src"), F.explode(receivers).alias("dst"), message
        )
        edges, ids = edges.withColumn("dst", F.col("dst").cast("long")), self._spark.range(vertices)
        if not self._by_graphframes:
            yield _readdressed(edges.join(ids, F.col("dst") == F.col("id"), how="inner"))
            return
        from graphframes import GraphFrame
        from graphframes.lib import AggregateMessages

        inboxes = GraphFrame(ids, edges).aggregateMessages(
            [F.collect_list(AggregateMessages.msg).alias("inbox")],
            sendToDst=[AggregateMessages.edge["message"]],
        )
        try:
            yield _readdressed(inboxes.select("id", F.explode("inbox").alias("message")))
        finally:
            inboxes.unpersist()

    def settled(self, frame: DataFrame) -> tuple[DataFrame, DataFrame]:
        """The frame computed now: as kept, to be freed, and as a new plan, to be built on."""
        kept = self._storage.keep(frame)
        if self._storage.scratch:
            return kept, kept
        if context_of(self._spark) is None:
            return kept, kept.localCheckpoint()
        kept._jdf.rdd().count()
        return kept, as_new_plan(kept)


def _readdressed(messages: DataFrame) -> DataFrame:
    columns = (
        F.col("id").cast("int") if name == "task" else F.col("message")[name] for name in _PARCEL
    )
    return messages.select(
        *(column.alias(name) for column, name in zip(columns, _PARCEL, strict=True))
    )


def load_graphframes(spark: SparkSession) -> bool:
    """Whether GraphFrames can run. The embedded session fetches its jar if need be."""
    if _has_graphframes(spark):
        return True
    if spark.conf.get(EMBEDDED, None) is None:
        return False
    build = "spark3_2.12" if spark.version.startswith("3") else "spark4_2.13"
    try:
        spark.sql(f"ADD JAR ivy://io.graphframes:graphframes-{build}:{version('graphframes-py')}")
    except Exception:  # no network, or no such build: py4j and pyspark raise unrelated types
        return False
    return _has_graphframes(spark)


def _has_graphframes(spark: SparkSession) -> bool:
    try:
        from graphframes import GraphFrame

        one = spark.range(1)
        graph = GraphFrame(one, one.selectExpr("id as src", "id as dst"))
        return bool(graph.triplets.columns)
    except Exception:  # a missing class fails differently on classic Spark and over Connect
        return False
