"""Reads a fitted MLlib pipeline into a Predictor, through calls that Spark Connect has too."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from pyspark.ml import PipelineModel
from pyspark.ml.regression import RandomForestRegressionModel

from lp_spark.model.classifier.predictor import Predictor, Trees

_NODE = re.compile(r"If \(feature (\d+) <= (\S+)\)|Predict: (\S+)")


def read_pipeline(pipeline: PipelineModel) -> Predictor:
    stages: list[Any] = pipeline.stages
    scaler, slicer, *learners = stages
    columns = np.array(slicer.getIndices(), dtype=np.uint32)
    forests = [stage for stage in learners if isinstance(stage, RandomForestRegressionModel)]
    linear = next((stage for stage in learners if hasattr(stage, "coefficients")), None)
    deviation = scaler.std.toArray()[columns]
    return Predictor(
        columns=columns,
        mean=scaler.mean.toArray()[columns],
        scale=np.divide(1, deviation, out=np.zeros(len(columns)), where=deviation > 0),
        coefficients=linear.coefficients.toArray() if linear else np.zeros(len(columns)),
        intercept=float(linear.intercept) if linear else 0.0,
        trees=_read_forests(forests),
        votes=linear is None,
    )


def _read_forests(forests: list[RandomForestRegressionModel]) -> Trees:
    depth = max((forest.getMaxDepth() for forest in forests), default=0)
    texts = [forest.toDebugString.split("  Tree ")[1:] for forest in forests]
    count, splits = sum(map(len, texts)), 2**depth - 1
    trees = Trees(
        np.zeros((count, splits), np.uint32),
        np.full((count, splits), np.inf),
        np.zeros((count, splits + 1)),
    )

    def read(nodes: Iterator[re.Match], tree: int, node: int, share: float) -> None:
        feature, threshold, prediction = next(nodes).groups()
        if prediction is None:
            trees.feature[tree, node], trees.threshold[tree, node] = int(feature), float(threshold)
            read(nodes, tree, 2 * node + 1, share)
            read(nodes, tree, 2 * node + 2, share)
            return
        while node < splits:  # below an early leaf, infinite thresholds send every row left
            node = 2 * node + 1
        trees.leaf[tree, node - splits] = share * float(prediction)

    # A forest's prediction is the mean of its trees'.
    with_shares = [(text, 1 / len(forest)) for forest in texts for text in forest]
    for tree, (text, share) in enumerate(with_shares):
        read(_NODE.finditer(text), tree, 0, share)
    return trees
