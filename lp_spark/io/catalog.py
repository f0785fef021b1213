"""Delta tables and catalog tables as destinations."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import pyspark
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io.names import backticked
from lp_spark.io.places import Location, local_path
from lp_spark.io.sources import first_line

DELTA, TABLE = "delta:", "table:"
RECORD_PROPERTY = "lp_spark.run"  # holds or names the run record, and marks the table as ours

_DELTA_JARS = {
    "3.5": "io.delta:delta-spark_2.12:3.3.2",
    "4.0": "io.delta:delta-spark_2.13:4.0.1",
    "4.1": "io.delta:delta-spark_4.1_2.13:4.1.0",
}
_PART = r"`(?:[^`]|``)+`|[^.`]+"


def settings_for(locations: Iterable[Location | None]) -> dict[str, str]:
    """What an embedded session needs in order to reach these tables."""
    names = [str(location) for location in locations if location]
    settings = {}
    if any(name.startswith(TABLE) for name in names):
        # Spark's default catalog lives in memory, so its tables would end with the run.
        settings["spark.sql.catalogImplementation"] = "hive"
    if any(name.startswith(DELTA) or Path(name, "_delta_log").is_dir() for name in names):
        settings |= {
            "spark.jars.packages": _DELTA_JARS[pyspark.__version__.rpartition(".")[0]],
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.databricks.delta.snapshotPartitions": "1",
        }
    return settings


def has_delta(spark: SparkSession) -> bool:
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return True
    return "delta" in (spark.conf.get("spark.sql.extensions", "") or "").lower()


def require_delta(spark: SparkSession, location: str) -> None:
    if not has_delta(spark):
        raise InputError(
            f"{location} is a Delta table, but this Spark session has no Delta Lake. "
            "Start Spark with Delta's jar, SQL extension and catalog."
        )


def delta_path(spark: SparkSession, location: str) -> str:
    path = location.removeprefix(DELTA)
    return path if path.startswith("file:") else local_path(spark, path) or path


def name_parts(location: str) -> list[str]:
    """The catalog, schema and name in `table:NAME`, as far as they are given."""
    name = location.removeprefix(TABLE)
    if not re.fullmatch(rf"({_PART})(\.({_PART}))*", name):
        raise InputError(f"{location} is not a table's name. Write table:catalog.schema.name.")
    parts = re.findall(_PART, name)
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in parts]


def full_name(spark: SparkSession, location: str) -> list[str]:
    parts = name_parts(location)
    current = [spark.catalog.currentCatalog(), spark.catalog.currentDatabase()]
    return [part.lower() for part in current[: max(0, 3 - len(parts))] + parts]


def sql_name(parts: list[str]) -> str:
    return ".".join(map(backticked, parts))


def is_ours(spark: SparkSession, parts: list[str]) -> bool:
    properties = spark.sql(f"SHOW TBLPROPERTIES {sql_name(parts)}")
    return not properties.where(F.col("key") == RECORD_PROPERTY).isEmpty()


def check_schema_exists(spark: SparkSession, parts: list[str], location: str) -> None:
    try:
        spark.sql(f"DESCRIBE NAMESPACE {sql_name(parts[:-1])}").collect()
    except AnalysisException as error:
        raise InputError(f"Cannot write {location}: {first_line(error)}") from None


def replace_table(frame: DataFrame, parts: list[str], record: str) -> None:
    """Replace a table in one commit where its catalog can, and otherwise by renaming."""
    spark = frame.sparkSession
    is_builtin = parts[0] == "spark_catalog"
    if is_builtin and not has_delta(spark):
        _swap_in(frame, parts, record)
        return
    writer = frame.writeTo(sql_name(parts)).tableProperty(RECORD_PROPERTY, record)
    if is_builtin or parts[0] == "delta":
        writer = writer.using("delta")
    if has_delta(spark) and any(re.search(r"[ ,;{}()\n\t=]", name) for name in frame.columns):
        writer = writer.tableProperty("delta.columnMapping.mode", "name")
    writer.createOrReplace()


def _swap_in(frame: DataFrame, parts: list[str], record: str) -> None:
    """Spark's own catalog would drop the old table before it has computed the new one."""
    spark = frame.sparkSession
    name, staged = sql_name(parts[1:]), sql_name([parts[1], f"{parts[2]}_{uuid4().hex[:8]}"])
    try:
        frame.writeTo(staged).using("parquet").tableProperty(RECORD_PROPERTY, record).create()
    except BaseException:
        spark.sql(f"DROP TABLE IF EXISTS {staged}")
        raise
    spark.sql(f"DROP TABLE IF EXISTS {name}")
    spark.sql(f"ALTER TABLE {staged} RENAME TO {name}")
