"""Blocks: named columns of numbers or text, with an address. All that tasks exchange is blocks."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lp_spark.errors import InputError
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.kernels.arrays import span_of
from lp_spark.kernels.sparse_rows import SparseRows

EVERY_SHARD = -1
NOTE, FAILURE = "note", "failure"


@dataclass(frozen=True)
class Block:
    """A column is a numpy or Arrow array, or on arrival a stored one. Slicing gives an array."""

    kind: str
    columns: Mapping[str, Any]
    shard: int = EVERY_SHARD
    """Whom it is for. Where each task holds the whole graph, this is a task's number."""
    sources: range = EVERY_NODE
    """Only the tasks that work for any of these sources need it."""
    sender: int = 0
    """On arrival, the task that sent it."""

    @staticmethod
    def of_rows(
        kind: str, rows: SparseRows, shard: int = EVERY_SHARD, sources: range | None = None
    ) -> "Block":
        """By default, the rows are the sources."""
        sources = span_of(rows.rows) if sources is None else sources
        bounds = {} if _has_one_entry_each(rows) else {"indptr": rows.indptr}
        return Block(kind, {"rows": rows.rows, **bounds, **rows.columns}, shard, sources)

    @staticmethod
    def of_table(kind: str, table: pa.Table, shard: int = EVERY_SHARD) -> "Block":
        """For the user's own columns, which may have any type: in Arrow's stream format."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        return Block(kind, {"arrow": np.frombuffer(stream.getvalue(), np.uint8)}, shard)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def __getitem__(self, column: str) -> Any:
        return self.columns[column][:]

    def with_columns(self, **columns: Any) -> "Block":
        return replace(self, columns={**self.columns, **columns})

    def without(self, column: str) -> "Block":
        return replace(self, columns={n: c for n, c in self.columns.items() if n != column})

    def rows(self) -> SparseRows:
        """Nothing is read until a `part` is taken."""
        columns = dict(self.columns)
        return SparseRows(columns.pop("rows"), columns.pop("indptr", _Counting()), columns)

    def table(self) -> pa.Table:
        return pa.ipc.open_stream(pa.py_buffer(self["arrow"])).read_all()

    def facts(self) -> dict[str, Any]:
        if "json" in self.columns:
            return json.loads(self["json"].tobytes())
        return {name: self[name] for name in self.columns}


def to_driver(**facts: Any) -> Block:
    """A few small values, which the driver finds in the stage's `notes`."""
    text = json.dumps(facts, default=lambda value: value.tolist())
    return Block(NOTE, {"json": np.frombuffer(text.encode(), np.uint8)})


def arrays_to_driver(**columns: Any) -> Block:
    """The same for a sample's arrays, which `Messages.joined` puts together."""
    return Block(NOTE, columns)


def failure(message: str) -> Block:
    """Fails every task that it reaches. The driver reads a stage's notes only once, so without
    this, an error in a part that Spark computes again would just leave rows out."""
    return replace(to_driver(error=message), kind=FAILURE)


class Received:
    """A task's blocks, in the order of their stages, their senders, and their sending."""

    def __init__(self, task: int, blocks: Iterable[Block]) -> None:
        self.task = task
        self._blocks: dict[str, list[Block]] = defaultdict(list)
        for block in blocks:
            self._blocks[block.kind].append(block)

    def __call__(self, kind: str, shard: int | None = None) -> list[Block]:
        """Those of one kind. A task that serves several shards can ask for one's."""
        blocks = self._blocks.get(kind, [])
        return [each for each in blocks if shard is None or each.shard in (shard, EVERY_SHARD)]

    def checked(self) -> "Received":
        for block in self(FAILURE):
            raise InputError(block.facts()["error"])
        return self

    def __iter__(self) -> Iterator[Block]:
        return (block for blocks in self._blocks.values() for block in blocks)


def _has_one_entry_each(rows: SparseRows) -> bool:
    return rows.size == len(rows.rows) and bool(rows.counts.all())


class _Counting:
    """The `indptr` of rows that have one entry each."""

    def __getitem__(self, part: slice) -> np.ndarray:
        return np.arange(part.start, part.stop, dtype=np.int32)
