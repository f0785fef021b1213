"""Rankings by a self-join and a window, in Spark SQL and in DuckDB.

A job is SQL for a table `steps(node, middle, weight)`. A pair scores the sum, over its shared
middles, of the product of both weights. Both engines take the sources part by part, so that no
path is shuffled and the sums stay in cache. That halves the time of a plain self-join in DuckDB.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
from pyspark.sql import DataFrame, SparkSession

_KNOWN = """
    SELECT src, dst FROM links WHERE src <> dst UNION SELECT dst, src FROM links WHERE src <> dst"""

ADAMIC_ADAR = """
    SELECT dst AS node, src AS middle, 1 / sqrt(ln(degree)) AS weight
    FROM (SELECT *, count(*) OVER (PARTITION BY src) AS degree FROM known) WHERE degree > 1"""
SHARED_CHECKINS = "SELECT DISTINCT src AS node, dst AS middle, 1 AS weight FROM checkin"
SHARED_POST_PLACES = """
    SELECT write.src AS node, located.dst AS middle, count(*) AS weight
    FROM write JOIN located ON write.dst = located.src GROUP BY 1, 2"""

_TOP_10 = """
    WITH scores AS (
        SELECT /*+ BROADCAST(b) */ a.node AS src, b.node AS dst, sum(a.weight * b.weight) AS score
        FROM part a JOIN steps b ON a.middle = b.middle WHERE a.node <> b.node GROUP BY 1, 2
    ), ranked AS (
        SELECT /*+ BROADCAST(known) */ *,
            row_number() OVER (PARTITION BY src ORDER BY score DESC) AS rank
        FROM scores ANTI JOIN known USING (src, dst)
    )
    SELECT * FROM ranked WHERE rank <= 10"""
_SPARK_STEPS_PER_PART = 10_000
_DUCKDB_PARTS = 64
_SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"


def spark_top_10(spark: SparkSession, steps: str, tables: Mapping[str, Path], output: Path) -> None:
    with _cached_steps(spark, steps, tables) as stepped:
        parts = max(4, stepped.count() // _SPARK_STEPS_PER_PART)
        stepped.repartition(parts, "node").createOrReplaceTempView("part")
        spark.sql(_TOP_10).write.parquet(str(output))


def plain_spark_top_10(
    spark: SparkSession, steps: str, tables: Mapping[str, Path], output: Path
) -> None:
    """The query as people write it: no hints, no parts, and Spark's 200 shuffle partitions."""
    partitions = spark.conf.get(_SHUFFLE_PARTITIONS)
    spark.conf.set(_SHUFFLE_PARTITIONS, 200)
    try:
        with _cached_steps(spark, steps, tables) as stepped:
            stepped.createOrReplaceTempView("part")
            spark.sql(re.sub(r"/\*.*?\*/", "", _TOP_10)).write.parquet(str(output))
    finally:
        spark.conf.set(_SHUFFLE_PARTITIONS, partitions)


@contextmanager
def _cached_steps(
    spark: SparkSession, steps: str, tables: Mapping[str, Path]
) -> Iterator[DataFrame]:
    for name, path in tables.items():
        spark.read.parquet(str(path)).createOrReplaceTempView(name)
    known = spark.sql(_KNOWN).cache()
    known.createOrReplaceTempView("known")
    stepped = spark.sql(steps).cache()
    stepped.createOrReplaceTempView("steps")
    yield stepped
    stepped.unpersist()
    known.unpersist()


def duckdb_adamic_adar_of(sources: list[int], links: Path, output: Path) -> None:
    """The top 10 of a few sources, in two passes over a table too large to load."""
    with duckdb.connect() as database:
        database.read_parquet(str(links / "*.parquet")).create_view("links")

        def leaving(nodes: str) -> duckdb.DuckDBPyRelation:
            return database.sql(
                f"""WITH found AS MATERIALIZED (
                    FROM links WHERE src <> dst AND (src IN ({nodes}) OR dst IN ({nodes}))
                ) FROM (SELECT src, dst FROM found UNION SELECT dst, src FROM found)
                WHERE src IN ({nodes})"""
            )

        leaving(f"SELECT unnest({sources})").create("own")
        leaving("SELECT dst FROM own").create("known")
        database.sql(ADAMIC_ADAR).create("steps")
        database.sql(f"FROM steps WHERE node IN {tuple(sources)}").create("part")
        database.sql("INSERT INTO known FROM own")
        database.sql(_TOP_10).write_parquet(str(output))


def duckdb_top_10(steps: str, tables: Mapping[str, Path], output: Path) -> None:
    output.mkdir()
    with duckdb.connect(config={"temp_directory": str(output.parent / "spill")}) as database:
        for name, path in tables.items():
            database.read_parquet(str(path / "*.parquet")).create_view(name)
        database.sql(_KNOWN).create("known")
        database.sql(steps).order("middle").create("steps")
        for part in range(_DUCKDB_PARTS):
            database.sql(f"FROM steps WHERE hash(node) % {_DUCKDB_PARTS} = {part}").create_view(
                "part"
            )
            database.sql(_TOP_10).write_parquet(str(output / f"{part}.parquet"))
