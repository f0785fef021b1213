"""The step of a walk: mass moves along links, and only mass that is worth moving moves on.

A walk is the matrix M = diag(scale) A, and its score is x = e (I + M + M² + ...). Any record z of
expanded mass leaves the residual r = e + zM − z, and then x = z + r (I + M + ...).
"""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices, Offsets, kernel
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.step import Frontier, Leg, advance


class Walk(NamedTuple):
    links: Adjacency
    scale: Floats
    limits: Floats
    """A node is expanded when it holds this, times its source's threshold."""

    @staticmethod
    def over(links: Adjacency, scale: Floats) -> "Walk":
        """A node's limit is the mass at which it sends 1 along each of its links, on average."""
        sent, never = scale * links.strengths, np.full(len(scale), np.inf)
        return Walk(links, scale, np.divide(links.degrees, sent, out=never, where=sent > 0))


def next_level(walk: Walk, level: ScoreRows, thresholds: Floats) -> ScoreRows:
    """The mass that arrives along `walk.links` and is worth expanding, in order."""
    frontier = Frontier.allocate(len(walk.scale))
    return ScoreRows(level.sources, *_next_level(walk, level, thresholds, frontier))


def first_level(sources: Indices) -> ScoreRows:
    return ScoreRows(sources, np.arange(len(sources) + 1), sources, np.ones(len(sources)))


def stacked(parts: list[ScoreRows]) -> ScoreRows:
    """Each source's entries from all the parts, in the order of the parts."""
    rows = np.concatenate([np.repeat(np.arange(len(p.sources)), np.diff(p.indptr)) for p in parts])
    order = np.argsort(rows, kind="stable")
    dst, mass = (
        np.concatenate([getattr(p, name) for p in parts])[order] for name in ("dst", "score")
    )
    return ScoreRows(parts[0].sources, np.sum([p.indptr for p in parts], axis=0), dst, mass)


@kernel
def _next_level(
    walk: Walk, level: ScoreRows, thresholds: Floats, frontier: Frontier
) -> tuple[Offsets, Indices, Floats]:
    leg, limits, nodes, values = (
        Leg(walk.links, walk.scale),
        walk.limits,
        frontier.nodes,
        frontier.values,
    )
    indptr = np.zeros_like(level.indptr)
    dst, mass = np.empty(1024, np.int32), np.empty(1024)
    for row in range(len(level.sources)):
        start, end = level.indptr[row], level.indptr[row + 1]
        for at in range(end - start):
            nodes[at], values[at] = level.dst[start + at], level.score[start + at]
        active = 0
        for at in range(advance(leg, frontier, end - start)):
            nodes[active], values[active] = nodes[at], values[at]
            active += values[at] >= thresholds[row] * limits[nodes[at]]
        while indptr[row] + active > len(dst):
            dst, mass = np.concatenate((dst, dst)), np.concatenate((mass, mass))
        dst[indptr[row] : indptr[row] + active] = nodes[:active]
        mass[indptr[row] : indptr[row] + active] = values[:active]
        indptr[row + 1] = indptr[row] + active
    return indptr, dst[: indptr[-1]], mass[: indptr[-1]]
