"""Connected components, as labels and as runs of consecutive places."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from lp_spark.compiled import Indices
from lp_spark.graph.adjacency import Adjacency


def label_components(links: Adjacency) -> Indices:
    """The matrix must be symmetric. Its strong components are then found without a transpose."""
    return connected_components(links.to_scipy(), connection="strong")[1]


class Components(NamedTuple):
    """Nodes are placed component by component, the smallest first."""

    node: Indices
    """The node at each place."""
    place: Indices
    """The place of each node."""
    start: Indices
    """For each place, where its component starts."""
    size: Indices
    """For each place, how many nodes its component has."""

    @staticmethod
    def of(links: Adjacency) -> "Components":
        label = label_components(links)
        sizes = np.bincount(label)[label]
        node = np.lexsort((label, sizes))
        is_first = np.diff(label[node], prepend=-1) != 0
        start = np.maximum.accumulate(np.arange(len(node)) * is_first)
        columns = node, np.argsort(node), start, sizes[node]
        return Components(*(column.astype(np.int32) for column in columns))
