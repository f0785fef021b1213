"""The engine: runs a function in tasks, each of which is joined to the graph's blocks."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import DataType, StructType

from lp_spark.engine import parcels, planner
from lp_spark.engine.build.builder import load_nodes
from lp_spark.engine.routing import (
    ERROR,
    NOTE,
    Batches,
    join_with_tasks,
    notes_in,
    through,
    together,
)
from lp_spark.engine.run_log import stage
from lp_spark.engine.storage import Storage
from lp_spark.errors import InputError
from lp_spark.graph.rows import Rows
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.io import Input
from lp_spark.kernels.compiled import Indices

Value = TypeVar("Value")
View = Callable[[GraphView], GraphView]


@dataclass(frozen=True)
class Task:
    index: int
    count: int
    view: GraphView
    full: GraphView
    """The graph before the engine's views were applied, held-out links included."""
    inbox: parcels.Inbox

    def batch(self, nodes: Indices) -> Indices:
        """This task's batch. Nodes are numbered by hash, so batches are about equal work."""
        return np.ascontiguousarray(nodes[self.index :: self.count])

    def value(self, name: str) -> Any:
        """What `Engine.broadcast` computed."""
        return self.inbox[f"shared:{name}"][-1]


class _SideInput(NamedTuple):
    """Parcels that join the blocks, given the number of tasks."""

    frame: Callable[[int], DataFrame]
    empty: pa.Table | None = None


@dataclass(frozen=True, eq=False)
class Engine:
    """Immutable: each `with_...` gives another engine on the same blocks.

    Functions given to it are pickled, so they must not hold the engine or a DataFrame.
    """

    schema: Schema
    blocks: DataFrame
    statistics: GraphStatistics
    id_types: Mapping[str, DataType]
    cores: int
    storage: Storage
    read_from: Sequence[Input] = ()
    """What no output of this graph may replace."""
    seed: int = 0
    max_degree: int | None = None
    views: tuple[View, ...] = ()
    inputs: Mapping[str, _SideInput] = field(default_factory=dict)

    @property
    def spark(self) -> SparkSession:
        return self.blocks.sparkSession

    def with_options(self, seed: int = 0, max_degree: int | None = None) -> "Engine":
        if max_degree is not None:
            planner.within("max_degree", max_degree, planner.MOST_NODES)
        return replace(self, seed=planner.checked_seed(seed), max_degree=max_degree)

    def with_view(self, view: View) -> "Engine":
        """Tasks see the graph through `view`, such as a time cut."""
        return replace(self, views=(*self.views, view))

    def targeting(self, relation: str) -> "Engine":
        return replace(self, schema=self.schema.targeting(relation))

    def with_table(self, name: str, frame: DataFrame, split_by: str | None = None) -> "Engine":
        """Tasks find the frame in `view.tables[name]`: all of it, or their share by a column."""

        def packed(tasks: int) -> DataFrame:
            task = (
                F.pmod(F.xxhash64(split_by), F.lit(tasks))
                if split_by
                else F.lit(parcels.EVERY_TASK)
            )
            addressed = frame.select("*", task.cast("int").alias("lp_spark_task"))
            return _through_shuffle(through(addressed, _table_packer(f"table:{name}")))

        empty = to_arrow_schema(frame.schema).empty_table()
        return replace(self, inputs={**self.inputs, f"table:{name}": _SideInput(packed, empty)})

    def with_parcels(self, name: str, frame: DataFrame, kept: bool = False) -> "Engine":
        """Tasks find the frame's parcels in their `inbox`."""
        ready = frame if kept else _through_shuffle(frame)
        return replace(self, inputs={**self.inputs, name: _SideInput(lambda _: ready)})

    def frame(
        self,
        work: Callable[[Task], Iterable[pa.RecordBatch]],
        schema: StructType | str = parcels.SCHEMA,
        tasks: int | None = None,
    ) -> DataFrame:
        """The rows that `work` yields in each task. Lazy, like any DataFrame."""
        count = tasks or self.cores
        stream = together([self.blocks, *(each.frame(count) for each in self.inputs.values())])
        empties = {part: each.empty for part, each in self.inputs.items() if each.empty is not None}
        graph, views, seed, max_degree = self.schema, self.views, self.seed, self.max_degree

        def join_blocks(batches: Batches) -> Iterator[pa.RecordBatch]:
            stream = iter(batches)
            first = next(stream)
            inbox = parcels.receive(itertools.chain([first], stream))
            full = view = replace(
                load_view(graph, inbox, empties), seed=seed, max_degree=max_degree
            )
            for narrow in views:
                view = narrow(view)
            yield from work(Task(first.column("batch")[0].as_py(), count, view, full, inbox))

        def reporting(batches: Batches) -> Iterator[pa.RecordBatch]:
            try:
                yield from join_blocks(batches)
            except InputError as error:
                yield from parcels.pack(ERROR, str(error))

        joined = join_with_tasks(stream.where(F.col("part") != NOTE), count)
        return through(joined, reporting if schema == parcels.SCHEMA else join_blocks, schema)

    def collect(self, name: str, work: Callable[[Task], Value], tasks: int = 1) -> list[Value]:
        """Each task's result, on the driver. An InputError in a task is raised here."""
        notes = self.frame(lambda task: parcels.pack(NOTE, (task.index, work(task))), tasks=tasks)
        with stage(self.spark, name):
            return [value for _, value in sorted(notes_in(notes), key=lambda note: note[0])]

    def broadcast(
        self, name: str, work: Callable[[Task], tuple[Any, Value]]
    ) -> tuple["Engine", Value]:
        """Compute (large, small) in one task. Later tasks find the large as `task.value(name)`."""
        shelf = self.storage.shelf(self.spark)

        def packed(task: Task) -> Iterator[pa.RecordBatch]:
            large, small = work(task)
            yield from parcels.pack(f"shared:{name}", shelf.put(large))
            yield from parcels.pack(NOTE, small)

        with stage(self.spark, name):
            kept = self.storage.keep(self.frame(packed, tasks=1), shelf)
            (note,) = notes_in(kept)
        return self.with_parcels(f"shared:{name}", kept, kept=True), note


def load_view(schema: Schema, inbox: parcels.Inbox, empties: Mapping[str, pa.Table]) -> GraphView:
    nodes, _ = load_nodes(schema, inbox)
    blocks = defaultdict(list)
    for step, block in inbox.pop("block"):
        blocks[step].append(block)
    steps = sorted({step for node_type in schema.types for step in schema.steps_from(node_type)})
    stored = {step: Rows.assemble(nodes.size, blocks.pop(step, [])) for step in steps}
    arrived = {part: pa.concat_tables(inbox[part]) for part in inbox if part.startswith("table:")}
    tables = {part.removeprefix("table:"): each for part, each in {**empties, **arrived}.items()}
    return GraphView(schema, nodes, stored, tables)


def _through_shuffle(frame: DataFrame) -> DataFrame:
    """Computed once and in parallel, rather than again in every task that the join feeds."""
    return frame.repartition(1)


def _table_packer(part: str) -> Callable[[Batches], Iterator[pa.RecordBatch]]:
    def pack_table(batches: Batches) -> Iterator[pa.RecordBatch]:
        stream = iter(batches)
        while held := list(itertools.islice(stream, 100)):
            table = pa.Table.from_batches(held)
            tasks = table.column(table.num_columns - 1).to_numpy()
            rows = table.remove_column(table.num_columns - 1)
            for task in np.unique(tasks):
                yield from parcels.pack(part, rows.filter(tasks == task).combine_chunks(), task)

    return pack_table
