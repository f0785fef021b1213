"""The one place where intermediate data is kept and freed."""

from collections.abc import Callable
from typing import NamedTuple

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from lp_spark.engine.shelf import Shelf
from lp_spark.errors import InputError
from lp_spark.io import Scratch, has_jvm

RECENT_FRAMES = 4


class _Kept(NamedTuple):
    frame: DataFrame
    release: Callable[[], object]
    shelf: Shelf


class Storage:
    """Keeps frames in Spark's cache, or under `scratch` where caching is forbidden."""

    def __init__(self, scratch: str | None = None) -> None:
        self.scratch = Scratch(scratch) if scratch else None
        self._kept: list[_Kept] = []
        self._pinned = 0

    def shelf(self, spark: SparkSession) -> Shelf:
        """For the large parcels of a frame that is about to be kept."""
        return Shelf() if self.scratch else Shelf.of(spark)

    def keep(self, frame: DataFrame, shelf: Shelf | None = None) -> DataFrame:
        """The same rows, computed once. A lost executor's share is rebuilt or read again."""
        kept, release = self.scratch.write(frame) if self.scratch else _cached(frame)
        self._kept.append(_Kept(kept, release, shelf or Shelf()))
        return kept

    def keep_as_read(self, frame: DataFrame, shelf: Shelf | None = None) -> DataFrame:
        """`keep`, for rows that must outlast changes to the inputs. Spark refreshes every cache
        whose plan reads a table that it writes to."""
        spark = frame.sparkSession
        if self.scratch:
            return self.keep(frame, shelf)
        if has_jvm(spark):
            return self.keep(as_new_plan(frame), shelf)
        kept = self.keep(frame, shelf)
        if int(spark.version.split(".")[0]) < 4:  # Connect 3.5 has no checkpoints
            return kept
        detached = kept.localCheckpoint()
        self.free(kept)
        return detached

    def whole_parcels(self, kept: DataFrame) -> DataFrame:
        """With each parcel in one partition. A file in scratch may be read in several."""
        return kept.repartition("key") if self.scratch else kept

    def free(self, frame: DataFrame) -> None:
        """In scratch the rows are then gone, so keep whatever is made from them first."""
        for kept in [each for each in self._kept if each.frame is frame]:
            kept.release()
            kept.shelf.clear()
        self._kept = [each for each in self._kept if each.frame is not frame]

    def pin(self) -> None:
        """Hold on to everything kept so far until `close`."""
        self._pinned = len(self._kept)

    def trim(self) -> None:
        """Free what earlier calls cached, but for the latest. Their results can be rebuilt."""
        if not self.scratch:
            for kept in self._kept[self._pinned : -RECENT_FRAMES]:
                self.free(kept.frame)

    def close(self) -> None:
        for kept in reversed(self._kept):
            self.free(kept.frame)
        if self.scratch:
            self.scratch.close()


def as_new_plan(frame: DataFrame) -> DataFrame:
    """Unlike a local checkpoint, this cuts only the plan: a lost partition can still be rebuilt."""
    spark = frame.sparkSession
    return DataFrame(
        spark._jsparkSession.createDataFrame(frame._jdf.rdd(), frame._jdf.schema()), spark
    )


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
