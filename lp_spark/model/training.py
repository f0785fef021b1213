"""Training one target's model: choose meta paths, draw examples in tasks, fit, and validate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import stage
from lp_spark.engine.whole.task import Task
from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.model import examples
from lp_spark.model.classifier import ROW_SCHEMA, Sample, fit_classifier
from lp_spark.model.discovery import useful_paths
from lp_spark.model.features.columns import pair_values
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.routes import Route, relation_of, relations_in, spell_routes
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.folds import ONE_WAY, first_fold
from lp_spark.model.holdout.leaks import check_for_leaks
from lp_spark.model.holdout.suspects import undeclared
from lp_spark.model.learned import Learned
from lp_spark.model.listing import schema_routes
from lp_spark.model.settings import ModelSettings
from lp_spark.model.validation import validate

_SOURCES_FOR_DISCOVERY = 2000
_MOST_TASKS = 8


def train_alone(engine: Engine, settings: ModelSettings) -> Learned:
    """The model of the engine's first target, from the links as they are."""
    plan, schema = settings.requested(), engine.schema
    _check_for_leaks(engine, settings)
    tried = schema_routes(schema) if plan.standard else []
    chosen = discover(engine, settings, plan, tried)
    notes = (
        [f"Of {len(tried)} meta paths tried, {spell_routes(chosen) or 'none'} helped."]
        if tried
        else []
    )
    if not chosen:  # one path stays for the sources that have no link of the target yet
        chosen = [route for route in tried if _is_local_start(schema, route)][:1]
    return fit_plan(engine, settings, replace(plan, meta_paths=tuple(chosen)), notes)


def discover(
    engine: Engine, settings: ModelSettings, plan: FeaturePlan, tried: Sequence[Route]
) -> list[Route]:
    """Those of `tried` that would add to the plan."""
    if not tried:
        return []
    wide = replace(plan, meta_paths=(*plan.meta_paths, *tried))
    split = _split(engine, settings)

    def probe(task: Task) -> tuple[list[str], list[Sample]]:
        drawn = examples.draw(
            task.view, wide, split, _SOURCES_FOR_DISCOVERY, task.index, task.count
        )
        # Naming the features costs as much as setting up a fold. The last task has fewest.
        is_last = task.index == task.count - 1
        return FeatureSpace(task.view, wide).names if is_last else [], list(drawn)

    found = engine.collect("choose meta paths", probe, min(engine.cores, _MOST_TASKS))
    parts = [part for _, drawn in found for part in drawn]
    if not parts:
        return []
    names, _ = found[-1]
    return useful_paths(engine.schema, Sample.concatenate(parts).in_order(), names, tried)


def fit_plan(
    engine: Engine, settings: ModelSettings, plan: FeaturePlan, notes: Sequence[str]
) -> Learned:
    schema, split = engine.schema, _split(engine, settings)
    names = feature_names(engine, plan)

    def draw(task: Task) -> Iterator[pa.RecordBatch]:
        drawn = examples.draw(task.view, plan, split, examples.SOURCES, task.index, task.count)
        return (sample.to_arrow() for sample in drawn)

    rows = engine.frame(draw, ROW_SCHEMA, min(engine.cores, _MOST_TASKS))
    with stage(engine.spark, "train"):
        classifier, held_out = fit_classifier(
            rows, engine.router, settings.classifier, engine.seed, settings.spies
        )
    predictor, validation = validate(classifier.predictor, held_out, names, schema.target.signed)
    opening = f"Trained {settings.classifier} on {len(names)} features, with a {split} split."
    return Learned(
        target=schema.target.name,
        relations=_relations_read(schema, plan),
        seed=engine.seed,
        plan=plan,
        feature_names=tuple(names),
        predictor=predictor,
        validation=replace(validation, notes=(opening, *notes, *validation.notes)),
        pipeline=classifier.pipeline,
        read_from=engine.read_from,
    )


def _check_for_leaks(engine: Engine, settings: ModelSettings) -> None:
    split, names = _split(engine, settings), settings.requested().pair_columns

    def check(task: Task) -> None:
        fold, by_time = first_fold(task.view, split)
        columns = {f"pair({name})": pair_values(fold.view, name) for name in names}
        check_for_leaks(fold.view, fold.hidden, by_time, columns)

    if names or undeclared(engine.schema):
        engine.collect("check for leaks", check)


def feature_names(engine: Engine, plan: FeaturePlan) -> list[str]:
    """Faults in the user's columns surface here, before any long job."""
    return engine.collect("check features", lambda task: FeatureSpace(task.view, plan).names)[0]


def _split(engine: Engine, settings: ModelSettings) -> str:
    target = engine.schema.target
    if settings.split:
        return settings.split
    if target.timed:
        return "time"
    return ONE_WAY if target.directed else "random"


def _relations_read(schema: Schema, plan: FeaturePlan) -> dict[str, RelationSchema]:
    names = {schema.target.name} | relations_in(*plan.meta_paths)
    names.update(*(companion.relations for companion in plan.companions.values()))
    return {name: schema.relations[name] for name in sorted(names)}


def _is_local_start(schema: Schema, route: Route) -> bool:
    """Whether it starts along another relation, and stays in this network."""
    crosses = any(schema.relation(name).anchor for name in relations_in(route))
    return relation_of(route[0]) != schema.target.name and not crosses
