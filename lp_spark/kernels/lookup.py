"""Finding many keys among sorted values that are evenly spread, as hashes and node numbers are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.kernels.compiled import Indices, int64, kernel, prefetch

LOOKAHEAD = 16
_RUN = 4  # values that are compared at once, without a branch


class Lookup(NamedTuple):
    """A key's leading bits pick a bucket, and `starts` says where each bucket's values begin."""

    values: NDArray[Any]
    starts: Indices

    @staticmethod
    def of(values: NDArray[Any]) -> "Lookup":
        """The values ascend, and are not negative."""
        return Lookup(values, _starts(values) if len(values) else np.empty(0, np.int32))

    def find(self, keys: NDArray[Any]) -> Indices:
        """Where each key first stands, or −1."""
        if not len(self.values):
            return np.full(len(keys), -1, np.int32)
        return _find(self.values, self.starts, keys)


@kernel
def _shift(values: NDArray[Any]) -> np.uint64:
    """It leaves a bucket for every one or two values."""
    shift = np.uint64(0)
    while np.uint64(values[-1] - values[0]) >> shift > np.uint64(len(values)):
        shift += np.uint64(1)
    return shift


@kernel
def _starts(values: NDArray[Any]) -> Indices:
    low, shift = values[0], _shift(values)
    starts = np.zeros(int64(np.uint64(values[-1] - low) >> shift) + 2, np.int32)
    for value in values:
        starts[(np.uint64(value - low) >> shift) + np.uint64(1)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    return starts


@kernel
def _find(values: NDArray[Any], starts: Indices, keys: NDArray[Any]) -> Indices:
    low, high, shift, last = values[0], values[-1], _shift(values), len(values) - 1
    found = np.empty(len(keys), np.int32)

    def bucket(row: int) -> np.uint64:
        key = keys[np.uint64(min(row, len(keys) - 1))]
        return np.uint64(min(max(key, low), high) - low) >> shift

    for row, key in enumerate(keys):
        prefetch(starts, int64(bucket(row + 2 * LOOKAHEAD)))
        prefetch(values, int64(starts[bucket(row + LOOKAHEAD)]))
        own = bucket(row)
        first, end = int64(starts[own]), int64(starts[own + np.uint64(1)])
        while end - first > _RUN:
            middle = (first + end) >> 1
            first, end = (middle + 1, end) if values[middle] < key else (first, middle)
        at = first
        for ahead in range(_RUN):
            at += values[np.uint64(min(first + ahead, last))] < key
        found[row] = at if values[np.uint64(min(at, last))] == key else -1
    return found
