"""K, an inverse of the Laplacian with K d = 0: exact in small components, sketched in the rest.

Nodes are known here by their places in `Components`.
"""

from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Floats, Indices, Offsets
from lp_spark.errors import InputError
from lp_spark.graph.adjacency import Adjacency
from lp_spark.graph.arrays import offsets
from lp_spark.measures.solvers.components import Components
from lp_spark.measures.solvers.laplacian_system import ILL_CONDITIONED, LaplacianSystem
from lp_spark.measures.solvers.sketch import Sketch, sketch_inverse

MOST_EXACT_NODES = 5_000
_MOST_EXACT_ENTRIES = 32_000_000
_CHECKED_NODES = 32


class Inverse(NamedTuple):
    components: Components
    row_starts: Offsets
    """Where the row of each exact place starts in `exact`. The sketched places follow these."""
    exact: Floats
    sketch: Sketch | None

    @property
    def first_sketched(self) -> int:
        return len(self.row_starts) - 1

    def entries(self, src: Indices, dst: Indices) -> Floats:
        """K for pairs within a component."""
        first, found = np.int32(self.first_sketched), np.empty(len(src))
        known = src < first
        column = dst[known] - self.components.start[dst[known]]
        found[known] = self.exact[self.row_starts[src[known]] + column]
        if self.sketch is not None:
            rest = np.flatnonzero(~known)
            rest = rest[np.argsort(src[rest], kind="stable")]
            found[rest] = self.sketch.entries(src[rest] - first, dst[rest] - first)
        return found

    def rows(self, sources: Indices) -> Floats:
        """K from some places of one component to all of it."""
        start, size = int(self.components.start[sources[0]]), int(self.components.size[sources[0]])
        first = self.first_sketched
        if self.sketch is None or start < first:
            square = self.exact[self.row_starts[start] : self.row_starts[start + size]]
            return square.reshape(size, size)[sources - start]
        return self.sketch.rows(sources - np.int32(first), start - first, start - first + size)


class Places(NamedTuple):
    """What the Laplacian measures need to know of each place, beside K of the pair."""

    own: Floats
    """K[u, u]"""
    degree: Floats
    volume: Floats
    """The sum of the degrees in its component."""
    centre: Floats
    """L†[u, v] = K[u, v] − centre[u] − centre[v]"""


class Check(NamedTuple):
    """Some sketched pairs, solved for exactly."""

    places: Indices
    entries: Floats
    """K among those places."""


class Inverter:
    """Does once what every width of sketch, and all three measures, have in common."""

    def __init__(self, links: Adjacency, seed: int) -> None:
        self._components, self._seed = Components.of(links), seed
        node, _, start, size = self._components
        self._matrix = links.to_scipy()[node][:, node]
        self._degree = links.strengths[node]
        self._volume = np.bincount(start, self._degree).astype(float)[start]

        entries = offsets(size)
        exact = (size <= MOST_EXACT_NODES) & (entries[start + size] <= _MOST_EXACT_ENTRIES)
        self._first = int(exact.sum())
        self._row_starts = entries[: self._first + 1]
        self._exact = np.zeros(self._row_starts[-1])
        for length in np.unique(size[exact & (size > 1)]):
            self._invert(int(length), *np.searchsorted(size[exact], [length, length + 1]))

        self.sketched = len(node) - self._first
        row_sums = [np.add.reduceat(self._exact, self._row_starts[:-1])]
        if self.sketched:
            rest = Adjacency.from_scipy(self._matrix[self._first :, self._first :])
            labels = np.unique(start[self._first :], return_inverse=True)[1].astype(np.int32)
            self._system = LaplacianSystem(
                rest if len(links.weights) else rest.unweighted(), labels
            )
            row_sums.append(self._system.solve(np.ones((self.sketched, 1)))[:, 0])
        mean = np.concatenate(row_sums) / size
        self._centre = mean - np.bincount(start, mean)[start] / size / 2

    def inverse(self, width: int) -> tuple[Inverse, Places]:
        sketch = sketch_inverse(self._system, width, self._seed) if self.sketched else None
        inverse = Inverse(self._components, self._row_starts, self._exact, sketch)
        places = np.arange(len(self._degree), dtype=np.int32)
        own = inverse.entries(places, places)
        if not np.all(np.abs(own * self._degree) < 1e11):
            raise InputError(ILL_CONDITIONED)
        return inverse, Places(own, self._degree, self._volume, self._centre)

    def check(self) -> Check:
        """Random places, two by two from one component, however many components there are."""
        random, (_, _, start, size) = np.random.default_rng([self._seed, 1]), self._components
        drawn = self._first + random.integers(self.sketched, size=_CHECKED_NODES // 2)
        partners = (
            start[drawn] + (drawn - start[drawn] + random.integers(1, size[drawn])) % size[drawn]
        )
        places = np.union1d(drawn, partners).astype(np.int32)
        units = np.zeros((self.sketched, len(places)))
        units[places - self._first, np.arange(len(places))] = 1
        return Check(places, self._system.solve(units)[places - self._first])

    def _invert(self, length: int, first: int, end: int) -> None:
        """All exact components of one size at once, scaled by degree to suit any weights."""
        links = self._matrix[first:end, first:end].tocoo()
        root = np.sqrt(self._degree[first:end])
        resting = (root / np.sqrt(self._volume[first:end])).reshape(-1, length)
        squares = self._exact[self._row_starts[first] : self._row_starts[end]]
        squares = squares.reshape(-1, length, length)
        # I − D^-½ A D^-½ is singular only along `resting`, so adding that direction mends it.
        np.multiply(resting[:, :, None], resting[:, None, :], out=squares)
        squares[:, np.arange(length), np.arange(length)] += 1
        scaled = links.data / root[links.row] / root[links.col]
        squares[links.row // length, links.row % length, links.col % length] -= scaled
        try:
            squares[:] = np.linalg.inv(squares)
        except np.linalg.LinAlgError:
            raise InputError(ILL_CONDITIONED) from None
        squares -= resting[:, :, None] * resting[:, None, :]
        squares /= root.reshape(-1, length, 1)
        squares /= root.reshape(-1, 1, length)
