"""From a location to a table."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io.catalog import (
    DELTA,
    TABLE,
    delta_path,
    full_name,
    name_parts,
    require_delta,
    sql_name,
)
from lp_spark.io.names import quoted
from lp_spark.io.places import Location, is_manageable, place_at
from lp_spark.io.sources import DELTA_LOG, Source, find_source, first_line, holds, place_of_line
from lp_spark.io.table import Table
from lp_spark.io.text.delimited import read_delimited
from lp_spark.io.text.layout import TextOptions

_EXTENSIONS = {"parquet": "parquet", "pq": "parquet", "orc": "orc"} | dict.fromkeys(
    ("json", "jsonl", "ndjson"), "json"
)
_CORRUPT = "_lp_corrupt"


def read_table(
    spark: SparkSession,
    location: Location,
    options: TextOptions = TextOptions(),  # noqa: B008 (frozen)
    named: Sequence[str | int | None] = (),
) -> Table:
    """Open a path, URI, glob, `delta:PATH` or `table:NAME`.

    `named` are the columns that the user asked for. They help to recognise a text file's header.
    """
    name = os.fspath(location)
    try:
        if name.startswith(TABLE):
            return _analysed(spark.read.table(sql_name(name_parts(name))), name, "catalog table")
        # Read as plain Parquet, a Delta table would bring back its deleted rows.
        if name.startswith(DELTA) or holds(spark, name, DELTA_LOG):
            require_delta(spark, name)
            return _analysed(spark.read.load(delta_path(spark, name), "delta"), name, "Delta")
        source = find_source(spark, name)
        kind = _format_of(source)
        if kind == "text":
            table = read_delimited(source, options, [n for n in named if isinstance(n, str)])
        elif kind == "json":
            table = _analysed(_read_json(source), name, "JSON")
        else:
            frame = source.load(lambda paths: spark.read.load(paths, kind))
            table = _analysed(frame, name, {"parquet": "Parquet", "orc": "ORC"}[kind])
        return replace(table, sizes=source.sizes)
    except (PySparkException, Py4JJavaError) as error:
        remedy = "Check that it exists and is whole."
        if "NANOS" in str(error):
            remedy = "Start Spark with spark.sql.legacy.parquet.nanosAsLong=true."
        raise InputError(f"Cannot read {name}: {first_line(error)} {remedy}") from error


def canonical(spark: SparkSession, location: Location) -> str:
    """One spelling for all those of a location."""
    name = os.fspath(location).removeprefix(DELTA)
    if name.startswith(TABLE):
        return TABLE + sql_name(full_name(spark, name))
    return place_at(spark, name).resolved() if is_manageable(spark, name) else name


def _analysed(frame: DataFrame, name: str, note: str) -> Table:
    if not frame.columns:
        raise InputError(f"{name} is empty: it has no columns. Check the job that writes it.")
    return Table(frame, name, notes=(note,))


def _format_of(source: Source) -> str:
    def by_extension(file: str) -> str:
        extension = re.sub(r"\.(gz|bz2)$", "", file.lower()).rpartition(".")[2]
        return _EXTENSIONS.get(extension, "text")

    first = source.files[0]
    kind = by_extension(first)
    if other := next((file for file in source.files if by_extension(file) != kind), None):
        raise InputError(
            f"{source.name} mixes formats: {first} and {other}. Choose the files with a glob."
        )
    if kind != "text":
        return kind
    head = source.head(first)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{first} is a workbook or a zip archive. Save its table as CSV.")
    if head.startswith(b"\x1f\x8b"):
        raise InputError(f"{first} is compressed with gzip. Give it a name that ends in .gz.")
    if re.match(rb"PAR1\x15|ORC[\x00-\x1f]", head):
        return "parquet" if head.startswith(b"PAR1") else "orc"
    return "json" if re.match(rb'\s*\{\s*"[^"]*"\s*:', head) else "text"


def _read_json(source: Source) -> DataFrame:
    head = source.head(source.files[0]).decode("utf-8-sig", "replace").lstrip()
    read = source.spark.read.json
    frame = source.load(
        partial(read, multiLine=head.startswith("["), columnNameOfCorruptRecord=_CORRUPT)
    )
    if _CORRUPT in frame.columns:
        place = source.name
        if len(frame.columns) > 1:
            marked = frame.select("*", F.col("_metadata.file_path").alias("_lp_file"))
            row = marked.where(F.col(_CORRUPT).isNotNull()).take(1)[0]
            place = place_of_line(row["_lp_file"], row[_CORRUPT])
        raise InputError(f"{place}: this is not JSON Lines. Write one whole object on each line.")
    # Spark sorts the keys, but positions and "the first two columns" mean the file's order.
    order = {name: head.find(json.dumps(name, ensure_ascii=False)) for name in frame.columns}
    return frame.select(*map(quoted, sorted(order, key=lambda name: order[name] % 2**31)))
