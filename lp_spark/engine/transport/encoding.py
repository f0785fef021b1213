"""Blocks as DataFrame rows. A row is a slice of one column, and says all about where it belongs.

Spark cuts Arrow batches by row count, at a size set for the whole session, and storage may cut a
partition anywhere. So rows are short, and may arrive in any order.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lp_spark.engine.transport.blocks import NOTE, Block, Received
from lp_spark.engine.transport.store import ColumnFile, StoredColumn, StoredText, plain_columns
from lp_spark.kernels.arrays import offsets, row_buffers

Batches = Iterable[pa.RecordBatch]

_HEADER = pa.schema(
    {
        **dict.fromkeys(("stage", "sender", "part", "shard", "low", "high"), pa.int32()),
        **dict.fromkeys(("kind", "column", "dtype", "file"), pa.string()),
        "length": pa.int64(),
    }
)
_ARRAYS = {"ints": np.int32, "longs": np.int64, "doubles": np.float64, "bytes": np.uint8}
SCHEMA = (
    "stage int, sender int, part int, shard int, low int, high int, "
    "kind string, column string, dtype string, file string, length long, offset long, "
    "ints array<int>, longs array<long>, doubles array<double>, bytes binary"
)
# What a column may hold, and the array that carries it.
_CARRIERS = {
    **{"int32": "ints", "float32": "ints", "float64": "doubles"},
    **dict.fromkeys(("int64", "uint64", "ends"), "longs"),
    **dict.fromkeys(("uint8", "bool", "text"), "bytes"),
}
_BYTES_PER_BATCH, _SLICES_PER_BATCH = 2 << 20, 4_096
_LEAST_STORED = 16 << 10


class Encoder(NamedTuple):
    stage: int
    row_bytes: int
    store: Path | None = None
    """Where all tasks run on one machine, a folder for large columns. Their rows then hold only
    an address, which spares copying them into the JVM and out again."""

    def __call__(self, blocks: Iterable[Block], sender: int = 0) -> Iterator[pa.RecordBatch]:
        # A result can be computed again after its graph was closed, and the folder removed.
        file = ColumnFile(self.store) if self.store and os.access(self.store, os.W_OK) else None
        runs: list[_Run] = []
        held = 0
        for run in self._runs(blocks, sender, file):
            runs.append(run)
            held += run.values.nbytes
            if held >= _BYTES_PER_BATCH or len(runs) == _SLICES_PER_BATCH:
                yield self._batch(runs)
                runs, held = [], 0
        if runs:
            yield self._batch(runs)

    def _runs(
        self, blocks: Iterable[Block], sender: int, file: ColumnFile | None
    ) -> Iterator["_Run"]:
        part = 0
        for block in blocks:  # `enumerate` would hold on to each block while the next is made
            address = self.stage, sender, part, block.shard, block.sources.start, block.sources.stop
            stores = file if block.kind != NOTE else None
            yield from _column_runs(block, address, stores)
            part += 1  # noqa: SIM113
            del block

    def _batch(self, runs: list["_Run"]) -> pa.RecordBatch:
        widths = np.array([self.row_bytes // run.values.itemsize for run in runs])
        lengths = np.array([len(run.values) for run in runs])
        counts = np.maximum(-(-lengths // widths), 1)
        run_of = np.repeat(np.arange(len(runs)), counts)
        starts = (np.arange(len(run_of)) - offsets(counts)[run_of]) * widths[run_of]
        sizes = np.minimum(widths[run_of], lengths[run_of] - starts)
        headers = zip(_HEADER, zip(*(run.header for run in runs), strict=True), strict=True)
        columns = {key.name: pa.array(values, key.type).take(run_of) for key, values in headers}
        columns["offset"] = np.array([run.offset for run in runs], np.int64)[run_of] + starts
        for name, dtype in _ARRAYS.items():
            own = np.array([run.carrier == name for run in runs])
            parts = [run.values.view(dtype) for run in runs if run.carrier == name]
            values = np.concatenate([np.empty(0, dtype), *parts])
            ends = offsets(sizes * own[run_of]).astype(np.int32)
            buffers = [None, pa.py_buffer(ends), pa.py_buffer(values)]
            columns[name] = (
                pa.Array.from_buffers(pa.binary(), len(sizes), buffers)
                if name == "bytes"
                else pa.ListArray.from_arrays(ends, values)
            )
        return pa.RecordBatch.from_pydict(columns)


class _Run(NamedTuple):
    header: tuple
    carrier: str
    offset: int
    """Within the column. For a stored column, its position in the file."""
    values: NDArray[Any]


def _column_runs(block: Block, address: tuple, file: ColumnFile | None) -> Iterator[_Run]:
    for name, column in block.columns.items():
        for dtype, values in plain_columns(column[:]).items():
            header, carrier = (*address, block.kind, name, dtype), _CARRIERS[dtype]
            if file and values.nbytes >= _LEAST_STORED:
                stored = file.add(values)
                whole = (*header, stored.file, len(values))
                yield _Run(whole, carrier, stored.position, values[:0].copy())
                continue
            step = _BYTES_PER_BATCH // values.itemsize
            for at in range(0, max(len(values), 1), step):
                run = values[at : at + step].copy()  # a view would keep its whole array alive
                yield _Run((*header, None, len(values)), carrier, at, run)


def in_tables(batches: Batches, most_bytes: int) -> Iterator[pa.Table]:
    """The user's rows, about so many bytes at a time."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in (each for each in batches if len(each)):
        held.append(batch)
        if (size := size + batch.nbytes) >= most_bytes:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def decode(batches: Batches) -> list[Received]:
    """What each task among these rows was sent. It goes to a file as it arrives."""
    file, columns, missing = ColumnFile(), {}, Counter[tuple]()
    for batch in (each for each in batches if len(each)):
        arrays = {name: row_buffers(batch.column(name)) for name in _ARRAYS}
        lengths = np.sum([np.diff(ends) for ends, _ in arrays.values()], axis=0)
        starts = _run_starts(batch, lengths)
        heads = batch.select(["task", *_HEADER.names, "offset"]).take(starts[:-1]).to_pydict()
        for first, end, *head, path, length, offset in zip(
            starts, starts[1:], *heads.values(), strict=False
        ):
            key, carrier = tuple(head), _CARRIERS[head[-1]]
            dtype = np.dtype(_ARRAYS[carrier] if head[-1] in ("ends", "text") else head[-1])
            if path:
                columns[key] = StoredColumn(path, offset, dtype, length)
                continue
            if key not in columns:
                columns[key], missing[key] = file.reserve(dtype, length), length
            ends, values = arrays[carrier]
            file.write(columns[key], offset, values[ends[first] : ends[end]])
            missing[key] -= ends[end] - ends[first]
    if any(missing.values()):
        raise RuntimeError("Spark delivered only a part of some blocks to this task.")
    tasks = groupby(sorted(columns), key=lambda key: key[0])
    return [Received(task, _blocks(keys, columns)) for task, keys in tasks]


def _run_starts(batch: pa.RecordBatch, lengths: NDArray[Any]) -> list[int]:
    """Where the rows stop being consecutive slices of one column."""
    offset = batch.column("offset").to_numpy()
    continues = (offset[1:] == offset[:-1] + lengths[:-1]) & (lengths[:-1] > 0)
    for name in ("task", "stage", "sender", "part", "column", "dtype"):
        continues &= np.asarray(pc.equal(batch.column(name)[1:], batch.column(name)[:-1]), np.bool_)
    return [0, *(np.flatnonzero(~continues) + 1).tolist(), len(batch)]


def _blocks(keys: Iterable[tuple], stored: dict[tuple, StoredColumn]) -> Iterator[Block]:
    for (_, _, sender, _, shard, low, high, kind), own in groupby(keys, key=lambda key: key[:-2]):
        columns: dict[str, Any] = {}
        for key in own:
            name, dtype = key[-2:]
            columns[name] = (
                StoredText(columns[name], stored[key]) if dtype == "text" else stored[key]
            )
        yield Block(kind, columns, shard, range(low, high), sender)
