"""The kernel: from each source, walk a tree of routes once, within a budget per step.

Routes that begin alike share those steps, and each step carries several weightings at once, so
one pass gives the neighbour scores, the longer walks, the meta paths and the candidates.
"""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Indices, Offsets, helper, kernel
from lp_spark.kernels.masks import NO_GROUP, Mask
from lp_spark.model.features.hops import Hops
from lp_spark.model.features.stepping import (
    CHANNELS,
    STRONG,
    WALK,
    Channels,
    fit_budget,
    push,
    push_wide,
    ration,
)

RELATIVE = CHANNELS  # after a wide route's channels: WALK as a share of the source's best
LAST_COLUMNS = 3
BLEND, RELATIVE_BLEND, HOPS = range(-LAST_COLUMNS, 0)  # after those of all the routes

FARTHEST = 40
_SEARCH_BUDGET = 20_000


class Tree(NamedTuple):
    """One entry per step, parents first."""

    parent: Indices  # −1 for a first step
    hop: Indices
    budget: Offsets  # the most links that the step may follow
    wide: Flags  # whether it carries more than WALK
    column: Indices  # where its values are written, or −1


class Pool(NamedTuple):
    """Where candidates come from."""

    known: Adjacency
    around: Adjacency  # the target's links with direction ignored
    prior: np.ndarray  # each node's part in the blend, whatever the source
    boost: np.ndarray  # and the factor on its blend
    popular: Indices


class _Trail(NamedTuple):
    """The frontiers of one source. A step's runs from `starts[step]` to `ends[step]`."""

    nodes: np.ndarray  # the source itself comes first
    values: np.ndarray
    starts: Offsets
    ends: Offsets
    best: np.ndarray  # by step, the highest WALK of a node that may be suggested


class _Scratch(NamedTuple):
    """Arrays by node, made once for all sources."""

    sums: np.ndarray  # zero between uses, as are `wide_sums`
    wide_sums: np.ndarray
    keys: np.ndarray
    costs: Offsets


@kernel
def walk(
    hops: Hops,
    tree: Tree,
    pool: Pool,
    mask: Mask,
    candidates: int,
    width: int,
    sources: Indices,
    given_bounds: Offsets,
    given: Indices,
) -> tuple[Offsets, Indices, Indices, np.ndarray]:
    """Each source's candidates, then its `given` nodes.

    Returns the bounds of each source's rows, the number of candidates among them, the nodes, and
    `width` raw values per row. The mask limits the candidates, but changes no pair's values.
    """
    size = len(pool.prior)
    trail, scratch = _empty_trail(tree, size), _empty_scratch(size)
    blend, reached = scratch.sums, np.empty(size + 1, np.uint32)
    closed, distance = np.zeros(size, np.bool_), np.zeros(size, np.uint8)
    row_of = np.full(size, -1, np.int32)

    most = len(sources) * min(candidates, size) + len(given)
    targets, raw = np.empty(most, np.int32), np.zeros((most, width), np.float32)
    bounds, offered = np.zeros(len(sources) + 1, np.int64), np.zeros(len(sources), np.int32)
    for at, source in enumerate(sources):
        _take_steps(hops, tree, source, trail, scratch)

        _close(closed, pool.known, source, True)
        count = _blend(tree, pool, trail, closed, blend, reached)
        top = np.float32(0)
        for node in reached[:count]:
            if not closed[node]:
                top = max(top, blend[node])
        first = bounds[at]
        if candidates:
            out = targets[first : first + min(candidates, size)]
            offered[at] = _choose(mask, source, reached[:count], blend, closed, out)
        _close(closed, pool.known, source, False)
        last = first + offered[at]
        for node in given[given_bounds[at] : given_bounds[at + 1]]:
            targets[last] = node
            last += 1
        bounds[at + 1] = last

        own_targets, own_raw = targets[first:last], raw[first:last]
        for row, node in enumerate(own_targets):
            own_raw[row, BLEND] = blend[node] or pool.prior[node] * pool.boost[node]
            own_raw[row, RELATIVE_BLEND] = min(own_raw[row, BLEND] / top, 1) if top else 0
        for node in reached[:count]:
            blend[node] = 0
        _read(tree, trail, own_targets, row_of, own_raw)
        _measure_hops(pool.around, source, own_targets, own_raw, distance, reached)
    return bounds, offered, targets[: bounds[-1]], raw[: bounds[-1]]


@kernel
def _empty_trail(tree: Tree, size: int) -> _Trail:
    steps = len(tree.parent)
    starts = np.ones(steps + 1, np.int64)
    for step in range(steps):
        starts[step + 1] = starts[step] + min(tree.budget[step], size) + 1
    nodes, values = np.empty(starts[-1], np.uint32), np.ones((starts[-1], CHANNELS), np.float32)
    return _Trail(nodes, values, starts, starts.copy(), np.empty(steps, np.float32))


@kernel
def _empty_scratch(size: int) -> _Scratch:
    return _Scratch(
        np.zeros(size, np.float32),
        np.zeros((size, CHANNELS), np.float32),
        np.empty(size + 1, np.float32),
        np.empty(size + 1, np.int64),
    )


