"""Small array helpers that numpy lacks, or does slowly."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Ascending. Recent versions of `np.unique` hash instead of sorting, which takes far longer."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def stable_order(nodes: NDArray[np.int32]) -> NDArray[np.int64]:
    """`np.argsort(nodes, kind="stable")`, through numpy's much faster sort of plain values."""
    return np.sort(nodes.astype(np.int64) << 32 | np.arange(len(nodes))) & 0xFFFFFFFF


def offsets(counts: NDArray[Any]) -> NDArray[np.int64]:
    """Where each row starts, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def spans(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.int64]:
    """So many consecutive places from each start."""
    ends = offsets(counts)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], counts)


def row_buffers(column: pa.Array) -> tuple[NDArray[Any], NDArray[Any]]:
    """The bounds of each row of a list, binary or text column, and the values that they index."""
    if pa.types.is_list(column.type):
        return column.offsets.to_numpy(), column.values.to_numpy()
    _, ends, values = column.buffers()
    width = np.int32 if pa.types.is_binary(column.type) else np.int64
    own = np.frombuffer(ends, width, column.offset + len(column) + 1)[column.offset :]
    return own, np.frombuffer(values or b"", np.uint8)


def places_of(groups: NDArray[Any], count: int) -> list[NDArray[np.int64]]:
    """For each of at most 65,536 groups, the places that hold its number."""
    order = np.argsort(groups.astype(np.uint16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(groups, minlength=count))[:-1])


def span_of(ascending: NDArray[Any]) -> range:
    return range(int(ascending[0]), int(ascending[-1]) + 1) if len(ascending) else range(0)


def runs(sizes: NDArray[Any], most: int) -> Iterator[slice]:
    """Runs whose sizes add up to at most `most`. One that is larger stands alone."""
    ends, first = np.cumsum(sizes), 0
    while first < len(ends):
        end = max(int(np.searchsorted(ends, ends[first] - sizes[first] + most, "right")), first + 1)
        yield slice(first, end)
        first = end


def ranks_in_rows(indptr: NDArray[Any]) -> NDArray[np.int32]:
    """Each entry's place in its row, from 1."""
    starts = np.repeat(indptr[:-1], np.diff(indptr))
    return (np.arange(1, len(starts) + 1) - starts).astype(np.int32)


def lowest_in_groups(
    groups: NDArray[Any], keys: NDArray[Any], most: int | NDArray[Any]
) -> NDArray[np.int64]:
    """The positions of each group's lowest keys, in order of group and key.

    `most` is how many a group keeps: one number, or one for each entry.
    """
    order = np.lexsort((keys, groups))
    ordered = groups[order]
    place = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return order[place < np.broadcast_to(most, order.shape)[order]]
