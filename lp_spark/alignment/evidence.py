"""Features of a pair of accounts: how well their neighbours and values agree.

Suppose that u and v are one person, and that a link of u's is repeated in v's network with
chance s. A neighbour i of u then multiplies the odds by 1 − s·m + s·Σ P(i, j) / q(v, j), over
the neighbours j of v. P is the belief that two accounts match, m is its sum for i, and q is the
chance of a link between strangers of those degrees. The log of the product splits into a
`cost` that every matched neighbour incurs and a `gain` from those that v has too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lp_spark.alignment.candidates import CandidateMatches, Pairs
from lp_spark.alignment.networks import Channel, Networks, Side
from lp_spark.kernels.adjacency import Adjacency, weight_at
from lp_spark.kernels.compiled import Floats, kernel

_MOST_REPEATED = 0.9
_SURE = 12.0  # log-odds past which belief propagation tells pairs apart no better

# Where the weights start, and stay without anchors to learn from: in the order of `_columns`.
# Neighbours are far from independent, so the likelihood ratio counts for half.
_LINK_WEIGHTS = (0.25, 0.25, 0.25, 0.25, 1.0, 1.0, 0.0, 0.0, -0.5, 0.0, 0.0)
_VALUE_WEIGHTS = (0.25, 0.25, 0.25, 0.25, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class _Agreement(NamedTuple):
    """Seen from one end of each pair."""

    gain: Floats
    cost: Floats
    shared: Floats
    matched: Floats
    """The neighbours that have a match at all, shared or not."""


class Evidence:
    def __init__(self, networks: Networks, known: Pairs) -> None:
        self._networks = networks
        size = networks.view.size
        anchors, candidates = (
            known.both_ways(size, np.ones(known.total)),
            CandidateMatches.of(known, size),
        )
        # By channel and end: s, the chance that a link is repeated, as the anchors show it.
        self._repeated = []
        for channel in networks.channels:
            by_end = self._agreements(channel, [0.0, 0.0], anchors, known, candidates)
            self._repeated.append([_share_repeated(seen) for seen in by_end])

    def features(
        self, matches: Adjacency, pairs: Pairs, candidates: CandidateMatches
    ) -> np.ndarray:
        """A row for each pair, given the beliefs in `matches`. The first column is constant."""
        channels, width = self._networks.channels, len(_LINK_WEIGHTS)
        features = np.ones((pairs.total, 1 + width * len(channels)), np.float32, order="F")
        for number, (channel, repeated) in enumerate(zip(channels, self._repeated, strict=True)):
            left, right = self._agreements(channel, repeated, matches, pairs, candidates)
            activity = _activity(channel.left)[pairs.left], _activity(channel.right)[pairs.right]
            for at, column in enumerate(_columns(left, right, *activity), 1 + width * number):
                features[:, at] = column
        return features

    def _agreements(
        self,
        channel: Channel,
        repeated: list[float],
        matches: Adjacency,
        pairs: Pairs,
        candidates: CandidateMatches,
    ) -> tuple[_Agreement, _Agreement]:
        if channel.of_values:
            matches = self._networks.same_values

        def seen_from(end: int, own: Side, other: Side) -> _Agreement:
            scarcity = 1 / np.maximum(other.outward.degrees, 1)
            by_entry, by_account = _agree(
                own.inward, other.inward, scarcity, matches, candidates, repeated[end]
            )
            gain, shared = by_entry[candidates.at_right if end else candidates.at_left].T
            cost, matched = by_account[pairs[end]].T
            return _Agreement(gain, cost, shared, matched)

        return channel.from_both_ends(seen_from)


def starting_weights(networks: Networks) -> Floats:
    accounts = max(networks.is_left.sum(), networks.is_right.sum())
    by_channel = (_VALUE_WEIGHTS if each.of_values else _LINK_WEIGHTS for each in networks.channels)
    return np.concatenate([[-np.log(accounts)], *by_channel])


def describe(networks: Networks, pairs: Pairs, log_odds: Floats, affinity: Floats) -> np.ndarray:
    """The classifier's inputs: the last belief, what competitors took, and how much is known."""
    known = np.log1p(networks.degrees)
    belief = np.where(log_odds > 0, _SURE * np.tanh(log_odds / _SURE), log_odds)
    rivalry = np.minimum(affinity - log_odds, _SURE)
    return np.column_stack([belief, rivalry, known[pairs.left] + known[pairs.right]])


