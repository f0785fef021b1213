"""Summing a walk without pruning, for a block of sources in each pass over the links."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Offsets, helper, in_place
from lp_spark.kernels.products import multiply

# Far below the level at which scores tie, so where a column ends decides no tie.
SETTLED = 1e-14
NEGLIGIBLE = 1e-9


class Summed(NamedTuple):
    total: Floats
    levels: int
    """How many it took. Fewer than were asked for, if every column settled."""


class Steps(NamedTuple):
    """The transposed matrix of a walk, as it is applied on odd levels and on even ones.

    Between two types, each level reaches only one of them, and needs only that type's rows.
    """

    both: Adjacency
    odd: Adjacency
    even: Adjacency
    is_odd: Flags
    """The nodes that only odd levels reach."""

    @staticmethod
    def of(step: Adjacency, is_odd: Flags) -> "Steps":
        if not is_odd.any():
            return Steps(step, step, step, is_odd)
        odd_entries = is_odd[step.sources]
        return Steps(step, step.where(odd_entries), step.where(~odd_entries), is_odd)


def sum_series(steps: Steps, start: Floats, levels: int, wanted: Offsets) -> Summed:
    """(I + step + step² + ...) start, to at least `levels` powers, for a nodes × sources block.

    A column goes on while its `wanted` cells still grow, since the walk may reach them late.
    """
    total, term, previous = start.copy(), start, np.zeros_like(start)
    if steps.is_odd.any():  # what starts on the odd side takes one step, to fall in with the rest
        arrived = multiply(steps.even, start)
        total += arrived
        term = start + arrived
    level, width = 0, start.shape[1]
    while True:
        both = multiply(steps.odd, term)
        term = multiply(steps.even, both)
        both += term
        total += both
        level += 2
        if _close_settled(total, term, both, previous) == width:
            return Summed(total, level)
        if level >= levels:
            growing = wanted[both.take(wanted) >= NEGLIGIBLE * total.take(wanted)] % width
            if not len(growing):
                return Summed(total, level)
            term[:, np.setdiff1d(np.arange(width), growing)] = 0
        previous = both


@in_place
def _close_settled(total: Floats, term: Floats, latest: Floats, previous: Floats) -> int:
    """Where a column only shrinks by a constant ratio, add that geometric series and end it.

    Each column decides alone, so its sum does not depend on its block. Returns how many have ended.
    """
    nodes, ended = len(total), 0
    for column in range(total.shape[1]):
        first = 0
        while first < nodes and latest[first, column] == 0:
            first += 1
        if first == nodes:
            ended += 1
            continue
        ratio = latest[first, column] / previous[first, column]
        if ratio < 1 and _shrinks_by(ratio, column, total, latest, previous):
            for node in range(nodes):
                total[node, column] += latest[node, column] * ratio / (1 - ratio)
                term[node, column] = 0
            ended += 1
    return ended


@helper
def _shrinks_by(ratio: float, column: int, total: Floats, latest: Floats, previous: Floats) -> bool:
    allowed = SETTLED * (1 - ratio) ** 2
    for node in range(len(total)):
        gap = latest[node, column] - ratio * previous[node, column]
        if abs(gap) > allowed * total[node, column]:
            return False
    return True
