"""The one place where intermediate data is kept and freed."""

import uuid

from pyspark import StorageLevel
from pyspark.sql import DataFrame

RECENT_FRAMES = 4


class Storage:
    """Keeps frames in Spark's cache, or as Parquet under `scratch` where caching is forbidden."""

    def __init__(self, scratch: str | None = None) -> None:
        self._scratch = scratch
        self._kept: list[DataFrame] = []
        self._pinned = 0

    def keep(self, frame: DataFrame) -> DataFrame:
        """The same rows, computed once. Lineage stays, so a lost executor's share is rebuilt."""
        if self._scratch:
            path = f"{self._scratch.rstrip('/')}/lp-spark-{uuid.uuid4().hex}"
            frame.write.option("compression", "none").parquet(path)
            frame = frame.sparkSession.read.schema(frame.schema).parquet(path)
        else:
            frame = frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        self._kept.append(frame)
        return frame

    def free(self, frame: DataFrame) -> None:
        self._kept = [kept for kept in self._kept if kept is not frame]
        if not self._scratch:
            frame.unpersist(blocking=True)

    def pin(self) -> None:
        """Hold on to everything kept so far until `close`."""
        self._pinned = len(self._kept)

    def trim(self) -> None:
        """Free what earlier calls cached, but for the latest. Their results can be rebuilt."""
        if not self._scratch:
            for frame in self._kept[self._pinned : -RECENT_FRAMES]:
                self.free(frame)

    def close(self) -> None:
        for frame in reversed(self._kept):
            self.free(frame)
