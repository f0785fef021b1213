"""The classifier's training rows, from cross-validation.

Anchors only show accounts that have a partner, but networks overlap in part. So each hidden
account also appears as it would if its partner had never signed up, and the two versions are
weighted by an estimate of the share of accounts that have one.
"""

from typing import NamedTuple

import numpy as np

from lp_spark.alignment.competition import sigmoid
from lp_spark.alignment.cross_validation import AnchorFold, CrossValidation
from lp_spark.alignment.evidence import describe
from lp_spark.alignment.networks import Networks
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.hashing import uniform
from lp_spark.model.classifier import Sample

_LEAST_OVERLAP = 0.1
_HOPELESS = -4  # in log-odds
_LEAST_KEPT = 0.05
_ROW_WEIGHT = 30.0  # weakens the classifier's ridge, which is set for dozens of features


class _Rows(NamedTuple):
    features: np.ndarray
    label: Flags
    account: Indices
    draw: Floats
    confidence: Floats
    """By hidden account, its squared beliefs summed: 1 with one sure match, 0 with no idea."""


def training_sample(networks: Networks, validation: CrossValidation) -> tuple[Sample, list[float]]:
    """The rows, and the share of each network's unanchored accounts taken to have a partner."""
    samples, overlaps = [], []
    for of_network in (networks.is_left, networks.is_right):
        by_fold = [_versions(networks, fold, of_network) for fold in validation.folds]
        partnered, single, everyone = zip(*by_fold, strict=True)
        overlap = _overlap(
            np.concatenate([rows.confidence for rows in partnered]),
            np.concatenate([rows.confidence for rows in single]).mean(),
            float(np.mean(everyone)),
        )
        samples += [_sampled(rows, 1.0) for rows in partnered]
        samples += [_sampled(rows, 1 / overlap - 1) for rows in single]
        overlaps.append(overlap)
    return Sample.concatenate(samples), overlaps


def _versions(
    networks: Networks, fold: AnchorFold, of_network: Flags
) -> tuple[_Rows, _Rows, float]:
    """The hidden accounts with their partners and without, and all accounts' mean confidence."""
    view, candidates, competition = networks.view, fold.round.candidates, fold.competition
    asked, is_partner = fold.questions()
    accounts = candidates.account
    hidden, as_is = np.append(*fold.hidden), competition.log_odds[candidates.pair]

    def confidence(entries: Offsets, log_odds: Floats) -> Floats:
        return np.bincount(accounts[entries], sigmoid(log_odds) ** 2, view.size).astype(float)

    def rows(entries: Offsets, log_odds: Floats) -> _Rows:
        numbers = candidates.pair[entries]
        pairs = fold.round.pairs.where(numbers)
        return _Rows(
            describe(networks, pairs, log_odds, competition.affinity[numbers]),
            is_partner[entries],
            accounts[entries],
            uniform(view.pair_keys(*pairs), view.seed, "alignment negatives"),
            confidence(entries, log_odds)[hidden[of_network[hidden]]],
        )

    own = np.flatnonzero(asked & of_network[accounts])
    wrong = own[~is_partner[own]]
    utility = competition.utility(wrong)
    others = np.bincount(accounts[wrong], np.exp(utility))[accounts[wrong]] - np.exp(utility)
    everyone = confidence(np.arange(len(accounts)), as_is)[of_network & fold.feedback.free]
    return (
        rows(own, as_is[own]),
        rows(wrong, utility - np.log1p(np.maximum(others, 0))),
        everyone.mean(),
    )


def _overlap(partnered: Floats, single: float, everyone: float) -> float:
    """The mix of the two versions that is as sure as all accounts are, short of sampling noise."""
    shortfall, noise = partnered.mean() - everyone, partnered.var() / len(partnered)
    if shortfall <= np.sqrt(noise) or partnered.mean() <= single:
        return 1.0
    return max(1 - (shortfall - noise / shortfall) / (partnered.mean() - single), _LEAST_OVERLAP)


def _sampled(rows: _Rows, weight: float) -> Sample:
    """Most negatives are hopeless, and a few of those stand for the rest."""
    belief = rows.features[:, 0]
    kept = np.exp(np.clip(belief - _HOPELESS, np.log(_LEAST_KEPT), 0))
    count = len(kept)
    sample = Sample(
        features=rows.features,
        label=rows.label,
        weight=np.full(count, _ROW_WEIGHT * weight),
        kept=kept,
        group=rows.account,
        held_out=np.zeros(count, np.bool_),
    )
    return sample[(rows.label | (rows.draw < kept)) & (weight > 0)]
