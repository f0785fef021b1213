"""Choosing the meta paths that help, by forward selection on links that were hidden."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from lp_spark.learn.classifier import Sample
from lp_spark.learn.classifier.logistic import fit_logistic, log_loss
from lp_spark.learn.features.routes import Route, beginnings

PATHS_TRIED = 32

_MOST_PATHS = 8
_MOST_STEPS = 18  # each costs a bounded walk per source
_TOO_FEW_LINKS = 100
_RIDGE = 3.0
# A path of noise gains about 3 in log-likelihood, and rarely over 10.
_LEAST_GAIN, _LEAST_GAIN_PER_LINK = 11.0, 0.002


def useful_paths(sample: Sample, names: Sequence[str], tried: Sequence[Route]) -> list[Route]:
    """Those of `tried` that explain what the other features do not, best first."""
    links = min(sample.label.sum(), (~sample.label).sum())
    if links < _TOO_FEW_LINKS:  # nothing can be told apart, so the simplest are kept
        return list(tried[: _MOST_PATHS // 2])
    features = sample.features.astype(float)
    features = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-6)
    family = np.array([name.partition(": ")[0] for name in names])
    blocks = {route: features[:, family == "/".join(route)] for route in tried}
    # The blend holds every path that is being tried, and would hide their gains.
    others = ~np.isin(family, ["all paths", *map("/".join, tried)])
    design = np.column_stack([np.ones(len(sample)), features[:, others]])
    start = np.zeros(design.shape[1])
    start[0] = -sample.offset.mean()
    fit = _fit(design, sample, start)

    chosen: list[Route] = []
    while len(chosen) < _MOST_PATHS:
        affordable = {
            route: block
            for route, block in blocks.items()
            if route not in chosen and len(beginnings([*chosen, route])) <= _MOST_STEPS
        }
        if not affordable:
            break
        route = _most_promising(design, fit, sample, affordable)
        wider = np.column_stack([design, blocks[route]])
        refit = _fit(wider, sample, np.append(fit, np.zeros(blocks[route].shape[1])))
        gain = log_loss(design @ fit, sample) - log_loss(wider @ refit, sample)
        if gain < _LEAST_GAIN + _LEAST_GAIN_PER_LINK * links:
            break
        chosen.append(route)
        design, fit = wider, refit
    return chosen


def _fit(design: np.ndarray, sample: Sample, start: np.ndarray) -> np.ndarray:
    ridge = np.append(1e-3, np.full(len(start) - 1, _RIDGE))
    return fit_logistic(design, sample, ridge, np.zeros(len(start)), start)


def _most_promising(
    design: np.ndarray, fit: np.ndarray, sample: Sample, blocks: dict[Route, np.ndarray]
) -> Route:
    """By the score test: the gain of one Newton step, with the fitted features free to adjust."""
    chance = expit(design @ fit + sample.offset)
    residual = sample.weight * (sample.label - chance)
    curvature = (sample.weight * (chance * (1 - chance) + 1e-3))[:, None]
    weighted = design * curvature
    inverse = np.linalg.inv(weighted.T @ design + _RIDGE * np.eye(len(fit)))

    def gain(route: Route) -> float:
        block = blocks[route]
        shared, slope = weighted.T @ block, block.T @ residual
        own = block.T @ (block * curvature) - shared.T @ inverse @ shared
        return float(slope @ np.linalg.solve(own + _RIDGE * np.eye(len(slope)), slope))

    return max(blocks, key=gain)
