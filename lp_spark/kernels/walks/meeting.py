"""A given pair's score: pushes from both ends, joined by random walkers (Lofgren and others 2016).

With z and r from the source, and z' and r' from the push back from v,
x[v] = z[v] + r · (z' + r') + r (M + M² + ...) r'. Only the last term is sampled. Its spread shows
how far off the estimate may be, so each pair gets the work that it needs.
"""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import Floats, Indices, Keys, helper, in_place, int64, kernel
from lp_spark.kernels.step import TINY
from lp_spark.kernels.walks.pushing import LIMIT, RESIDUAL, Pushed, begin, clear, settle
from lp_spark.kernels.walks.sampling import Sampler, Visits, sample
from lp_spark.kernels.walks.spreading import Walk

# In a round, the push back and the walkers each take `steps`, and the push ahead this share of it.
FORWARD_SHARE = 0.4
FIRST_STEPS = 500.0
LEAST_GROWTH, MOST_GROWTH = 1.4, 6.0
# While that is cheap, even a small score is refined until its error is only this many times larger.
CHEAP_STEPS, ROUGHER = 5_000, 10


class PushEnd(NamedTuple):
    walk: Walk
    pushed: Pushed

    @staticmethod
    def backward(walk: Walk) -> "PushEnd":
        """Its limits bound r' alike at every node, and so what one visit can add."""
        bounded = walk._replace(limits=1 / walk.scale)
        return PushEnd(bounded, Pushed.allocate(bounded))


class WalkPairs(NamedTuple):
    """In order of source. Scores here are x[v], without the source's factor."""

    src: Indices
    dst: Indices
    keys: Keys
    least: Floats
    """What each score is known to reach."""
    small: Floats
    """A score below this is as close as this one would be, in absolute terms."""


class Effort(NamedTuple):
    error: float
    """The relative standard error to reach, by a bound: the true one is about 0.6 of it."""
    most_steps: float
    """For one pair."""
    exact_steps: float
    """What summing a source's walk exactly would take."""


@kernel
def estimate(
    near: PushEnd, far: PushEnd, sampler: Sampler, pairs: WalkPairs, effort: Effort
) -> Floats:
    """Each pair's score, or NaN for all pairs of a source whose exact sum is cheaper."""
    src, scores, first = pairs.src, np.full(len(pairs.src), np.nan), int64(0)
    while first < len(src):
        last, before = int64(np.searchsorted(src, src[first], "right")), _steps(near, far)
        for pair in range(first, last):
            # The first few pairs may be dear without deciding for all.
            share = min(1.0, (pair - first + 1) / (last - first) + 0.1)
            left = share * effort.exact_steps - (_steps(near, far) - before)
            most = min(left, effort.most_steps)
            scores[pair], is_close = _meet(near, far, sampler, pairs, pair, effort.error, most)
            if left < (0 if is_close else effort.most_steps):
                scores[first:last] = np.nan
                break
        first = last
    return scores


@kernel
def _meet(
    near: PushEnd,
    far: PushEnd,
    sampler: Sampler,
    pairs: WalkPairs,
    pair: int,
    error: float,
    most: float,
) -> tuple[float, bool]:
    """The score, and whether it is within `error`."""
    source, target, all_mass = pairs.src[pair], pairs.dst[pair], np.ones(1)
    near_start, far_start = near.pushed.steps[0], far.pushed.steps[0]
    count = begin(near.walk, near.pushed, source, pairs.src[pair : pair + 1], all_mass)
    far_count = begin(far.walk, far.pushed, target, pairs.dst[pair : pair + 1], all_mass)
    steps, key, scale = FIRST_STEPS, pairs.keys[pair], near.walk.scale[target]
    ahead = behind = np.inf
    mean, spread = 0.0, np.inf
    while True:
        count, ahead = _spend(near, count, ahead, near_start + FORWARD_SHARE * steps)
        far_count, behind = _spend(far, far_count, behind, far_start + steps)
        met, largest = _overlap(near, far, far_count)
        visits = sample(sampler, near.pushed, count, 0.0, steps, key)
        near_start += len(visits.nodes)
        hits, squares = _hits(visits, far.pushed.state, largest)
        hit = visits.mass * largest / scale
        latest = near.pushed.expanded[target] + met / scale + hit * hits
        # One hit more than was seen, so that a sample without any does not pass for certain.
        own = hit * np.sqrt(squares + 1)
        # Earlier rounds count too, each by the inverse of its variance.
        weight = 1 / (1 + (own / spread) ** 2)
        mean, spread = mean + weight * (latest - mean), own * np.sqrt(weight)
        score, small = max(mean, pairs.least[pair]), pairs.small[pair]
        if steps < CHEAP_STEPS:
            small = min(small, ROUGHER * score)
        excess = spread / (error * max(score, small))
        if excess <= 1 or (2 + FORWARD_SHARE) * steps >= most:
            break
        steps *= min(max(1.1 * excess, LEAST_GROWTH), MOST_GROWTH)
        key += np.uint64(0x9E3779B97F4A7C15)
    clear(near.pushed, count)
    clear(far.pushed, far_count)
    return score, excess <= 1


@helper
def _overlap(near: PushEnd, far: PushEnd, far_count: int) -> tuple[float, float]:
    """r · (z' + r'), and the largest of r'. Both are times the target's scale."""
    ahead, back, met, largest = near.pushed.state, far.pushed.state, 0.0, TINY
    for node in far.pushed.reached[:far_count]:
        at = np.uint32(node)
        # The push back scales each link at its other end, so its mass lacks this node's scale.
        scale = 1 / back[at, LIMIT]
        met += ahead[at, RESIDUAL] * (far.pushed.expanded[at] + back[at, RESIDUAL]) * scale
        largest = max(largest, back[at, RESIDUAL] * scale)
    return met, largest


@kernel
def _hits(visits: Visits, back: Floats, largest: float) -> tuple[float, float]:
    """The sum of r' over the visits, and of each family's square, with `largest` as 1."""
    _, nodes, families = visits
    found = np.zeros(len(nodes))
    for at, node in enumerate(nodes):
        cell = np.uint32(node)
        found[np.uint32(families[at])] += back[cell, RESIDUAL] / (back[cell, LIMIT] * largest)
    hits = squares = 0.0
    for each in found:
        hits, squares = hits + each, squares + each * each
    return hits, squares


@helper
def _spend(end: PushEnd, count: int, threshold: float, until: float) -> tuple[int, float]:
    """Push the largest residuals first, until `steps` is `until`. Returns the threshold too."""
    walk, pushed = end
    while pushed.steps[0] < until and threshold > 1e20 * TINY:
        before = pushed.steps[0]
        count = settle(walk, pushed, count, threshold, until)
        if pushed.steps[0] == before:  # far below the last level, as in `katz`
            threshold = min(threshold, _largest(pushed, count))
        if pushed.steps[0] < until:
            threshold /= 3
    return count, threshold


@helper
def _largest(pushed: Pushed, count: int) -> float:
    largest = 0.0
    for node in pushed.reached[:count]:
        at = np.uint32(node)
        largest = max(largest, pushed.state[at, RESIDUAL] / pushed.state[at, LIMIT])
    return largest


@in_place
def _steps(near: PushEnd, far: PushEnd) -> int:
    return int64(near.pushed.steps[0] + far.pushed.steps[0])
