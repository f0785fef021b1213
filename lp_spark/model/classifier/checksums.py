"""Checksums of what a pipeline computes. They tell a saved pipeline from another model's."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from lp_spark.model.classifier.margins import Ensemble
from lp_spark.model.classifier.predictor import Predictor


def checksum(predictor: Predictor) -> str:
    """In single precision, since machines differ in the last bit of a logarithm."""
    numbers = _numbers((predictor.scaling, predictor.classifier))
    return _digest(np.asarray(each, np.float32) for each in numbers)


def checksum_before_format_3(predictor: Predictor, depth: int) -> str:
    """It laid trees out as complete ones of one depth, with node i above 2i + 1 and 2i + 2."""
    model = predictor.classifier
    assert isinstance(model, Ensemble)
    trees, nodes = model.trees, model.trees.roots[:, None].astype(np.int64)
    is_used = np.ones(nodes.shape, np.bool_)
    features, thresholds = [np.empty((len(nodes), 0))], [np.empty((len(nodes), 0))]
    for _ in range(depth):
        features.append(trees.feature[nodes])
        thresholds.append(trees.threshold[nodes])
        left, splits = trees.left[nodes], trees.left[nodes] != nodes
        nodes = np.stack([left, left + splits], axis=2).reshape(len(nodes), 2 * nodes.shape[1])
        is_used = np.stack([is_used, is_used & splits], axis=2).reshape(nodes.shape)
    leaves = np.where(is_used, trees.value[nodes], 0.0)
    linear = *predictor.scaling, model.coefficients, np.array(model.intercept)
    return _digest([*linear, np.hstack(features), np.hstack(thresholds), leaves])


def _numbers(value: Any) -> Iterator[Any]:
    if is_dataclass(value):
        value = tuple(getattr(value, each.name) for each in fields(value))
    if isinstance(value, tuple):
        yield from (number for each in value for number in _numbers(each))
    else:
        yield value


def _digest(parts: Iterable[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(part.astype("<f8").tobytes() for part in parts)).hexdigest()
