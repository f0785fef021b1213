"""One step of a walk: carry a frontier's values along a hop, within a budget of links."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import Offsets, helper, int64, kernel
from lp_spark.model.features.hops import Hops

CHANNELS = 8
WALK = 0  # the chance of a random walk; the only channel of a narrow step
COUNT = 1  # the number of paths
ROOT_DAMPED, LOG_DAMPED = 2, 3  # each middle node divided by the root, or log, of its degree
PEERS, CLOSE_PEERS = 4, 5  # the last middle nodes' likeness to the source, and its square
STRONG = 6  # the chance of a walk that follows weights and recency
FRESH = 7  # paths weighted by the freshness of their links


class Channels(NamedTuple):
    """The nodes that a step reached, and a row of channels for each."""

    nodes: np.ndarray
    values: np.ndarray


@kernel
def ration(
    indptr: Offsets, front: Channels, source: int, budget: int, keys: np.ndarray, costs: Offsets
) -> None:
    """Set in `costs` how many links each node may follow: those that carry most come first.

    Walks that have returned to the source stop, as they would only repeat the shorter ones.
    """
    nodes, values = front
    total = 0
    for at, node in enumerate(nodes):
        costs[at] = 0 if node == source else indptr[node + 1] - indptr[node]
        total += costs[at]
    if total > budget:
        for at in range(len(nodes)):
            keys[at] = values[at, WALK] / np.float32(costs[at] + 1)
        fit_budget(keys[: len(nodes)], costs, budget)


@kernel
def fit_budget(keys: np.ndarray, costs: Offsets, budget: int) -> None:
    """Zero the costs of the lowest keys until the rest fit the budget, without a sort."""
    bits = keys.view(np.uint32)  # positive floats order as their bits do
    spent = np.zeros(2048, np.int64)
    for at in range(len(bits)):
        spent[bits[at] >> 20] += costs[at]
    bar = len(spent) - 1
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
    hops: Hops, indptr: Offsets, front: Channels, costs: Offsets, sums: np.ndarray, out: Channels
) -> int:
    """Carry WALK alone. Returns how many nodes it wrote to `out`, and leaves `sums` at zero."""
    (nodes, values), (out_nodes, out_values) = front, out
    indices, count = hops.indices, np.uint64(0)
    for at, node in enumerate(nodes):
        if costs[at]:
            start = indptr[node]
            chance = np.float32(max(values[at, WALK] / (indptr[node + 1] - start), 1e-30))
            for entry in range(np.uint64(start), np.uint64(start + costs[at])):
                end = np.uint32(indices[entry])
                out_nodes[count] = end  # kept only if new, which spares a branch
                count += np.uint64(sums[end] == 0)
                sums[end] += chance
    for at in range(np.int64(count)):
        out_values[at, WALK] = sums[out_nodes[at]]
        sums[out_nodes[at]] = 0
    return int64(count)


@helper
def push_wide(
    hops: Hops,
    indptr: Offsets,
    front: Channels,
    costs: Offsets,
    first_step: bool,
    sums: np.ndarray,
    out: Channels,
) -> int:
    """As `push`, with every channel."""
    (nodes, values), (out_nodes, out_values) = front, out
    indices, weights, count = hops.indices, hops.weights, np.uint64(0)
    weighted = len(weights) > 0
    for at, node in enumerate(nodes):
        if not costs[at]:
            continue
        start, degree = indptr[node], np.float32(indptr[node + 1] - indptr[node])
        root = np.float32(1) if first_step else np.sqrt(degree)
        log = np.float32(1) if first_step or degree < 2 else np.log(degree)
        chance, paths = np.float32(max(values[at, WALK] / degree, 1e-30)), values[at, COUNT]
        by_root, by_log = values[at, ROOT_DAMPED] / root, values[at, LOG_DAMPED] / log
        likeness = paths * paths / degree
        strong, fresh = values[at, STRONG], values[at, FRESH] / root
        for entry in range(np.uint64(start), np.uint64(start + costs[at])):
            end = np.uint32(indices[entry])
            out_nodes[count] = end
            count += np.uint64(sums[end, WALK] == 0)
            sums[end, WALK] += chance
            sums[end, COUNT] += paths
            sums[end, ROOT_DAMPED] += by_root
            sums[end, LOG_DAMPED] += by_log
            sums[end, PEERS] += likeness
            sums[end, CLOSE_PEERS] += likeness * likeness
            if weighted:
                sums[end, STRONG] += strong * weights[entry, 0]
                sums[end, FRESH] += fresh * weights[entry, 1]
    for at in range(np.int64(count)):
        end = out_nodes[at]
        for channel in range(CHANNELS):
            out_values[at, channel] = sums[end, channel]
            sums[end, channel] = 0
    return int64(count)
