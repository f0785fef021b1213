"""Solving L x = b for many right-hand sides at once."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from lp_spark.compiled import Flags, Floats, Indices, kernel
from lp_spark.errors import InputError
from lp_spark.graph.adjacency import Adjacency
from lp_spark.measures.solvers.products import multiply

BLOCK = 16
_TOLERANCE = 1e-5
_MOST_STEPS = 20_000

ILL_CONDITIONED = (
    "The Laplacian cannot be inverted accurately: parts of the graph hang together by links far "
    "too light, or chains far too long. Use a longer --half-life, drop --weight, or use rwr."
)


class LaplacianSystem:
    """Applies K, the inverse of L = D − A for which K d = 0 in each component.

    K differs from the pseudo-inverse only by a constant in each row and column.
    """

    def __init__(self, links: Adjacency, component: Indices) -> None:
        self.links, self.component, self.degree = links, component, links.strengths
        self._members = sparse.csr_matrix((np.ones(links.size), (component, np.arange(links.size))))
        self.volume = (self._members @ self.degree)[component]
        self._free = np.setdiff1d(np.arange(links.size), np.unique(component, return_index=True)[1])
        self._factors = None
        matrix = links.to_scipy()
        if _is_narrow(matrix):
            # With one node of each component held at zero, L is positive definite.
            grounded = (sparse.diags(self.degree) - matrix)[self._free][:, self._free].tocsc()
            self._factors = splu(
                grounded, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )

    def solve(self, block: Floats) -> Floats:
        degree, volume = self.degree[:, None], self.volume[:, None]
        solution = np.zeros(block.shape)
        for start in range(0, block.shape[1], BLOCK):
            given, found = block[:, start : start + BLOCK], solution[:, start : start + BLOCK]
            balanced = given - degree / volume * self._component_sums(given)
            if self._factors is None:
                found[:] = self._conjugate_gradients(np.ascontiguousarray(balanced))
            else:
                found[self._free] = self._factors.solve(balanced[self._free])
            found -= self._component_sums(degree * found) / volume
        return solution

    def _component_sums(self, block: Floats) -> Floats:
        return (self._members @ block)[self.component]

    def _conjugate_gradients(self, residual: Floats) -> Floats:
        """Preconditioned by the degrees. scipy's would pass over the links once per column."""
        solution, direction = np.zeros_like(residual), residual / self.degree[:, None]
        error = np.einsum("ij,ij->j", residual, direction)
        goal = _TOLERANCE**2 * np.maximum(error, 1e-12 * error.max())
        for _ in range(_MOST_STEPS):
            if np.all(error <= goal):
                return solution
            spread = multiply(self.links, direction)
            error = _descend(
                self.degree, spread, direction, solution, residual, error, error > goal
            )
        raise InputError(ILL_CONDITIONED)


def _is_narrow(matrix: sparse.csr_matrix) -> bool:
    """Whether the graph is like a lattice or a road map: cheap to factorise, slow to iterate on."""
    place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    reach = place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1])
    return bool(np.mean(np.maximum(reach, 0.0) ** 2) <= 25 * len(place))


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
