"""The pairs of accounts worth scoring: each account's likeliest few, never all pairs."""

from typing import NamedTuple

import numpy as np

from lp_spark.alignment.networks import Channel, Networks, Side
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.step import Divide, Divisor, Leg
from lp_spark.measures.scorers.chain import Chain

PER_ACCOUNT = 30
_MOST_MIDDLES = 100
_STEPS_PER_ACCOUNT = 3_000
_STEPS_ALWAYS_ALLOWED = 100_000_000


class Pairs(NamedTuple):
    """Distinct pairs of a left and a right account, in order of both."""

    left: Indices
    right: Indices

    @staticmethod
    def union(*parts: "Pairs") -> "Pairs":
        codes = np.concatenate([left.astype(np.int64) << 32 | right for left, right in parts])
        codes.sort()
        codes = codes[np.diff(codes, prepend=-1) != 0]
        return Pairs((codes >> 32).astype(np.int32), codes.astype(np.int32))

    @property
    def total(self) -> int:
        return len(self.left)

    def where(self, keep: np.ndarray) -> "Pairs":
        return Pairs(self.left[keep], self.right[keep])

    def both_ways(self, size: int, weights: Floats) -> Adjacency:
        src, dst = np.append(self.left, self.right), np.append(self.right, self.left)
        return Adjacency.from_pairs(size, src, dst, np.tile(weights, 2))


class CandidateMatches(NamedTuple):
    """Pairs listed by account, so that each stands twice: among its left and its right end's."""

    indptr: Offsets
    other: Indices
    """The account at the entry's other end."""
    pair: Indices
    mirror: Indices
    """The entry of the same pair at its other end."""
    at_left: Indices
    """Each pair's entry at its left end."""

    @staticmethod
    def of(pairs: Pairs, size: int) -> "CandidateMatches":
        # Transposing is a counting sort, and leaves each pair's number where its entries go.
        numbers = np.arange(1, pairs.total + 1, dtype=float)
        indptr = offsets(np.bincount(pairs.left, minlength=size))
        forward = Adjacency(indptr, pairs.right, numbers).to_scipy()
        both = forward - forward.T
        from_left, pair = both.data > 0, np.abs(both.data).astype(np.int32) - 1
        at_left, at_right = np.flatnonzero(from_left).astype(np.int32), np.flatnonzero(~from_left)
        mirror = np.empty(len(pair), np.int32)
        mirror[at_right] = at_left[pair[at_right]]
        mirror[mirror[at_right]] = at_right
        return CandidateMatches(
            both.indptr.astype(np.int64), both.indices.astype(np.int32), pair, mirror, at_left
        )

    @property
    def at_right(self) -> Indices:
        return self.mirror[self.at_left]

    @property
    def account(self) -> Indices:
        return Adjacency(self.indptr, self.other).sources


def propose(networks: Networks, channel: Channel, matches: Adjacency, free: Flags) -> Pairs:
    """For each `free` account, those of the other network that share most matched neighbours."""
    view, ends = networks.view, (free & networks.is_left, free & networks.is_right)
    forward, backward = channel.from_both_ends(
        lambda end, own, other: _nearest(view, own, other, matches, ends[end], ends[1 - end])
    )
    return Pairs.union(
        Pairs(forward.sources, forward.indices), Pairs(backward.indices, backward.sources)
    )


def _nearest(
    view: GraphView, own: Side, other: Side, matches: Adjacency, asking: Flags, allowed: Flags
) -> Adjacency:
    """Top k along account, neighbour, its match, account, with the middle cut to its heaviest."""
    ones, nothing = np.ones(view.size), Adjacency.empty(view.size)
    one_group = np.zeros(view.size, np.int32)
    sources = np.flatnonzero(asking).astype(np.int32)

    def top(first: Adjacency, last: Leg, divisor: Floats, k: int, targets: Flags) -> Adjacency:
        chain = Chain(
            view,
            [Leg(first, ones), last],
            lambda: nothing,
            Divisor(Divide.PRODUCT.value, ones, divisor),
        )
        found = chain.top(sources, k, Mask(targets, nothing, nothing, one_group))
        indptr = offsets(np.bincount(found.src, minlength=view.size))
        return Adjacency(indptr, found.dst, found.score)

    fans = other.inward.degrees
    to_match = Leg(matches, 1 / np.log(2 + own.inward.degrees))
    middles = top(own.outward, to_match, np.log(2 + fans), _MOST_MIDDLES, fans > 0)
    budget = max(_STEPS_PER_ACCOUNT * len(sources), _STEPS_ALWAYS_ALLOWED)
    to_account = Leg(other.inward, _within_budget(middles, fans, budget).astype(float))
    return top(middles, to_account, np.sqrt(1 + other.outward.degrees), PER_ACCOUNT, allowed)


def _within_budget(middles: Adjacency, fans: Offsets, budget: int) -> Flags:
    """All but the largest hubs, which cost most and say least. They still count as evidence."""
    steps_by_degree = np.bincount(fans, np.bincount(middles.indices, minlength=len(fans)) * fans)
    return np.cumsum(steps_by_degree)[fans] <= budget
