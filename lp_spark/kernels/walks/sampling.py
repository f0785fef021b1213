"""Random walkers that carry on the residual of a push, so that the sum of the two is unbiased.

All walkers have one mass. A walker at u leaves, on average, as many as the sum of M's row u: under
one for `rwr`, and more at the hubs of `katz`.
"""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import (
    Floats,
    Indices,
    Offsets,
    helper,
    int64,
    kernel,
    prefetch,
)
from lp_spark.kernels.walks.pushing import RESIDUAL, Pushed
from lp_spark.kernels.walks.spreading import Walk

ONWARD, FUTURE = 0, 1
_MOST_OVERRUN = 100  # near divergence, one family of a `katz` walk could outgrow any memory
_RUN = 128
_ONE = np.uint64(1)
_ALWAYS = 2**31 - 1


class Sampler(NamedTuple):
    indptr: Offsets
    indices: Indices
    aliases: Indices
    """With weights, Walker's alias table: a row of (end, bar, other end) for each entry."""
    fate: Floats
    """For a unit of mass at each node: how much takes the next step, and all later steps."""

    @staticmethod
    def of(walk: Walk, future: Floats) -> "Sampler":
        links = walk.links
        aliases = np.empty(3 * len(links.weights), np.int32).reshape(-1, 3)
        if len(aliases):
            _fill_aliases(links, aliases)
        fate = np.column_stack([walk.scale * links.strengths, future])
        return Sampler(links.indptr, links.indices, aliases, fate)


class Visits(NamedTuple):
    mass: float
    nodes: Indices
    families: Indices
    """For each visit, the first walker that it descends from. Families are independent."""


@kernel
def sample(
    sampler: Sampler, pushed: Pushed, count: int, mass: float, steps: float, key: np.uint64
) -> Visits:
    """Visits that stand for r (M + M² + ...). The same key gives the same ones.

    Each has this `mass`, or more if that would take more than about `steps`.
    """
    fate = sampler.fate
    sent, remaining = _prospects(fate, pushed, count)
    mass = max(mass, remaining / steps, 1e-290)
    nodes = np.empty(int64((1.25 * remaining + sent) / mass) + 64, np.int32)
    families, entries = np.empty_like(nodes), np.empty(_RUN, np.int64)
    key, draw = _draw(key)
    start, end = int64(0), _set_out(fate, pushed, count, mass, draw, nodes)
    families[:end] = np.arange(end)
    while start < end <= _MOST_OVERRUN * (steps + 100):
        key, onward = _move(sampler, nodes, start, end, key, entries)
        while end + onward + 3 > len(nodes):
            nodes, families = np.append(nodes, nodes), np.append(families, families)
        key, draw = _draw(key)
        start, end = end, _breed(fate, nodes, families, start, end, draw)
    pushed.steps[0] += start
    return Visits(mass, nodes[:start], families[:start])


@helper
def _prospects(fate: Floats, pushed: Pushed, count: int) -> tuple[float, float]:
    state, sent, remaining = pushed.state, 0.0, 0.0
    for node in pushed.reached[:count]:
        sent += state[np.uint32(node), RESIDUAL] * fate[np.uint32(node), ONWARD]
        remaining += state[np.uint32(node), RESIDUAL] * fate[np.uint32(node), FUTURE]
    return sent, remaining


@helper
def _set_out(
    fate: Floats, pushed: Pushed, count: int, mass: float, owed: float, nodes: Indices
) -> int:
    """Fractions of a walker are `owed` from node to node, which spreads the walkers evenly."""
    state, born, per_mass = pushed.state, np.uint64(0), 1 / mass
    for node in pushed.reached[:count]:
        owed += state[np.uint32(node), RESIDUAL] * per_mass * fate[np.uint32(node), ONWARD]
        nodes[born], due = node, np.uint64(int64(owed))  # kept only if it is due
        if due > born + _ONE:
            nodes[born:due] = node
        born = due
    return int64(born)


@helper
def _move(
    sampler: Sampler, nodes: Indices, start: int, end: int, key: np.uint64, entries: Offsets
) -> tuple[np.uint64, float]:
    """Take each walker along a link. Also returns how many will go on from there."""
    indptr, indices, aliases, fate = sampler
    onward = 0.0
    # In runs, each of which first finds its links and starts loading them.
    for run in range(start, end, len(entries)):
        walkers = nodes[run : min(run + len(entries), end)]
        for at, node in enumerate(walkers):
            first, last = indptr[np.uint32(node)], indptr[np.uint32(node) + _ONE]
            key, draw = _draw(key)
            entries[at] = first + int64(draw * (last - first))
            if len(aliases):
                prefetch(aliases, 3 * entries[at])
            else:
                prefetch(indices, entries[at])
        for at in range(len(walkers)):
            entry = np.uint64(entries[at])
            if len(aliases):
                key, draw = _draw(key)
                walkers[at] = aliases[entry, np.uint64(2 * (draw * _ALWAYS >= aliases[entry, 1]))]
            else:
                walkers[at] = indices[entry]
            prefetch(fate, 2 * int64(walkers[at]))
            prefetch(indptr, int64(walkers[at]))
    for at in range(np.uint64(start), np.uint64(end)):
        onward += fate[np.uint32(nodes[at]), ONWARD]
    return key, onward


@helper
def _breed(
    fate: Floats, nodes: Indices, families: Indices, start: int, end: int, owed: float
) -> int:
    """Write the next generation after this one, and return where it ends."""
    born, owed = np.uint64(end), owed + end
    for at in range(np.uint64(start), np.uint64(end)):
        node, family = nodes[at], families[at]
        owed += fate[np.uint32(node), ONWARD]
        nodes[born], families[born], due = node, family, np.uint64(int64(owed))
        if due > born + _ONE:
            nodes[born:due], families[born:due] = node, family
        born = due
    return int64(born)


@helper
def _draw(key: np.uint64) -> tuple[np.uint64, float]:
    """The next state of Knuth's 64-bit linear generator, and a draw from [0, 1)."""
    key = key * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return key, int64(key >> np.uint64(24)) * 2.0**-40


@kernel
def _fill_aliases(links: Adjacency, aliases: Indices) -> None:
    """Each light entry is topped up to the row's mean by one heavy entry."""
    indptr, indices, weights = links
    for row in range(len(indptr) - 1):
        own = slice(indptr[row], indptr[row + 1])
        ends, table = indices[own], aliases[own]
        loads = weights[own] * (len(ends) / weights[own].sum())
        table[:, 0], table[:, 1], table[:, 2] = ends, _ALWAYS, ends
        heavy = 0
        for entry in range(len(ends)):
            light = entry
            while light <= entry and loads[light] < 1:
                while heavy < len(ends) and loads[heavy] <= 1:
                    heavy += 1
                if heavy == len(ends):
                    break
                table[light, 1], table[light, 2] = loads[light] * _ALWAYS, ends[heavy]
                loads[heavy] -= 1 - loads[light]
                loads[light], light = 1.0, heavy
