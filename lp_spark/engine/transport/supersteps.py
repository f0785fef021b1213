"""Message passing with GraphFrames. Shards send to batches of sources, and to each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.engine.session import EMBEDDED
from lp_spark.engine.transport.blocks import EVERY_SHARD
from lp_spark.engine.transport.tiling import Tiling

# A vertex's messages become one row, and Spark holds over a hundred such rows at a time.
_BYTES_PER_VERTEX = 256 << 10


@contextmanager
def aggregated(rows: DataFrame, tiling: Tiling, size: int) -> Iterator[DataFrame]:
    """The rows of about `size` bytes of blocks, from the vertices that they were sent to.

    A frontier is for every shard. It goes once to a vertex that stands for its sources, and the
    join with the shards follows.
    """
    from graphframes import GraphFrame
    from graphframes.lib import AggregateMessages

    lanes = 1 + size // _BYTES_PER_VERTEX  # each receiver is this many vertices
    receiver = f"if(shard = {EVERY_SHARD}, {tiling.shards}, shard)"
    lane = f"pmod(xxhash64(sender, part, `column`, offset div {_BYTES_PER_VERTEX // 8}), {lanes})"
    edges = rows.selectExpr(
        f"bigint(sender % {tiling.shards}) * {lanes} AS src",
        f"bigint({receiver}) * {lanes} + {lane} AS dst",
        "struct(*) AS message",
    )
    vertices = rows.sparkSession.range(0, (tiling.shards + 1) * lanes, 1, 1)
    inboxes = GraphFrame(vertices, edges).aggregateMessages(
        [F.collect_list(AggregateMessages.msg).alias("messages")],
        sendToDst=[AggregateMessages.edge["message"]],
    )
    try:
        yield inboxes.selectExpr("inline(messages)")
    finally:
        inboxes.unpersist()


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
