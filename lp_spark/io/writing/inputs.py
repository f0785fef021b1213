"""No output may replace or join what its run reads, however the two are named."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from lp_spark.errors import InputError
from lp_spark.io import catalog
from lp_spark.io.places import Location, Place, has_jvm, is_manageable, local_path, place_at
from lp_spark.io.sources import find_source, input_files

Input = Location | DataFrame

# An input that cannot be opened holds nothing to lose, and is reported when the job reads it.
_UNREADABLE = (InputError, PySparkException, Py4JJavaError)


def spare_inputs(spark: SparkSession, place: Place, inputs: Sequence[Input]) -> None:
    outputs, exists = {place.path, place.resolved()}, place.exists()
    for given in inputs:
        paths = [*_places_named(spark, given), *(_files_read(spark, given) if exists else ())]
        if any(_overlap(output, path) for path in paths for output in outputs):
            raise _is_input(place, given)


def spare_tables(spark: SparkSession, parts: list[str], inputs: Sequence[Input]) -> None:
    """For the catalog table of this full name, which exists."""
    name = re.compile(rf"(?<![\w.]){re.escape('.'.join(parts))}(?![\w.])", re.IGNORECASE)
    for given in filter(_is_table, inputs):
        plan = ""
        with suppress(*_UNREADABLE):  # the plan of a view names the tables that it reads
            table = catalog.sql_name(catalog.name_parts(str(given)))
            plan = spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {table}").collect()[0][0]
        if name.search(plan) or catalog.full_name(spark, str(given)) == parts:
            raise _is_input(catalog.TABLE + ".".join(parts), given)
    folder = catalog.details(spark, parts).get("Location")
    if folder and is_manageable(spark, folder):
        spare_inputs(spark, place_at(spark, folder), inputs)


def _is_input(output: object, given: Input) -> InputError:
    shown = f"the input {given}" if isinstance(given, str | os.PathLike) else "an input"
    return InputError(f"The output {output} would replace or join {shown}. Choose another place.")


def _is_table(given: Input) -> bool:
    return isinstance(given, str) and given.startswith(catalog.TABLE)


def _places_named(spark: SparkSession, given: Input) -> Iterator[str]:
    """The folders, files and globs that an input stands for, as given and with links followed."""
    if not isinstance(given, str | os.PathLike):
        return
    location = os.fspath(given).removeprefix(catalog.DELTA)
    if _is_table(given):
        location = ""
        with suppress(*_UNREADABLE):
            location = catalog.details(spark, catalog.name_parts(str(given))).get("Location", "")
    for each in _without_braces(location) if location else ():
        yield from _spellings(spark, each)


def _files_read(spark: SparkSession, given: Input) -> Iterator[str]:
    files: list[str] = []
    with suppress(*_UNREADABLE):
        if not isinstance(given, str | os.PathLike):
            files = _files_of(given)
        elif _is_table(given):
            files = _files_of(spark.read.table(catalog.sql_name(catalog.name_parts(str(given)))))
        elif os.fspath(given).startswith(catalog.DELTA):  # a clone reads another table's files
            files = input_files(spark.read.load(catalog.delta_path(spark, str(given)), "delta"))
        else:
            source = find_source(spark, os.fspath(given))
            files = [f"file:{file}" if source.is_local else file for file in source.files]
    remote: dict[str, list[str]] = {}
    for file in files:
        if file.startswith("file:"):
            path = re.sub("^file:/*", "/", file)
            yield from (_in_real_folder(path), os.path.realpath(path))
        else:  # one call to the file system for each folder, not for each file
            folder, name = posixpath.split(file)
            remote[folder] = remote.get(folder) or list(_spellings(spark, folder))
            yield from (f"{each}/{name}" for each in remote[folder])


def _files_of(frame: DataFrame) -> list[str]:
    """`inputFiles` does not look behind a cache, where the plan as it was written does."""
    files = input_files(frame)
    if has_jvm(frame.sparkSession):
        leaves = frame._jdf.queryExecution().analyzed().collectLeaves()
        for leaf in map(leaves.apply, range(leaves.size())):
            if leaf.nodeName() == "LogicalRelation":
                with suppress(Py4JError):  # it is no relation of files
                    files += map(unquote, leaf.relation().inputFiles())
    return files


def _spellings(spark: SparkSession, location: str) -> Iterator[str]:
    if path := local_path(spark, location):
        yield _in_real_folder(path)
    if is_manageable(spark, location):
        place = place_at(spark, location)
        yield from (place.path, place.resolved())


def _in_real_folder(path: str) -> str:
    """Where a link itself lies."""
    return os.path.normpath(Path(path).parent.resolve() / Path(path).name)


def _without_braces(pattern: str) -> Iterator[str]:
    """A name may hold braces too, so the pattern itself comes first."""
    yield pattern
    if group := re.search(r"\{([^{}]*)\}", pattern):
        for choice in group[1].split(","):
            yield from _without_braces(pattern[: group.start()] + choice + pattern[group.end() :])


def _overlap(output: str, pattern: str) -> bool:
    """Whether one path is, or is inside, the other. The input may be a glob."""
    own, wanted = output.split("/"), pattern.split("/")
    if len(wanted) > len(own) and not re.search(r"[*?\[]", wanted[len(own)]):
        return own == wanted[: len(own)]  # nothing of that name is ever written into it
    return all(a == b or fnmatchcase(a, b) for a, b in zip(own, wanted, strict=False))
