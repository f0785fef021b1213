"""The inverse Laplacian of large components, as exact short walks plus node vectors.

With P = D⁻¹A, the inverse splits as K = (I + P + P² + P³) D⁻¹ − 4 / volume + P² K P²ᵀ. The walks
hold most of K and all of its local detail, and are computed when asked for. Only the last term,
M, is approximated: by its leading directions (Nyström), and random probes of what they leave.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lp_spark.compiled import Floats, Indices, Offsets, kernel
from lp_spark.graph.adjacency import Adjacency, weight_at
from lp_spark.measures.solvers.laplacian_system import BLOCK, LaplacianSystem
from lp_spark.measures.solvers.products import multiply

_WALK_LENGTHS = 4
_LEADING_SHARE = 4  # one direction in four is a leading one


class Sketch(NamedTuple):
    links: Adjacency
    degree: Floats
    volume: Floats
    vectors: NDArray[np.float32]

    def entries(self, src: Indices, dst: Indices) -> Floats:
        """K for pairs within a component. Quickest when equal sources are adjacent."""
        near = _entries(self.links, self.degree, self.vectors, src, dst)
        return near - _WALK_LENGTHS / self.volume[src]

    def rows(self, sources: Indices, start: int, end: int) -> Floats:
        """K from some nodes of one component to all of it, which is the nodes start … end − 1."""
        far = self.vectors[sources] @ self.vectors[start:end].T
        rows = np.subtract(far, _WALK_LENGTHS / self.volume[start], dtype=np.float64)
        _add_walks(self.links, self.degree, sources, start, rows)
        return rows


def sketch_inverse(system: LaplacianSystem, width: int, seed: int) -> Sketch:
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
    return Sketch(links, system.degree, system.volume, vectors)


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
def _spread(links: Adjacency, degree: Floats, source: int, mass: Floats, reached: Indices) -> int:
    """Fill `mass` with the source's row of I + P + P², and list the nodes where it is not zero."""
    indptr, indices, weights = links
    mass[source], reached[0], count = 1.0, source, 1
    for first in range(indptr[source], indptr[source + 1]):
        middle, share = indices[first], weight_at(weights, first) / degree[source]
        reached[count] = middle
        count += mass[middle] == 0 and share > 0
        mass[middle] += share
        share /= degree[middle]
        for second in range(indptr[middle], indptr[middle + 1]):
            end, passed = indices[second], share * weight_at(weights, second)
            reached[count] = end
            count += (mass[end] == 0) & (passed > 0)
            mass[end] += passed
    return count


@kernel
def _entries(
    links: Adjacency, degree: Floats, vectors: NDArray[np.float32], src: Indices, dst: Indices
) -> Floats:
    indptr, indices, weights = links
    mass, reached, count = np.zeros(len(degree)), np.empty(len(degree) + 1, np.int32), 0
    found = np.empty(len(src))
    for pair in range(len(src)):
        source, target = src[pair], dst[pair]
        if pair == 0 or source != src[pair - 1]:
            for node in reached[:count]:
                mass[node] = 0
            count = _spread(links, degree, source, mass, reached)
        arriving = 1.0 if source == target else 0.0
        for entry in range(indptr[target], indptr[target + 1]):
            arriving += mass[indices[entry]] / degree[indices[entry]] * weight_at(weights, entry)
        far = 0.0
        for at in range(vectors.shape[1]):
            far += np.float64(vectors[source, at]) * vectors[target, at]
        found[pair] = arriving / degree[target] + far
    return found


@kernel
def _add_walks(
    links: Adjacency, degree: Floats, sources: Indices, start: int, rows: Floats
) -> None:
    indptr, indices, weights = links
    mass, reached = np.zeros(len(degree)), np.empty(len(degree) + 1, np.int32)
    arriving = np.zeros(len(degree))
    for row, source in enumerate(sources):
        arriving[source] = 1
        for node in reached[: _spread(links, degree, source, mass, reached)]:
            share, mass[node] = mass[node] / degree[node], 0
            for entry in range(indptr[node], indptr[node + 1]):
                arriving[np.uint32(indices[entry])] += share * weight_at(weights, entry)
        for column in range(rows.shape[1]):
            rows[row, column] += arriving[start + column] / degree[start + column]
            arriving[start + column] = 0
