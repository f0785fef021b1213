"""Whether a score finds held-out links as an honest signal would, or as a copy of them does.

An honest signal, such as a shared town, also joins the *look-alikes*: the unlinked pairs that the
target's own links make likeliest. A relation made from the links joins the links alone. It may
even predict links that are *patternless*: ones that say nothing of each other.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.kernels.hashing import uniform
from lp_spark.measures.neighbours import ResourceAllocation
from lp_spark.measures.scorers.base import Scorer

Pairs = tuple[Indices, Indices]
Scores = Callable[[Indices, Indices], Floats]

_LINKS, _SOURCES, _ALIKE_PER_SOURCE, _SHUFFLES = 2_000, 500, 4, 4
_HUB = 1_000  # look-alikes are not sought through nodes with more links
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


class _Joined(NamedTuple):
    """How a score tells some pairs from unlinked ones, made by shuffling their targets."""

    scores: Floats
    lead: float
    error: float
    chance: float
    """The share of the shuffled pairs that have a score."""
    wins: float
    losses: float

    @staticmethod
    def of(view: GraphView, score: Scores, src: Indices, dst: Indices) -> "_Joined":
        if not len(src):
            return _Joined(np.empty(0), 0.0, 0.0, 0.0, 0.0, 0.0)
        sources = np.tile(src, _SHUFFLES + 1)
        targets = np.concatenate([np.roll(dst, 7 * turn) for turn in range(_SHUFFLES + 1)])
        scores = score(sources, targets).reshape(_SHUFFLES + 1, -1)
        is_open = (sources != targets) & ~view.undirected().contains(sources, targets)
        counted = is_open.reshape(scores.shape)[1:]
        signs = np.sign(scores[0] - scores[1:]) * counted
        leads = signs.mean(axis=0) / 2 / max(counted.mean(), 0.1)
        error = np.sqrt((leads.var() + 0.25 / len(leads)) / len(leads))
        chance = np.count_nonzero(scores[1:][counted]) / max(counted.sum(), 1)
        return _Joined(scores[0], leads.mean(), error, chance, np.sum(signs > 0), np.sum(signs < 0))

    @property
    def share(self) -> float:
        return float(np.mean(self.scores != 0)) if len(self.scores) else 0.0


class LeakEvidence(NamedTuple):
    """What a score says of the held-out links, and of their look-alikes."""

    held: _Joined
    near: _Joined

    @staticmethod
    def of(view: GraphView, score: Scores, links: Pairs, alike: Pairs) -> "LeakEvidence":
        return LeakEvidence(_Joined.of(view, score, *links), _Joined.of(view, score, *alike))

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


def _likeness(view: GraphView) -> Scorer:
    return ResourceAllocation().scorer(replace(view, max_degree=_HUB))


def is_patternless(view: GraphView) -> bool:
    """Whether shared neighbours find a few more hidden links no better than chance."""
    links = view.adjacency()
    src, dst = (
        end[: len(links.indices) // 10] for end in sample_of(view, links.sources, links.indices)
    )
    own = _Joined.of(view, _likeness(view.without(src, dst)).pairs, src, dst)
    return own.lead < 3 * own.error or own.wins < 1.2 * own.losses


def sample_of(view: GraphView, src: Indices, dst: Indices) -> Pairs:
    """Up to `_LINKS` distinct pairs, in an order that depends only on their ids and the seed."""
    draws = uniform(view.pair_keys(src, dst), view.seed, "leaks")
    low = np.flatnonzero(draws * len(draws) < 4 * _LINKS)
    chosen = low[np.unique(draws[low], return_index=True)[1][:_LINKS]]
    return src[chosen], dst[chosen]


def look_alikes(view: GraphView, hidden: Adjacency, sources: Indices) -> Pairs:
    linked = np.flatnonzero(view.adjacency().degrees).astype(np.int32)
    spare = linked[np.argsort(uniform(view.nodes.keys[linked], view.seed, "leaks"))[:_SOURCES]]
    chosen = distinct(np.append(sources[np.isin(sources, linked)], spare)[:_SOURCES])
    both_ways = np.append(hidden.sources, hidden.indices), np.append(hidden.indices, hidden.sources)
    barred = view.undirected().unweighted().union(Adjacency.from_pairs(view.size, *both_ways))
    rows = _likeness(view).top(chosen, _ALIKE_PER_SOURCE, view.mask()._replace(known=barred))
    return sample_of(view, rows.src, rows.dst)
