"""Arrays as long as the links. Large ones live in files, so the system can page them out."""

import os
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LARGEST_IN_MEMORY = 256 << 20


def allocate(length: int, dtype: DTypeLike, on_disk: bool = False) -> NDArray[Any]:
    if length == 0 or (length * np.dtype(dtype).itemsize <= LARGEST_IN_MEMORY and not on_disk):
        return np.empty(length, dtype)
    with tempfile.TemporaryFile() as file:  # the mapping outlives the file's name
        if hasattr(os, "posix_fallocate"):  # a full disk then raises here, and kills no process
            os.posix_fallocate(file.fileno(), 0, length * np.dtype(dtype).itemsize)
        return np.asarray(np.memmap(file, dtype, "r+", shape=(length,)))


def concatenate(pieces: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if len(pieces) == 1:
        return pieces[0]
    return np.concatenate(pieces, out=allocate(sum(map(len, pieces)), pieces[0].dtype))


def compress(keep: NDArray[np.bool_], values: NDArray[Any]) -> NDArray[Any]:
    return np.compress(keep, values, out=allocate(int(np.count_nonzero(keep)), values.dtype))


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
