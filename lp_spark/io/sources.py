"""The files behind a location, and their first bytes."""

import bz2
import gzip
import io
import posixpath
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io.places import escaped, has_jvm, is_manageable, local_path, place_at

HEAD_BYTES = 1 << 20
RECORD_SUFFIX = ".run.json"
DELTA_LOG = "_delta_log"
_STREAM_LOG = "_spark_metadata"
# In these tables, only the log knows which of the files are current.
_TABLE_LOGS = {DELTA_LOG: "Delta", ".hoodie": "Hudi"}
_MOST_FOLDERS_PROBED = 200  # of a remote location, where each takes calls over the network
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_REMOTE_HEAD_LINES = 2000
_GLOB = r"(?<!\\)[*?\[{]"


@dataclass(frozen=True)
class Source:
    """A location as Spark's readers take it (`pattern`), and the data files at any depth in it."""

    spark: SparkSession
    name: str
    pattern: str
    files: list[str]
    is_local: bool

    @property
    def file_paths(self) -> list[str]:
        return [self._for_spark(file) for file in self.files]

    @property
    def sizes(self) -> dict[str, int]:
        """Of the files on this machine."""
        return {file: Path(file).stat().st_size for file in self.files if self.is_local}

    def load(self, read: Callable[[list[str]], DataFrame]) -> DataFrame:
        """By the location, so that key=value folders become columns; or else file by file, since
        Spark searches no other folders."""
        with suppress(PySparkException, Py4JJavaError):
            frame = read([self.pattern])
            listed = _plain(frame.inputFiles(), self.is_local)
            has_record = any(file.endswith(RECORD_SUFFIX) for file in listed)
            if _data_files(listed, self.is_local) == self.files and not has_record:
                return frame
        return read(self.file_paths)

    def _for_spark(self, path: str) -> str:
        return "file:" * (self.is_local and self.name.startswith("file:")) + escaped(path)

    def head(self, file: str, size: int = HEAD_BYTES) -> bytes:
        """The start of a file, unpacked."""
        if self.is_local:
            try:
                with _open(file) as stream:
                    return stream.read(size)
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(
                    f"Cannot read {file}: {error}. Check or replace the file."
                ) from None
        if has_jvm(self.spark) and file.lower().endswith((".csv", ".tsv", ".txt")):
            return place_at(self.spark, file).read_bytes(size)
        lines = self.spark.read.text(self._for_spark(file)).select(F.col("value").cast("binary"))
        return b"".join(bytes(row[0]) + b"\n" for row in lines.take(_REMOTE_HEAD_LINES))


def find_source(spark: SparkSession, location: str) -> Source:
    path, scheme = local_path(spark, location), "file:" * location.startswith("file:")
    if path is not None and Path(path).exists():
        pattern = scheme + escaped(path)
        _require_readable(Path(path))
    elif has_jvm(spark):
        pattern = scheme + path if path else _remote_pattern(spark, location)
    else:  # a relative path may be the server's
        pattern = path if path and re.search(_GLOB, path) else location
    if path is not None and Path(path).is_file():
        files, is_local = [path], True
    else:
        listed = _listing(spark, pattern, location)
        is_here = all(Path(file).exists() for file in _plain(listed[:1], is_local=True))
        is_local = path is not None and is_here
        files = _committed(spark, _visible(_plain(listed, is_local), pattern), is_local, location)
    if not (files := _data_files(files, is_local)):
        raise InputError(f"{location} is empty: it holds no data. Check the job that writes it.")
    if odd := next((file for file in files if is_local and ":" in Path(file).name), None):
        raise _has_colon(odd)
    return Source(spark, location, pattern, files, is_local)


def input_files(frame: DataFrame) -> list[str]:
    return _plain(frame.inputFiles(), is_local=False)


def holds(spark: SparkSession, folder: str, name: str) -> bool:
    with suppress(PySparkException, Py4JJavaError, OSError):  # it is absent, or not ours to see
        if is_manageable(spark, folder):
            return (place_at(spark, folder) / name).exists()
        return bool(spark.read.load(f"{escaped(folder)}/{name}/*", "binaryFile").inputFiles())
    return False


def _remote_pattern(spark: SparkSession, location: str) -> str:
    place = place_at(spark, location)
    is_literal = re.search(_GLOB, location) and holds(spark, str(place.parent), place.name)
    return place.pattern if is_literal else str(place)


