"""Feedback rounds: beliefs about who matches whom are the next round's evidence."""

from dataclasses import dataclass

import numpy as np

from lp_spark.alignment.candidates import CandidateMatches, Pairs, propose
from lp_spark.alignment.competition import Competition, sigmoid
from lp_spark.alignment.evidence import Evidence
from lp_spark.alignment.networks import Networks
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats

MOST_ROUNDS = 15
_LEAST_BELIEF = 0.015
_INERTIA = 0.2
_SETTLED, _MOVED_ENOUGH = 0.05, 0.5  # as shares of all belief


@dataclass(frozen=True)
class Round:
    """The candidates of one round, and their features."""

    pairs: Pairs
    candidates: CandidateMatches
    features: np.ndarray

    def compete(self, weights: Floats) -> Competition:
        return Competition.among(self.candidates, self.features @ weights.astype(np.float32))


class Feedback:
    """Beliefs that spread outward from the `known` anchors. It sees no other anchor."""

    def __init__(self, networks: Networks, known: Pairs) -> None:
        self._networks = networks
        self.settled, self._moved_since_search = False, np.inf
        size = networks.view.size
        self.free = np.ones(size, np.bool_)
        self.free[np.append(*known)] = False
        self._evidence = Evidence(networks, known)
        self._beliefs = Adjacency.empty(size).to_scipy()
        self._anchors = known.both_ways(size, np.ones(known.total)).to_scipy()
        self._by_values = []
        if networks.values:
            self._by_values.append(
                propose(networks, networks.values, networks.same_values, self.free)
            )

    def next_round(self) -> Round:
        networks, beliefs = self._networks, self._beliefs
        matches = Adjacency.from_scipy(self._anchors + beliefs + beliefs.T)
        # Searching is most of a round's work, and finds little new until the beliefs have moved.
        if self._moved_since_search > _MOVED_ENOUGH:
            by_neighbours = propose(networks, networks.neighbours, matches, self.free)
            pairs = Pairs.union(by_neighbours, Pairs(*beliefs.nonzero()), *self._by_values)
            self._candidates = pairs, CandidateMatches.of(pairs, networks.view.size)
            self._moved_since_search = 0.0
        return Round(*self._candidates, self._evidence.features(matches, *self._candidates))

    def believe(self, pairs: Pairs, competition: Competition) -> None:
        latest = sigmoid(competition.log_odds)
        likely, size = latest > _LEAST_BELIEF / 5, self._networks.view.size
        beliefs = Adjacency.from_pairs(size, *pairs.where(likely), latest[likely]).to_scipy()
        if self._beliefs.nnz:
            beliefs = (1 - _INERTIA) * beliefs + _INERTIA * self._beliefs
        beliefs.data[beliefs.data < _LEAST_BELIEF] = 0
        beliefs.eliminate_zeros()
        moved = abs(beliefs - self._beliefs).sum() / max(beliefs.sum(), 1)
        self._beliefs = beliefs
        just_searched = self._moved_since_search == 0
        self.settled = just_searched and moved <= _SETTLED
        # Beliefs that have come to rest get one more search, which may unsettle them.
        self._moved_since_search += moved if moved > _SETTLED else np.inf
