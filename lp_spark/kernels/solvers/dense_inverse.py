"""The inverse Laplacian of small components, written out."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix

from lp_spark.errors import InputError
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Floats, Indices, Offsets
from lp_spark.kernels.solvers.components import Components
from lp_spark.kernels.solvers.laplacian_system import ILL_CONDITIONED


class DenseInverse(NamedTuple):
    components: Components
    row_starts: Offsets
    squares: Floats
    """Each component's K, row by row."""

    @staticmethod
    def of(links: Adjacency, components: Components) -> "DenseInverse":
        """The components come in order of size."""
        matrix, degree, sizes = links.to_scipy(), links.strengths, components.size
        row_starts = offsets(sizes)
        squares = np.zeros(row_starts[-1])
        for size in np.unique(sizes[sizes > 1]):
            first, end = np.searchsorted(sizes, [size, size + 1])
            alike = squares[row_starts[first] : row_starts[end]].reshape(-1, size, size)
            _invert(matrix[first:end, first:end].tocoo(), degree[first:end], out=alike)
        return DenseInverse(components, row_starts, squares)

    @property
    def steps_per_entry(self) -> float:
        return 0.0

    def diagonal(self) -> Floats:
        rows = np.arange(len(self.components.start), dtype=np.int32)
        return self.entries(rows, rows)

    def row_sums(self) -> Floats:
        return np.add.reduceat(self.squares, self.row_starts[:-1])

    def entries(self, src: Indices, dst: Indices) -> Floats:
        return self.squares[self.row_starts[src] + dst - self.components.start[dst]]

    def columns(self, sources: Indices) -> Floats:
        size = self.components.size[sources[0]]
        return self.squares[np.arange(size)[:, None] + self.row_starts[sources]]


def _invert(links: coo_matrix, degree: Floats, out: Floats) -> None:
    """All components of one size at once, scaled by degree to suit any weights."""
    size, root = out.shape[1], np.sqrt(degree)
    roots = root.reshape(-1, size)
    resting = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    # I − D^-½ A D^-½ is singular only along `resting`, so adding that direction mends it.
    np.multiply(resting[:, :, None], resting[:, None, :], out=out)
    out[:, np.arange(size), np.arange(size)] += 1
    scaled = links.data / root[links.row] / root[links.col]
    out[links.row // size, links.row % size, links.col % size] -= scaled
    try:
        out[:] = np.linalg.inv(out)
    except np.linalg.LinAlgError:
        raise InputError(ILL_CONDITIONED) from None
    out -= resting[:, :, None] * resting[:, None, :]
    out /= roots[:, :, None]
    out /= roots[:, None, :]
