"""The best low-rank approximation of an adjacency matrix."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from lp_spark.compiled import Floats
from lp_spark.graph.adjacency import Adjacency

_MOST_DENSE_NODES = 1_200
_MOST_EXACT_ENTRIES = 500_000  # past this, single precision halves the solver's time
_MOST_RESTARTS = 60
_FLAT_SPECTRUM_TOLERANCE = 1e-2


class Decomposition(NamedTuple):
    """A ≈ left × diag(values) × rightᵀ, largest first. Symmetric matrices have `left is right`."""

    left: Floats
    values: Floats
    right: Floats
    residual: float
    """The largest ‖A right − value left‖, as a share of the largest value."""


def decompose(links: Adjacency, rank: int, symmetric: bool, seed: int) -> Decomposition:
    """Eigenpairs if the matrix is symmetric, else singular triples. Zero values are left out."""
    matrix = links.to_scipy()
    rows = np.flatnonzero(links.degrees)
    columns = rows if symmetric else np.flatnonzero(np.bincount(links.indices))
    if len(rows) == 0:
        nothing = np.zeros((links.size, 0))
        return Decomposition(nothing, np.zeros(0), nothing, 0.0)
    if min(len(rows), len(columns)) < links.size:
        matrix = matrix[rows][:, columns]
    scale = matrix.data.max()
    left, values, right = (_eigenpairs if symmetric else _singular_triples)(
        matrix / scale, rank, seed
    )
    kept = np.argsort(-np.abs(values), kind="stable")[:rank]
    kept = kept[np.abs(values[kept]) > 1e-6 * np.abs(values).max()]
    # A vector's sign is arbitrary. Fix it, so that exported vectors are the same on every run.
    signs = np.where(left.sum(axis=0)[kept] < 0, -1.0, 1.0)

    def for_all_nodes(vectors: NDArray[Any], nodes: NDArray[Any]) -> Floats:
        spread = np.zeros((links.size, len(kept)))
        spread[nodes] = vectors.take(kept, axis=1) * signs
        return spread

    last, largest = kept[-1], abs(values[kept[0]])
    misses = (
        matrix @ right[:, last] / scale - values[last] * left[:, last],
        matrix.T @ left[:, last] / scale - values[last] * right[:, last],
    )
    left = for_all_nodes(left, rows)
    return Decomposition(
        left,
        values[kept].astype(float) * scale,
        left if symmetric else for_all_nodes(right, columns),
        float(max(map(np.linalg.norm, misses)) / largest),
    )


def _eigenpairs(matrix: csr_matrix, rank: int, seed: int) -> tuple[Floats, Floats, Floats]:
    if _is_small(matrix.shape[0], rank):
        values, vectors = np.linalg.eigh(matrix.toarray())
    else:
        working = _in_working_precision(matrix)
        values, vectors = _lanczos(working.dot, working, rank, seed)
    return vectors, values, vectors


def _singular_triples(matrix: csr_matrix, rank: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """From the eigenvectors of AᵀA, taken on the side that has fewer nodes."""
    if matrix.shape[0] < matrix.shape[1]:
        return _singular_triples(matrix.T.tocsr(), rank, seed)[::-1]
    if _is_small(matrix.shape[1], rank):
        basis = np.linalg.eigh((matrix.T @ matrix).toarray())[1][:, -rank:]
    else:
        working = _in_working_precision(matrix)
        basis = _lanczos(lambda vector: working.T @ (working @ vector), working, rank, seed)[1]
    left, values, rotation = np.linalg.svd(matrix @ basis, full_matrices=False)
    return left, values, basis @ rotation.T


def _is_small(nodes: int, rank: int) -> bool:
    return nodes <= max(_MOST_DENSE_NODES, 3 * rank)


def _in_working_precision(matrix: csr_matrix) -> csr_matrix:
    return matrix if matrix.nnz <= _MOST_EXACT_ENTRIES else matrix.astype(np.float32)


def _lanczos(
    product: Callable[[Floats], Floats], matrix: csr_matrix, rank: int, seed: int
) -> tuple[Floats, Floats]:
    size, random = matrix.shape[1], np.random.default_rng(seed)
    operator = LinearOperator((size, size), product, dtype=matrix.dtype)
    options: dict[str, Any] = {"k": rank, "v0": random.standard_normal(size).astype(matrix.dtype)}
    if "rng" in inspect.signature(eigsh).parameters:  # before scipy 1.17, restarts had a fixed seed
        options["rng"] = random
    try:
        if matrix.dtype == np.float64:
            return eigsh(operator, maxiter=5 * _MOST_RESTARTS, **options)
        return eigsh(operator, tol=1e-5, maxiter=_MOST_RESTARTS, **options)
    except ArpackNoConvergence:
        # A lattice's top values are nearly equal, so many vectors are about as good as the best.
        return eigsh(operator, tol=_FLAT_SPECTRUM_TOLERANCE, **options)
