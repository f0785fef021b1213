"""Forward push (Andersen, Chung and Lang 2006): one source's mass moves on while it is large."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import Floats, Indices, Offsets, helper, int64, prefetch
from lp_spark.kernels.step import TINY
from lp_spark.kernels.walks.spreading import Walk

RESIDUAL, LIMIT = 0, 1
LOOKAHEAD = 4


class Pushed(NamedTuple):
    """One source's walk. `state` holds each node's residual and limit in one cache line."""

    state: Floats
    expanded: Floats
    reached: Indices
    queue: Indices
    steps: Offsets
    """One number: how many links have been followed in all."""

    @staticmethod
    def allocate(walk: Walk) -> "Pushed":
        size = len(walk.scale)
        state = np.column_stack([np.zeros(size), walk.limits])
        reached, queue = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
        return Pushed(state, np.zeros(size), reached, queue, np.zeros(1, np.int64))


@helper
def begin(walk: Walk, pushed: Pushed, source: int, nodes: Indices, mass: Floats) -> int:
    """Start from the mass that has been expanded so far. Returns how many nodes it reaches."""
    state, expanded, reached = pushed.state, pushed.expanded, pushed.reached
    state[source, RESIDUAL], reached[0] = 1.0, source
    count, queued = int64(1), int64(0)
    for at in range(len(nodes)):
        expanded[nodes[at]] += mass[at]
    for node in nodes:
        if expanded[node] > 0:
            count, _ = _send(walk, pushed, node, expanded[node], np.inf, count, queued)
            expanded[node] = -expanded[node]  # sent, should it be listed again
    for node in nodes:
        if expanded[node] < 0:
            expanded[node] = -expanded[node]
            state[node, RESIDUAL] = max(state[node, RESIDUAL] - expanded[node], TINY)
    return count


@helper
def settle(walk: Walk, pushed: Pushed, count: int, threshold: float, until: float) -> int:
    """Expand the residuals that are over the threshold, until none is or `steps` is `until`."""
    state, reached, queue = pushed.state, pushed.reached, pushed.queue
    head = queued = int64(0)
    for node in reached[:count]:
        queue[queued] = node
        queued += state[np.uint32(node), RESIDUAL] >= threshold * state[np.uint32(node), LIMIT]
    indptr, indices, _ = walk.links
    while head != queued and pushed.steps[0] < until:
        if head + 2 * LOOKAHEAD < queued:
            later = int64(queue[head + 2 * LOOKAHEAD])
            prefetch(indptr, later)
            prefetch(walk.scale, later)
            prefetch(pushed.expanded, later)
            prefetch(indices, indptr[np.uint32(queue[head + LOOKAHEAD])])
        count, queued = expand(walk, pushed, queue[head], threshold, count, queued)
        head = 0 if head + 1 == len(queue) else head + 1
    return count


@helper
def expand(
    walk: Walk, pushed: Pushed, node: int, threshold: float, count: int, queued: int
) -> tuple[int, int]:
    """Move a node's residual on. Returns the new lengths of `reached` and `queue`."""
    moving, pushed.state[node, RESIDUAL] = pushed.state[node, RESIDUAL], TINY
    pushed.expanded[node] += moving
    return _send(walk, pushed, node, moving, threshold, count, queued)


@helper
def clear(pushed: Pushed, count: int) -> None:
    for node in pushed.reached[:count]:
        pushed.state[np.uint32(node), RESIDUAL] = pushed.expanded[np.uint32(node)] = 0


@helper
def _send(
    walk: Walk, pushed: Pushed, node: int, mass: float, threshold: float, count: int, queued: int
) -> tuple[int, int]:
    indptr, indices, weights = walk.links
    state, reached, queue = pushed.state, pushed.reached, pushed.queue
    value = mass * walk.scale[node]
    pushed.steps[0] += indptr[node + 1] - indptr[node]
    for entry in range(indptr[node], indptr[node + 1]):
        prefetch(state, 2 * int64(indices[entry]))
    for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
        target = np.uint32(indices[entry])
        before, limit = state[target, RESIDUAL], threshold * state[target, LIMIT]
        after = before + max(value * (weights[entry] if len(weights) else 1.0), TINY)
        state[target, RESIDUAL] = after
        reached[np.uint64(count)] = target
        count += before == 0
        queue[np.uint64(queued)] = target
        queued += (before < limit) & (after >= limit)
        queued = 0 if queued == len(queue) else queued
    return count, queued
