"""What all outputs share: they spare the inputs, and are built aside and then moved in."""

import atexit
import os
import re
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from lp_spark.errors import InputError
from lp_spark.io.places import LocalPlace, Place, escaped, is_one_machine
from lp_spark.io.writing.inputs import Input, spare_inputs


def check_destination(spark: SparkSession, place: Place, inputs: Sequence[Input]) -> None:
    spare_inputs(spark, place, inputs)
    if isinstance(place, LocalPlace):
        if Path.cwd().is_relative_to(place.file) or Path.home().is_relative_to(place.file):
            raise InputError(f"The output would replace all of {place}. Name a folder inside it.")
        folder = next(parent for parent in place.file.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write {place}: {folder} is not a folder that we may write.")
        if not is_one_machine(spark):
            _check_shared(spark, place, folder)


def _check_shared(spark: SparkSession, place: LocalPlace, folder: Path) -> None:
    """Executors that write to disks of their own would leave an empty result, without an error."""
    with tempfile.NamedTemporaryFile("w", dir=folder, prefix="lp-spark-probe-") as probe:
        Path(probe.name).chmod(0o644)
        Path(probe.name).write_text("seen")
        try:
            scheme = str(place).removesuffix(place.path)
            seen = spark.read.text(scheme + escaped(probe.name)).count()
        except (PySparkException, Py4JJavaError):
            seen = 0
    if not seen:
        raise InputError(
            f"Spark's executors do not see this machine's {folder}, so they cannot write {place}. "
            "Choose shared storage or table:NAME."
        )


def hidden_folder_beside(place: Place, private: bool = False) -> Place:
    """A new folder. If this process dies before it removes it, the next one here will."""
    place.parent.make_folder()
    _remove_abandoned(place)
    owner = f"{_process_table()}-{os.getpid()}-{uuid4().hex[:6]}"
    folder = place.parent / f"{hidden_name(place)}.partial-{owner}"
    folder.make_folder(private)
    return folder


@cache
def temporary_folder(parent: str) -> Path:
    """A private folder on this machine that goes when this process ends, or after it is killed."""
    folder = hidden_folder_beside(LocalPlace(parent) / "lp-spark", private=True)
    atexit.register(shutil.rmtree, folder.path, ignore_errors=True)
    return Path(folder.path)


@contextmanager
def staging_beside(place: Place) -> Iterator[Place]:
    """A hidden folder on the same file system, which is gone afterwards."""
    staging = hidden_folder_beside(place)
    try:
        yield staging
    finally:
        staging.remove()


def _remove_abandoned(place: Place) -> None:
    """Clear up after killed runs. A run that may be alive is left alone."""
    pattern = rf"{re.escape(hidden_name(place))}\.partial-{_process_table()}-(\d+)-\w+"
    for name in place.parent.names():
        if (match := re.fullmatch(pattern, name)) and not _is_alive(int(match[1])):
            with suppress(OSError):  # another user's, or another run is removing it
                (place.parent / name).remove()


def _is_alive(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


@cache
def _process_table() -> str:
    """Where process ids mean what they do here. Containers may share a host name, and not that."""
    parts = [socket.gethostname()]
    with suppress(OSError):  # only Linux has these
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return f"{zlib.crc32(' '.join(parts).encode()):08x}"


def hidden_name(place: Place) -> str:
    """With room for an ending, and without the signs that Spark cannot take in a path."""
    if len(place.name.encode()) < 200 and not re.search(r"[:*?\[\]{}\\]", place.name):
        return f".{place.name}"
    return f".{zlib.crc32(place.name.encode()):08x}"


def _set_aside(place: Place) -> Place:
    return place.parent / f"{hidden_name(place)}.previous"


def move_in(new: Place, place: Place) -> None:
    """Put `new` in its place. Where that takes two renames, `recover` mends a crash between."""
    is_one_step = isinstance(place, LocalPlace) and not (place.is_folder() or new.is_folder())
    if is_one_step or not place.exists():
        new.move_to(place)
        return
    previous = _set_aside(place)
    previous.remove()
    place.move_to(previous)
    try:
        new.move_to(place)
    finally:
        recover(place)
    previous.remove()


def recover(place: Place) -> None:
    if not place.exists() and (previous := _set_aside(place)).exists():
        previous.move_to(place)
