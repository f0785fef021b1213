"""Counting triangles. Each link is followed only toward its busier end, so hubs cost little."""

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices, Offsets, helper, kernel


@helper
def _leads_up(degree: float, node: int, other_degree: float, other: int) -> bool:
    return other_degree > degree or (other_degree == degree and other > node)


@kernel
def count_triangles(links: Adjacency) -> Floats:
    """At each node of a whole graph."""
    indptr, indices, _ = links
    size = len(indptr) - 1
    starts, upward = np.zeros(size + 1, np.int64), np.empty(len(indices) // 2 + 1, np.uint32)
    degrees = (indptr[1:] - indptr[:-1]).astype(np.int32)
    for node in range(size):
        count = starts[node]
        for other in indices[indptr[node] : indptr[node + 1]]:
            upward[count] = other
            count += _leads_up(degrees[node], node, degrees[other], other)
        starts[node + 1] = count
    triangles, is_above = np.zeros(size), np.zeros(size, np.uint8)
    for node in range(size):
        above = upward[starts[node] : starts[node + 1]]
        for other in above:
            is_above[other] = 1
        for other in above:
            for third in upward[starts[other] : starts[other + 1]]:
                if is_above[third]:
                    triangles[node] += 1
                    triangles[other] += 1
                    triangles[third] += 1
        for other in above:
            is_above[other] = 0
    return triangles


@kernel
def list_upward(
    rows: Adjacency,
    near: Indices,
    near_degrees: Indices,
    own: Indices,
    degrees: Indices,
    ends: Offsets,
    out: Indices,
) -> None:
    """Append each row's node to the list of every column that it is above, at that list's end.

    With an empty `out`, it only moves the ends.
    """
    for row, node in enumerate(near):
        for column in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            if _leads_up(degrees[column], own[column], near_degrees[row], node):
                if len(out):
                    out[ends[column]] = node
                ends[column] += 1


@kernel
def tails_from(lists: Adjacency, cursors: Offsets, end: int) -> tuple[Indices, Offsets]:
    """The lists whose next node is below `end` and is not their last, and where those tails start.

    Every cursor then moves past the nodes below `end`.
    """
    rows, starts, count = np.empty(len(cursors), np.int32), np.empty(len(cursors), np.int64), 0
    for row, start in enumerate(cursors):
        stop = lists.indptr[row + 1]
        while cursors[row] < stop and lists.indices[cursors[row]] < end:
            cursors[row] += 1
        rows[count], starts[count] = row, start
        count += start < min(cursors[row], stop - 1)
    return rows[:count], starts[:count]


@kernel
def wedges(indptr: Indices, own: Indices, count: int) -> tuple[Indices, Indices]:
    """The places of each list's nodes that are `own` (not −1), paired with every later place."""
    first, second, found = np.empty(count, np.int32), np.empty(count, np.int32), 0
    for row in range(len(indptr) - 1):
        for one in range(indptr[row], indptr[row + 1]):
            if own[one] < 0:
                break
            for other in range(one + 1, indptr[row + 1]):
                first[found], second[found] = one, other
                found += 1
    return first[:found], second[:found]
