"""Runs a protocol on Spark: one job sets it up, and one evaluates all the measures."""

import time
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lp_spark.engine import planner
from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.routes import prepared, whole_bytes
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.objects import as_block, from_block
from lp_spark.engine.whole.task import Task
from lp_spark.errors import InputError
from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.measures import NamedMeasure
from lp_spark.evaluation.planning import plan_protocol
from lp_spark.evaluation.protocol import Portion, Protocol, Settings
from lp_spark.evaluation.scorecard import Scorecard, Spectrum
from lp_spark.evaluation.splits import Split
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.metrics.classification import Curve
from lp_spark.model.supervised import Model

_PROTOCOL, _ANSWERS = "hold out links", "answers"
_BYTES_PER_LINK = 150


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

    def plan(task: Task) -> tuple[Protocol, ProtocolSummary]:
        protocol = plan_protocol(task.full, task.view, split, settings)
        return protocol, protocol.summary

    engine = replace(engine, reserved=protocol_bytes(engine.statistics))
    _require_memory(engine, measures)
    training = engine.with_view(split)
    planned, summary = training.broadcast(_PROTOCOL, plan)
    ready, skipped = _prepare(training, measures)
    limit = planner.default_max_work(engine.cores) if max_work is None else max_work
    # Every task reads all the blocks, so there is one task a core, and each serves many measures.
    tasks = 1 if settings.aligning else engine.cores
    answers = planned.blocks(lambda task: _answer(task, ready, limit), tasks)
    # Computing metrics reads only the answers, so its tasks are spared the split.
    reducing = replace(planned, views=()).with_blocks(_ANSWERS, answers)
    reducers = max(1, min(tasks, len(ready)))
    by_task = reducing.collect(
        "score and compute metrics", lambda task: _compute_metrics(task, ready), reducers
    )
    verdicts = ChainMap(*by_task)
    cards = []
    for named in ready:
        if isinstance(verdict := verdicts[named.name], Scorecard):
            cards.append(verdict)
        else:
            skipped[named.name] = verdict
    if not cards:
        raise InputError(f"No measure applies to this graph. {next(iter(skipped.values()))}")
    models = {each.name: each.measure for each in ready if isinstance(each.measure, Model)}
    return Comparison(engine.schema.target.name, summary, cards, skipped, models)


def protocol_bytes(statistics: GraphStatistics) -> float:
    """For the split, the training view and the sampled pairs."""
    return _BYTES_PER_LINK * statistics.link_count


def _require_memory(engine: Engine, measures: Sequence[NamedMeasure]) -> None:
    """Optional measures that do not fit are left out. A refusal names the size that fits all."""
    sizes = {named.name: whole_bytes(engine, [named.measure]) for named in measures}
    required = [sizes[named.name] for named in measures if not named.optional]
    if max(required, default=min(sizes.values())) > engine.budget.total:
        largest = max(sizes, key=sizes.__getitem__)
        what = f"Evaluating {largest}, for which every task holds the whole graph,"
        engine.budget.require(sizes[largest], what, "keep fewer rows (--where)")


def _prepare(
    engine: Engine, measures: Sequence[NamedMeasure]
) -> tuple[list[NamedMeasure], dict[str, str]]:
    """Train what needs training, on an engine that shows only the training view."""
    ready, skipped = [], {}
    for named in measures:
        started = time.perf_counter()
        try:
            (measure,) = prepared(engine, [named.measure], whole=True)
        except InputError as error:
            if not named.optional:
                raise
            skipped[named.name] = str(error)
        else:
            ready.append(replace(named, measure=measure, seconds=time.perf_counter() - started))
    return ready, skipped


def _portions(task: Task, measures: Sequence[NamedMeasure]) -> Iterator[tuple[int, Portion]]:
    """All tasks share a measure, unless several need fitting: those divide the tasks among them."""
    to_fit = [at for at, named in enumerate(measures) if named.measure.has_fit]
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
    if (work := scorer.work(protocol.sources())) > limit:
        raise InputError(
            f"Evaluating {named.name} would take {work:.2g} steps, more than --max-work "
            f"{limit:.2g}. Lower --sample, skip hubs with --max-degree, or raise --max-work."
        )
    answer = protocol.ask(scorer, portion)
    seconds = named.seconds + time.perf_counter() - started
    notes = [*named.measure.notes(task.view.schema), *fitted.notes]
    card = Scorecard(named.name, task.view.seed, seconds, notes=notes)
    if isinstance(named.measure, Model):
        card.importance = dict(named.measure.importance)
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
