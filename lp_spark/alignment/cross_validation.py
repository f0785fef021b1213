"""Learning how to weigh the evidence, by aligning with some of the anchors hidden.

A hidden anchor stays hidden through every round, so nothing in its features comes from itself,
not even by way of the matches that it would have helped its neighbours to.
"""

import math
from dataclasses import dataclass

import numpy as np

from lp_spark.alignment.candidates import Pairs
from lp_spark.alignment.choices import Choices, improved_weights
from lp_spark.alignment.competition import Competition
from lp_spark.alignment.evidence import starting_weights
from lp_spark.alignment.feedback import MOST_ROUNDS, Feedback, Round
from lp_spark.alignment.networks import Networks
from lp_spark.kernels.compiled import Flags, Floats
from lp_spark.kernels.hashing import salted

LEAST_ANCHORS = 20
"""With fewer there is too little to learn from."""

_FOLDS = 5
_LEAST_HIDDEN, _ENOUGH_HIDDEN, _MOST_HIDDEN = 60, 600, 2_000
_LINKS_IN_ALL_FOLDS = 1_200_000


class AnchorFold:
    """One alignment in which the `hidden` anchors are not known."""

    round: Round
    competition: Competition

    def __init__(self, networks: Networks, anchors: Pairs, hide: Flags) -> None:
        self.hidden = anchors.where(hide)
        self.feedback = Feedback(networks, anchors.where(~hide))
        self._partner = np.full(networks.view.size, -1)
        self._partner[np.append(*self.hidden)] = np.append(*self.hidden[::-1])

    def questions(self) -> tuple[Flags, Flags]:
        """By entry: whether it is a candidate of a hidden account, and whether its partner."""
        partner = self._partner[self.round.candidates.account]
        return partner >= 0, partner == self.round.candidates.other


@dataclass(frozen=True)
class CrossValidation:
    weights: list[Floats]
    """One set for each round."""
    folds: list[AnchorFold]
    """As they stand after the last round."""


def cross_validate(networks: Networks, anchors: Pairs) -> CrossValidation:
    folds = [AnchorFold(networks, anchors, hide) for hide in _hidden_anchors(networks, anchors)]
    start = weights = starting_weights(networks)
    by_round: list[Floats] = []
    while len(by_round) < MOST_ROUNDS and not all(fold.feedback.settled for fold in folds):
        for fold in folds:
            fold.round = fold.feedback.next_round()
        for _ in range(1 if by_round else 2):  # the first round starts far from its best weights
            weights = improved_weights(weights, start, [_choices(fold, weights) for fold in folds])
        for fold in folds:
            fold.competition = fold.round.compete(weights)
            fold.feedback.believe(fold.round.pairs, fold.competition)
        by_round.append(weights)
    return CrossValidation(by_round, folds)


def _hidden_anchors(networks: Networks, anchors: Pairs) -> list[Flags]:
    """A fifth at a time, in as many folds as it takes to hide enough and the links allow."""
    view = networks.view
    place = np.argsort(np.argsort(salted(view.pair_keys(*anchors), view.seed, "hidden anchors")))
    each = min(anchors.total // _FOLDS, _MOST_HIDDEN)
    links = int(networks.degrees.sum())
    wanted = min(round(_ENOUGH_HIDDEN / each), _LINKS_IN_ALL_FOLDS // links)
    count = min(max(wanted, math.ceil(_LEAST_HIDDEN / each)), _FOLDS)
    return [place // each == fold for fold in range(count)]


def _choices(fold: AnchorFold, weights: Floats) -> Choices:
    competition = fold.round.compete(weights)
    asked, is_partner = fold.questions()
    slopes = competition.utility_slopes(fold.round.features, asked).astype(float)
    offset = competition.utility(np.flatnonzero(asked)) - slopes @ weights
    return Choices(slopes, offset, fold.round.candidates.account[asked], is_partner[asked])
