"""How a stage's work is cut into tasks, and which tasks a block goes to."""

from collections.abc import Callable
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from lp_spark.engine.transport.blocks import EVERY_SHARD
from lp_spark.graph.partition import EVERY_NODE


class Tiling(NamedTuple):
    """A task serves one group of shards for one batch of the sources."""

    shards: int
    groups: int
    batches: int = 1
    sources: range = EVERY_NODE

    @property
    def tasks(self) -> int:
        return self.groups * self.batches

    def shards_of(self, task: int) -> range:
        return _run(range(self.shards), task % self.groups, self.groups)

    def sources_of(self, task: int) -> range:
        return _run(self.sources, task // self.groups, self.batches)

    def waves(self, count: int) -> list[range]:
        """The sources in about equal runs. Nodes are numbered by hash, so work is about equal."""
        return [run for at in range(count) if (run := _run(self.sources, at, count))]

    def addressed(self, rows: DataFrame) -> DataFrame:
        """Each row of a block once for each of its tasks, with a column `task`."""
        start, count = self.sources.start, len(self.sources)
        low = F.greatest(F.col("low"), F.lit(start)).cast("long") - start
        high = F.least(F.col("high"), F.lit(self.sources.stop)).cast("long") - start
        shard, is_for_all = F.col("shard").cast("long"), F.col("shard") == EVERY_SHARD
        group = _run_of(shard, self.shards, self.groups)
        groups = F.when(is_for_all, F.sequence(F.lit(0), F.lit(self.groups - 1))).otherwise(
            F.array(group)
        )
        batches = F.sequence(
            _run_of(low, count, self.batches), _run_of(high - 1, count, self.batches)
        )
        in_batch: Callable[[Column], Column] = lambda batch: F.transform(  # noqa: E731
            groups, lambda group: batch * self.groups + group
        )
        tasks = groups if self.batches == 1 else F.flatten(F.transform(batches, in_batch))
        return rows.where(low < high).withColumn("task", F.explode(tasks))


def _run(numbers: range, at: int, count: int) -> range:
    return numbers[-(-at * len(numbers) // count) : -(-(at + 1) * len(numbers) // count)]


def _run_of(place: Column, places: int, count: int) -> Column:
    """The inverse of `_run`. The remainder is taken off first, so that the division is exact."""
    scaled = place * count
    return ((scaled - scaled % places) / places).cast("int")
