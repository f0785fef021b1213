"""The one place where intermediate data is kept and freed."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io import Place, Scratch, has_jvm, is_one_machine, place_at, temporary_folder

RECENT_CALLS = 3


@dataclass(eq=False)
class _Kept:
    frame: DataFrame
    release: Callable[[], object]
    call: int
    store: Path | None = None
    rdd: Any = None
    """What computed it, on classic Spark."""


class Storage:
    """Keeps frames in Spark's cache, or under `scratch` where caching is forbidden."""

    def __init__(self, scratch: str | None = None) -> None:
        self.scratch = Scratch(scratch) if scratch else None
        self._kept: list[_Kept] = []
        self._stores: list[Path] = []
        self._call = 0

    def store(self, spark: SparkSession) -> Path | None:
        """A folder for the large columns of a frame that is about to be kept, on one machine."""
        if self.scratch or not is_one_machine(spark):
            return None
        from pyspark import SparkFiles  # a Connect client has none

        folder = temporary_folder(str(Path(SparkFiles.getRootDirectory()).parents[1]))
        self._stores.append(Path(tempfile.mkdtemp(prefix="store-", dir=folder)))
        return self._stores[-1]

    @contextmanager
    def shared_folder(self, spark: SparkSession) -> Iterator[Place]:
        """For Spark to write to and read back. Without scratch, it is a temporary one's path."""
        if self.scratch and not self.scratch.holds_tables:
            folder = self.scratch.new_place(spark)
        else:
            folder = place_at(spark, Path(tempfile.gettempdir()) / f"lp-spark-{uuid4().hex}")
        try:
            yield folder
        finally:
            folder.remove()

    def keep(self, frame: DataFrame, store: Path | None = None) -> DataFrame:
        """The same rows, computed once. A lost executor's share is rebuilt or read again."""
        kept, release = self.scratch.write(frame) if self.scratch else _cached(frame)
        if self.scratch and "file" in kept.columns:  # what is stored there may name no local file
            kept = kept.withColumn("file", F.lit(None).cast("string"))
        self._kept.append(_Kept(kept, release, self._call, store))
        return kept

    def keep_as_read(
        self, frame: DataFrame, store: Path | None = None, lasting: bool = False
    ) -> DataFrame:
        """`keep`, under a plan of its own. Plans then stay short, and Spark does not refresh the
        rows when it writes to a table that they came from.

        On one machine, `lasting` rows stay for as long as any frame uses them. They could not be
        computed again, since the shuffles on the way hold the addresses of stored columns.
        """
        spark = frame.sparkSession
        if self.scratch:
            return self.keep(frame)
        if lasting and is_one_machine(spark):
            return frame.localCheckpoint()
        if has_jvm(spark):
            # Unlike a checkpoint, this cuts only the plan: a lost partition can still be rebuilt.
            rdd, session = frame._jdf.queryExecution().toRdd(), spark._jsparkSession
            plan = session.internalCreateDataFrame(rdd, frame._jdf.schema(), False)
            kept = self.keep(DataFrame(plan, spark), store)
            self._kept[-1].rdd = rdd
            return kept
        kept = self.keep(frame)
        if int(spark.version.split(".")[0]) < 4:  # Connect 3.5 has no checkpoints
            return kept
        detached = kept.localCheckpoint()
        self.free(kept)
        return detached

    def drop_shuffles(self, frame: DataFrame) -> None:
        """Free the disk that computing it took, and the addresses there, which will go stale.

        Call it while its inputs are still kept.
        """
        for kept in self._of(frame):
            if kept.rdd is not None:
                kept.rdd.cleanShuffleDependencies(False)

    def free(self, frame: DataFrame) -> None:
        """In scratch the rows are then gone, so keep whatever is made from them first."""
        for kept in self._of(frame):
            kept.release()
            if kept.store:
                shutil.rmtree(kept.store, ignore_errors=True)
            self._kept.remove(kept)

    def begin_call(self) -> None:
        """Free what all but the latest calls cached. Their results can be rebuilt."""
        self._call += 1
        calls = sorted({kept.call for kept in self._kept if kept.call})
        for kept in [each for each in self._kept if each.call in calls[:-RECENT_CALLS]]:
            if not self.scratch:
                self.free(kept.frame)

    def close(self) -> None:
        for kept in self._kept[::-1]:
            self.free(kept.frame)
        if self.scratch:
            self.scratch.close()
        for store in self._stores:
            shutil.rmtree(store, ignore_errors=True)
        self._stores, self._call = [], 0

    def _of(self, frame: DataFrame) -> list[_Kept]:
        return [kept for kept in self._kept if kept.frame is frame]


def _cached(frame: DataFrame) -> tuple[DataFrame, Callable[[], object]]:
    try:
        cached = frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
    except PySparkException as error:
        if "NOT_SUPPORTED_WITH_SERVERLESS" not in str(error):
            raise
        raise InputError(
            "This compute forbids caching. Add --scratch (in Python, scratch=) with a folder, such "
            "as /Volumes/main/default/scratch, or a schema, such as table:main.default."
        ) from error
    return cached, lambda: cached.unpersist(blocking=True)
