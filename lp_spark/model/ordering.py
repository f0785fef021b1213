"""Picking the first few entries of each group."""

import numpy as np

from lp_spark.kernels.compiled import Indices, Offsets


def lowest_in_groups(groups: Indices, keys: np.ndarray, most: int | Offsets) -> Offsets:
    """The positions of each group's lowest keys, in order of group and key.

    `most` is how many a group keeps: one number, or one for each entry.
    """
    order = np.lexsort((keys, groups))
    ordered = groups[order]
    place = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return order[place < np.broadcast_to(most, order.shape)[order]]
