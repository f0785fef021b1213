"""Sparse Cholesky factors of diag(d) − A, which are cheap for lattices, road maps and trees.

The inverse is G = (I − S)⁻¹ diag(pivots)⁻¹ (I − S)⁻ᵀ, where row i of S holds the shares of i's
links that go to later nodes when i is eliminated. The first of those is i's parent, and all are its
ancestors. No share is negative, so even the smallest entries of G are accurate.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Flags, Floats, Indices, helper, in_place, kernel
from lp_spark.kernels.lines import zero_block
from lp_spark.kernels.products import BLOCK, gather_row, scatter_row

_MOST_CYCLES = 1_000  # eliminating trees and chains leaves at most twice as many nodes
_MOST_NEIGHBOUR_LINKS = 10_000  # on average. Ordering the nodes takes the square of each degree


def cheap_to_factorize(links: Adjacency, labels: Indices) -> Flags:
    """For each component, whether it is nearly a tree or fits a narrow band, with no giant hub."""
    place = np.argsort(reverse_cuthill_mckee(links.to_scipy(), symmetric_mode=True))
    linked = np.flatnonzero(links.degrees)
    reach = place[linked] - np.minimum.reduceat(place[links.indices], links.indptr[linked])
    nodes, entries = np.bincount(labels), np.bincount(labels, links.degrees)
    mean_square = np.bincount(labels[linked], np.maximum(reach, 0.0) ** 2, len(nodes)) / nodes
    # In a plane that grows as the links do. In a solid or a social network it grows faster.
    narrow = mean_square <= np.minimum(2 * entries, 25 * nodes)
    nearly_tree = entries / 2 - nodes <= _MOST_CYCLES
    no_giant_hub = np.bincount(labels, links.degrees**2.0) <= _MOST_NEIGHBOUR_LINKS * entries
    return (narrow | nearly_tree) & no_giant_hub


class Cholesky(NamedTuple):
    """`shares` and `pivots` are numbered in the order of elimination."""

    shares: Adjacency
    pivots: Floats
    turn: Indices
    """When each node is eliminated."""

    @staticmethod
    def of(diagonal: Floats, links: Adjacency) -> "Cholesky | None":
        """None if, after rounding, the matrix is not definite."""
        matrix = (sparse.diags(diagonal) - links.to_scipy()).tocsc()
        try:
            factors = splu(
                matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )
        except RuntimeError:  # a pivot of 0
            return None
        lower, pivots, turn = factors.L, factors.U.diagonal(), factors.perm_c.astype(np.int32)
        if not (np.all(pivots > 0) and np.array_equal(factors.perm_r, turn)):
            return None
        del factors  # each form of the factor is large, so it goes as soon as the next exists
        lower.sort_indices()
        shares = Adjacency(lower.indptr.astype(np.int64), lower.indices, -lower.data)
        shares = shares.where(shares.weights > 0)
        del lower
        number = _postorder(shares)
        order = np.argsort(number)
        renumbered = shares._replace(indices=number[shares.indices]).to_scipy()[order]
        return Cholesky(Adjacency.from_scipy(renumbered), pivots[order], number[turn])

    def solve(self, vector: Floats) -> Floats:
        """G × vector"""
        block, everyone = np.empty((len(vector), 1)), np.arange(len(vector), dtype=np.int32)
        block[self.turn, 0] = vector
        substitute(self, everyone, everyone, block)
        return block[self.turn, 0]

    def entries(self, src: Indices, dst: Indices) -> Floats:
        """Only the ancestors of both ends are solved for, with nearby sources in one block."""
        found = np.empty(len(src))
        sources, source_of = np.unique(self.turn[src], return_inverse=True)
        order, block = np.argsort(source_of), zero_block(len(self.turn), BLOCK)
        firsts = np.arange(0, len(sources), BLOCK)
        groups = np.split(order, np.searchsorted(source_of[order], firsts[1:]))
        for first, pairs in zip(firsts, groups, strict=False):
            own, targets = sources[first : first + BLOCK], self.turn[dst[pairs]]
            given, wanted = ancestry(self.shares, own), ancestry(self.shares, targets)
            block[own, np.arange(len(own))] = 1
            substitute(self, given, wanted, block)
            found[pairs] = block[targets, source_of[pairs] - first]
            block[given] = block[wanted] = 0
        return found


@kernel
def _postorder(shares: Adjacency) -> Indices:
    """New numbers that put each node right after its descendants, so solves stay in the cache."""
    nodes = len(shares.indptr) - 1
    family, number = np.ones(nodes + 1, np.int32), np.empty(nodes, np.int32)
    for node in range(nodes):
        family[_parent(shares, node)] += family[node]
    free_below = np.full(nodes + 1, nodes)
    for node in range(nodes - 1, -1, -1):
        parent = _parent(shares, node)
        number[node] = free_below[node] = free_below[parent] - 1
        free_below[parent] -= family[node]
    return number


@helper
def _parent(shares: Adjacency, node: int) -> int:
    """For the last node of a component, the number of nodes."""
    indptr, indices, _ = shares
    return indices[indptr[node]] if indptr[node] < indptr[node + 1] else len(indptr) - 1


@in_place
def substitute(factor: Cholesky, given: Indices, wanted: Indices, block: Floats) -> None:
    """G × block in the `wanted` rows, if block is 0 outside `given`. Both are ancestries."""
    for node in given:
        scatter_row(factor.shares, node, block)
        for column in range(block.shape[1]):
            block[node, column] /= factor.pivots[node]
    for node in wanted[::-1]:
        gather_row(factor.shares, node, block, block)


def ancestry(shares: Adjacency, nodes: Indices) -> Indices:
    """The nodes and their ancestors, ascending."""
    return np.sort(_climb(shares, nodes))


@kernel
def _climb(shares: Adjacency, nodes: Indices) -> Indices:
    past_all = len(shares.indptr) - 1
    seen, found, count = np.zeros(past_all, np.bool_), np.empty(past_all, np.int32), 0
    for node in nodes:
        while node < past_all and not seen[node]:
            seen[node], found[count] = True, node
            node, count = _parent(shares, node), count + 1
    return found[:count]
