"""Solving L x = b by conjugate gradients, for many right-hand sides at once."""

import numpy as np

from lp_spark.errors import InputError
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, kernel
from lp_spark.kernels.lines import zero_block
from lp_spark.kernels.products import BLOCK, multiply
from lp_spark.kernels.solvers.components import Components

_MOST_ROUNDS = 20_000

ILL_CONDITIONED = (
    "The Laplacian cannot be inverted accurately: parts of the graph hang together by links far "
    "too light, or chains far too long. Use a longer --half-life, drop --weight, or use rwr."
)


class LaplacianSystem:
    """Applies K. A residual r is measured as rᵀD⁻¹r, and has to fall by `tolerance` squared."""

    def __init__(self, links: Adjacency, components: Components, tolerance: float) -> None:
        self.links, self.components, self._tolerance = links, components, tolerance
        self.degree = links.strengths
        self.volume = components.sums(self.degree)
        self.most_rounds = 0
        """The most that a solve has taken."""

    def solve(self, block: Floats) -> Floats:
        resting, solution = (self.degree / self.volume)[:, None], np.empty(block.shape)
        for start in range(0, block.shape[1], BLOCK):
            given = block[:, start : start + BLOCK]
            balanced = np.ascontiguousarray(given - resting * self.components.sums(given))
            # Measured before balancing, which can leave nothing but rounding.
            scale = np.einsum("ij,ij,i->j", given, given, 1 / self.degree)
            solution[:, start : start + BLOCK] = self._iterate(balanced, scale)
        return solution

    def columns(self, sources: Indices) -> Floats:
        """K[:, sources], for a graph of one component."""
        balanced = np.repeat(-self.degree / self.volume, len(sources)).reshape(-1, len(sources))
        balanced[sources, np.arange(len(sources))] += 1
        # A source with light links has a large K[u, u], but its other entries are of usual size.
        return self._iterate(balanced, 1 / np.maximum(self.degree[sources], self.degree.mean()))

    def _iterate(self, residual: Floats, scale: Floats) -> Floats:
        """For columns that sum to 0 in each component. Preconditioning by degree keeps dᵀx at 0.

        scipy's solver would pass over the links once for each column.
        """
        solution, direction, spread = (zero_block(*residual.shape) for _ in range(3))
        np.divide(residual, self.degree[:, None], out=direction)
        error, goal = np.einsum("ij,ij->j", residual, direction), self._tolerance**2 * scale
        for rounds in range(_MOST_ROUNDS):
            if np.all(error <= goal):
                self.most_rounds = max(self.most_rounds, rounds)
                return solution
            multiply(self.links, direction, out=spread)
            error = _descend(
                self.degree, spread, direction, solution, residual, error, error > goal
            )
        raise InputError(ILL_CONDITIONED)


@kernel
def _descend(
    degree: Floats,
    spread: Floats,
    direction: Floats,
    solution: Floats,
    residual: Floats,
    error: Floats,
    unfinished: Flags,
) -> Floats:
    """One step in place, given `spread` = A × direction. Returns the new squared errors."""
    nodes, columns = direction.shape
    curvature, new_error = np.zeros(columns), np.zeros(columns)
    for node in range(nodes):
        for at in range(columns):
            spread[node, at] = degree[node] * direction[node, at] - spread[node, at]
            curvature[at] += direction[node, at] * spread[node, at]
    length = np.where(unfinished, error / curvature, 0.0)
    for node in range(nodes):
        share = 1 / degree[node]
        for at in range(columns):
            solution[node, at] += length[at] * direction[node, at]
            residual[node, at] -= length[at] * spread[node, at]
            new_error[at] += residual[node, at] ** 2 * share
    carried = np.where(unfinished, new_error / error, 0.0)
    for node in range(nodes):
        share = 1 / degree[node]
        for at in range(columns):
            direction[node, at] = residual[node, at] * share + carried[at] * direction[node, at]
    return new_error
