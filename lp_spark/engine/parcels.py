"""Parcels: arrays that travel through Spark as DataFrame rows, in slices of a few kilobytes.

Spark cuts Arrow and cache batches by row count, at a size set for the whole session. Short rows
keep those batches small whatever the graph's size. Parcels are transport only, never saved.
"""

import pickle
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import cloudpickle

from lp_spark.kernels.arrays import LARGEST_IN_MEMORY, allocate, offsets

SCHEMA = "part string, key long, task int, size long, offset long, data binary"
EVERY_TASK = -1

SLICE = 16 << 10
SLICES_PER_BATCH = 512
ALIGNMENT = 64

Bytes = NDArray[np.uint8]
Inbox = defaultdict[str, list[Any]]


def pack(part: str, value: Any, task: int = EVERY_TASK) -> Iterator[pa.RecordBatch]:
    """The rows of one parcel. `part` says what it is, and `task` whom it is for."""
    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    sections = [np.frombuffer(raw, np.uint8) for raw in (head, *(each.raw() for each in buffers))]
    lengths = np.array([len(sections), *map(len, sections)], np.int64)
    starts = _section_starts(lengths[1:])
    key = secrets.randbits(63)
    for start, section in zip([0, *starts], [lengths.view(np.uint8), *sections], strict=False):
        for at in range(0, len(section), SLICE * SLICES_PER_BATCH):
            data = section[at : at + SLICE * SLICES_PER_BATCH]
            cuts = np.append(np.arange(0, len(data), SLICE), len(data)).astype(np.int32)
            count = len(cuts) - 1
            slices = [None, pa.py_buffer(cuts), pa.py_buffer(data)]
            yield pa.RecordBatch.from_pydict(
                {
                    "part": pa.repeat(part, count),
                    "key": np.full(count, key),
                    "task": np.full(count, task, np.int32),
                    "size": np.full(count, starts[-1]),
                    "offset": cuts[:-1].astype(np.int64) + start + at,
                    "data": pa.Array.from_buffers(pa.binary(), count, slices),
                }
            )


def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[str, Any]]:
    """Each parcel as soon as it is whole. Slices may come in any order."""
    pending: dict[int, _Arrival] = {}
    held = 0
    for batch in batches:
        keys, starts = batch.column("key").to_numpy(), batch.column("offset").to_numpy()
        cuts, data = _slices(batch.column("data"))
        continues = (keys[1:] == keys[:-1]) & (starts[1:] == starts[:-1] + np.diff(cuts)[:-1])
        runs = [0, *(np.flatnonzero(~continues) + 1), len(keys)] if len(keys) else []
        for first, end in pairwise(runs):
            key = int(keys[first])
            if key not in pending:
                size = batch.column("size")[first].as_py()
                held += size
                pending[key] = _Arrival(allocate(size, np.uint8, held > 2 * LARGEST_IN_MEMORY))
            if pending[key].receive(int(starts[first]), data[cuts[first] : cuts[end]]):
                yield batch.column("part")[first].as_py(), pending.pop(key).open()
    if pending:
        raise RuntimeError(f"Spark delivered only a part of {len(pending)} parcels to this task.")


def receive(batches: Iterable[pa.RecordBatch]) -> Inbox:
    inbox: Inbox = defaultdict(list)
    for part, value in unpack(batches):
        inbox[part].append(value)
    return inbox


class _Arrival:
    """A parcel's bytes so far: a table of lengths, the pickle, then each array."""

    def __init__(self, space: Bytes) -> None:
        self._space = space
        self._received = 0
        self._has_table = False

    def receive(self, start: int, data: Bytes) -> bool:
        self._space[start : start + len(data)] = data
        self._received += len(data)
        self._has_table |= start == 0
        return self._has_table and self._received == self._lengths.sum() + 8 * self._count + 8

    def open(self) -> Any:
        places = zip(_section_starts(self._lengths), self._lengths, strict=False)
        head, *buffers = (self._space[start : start + length].data for start, length in places)
        return pickle.loads(head, buffers=buffers)

    @property
    def _count(self) -> int:
        return int(self._space[:8].view(np.int64)[0])

    @property
    def _lengths(self) -> NDArray[np.int64]:
        return self._space[8 : 8 * self._count + 8].view(np.int64)


def _section_starts(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    padded = -(-np.append(8 * len(lengths) + 8, lengths) // ALIGNMENT) * ALIGNMENT
    return offsets(padded)[1:]


def _slices(column: pa.Array) -> tuple[NDArray[Any], Bytes]:
    _, cuts, data = column.buffers()
    width = np.int64 if pa.types.is_large_binary(column.type) else np.int32
    own_cuts = np.frombuffer(cuts, width, column.offset + len(column) + 1)[column.offset :]
    return own_cuts, np.frombuffer(data, np.uint8)
