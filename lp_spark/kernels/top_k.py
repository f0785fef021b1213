"""Keeping the best k of one source's scores in a heap, with ties broken alike on every run."""

from typing import TypeVar

import numpy as np

from lp_spark.kernels.compiled import Floats, Indices, helper, int64, kernel
from lp_spark.kernels.masks import Mask, is_eligible

ALL = 0
"""As a kernel's k, asks for every score of a row."""

Score = TypeVar("Score", float, Floats)


@kernel
def rounded(score: Score) -> Score:
    """The score rounded to 40 bits, by Veltkamp's split. Scores that round alike tie."""
    spread = score * 8193.0
    return spread - (spread - score)


@helper
def keep_best(
    source: int,
    nodes: Indices,
    scores: Floats,
    k: int,
    floor: float,
    mask: Mask,
    best_nodes: Indices,
    best_scores: Floats,
) -> int:
    """Write one source's k best, best first, and return how many. Ties go to the lower number."""
    count = offer(source, nodes, scores, k, floor, mask, best_nodes, best_scores, int64(0))
    return sort_best(best_nodes, best_scores, count, k)


@helper
def offer(
    source: int,
    nodes: Indices,
    scores: Floats,
    k: int,
    floor: float,
    mask: Mask,
    best_nodes: Indices,
    best_scores: Floats,
    count: int,
) -> int:
    """Add candidates to the `count` best so far. Once there are k, the worst comes first."""
    least, least_node = (
        (rounded(best_scores[0]), best_nodes[0]) if count == k else (floor, np.int32(-1))
    )
    for at in range(len(nodes)):
        score, node = rounded(scores[at]), nodes[at]
        better = (score > least) | ((score == least) & (node < least_node))
        if not (better and is_eligible(mask, source, node)):
            continue
        if count < k:
            best_nodes[count], best_scores[count] = node, scores[at]
            count += 1
            if count < k:
                continue
            _heapify(best_nodes, best_scores, count)
        else:
            _sift(best_nodes, best_scores, int64(0), count, node, scores[at])
        least, least_node = rounded(best_scores[0]), best_nodes[0]
    return count


@helper
def sort_best(nodes: Indices, scores: Floats, count: int, k: int) -> int:
    """Put what `offer` kept in order, best first."""
    if count < k:
        _heapify(nodes, scores, count)
    for end in range(count - 1, 0, -1):
        node, score = nodes[end], scores[end]
        nodes[end], scores[end] = nodes[0], scores[0]
        _sift(nodes, scores, int64(0), end, node, score)
    even_ties(scores[:count])
    return count


@helper
def even_ties(scores: Floats) -> None:
    """Make ties show as equal, so that scores never rise down a list."""
    for at in range(1, len(scores)):
        if rounded(scores[at]) >= rounded(scores[at - 1]):
            scores[at] = scores[at - 1]


@helper
def is_worse(score: float, node: int, other_score: float, other_node: int) -> bool:
    own, other = rounded(score), rounded(other_score)
    return (own < other) | ((own == other) & (node > other_node))


@helper
def _sift(nodes: Indices, scores: Floats, at: int, count: int, node: int, score: float) -> None:
    """Place an entry at or below `at`, in a heap that has the worst on top."""
    while 2 * at + 1 < count:
        child = 2 * at + 1
        if child + 1 < count:
            right = child + 1
            child += is_worse(scores[right], nodes[right], scores[child], nodes[child])
        if not is_worse(scores[child], nodes[child], score, node):
            break
        nodes[at], scores[at] = nodes[child], scores[child]
        at = child
    nodes[at], scores[at] = node, score


@helper
def _heapify(nodes: Indices, scores: Floats, count: int) -> None:
    for at in range(count // 2 - 1, -1, -1):
        _sift(nodes, scores, at, count, nodes[at], scores[at])
