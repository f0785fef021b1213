"""Learning how to weigh the evidence, by aligning with some of the anchors hidden.

A hidden anchor stays hidden through every round, so nothing in its features comes from itself,
not even by way of the matches that it would have helped its neighbours to.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.compiled import Flags, Floats, Indices
from lp_spark.graph.hashing import salted
from lp_spark.learn.alignment.candidates import Pairs
from lp_spark.learn.alignment.competition import Competition
from lp_spark.learn.alignment.evidence import starting_weights
from lp_spark.learn.alignment.feedback import MOST_ROUNDS, Feedback, Round
from lp_spark.learn.alignment.networks import Networks

LEAST_ANCHORS = 20
"""With fewer there is too little to learn from."""

_FOLDS = 5
_LEAST_HIDDEN, _ENOUGH_HIDDEN, _MOST_HIDDEN = 60, 600, 2_000
_LINKS_IN_ALL_FOLDS = 1_200_000
_PULL_TO_START, _PULL_TO_LAST = 5.0, 1.0
_NEWTON_STEPS = 12


class Fold:
    """One alignment in which the `hidden` anchors are not known."""

    round: Round
    competition: Competition

    def __init__(self, networks: Networks, anchors: Pairs, hide: Flags) -> None:
        self.hidden = anchors.where(hide)
        self.feedback = Feedback(networks, anchors.where(~hide))
        self._partner = np.full(networks.view.size, -1)
        self._partner[np.append(*self.hidden)] = np.append(*self.hidden[::-1])

    def questions(self) -> tuple[Flags, Flags]:
        """By entry: whether it is a candidate of a hidden account, and whether the right one."""
        partner = self._partner[self.round.rivals.account]
        return partner >= 0, partner == self.round.rivals.other


@dataclass(frozen=True)
class Rehearsal:
    weights: list[Floats]
    """One set for each round."""
    folds: list[Fold]
    """As they stand after the last round."""


class _Choices(NamedTuple):
    """Hidden accounts' candidates, account by account, with appeal as a linear function."""

    slopes: np.ndarray
    offset: Floats
    account: Indices
    right: Flags


def rehearse(networks: Networks, anchors: Pairs) -> Rehearsal:
    folds = [Fold(networks, anchors, hide) for hide in _hidden_anchors(networks, anchors)]
    start = weights = starting_weights(networks)
    by_round: list[Floats] = []
    while len(by_round) < MOST_ROUNDS and not all(fold.feedback.settled for fold in folds):
        for fold in folds:
            fold.round = fold.feedback.next_round()
        for _ in range(1 if by_round else 2):
            weights = _improved(weights, start, [_choices(fold, weights) for fold in folds])
        for fold in folds:
            fold.competition = fold.round.compete(weights)
            fold.feedback.believe(fold.round.pairs, fold.competition)
        by_round.append(weights)
    return Rehearsal(by_round, folds)


def _hidden_anchors(networks: Networks, anchors: Pairs) -> list[Flags]:
    """A fifth at a time, in as many folds as it takes to hide enough and the links allow."""
    view = networks.view
    place = np.argsort(np.argsort(salted(view.pair_keys(*anchors), view.seed, "hidden anchors")))
    each = min(anchors.total // _FOLDS, _MOST_HIDDEN)
    links = int(networks.degrees.sum())
    wanted = min(round(_ENOUGH_HIDDEN / each), _LINKS_IN_ALL_FOLDS // links)
    count = min(max(wanted, math.ceil(_LEAST_HIDDEN / each)), _FOLDS)
    return [place // each == fold for fold in range(count)]


def _choices(fold: Fold, weights: Floats) -> _Choices:
    competition, (asked, right) = fold.round.compete(weights), fold.questions()
    slopes = competition.appeal_slopes(fold.round.features, asked).astype(float)
    offset = competition.appeal(np.flatnonzero(asked)) - slopes @ weights
    return _Choices(slopes, offset, fold.round.rivals.account[asked], right[asked])


def _improved(last: Floats, start: Floats, by_fold: list[_Choices]) -> Floats:
    """The weights under which each hidden account most likely chooses its partner.

    It is a conditional logit. An account whose partner is no candidate should choose none.
    """
    slopes, offset, account, right = (np.concatenate(each) for each in zip(*by_fold, strict=True))
    if not len(account):
        return last
    is_first = np.diff(account, prepend=-1) != 0
    firsts, chooser = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    pull = _PULL_TO_START + _PULL_TO_LAST
    centre = (_PULL_TO_START * start + _PULL_TO_LAST * last) / pull
    centre[0] = last[0]  # the constant is the data's to decide
    ridge = np.append(_PULL_TO_LAST, np.full(len(last) - 1, pull))

    def misfit(weights: Floats) -> tuple[float, Floats]:
        appeal = slopes @ weights + offset
        top = np.maximum(np.maximum.reduceat(appeal, firsts), 0)
        log_total = top + np.log(
            np.add.reduceat(np.exp(appeal - top[chooser]), firsts) + np.exp(-top)
        )
        loss = log_total.sum() - appeal[right].sum() + ridge @ (weights - centre) ** 2 / 2
        return loss, np.exp(appeal - log_total[chooser])

    weights, (loss, chance) = last, misfit(last)
    for _ in range(_NEWTON_STEPS):
        weighted = slopes * chance[:, None]
        expected = np.add.reduceat(weighted, firsts)
        curvature = slopes.T @ weighted - expected.T @ expected + np.diag(ridge)
        gradient = slopes.T @ (chance - right) + ridge * (weights - centre)
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 0.05:
            break
        while (reached := misfit(weights - step))[0] > loss:
            step /= 2
        weights, (loss, chance) = weights - step, reached
    return weights
