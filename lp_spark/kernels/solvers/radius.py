"""The largest eigenvalue and singular value of a matrix whose entries are positive."""

import numpy as np
from scipy.sparse import bmat, csgraph, linalg

from lp_spark.kernels.adjacency import Adjacency

DENSE_NODES = 200


def largest_singular_value(links: Adjacency, precision: float) -> float:
    """It is the largest eigenvalue of [[0, A], [Aᵀ, 0]]."""
    matrix = links.to_scipy()
    doubled = Adjacency.from_scipy(bmat([[None, matrix], [matrix.T, None]]))
    return spectral_radius(doubled, False, precision)


def spectral_radius(links: Adjacency, directed: bool, precision: float) -> float:
    matrix = links.to_scipy()
    if directed:
        # Links between strong components lie on no cycle, and would only upset the solver.
        component = csgraph.connected_components(matrix, connection="strong")[1]
        on_cycle = component[links.sources] == component[links.indices]
        links = links._replace(weights=links.values * on_cycle)
        matrix = links.to_scipy()
    active = np.flatnonzero(links.strengths)
    if len(active) <= DENSE_NODES:
        return float(np.abs(np.linalg.eigvals(matrix[active][:, active].toarray())).max(initial=0))
    solver, largest = (linalg.eigs, "LR") if directed else (linalg.eigsh, "LA")
    try:
        start = np.sign(links.strengths)
        values, _ = solver(matrix, 1, which=largest, v0=start, tol=precision, maxiter=300, ncv=12)
        return float(values[0].real)
    except linalg.ArpackNoConvergence:
        return _radius_bound(links)


def _radius_bound(links: Adjacency) -> float:
    """The Collatz-Wielandt bound from above, for long paths and cycles, where ARPACK stalls."""
    vector = np.ones(links.size)
    for _ in range(200):
        vector += links.times(vector) / links.strengths.max()
    return float((links.times(vector) / vector).max())
