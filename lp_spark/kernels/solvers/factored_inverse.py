"""The inverse Laplacian of lattices, road maps and trees, from a sparse Cholesky factor.

Tying one node of each component to the ground makes the Laplacian definite. G is its inverse.
"""

from typing import NamedTuple

import numpy as np

from lp_spark.errors import InputError
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.cholesky import Cholesky, ancestry, substitute
from lp_spark.kernels.compiled import Floats, Indices, Offsets, helper, kernel
from lp_spark.kernels.lines import zero_block
from lp_spark.kernels.solvers.components import Components
from lp_spark.kernels.solvers.laplacian_system import ILL_CONDITIONED

_STEPS_PER_SHARE, _STEPS_PER_NODE = 0.03, 1.0  # of one column


class FactoredInverse(NamedTuple):
    """K[u, v] = G[u, v] − shift[u] − shift[v]"""

    components: Components
    factor: Cholesky
    shift: Floats

    @staticmethod
    def of(links: Adjacency, components: Components) -> "FactoredInverse":
        degree = links.strengths
        is_grounded = components.start == np.arange(links.size)
        factor = Cholesky.of(degree * (1 + is_grounded), links)
        if factor is None:
            raise InputError(ILL_CONDITIONED)
        resting = degree / components.sums(degree)
        pull = factor.solve(resting)
        return FactoredInverse(components, factor, pull - components.sums(resting * pull) / 2)

    @property
    def steps_per_entry(self) -> float:
        shares = self.factor.shares
        return _STEPS_PER_SHARE * len(shares.indices) / shares.size + _STEPS_PER_NODE

    def diagonal(self) -> Floats:
        return _diagonal(self.factor)[self.factor.turn] - 2 * self.shift

    def row_sums(self) -> Floats:
        grounded = self.factor.solve(np.ones(len(self.shift)))
        return grounded - self.components.size * self.shift - self.components.sums(self.shift)

    def entries(self, src: Indices, dst: Indices) -> Floats:
        return self.factor.entries(src, dst) - self.shift[src] - self.shift[dst]

    def columns(self, sources: Indices) -> Floats:
        (shares, _, turn), span = self.factor, self.components.span(sources[0])
        block = zero_block(len(turn), len(sources))
        block[turn[sources], np.arange(len(sources))] = 1
        substitute(self.factor, ancestry(shares, turn[sources]), np.sort(turn[span]), block)
        return _shifted(block, turn[span], self.shift[span], self.shift[sources])


@kernel
def _shifted(block: Floats, rows: Indices, of_rows: Floats, of_columns: Floats) -> Floats:
    shifted = np.empty((len(rows), len(of_columns)))
    for at, row in enumerate(rows):
        for column in range(len(of_columns)):
            shifted[at, column] = block[row, column] - of_rows[at] - of_columns[column]
    return shifted


@kernel
def _diagonal(factor: Cholesky) -> Floats:
    """Takahashi's recurrence: G[i, :] = S[i, :] G, which needs G only where S has entries.

    `front` is G among a node's entries, last first. A run of nested rows keeps adding to one front.
    """
    indptr, indices, weights = factor.shares
    diagonal, inverse = np.zeros(len(factor.pivots)), np.zeros(len(weights))
    widest = np.diff(indptr).max() + 1
    front, row = np.empty((widest, widest)), np.empty(widest)
    for node in range(len(diagonal) - 1, -1, -1):
        last, width = indptr[node + 1] - 1, indptr[node + 1] - indptr[node]
        if not _extends_next(indptr, indices, node):
            _gather(factor.shares, diagonal, inverse, node, front)
        row[:width] = 0
        for other in range(width):
            share, known = weights[last - other], front[other]
            for at in range(width):
                row[at] += share * known[at]
        own = 1 / factor.pivots[node]
        for at in range(width):
            inverse[last - at] = front[width, at] = front[at, width] = row[at]
            own += weights[last - at] * row[at]
        diagonal[node] = front[width, width] = own
    return diagonal


@helper
def _extends_next(indptr: Offsets, indices: Indices, node: int) -> bool:
    """Whether a row holds just the next node and that one's entries."""
    width = indptr[node + 1] - indptr[node]
    return (
        width > 0
        and indices[indptr[node]] == node + 1
        and width == indptr[node + 2] - indptr[node + 1] + 1
    )


@helper
def _gather(shares: Adjacency, diagonal: Floats, inverse: Floats, node: int, front: Floats) -> None:
    indptr, indices, _ = shares
    last = indptr[node + 1] - 1
    for entry in range(indptr[node], last + 1):
        one = indices[entry]
        front[last - entry, last - entry] = diagonal[one]
        at, end = indptr[one], indptr[one + 1]
        for later in range(entry + 1, last + 1):
            while at < end and indices[at] < indices[later]:
                at += 1
            # An entry is missing only where its share is too small for a float.
            value = inverse[at] if at < end and indices[at] == indices[later] else 0.0
            front[last - entry, last - later] = front[last - later, last - entry] = value
