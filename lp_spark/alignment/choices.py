"""A conditional logit: the weights under which hidden accounts best choose their partners."""

from typing import NamedTuple

import numpy as np

from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.model.newton import minimise

_PULL_TO_START, _PULL_TO_LAST = 5.0, 1.0


class Choices(NamedTuple):
    """Hidden accounts' candidates, account by account, with utility as a linear function."""

    slopes: np.ndarray
    offset: Floats
    account: Indices
    is_partner: Flags


def improved_weights(last: Floats, start: Floats, by_fold: list[Choices]) -> Floats:
    """An account whose partner is no candidate should choose none, which has a utility of 0."""
    slopes, offset, account, is_partner = map(np.concatenate, zip(*by_fold, strict=True))
    if not len(account):
        return last
    is_first = np.diff(account, prepend=-1) != 0
    firsts, chooser = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    pull = _PULL_TO_START + _PULL_TO_LAST
    centre = (_PULL_TO_START * start + _PULL_TO_LAST * last) / pull
    centre[0] = last[0]  # the constant is the data's to decide
    ridge = np.append(_PULL_TO_LAST, np.full(len(last) - 1, pull))

    def log_totals(utility: Floats) -> Floats:
        top = np.maximum(np.maximum.reduceat(utility, firsts), 0)
        return top + np.log(np.add.reduceat(np.exp(utility - top[chooser]), firsts) + np.exp(-top))

    def loss(weights: Floats) -> float:
        utility = slopes @ weights + offset
        misfit = log_totals(utility).sum() - utility[is_partner].sum()
        return misfit + ridge @ (weights - centre) ** 2 / 2

    def derivatives(weights: Floats) -> tuple[Floats, Floats]:
        utility = slopes @ weights + offset
        chance = np.exp(utility - log_totals(utility)[chooser])
        weighted = slopes * chance[:, None]
        expected = np.add.reduceat(weighted, firsts)
        gradient = slopes.T @ (chance - is_partner) + ridge * (weights - centre)
        return gradient, slopes.T @ weighted - expected.T @ expected + np.diag(ridge)

    return minimise(loss, derivatives, last, most_steps=12, tolerance=0.05)
