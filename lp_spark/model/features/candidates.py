"""From all that a source's walk reached: its candidates, and the raw values of its pairs."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Indices, Offsets, helper, int64, kernel, prefetch
from lp_spark.kernels.masks import NO_GROUP, Mask
from lp_spark.model.features.stepping import AHEAD, CHANNELS, STRONG, WALK, fit_budget, slot_for
from lp_spark.model.features.tree import BLEND, RELATIVE, RELATIVE_BLEND, Tree


class Pool(NamedTuple):
    """Where candidates come from, beside the walk."""

    known: Adjacency
    priors: np.ndarray
    """For each node, its part in the blend whatever the source, and the factor on its blend."""
    popular: Indices
    has_groups: bool = True
    """False spares a look-up for each node, where the mask has all in one group."""


class Trail(NamedTuple):
    """What one source's steps reached. A step's nodes run from `starts[step]` to `ends[step]`."""

    nodes: np.ndarray
    values: np.ndarray
    starts: Offsets
    ends: Offsets


class Rows(NamedTuple):
    """The pairs of some sources: each one's candidates, and then the nodes that were given."""

    bounds: Offsets
    offered: Indices
    """How many of each source's are candidates."""
    targets: Indices
    raw: np.ndarray
    best: np.ndarray
    """For each source, the highest chance of each step and then the highest blend."""

    @staticmethod
    def allocate(sources: int, most: int, tree: Tree, width: int) -> "Rows":
        return Rows(
            np.zeros(sources + 1, np.int64),
            np.zeros(sources, np.int32),
            np.empty(most, np.int32),
            np.zeros((most, width), np.float32),
            np.zeros((sources, len(tree.parent) + 1), np.float32),
        )


class Listed(NamedTuple):
    """The nodes that one source has met, by their slots. Slot 0 stands for all others."""

    nodes: np.ndarray
    blend: np.ndarray
    wanted: Indices
    rows: Indices
    """Where each stands among the source's pairs, from 1."""
    places: np.ndarray
    """The slot of each entry of the trail's wide steps."""

    @staticmethod
    def allocate(size: int, trail: int) -> "Listed":
        wanted, rows = np.zeros((2, size + 2), np.int32)
        nodes = np.zeros(size + 2 + 2 * AHEAD, np.uint32)
        return Listed(
            nodes, np.zeros(size + 2, np.float32), wanted, rows, np.empty(trail, np.uint32)
        )


@kernel
def add_rows(
    tree: Tree,
    pool: Pool,
    mask: Mask,
    trail: Trail,
    source: int,
    itself: int,
    is_linked: bool,
    candidates: int,
    given: Indices,
    slots: np.ndarray,
    listed: Listed,
    at: int,
    out: Rows,
) -> None:
    """Write the rows of source number `at`. `itself` is its node, or −1 if that is elsewhere.

    The mask limits the candidates, but changes no pair's values.
    """
    nodes, blend, wanted, _, _ = listed
    closed = _list(nodes, slots, 0, itself) if itself >= 0 else 0
    for node in pool.known.indices[pool.known.indptr[source] : pool.known.indptr[source + 1]]:
        closed = _list(nodes, slots, closed, node)
    count = reached = _blend(tree, trail, closed, slots, listed, out.best[at])
    for node in pool.popular[: len(pool.popular) * is_linked]:
        count = reached = _list(nodes, slots, count, node)
    for node in given:
        count = _list(nodes, slots, count, node)
    out.best[at, -1] = _add_priors(pool.priors, closed, reached, count, listed)

    last = first = out.bounds[at]
    if candidates:
        _mark_eligible(mask, pool.has_groups, source, closed, reached, slots, listed)
        fit_budget(blend[closed + 1 : reached + 1], wanted[closed + 1 : reached + 1], candidates)
        for slot in range(np.uint64(closed + 1), np.uint64(reached + 1)):
            if wanted[slot]:
                out.targets[last] = nodes[slot]
                last += 1
    out.offered[at], out.bounds[at + 1] = last - first, last + len(given)
    for place, node in enumerate(given):
        out.targets[last + place] = node
    end = out.bounds[at + 1]
    _read(tree, trail, out.targets[first:end], slots, listed, out.raw[first:end])
    for slot in range(np.uint64(1), np.uint64(count + 1)):
        slots[nodes[slot]], blend[slot] = 0, 0


@kernel
def relate(tree: Tree, bounds: Offsets, best: np.ndarray, raw: np.ndarray) -> None:
    """Fill in the values that are shares of a source's best."""
    for at in range(len(best)):
        for row in range(bounds[at], bounds[at + 1]):
            raw[row, RELATIVE_BLEND] = min(raw[row, BLEND] / best[at, -1], 1) if best[at, -1] else 0
        for step, column in enumerate(tree.column):
            if column >= 0 and tree.wide[step]:
                for row in range(bounds[at], bounds[at + 1]):
                    raw[row, column + RELATIVE] = min(raw[row, column] / best[at, step], 1)