def _require_readable(path: Path) -> None:
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a pipe or a device. Save its contents to a file first.")
    if path.is_file() and path.name.startswith(("_", ".")):
        raise InputError(f"Spark skips files whose names start with _ or a dot. Rename {path}.")


def _listing(spark: SparkSession, pattern: str, location: str) -> list[str]:
    """Only Spark's own listing hides what a stream, or a job on Databricks, has not committed."""
    try:
        return spark.read.load(pattern, "binaryFile", recursiveFileLookup=True).inputFiles()
    except (PySparkException, Py4JJavaError) as error:
        if "Relative path in absolute URI" in str(error):
            raise _has_colon(location) from None
        if "PATH_NOT_FOUND" in str(error):
            raise InputError(f"There is no file or folder {location}. Check the path.") from None
        raise InputError(f"Cannot read {location}: {first_line(error)}") from None


def _has_colon(path: str) -> InputError:
    return InputError(f"Spark cannot read {path}, as a name there holds a colon. Rename it.")


def _plain(uris: list[str], is_local: bool) -> list[str]:
    return [unquote(re.sub("^file:/*", "/", uri) if is_local else uri) for uri in uris]


def _visible(files: list[str], pattern: str) -> list[str]:
    """A glob also matches hidden folders, such as those that a running job writes into."""
    steps = _steps(pattern)
    given = next((at for at, step in enumerate(steps) if re.search(_GLOB, step)), len(steps))
    return [file for file in files if not any(map(_is_hidden, _steps(file)[given:]))]


def _steps(path: str) -> list[str]:
    below_root = re.sub(r"^\w[\w+.-]*:(//[^/]*|(?=/))", "", path)
    return [step for step in posixpath.normpath(f"/{below_root}").split("/") if step]


def _committed(spark: SparkSession, files: list[str], is_local: bool, location: str) -> list[str]:
    """Spark heeds a folder's log only when it is given that very folder."""
    folders = {folder for each in {*map(posixpath.dirname, files)} for folder in _upwards(each)}
    for folder in sorted(folders, key=len)[: None if is_local else _MOST_FOLDERS_PROBED]:
        named = f"file:{quote(folder)}" if is_local else folder
        for log, kind in _TABLE_LOGS.items():
            if holds(spark, named, log):
                raise InputError(
                    f"{location} takes in files of the {kind} table {folder}, which may hold "
                    "deleted rows. Give the table itself, and choose its rows with --where."
                )
        if holds(spark, named, _STREAM_LOG):
            pattern = "file:" * is_local + escaped(folder)
            kept = set(_plain(_listing(spark, pattern, location), is_local))
            files = [file for file in files if file in kept or not file.startswith(f"{folder}/")]
    return files


def _upwards(folder: str) -> Iterator[str]:
    """A folder and those above it, but for partitions."""
    while _steps(folder):
        if "=" not in posixpath.basename(folder):
            yield folder
        folder = posixpath.dirname(folder)


def _data_files(files: list[str], is_local: bool) -> list[str]:
    shown = (file for file in files if not _is_hidden(posixpath.basename(file)))
    return sorted(file for file in shown if not is_local or Path(file).stat().st_size)


def _is_hidden(name: str) -> bool:
    return (name.startswith(("_", ".")) and "=" not in name) or name.endswith(RECORD_SUFFIX)


def _open(file: str) -> IO[bytes]:
    return _OPENERS.get(Path(file).suffix, open)(file, "rb")


def unpacked(file: str, content: bytes) -> bytes:
    opener = _OPENERS.get(Path(file).suffix)
    return opener(io.BytesIO(content)).read() if opener else content


def place_of_line(file: str, line: str) -> str:
    """Where a line is. Spark does not number lines, so a local file is searched for it."""
    path = local_path(None, file)
    shown = f"({line[:120]!r})"
    if path is None or not Path(path).is_file():
        return f"{unquote(file)}, in the line {shown}"
    wanted = line.partition("\n")[0].strip()
    with _open(path) as stream:
        for number, content in enumerate(stream, start=1):
            if content.decode("utf-8-sig", "replace").strip() == wanted:
                return f"{path}, line {number} {shown}"
    return f"{path}, in the line {shown}"


def first_line(error: Exception) -> str:
    """Spark's message without its plan and stack."""
    cause = re.split(r"\n(?:Caused by)?: [\w.$]+: ", str(error))[-1]
    line = cause.strip().partition("\n")[0]
    return re.sub(r"^\[[A-Z_.]+\] | SQLSTATE.*|; line \d+ pos.*", "", line)
