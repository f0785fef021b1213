"""Failures of a running job that are the input's or the disk's, told in one line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from lp_spark.errors import InputError
from lp_spark.io.sources import first_line

CHANGED = "has changed since it was opened. Close the graph, and make the call again."
_FILE = r"(?:while reading file|cannot be converted in file) (\S+?)\.?\s"
_MISMATCH = r"[Cc]olumn:? \[(.*?)\][.,] (?:Expected|physicalType)"
_NO_ROOM = "No space left on device|Disk quota exceeded|File too large|DiskSpace quota"


@contextmanager
def blaming_files() -> Iterator[None]:
    """Only the start of an input is checked when it is opened."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        text = str(error)
        if changed := re.search(rf"InputError: (.* {re.escape(CHANGED)})", text):
            raise InputError(changed[1]) from None
        if not (found := re.search(_FILE, text)) or lack_of_room(error):
            raise
        file = unquote(re.sub("^file:/*", "/", found[1]))
        if column := re.search(_MISMATCH, text):
            raise InputError(
                f"Column {column[1]!r} has another type in {file} than in the files beside it. "
                "Write all parts with one type."
            ) from error
        if re.search("FileNotFound|FILE_NOT_EXIST", text):
            raise InputError(f"{file} {CHANGED}") from error
        raise InputError(
            f"{file} is damaged, cut short or unreadable: {first_line(error).rstrip('.')}. "
            "Check or replace it."
        ) from error


def lack_of_room(error: BaseException) -> str | None:
    """The system's words, if a disk is full."""
    found = re.search(_NO_ROOM, str(error))
    return found[0] if found else None