@kernel
def add_rows_of_trails(
    tree: Tree,
    pool: Pool,
    mask: Mask,
    trails: Trail,
    first_source: int,
    selves: Indices,
    are_linked: Flags,
    candidates: int,
    given_bounds: Offsets,
    given: Indices,
    slots: np.ndarray,
    listed: Listed,
    out: Rows,
) -> None:
    """For sources whose steps have been taken. `trails` has a row of starts and ends for each."""
    for at in range(len(selves)):
        trail = Trail(trails.nodes, trails.values, trails.starts[at], trails.ends[at])
        own, source = given[given_bounds[at] : given_bounds[at + 1]], first_source + at
        itself, is_linked = int64(selves[at]), are_linked[at]
        add_rows(
            tree,
            pool,
            mask,
            trail,
            source,
            itself,
            is_linked,
            candidates,
            own,
            slots,
            listed,
            at,
            out,
        )


@helper
def _list(nodes: np.ndarray, slots: np.ndarray, count: int, node: int) -> int:
    if not slots[node]:
        count += 1
        slots[node], nodes[count] = count, node
    return count


@helper
def _blend(
    tree: Tree, trail: Trail, closed: int, slots: np.ndarray, listed: Listed, best: np.ndarray
) -> int:
    """Sum the routes' chances, and note each route's best past the first `closed` slots."""
    (nodes, values, starts, ends), count = trail, np.uint32(closed)
    met, blend, _, _, places = listed
    for step in range(len(tree.parent)):
        if tree.column[step] < 0 or not tree.wide[step]:
            continue
        top = np.float32(1e-30)
        for at in range(np.uint64(starts[step]), np.uint64(ends[step])):
            slot, count = slot_for(slots, nodes[at], count)
            places[at], met[slot] = slot, nodes[at]
            blend[slot] += values[at, WALK] + values[at, STRONG]
            if values[at, WALK] > top and slot > closed:
                top = values[at, WALK]
        best[step] = top
    return int64(count)


@helper
def _add_priors(
    priors: np.ndarray, closed: int, reached: int, count: int, listed: Listed
) -> np.float32:
    """Returns the highest blend of a node that was reached, and is not closed."""
    nodes, blend, top = listed.nodes, listed.blend, np.float32(0)
    for slot in range(np.uint64(1), np.uint64(count + 1)):
        prefetch(priors, 2 * int64(nodes[slot + np.uint64(2 * AHEAD)]))
        blend[slot] = (blend[slot] + priors[nodes[slot], 0]) * priors[nodes[slot], 1]
        if blend[slot] > top and closed < int64(slot) <= reached:
            top = blend[slot]
    return top


@helper
def _mark_eligible(
    mask: Mask,
    has_groups: bool,
    source: int,
    closed: int,
    reached: int,
    slots: np.ndarray,
    listed: Listed,
) -> None:
    allowed, _, excluded, groups = mask
    nodes, wanted, group = listed.nodes, listed.wanted, groups[source]
    for slot in range(np.uint64(closed + 1), np.uint64(reached + 1)):
        wanted[slot] = allowed[nodes[slot]]
    for slot in range(closed + 1, (reached + 1) * has_groups):
        wanted[slot] &= (groups[nodes[slot]] == group) & (group != NO_GROUP)
    for node in excluded.indices[excluded.indptr[source] : excluded.indptr[source + 1]]:
        wanted[slots[node]] = 0


@helper
def _read(
    tree: Tree, trail: Trail, targets: Indices, slots: np.ndarray, listed: Listed, raw: np.ndarray
) -> None:
    """Copy what each route says of the targets into their rows."""
    (nodes, values, starts, ends), rows = trail, listed.rows
    for place, node in enumerate(targets):
        rows[slots[node]] = place + 1
        raw[place, BLEND] = listed.blend[slots[node]]
    for step, column in enumerate(tree.column):
        is_wide = tree.wide[step]
        for at in range(np.uint64(starts[step]), np.uint64(ends[step] * (column >= 0))):
            slot = listed.places[at] if is_wide else slots[nodes[at]]
            row = int64(rows[slot])
            if row:
                for channel in range(CHANNELS if is_wide else 1):
                    raw[row - 1, column + channel] = values[at, channel]
    for copy, node in enumerate(targets):
        filled = rows[slots[node]] - 1
        for value in range(raw.shape[1] * (filled != copy)):  # a node may be listed twice
            raw[copy, value] = raw[filled, value]
    for node in targets:
        rows[slots[node]] = 0
