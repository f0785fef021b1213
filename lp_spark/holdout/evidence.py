"""Whether a score finds held-out links as an honest signal would, or as a copy of them does.

An honest signal, such as a shared town, also joins the *look-alikes*: the unlinked pairs that the
target's own links make likeliest. A relation made from the links joins the links alone. It may
even predict links that are *patternless*: ones that say nothing of each other.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lp_spark.engine.sharded.stages import Job
from lp_spark.holdout.negatives import is_unlinked
from lp_spark.holdout.sampling import passing
from lp_spark.kernels.compiled import Flags, Floats, Indices

Scores = Callable[[Indices, Indices], Floats]

LINKS, _SHUFFLES = 2_000, 4
# A lead is an AUC less one half. It counts from these sizes, and these many standard errors.
_LEAST_LEAD, _SURE, _LARGE_LEAD, _SURE_IF_LARGE = 0.005, 4.0, 0.05, 3.4


class Lead(NamedTuple):
    """An AUC less one half, and its standard error if the values said nothing."""

    size: float
    error: float

    @staticmethod
    def of(values: Floats, is_positive: Flags, groups: np.ndarray | None = None) -> "Lead":
        """Only values of one group are compared."""
        groups = np.zeros(len(values)) if groups is None else groups
        group = np.unique(groups, return_inverse=True)[1]
        keys = group << 32 | np.unique(values, return_inverse=True)[1]
        negatives, own = np.sort(keys[~is_positive]), keys[is_positive]
        first, last = (
            np.searchsorted(negatives, (group[is_positive] + end) << 32) for end in (0, 1)
        )
        below = (np.searchsorted(negatives, own) + np.searchsorted(negatives, own, "right")) / 2
        if not (pairs := (last - first).sum()):
            return Lead(0.0, np.inf)
        variance = ((last - first) * (np.bincount(group)[group[is_positive]] + 1.0)).sum() / 12
        return Lead((below - first).sum() / pairs - 0.5, np.sqrt(variance) / pairs)

    def reaches(self, least: float) -> bool:
        return abs(self.size) >= max(least, _SURE * self.error)


class Shuffled(NamedTuple):
    """Some pairs, and then their sources again with the targets shuffled, several times."""

    src: Indices
    dst: Indices
    is_open: Flags
    """For each shuffle and pair, whether it is two nodes without a link."""

    @staticmethod
    def of(job: Job, src: Indices, dst: Indices) -> "Shuffled":
        sources = np.tile(src, _SHUFFLES + 1)
        targets = np.concatenate([np.roll(dst, 7 * turn) for turn in range(_SHUFFLES + 1)])
        is_open = (sources != targets) & passing(job, sources, targets, is_unlinked)
        return Shuffled(sources, targets, is_open.reshape(_SHUFFLES + 1, -1)[1:])


class Joined(NamedTuple):
    """How a score tells some pairs from the unlinked ones among their shuffles."""

    scores: Floats
    lead: float
    error: float
    chance: float
    """The share of the shuffled pairs that have a score."""
    wins: float
    losses: float

    @staticmethod
    def of(pairs: Shuffled, scores: Floats) -> "Joined":
        if not len(scores):
            return Joined(np.empty(0), 0.0, 0.0, 0.0, 0.0, 0.0)
        scores, counted = scores.reshape(_SHUFFLES + 1, -1), pairs.is_open
        signs = np.sign(scores[0] - scores[1:]) * counted
        leads = signs.mean(axis=0) / 2 / max(counted.mean(), 0.1)
        error = np.sqrt((leads.var() + 0.25 / len(leads)) / len(leads))
        chance = np.count_nonzero(scores[1:][counted]) / max(int(counted.sum()), 1)
        return Joined(scores[0], leads.mean(), error, chance, np.sum(signs > 0), np.sum(signs < 0))

    @property
    def share(self) -> float:
        return float(np.mean(self.scores != 0)) if len(self.scores) else 0.0


class LeakEvidence(NamedTuple):
    """What a score says of the held-out links, and of their look-alikes."""

    held: Joined
    near: Joined

    @staticmethod
    def of(score: Scores, links: Shuffled, alike: Shuffled) -> "LeakEvidence":
        scores = score(np.append(links.src, alike.src), np.append(links.dst, alike.dst))
        return LeakEvidence(*map(Joined.of, (links, alike), np.split(scores, [len(links.src)])))

    @property
    def is_large(self) -> bool:
        """Either way: a gap that only hidden links leave gives them away too."""
        return abs(self.held.lead) >= max(_LARGE_LEAD, _SURE_IF_LARGE * self.held.error)

    @property
    def is_real(self) -> bool:
        held = self.held
        return held.lead > 0 and (
            self.is_large or held.lead >= max(_LEAST_LEAD, _SURE * held.error)
        )

    @property
    def singles_out_links(self) -> bool:
        held, near = self
        missed, missed_near = (len(held.scores) * (1 - each.share) for each in self)
        misses_none = missed + 1 < missed_near / 8 and near.share < 0.95
        return near.share < held.share / 3 or misses_none or self._lead_over_look_alikes > 0.35

    @property
    def holds_for_look_alikes(self) -> bool:
        held, near = self
        is_as_strong = abs(near.lead) >= abs(held.lead) / 2 + near.error
        return is_as_strong or near.lead >= _SURE * near.error > 0

    @property
    def _lead_over_look_alikes(self) -> float:
        scores = np.append(self.held.scores, self.near.scores)
        return Lead.of(scores, np.arange(len(scores)) < len(self.held.scores)).size

    def __str__(self) -> str:
        held, near = self
        return (
            f"it joins {held.share:.1%} of them, {held.chance:.1%} of random pairs and "
            f"{near.share:.1%} of the unlinked pairs that look most like links, for an AUC of "
            f"{0.5 + held.lead:.2f}."
        )
