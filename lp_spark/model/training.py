"""Training one target's model: choose meta paths, draw examples, fit, and validate."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame

from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import fits_whole
from lp_spark.engine.run_log import stage
from lp_spark.engine.transport.router import collected_table
from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.model.checks import checked_columns
from lp_spark.model.classifier import Predictor, Sample, fit_classifier
from lp_spark.model.classifier.checksums import checksum
from lp_spark.model.discovery import useful_paths
from lp_spark.model.examples import SOURCES
from lp_spark.model.features.plan import (
    SMALL_GRAPH,
    THOROUGH,
    FeaturePlan,
)
from lp_spark.model.features.routes import Route, relation_of, relations_in, spell_routes
from lp_spark.model.folds import ONE_WAY
from lp_spark.model.learned import Learned
from lp_spark.model.listing import schema_routes
from lp_spark.model.probabilities import as_later_links, as_missing_links
from lp_spark.model.settings import LABELS, ModelSettings
from lp_spark.model.training_set import Drawing, TrainingSet, drawn
from lp_spark.model.validation import validate

_SOURCES_FOR_DISCOVERY = 2000


def train_alone(engine: Engine, settings: ModelSettings) -> Learned:
    """The model of the engine's first target, from the links as they are."""
    return fit_plan(engine, settings, *chosen_plan(engine, settings))


def chosen_plan(engine: Engine, settings: ModelSettings) -> tuple[FeaturePlan, list[str]]:
    """With the meta paths that help, and what the summary says of them."""
    schema = engine.schema
    plan = settings.planned(schema, engine.statistics)
    if engine.statistics.link_count <= SMALL_GRAPH:
        plan = replace(plan, budget=THOROUGH)
    checked_columns(engine, plan, fits_whole(engine, [settings]), _split(engine, settings))
    tried = schema_routes(schema) if plan.standard else []
    chosen = discover(engine, settings, plan, tried)
    notes = [f"Of {len(tried)} meta paths tried, {spell_routes(chosen) or 'none'} helped."] * bool(
        tried
    )
    if not chosen:  # one path stays for the sources that have no link of the target yet
        chosen = [route for route in tried if _is_local_start(schema, route)][:1]
    return replace(plan, meta_paths=tuple(chosen)), notes


def discover(
    engine: Engine, settings: ModelSettings, plan: FeaturePlan, tried: Sequence[Route]
) -> list[Route]:
    """Those of `tried` that would add to the plan."""
    if not tried:
        return []
    wide = replace(plan, meta_paths=(*plan.meta_paths, *tried))
    with examples(engine, settings, wide, _SOURCES_FOR_DISCOVERY) as found:
        parts = list(map(Sample.from_arrow, collected_table(found.rows, engine.budget)))
    if not parts:
        return []
    return useful_paths(engine.schema, Sample.concatenate(parts).in_order(), found.names, tried)


def examples(
    engine: Engine, settings: ModelSettings, plan: FeaturePlan, sources: int = SOURCES
) -> AbstractContextManager[TrainingSet]:
    split = None if LABELS in engine.tables else _split(engine, settings)
    return drawn(engine, Drawing(plan, split, sources), fits_whole(engine, [settings]))


def fit_plan(
    engine: Engine, settings: ModelSettings, plan: FeaturePlan, notes: Sequence[str]
) -> Learned:
    schema, is_labelled = engine.schema, LABELS in engine.tables
    with examples(engine, settings, plan) as (rows, names, found), stage(engine.spark, "train"):
        classifier, held_out = fit_classifier(
            rows.drop("src", "dst", "fold"),
            engine.router,
            getattr(settings.classifier, "estimator", None) or settings.classifier,
            engine.seed,
            settings.spies,
        )
        ranks = not (schema.target.signed or is_labelled)
        recalibrated = _recalibration(engine, settings, held_out, rows) if ranks else None
    predictor, validation = validate(classifier.predictor, held_out, names, ranks, recalibrated)
    source = "the given labels" if is_labelled else f"a {_split(engine, settings)} split"
    opening = f"Trained {settings.classifier} on {len(names)} features, with {source}."
    return Learned(
        target=schema.target.name,
        relations=_relations_read(schema, plan),
        seed=engine.seed,
        plan=plan,
        feature_names=tuple(names),
        predictor=predictor,
        validation=replace(validation, notes=(opening, *found, *notes, *validation.notes)),
        pipeline=classifier.pipeline,
        pipeline_checksum=checksum(classifier.predictor),
        read_from=engine.read_from,
    )


def _recalibration(
    engine: Engine, settings: ModelSettings, held_out: Sample, rows: DataFrame
) -> Callable[[Predictor], Predictor] | None:
    split = _split(engine, settings)
    if split in ("random", ONE_WAY):
        return as_missing_links(held_out)
    if split == "new-users":
        return None
    batches = collected_table(rows.drop("src", "dst"), engine.budget)
    sample = Sample.concatenate(list(map(Sample.from_arrow, batches)))
    folds, order = np.concatenate([each["fold"].to_numpy() for each in batches]), sample.order()
    return as_later_links(held_out, sample[order], folds[order])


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
