"""A folder that appears whole or not at all: a model, a report or a Parquet table."""

from collections.abc import Sequence
from contextlib import ExitStack
from types import TracebackType

from pyspark.sql import SparkSession

from lp_spark.errors import InputError
from lp_spark.io.catalog import DELTA, TABLE
from lp_spark.io.places import Location, Place, place_at
from lp_spark.io.writing.inputs import Input
from lp_spark.io.writing.records import (
    Record,
    contents,
    fingerprint,
    is_as_written,
    not_ours,
    record_text,
    written_by_us,
)
from lp_spark.io.writing.staging import check_destination, move_in, recover, staging_beside

RECORD_NAME = "_run.json"  # Spark and pyarrow skip names that start with an underscore


class FolderOutput:
    """Checks the destination when built. A `with` block fills it, and commits unless it raises.

    A rerun replaces only a folder of the same `kind`, so a ranking never takes a model's place.

        with FolderOutput(spark, "models/friends", kind="model") as folder:
            folder.write_text("model.json", text)
            pipeline.save(folder.path("pipeline"))
            folder.record = {"seed": 0}
    """

    def __init__(
        self,
        spark: SparkSession,
        location: Location,
        overwrite: bool = False,
        inputs: Sequence[Input] = (),
        kind: str = "folder",
    ) -> None:
        if str(location).startswith((DELTA, TABLE)):
            raise InputError(f"A {kind} cannot be written to {location}. Give a folder's path.")
        self.location = location
        self.record: Record = {}
        self._place = place_at(spark, location)
        self._kind = kind
        self._overwrite = overwrite
        self._cleanup = ExitStack()
        check_destination(spark, self._place, inputs)
        recover(self._place)
        self._check_replaceable()

    def __enter__(self) -> "FolderOutput":
        self._staged: Place = self._cleanup.enter_context(staging_beside(self._place)) / "new"
        self._staged.make_folder()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._cleanup:
            if error is None:
                files = {path: fingerprint(file) for path, file in contents(self._staged).items()}
                self.write_text(RECORD_NAME, record_text(self.record, kind=self._kind, files=files))
                self._check_replaceable()
                move_in(self._staged, self._place)

    def path(self, name: str = "") -> str:
        """Where Spark should write `name` for it to end up in the folder."""
        return str(self._staged / name if name else self._staged)

    def pattern(self, name: str) -> str:
        """Where Spark reads it back."""
        return (self._staged / name).pattern

    def write_text(self, name: str, text: str) -> None:
        (self._staged / name).write_text(text)

    def _check_replaceable(self) -> None:
        place = self._place
        if self._overwrite or not place.exists():
            return
        if not place.is_folder():
            raise not_ours(self.location, "it is a file")
        if not place.names():
            return
        record = place / RECORD_NAME
        written = written_by_us(record)
        if not written:
            raise not_ours(self.location)
        if written.get("kind") != self._kind:
            raise not_ours(self.location, f"it holds a {written.get('kind')}")
        listed = written.get("files", ())
        prints = listed if isinstance(listed, dict) else {}
        for path, file in contents(place).items():
            if path == RECORD_NAME:
                continue
            if path not in listed and path.partition("/")[0] not in listed:
                raise not_ours(self.location, f"lp-spark did not write {path} in it")
            if not is_as_written(file, record, prints.get(path)):
                raise not_ours(self.location, f"{path} was changed after lp-spark wrote it")
