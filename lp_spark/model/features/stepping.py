"""One step of a walk: carry a frontier's values along a hop, within a budget of links."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import Indices, Offsets, helper, int64, kernel, prefetch

CHANNELS = 8
WALK = 0  # the chance of a random walk; the only channel of a narrow step
COUNT = 1  # the number of paths
ROOT_DAMPED, LOG_DAMPED = 2, 3  # each middle node divided by the root, or log, of its degree
PEERS, CLOSE_PEERS = 4, 5  # the last middle nodes' likeness to the source, and its square
STRONG = 6  # the chance of a walk that follows weights and recency
FRESH = 7  # paths weighted by the freshness of their links

AHEAD = 16


class Channels(NamedTuple):
    """The nodes that a step reached, and a row of channels for each."""

    nodes: np.ndarray
    values: np.ndarray


class Front(NamedTuple):
    """The nodes that a step leaves from. Each follows `costs` entries from its start."""

    values: np.ndarray
    degrees: Indices
    starts: Offsets
    costs: Indices


class StepScratch(NamedTuple):
    """A step sums into short arrays, so its time hardly depends on the size of the graph."""

    slots: np.ndarray
    """For each node, its place in those from 1. It is 0 between uses."""
    ends: np.ndarray
    origins: np.ndarray
    sent: np.ndarray

    @staticmethod
    def allocate(size: int, budget: int) -> "StepScratch":
        ends, origins = np.zeros((2, budget + 2 * AHEAD), np.uint32)
        sent = np.empty((budget + 1, CHANNELS), np.float32)
        return StepScratch(np.zeros(size, np.uint32), ends, origins, sent)


@kernel
def ration(chances: np.ndarray, costs: Indices, budget: int) -> None:
    """Cut the `costs` of following each node's links. Those that carry most come first."""
    if costs.sum() > budget:
        keys = np.empty(len(costs), np.float32)
        for at in range(len(costs)):
            keys[at] = chances[at] / np.float32(costs[at] + 1)
        fit_budget(keys, costs, budget)


@kernel
def fit_budget(keys: np.ndarray, costs: Indices, budget: int) -> None:
    """Zero the costs of the lowest keys until the rest fit the budget, without a sort."""
    bits = keys.view(np.uint32)  # positive floats order as their bits do
    spent, bar = np.zeros(2048, np.int64), 0
    for at in range(len(bits)):
        spent[bits[at] >> 20] += costs[at]
        bar = max(bar, int64(bits[at] >> 20))
    while bar > 0 and spent[bar] <= budget:
        budget -= spent[bar]
        bar -= 1
    for at in range(len(bits)):
        band = np.int64(bits[at] >> 20)
        if band == bar:
            costs[at] = min(costs[at], budget)
            budget -= costs[at]
        costs[at] *= band >= bar


@helper
def push(
    indices: Indices,
    weights: np.ndarray,
    front: Front,
    is_first: bool,
    is_wide: bool,
    scratch: StepScratch,
    out: Channels,
) -> int:
    """Returns how many nodes it wrote to `out`, in the order in which it first reached them."""
    slots, ends, origins, sent = scratch
    nodes, values = out
    total = _list_links(indices, front, is_first, is_wide, scratch)
    weighted, count = is_wide and len(weights) > 0, np.uint32(0)
    for at in range(np.uint64(min(total, len(nodes)))):
        for channel in range(CHANNELS):
            values[at, channel] = 0
    for link in range(np.uint64(total)):
        prefetch(slots, int64(ends[link + np.uint64(AHEAD)]))
        end, origin = ends[link], origins[link]
        slot, count = slot_for(slots, end, count)
        place = np.uint32(slot - 1)
        nodes[place], ends[link] = end, place
        values[place, WALK] += sent[origin, WALK]
        if is_wide:
            for channel in range(COUNT, STRONG):
                values[place, channel] += sent[origin, channel]
    if weighted:
        _add_weighted(weights, front, scratch, values)
    for at in range(count):
        slots[nodes[at]] = 0
    return int64(count)


@helper
def slot_for(slots: np.ndarray, node: int, count: np.uint32) -> tuple[np.uint32, np.uint32]:
    """The node's slot, and how many are now taken. A branch would often be mispredicted."""
    is_new = np.uint32(slots[node] == 0)
    count = np.uint32(count + is_new)
    slots[node] = slot = np.uint32(slots[node] + is_new * count)
    return slot, count


@helper
def _list_links(
    indices: Indices, front: Front, is_first: bool, is_wide: bool, scratch: StepScratch
) -> int:
    """Write each link's end and origin, and what each origin sends. Returns how many there are."""
    (values, degrees, starts, costs), (_, ends, origins, sent) = front, scratch
    total, origin = np.uint64(0), np.uint32(0)
    for at in range(len(costs)):
        if not costs[at]:
            continue
        prefetch(indices, starts[min(at + AHEAD, len(costs) - 1)])
        degree, paths = np.float32(degrees[at]), values[at, COUNT if is_wide else WALK]
        sent[origin, WALK] = max(values[at, WALK] / degree, 1e-30)
        if is_wide:
            root = np.float32(1) if is_first else np.sqrt(degree)
            log = np.float32(1) if is_first or degree < 2 else np.log(degree)
            likeness = paths * paths / degree
            sent[origin, COUNT] = paths
            sent[origin, ROOT_DAMPED] = values[at, ROOT_DAMPED] / root
            sent[origin, LOG_DAMPED] = values[at, LOG_DAMPED] / log
            sent[origin, PEERS], sent[origin, CLOSE_PEERS] = likeness, likeness * likeness
            sent[origin, STRONG], sent[origin, FRESH] = values[at, STRONG], values[at, FRESH] / root
        start = np.uint64(starts[at])
        for entry in range(np.uint64(costs[at])):
            ends[total + entry], origins[total + entry] = indices[start + entry], origin
        total, origin = total + np.uint64(costs[at]), np.uint32(origin + 1)
    return int64(total)


@helper
def _add_weighted(
    weights: np.ndarray, front: Front, scratch: StepScratch, values: np.ndarray
) -> None:
    """`ends` now holds each link's place among the values."""
    _, places, origins, sent = scratch
    link = 0
    for at in range(len(front.costs)):
        for entry in range(front.starts[at], front.starts[at] + front.costs[at]):
            values[places[link], STRONG] += sent[origins[link], STRONG] * weights[entry, 0]
            values[places[link], FRESH] += sent[origins[link], FRESH] * weights[entry, 1]
            link += 1
