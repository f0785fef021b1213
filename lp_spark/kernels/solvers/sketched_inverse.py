"""The inverse Laplacian of large, tangled components: columns by iteration, entries from a sketch.

With P = D⁻¹A, the inverse splits as K = (I + P + P² + P³) D⁻¹ − 4 / volume + P² K P²ᵀ. The walks
hold most of K and all of its local detail, and are computed when asked for. Only the last term,
M, is approximated: by its leading directions (Nyström), and random probes of what they leave.

A ranking cannot use the sketch. Among all targets, the largest error outweighs the best score.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.kernels.adjacency import Adjacency, weight_at
from lp_spark.kernels.compiled import Floats, Indices, Offsets, kernel
from lp_spark.kernels.products import BLOCK, multiply
from lp_spark.kernels.solvers.components import Components, diagonal_block
from lp_spark.kernels.solvers.laplacian_system import LaplacianSystem
from lp_spark.kernels.step import Frontier, Leg, follow, spread

_WALK_LENGTHS = 4
_LEADING_SHARE = 4  # one direction in four is a leading one
_RANKING_TOLERANCE = 3e-4
_STEPS_PER_LINK, _STEPS_PER_NODE = 0.04, 0.3  # of one column, for each round of the fit's solves


class SketchedInverse(NamedTuple):
    system: LaplacianSystem
    vectors: NDArray[np.float32]
    """Their products are about M."""

    @staticmethod
    def of(system: LaplacianSystem, width: int, seed: int) -> "SketchedInverse":
        return SketchedInverse(system, _remainder_vectors(system, width, seed))

    @property
    def steps_per_entry(self) -> float:
        mean_links = float(self.system.links.degrees.mean())
        return self.system.most_rounds * (_STEPS_PER_LINK * mean_links + _STEPS_PER_NODE)

    def diagonal(self) -> Floats:
        system, far = self.system, np.einsum("ij,ij->i", self.vectors, self.vectors, dtype=float)
        near = _returning(system.links, system.degree) / system.degree
        return near + far - _WALK_LENGTHS / system.volume

    def row_sums(self) -> Floats:
        return self.system.solve(np.ones((len(self.vectors), 1)))[:, 0]

    def entries(self, src: Indices, dst: Indices) -> Floats:
        system, order, found = self.system, np.argsort(src), np.empty(len(src))
        step, frontier = Leg(system.links, 1 / system.degree), Frontier.allocate(len(system.degree))
        found[order] = _entries(step, frontier, self.vectors, src[order], dst[order])
        return found - _WALK_LENGTHS / system.volume[src]

    def columns(self, sources: Indices) -> Floats:
        span = self.system.components.span(sources[0])
        links = diagonal_block(self.system.links, span)
        one_component = Components.of(np.zeros(links.size, np.int32))
        return LaplacianSystem(links, one_component, _RANKING_TOLERANCE).columns(
            sources - span.start
        )


def _remainder_vectors(system: LaplacianSystem, width: int, seed: int) -> NDArray[np.float32]:
    links, degree, random = system.links, system.degree[:, None], np.random.default_rng(seed)

    def two_steps(block: Floats) -> Floats:
        return multiply(links, multiply(links, block) / degree) / degree

    def remainder(block: Floats) -> Floats:
        return two_steps(system.solve(degree * two_steps(block / degree)))

    leading, root = width // _LEADING_SHARE, np.sqrt(degree)
    tests = root * random.standard_normal((links.size, leading))
    tests = root * np.linalg.qr(root * remainder(tests))[0]
    images = remainder(tests)
    values, rotation = np.linalg.eigh(tests.T @ images)
    trusted = values > 1e-6 * max(values[-1], 1.0)
    whiten = rotation * trusted / np.sqrt(np.where(trusted, values, 1))
    tests, images = tests @ whiten, images @ whiten

    vectors = np.empty((links.size, width), np.float32)
    vectors[:, :leading] = images
    for start in range(leading, width, BLOCK):
        signs = random.integers(0, 1 << BLOCK, len(links.indices), np.int64)
        probes = two_steps(system.solve(_random_flows(links, signs)))  # their covariance is M
        probes -= images @ (tests.T @ probes)
        vectors[:, start : start + BLOCK] = probes / np.sqrt(width - leading)
    return vectors


@kernel
def _random_flows(links: Adjacency, signs: Offsets) -> Floats:
    """What each node gains when every link carries ±√weight. The covariance is L."""
    indptr, indices, weights = links
    gained = np.zeros((len(indptr) - 1, BLOCK))
    for node in range(len(gained)):
        for entry in range(indptr[node], indptr[node + 1]):
            if indices[entry] < node:
                size = np.sqrt(weight_at(weights, entry))
                for probe in range(BLOCK):
                    flow = size * (2 * (signs[entry] >> probe & 1) - 1)
                    gained[node, probe] += flow
                    gained[indices[entry], probe] -= flow
    return gained


@kernel
def _returning(links: Adjacency, degree: Floats) -> Floats:
    """The diagonal of I + P + P² + P³.

    A triangle is found from its last node. Busy nodes come first, so little of a hub's row is read.
    """
    indptr, indices, weights = links
    chance, step_to = np.ones(len(degree)), np.zeros(len(degree))
    for node in range(len(degree)):
        own = range(indptr[node], indptr[node + 1])
        for entry in own:
            step_to[indices[entry]] = weight_at(weights, entry) / degree[node]
        for entry in own:
            middle = indices[entry]
            back = weight_at(weights, entry) / degree[middle]
            chance[node] += step_to[middle] * back
            if middle > node:
                continue
            for closing in range(indptr[middle], indptr[middle + 1]):
                first = indices[closing]
                if first > middle:
                    break
                if step_to[first] > 0:
                    around = step_to[first] * weight_at(weights, closing) / degree[first] * back
                    for corner in (np.int32(node), middle, first):
                        chance[corner] += 2 * around  # either way round
        for entry in own:
            step_to[indices[entry]] = 0
    return chance


@kernel
def _entries(
    step: Leg, frontier: Frontier, vectors: NDArray[np.float32], src: Indices, dst: Indices
) -> Floats:
    ((indptr, indices, weights), per_link), count = step, 0
    mass, found = frontier.sums, np.empty(len(src))
    for pair in range(len(src)):
        source, target = src[pair], dst[pair]
        if pair == 0 or source != src[pair - 1]:
            for node in frontier.reached[:count]:
                mass[node] = 0
            count = follow((step,), frontier, source)
            frontier.nodes[count], frontier.values[count] = source, 1.0
            count = spread(step, frontier, count + 1)  # the source's row of P + P²
        arriving = 1.0 if source == target else 0.0
        for entry in range(indptr[target], indptr[target + 1]):
            middle = indices[entry]
            arriving += (
                (mass[middle] + (middle == source)) * per_link[middle] * weight_at(weights, entry)
            )
        far = 0.0
        for at in range(vectors.shape[1]):
            far += np.float64(vectors[source, at]) * vectors[target, at]
        found[pair] = arriving * per_link[target] + far
    return found
