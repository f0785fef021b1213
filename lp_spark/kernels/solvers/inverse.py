"""K, the inverse of L = D − A for which K d = 0, by the method that suits each component.

K differs from the pseudo-inverse only by a constant in each row and column. Nodes are known here
by their places: method by method, component by component.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from lp_spark.errors import InputError
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.cholesky import cheap_to_factorize
from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.kernels.solvers.components import Components, diagonal_block
from lp_spark.kernels.solvers.dense_inverse import DenseInverse
from lp_spark.kernels.solvers.factored_inverse import FactoredInverse
from lp_spark.kernels.solvers.laplacian_system import ILL_CONDITIONED, LaplacianSystem
from lp_spark.kernels.solvers.sketched_inverse import SketchedInverse

MOST_DENSE_NODES = 5_000
_MOST_DENSE_ENTRIES = 32_000_000
_DENSE, _FACTORED, _SKETCHED = range(3)
_FITTING_TOLERANCE = 1e-5
_MOST_CONDITION = 1e11
_CHECKED_NODES = 32


class InversePart(Protocol):
    """K in the components of one method, whose nodes it numbers from 0."""

    @property
    def steps_per_entry(self) -> float:
        """The cost of `columns`, in steps along a link."""

    def diagonal(self) -> Floats: ...

    def row_sums(self) -> Floats: ...

    def entries(self, src: Indices, dst: Indices) -> Floats:
        """For pairs within a component."""

    def columns(self, sources: Indices) -> Floats:
        """From all of one component to a few of its nodes."""


class Inverse(NamedTuple):
    node: Indices
    """The node at each place."""
    place: Indices
    components: Components
    parts: tuple[tuple[slice, InversePart], ...]

    def entries(self, src: Indices, dst: Indices) -> Floats:
        found = np.empty(len(src))
        for part, own, first in self._by_part(src):
            found[own] = part.entries(src[own] - first, dst[own] - first)
        return found

    def columns(self, sources: Indices) -> Floats:
        ((part, _, first),) = self._by_part(sources)
        return part.columns(sources - first)

    def steps(self, sources: Indices) -> float:
        """The cost of these places' columns."""
        sizes = self.components.size[sources].astype(float)
        return sum(
            each.steps_per_entry * sizes[own].sum() for each, own, _ in self._by_part(sources)
        )

    def _by_part(self, places: Indices) -> Iterator[tuple[InversePart, Flags, np.int32]]:
        for span, part in self.parts:
            if (own := (span.start <= places) & (places < span.stop)).any():
                yield part, own, np.int32(span.start)


class Places(NamedTuple):
    """What the Laplacian measures need to know of each place, beside K of the pair."""

    own: Floats
    """K[u, u]"""
    degree: Floats
    volume: Floats
    """The sum of the degrees in its component."""
    centre: Floats
    """L†[u, v] = K[u, v] − centre[u] − centre[v]"""


class ExactEntries(NamedTuple):
    """Some sketched places, solved for exactly."""

    places: Indices
    entries: Floats
    """K among those places."""


class Inverter:
    """Does once what every width of sketch, and all three measures, have in common."""

    def __init__(self, links: Adjacency, seed: int) -> None:
        seed %= 2**64  # numpy takes no negative one
        labels = links.components()
        method = _choose_methods(links, labels)[labels]
        # Busy nodes come first: the cache then holds them, and triangles are cheap to count.
        node = np.lexsort((-links.degrees, labels, np.bincount(labels)[labels], method))
        placed = Adjacency.from_scipy(links.to_scipy()[node][:, node])
        placed = placed if len(links.weights) else placed.unweighted()
        labels, method = labels[node], method[node]
        self._node, self._seed = node.astype(np.int32), seed
        self._components, self._degree = Components.of(labels), placed.strengths

        def section(of_method: int) -> tuple[slice, Adjacency, Components]:
            span = slice(*np.searchsorted(method, [of_method, of_method + 1]).tolist())
            return span, diagonal_block(placed, span), Components.of(labels[span])

        self._exact: list[tuple[slice, InversePart]] = []
        for each, invert in ((_DENSE, DenseInverse.of), (_FACTORED, FactoredInverse.of)):
            span, own_links, components = section(each)
            if own_links.size:
                self._exact.append((span, invert(own_links, components)))
        self._span, own_links, components = section(_SKETCHED)
        self._system = LaplacianSystem(own_links, components, _FITTING_TOLERANCE)
        self.sketched = own_links.size

    def inverse(self, width: int) -> tuple[Inverse, Places]:
        parts, components, degree = list(self._exact), self._components, self._degree
        if self.sketched:
            parts.append((self._span, SketchedInverse.of(self._system, width, self._seed)))
        own = np.concatenate([part.diagonal() for _, part in parts])
        if not np.all(np.abs(own * degree) < _MOST_CONDITION):
            raise InputError(ILL_CONDITIONED)
        mean = np.concatenate([part.row_sums() for _, part in parts]) / components.size
        centre = mean - components.sums(mean) / components.size / 2
        place = np.argsort(self._node).astype(np.int32)
        return (
            Inverse(self._node, place, components, tuple(parts)),
            Places(own, degree, components.sums(degree), centre),
        )

    def sample(self) -> ExactEntries:
        """Random places, two by two from one component, however many components there are."""
        random, (start, size) = np.random.default_rng([self._seed, 1]), self._system.components
        drawn = random.integers(self.sketched, size=_CHECKED_NODES // 2)
        start, size = start[drawn], size[drawn]
        rows = np.union1d(drawn, start + (drawn - start + random.integers(1, size)) % size)
        units = np.zeros((self.sketched, len(rows)))
        units[rows, np.arange(len(rows))] = 1
        return ExactEntries(
            (self._span.start + rows).astype(np.int32), self._system.solve(units)[rows]
        )


def _choose_methods(links: Adjacency, labels: Indices) -> Indices:
    """For each component. The smallest are written out, as many as there is room for."""
    sizes = np.bincount(labels)
    by_size, has_room = np.argsort(sizes, kind="stable"), np.empty(len(sizes), np.bool_)
    has_room[by_size] = np.cumsum(sizes[by_size] ** 2) <= _MOST_DENSE_ENTRIES
    dense = ((sizes <= MOST_DENSE_NODES) & has_room) | (sizes == 1)
    return np.select([dense, cheap_to_factorize(links, labels)], [_DENSE, _FACTORED], _SKETCHED)
