"""A fitted classifier as plain arrays, so that tasks score rows without the JVM."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from lp_spark.model.classifier.calibration import Calibration, calibrate
from lp_spark.model.classifier.margins import Ensemble, Margin, Scaling
from lp_spark.model.classifier.sample import Sample


@dataclass(frozen=True)
class Predictor:
    scaling: Scaling
    classifier: Margin
    calibration: Calibration = field(default_factory=Calibration)

    @staticmethod
    def of_one(column: int) -> "Predictor":
        """Its margin is that one feature."""
        only = Scaling(np.array([column], np.uint32), np.zeros(1), np.ones(1))
        return Predictor(only, Ensemble(np.ones(1)))

    def calibrated(self, sample: Sample) -> "Predictor":
        return replace(self, calibration=calibrate(self.margin(sample.features), sample))

    def margin(self, features: np.ndarray) -> np.ndarray:
        """The MLlib pipeline's score, before calibration."""
        return self.classifier(features, self.scaling)

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        return self.calibration(self.margin(features))

    def probability(self, features: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(features))
