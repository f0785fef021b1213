"""Runs a protocol on Spark: in tasks that hold the whole graph if it fits, or else on shards."""

import time
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from lp_spark.engine import planner
from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import own_tables, prepared
from lp_spark.engine.progress import step
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded.forecast import cost_of
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.measures import can_run
from lp_spark.engine.sharded.scope import read_scope, these_nodes
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.objects import as_block, from_block
from lp_spark.engine.whole.task import Task
from lp_spark.errors import InputError
from lp_spark.evaluation import on_shards, suggestions
from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.measures import NamedMeasure
from lp_spark.evaluation.planning import plan_protocol
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.routes import choose_route, with_room_for_protocol
from lp_spark.evaluation.scorecard import Scorecard, Spectrum
from lp_spark.evaluation.splits import Split
from lp_spark.evaluation.suggestions import Suggestion
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.schema import Schema
from lp_spark.holdout.folds import Without
from lp_spark.holdout.rules import Rule
from lp_spark.measures.reasons import reasons_for
from lp_spark.metrics.classification import Curve
from lp_spark.model.supervised import Model

_PROTOCOL, _ANSWERS = "hold out links", "answers"

_Verdicts = dict[str, Scorecard | str]
"""Each measure's scorecard, or the reason why it has none."""
_Outcome = tuple[ProtocolSummary, list[NamedMeasure], _Verdicts, list[Suggestion]]


class _Reply(NamedTuple):
    """What one task has to say of one measure."""

    answer: Any = None
    card: Scorecard | None = None
    refusal: str | None = None


def compare(
    engine: Engine,
    split: Split,
    measures: Sequence[NamedMeasure],
    settings: Settings,
    max_work: float | None = None,
) -> Comparison:
    """Evaluate the measures on the engine's target."""
    limit = planner.default_max_work(engine.cores) if max_work is None else max_work
    is_whole, skipped = choose_route(engine, measures, settings)
    kept = [named for named in measures if named.name not in skipped]
    run = _in_whole_tasks if is_whole else _on_shards
    summary, ready, verdicts, sample = run(engine, split, kept, settings, limit)
    by_name = {named.name: (skipped | verdicts)[named.name] for named in measures}
    cards = [each for each in by_name.values() if isinstance(each, Scorecard)]
    skipped = {name: each for name, each in by_name.items() if isinstance(each, str)}
    if not cards:
        raise InputError(f"No measure applies to this graph. {next(iter(skipped.values()))}")
    models = {each.name: each.measure for each in ready if isinstance(each.measure, Model)}
    return Comparison(engine.schema.target.name, summary, cards, skipped, models, sample)


def _on_shards(
    engine: Engine, split: Split, measures: Sequence[NamedMeasure], settings: Settings, limit: float
) -> _Outcome:
    job, verdicts = Stages(engine), dict[str, Scorecard | str]()
    with job.freeing():
        scope, _ = read_scope(job, Ranking(within=settings.within))
        _, fold, protocol = plan_protocol(job, split, settings, scope)
        rest = fold.stages
        _, ready = _prepare(rest.engine, measures, verdicts)
        for named in ready:
            with _leaving_out(named, verdicts), step(named.name):
                started = time.perf_counter()
                with job.freeing():
                    sources = protocol.sources()
                    listed = these_nodes(rest, sources[sources < scope.span.stop], scope)
                    work = cost_of(rest, named.measure, listed, Ranking(), limit).work
                _require_work(named, work, limit)
                answer = on_shards.ask(rest, protocol, named.measure, scope)
                card = verdicts[named.name] = _card(named, rest.schema, rest.seed, started)
                protocol.compute_metrics(card, [answer], isinstance(named.measure, Model))
        describe = partial(suggestions.at_shards, rest, masks=scope.masks)
        sample = _sample(describe, rest.schema, protocol.summary, ready, verdicts)
    return protocol.summary, ready, verdicts, sample


def _in_whole_tasks(
    engine: Engine, split: Split, measures: Sequence[NamedMeasure], settings: Settings, limit: float
) -> _Outcome:
    """One job sets the protocol up, and one evaluates all the measures."""

    def plan(task: Task) -> tuple[Protocol, tuple[Rule, ProtocolSummary]]:
        rule, _, protocol = plan_protocol(InTask(task.view), split, settings)
        return protocol, (rule, protocol.summary)

    engine = with_room_for_protocol(engine)
    planned, (rule, summary) = engine.broadcast(_PROTOCOL, plan)
    verdicts = dict[str, Scorecard | str]()
    tables, ready = _prepare(engine.with_view(Without(rule)), measures, verdicts)
    # Every task reads all the blocks, so there is one task a core, and each serves many measures.
    tasks = 1 if settings.aligning else engine.cores
    training = planned.with_view(Without(rule)).with_tables(tables)
    answers = training.blocks(lambda task: _answer(task, ready, limit), tasks)
    by_task = planned.with_blocks(_ANSWERS, answers).collect(
        "score and compute metrics",
        lambda task: _compute_metrics(task, ready),
        max(1, min(tasks, len(ready))),
    )
    verdicts |= ChainMap(*by_task)
    describe = partial(suggestions.in_whole_task, engine.with_view(Without(rule)))
    return summary, ready, verdicts, _sample(describe, engine.schema, summary, ready, verdicts)


