"""A trained model: a measure like any other, which can also be saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from lp_spark.errors import InputError
from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.io import Input
from lp_spark.measures.scorers.base import Scorer
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.supervised import Supervised

if TYPE_CHECKING:
    from pyspark.ml import PipelineModel

    from lp_spark.engine.engine import Engine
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
    read_from: Sequence[Input] = ()
    """The tables that it was trained on, which saving it must not replace."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "pipeline": None, "read_from": ()}  # these live in the JVM


@dataclass(frozen=True)
class Model(Supervised):
    """From `lp.train` or `lp.load_model`. It scores any graph that has the same relations."""

    learned: Learned = field(kw_only=True, repr=False)

    @staticmethod
    def of(untrained: Supervised, learned: Learned) -> "Model":
        return Model(**untrained.settings(), learned=learned)

    @property
    def threshold(self) -> float:
        """The score that best told held-out links from other pairs, both weighing the same."""
        threshold = self.learned.validation.threshold
        return 1 - threshold if self.predict_sign == "negative" else threshold

    @property
    def importance(self) -> Mapping[str, float]:
        """Each group of features, largest first, with its share of what the model relies on."""
        return self.learned.validation.importance

    @property
    def candidate_recall(self) -> float | None:
        """The share of held-out links that were among the candidates. It caps recall."""
        return self.learned.validation.candidate_recall

    @property
    def paths(self) -> list[str]:
        """The meta paths that training chose, most useful first."""
        return ["/".join(route) for route in self.learned.plan.meta_paths]

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a model folder to any path that Spark can write."""
        from lp_spark.model.saving import model_folder, save_model

        save_model(self, model_folder(path, overwrite, self.learned.read_from))

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return (*self.learned.validation.notes, *super().notes(schema))

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        if schema.target.name != self.learned.target:
            raise InputError(
                f"The model predicts the relation {self.learned.target!r}, but the graph's target "
                f"is {schema.target.name!r}. Give the graph as it was given for training."
            )
        for name, needed in self.learned.relations.items():
            if name not in schema.relations:
                raise InputError(
                    f"The model needs the relation ({needed}), which the graph lacks. "
                    "Add it, or train again without it."
                )
            _require_alike(needed, schema.relations[name])
        super().check(schema, statistics)

    def prepare(self, engine: "Engine") -> "Model":
        plan, trained_on = self.learned.plan, self.learned.feature_names
        if plan.node_columns or plan.pair_columns:
            from lp_spark.model.training import feature_names

            if differing := set(feature_names(engine, plan)) ^ set(trained_on):
                raise InputError(
                    f"The feature {min(differing)} is not as it was in training. Give columns of "
                    "the same kinds and lengths, or train again."
                )
        return self

    def scorer(self, view: GraphView) -> Scorer:
        from lp_spark.model.scorer import ModelScorer

        return ModelScorer(view, self.learned, self.candidates, self.predict_sign == "negative")


def _require_alike(needed: RelationSchema, given: RelationSchema) -> None:
    flags = {
        "signed": "--sign",
        "timed": "--time",
        "weighted": "--weight",
        "half_life": "--half-life",
        "directed": "--directed",
        "src_type": "--src-type",
        "dst_type": "--dst-type",
    }
    for trait, flag in flags.items():
        if getattr(needed, trait) != getattr(given, trait):
            raise InputError(
                f"The model was trained on ({needed}), but the graph has ({given}). "
                f"Give {flag} as it was given for training, or train again."
            )
