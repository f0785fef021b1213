"""A fitted classifier as plain arrays, so that tasks score rows without the JVM."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from lp_spark.kernels.compiled import kernel
from lp_spark.model.classifier.logistic import calibrate
from lp_spark.model.classifier.sample import Sample

_BLOCK = 64  # rows that descend a tree together, so that their loads overlap
_SUREST_VOTE = 1e-4  # a forest's unanimous vote must still give finite log-odds


class Trees(NamedTuple):
    """Complete binary trees of one depth, a row each; node i has children 2i + 1 and 2i + 2."""

    feature: np.ndarray
    threshold: np.ndarray
    leaf: np.ndarray


@dataclass(frozen=True)
class Predictor:
    """A linear score of the standardised `columns`, plus trees that see them and that score."""

    columns: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    intercept: float
    trees: Trees
    votes: bool = False  # the trees add up to a share of votes, not to log-odds
    slope: float = 1.0
    shift: float = 0.0

    @staticmethod
    def of_one(column: int) -> "Predictor":
        """Its margin is that one feature."""
        no_trees = Trees(np.zeros((0, 0), np.uint32), np.zeros((0, 0)), np.zeros((0, 1)))
        return Predictor(
            columns=np.array([column], np.uint32),
            mean=np.zeros(1),
            scale=np.ones(1),
            coefficients=np.ones(1),
            intercept=0.0,
            trees=no_trees,
        )

    def calibrated(self, sample: Sample) -> "Predictor":
        slope, shift = calibrate(self.margin(sample.features), sample)
        return replace(self, slope=slope, shift=shift)

    def margin(self, features: np.ndarray) -> np.ndarray:
        """The MLlib pipeline's score, before calibration."""
        total = _score(
            np.ascontiguousarray(features, dtype=np.float32),
            self.columns,
            self.mean,
            self.scale,
            self.coefficients,
            self.intercept,
            self.trees,
        )
        return logit(np.clip(total, _SUREST_VOTE, 1 - _SUREST_VOTE)) if self.votes else total

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        return self.slope * self.margin(features) + self.shift

    def probability(self, features: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(features))


@kernel
def _score(
    features: np.ndarray,
    columns: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    coefficients: np.ndarray,
    intercept: float,
    trees: Trees,
) -> np.ndarray:
    split_feature, threshold, leaf = trees
    width, splits = len(columns), threshold.shape[1]
    total = np.empty(len(features))
    inputs = np.empty((_BLOCK, width + 1))
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(features), _BLOCK):
        count = min(_BLOCK, len(features) - start)
        for row in range(count):
            linear = intercept
            for column in range(width):
                value = (features[start + row, columns[column]] - mean[column]) * scale[column]
                inputs[row, column] = value
                linear += value * coefficients[column]
            inputs[row, width] = total[start + row] = linear
        for tree in range(len(leaf)):
            at[:] = 0
            first_of_level = 0
            while first_of_level < splits:
                for row in range(count):
                    node = at[row]
                    right = inputs[row, split_feature[tree, node]] > threshold[tree, node]
                    at[row] = 2 * node + 1 + right
                first_of_level = 2 * first_of_level + 1
            for row in range(count):
                total[start + row] += leaf[tree, at[row] - splits]
    return total
