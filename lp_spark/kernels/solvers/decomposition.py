"""The best low-rank approximation of an adjacency matrix."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats, Indices, Offsets, kernel
from lp_spark.kernels.solvers.lanczos import Vectors, leading_eigenpairs

_MOST_DENSE_NODES = 1_200
_MOST_DOUBLE_ENTRIES = 500_000  # past this, single precision halves the solver's time
_NEGLIGIBLE = 1e-6  # of the largest value


class Decomposition(NamedTuple):
    """A ≈ left × diag(values) × rightᵀ, largest first. Symmetric matrices have `left is right`."""

    left: Vectors
    values: Floats
    right: Vectors
    residual: float
    """How far the last pair of vectors misses its equations, as a share of the largest value."""


def decompose(links: Adjacency, rank: int, symmetric: bool, seed: int) -> Decomposition:
    """Eigenpairs if the matrix is symmetric, else singular triples. Zero values are left out."""
    if len(links.indices) == 0:
        nothing = np.zeros((links.size, 0))
        return Decomposition(nothing, np.zeros(0), nothing, 0.0)
    rows = _busiest_first(links.degrees)
    columns = rows if symmetric else _busiest_first(np.bincount(links.indices))
    scale = links.weights.max() if len(links.weights) else 1.0
    matrix = _working_matrix(links, rows, columns, scale)
    left, values, right = (_eigenpairs if symmetric else _singular_triples)(matrix, rank, seed)

    count = np.count_nonzero(np.abs(values[:rank]) > _NEGLIGIBLE * abs(values[0]))
    left, values, right = left[:count], values[:count], right[:count]
    misses = matrix @ right[-1] - values[-1] * left[-1], left[-1] @ matrix - values[-1] * right[-1]
    residual = float(max(map(np.linalg.norm, misses)) / abs(values[0]))
    # A vector's sign is arbitrary. Fix it, so that exported vectors are the same on every run.
    signs = np.where(left.sum(axis=1) < 0, -1.0, 1.0)
    left = _by_node(left, signs, rows, links.size)
    right = left if symmetric else _by_node(right, signs, columns, links.size)
    return Decomposition(left, values.astype(float) * scale, right, residual)


def _busiest_first(degrees: Offsets) -> Offsets:
    """The nodes with links. In this order a product misses the cache less, and branches alike."""
    return np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]


def _working_matrix(links: Adjacency, rows: Offsets, columns: Offsets, scale: float) -> csr_matrix:
    """links[rows, columns] / scale, in the precision that it is solved in."""
    entries = len(links.indices)
    weights = np.ones(entries, np.float64 if entries <= _MOST_DOUBLE_ENTRIES else np.float32)
    if len(links.weights):
        np.divide(links.weights, scale, out=weights)
    column_of = np.empty(links.size, np.int32)
    column_of[columns] = np.arange(len(columns))
    shape = links.size, len(columns)
    return csr_matrix((weights, column_of[links.indices], links.indptr), shape)[rows]


def _eigenpairs(matrix: csr_matrix, rank: int, seed: int) -> tuple[Vectors, Floats, Vectors]:
    """Largest first, with the vectors as rows."""
    if _is_small(matrix.shape[0], rank):
        values, vectors = np.linalg.eigh(matrix.toarray().astype(float))
        order = np.argsort(-np.abs(values), kind="stable")
        values, vectors = values[order], vectors.T[order]
    else:
        product, size = _product(matrix), matrix.shape[0]
        values, vectors = leading_eigenpairs(product, size, rank, matrix.dtype, seed)
    return vectors, values, vectors


def _singular_triples(matrix: csr_matrix, rank: int, seed: int) -> tuple[Vectors, Floats, Vectors]:
    """From the eigenvectors of AᵀA, taken on the side that has fewer nodes."""
    size = matrix.shape[1]
    if matrix.shape[0] < size:
        return _singular_triples(matrix.T.tocsr(), rank, seed)[::-1]
    if _is_small(size, rank):
        basis = np.linalg.eigh((matrix.T.astype(float) @ matrix).toarray())[1].T[-rank:]
    else:
        forth, back = _product(matrix), _product(matrix.T.tocsr())
        _, basis = leading_eigenpairs(
            lambda vector: back(forth(vector)), size, rank, matrix.dtype, seed
        )
    left, values, rotation = np.linalg.svd(matrix @ basis.T, full_matrices=False)
    return left.T, values, rotation @ basis


def _is_small(nodes: int, rank: int) -> bool:
    return nodes <= max(_MOST_DENSE_NODES, 3 * rank)


def _product(matrix: csr_matrix) -> Callable[[Vectors], Vectors]:
    """Unlike scipy's, it reads no weights where all are 1, and sums in double precision."""
    weights = matrix.data if matrix.data.min() < 1 else matrix.data[:0]
    indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return partial(_times, indptr, indices, weights)


@kernel
def _times(indptr: Offsets, indices: Indices, weights: Vectors, vector: Vectors) -> Vectors:
    def term(entry: int) -> float:
        value = vector[np.uint32(indices[np.uint64(entry)])]
        return value * weights[np.uint64(entry)] if len(weights) else value

    product = np.empty(len(indptr) - 1, vector.dtype)
    for row in range(len(product)):
        entry, end, total = indptr[row], indptr[row + 1], 0.0
        while entry + 4 <= end:  # in fours, so that each addition need not wait for the last
            total += (term(entry) + term(entry + 1)) + (term(entry + 2) + term(entry + 3))
            entry += 4
        for rest in range(entry, end):
            total += term(rest)
        product[row] = total
    return product


@kernel
def _by_node(vectors: Vectors, signs: Floats, nodes: Offsets, size: int) -> Vectors:
    """The signed transpose, with a row for every node."""
    spread = np.zeros((size, len(vectors)), vectors.dtype)
    for at, node in enumerate(nodes):
        for column in range(len(vectors)):
            spread[node, column] = signs[column] * vectors[column, at]
    return spread
