"""One partner at most: belief propagation over the candidates, where any account may stay single.

A pair that has odds w on its own evidence has odds w·a·b once competitors count, where a and b are
the chances that its two ends are not taken by another pair.
"""

from dataclasses import dataclass

import numpy as np

from lp_spark.alignment.candidates import CandidateMatches
from lp_spark.kernels.arrays import offsets
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets, kernel

_SWEEPS = 30
_SLOPE_SWEEPS = 6
_NEGLIGIBLE = 1e-4
_KNEE, _KNEE_WIDTH = 20.0, 3.0


@dataclass(frozen=True)
class Competition:
    candidates: CandidateMatches
    affinity: Floats
    """Each pair's log-odds on its own evidence."""
    free: Floats
    """By entry: the chance that no other pair takes this end."""

    @staticmethod
    def among(candidates: CandidateMatches, margins: Floats) -> "Competition":
        # Past the knee a pair is certain anyway, and sums of its odds would swamp the others'.
        excess = np.maximum(margins.astype(float) - _KNEE, 0)
        affinity = np.clip(margins, -60, _KNEE) + _KNEE_WIDTH * np.log1p(excess / _KNEE_WIDTH)
        free = _settle(candidates.indptr, candidates.mirror, np.exp(affinity)[candidates.pair])
        return Competition(candidates, affinity, free)

    @property
    def log_odds(self) -> Floats:
        """Of each pair's being one person."""
        both_free = self.free[self.candidates.at_left] * self.free[self.candidates.at_right]
        return self.affinity + np.log(both_free)

    def utility(self, entries: Offsets) -> Floats:
        """The log-odds with which each entry's account would choose it over staying single."""
        other_is_free = self.free[self.candidates.mirror[entries]]
        return self.affinity[self.candidates.pair[entries]] + np.log(other_is_free)

    def utility_slopes(self, features: np.ndarray, asked: Flags) -> np.ndarray:
        """How the utility of the `asked` entries moves with each weight, as all others respond."""
        candidates = self.candidates
        plausible = self.log_odds > np.log(_NEGLIGIBLE)
        contested = plausible[candidates.pair] | asked | asked[candidates.mirror]
        entries = np.flatnonzero(contested)
        before = offsets(contested)
        pairs = candidates.pair[entries]
        bend = np.exp(-np.maximum(self.affinity[pairs] - _KNEE, 0) / _KNEE_WIDTH)
        slopes = _respond(
            before[candidates.indptr],
            before[candidates.mirror[entries]],
            np.exp(self.utility(entries)),
            self.free[entries],
            np.ascontiguousarray(features[pairs] * bend[:, None].astype(np.float32)),
        )
        return slopes[asked[entries]]


def sigmoid(log_odds: Floats) -> Floats:
    """scipy's `expit`, which every job would otherwise wait to import."""
    return 1 / (1 + np.exp(-log_odds))


@kernel
def _settle(indptr: Offsets, mirror: Indices, odds: Floats) -> Floats:
    """Left accounts and right ones take turns, since each type's numbers are one run."""
    free, utility = np.ones(len(odds)), np.empty(len(odds))
    for _ in range(_SWEEPS):
        for account in range(len(indptr) - 1):
            start, end = np.uint64(indptr[account]), np.uint64(indptr[account + 1])
            total = 0.0
            for entry in range(start, end):
                utility[entry] = odds[entry] * free[np.uint32(mirror[entry])]
                total += utility[entry]
            for entry in range(start, end):
                free[entry] = 1 / (1 + max(total - utility[entry], 0.0))
    return free


@kernel
def _respond(
    indptr: Offsets, mirror: Offsets, utility: Floats, free: Floats, features: np.ndarray
) -> np.ndarray:
    """`_settle`, differentiated at its fixed point."""
    width = features.shape[1]
    slopes, total = features.copy(), np.empty(width)
    for _ in range(_SLOPE_SWEEPS):
        for account in range(len(indptr) - 1):
            total[:] = 0
            for entry in range(indptr[account], indptr[account + 1]):
                for at in range(width):
                    total[at] += utility[entry] * slopes[entry, at]
            for entry in range(indptr[account], indptr[account + 1]):
                for at in range(width):
                    others = total[at] - utility[entry] * slopes[entry, at]
                    slopes[mirror[entry], at] = features[entry, at] - free[entry] * others
    return slopes
