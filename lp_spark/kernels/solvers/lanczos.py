"""The largest eigenpairs of a symmetric operator, by thick-restart Lanczos (Wu and Simon 2000).

ARPACK takes as many products, but passes over the whole basis four times after each, which costs
more than a sparse product does. Here most steps pass over it once. With `eigsh`,
a `low_rank` job on 10 M links takes 1.3 times as long.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg.blas import get_blas_funcs

from lp_spark.kernels.compiled import Floats

Vectors = NDArray[Any]

_TOLERANCES = {np.dtype(np.float32): 1e-5, np.dtype(np.float64): 1e-13}
_FLAT_TOLERANCE = 1e-2
_PATIENCE, _MOST_RESTARTS = 30, 300
_FEWEST_SPARE = 24
_COLUMNS_PER_ROTATION = 4_096


def leading_eigenpairs(
    product: Callable[[Vectors], Vectors], size: int, rank: int, precision: DTypeLike, seed: int
) -> tuple[Floats, Vectors]:
    """The `rank` eigenvalues of largest size, and their vectors as rows. `size` is far larger."""
    spare, tolerance = max(rank, _FEWEST_SPARE), _TOLERANCES[np.dtype(precision)]
    space = _KrylovSpace(product, np.empty((rank + spare + 1, size), precision), tolerance, seed)
    for restart in range(_MOST_RESTARTS):
        space.fill()
        values, residuals = space.restart(keep=rank + spare // 3)
        # A lattice's top values are nearly equal, so many vectors are about as good as the best.
        allowed = tolerance if restart < _PATIENCE else _FLAT_TOLERANCE
        rounding = np.finfo(space.basis.dtype).eps * abs(values[0])
        if np.all(residuals[:rank] <= allowed * np.abs(values[:rank]) + rounding):
            break
    return values[:rank], space.basis[:rank]


class _KrylovSpace:
    """Orthonormal rows V, and T = V A Vᵀ. The last row is the direction in which to go on."""

    def __init__(
        self, product: Callable[[Vectors], Vectors], basis: Vectors, tolerance: float, seed: int
    ) -> None:
        self.basis, self._product, self._slack = basis, product, tolerance / 10
        self._projected, self._filled = np.zeros((len(basis), len(basis))), 0
        self._random = np.random.default_rng(seed % 2**64)
        self._add_scaled = get_blas_funcs("axpy", [basis])
        self._start_afresh(0)

    def fill(self) -> None:
        basis, projected = self.basis, self._projected
        for row in range(self._filled, len(basis) - 1):
            image = self._product(basis[row])
            self._subtract(image, projected[row, :row])
            projected[row, row] = basis[row] @ image
            self._add_scaled(basis[row], image, a=-projected[row, row])
            length = self._orthogonalize(image, row + 1)
            projected[row + 1, row] = length
            if length > 0:
                np.divide(image, length, out=basis[row + 1])
            else:
                self._start_afresh(row + 1)

    def restart(self, keep: int) -> tuple[Floats, Floats]:
        """Shrink to the best estimates of `keep` eigenvectors. Gives their values and residuals."""
        basis, projected = self.basis, self._projected
        values, rotation = np.linalg.eigh(projected[:-1, :-1], UPLO="L")
        best = np.argsort(-np.abs(values), kind="stable")[:keep]
        values, coupling = values[best], projected[-1, :-1] @ rotation[:, best]
        rotation = rotation[:, best].T.astype(basis.dtype)
        for start in range(0, basis.shape[1], _COLUMNS_PER_ROTATION):
            columns = basis[:, start : start + _COLUMNS_PER_ROTATION]
            columns[:keep] = rotation @ columns[:-1]
        basis[keep], self._filled = basis[-1], keep
        projected[:] = 0
        projected[:keep, :keep], projected[keep, :keep] = np.diag(values), coupling
        return values, np.abs(coupling)

    def _orthogonalize(self, vector: Vectors, rows: int) -> float:
        """Against the first rows. Gives the length that is left: 0 if it lay among them."""
        length = float(np.linalg.norm(vector))
        for _ in range(2):  # twice is enough, by Kahan's argument
            overlaps = self.basis[:rows] @ vector
            self._subtract(vector, np.where(np.abs(overlaps) > self._slack * length, overlaps, 0))
            before, length = length, float(np.linalg.norm(vector))
            if length > 0.9 * before:
                return length
        return 0.0

    def _subtract(self, vector: Vectors, shares: Vectors) -> None:
        for row in np.flatnonzero(shares):
            self._add_scaled(self.basis[row], vector, a=-shares[row])

    def _start_afresh(self, row: int) -> None:
        vector = self._random.standard_normal(self.basis[row].size).astype(self.basis.dtype)
        self.basis[row] = vector / self._orthogonalize(vector, row)