def _sample(
    describe: Callable[..., list[Suggestion]],
    schema: Schema,
    summary: ProtocolSummary,
    measures: Sequence[NamedMeasure],
    verdicts: _Verdicts,
) -> list[Suggestion]:
    """Of the best measure."""
    cards = [
        (card, named.measure)
        for named in measures
        if isinstance(card := verdicts[named.name], Scorecard)
    ]
    if not cards:
        return []
    card, measure = max(cards, key=lambda each: each[0].metrics[summary.headline].value)
    return describe(card.sample, reasons_for(measure, schema, True)) if card.sample else []


def _prepare(
    engine: Engine, measures: Sequence[NamedMeasure], verdicts: _Verdicts
) -> tuple[dict[str, DataFrame], list[NamedMeasure]]:
    """Train what needs training, on an engine that shows only the training view."""
    tables, ready = dict[str, DataFrame](), []
    for named in measures:
        started = time.perf_counter()
        with _leaving_out(named, verdicts):
            (measure,) = prepared(engine, [named.measure])
            tables |= own_tables(engine, [measure])
            ready.append(replace(named, measure=measure, seconds=time.perf_counter() - started))
    return tables, ready


@contextmanager
def _leaving_out(named: NamedMeasure, verdicts: _Verdicts) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not named.optional:
            raise
        verdicts[named.name] = str(error)


def _require_work(named: NamedMeasure, work: float, limit: float) -> None:
    if work > limit:
        raise InputError(
            f"Evaluating {named.name} would take {work:.2g} steps, more than --max-work "
            f"{limit:.2g}. Lower --sample, skip hubs with --max-degree, or raise --max-work."
        )


def _card(named: NamedMeasure, schema: Schema, seed: int, started: float) -> Scorecard:
    seconds = named.seconds + time.perf_counter() - started
    card = Scorecard(named.name, seed, seconds, notes=list(named.measure.notes(schema)))
    if isinstance(named.measure, Model):
        card.importance = dict(named.measure.importance)
    return card


def _portions(task: Task, measures: Sequence[NamedMeasure]) -> Iterator[tuple[int, Portion]]:
    """All tasks share a measure, but those whose time goes on fitting divide the tasks."""
    to_fit = [
        at
        for at, named in enumerate(measures)
        if named.measure.has_fit and not can_run(named.measure, task.view.schema)
    ]
    for at in range(len(measures)):
        team = range(task.count)
        if at in to_fit:
            team = team[to_fit.index(at) % task.count :: len(to_fit)]
        if task.index in team:
            yield at, Portion(team.index(task.index), len(team))


def _answer(task: Task, measures: Sequence[NamedMeasure], limit: float) -> Iterator[Block]:
    for at, portion in _portions(task, measures):
        try:
            reply = _Reply(*_try_out(task, measures[at], portion, limit))
        except InputError as error:
            reply = _Reply(refusal=str(error))
        yield as_block(f"{_ANSWERS}:{at}", reply)


def _try_out(
    task: Task, named: NamedMeasure, portion: Portion, limit: float
) -> tuple[Any, Scorecard]:
    protocol: Protocol = task.value(_PROTOCOL)
    started = time.perf_counter()
    fitted = named.measure.fit(task.view)
    scorer = fitted.scorer(task.view)
    _require_work(named, scorer.work(protocol.sources()), limit)
    answer = protocol.ask(scorer, portion)
    card = _card(named, task.view.schema, task.view.seed, started)
    card.notes += fitted.notes
    if fit := fitted.details.get("spectrum"):
        observed, curve = Curve(fit.eigenvalues, fit.observed), Curve(fit.eigenvalues, fit.fitted)
        card.spectrum = Spectrum(fit.curve, observed, curve)
    return answer, card


def _compute_metrics(task: Task, measures: Sequence[NamedMeasure]) -> dict[str, Scorecard | str]:
    """This task's share of the scorecards, or for a measure that refused, its reason."""
    protocol: Protocol = task.value(_PROTOCOL)
    verdicts: dict[str, Scorecard | str] = {}
    for at in range(task.index, len(measures), task.count):
        replies = [from_block(each) for each in task.received(f"{_ANSWERS}:{at}")]
        if refusals := [reply.refusal for reply in replies if reply.refusal]:
            if not measures[at].optional:
                raise InputError(refusals[0])
            verdicts[measures[at].name] = refusals[0]
            continue
        card = max((reply.card for reply in replies), key=lambda card: card.seconds)
        is_model = isinstance(measures[at].measure, Model)
        protocol.compute_metrics(card, [reply.answer for reply in replies], probabilities=is_model)
        verdicts[card.measure] = card
    return verdicts
