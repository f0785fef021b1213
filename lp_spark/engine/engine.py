"""The engine: a built graph, one call's options and side tables, and tasks that hold all of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import DataType, StructType

from lp_spark.engine import planner
from lp_spark.engine.budget import Budget
from lp_spark.engine.build.shards import Shards
from lp_spark.engine.run_log import stage
from lp_spark.engine.storage import Storage
from lp_spark.engine.transport import joins
from lp_spark.engine.transport.blocks import EVERY_SHARD, FAILURE, NOTE, Block, Received
from lp_spark.engine.transport.encoding import SCHEMA, Batches, decode, in_tables
from lp_spark.engine.transport.objects import as_block, from_block, taken_apart
from lp_spark.engine.transport.router import Router, collected, raise_reported
from lp_spark.engine.whole.task import Task, load_view
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.io import Input

Value = TypeVar("Value")
View = Callable[[GraphView], GraphView]

_SMALL = "small value"


class Sent(NamedTuple):
    """Blocks that join the graph's, given the number of tasks."""

    rows: Callable[[int], DataFrame]
    head: bytes | None = None


@dataclass(frozen=True, eq=False)
class Engine:
    """Immutable: each `with_...` gives another engine on the same shards.

    Functions given to it are pickled, so they must not hold the engine or a DataFrame.
    """

    schema: Schema
    shards: Shards
    id_types: Mapping[str, DataType]
    router: Router
    read_from: Sequence[Input] = ()
    """What no output of this graph may replace."""
    seed: int = 0
    max_degree: int | None = None
    views: tuple[View, ...] = ()
    tables: Mapping[str, DataFrame] = field(default_factory=dict)
    inputs: Mapping[str, Sent] = field(default_factory=dict)
    reserved: float = 0
    """The bytes that this call's tasks hold beside the whole graph, whatever the measure."""

    @property
    def spark(self) -> SparkSession:
        return self.router.spark

    @property
    def storage(self) -> Storage:
        return self.router.storage

    @property
    def budget(self) -> Budget:
        return self.router.budget

    @property
    def cores(self) -> int:
        return self.router.cores

    @property
    def statistics(self) -> GraphStatistics:
        return self.shards.statistics

    @property
    def whole_graph_bytes(self) -> float:
        return planner.whole_graph_bytes(self.schema, self.statistics) + self.reserved

    def with_options(self, seed: int = 0, max_degree: int | None = None) -> "Engine":
        if max_degree is not None:
            planner.within("max_degree", max_degree, planner.MOST_NODES)
        return replace(self, seed=planner.checked_seed(seed), max_degree=max_degree)

    def with_view(self, view: View) -> "Engine":
        """Tasks see the graph through `view`, such as a time cut."""
        return replace(self, views=(*self.views, view))

    def targeting(self, relation: str) -> "Engine":
        return replace(self, schema=self.schema.targeting(relation))

    def comparing(self, node_type: str) -> "Engine":
        return replace(self, schema=self.schema.comparing(node_type))

    def with_table(self, name: str, frame: DataFrame) -> "Engine":
        """Tasks find all of the frame in `view.tables[name]`."""
        dealt = self.with_dealt_table(f"table:{name}", frame)
        return replace(dealt, tables={**self.tables, name: frame})

    def with_tables(self, frames: Mapping[str, DataFrame]) -> "Engine":
        return reduce(lambda engine, named: engine.with_table(*named), frames.items(), self)

    def with_dealt_table(self, kind: str, frame: DataFrame, by: str | None = None) -> "Engine":
        """Each task receives its share of the rows, by a column's hash, in blocks of this kind."""
        router, piece = self.router, self.budget.piece

        def read(batches: Batches) -> Iterator[Block]:
            for table in in_tables(batches, piece):
                tasks = table.column(table.num_columns - 1).to_numpy()
                rows = table.remove_column(table.num_columns - 1)
                for task in np.unique(tasks).tolist():
                    yield Block.of_table(kind, rows.filter(tasks == task).combine_chunks(), task)

        def rows(tasks: int) -> DataFrame:
            task = F.pmod(F.xxhash64(by), F.lit(tasks)) if by else F.lit(EVERY_SHARD)
            return _once(router.packed(frame.select("*", task.alias("lp_spark_task")), read))

        return replace(self, inputs={**self.inputs, kind: Sent(rows)})

    def with_blocks(self, name: str, rows: DataFrame) -> "Engine":
        """Tasks receive what `blocks` made."""
        return replace(self, inputs={**self.inputs, name: Sent(lambda _: _once(rows))})

    def frame(
        self,
        work: Callable[[Task], Iterable[pa.RecordBatch]],
        schema: StructType | str,
        tasks: int | None = None,
    ) -> DataFrame:
        """The rows that `work` yields in each task."""
        delivered, task_of = self._delivered(tasks or self.cores)

        def run_tasks(batches: Batches) -> Iterator[pa.RecordBatch]:
            for received in decode(batches):
                yield from work(task_of(received.checked()))

        return joins.through(delivered, run_tasks, self.budget, schema)

    def blocks(
        self, work: Callable[[Task], Iterable[Block]], tasks: int = 1, store: Path | None = None
    ) -> DataFrame:
        """The blocks that `work` yields in each task. Lazy, like any DataFrame."""
        delivered, task_of = self._delivered(tasks)
        in_tasks = self.router.in_tasks(lambda own: work(task_of(own)), store)
        return joins.through(delivered, in_tasks, self.budget)

    def collect(self, name: str, work: Callable[[Task], Value], tasks: int = 1) -> list[Value]:
        """Each task's result, on the driver. An InputError in a task is raised here."""
        with stage(self.spark, name):
            return _values(self.blocks(lambda task: [as_block(_SMALL, work(task))], tasks))

    def broadcast(
        self, name: str, work: Callable[[Task], tuple[Any, Value]]
    ) -> tuple["Engine", Value]:
        """Compute (large, small) in one task. Later tasks find the large as `task.value(name)`."""
        kind, head = f"value:{name}", None

        def both(task: Task) -> Iterator[Block]:
            large, small = work(task)
            yield from (as_block(kind, large), as_block(_SMALL, small))

        if self.storage.scratch:  # only the arrays go there, and the pickle stays with the driver
            ((large, small),) = self.collect(name, work)
            head, arrays = taken_apart(kind, large)
            rows = [row for each in self.router.encoder()([arrays]) for row in each.to_pylist()]
            kept = self.storage.keep(self.spark.createDataFrame(rows, SCHEMA))
        else:
            store = self.storage.store(self.spark)
            with stage(self.spark, name):
                kept = self.storage.keep(self.blocks(both, store=store), store)
                (small,) = _values(kept.where(F.col("kind") != kind))
        sent = Sent(lambda _: kept.where(F.col("kind").isin(kind, FAILURE)), head)
        return replace(self, inputs={**self.inputs, name: sent}), small

    def _delivered(self, tasks: int) -> tuple[DataFrame, Callable[[Received], Task]]:
        budget, graph_bytes = self.budget, self.whole_graph_bytes
        budget.require(graph_bytes, "This job, which reads the whole graph at once,")
        graph = self.shards.blocks.rows.drop("task", "key").withColumn("shard", F.lit(EVERY_SHARD))
        rows = joins.together([graph, *(each.rows(tasks) for each in self.inputs.values())])
        empty = {
            name: to_arrow_schema(each.schema).empty_table() for name, each in self.tables.items()
        }
        heads = {name: each.head for name, each in self.inputs.items() if each.head}
        schema, partition = self.schema, self.shards.partition
        views, seed, max_degree = self.views, self.seed, self.max_degree

        def task_of(received: Received) -> Task:
            # Finding a table's ids takes about twice its own size.
            tables = 3 * sum(each.nbytes for name in empty for each in received(f"table:{name}"))
            budget.require(graph_bytes + tables, "The graph, with this job's other tables,")
            whole = load_view(schema, partition, received, empty)
            view = replace(whole, seed=seed, max_degree=max_degree)
            for narrow in views:
                view = narrow(view)
            return Task(tasks, view, received, heads)

        return joins.past_every_task(rows.where(F.col("kind") != NOTE), tasks), task_of


def _once(rows: DataFrame) -> DataFrame:
    """Computed once and in parallel, rather than again in every task that the join feeds."""
    return rows.repartition(1)


def _values(rows: DataFrame) -> list[Any]:
    received = collected(rows)
    raise_reported(each.facts() for each in received(NOTE))
    return [from_block(each) for each in received(_SMALL)]
