"""Replacing a Delta table or a catalog table, and telling whether it is ours to replace."""

import re
from contextlib import suppress
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameWriterV2, SparkSession
from pyspark.sql import functions as F

from lp_spark.io.catalog import details, has_delta, sql_name
from lp_spark.io.names import quoted
from lp_spark.io.writing.records import NOT_WRITTEN

RECORD, CHECKSUM = "lp_spark.run", "lp_spark.checksum"
"""Table properties: the run record or its name, and the checksum of the rows that the run wrote."""

_BUILT_IN = "spark_catalog"
_TRANSACTIONAL = ("delta", "iceberg")


def objection(spark: SparkSession, parts: list[str]) -> str | None:
    """Why an existing table is not ours."""
    properties = _our_properties(spark, parts)
    if RECORD not in properties:
        return NOT_WRITTEN
    if parts[0] == _BUILT_IN:
        spark.catalog.refreshTable(sql_name(parts))  # another session may have added files
    rows = spark.read.table(sql_name(parts))
    if CHECKSUM in properties and properties[CHECKSUM] != _checksum(rows):
        return "its rows were changed after lp-spark wrote them"
    return None


def replace_table(frame: DataFrame, parts: list[str], record: str) -> None:
    """In one commit where the table's format can, and otherwise by renaming."""
    spark, properties = frame.sparkSession, {RECORD: record, CHECKSUM: _checksum(frame)}
    provider = _provider(spark, parts)
    if parts[0] == _BUILT_IN and provider not in _TRANSACTIONAL:
        _swap_in(frame, parts[1:], properties)
        return
    has_odd_name = any(re.search(r"[ ,;{}()\n\t=]", name) for name in frame.columns)
    if has_odd_name and provider != "iceberg" and has_delta(spark):
        properties["delta.columnMapping.mode"] = "name"
    _writer(frame, parts, provider, properties).createOrReplace()


def recover(spark: SparkSession, parts: list[str]) -> None:
    """Put back a table that a failed run had set aside."""
    previous = _set_aside(parts[1:])
    if parts[0] == _BUILT_IN and _exists(spark, previous) and not _exists(spark, parts):
        _move(spark, previous, parts[1:])


def _provider(spark: SparkSession, parts: list[str]) -> str | None:
    """A Delta or Iceberg table keeps its format. Any other takes the catalog's own."""
    if parts[0] == "delta":
        return "delta"
    present = details(spark, parts).get("Provider", "").lower() if _exists(spark, parts) else None
    if present in _TRANSACTIONAL:
        return present
    if parts[0] != _BUILT_IN:
        return None
    if "iceberg" in (spark.conf.get(f"spark.sql.catalog.{_BUILT_IN}", None) or "").lower():
        return None if present else "iceberg"
    return "delta" if has_delta(spark) else None


def _swap_in(frame: DataFrame, parts: list[str], properties: dict[str, str]) -> None:
    """Spark's own catalog would drop the old table before it has computed the new one."""
    spark, previous = frame.sparkSession, _set_aside(parts)
    staged = [parts[0], f"{parts[1]}_{uuid4().hex[:8]}"]
    try:
        _writer(frame, staged, "parquet", properties).create()
        if _exists(spark, parts):
            _drop(spark, previous)
            _move(spark, parts, previous)
        try:
            _move(spark, staged, parts)
        finally:
            recover(spark, [_BUILT_IN, *parts])
        _drop(spark, previous)
    finally:
        _drop(spark, staged)


def _move(spark: SparkSession, old: list[str], new: list[str]) -> None:
    """By copying, where the catalog cannot rename, as AWS Glue's cannot."""
    with suppress(PySparkException, Py4JJavaError):
        spark.sql(f"ALTER TABLE {sql_name(old)} RENAME TO {sql_name(new)}")
        return
    provider = details(spark, old).get("Provider", "parquet")
    _writer(spark.read.table(sql_name(old)), new, provider, _our_properties(spark, old)).create()
    _drop(spark, old)


def _writer(
    frame: DataFrame, parts: list[str], provider: str | None, properties: dict[str, str]
) -> DataFrameWriterV2:
    writer = frame.writeTo(sql_name(parts))
    for key, value in properties.items():
        writer = writer.tableProperty(key, value)
    return writer.using(provider) if provider else writer


def _drop(spark: SparkSession, parts: list[str]) -> None:
    spark.sql(f"DROP TABLE IF EXISTS {sql_name(parts)}")


def _exists(spark: SparkSession, parts: list[str]) -> bool:
    return spark.catalog.tableExists(sql_name(parts))


def _set_aside(parts: list[str]) -> list[str]:
    return [*parts[:-1], f"{parts[-1]}_lp_spark_previous"]


def _our_properties(spark: SparkSession, parts: list[str]) -> dict[str, str]:
    rows = spark.sql(f"SHOW TBLPROPERTIES {sql_name(parts)}").collect()
    return {key: value for key, value in rows if key in (RECORD, CHECKSUM)}


def _checksum(rows: DataFrame) -> str:
    """The same for the same rows, in any order. Spark cannot hash maps and variants."""
    hashed = [
        quoted(each.name)
        for each in rows.schema
        if not re.search(r"\b(map<|variant)", each.dataType.simpleString())
    ]
    hashes = F.xxhash64(F.lit(len(rows.columns)), *hashed).cast("decimal(20, 0)")
    count, total = rows.agg(F.count("*"), F.sum(hashes)).collect()[0]
    return f"{count}:{total or 0}"
