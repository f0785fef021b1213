"""The one place where intermediate data is kept and freed."""

from collections.abc import Callable

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from lp_spark.errors import InputError
from lp_spark.io import Scratch

RECENT_FRAMES = 4


class Storage:
    """Keeps frames in Spark's cache, or under `scratch` where caching is forbidden."""

    def __init__(self, scratch: str | None = None) -> None:
        self.scratch = Scratch(scratch) if scratch else None
        self._kept: list[tuple[DataFrame, Callable[[], object]]] = []
        self._pinned = 0

    def keep(self, frame: DataFrame) -> DataFrame:
        """The same rows, computed once. A lost executor's share is rebuilt or read again."""
        self._kept.append(self.scratch.write(frame) if self.scratch else _cached(frame))
        return self._kept[-1][0]

    def free(self, frame: DataFrame) -> None:
        """In scratch the rows are then gone, so keep whatever is made from them first."""
        for kept, release in self._kept:
            if kept is frame:
                release()
        self._kept = [each for each in self._kept if each[0] is not frame]

    def pin(self) -> None:
        """Hold on to everything kept so far until `close`."""
        self._pinned = len(self._kept)

    def trim(self) -> None:
        """Free what earlier calls cached, but for the latest. Their results can be rebuilt."""
        if not self.scratch:
            for frame, _ in self._kept[self._pinned : -RECENT_FRAMES]:
                self.free(frame)

    def close(self) -> None:
        for frame, _ in reversed(self._kept):
            self.free(frame)
        if self.scratch:
            self.scratch.close()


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
