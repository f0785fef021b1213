"""Choosing the meta paths that help, by forward selection on links that were hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lp_spark.graph.schema import Schema
from lp_spark.model.classifier import Sample
from lp_spark.model.classifier.logistic import fit_logistic, log_loss
from lp_spark.model.features.routes import Route, beginnings, relation_of, relations_in

_MOST_PATHS = 8
_MOST_STEPS = 18  # each costs a bounded walk per source
_TOO_FEW_LINKS = 100
_RIDGE = 3.0
# A path of noise gains about 3 in log-likelihood, and rarely over 10.
_LEAST_GAIN, _LEAST_GAIN_PER_LINK = 11.0, 0.002

Blocks = Mapping[Route, np.ndarray]
"""The standardised features of each path."""


def useful_paths(
    schema: Schema, sample: Sample, names: Sequence[str], tried: Sequence[Route]
) -> list[Route]:
    """Those of `tried` that explain what the other features do not, best first."""
    if sample.rarer_label_count < _TOO_FEW_LINKS:  # nothing can be told apart
        return list(tried[: _MOST_PATHS // 2])
    features = sample.features.astype(float)
    features = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-6)
    group = np.array([name.partition(": ")[0] for name in names])
    blocks = {route: features[:, group == "/".join(route)] for route in tried}
    # The blend holds every path that is being tried, and would hide their gains.
    others = ~np.isin(group, ["all paths", *map("/".join, tried)])
    fit = _Fit.of(features[:, others], sample)

    useless = _useless_anchors(schema, fit, blocks)
    blocks = {route: block for route, block in blocks.items() if not useless & relations_in(route)}
    chosen: list[Route] = []
    while len(chosen) < _MOST_PATHS:
        affordable = {
            route: block
            for route, block in blocks.items()
            if route not in chosen and len(beginnings([*chosen, route])) <= _MOST_STEPS
        }
        if not (affordable and (addition := fit.best_addition(affordable))):
            break
        route, fit = addition
        chosen.append(route)
    return chosen


def _useless_anchors(schema: Schema, fit: "_Fit", blocks: Blocks) -> set[str]:
    """The anchor relations whose other network does not help by itself.

    A path that also follows this network's links gains from those, even across pure noise. So
    only the paths that keep to the other network can show that it knows anything.
    """
    useless = set()
    for anchor in (name for name, relation in schema.relations.items() if relation.anchor):
        abroad = {
            route: block
            for route, block in blocks.items()
            if _stays_across(route, anchor) and schema.target.name not in relations_in(route)
        }
        if abroad and not fit.best_addition(abroad):
            useless.add(anchor)
    return useless


def _stays_across(route: Route, anchor: str) -> bool:
    """Whether it crosses at its first step, and comes back no sooner than at its last."""
    return relation_of(route[0]) == anchor and anchor not in relations_in(route[1:-1])


@dataclass(frozen=True)
class _Fit:
    """A logistic model of the sample. The first column of `design` is constant."""

    sample: Sample
    design: np.ndarray
    coefficients: np.ndarray

    @staticmethod
    def of(features: np.ndarray, sample: Sample) -> "_Fit":
        constant = _Fit(sample, np.ones((len(sample), 1)), np.array([-sample.offset.mean()]))
        return constant._refitted_with(features)

    @property
    def loss(self) -> float:
        return log_loss(self.design @ self.coefficients, self.sample)

    def best_addition(self, blocks: Blocks) -> "tuple[Route, _Fit] | None":
        """The most promising path and the fit with it, if it gains more than noise would."""
        route = self._most_promising(blocks)
        wider = self._refitted_with(blocks[route])
        least_gain = _LEAST_GAIN + _LEAST_GAIN_PER_LINK * self.sample.rarer_label_count
        return (route, wider) if self.loss - wider.loss >= least_gain else None

    def _refitted_with(self, features: np.ndarray) -> "_Fit":
        design = np.column_stack([self.design, features])
        start = np.append(self.coefficients, np.zeros(features.shape[1]))
        ridge = np.append(1e-3, np.full(len(start) - 1, _RIDGE))
        prior = np.zeros(len(start))
        return _Fit(self.sample, design, fit_logistic(design, self.sample, ridge, prior, start))

    def _most_promising(self, blocks: Blocks) -> Route:
        """By the score test: the gain of one Newton step, the fitted features free to adjust."""
        sample, design = self.sample, self.design
        chance = expit(design @ self.coefficients + sample.offset)
        residual = sample.weight * (sample.label - chance)
        curvature = (sample.weight * (chance * (1 - chance) + 1e-3))[:, None]
        weighted = design * curvature
        inverse = np.linalg.inv(weighted.T @ design + _RIDGE * np.eye(design.shape[1]))

        def gain(route: Route) -> float:
            block = blocks[route]
            shared, slope = weighted.T @ block, block.T @ residual
            own = block.T @ (block * curvature) - shared.T @ inverse @ shared
            return float(slope @ np.linalg.solve(own + _RIDGE * np.eye(len(slope)), slope))

        return max(blocks, key=gain)
