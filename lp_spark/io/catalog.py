"""Delta tables and catalog tables: their names, and what a session needs to reach them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import pyspark
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from lp_spark.errors import InputError
from lp_spark.io.names import backticked, is_expanded
from lp_spark.io.places import Location, local_path
from lp_spark.io.sources import first_line

DELTA, TABLE = "delta:", "table:"

_DELTA_JARS = {
    "3.5": "io.delta:delta-spark_2.12:3.3.2",
    "4.0": "io.delta:delta-spark_2.13:4.0.1",
    "4.1": "io.delta:delta-spark_4.1_2.13:4.1.0",
    "4.2": "io.delta:delta-spark_4.2_2.13:4.4.1",
    "4.3": "io.delta:delta-spark_4.3_2.13:4.5.0",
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
            "Start Spark with Delta's jar, SQL extension and catalog. The embedded Spark does "
            "that for a location that starts with delta:."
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
    if odd := next(filter(is_expanded, parts), None):
        raise InputError(f"Spark SQL would expand the ${{...}} in {odd!r}. Choose another name.")
    return ".".join(map(backticked, parts))


def details(spark: SparkSession, parts: list[str]) -> dict[str, str]:
    """Such as `Provider`, `Location` and `Type`."""
    rows = [row[:2] for row in spark.sql(f"DESCRIBE EXTENDED {sql_name(parts)}").collect()]
    headings = [at for at, (name, _) in enumerate(rows) if name.startswith("# Detailed")]
    return dict(rows[headings[0] :] if headings else [])


def check_schema_exists(spark: SparkSession, parts: list[str], location: str) -> None:
    try:
        spark.sql(f"DESCRIBE NAMESPACE {sql_name(parts[:-1])}").collect()
    except AnalysisException as error:
        raise InputError(f"Cannot write {location}: {first_line(error)}") from None
