"""What training finds for one target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lp_spark.graph.schema import RelationSchema
from lp_spark.io import Input
from lp_spark.model.features.plan import FeaturePlan

if TYPE_CHECKING:
    from pyspark.ml import PipelineModel

    from lp_spark.model.classifier import Predictor


@dataclass(frozen=True)
class ValidationResults:
    """What the held-out links said of a model."""

    threshold: float
    importance: Mapping[str, float]
    candidate_recall: float | None
    quality: float
    """Higher is better. It compares models of one target: recall, or else minus the log loss."""
    notes: tuple[str, ...]
    rank_by: str | None = None
    """The single feature that replaces the classifier, if it did clearly better."""


@dataclass(frozen=True, eq=False)
class Learned:
    """All that training found for one target."""

    target: str
    relations: Mapping[str, RelationSchema]
    """Those that the features read."""
    seed: int
    plan: FeaturePlan
    feature_names: tuple[str, ...]
    predictor: "Predictor"
    validation: ValidationResults
    pipeline: "PipelineModel | None"
    pipeline_checksum: str
    read_from: Sequence[Input] = ()
    """The tables that it was trained on, which saving it must not replace."""
    loaded_from: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "pipeline": None, "read_from": ()}  # these live in the JVM
