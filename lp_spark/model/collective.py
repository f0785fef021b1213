"""Several targets together, after TRAIL (Zhang, Kong and Yu 2014).

Each target first gets a model of its own. Then what the other models predict for a source counts
as its links, weighted by probability, and meta paths may start along them. Rounds go on while
held-out quality rises.
"""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note
from lp_spark.engine.transport.router import Messages
from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.model.classifier import require_mllib
from lp_spark.model.features.routes import Route, predicted_hop, spell_routes
from lp_spark.model.learned import Learned
from lp_spark.model.settings import LABELS, ModelSettings
from lp_spark.model.training import discover, fit_plan, train_alone

_MOST_ROUNDS = 2
_PATHS_PER_COMPANION = 6

# Each target's turn needs the others' models, so they are kept for as long as their graph is.
_trained: WeakKeyDictionary[Messages, dict[Any, tuple[Any, Learned]]] = WeakKeyDictionary()


def train_among_targets(engine: Engine, settings: ModelSettings) -> Learned:
    """The model of the engine's first target."""
    require_mllib(engine.spark)
    if len(engine.schema.targets) == 1 or LABELS in engine.tables:
        learned = train_alone(engine, settings)
    else:
        # Without the settings that leave training as it is, so that models can be reused.
        alike = ModelSettings(
            settings.classifier, settings.features, settings.split, settings.spies, collective=False
        )
        learned = _after_rounds(engine, alike, _MOST_ROUNDS if settings.collective else 0)
    note(*learned.validation.notes)
    return learned


def _after_rounds(engine: Engine, settings: ModelSettings, rounds: int) -> Learned:
    """A round that changes nothing gives the very object of the round before."""
    given = tuple(engine.inputs.values())
    options = engine.seed, engine.max_degree, engine.schema.target.name
    key = (*engine.views, *map(id, given), *options, settings, rounds)
    known = _trained.setdefault(engine.shards.blocks, {})
    if key not in known:
        learned = _next_round(engine, settings, rounds) if rounds else train_alone(engine, settings)
        known[key] = given, learned  # holding them keeps their ids from being reused
    return known[key][1]


def _next_round(engine: Engine, settings: ModelSettings, rounds: int) -> Learned:
    current, alone = _after_rounds(engine, settings, rounds - 1), _after_rounds(engine, settings, 0)
    stalled = rounds > 1 and current is _after_rounds(engine, settings, rounds - 2)
    if stalled or not alone.plan.standard:
        return current
    companions, tried = {}, []
    for name in engine.schema.targets[1:]:
        if routes := _routes_through(engine.schema, name):
            companions[predicted_hop(name)] = _companion(engine, settings, name, rounds - 1)
            tried += routes
    if rounds > 1 and all(companions[hop] is used for hop, used in current.plan.companions.items()):
        return current
    chosen = discover(engine, settings, replace(alone.plan, companions=companions), tried)
    if not chosen:
        return current
    plan = replace(
        alone.plan,
        meta_paths=(*alone.plan.meta_paths, *chosen),
        companions={route[0]: companions[route[0]] for route in chosen},
    )
    line = f"Round {rounds} added other targets' predictions: {spell_routes(chosen)}."
    joined = fit_plan(engine, settings, plan, [line])
    return joined if joined.validation.quality > current.validation.quality else current


def _companion(engine: Engine, settings: ModelSettings, name: str, rounds: int) -> Learned:
    """Another target's model. The user's own features describe this target, so it has none."""
    split_applies = settings.split != "time" or engine.schema.relation(name).timed
    plain = ModelSettings(settings.classifier, split=settings.split if split_applies else None)
    try:
        return _after_rounds(engine.targeting(name), plain, rounds)
    except InputError as error:
        raise InputError(f"For the target {name!r}: {error}") from None


def _routes_through(schema: Schema, companion: str) -> list[Route]:
    """Only first steps are predicted, so a source costs one more ranking on any graph."""
    target, other = schema.target, schema.relation(companion)
    if other.src_type != target.src_type:
        return []
    routes = [
        (predicted_hop(companion), *map(str, path))
        for length in range(3)
        for path in schema.paths(other.dst_type, target.dst_type, length)
    ]
    return routes[:_PATHS_PER_COMPANION]
