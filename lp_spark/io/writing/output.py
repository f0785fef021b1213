"""A result table's destination: checked before the work, and written whole or not at all."""

import csv
import gzip
import io
import os
import re
from collections.abc import Callable, Sequence

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.errors import InputError
from lp_spark.io import catalog
from lp_spark.io.names import quoted
from lp_spark.io.places import Location, Place, place_at
from lp_spark.io.sources import DELTA_LOG, RECORD_SUFFIX, input_files
from lp_spark.io.text.formulas import as_text, as_text_column
from lp_spark.io.writing import tables
from lp_spark.io.writing.folders import RECORD_NAME, FolderOutput
from lp_spark.io.writing.inputs import Input, spare_tables
from lp_spark.io.writing.records import (
    NOT_WRITTEN,
    Record,
    fingerprint,
    is_as_written,
    not_ours,
    record_text,
    written_by_us,
)
from lp_spark.io.writing.staging import (
    check_destination,
    hidden_name,
    move_in,
    recover,
    staging_beside,
)

_TEXT_SEPARATORS = {".csv": ",", ".csv.gz": ",", ".tsv": "\t", ".tsv.gz": "\t"}


class Output:
    """One CSV or TSV file, a Parquet folder, `delta:PATH` or `table:NAME`."""

    def __init__(
        self,
        spark: SparkSession,
        location: Location,
        overwrite: bool = False,
        inputs: Sequence[Input] = (),
    ) -> None:
        self.location = os.fspath(location)
        self.is_table = self.location.startswith((catalog.DELTA, catalog.TABLE))
        self.is_text = _writer_for(self.location) is _TextFile
        self._writer = _writer_for(self.location)(spark, self.location, overwrite, inputs)

    def write(self, frame: DataFrame, record: Callable[[], Record] = dict) -> None:
        """Write the rows, then the run record. A catalog table gets both in one commit."""
        self._writer.write(frame, record)


def _extension(location: str) -> str:
    name = location.rpartition("/")[2].lower()
    match = re.search(r"(?<=.)\.[a-z][a-z0-9]*(\.gz)?$", name)
    return match[0] if match else ""


def _writer_for(location: str) -> "type[_TextFile | _ParquetFolder | _DeltaFolder | _CatalogTable]":
    if location.startswith(catalog.TABLE):
        return _CatalogTable
    if location.startswith(catalog.DELTA):
        return _DeltaFolder
    extension = _extension(location)
    if extension in _TEXT_SEPARATORS:
        return _TextFile
    if extension in ("", ".parquet"):
        return _ParquetFolder
    raise InputError(
        f"Cannot write {location}: {extension} is not a format that lp-spark writes. End the name "
        "in .csv, .tsv or .csv.gz, or leave the extension out for a Parquet folder."
    )


