"""A chain's scores for given pairs, and the middle nodes that add most to each."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, position, weight_at
from lp_spark.kernels.compiled import Floats, Indices, helper, int64, kernel, prefetch
from lp_spark.kernels.step import (
    LOOKAHEAD,
    Divide,
    Divisor,
    Frontier,
    Leg,
    divided,
    follow,
)

# A target with this many times the frontier's length in links has its row searched, not read.
HUB = 32


class Middles(NamedTuple):
    """Room for each pair's best middle nodes. One that is `excluded` with either end is none."""

    best: Indices
    counts: Indices
    excluded: Adjacency

    @staticmethod
    def allocate(pairs: int, each: int, excluded: Adjacency) -> "Middles":
        return Middles(np.full((pairs, each), -1, np.int32), np.zeros(pairs, np.int32), excluded)


@kernel
def score_pairs(
    earlier: tuple[Leg, ...],
    inward: Leg,
    divisor: Divisor,
    frontier: Frontier,
    src: Indices,
    dst: Indices,
    middles: Middles,
) -> Floats:
    """Spread each source up to the last middle node, then sum over the links into each target.

    Pairs with one source should be adjacent.
    """
    (indptr, indices, weights), scale = inward
    nodes, values = frontier.nodes, frontier.values
    scores, shares = np.empty(len(src)), np.empty(middles.best.shape[1])
    # Nearly all of a target's links miss the frontier, and the bytes that say so stay in cache.
    is_met, place = np.zeros(len(scale), np.bool_), np.empty(len(scale), np.int32)
    source, count, last = -1, int64(0), len(src) - 1
    for pair, target in enumerate(dst):
        prefetch(indptr, int64(dst[min(pair + 2 * LOOKAHEAD, last)]))
        upcoming = indptr[dst[min(pair + LOOKAHEAD, last)]]
        prefetch(indices, upcoming)
        prefetch(indices, upcoming + 16)
        if src[pair] != source:
            for at in range(count):
                is_met[np.uint32(nodes[at])] = False
            source = src[pair]
            count = follow(earlier, frontier, source)
            for at in range(count):
                is_met[np.uint32(nodes[at])], place[np.uint32(nodes[at])] = True, at
        first, degree = indptr[target], indptr[target + 1] - indptr[target]
        is_hub, total = HUB * count < degree, 0.0
        for at in range(len(shares)):
            shares[at] = 0
        for at in range(count if is_hub else degree):
            entry = position(indptr, indices, target, nodes[at]) if is_hub else first + at
            if entry >= 0 and is_met[np.uint32(indices[entry])]:
                middle = indices[entry]
                share = values[place[middle]] * scale[middle] * weight_at(weights, entry)
                total += share
                is_sought = len(shares) > 0 and share > 0
                if is_sought and not _is_excluded(middles.excluded, source, middle, target):
                    middles.counts[pair] += 1
                    _keep_middle(middles.best[pair], shares, middle, share)
        if divisor.kind != Divide.NOTHING.value and total > 0:
            total = divided(divisor.kind, total, divisor.of_src[source], divisor.of_dst[target])
        scores[pair] = total
    return scores


@helper
def _is_excluded(excluded: Adjacency, source: int, middle: int, target: int) -> bool:
    indptr, indices, _ = excluded
    return (
        max(position(indptr, indices, middle, source), position(indptr, indices, middle, target))
        >= 0
    )


@helper
def _keep_middle(middles: Indices, shares: Floats, middle: int, share: float) -> None:
    """Of equal shares, the earlier stays ahead."""
    is_placed = False
    for at in range(len(shares)):
        if is_placed := is_placed or share > shares[at]:
            middles[at], middle = middle, middles[at]
            shares[at], share = share, shares[at]
