"""The walk in a task that holds the whole graph: every step of a source, and then its rows."""

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Indices, Offsets, int64, kernel, prefetch
from lp_spark.kernels.masks import Mask
from lp_spark.model.features.candidates import Listed, Pool, Rows, Trail, add_rows
from lp_spark.model.features.hops import Hops
from lp_spark.model.features.stepping import (
    AHEAD,
    CHANNELS,
    WALK,
    Channels,
    Front,
    StepScratch,
    push,
    ration,
)
from lp_spark.model.features.tree import HOPS, Tree

FARTHEST = 40


def empty_trail(tree: Tree, size: int) -> Trail:
    """Its first entry is for the source itself."""
    starts = 1 + np.append(0, np.cumsum(np.minimum(tree.budget, size)))
    values = np.ones((starts[-1], CHANNELS), np.float32)
    return Trail(np.zeros(starts[-1] + AHEAD, np.uint32), values, starts, starts.copy())


@kernel
def walk(
    hops: Hops,
    tree: Tree,
    pool: Pool,
    mask: Mask,
    sources: Indices,
    candidates: int,
    given_bounds: Offsets,
    given: Indices,
    trail: Trail,
    scratch: StepScratch,
    listed: Listed,
    out: Rows,
) -> None:
    most = len(scratch.sent)
    degrees, starts, costs = (
        np.empty(most, np.int32),
        np.empty(most, np.int64),
        np.empty(most, np.int32),
    )
    nodes, values, firsts, ends = trail
    for at, source in enumerate(sources):
        nodes[0], is_linked = source, False
        for step, parent in enumerate(tree.parent):
            low, high = (0, 1) if parent < 0 else (firsts[parent], ends[parent])
            count, indptr = high - low, hops.indptr[tree.hop[step]]
            for place in range(count):
                prefetch(indptr, int64(nodes[low + place + AHEAD]))
                node = nodes[low + place]
                starts[place], degrees[place] = indptr[node], indptr[node + 1] - indptr[node]
                # Walks that have returned to the source stop: they would only repeat shorter ones.
                costs[place] = degrees[place] * (parent < 0 or node != source)
            ration(values[low:high, WALK], costs[:count], tree.budget[step])
            front = Front(values[low:high], degrees, starts, costs[:count])
            room = slice(firsts[step], firsts[step + 1])
            reached = Channels(nodes[room], values[room])
            found = push(
                hops.indices, hops.weights, front, parent < 0, tree.wide[step], scratch, reached
            )
            ends[step], is_linked = firsts[step] + found, is_linked or found > 0
        own, itself = given[given_bounds[at] : given_bounds[at + 1]], int64(source)
        add_rows(
            tree,
            pool,
            mask,
            trail,
            itself,
            itself,
            is_linked,
            candidates,
            own,
            scratch.slots,
            listed,
            at,
            out,
        )


@kernel
def search_hops(
    links: Adjacency,
    budget: int,
    sources: Indices,
    distance: np.ndarray,
    queue: np.ndarray,
    out: Rows,
) -> None:
    """Breadth first, within a budget. What is not reached counts as one beyond the search.

    `distance` is 0 between uses.
    """
    for at, source in enumerate(sources):
        queue[0], distance[source] = source, 1
        head, tail, spent, level = 0, 1, 0, 1
        while head < tail and spent < budget and level < FARTHEST:
            node = queue[head]
            head, level = head + 1, distance[node]
            start = links.indptr[node]
            stop = min(links.indptr[node + 1], start + budget)
            spent += stop - start
            for entry in range(np.uint64(start), np.uint64(stop)):
                end = np.uint32(links.indices[entry])
                if distance[end] == 0:
                    distance[end], queue[tail] = level + 1, end
                    tail += 1
        for row in range(out.bounds[at], out.bounds[at + 1]):
            found = distance[out.targets[row]]
            out.raw[row, HOPS] = found - 1 if found else level + 1
        for node in queue[:tail]:
            distance[node] = 0
