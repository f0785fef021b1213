"""The kernel: sparse rows × adjacency in a dense accumulator. No path is ever stored."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import UNWEIGHTED, Adjacency, weight_at
from lp_spark.kernels.compiled import (
    Floats,
    Indices,
    Keys,
    helper,
    int64,
    kernel,
    prefetch,
)

LOOKAHEAD = 8
# No product may round to zero, since zero marks a node that has not been reached.
TINY = 1e-300
_FEW = 32  # up to this many nodes are sorted by insertion
# A power of two times this de Bruijn sequence has its own six leading bits.
_SEQUENCE = 0x03F79D71B4CB0A89
_EXPONENTS = np.argsort([(_SEQUENCE << power) % 2**64 >> 58 for power in range(64)])


class Divide(IntEnum):
    """What the path count c of (u, v) is divided by, given a number for each end."""

    NOTHING = 0
    UNION = 1  # a[u] + b[v] − c, where c ≤ b[v]
    SUM = 2  # a[u] + b[v]
    PRODUCT = 3  # a[u] b[v]


class Divisor(NamedTuple):
    kind: int = Divide.NOTHING.value
    of_src: Floats = np.empty(0)
    of_dst: Floats = np.empty(0)


class Leg(NamedTuple):
    """One step of a chain. `scale` weighs the node that it leaves from; zero skips that node."""

    links: Adjacency
    scale: Floats = UNWEIGHTED


class Frontier(NamedTuple):
    """A sparse vector, and the dense one in which the next is summed."""

    nodes: Indices
    values: Floats
    sums: Floats
    reached: Indices
    marks: Keys
    """A bit for each node, and then a bit for each word of those. All are 0 between uses."""

    @staticmethod
    def allocate(size: int) -> "Frontier":
        nodes, reached = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
        marks = np.zeros((size >> 6) + (size >> 12) + 2, np.uint64)
        return Frontier(nodes, np.empty(size + 1), np.zeros(size), reached, marks)


def return_counts(legs: Sequence[Leg], scale: Floats) -> Floats:
    """For each node, the count of paths along the legs and back again. `scale` weighs the turn."""
    return _return_counts(tuple(legs), scale, Frontier.allocate(len(scale)))


@kernel
def _return_counts(legs: tuple[Leg, ...], scale: Floats, frontier: Frontier) -> Floats:
    counts = np.zeros(len(scale))
    for source in range(len(scale)):
        for at in range(follow(legs, frontier, int64(source))):
            counts[source] += frontier.values[at] ** 2 * scale[frontier.nodes[at]]
    return counts


@helper
def advance(leg: Leg, frontier: Frontier, count: int) -> int:
    """Take the frontier one step, in place, and return its new length.

    It comes out in node order, so every later sum is the same however the nodes are sharded.
    """
    found = spread(leg, frontier, count)
    _sort_reached(frontier, found)
    return take_all(frontier, found, frontier.nodes, frontier.values)


@helper
def spread(leg: Leg, frontier: Frontier, count: int) -> int:
    """Add the frontier's next step into `sums`, and return how many nodes are `reached`."""
    (indptr, indices, weights), scale = leg
    nodes, values, sums, reached, _ = frontier
    found = 0
    for at in range(min(count, LOOKAHEAD)):
        if len(scale):
            prefetch(scale, nodes[at])
        prefetch(indices, indptr[nodes[at]])
    for at in range(count):
        node, upcoming = nodes[at], indptr[nodes[min(at + LOOKAHEAD, count - 1)]]
        prefetch(indptr, int64(nodes[min(at + 3 * LOOKAHEAD, count - 1)]))
        prefetch(indices, upcoming)
        prefetch(indices, upcoming + 16)
        if weight_at(scale, node) == 0 or values[at] == 0:
            continue
        value = max(values[at] * weight_at(scale, node), TINY)
        # Unsigned positions spare numba's check for negative ones, and `found` grows without a
        # branch: this loop is where a ranking spends its time.
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            target = np.uint32(indices[entry])
            before = sums[target]
            sums[target] = before + (max(value * weights[entry], TINY) if len(weights) else value)
            reached[np.uint64(found)] = target
            found += before == 0
    return found


@helper
def follow(legs: tuple[Leg, ...], frontier: Frontier, source: int) -> int:
    """Make the frontier all that the legs lead to from `source`, and return its length."""
    (indptr, indices, weights), scale = legs[0]
    count = int64(indptr[source + 1] - indptr[source]) * (weight_at(scale, source) > 0)
    for at in range(count):  # one row holds no node twice, so it needs no accumulator
        entry = indptr[source] + at
        frontier.nodes[at] = indices[entry]
        frontier.values[at] = max(weight_at(scale, source) * weight_at(weights, entry), TINY)
    for at in range(1, len(legs)):
        count = advance(legs[at], frontier, count)
    return count


@helper
def divided(kind: int, paths: float, of_src: float, of_dst: float) -> float:
    if kind == Divide.PRODUCT.value:
        return paths / (of_src * of_dst)
    return paths / (of_src + of_dst - (paths if kind == Divide.UNION.value else 0.0))


@helper
def take_all(frontier: Frontier, found: int, nodes: Indices, values: Floats) -> int:
    sums, reached = frontier.sums, frontier.reached
    for at in range(found):
        target = np.uint32(reached[at])
        nodes[at], values[at] = target, sums[target]
        sums[target] = 0
    return found


@helper
def _sort_reached(frontier: Frontier, found: int) -> None:
    reached, marks, one = frontier.reached, frontier.marks, np.uint64(1)
    if found <= _FEW:
        for end in range(1, found):
            node, at = reached[end], end
            while at and reached[at - 1] > node:
                reached[at], at = reached[at - 1], at - 1
            reached[at] = node
        return
    words, count = (len(frontier.sums) >> 6) + 1, 0
    for node in reached[:found]:
        marks[np.uint64(node >> 6)] |= one << np.uint64(node & 63)
        marks[np.uint64(words + (node >> 12))] |= one << np.uint64(node >> 6 & 63)
    for group in range(words, len(marks)):
        while marks[np.uint64(group)]:
            word = (group - words) << 6 | _lowest_bit(marks[group])
            marks[group] &= marks[group] - one
            bits, marks[word] = marks[word], 0
            while bits:
                reached[np.uint64(count)] = word << 6 | _lowest_bit(bits)
                bits, count = bits & bits - one, count + 1


@helper
def _lowest_bit(bits: np.uint64) -> int:
    return _EXPONENTS[(bits & ~bits + np.uint64(1)) * np.uint64(_SEQUENCE) >> np.uint64(58)]
