"""The `supervised` measure, which trains on the graph that it is given, and the trained model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

from lp_spark.errors import InputError
from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.measures.scorers.base import Scorer
from lp_spark.model.learned import Learned
from lp_spark.model.settings import KIND, ModelSettings

if TYPE_CHECKING:
    from lp_spark.engine.engine import Engine


@dataclass(frozen=True)
class Supervised(ModelSettings):
    """The probability of a link, from an MLlib classifier trained on links that it had to find."""

    kind = KIND

    def prepare(self, engine: "Engine") -> "Model":
        from lp_spark.model.collective import train_among_targets  # loads MLlib

        return Model.of(self, train_among_targets(engine, self))


@dataclass(frozen=True)
class Model(Supervised):
    """From `lp.train` or `lp.load_model`. It scores any graph that has the same relations."""

    learned: Learned = field(kw_only=True, repr=False)

    @staticmethod
    def of(untrained: ModelSettings, learned: Learned) -> "Model":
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

        save_model(self, self.learned, model_folder(path, overwrite, self.learned.read_from))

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