@kernel
def _take_steps(hops: Hops, tree: Tree, source: int, trail: _Trail, scratch: _Scratch) -> None:
    nodes, values, starts, ends, _ = trail
    sums, wide_sums, keys, costs = scratch
    nodes[0] = source
    for step, parent in enumerate(tree.parent):
        is_first = parent < 0
        low, high = (0, 1) if is_first else (starts[parent], ends[parent])
        front = Channels(nodes[low:high], values[low:high])
        out = Channels(nodes[starts[step] :], values[starts[step] :])
        indptr = hops.indptr[tree.hop[step]]
        ration(indptr, front, -1 if is_first else source, tree.budget[step], keys, costs)
        if tree.wide[step]:
            count = push_wide(hops, indptr, front, costs, is_first, wide_sums, out)
        else:
            count = push(hops, indptr, front, costs, sums, out)
        ends[step] = starts[step] + count


@helper
def _close(closed: Flags, links: Adjacency, source: int, value: bool) -> None:
    closed[source] = value
    for entry in range(links.indptr[source], links.indptr[source + 1]):
        closed[links.indices[entry]] = value


@helper
def _blend(
    tree: Tree, pool: Pool, trail: _Trail, closed: Flags, sums: np.ndarray, reached: np.ndarray
) -> int:
    """Sum the routes' chances, and note each route's best among the nodes that are not closed.

    Returns how many nodes it listed in `reached`.
    """
    nodes, values, starts, ends, best = trail
    count, has_links = 0, False
    for step in range(len(tree.parent)):
        has_links |= ends[step] > starts[step]
        if tree.column[step] < 0 or not tree.wide[step]:
            continue
        top = np.float32(1e-30)
        for at in range(np.uint64(starts[step]), np.uint64(ends[step])):
            node = nodes[at]
            if not closed[node]:
                top = max(top, values[at, WALK])
            reached[count] = node
            count += sums[node] == 0
            sums[node] += values[at, WALK] + values[at, STRONG]
        best[step] = top
    for popular in pool.popular:
        if has_links and sums[popular] == 0:
            reached[count] = popular
            count += 1
    for node in reached[:count]:
        sums[node] = (sums[node] + pool.prior[node]) * pool.boost[node]
    return count


@kernel
def _choose(
    mask: Mask, source: int, reached: np.ndarray, blend: np.ndarray, closed: Flags, out: Indices
) -> int:
    """Write to `out` the eligible nodes whose blend is highest, and return how many."""
    _close(closed, mask.excluded, source, True)
    keys, wanted = np.empty(len(reached), np.float32), np.empty(len(reached), np.int64)
    for at, node in enumerate(reached):
        in_group = mask.groups[node] == mask.groups[source] != NO_GROUP
        keys[at], wanted[at] = blend[node], mask.allowed[node] and in_group and not closed[node]
    _close(closed, mask.excluded, source, False)
    fit_budget(keys, wanted, len(out))
    count = 0
    for at, node in enumerate(reached):
        if wanted[at]:
            out[count] = node
            count += 1
    return count


@helper
def _read(tree: Tree, trail: _Trail, targets: Indices, row_of: Indices, raw: np.ndarray) -> None:
    """Copy what each route says of the targets into their rows. `row_of` is −1 between uses."""
    nodes, values, starts, ends, best = trail
    for row, node in enumerate(targets):
        row_of[node] = row
    for step, column in enumerate(tree.column):
        if column < 0:
            continue
        for at in range(np.uint64(starts[step]), np.uint64(ends[step])):
            row = row_of[nodes[at]]
            if row >= 0:
                raw[row, column] = values[at, WALK]
                if tree.wide[step]:
                    for channel in range(1, CHANNELS):
                        raw[row, column + channel] = values[at, channel]
                    raw[row, column + RELATIVE] = min(values[at, WALK] / best[step], 1)
    for row, node in enumerate(targets):
        if row_of[node] != row:  # a node that is listed twice was filled in once
            for column in range(raw.shape[1]):
                raw[row, column] = raw[row_of[node], column]
    for node in targets:
        row_of[node] = -1


@helper
def _measure_hops(
    links: Adjacency,
    source: int,
    targets: Indices,
    raw: np.ndarray,
    distance: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Breadth first, within a budget. What is not reached counts as one beyond the search."""
    queue[0], distance[source] = source, 1
    head, tail, spent, level = 0, 1, 0, 1
    while head < tail and spent < _SEARCH_BUDGET and level < FARTHEST:
        node = queue[head]
        head, level = head + 1, distance[node]
        start = links.indptr[node]
        stop = min(links.indptr[node + 1], start + _SEARCH_BUDGET)
        spent += stop - start
        for entry in range(np.uint64(start), np.uint64(stop)):
            end = np.uint32(links.indices[entry])
            if distance[end] == 0:
                distance[end], queue[tail] = level + 1, end
                tail += 1
    for row, node in enumerate(targets):
        raw[row, HOPS] = distance[node] - 1 if distance[node] else level + 1
    for node in queue[:tail]:
        distance[node] = 0
