"""Labelled feature rows in, calibrated probabilities out. Nothing here knows of graphs."""

from lp_spark.learn.classifier.fitting import CLASSIFIERS, ROW_SCHEMA, Classifier, fit_classifier
from lp_spark.learn.classifier.predictor import Predictor
from lp_spark.learn.classifier.sample import Sample

__all__ = ["CLASSIFIERS", "ROW_SCHEMA", "Classifier", "Predictor", "Sample", "fit_classifier"]
