"""The `supervised` measure, which trains on the graph that it is given, and the trained model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import fits_whole
from lp_spark.engine.progress import showing_progress
from lp_spark.engine.sharded.route import HasRoute, Route
from lp_spark.engine.sharded.stages import Stages
from lp_spark.errors import InputError
from lp_spark.graph.schema import Path, RelationSchema, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.holdout.suspects import restating_remedy
from lp_spark.measures.base import Fitted
from lp_spark.model.checks import checked_columns
from lp_spark.model.features.plan import STEPS_PER_CANDIDATE, FeaturePlan
from lp_spark.model.features.tree import Routes
from lp_spark.model.features.walker import ViewFacts
from lp_spark.model.learned import Learned
from lp_spark.model.settings import KIND, ModelSettings
from lp_spark.model.sharded.view import ShardedView


@dataclass(frozen=True)
class Supervised(ModelSettings, HasRoute):
    """The probability of a link, from an MLlib classifier trained on links that it had to find."""

    kind = KIND
    compares = False

    def prepare(self, engine: Engine) -> "Model":
        from lp_spark.model.collective import train_among_targets  # loads MLlib

        if getattr(self.classifier, "estimator", self.classifier) is None:
            raise InputError(
                f"A saved model only names its {self.classifier}. Give the classifier itself."
            )
        with showing_progress():
            return Model.of(self, train_among_targets(engine, self))

    def obstacle(self, schema: Schema) -> str | None:
        if self.collective and len(schema.targets) > 1:
            return "set collective=false"
        return self.requested().obstacle or restating_remedy(schema)

    def steps_per_source(self, schema: Schema) -> float:
        plan = self.requested().for_graph(schema.target)
        return Routes(schema, plan).work + self.candidates * STEPS_PER_CANDIDATE

    def route(self, job: Stages) -> tuple[Any, Route]:
        return self.prepare(job.engine).route(job)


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

    @property
    def last_reason(self) -> str:
        return "similar" if self.learned.plan.by_vectors else "popular"

    def planned(self, schema: Schema, statistics: GraphStatistics) -> FeaturePlan:
        return self.learned.plan

    def meta_paths(self, schema: Schema) -> list[Path]:
        own = (route for route in self.learned.plan.meta_paths if "?" not in route[0])
        return [schema.parse("/".join(route)) for route in own]

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a model folder to any path that Spark can write."""
        from lp_spark.model.saving import model_folder, save_model

        save_model(self, self.learned, model_folder(path, overwrite, self.learned.read_from))

    def notes(self, schema: Schema) -> tuple[str, ...]:
        found = self.learned.validation.notes
        if place := self.learned.loaded_from:
            width = len(self.learned.feature_names)
            found = (f"Loaded a model from {place}: {self.classifier} on {width} features.",)
        return (*found, *super().notes(schema))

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

    def prepare(self, engine: Engine) -> "Model":
        names = checked_columns(engine, self.learned.plan, fits_whole(engine, [self]))
        trained_on = {
            name for name in self.learned.feature_names if name.startswith(("node(", "pair("))
        }
        if differing := set(names) ^ trained_on:
            raise InputError(
                f"The feature {min(differing)} is not as it was in training. Give columns of "
                "the same kinds and lengths, or train again."
            )
        return self

    def fit(self, view: GraphView) -> Fitted:
        from lp_spark.model.scorer import ModelScorer

        facts = ViewFacts.of(view, self.learned.plan)
        return Fitted(partial(ModelScorer, self.learned, self.candidates, self._is_negated, facts))

    def obstacle(self, schema: Schema) -> str | None:
        return self.learned.plan.obstacle

    def steps_per_source(self, schema: Schema) -> float:
        return Routes(schema, self.learned.plan).work + self.candidates * STEPS_PER_CANDIDATE

    def route(self, job: Stages) -> tuple[Any, Route]:
        from lp_spark.model.sharded.scoring import ModelRoute, Scoring

        view = ShardedView.of(job, self.learned.plan)
        scoring = Scoring(view.features, self.learned.predictor, self._is_negated)
        return view, ModelRoute(scoring, self.candidates)

    @property
    def _is_negated(self) -> bool:
        return self.predict_sign == "negative"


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
