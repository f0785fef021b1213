"""Ranking by a pruned walk: push, sample what is left, and score the best candidates again."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.adjacency import Adjacency, weight_at
from lp_spark.kernels.compiled import Floats, Indices, Keys, helper, int64, kernel
from lp_spark.kernels.masks import Mask, is_eligible
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.top_k import ALL, keep_best
from lp_spark.kernels.walks.pushing import RESIDUAL, Pushed, begin, clear, expand, settle
from lp_spark.kernels.walks.sampling import Sampler, Visits, sample
from lp_spark.kernels.walks.spreading import Walk

# Scored again from their neighbours are the best few, and those with this share of the k-th score.
SPARE_CANDIDATES, NEARLY = 50, 0.8
# How far below its start a threshold may fall in search of enough candidates.
DEEPEST = 1e-8
# For each step of the push, the walkers take this many, and up to that many more where the best
# scores are still too noisy.
FIRST_VISITS, MOST_VISITS = 0.5, 6.0


class Start(NamedTuple):
    """Each source's expanded levels, first threshold and random key."""

    expanded: ScoreRows
    thresholds: Floats
    keys: Keys
    tolerance: float
    noise: float


@kernel
def rank(
    walk: Walk,
    inward: Adjacency,
    sampler: Sampler,
    factor: Floats,
    pushed: Pushed,
    start: Start,
    k: int,
    floor: float,
    mask: Mask,
    out: ScoreRows,
) -> None:
    """Push until the threshold is `tolerance` of the k-th score."""
    state, done, reached = pushed.state, pushed.expanded, pushed.reached
    expanded, thresholds, keys, tolerance, allowed_noise = start
    wanted = min(k + k // 2 + SPARE_CANDIDATES, len(done))
    decisive = min(max(k, 10), 100, wanted)
    scores, best, refined = np.empty(len(done)), np.empty(wanted, np.int32), np.empty(wanted)
    counts = np.zeros(len(done), np.int32)
    for row, source in enumerate(out.sources):
        own, before = slice(expanded.indptr[row], expanded.indptr[row + 1]), pushed.steps[0]
        count = begin(walk, pushed, source, expanded.dst[own], expanded.score[own])
        threshold = thresholds[row]
        while True:
            count = settle(walk, pushed, count, threshold, np.inf)
            _write_scores(pushed, count, factor[source], scores)
            found = keep_best(
                source, reached[:count], scores[:count], wanted, -np.inf, mask, best, refined
            )
            last = refined[decisive - 1] if found >= decisive else 0.0
            needed = tolerance * max(last, floor) / factor[source]
            if threshold <= 2 * needed or threshold < DEEPEST * thresholds[row]:
                break
            threshold = max(needed, threshold / 16)
        for node in best[:found]:  # much of a candidate's mass comes back to it
            count, _ = expand(walk, pushed, node, np.inf, count, int64(0))
        steps = pushed.steps[0] - before + 1.0
        first = sample(sampler, pushed, count, needed, FIRST_VISITS * steps, keys[row])
        leading = min(found, decisive)
        noise = _noise(inward, walk.scale, first, best[:leading], refined / factor[source], counts)
        lacking = (noise / allowed_noise) ** 2 - 1
        if lacking > 0.25:
            more = sample(
                sampler, pushed, count, first.mass / lacking, MOST_VISITS * steps, ~keys[row]
            )
            mass = 1 / (1 / first.mass + 1 / more.mass)
            count = _add(pushed, _add(pushed, count, first.nodes, mass), more.nodes, mass)
        else:
            count = _add(pushed, count, first.nodes, first.mass)
        _write_scores(pushed, count, factor[source], scores)
        found = keep_best(
            source, reached[:count], scores[:count], wanted, -np.inf, mask, best, refined
        )
        for node in reached[:count]:
            state[node, RESIDUAL] = (state[node, RESIDUAL] + done[node]) * walk.scale[node]
        for at, node in enumerate(best[:found]):
            refined[at], counts[node] = factor[source] * _arriving(inward, state, node), at + 1
        # A hub's leaves nearly tie, and may be thousands. Only their own links tell them apart.
        last = np.sort(refined[:found])[-min(found, max(k, 10))] if found else 0.0
        for at, node in enumerate(reached[:count]):
            if counts[np.uint32(node)]:
                scores[at], counts[node] = refined[counts[node] - 1], 0
            elif scores[at] >= NEARLY * last and is_eligible(mask, source, node):
                scores[at] = factor[source] * _arriving(inward, state, node)
        clear(pushed, count)
        dst, score = out.dst[out.indptr[row] :], out.score[out.indptr[row] :]
        if k == ALL:
            dst[:count], score[:count] = reached[:count], scores[:count]
        else:
            count = keep_best(source, reached[:count], scores[:count], k, floor, mask, dst, score)
        out.indptr[row + 1] = out.indptr[row] + count


@helper
def _noise(
    inward: Adjacency, scale: Floats, visits: Visits, nodes: Indices, sums: Floats, counts: Indices
) -> float:
    """The typical relative standard error that these visits leave in the scores of `nodes`."""
    indptr, indices, weights = inward
    for node in visits.nodes:
        counts[np.uint32(node)] += 1
    squares = 0.0
    for at, node in enumerate(nodes):
        added = variance = 0.0
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            other = np.uint32(indices[entry])
            each = scale[other] * weight_at(weights, entry)
            added += counts[other] * each
            variance += counts[other] * each * each
        squares += variance / (sums[at] / visits.mass + added) ** 2
    for node in visits.nodes:
        counts[np.uint32(node)] = 0
    return np.sqrt(squares / max(len(nodes), 1))


@helper
def _add(pushed: Pushed, count: int, visited: Indices, mass: float) -> int:
    state, reached = pushed.state, pushed.reached
    for node in visited:
        reached[np.uint64(count)] = node
        count += state[np.uint32(node), RESIDUAL] == 0
        state[np.uint32(node), RESIDUAL] += mass
    return count


@helper
def _write_scores(pushed: Pushed, count: int, factor: float, scores: Floats) -> None:
    state, expanded = pushed.state, pushed.expanded
    for at, node in enumerate(pushed.reached[:count]):
        scores[at] = factor * (state[np.uint32(node), RESIDUAL] + expanded[np.uint32(node)])


@helper
def _arriving(inward: Adjacency, state: Floats, node: int) -> float:
    indptr, indices, weights = inward
    total = 0.0
    for entry in range(indptr[node], indptr[node + 1]):
        total += state[np.uint32(indices[entry]), RESIDUAL] * weight_at(weights, entry)
    return total
