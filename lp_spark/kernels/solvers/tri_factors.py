"""Non-negative tri-factorisation, A ≈ U V Uᵀ, by damped multiplicative updates."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats
from lp_spark.kernels.products import multiply
from lp_spark.kernels.solvers.decomposition import Decomposition

_SETTLED = 1e-4  # of the fall so far
_MOST_HALVINGS = 8
_TINY = 1e-100  # keeps entries off zero, where they would stick, and off the slow subnormals


class TriFactors(NamedTuple):
    nodes: Floats
    """U: how far each node belongs to each group."""
    groups: Floats
    """V: how strongly each group links to each other."""
    objectives: list[float]
    """‖A − U V Uᵀ‖² + α‖U‖² + β‖V‖², at the start and after each round."""


def starting_point(spectrum: Decomposition, rank: int, seed: int) -> Floats:
    """The heaviest one-signed parts of the leading vectors, which already outline the groups."""
    sides = [spectrum.left] if spectrum.left is spectrum.right else [spectrum.left, spectrum.right]
    parts = [
        (side[:, at], sign) for sign in (1, -1) for side in sides for at in range(side.shape[1])
    ]
    weights = np.tile(np.abs(spectrum.values), 2 * len(sides))
    mass = weights * [np.sum(np.maximum(sign * vector, 0) ** 2) for vector, sign in parts]
    size = len(spectrum.left)
    start = np.random.default_rng(seed % 2**64).random((size, rank)) * (0.2 / np.sqrt(size))
    for column, part in enumerate(np.argsort(-mass, kind="stable")[:rank]):
        vector, sign = parts[part]
        start[:, column] += np.maximum(sign * vector, 0)
    return start


def tri_factorize(
    links: Adjacency, reverse: Adjacency, start: Floats, alpha: float, beta: float, rounds: int
) -> TriFactors:
    """`reverse` is the transpose of `links`, and the same object if they are symmetric."""
    squared_links = float(links.values @ links.values)

    def objective(at: _Point, groups: Floats) -> float:
        rebuilt = np.sum(groups * (at.gram @ groups @ at.gram))
        miss = squared_links - 2 * np.sum(groups * at.between) + rebuilt
        return float(miss + alpha * np.trace(at.gram) + beta * np.sum(groups**2))

    at = _Point.of(links, start)
    groups = at.between + _TINY
    groups *= np.sum(groups * at.between) / np.sum(groups * (at.gram @ groups @ at.gram))
    objectives = [objective(at, groups)]
    for _ in range(rounds):
        step = _full_step(at, groups, None if reverse is links else reverse, alpha)
        for _ in range(_MOST_HALVINGS):  # the objective is quartic in U, so a step can overshoot
            nodes = at.nodes * np.sqrt(step, out=step)
            moved = _Point.of(links, np.maximum(nodes, _TINY, out=nodes))
            if objective(moved, groups) <= objectives[-1]:
                break
        else:
            break
        at = moved
        shrink = at.gram @ groups @ at.gram + beta * groups + _TINY
        groups = np.maximum(groups * np.sqrt(at.between / shrink), _TINY)
        objectives.append(objective(at, groups))
        if objectives[-2] - objectives[-1] <= _SETTLED * (objectives[0] - objectives[-1]):
            break
    return TriFactors(np.where(at.nodes > _TINY, at.nodes, 0), groups, objectives)


class _Point(NamedTuple):
    """U, and the products of it that both updates and the objective share."""

    nodes: Floats
    outward: Floats
    gram: Floats
    between: Floats

    @staticmethod
    def of(links: Adjacency, nodes: Floats) -> "_Point":
        outward = multiply(links, nodes)
        return _Point(nodes, outward, nodes.T @ nodes, nodes.T @ outward)


def _full_step(at: _Point, groups: Floats, reverse: Adjacency | None, alpha: float) -> Floats:
    """For each entry of U, what pulls it up over what pushes it down. No `reverse`: symmetric."""
    if reverse is None:
        pull = at.outward @ (groups + groups.T)
    else:
        pull = multiply(reverse, at.nodes) @ groups
        pull += at.outward @ groups.T
    crowding = groups.T @ at.gram @ groups + groups @ at.gram @ groups.T
    push = at.nodes @ (crowding + alpha * np.eye(len(groups)))
    push += _TINY
    return np.divide(pull, push, out=pull)
