"""Small array helpers that numpy lacks, or does slowly."""

from typing import Any

import numpy as np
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
