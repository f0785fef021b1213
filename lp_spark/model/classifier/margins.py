"""What each kind of MLlib classifier computes, as plain arrays. Higher means likelier."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit

from lp_spark.kernels.compiled import Floats, kernel

_BLOCK = 64  # rows that descend a tree together, so that their loads overlap
_SUREST_VOTE = 1e-4  # a forest's unanimous vote must still give finite log-odds


class Scaling(NamedTuple):
    """Which of the features a classifier sees, and how they were scaled for it."""

    columns: np.ndarray
    mean: Floats
    scale: Floats

    def __call__(self, features: np.ndarray) -> Floats:
        return (features[:, self.columns] - self.mean) * self.scale


class Margin(Protocol):
    def __call__(self, features: np.ndarray, scaling: Scaling) -> Floats: ...


class Trees(NamedTuple):
    """All their nodes. A node's children are `left` and the next. A leaf is its own left child."""

    roots: np.ndarray
    depths: np.ndarray
    feature: np.ndarray
    threshold: Floats
    left: np.ndarray
    value: Floats


NO_TREES = Trees(*(np.empty(0, kind) for kind in "IIIdId"))


@dataclass(frozen=True)
class Ensemble:
    """A linear score, plus trees that see the features and that score."""

    coefficients: Floats
    intercept: float = 0.0
    trees: Trees = NO_TREES
    votes: bool = False
    """The trees add up to a share of votes, not to log-odds."""

    def __call__(self, features: np.ndarray, scaling: Scaling) -> Floats:
        by_feature = np.ascontiguousarray(features.T, dtype=np.float32)
        total = _score(by_feature, scaling, self.coefficients, self.intercept, self.trees)
        return logit(np.clip(total, _SUREST_VOTE, 1 - _SUREST_VOTE)) if self.votes else total


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron, from its flat weights."""

    layers: tuple[int, ...]
    weights: Floats

    def __call__(self, features: np.ndarray, scaling: Scaling) -> Floats:
        values, rest = scaling(features), self.weights
        for at, (inputs, outputs) in enumerate(zip(self.layers, self.layers[1:], strict=False)):
            matrix, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
            values = (expit(values) if at else values) @ matrix.reshape(inputs, outputs) + bias
        return values[:, 1] - values[:, 0]


@dataclass(frozen=True)
class Quadratic:
    """A factorisation machine, or naive Bayes."""

    intercept: float
    linear: Floats
    squares: Floats
    factors: Floats
    is_binary: bool = False
    """It sees only whether each feature is above its mean."""

    def __call__(self, features: np.ndarray, scaling: Scaling) -> Floats:
        values = (scaling(features) > 0).astype(float) if self.is_binary else scaling(features)
        pairwise = np.square(values @ self.factors).sum(axis=1) / 2
        return self.intercept + values @ self.linear + np.square(values) @ self.squares + pairwise


@dataclass(frozen=True)
class Difference:
    """One model for each label, as `OneVsRest` fits them."""

    negative: Margin
    positive: Margin

    def __call__(self, features: np.ndarray, scaling: Scaling) -> Floats:
        return self.positive(features, scaling) - self.negative(features, scaling)


@kernel
def _score(
    features: np.ndarray, scaling: Scaling, coefficients: Floats, intercept: float, trees: Trees
) -> Floats:
    """`features` has a row for each feature."""
    (columns, mean, scale), (roots, depths, feature, threshold, left, value) = scaling, trees
    width, total = len(columns), np.empty(features.shape[1])
    inputs, at = np.zeros((width + 1, _BLOCK)), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(total), _BLOCK):
        own, linear = total[start : start + _BLOCK], inputs[width]
        linear[:] = intercept
        for column in range(width):
            given, scaled = features[columns[column], start : start + _BLOCK], inputs[column]
            centre, factor, coefficient = mean[column], scale[column], coefficients[column]
            for row in range(len(own)):
                scaled[row] = (given[row] - centre) * factor
            for row in range(len(own)):
                linear[row] += scaled[row] * coefficient
        for row in range(len(own)):
            own[row] = linear[row]
        for tree in range(len(roots)):
            at[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(_BLOCK):
                    node = at[row]
                    at[row] = left[node] + (inputs[feature[node], row] > threshold[node])
            for row in range(len(own)):
                own[row] += value[at[row]]
    return total