class _TextFile:
    def __init__(
        self, spark: SparkSession, location: str, overwrite: bool, inputs: Sequence[Input]
    ) -> None:
        self._place = place = place_at(spark, location)
        self._record = place.parent / (place.name + RECORD_SUFFIX)
        # The new record waits here while the file moves in, so a crash leaves one that matches.
        self._next_record = place.parent / f"{hidden_name(self._record)}.next"
        self._sep = _TEXT_SEPARATORS[_extension(location)]
        self._is_packed = location.lower().endswith(".gz")
        self._location, self._overwrite = location, overwrite
        check_destination(spark, place, inputs)
        recover(place)
        if self._is_as_in(self._next_record):
            move_in(self._next_record, self._record)
        self._check_replaceable()

    def _check_replaceable(self) -> None:
        place, record = self._place, self._record
        if self._overwrite:
            return
        if record.exists() and not written_by_us(record):
            raise not_ours(record.path)
        if place.exists() and (place.is_folder() or place.size()) and not self._is_as_in(record):
            changed = "it is not the file that lp-spark last wrote there"
            raise not_ours(self._location, changed if record.exists() else NOT_WRITTEN)

    def _is_as_in(self, record: Place) -> bool:
        place, written = self._place, written_by_us(record)
        is_file = bool(written) and place.exists() and not place.is_folder()
        return is_file and is_as_written(place, record, written.get("file"))

    def write(self, frame: DataFrame, record: Callable[[], Record]) -> None:
        line = io.StringIO()
        columns = map(as_text, frame.columns)
        csv.writer(line, delimiter=self._sep, lineterminator="\n").writerow(columns)
        header = line.getvalue()
        with staging_beside(self._place) as staging:
            # Tasks write parts side by side; joining them in order keeps the frame's order.
            parts = staging / "parts"
            frame.select(*map(_as_cell, frame.schema)).write.csv(
                str(parts),
                sep=self._sep,
                escape='"',
                header=False,
                ignoreLeadingWhiteSpace=False,
                ignoreTrailingWhiteSpace=False,
                compression="gzip" if self._is_packed else "none",
            )
            # Spark's listing leaves out the parts of failed attempts, which Databricks keeps.
            listing = frame.sparkSession.read.load(parts.pattern, "binaryFile")
            names = [file.rpartition("/")[2] for file in input_files(listing)]
            names.sort(key=lambda name: (int(name.split("-")[1]), name))
            start = gzip.compress(header.encode()) if self._is_packed else header.encode()
            joined = staging / "whole"
            joined.write(start, [parts / name for name in names])
            (staging / "record").write_text(record_text(record(), file=fingerprint(joined)))
            self._check_replaceable()
            move_in(staging / "record", self._next_record)
            move_in(joined, self._place)
            move_in(self._next_record, self._record)


def _as_cell(field: T.StructField) -> Column:
    column = quoted(field.name)
    if isinstance(field.dataType, T.ArrayType | T.MapType | T.StructType):
        return F.to_json(column).alias(field.name)
    if isinstance(field.dataType, T.StringType):
        return as_text_column(column).alias(field.name)
    if isinstance(field.dataType, T.BinaryType):
        return F.hex(column).alias(field.name)
    return column.cast("string") if isinstance(field.dataType, T.NullType) else column


class _ParquetFolder:
    def __init__(
        self, spark: SparkSession, location: str, overwrite: bool, inputs: Sequence[Input]
    ) -> None:
        self._folder = FolderOutput(spark, location, overwrite, inputs, kind="table")

    def write(self, frame: DataFrame, record: Callable[[], Record]) -> None:
        with self._folder as folder:
            frame.write.parquet(folder.path(), mode="append")
            folder.record = record()


class _DeltaFolder:
    def __init__(
        self, spark: SparkSession, location: str, overwrite: bool, inputs: Sequence[Input]
    ) -> None:
        catalog.require_delta(spark, location)
        path = catalog.delta_path(spark, location)
        self._place = place = place_at(spark, path)
        self._parts = ["delta", str(place)]
        check_destination(spark, place, inputs)
        catalog.sql_name(self._parts)  # refuses a path that SQL would not take as it is
        if (place / DELTA_LOG).exists():
            if not overwrite and (objection := tables.objection(spark, self._parts)):
                raise not_ours(location, objection)
        elif place.exists() and (not place.is_folder() or place.names()):
            raise InputError(f"{path} exists and is not a Delta table. Choose another place.")

    def write(self, frame: DataFrame, record: Callable[[], Record]) -> None:
        tables.replace_table(frame, self._parts, RECORD_NAME)
        (self._place / RECORD_NAME).write_text(record_text(record(), kind="Delta table"))


class _CatalogTable:
    def __init__(
        self, spark: SparkSession, location: str, overwrite: bool, inputs: Sequence[Input]
    ) -> None:
        self._parts = parts = catalog.full_name(spark, location)
        catalog.check_schema_exists(spark, parts, location)
        tables.recover(spark, parts)
        if not spark.catalog.tableExists(catalog.sql_name(parts)):
            return
        spare_tables(spark, parts, inputs)
        if "VIEW" in catalog.details(spark, parts).get("Type", ""):
            raise InputError(f"{location} is a view, and no table. Choose another name.")
        if not overwrite and (objection := tables.objection(spark, parts)):
            raise not_ours(location, objection)

    def write(self, frame: DataFrame, record: Callable[[], Record]) -> None:
        tables.replace_table(frame, self._parts, record_text(record(), kind="table"))
