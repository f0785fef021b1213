"""The stable one-to-one matching."""

import numpy as np

from lp_spark.kernels.compiled import Flags, Floats, Indices, Keys, Offsets, kernel
from lp_spark.kernels.top_k import rounded


def stable_matching(left: Indices, right: Indices, scores: Floats, ties: Keys) -> Flags:
    """Which pairs match. No two accounts would both score higher with each other.

    Both ends rank a pair by the same score, so taking the best pair that is still open, again and
    again, gives what rounds of mutual best choices would.
    """
    size = max(left.max(initial=0), right.max(initial=0)) + 1
    return _take_in_turn(left, right, np.lexsort((ties, -rounded(scores))), int(size))


@kernel
def _take_in_turn(left: Indices, right: Indices, order: Offsets, size: int) -> Flags:
    taken, matched = np.zeros(size, np.bool_), np.zeros(len(left), np.bool_)
    for pair in order:
        if not (taken[left[pair]] or taken[right[pair]]):
            matched[pair] = taken[left[pair]] = taken[right[pair]] = True
    return matched
