"""Run records. An output is ours to replace only while it is what its record says was written."""

import json
import re
from collections.abc import Mapping
from typing import Any

from lp_spark.errors import InputError
from lp_spark.io.places import Location, Place

Record = Mapping[str, Any]

NOT_WRITTEN = "lp-spark did not write it"
_SECONDS_TO_COMMIT = 60
# What file systems and Databricks add by themselves.
_INCIDENTAL = re.compile(r"(.*/)?(\.DS_Store|\.[^/]*\.crc|_(committed|started)_[^/]*)")


def record_text(record: Record, **output: Any) -> str:
    return json.dumps({**record, "written": {"by": "lp-spark", **output}}, indent=2, default=str)


def written_by_us(record: Place) -> dict[str, Any]:
    """What a run record says that its run wrote; nothing if it is not a record of ours."""
    try:
        written = json.loads(record.read_text())["written"] if record.exists() else {}
        return written if written.get("by") == "lp-spark" else {}
    except (ValueError, LookupError, TypeError, AttributeError, IsADirectoryError):
        return {}


def not_ours(location: Location, detail: str = NOT_WRITTEN) -> InputError:
    return InputError(
        f"{location} already exists, and {detail}. Choose another place, or add --overwrite."
    )


def fingerprint(file: Place) -> str:
    """Spark gives each Parquet part a name of its own, so there the size is enough."""
    is_part = file.name.startswith("part-") and file.name.endswith(".parquet")
    return f"{file.size()} bytes" + ("" if is_part else f", sha256 {file.sha256()}")


def contents(folder: Place) -> dict[str, Place]:
    return {path: file for path, file in folder.files() if not _INCIDENTAL.fullmatch(path)}


def is_as_written(file: Place, record: Place, written: str | None) -> bool:
    """A record without fingerprints vouches for the files that were written just before it."""
    if written:
        return fingerprint(file) == written
    age, is_inside = record.modified() - file.modified(), record.name.startswith("_")
    return age >= 0 and (age < _SECONDS_TO_COMMIT or is_inside)
