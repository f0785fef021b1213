"""The router runs a stage: it delivers blocks to tasks, and keeps the blocks that those send."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from lp_spark.engine.budget import Budget, OverBudget
from lp_spark.engine.run_log import note, stage
from lp_spark.engine.storage import Storage
from lp_spark.engine.transport import joins, supersteps
from lp_spark.engine.transport.blocks import FAILURE, NOTE, Block, Received, failure, to_driver
from lp_spark.engine.transport.encoding import Batches, Encoder, decode, in_tables
from lp_spark.engine.transport.tiling import Tiling
from lp_spark.errors import InputError
from lp_spark.io import is_one_machine

Work = Callable[[Received], Iterable[Block]]
Reader = Callable[[Batches], Iterable[Block]]

_LEAST_ROW_BYTES, _MOST_ROW_BYTES = 1 << 10, 16 << 10
_stages = itertools.count()


@dataclass(frozen=True, eq=False)
class Messages:
    """The blocks that one stage sent, or some of them."""

    rows: Any
    notes: Sequence[dict[str, Any]] = ()
    size: int = 0
    """The bytes that Spark carries, which leaves out stored columns."""
    placed: bool = False
    """Each row lies in the partition of its task."""
    kinds: frozenset[str] | None = None
    route: Literal["as addressed", "back", "spread"] = "as addressed"
    """`back` returns each block to the shard that sent it. `spread` deals them out evenly."""

    def only(self, *kinds: str) -> "Messages":
        return replace(self, kinds=frozenset(kinds))

    def back(self) -> "Messages":
        return replace(self, route="back")

    def spread(self) -> "Messages":
        return replace(self, route="spread")

    def moved(self) -> "Messages":
        """For other tasks than those that it was placed for."""
        return replace(self, placed=False)

    def values(self, fact: str) -> list[Any]:
        return [each[fact] for each in self.notes if fact in each]

    def total(self, fact: str) -> Any:
        return sum(self.values(fact))

    def joined(self, fact: str, dtype: type = np.int32) -> np.ndarray:
        return np.concatenate([np.empty(0, dtype), *self.values(fact)])


@dataclass(eq=False)
class Router:
    """Functions given to it are pickled, so they must not hold the router or a DataFrame."""

    spark: SparkSession
    storage: Storage
    budget: Budget
    cores: int

    def read(self, name: str, inputs: Sequence[tuple[DataFrame, Reader]]) -> Messages:
        """The blocks that each function makes of its table's rows, where those are."""
        store = self.storage.store(self.spark)
        sent = joins.together(self.packed(frame, read, store) for frame, read in inputs)
        with stage(self.spark, name):
            return self.keep(sent, store)

    def packed(self, frame: DataFrame, read: Reader, store: Path | None = None) -> DataFrame:
        encode = self.encoder(store)
        rows = joins.through(
            frame, lambda batches: encode(reporting(lambda: read(batches))), self.budget
        )
        return rows.withColumn("sender", F.spark_partition_id())

    def run(
        self,
        name: str,
        work: Work,
        tiling: Tiling,
        inputs: Sequence[Messages],
        superstep: Messages | None = None,
        lasting: bool = False,
    ) -> Messages:
        """Call `work` in each task that is sent anything. One placed input may stay where it is.

        The `superstep`'s blocks are passed by GraphFrames. A `lasting` result outlives the graph.
        """
        store = None if lasting else self.storage.store(self.spark)
        with stage(self.spark, name), ExitStack() as cleanup:
            moving = [self.selected(each, tiling) for each in inputs if not each.placed]
            if superstep is not None:
                rows = self.selected(superstep, tiling)
                if self._passes_messages():
                    rows = cleanup.enter_context(
                        supersteps.aggregated(rows, tiling, superstep.size)
                    )
                moving.append(rows)
            resident = next((self.selected(each, tiling) for each in inputs if each.placed), None)
            if moving:
                messages = tiling.addressed(joins.together(moving))
            if resident is None:
                delivered = joins.placed(messages, tiling.tasks)
            elif moving:
                delivered = joins.beside(resident, messages, tiling.tasks)
            else:
                delivered = resident.repartition(tiling.tasks, "key")
            sent = joins.through(delivered.drop("key"), self.in_tasks(work, store), self.budget)
            kept = self.keep(sent, store, lasting)
        self.storage.drop_shuffles(kept.rows)
        return kept

    def run_in_one_task(self, name: str, work: Work, messages: Messages) -> Messages:
        """On all the blocks, whatever their addresses, and without a shuffle."""
        store = self.storage.store(self.spark)
        rows = messages.rows.where(F.col("kind") != NOTE).withColumn("task", F.lit(0))
        with stage(self.spark, name):
            sent = joins.through(rows.coalesce(1), self.in_tasks(work, store), self.budget)
            return self.keep(sent, store)

    def in_tasks(self, work: Work, store: Path | None = None) -> Callable[[Batches], Batches]:
        encode = self.encoder(store)

        def checked_work(received: Received) -> Iterable[Block]:
            return work(received.checked())

        def run_tasks(batches: Batches) -> Iterator[pa.RecordBatch]:
            for received in decode(batches):
                yield from encode(reporting(partial(checked_work, received)), received.task)

        return run_tasks

    @property
    def idle_cores(self) -> int:
        """How many threads a stage of one task may use."""
        return self.cores if is_one_machine(self.spark) else 1

    def place(self, name: str, messages: Messages, tiling: Tiling) -> Messages:
        """The blocks in the partitions of their tasks. They take the place of `messages`.

        On one machine only addresses move, and a scratch location keeps no partitions.
        """
        if self.storage.scratch or is_one_machine(self.spark):
            return messages
        rows = joins.placed(tiling.addressed(self.selected(messages, tiling)), tiling.tasks)
        with stage(self.spark, name):
            kept = self.storage.keep(rows.sortWithinPartitions("key"))
            kept.where(F.col("kind") == NOTE).collect()
        self.free(messages)
        return replace(messages, rows=kept, placed=True, kinds=None, route="as addressed")

    def keep(self, sent: DataFrame, store: Path | None, lasting: bool = False) -> Messages:
        """Compute the blocks now. An InputError in a task is raised here."""
        kept = self.storage.keep_as_read(sent, store, lasting)
        try:
            notes = [each.facts() for each in collected(kept.where(F.col("kind") == NOTE))]
            raise_reported(notes)
        except BaseException:
            self.storage.free(kept)
            raise
        size = 0 if store else sum(each.get("sent", 0) for each in notes)
        return Messages(kept, notes, size)

    def table(self, results: Messages, schema: StructType | str) -> DataFrame:
        """The rows of the tables that these blocks hold."""
        rows = results.rows.where(F.col("kind") != NOTE)
        if self.storage.scratch:  # a file there may be read in several partitions
            rows = rows.repartition("stage", "sender", "part")

        def read(batches: Batches) -> Iterator[pa.RecordBatch]:
            for received in decode(batches):
                for block in received.checked():
                    yield from block.table().to_batches()

        return joins.through(rows.withColumn("task", F.lit(0)), read, self.budget, schema)

    def free(self, *stages: Messages) -> None:
        for messages in stages:
            self.storage.free(messages.rows)

    def selected(self, messages: Messages, tiling: Tiling) -> DataFrame:
        kind = F.col("kind")
        rows = messages.rows.where(
            kind != NOTE if messages.kinds is None else kind.isin(FAILURE, *sorted(messages.kinds))
        )
        if not messages.placed:
            rows = rows.drop("task", "key")
        if messages.route == "as addressed":
            return rows
        dealt = F.col("shard") if messages.route == "spread" else 0
        return rows.withColumn("shard", (F.col("sender") + dealt) % tiling.shards)

    def encoder(self, store: Path | None = None) -> Encoder:
        return Encoder(next(_stages), self._row_bytes, store)

    @cached_property
    def _row_bytes(self) -> int:
        """Such that an Arrow batch of rows takes a small share of a task's memory."""
        rows = int(self.spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") or 0)
        size = self.budget.arrow_batch // (rows if rows > 0 else 10_000)
        return min(max(size - size % 8, _LEAST_ROW_BYTES), _MOST_ROW_BYTES)

    @cached_property
    def _has_graphframes(self) -> bool:
        # aggregateMessages caches its result, which a scratch location is there to avoid.
        return not self.storage.scratch and supersteps.load_graphframes(self.spark)

    def _passes_messages(self) -> bool:
        plain = "a plain join, as GraphFrames cannot run here"
        route = "GraphFrames" if self._has_graphframes else plain
        note(f"Messages between shards are passed by {route}.")
        return self._has_graphframes


def reporting(work: Callable[[], Iterable[Block]]) -> Iterator[Block]:
    """The blocks, and a note of their size or of the InputError that ended them."""
    sent = 0
    try:
        for block in work():
            sent += block.nbytes
            yield block
            del block  # or it would stay in memory while the next is made
    except InputError as error:
        yield to_driver(error=str(error), over_budget=isinstance(error, OverBudget))
        yield failure(str(error))
    yield to_driver(sent=sent)


def raise_reported(notes: Iterable[dict[str, Any]]) -> None:
    if errors := [(each["error"], each["over_budget"]) for each in notes if "error" in each]:
        message, over_budget = min(errors)
        raise (OverBudget if over_budget else InputError)(message)


def collected(rows: DataFrame) -> Received:
    """The blocks of a frame, on the driver."""
    schema = to_arrow_schema(rows.schema)
    columns = zip(zip(*rows.collect(), strict=True), schema, strict=False)
    arrays = {key.name: pa.array(values, key.type) for values, key in columns}
    if not arrays:
        return Received(0, [])
    (received,) = decode(
        [pa.RecordBatch.from_pydict({**arrays, "task": [0] * len(arrays["kind"])})]
    )
    return received


def collected_table(frame: DataFrame, budget: Budget) -> list[pa.RecordBatch]:
    """Its rows on the driver. `collect` would make an object of each, and Spark 3 has no other."""
    encode = Encoder(0, _MOST_ROW_BYTES)

    def pack(batches: Batches) -> Batches:
        return encode(Block.of_table("rows", each) for each in in_tables(batches, budget.piece))

    rows = joins.through(frame, pack, budget).withColumn("sender", F.spark_partition_id())
    return [batch for block in collected(rows) for batch in block.table().to_batches()]