def _share_repeated(seen: _Agreement) -> float:
    return min((seen.shared.sum() + 1) / (seen.matched.sum() + 2), _MOST_REPEATED)


def _columns(
    left: _Agreement, right: _Agreement, at_left: Floats, at_right: Floats
) -> Iterator[Floats]:
    yield from (left.gain, right.gain, left.cost, right.cost)
    # Neighbours who know each other repeat one piece of evidence, so it pays to grow slowly.
    yield np.sqrt((left.gain + right.gain) / 2)
    yield left.shared / np.sqrt((left.matched + 0.5) * (right.matched + 0.5))
    yield np.log1p(np.maximum(left.matched - left.shared, 0))
    yield np.log1p(np.maximum(right.matched - right.shared, 0))
    yield from ((at_left - at_right) ** 2, at_left, at_right)


def _activity(side: Side) -> Floats:
    """Log degrees as standard scores, so that a dense network compares with a sparse one."""
    logs = np.log1p(side.outward.degrees)
    active = logs[logs > 0]
    return (logs - active.mean()) / max(active.std(), 0.1) if len(active) else logs


@kernel
def _agree(
    own: Adjacency,
    other: Adjacency,
    scarcity: Floats,
    matches: Adjacency,
    candidates: CandidateMatches,
    repeated: float,
) -> tuple[np.ndarray, np.ndarray]:
    """(gain, shared) by entry of `candidates`, and (cost, matched) by account, for one network.

    It goes neighbour by neighbour: what i says of each account of the other network is worked out
    once, then read by the candidates of all who link to i. No pair's neighbours are intersected.
    """
    size, volume = len(scarcity), len(other.indices)
    by_entry = np.zeros((len(candidates.other), 2), np.float32)
    by_account = np.zeros((size, 2), np.float32)
    odds, says = np.ones(len(candidates.other)), np.zeros((size, 2), np.float32)
    for neighbour in range(size):
        first, last = matches.indptr[neighbour], matches.indptr[neighbour + 1]
        if first == last or own.indptr[neighbour] == own.indptr[neighbour + 1]:
            continue
        belief = 0.0
        for at in range(first, last):
            belief += weight_at(matches.weights, at)
        unrepeated = 1 - repeated * min(belief, 1.0)
        for at in range(first, last):
            match, chance = matches.indices[at], weight_at(matches.weights, at)
            start, end = other.indptr[match], other.indptr[match + 1]
            strength, rarity = chance * repeated / unrepeated, volume / max(end - start, 1)
            for link in range(start, end):
                account = np.uint32(other.indices[link])
                says[account, 0] += strength * (1 + rarity * scarcity[account])
                says[account, 1] += chance * weight_at(other.weights, link)
        for link in range(own.indptr[neighbour], own.indptr[neighbour + 1]):
            account, weight = own.indices[link], weight_at(own.weights, link)
            by_account[account, 0] += np.log(unrepeated)
            by_account[account, 1] += belief * weight**2
            low, high = (
                np.uint64(candidates.indptr[account]),
                np.uint64(candidates.indptr[account + 1]),
            )
            for entry in range(low, high):
                candidate = np.uint32(candidates.other[entry])
                odds[entry] *= 1 + says[candidate, 0]
                by_entry[entry, 1] += weight * says[candidate, 1]
                if odds[entry] > 1e200:  # a log per term would cost more than all the rest
                    by_entry[entry, 0] += np.log(odds[entry])
                    odds[entry] = 1.0
        for at in range(first, last):
            match = matches.indices[at]
            for link in range(other.indptr[match], other.indptr[match + 1]):
                says[other.indices[link], 0] = says[other.indices[link], 1] = 0
    for entry in range(len(odds)):
        if odds[entry] > 1:
            by_entry[entry, 0] += np.log(odds[entry])
    return by_entry, by_account
