"""Reads a fitted MLlib pipeline into a Predictor, through calls that Spark Connect has too."""

from typing import Any

import numpy as np
from pyspark.ml import PipelineModel
from pyspark.ml import classification as mllib
from pyspark.ml.feature import MinMaxScalerModel
from pyspark.ml.regression import RandomForestRegressionModel

from lp_spark.model.classifier.margins import (
    Difference,
    Ensemble,
    Margin,
    Network,
    Quadratic,
    Scaling,
)
from lp_spark.model.classifier.predictor import Predictor
from lp_spark.model.classifier.trees import Node, NodeSource, as_trees


def read_pipeline(pipeline: PipelineModel, nodes_of: NodeSource) -> Predictor:
    stages: list[Any] = pipeline.stages
    scaler, slicer, *learners = stages
    columns = np.array(slicer.getIndices(), dtype=np.uint32)
    if isinstance(scaler, MinMaxScalerModel):
        centre = scaler.originalMin.toArray()[columns]
        spread = scaler.originalMax.toArray()[columns] - centre
    else:
        centre, spread = scaler.mean.toArray()[columns], scaler.std.toArray()[columns]
    scale = np.divide(1, spread, out=np.zeros(len(columns)), where=spread > 0)
    if isinstance(learners[-1], RandomForestRegressionModel):
        margin = _forests(learners, len(columns), nodes_of)
    else:
        margin = _margin(learners[-1], learners[-1].uid, len(columns), nodes_of)
    return Predictor(Scaling(columns, centre, scale), margin)


def _forests(stages: list[Any], width: int, nodes_of: NodeSource) -> Margin:
    """Regression forests: alone, or as steps from a linear model. Each is the mean of its trees."""
    forests = [
        nodes_of(each, each.uid) for each in stages if isinstance(each, RandomForestRegressionModel)
    ]
    trees = as_trees(
        [(tree, 1 / len(forest)) for forest in forests for tree in forest], _prediction
    )
    if len(stages) == 1:
        return Ensemble(np.zeros(width), trees=trees, votes=True)
    return Ensemble(stages[0].coefficients.toArray(), float(stages[0].intercept), trees)


def _margin(model: Any, folder: str, width: int, nodes_of: NodeSource) -> Margin:
    none = np.zeros(width)
    match model:
        case mllib.OneVsRestModel():
            return Difference(
                *(
                    _margin(each, f"{folder}/model_{at}", width, nodes_of)
                    for at, each in enumerate(model.models)
                )
            )
        case mllib.GBTClassificationModel():  # its sum is half the log-odds
            weighted = zip(nodes_of(model, folder), 2 * np.array(model.treeWeights), strict=True)
            return Ensemble(none, trees=as_trees(list(weighted), _prediction))
        case mllib.RandomForestClassificationModel() | mllib.DecisionTreeClassificationModel():
            trees = nodes_of(model, folder)
            return Ensemble(
                none, trees=as_trees([(each, 1 / len(trees)) for each in trees], _share), votes=True
            )
        case mllib.MultilayerPerceptronClassificationModel():
            return Network(tuple(model.getLayers()), model.weights.toArray())
        case mllib.FMClassificationModel():
            factors = model.factors.toArray()
            return Quadratic(
                model.intercept,
                model.linear.toArray(),
                -np.square(factors).sum(axis=1) / 2,
                factors,
            )
        case mllib.NaiveBayesModel():
            return _naive_bayes(model)
        case mllib.LogisticRegressionModel() if model.getFamily().lower() == "multinomial":
            coefficients, intercepts = (
                model.coefficientMatrix.toArray(),
                model.interceptVector.toArray(),
            )
            return Ensemble(coefficients[1] - coefficients[0], float(intercepts[1] - intercepts[0]))
    return Ensemble(model.coefficients.toArray(), float(model.intercept))


def _naive_bayes(model: Any) -> Margin:
    kind, theta = model.getModelType(), model.theta.toArray()
    linear, squares, constant = theta, np.zeros_like(theta), np.zeros_like(theta)
    if kind == "bernoulli":
        constant = np.log1p(-np.exp(theta))
        linear = theta - constant
    elif kind == "gaussian":
        variance = model.sigma.toArray()
        linear, squares = theta / variance, -0.5 / variance
        constant = -0.5 * (theta**2 / variance + np.log(variance))
    priors = constant.sum(axis=1) + (0 if kind == "complement" else model.pi.toArray())
    no_factors = np.zeros((theta.shape[1], 0))
    return Quadratic(
        priors[1] - priors[0],
        linear[1] - linear[0],
        squares[1] - squares[0],
        no_factors,
        kind == "bernoulli",
    )


def _prediction(leaf: Node) -> float:
    return float(leaf["prediction"])


def _share(leaf: Node) -> float:
    negative, positive = leaf["impurityStats"]
    return float(positive / (negative + positive))
