"""Labelled feature rows in, calibrated probabilities out. Nothing here knows of graphs."""

from lp_spark.model.classifier.fitting import Classifier, fit_classifier, require_mllib
from lp_spark.model.classifier.predictor import Predictor
from lp_spark.model.classifier.sample import ROW_SCHEMA, Sample

__all__ = [
    "ROW_SCHEMA",
    "Classifier",
    "Predictor",
    "Sample",
    "fit_classifier",
    "require_mllib",
]
