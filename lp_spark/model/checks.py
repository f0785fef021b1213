"""Faults in the user's columns, and leaks. They surface before any long job."""

from collections.abc import Iterator, Sequence
from functools import partial

from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.whole.task import Task
from lp_spark.graph.node_vectors import UnitVectors, common_width
from lp_spark.holdout.evidence import Scores
from lp_spark.holdout.folds import Splitter
from lp_spark.holdout.leaks import check_for_leaks
from lp_spark.holdout.rules import TimeCut
from lp_spark.holdout.suspects import undeclared
from lp_spark.model.features.columns import column_names, pair_values
from lp_spark.model.features.plan import FeaturePlan, Similar
from lp_spark.model.folds import planned_folds
from lp_spark.model.sharded.columns import Columns


def checked_columns(
    engine: Engine, plan: FeaturePlan, is_whole: bool, split: str | None = None
) -> list[str]:
    """The names of the columns' features. With the `split` of training, it looks for leaks too."""
    split = split if plan.pair_columns or undeclared(engine.schema) else None
    vectors = plan.for_graph(engine.schema.target, engine.statistics.vectors).by_vectors

    def in_task(task: Task) -> tuple[list[str], list[str]]:
        job = InTask(task.view)
        notes, names = _checked_vectors(job, vectors), column_names(task.view, plan)
        if split:
            _check(job, split, {each: pair_values(task.view, each) for each in plan.pair_columns})
        return notes, names

    if not (split or plan.node_columns or plan.pair_columns):
        return []
    if is_whole:
        notes, names = engine.collect("check features", in_task)[0]
        note(*notes)
        return names
    job = Stages(engine)
    with job.freeing():
        note(*_checked_vectors(job, vectors))
        columns, rows = Columns.of(job, plan)
        if split:
            _check(
                job,
                split,
                {each: partial(columns.evidence, job, rows, each) for each in plan.pair_columns},
            )
    return columns.names


def _checked_vectors(job: Job, vectors: Sequence[Similar]) -> list[str]:
    """One of another length is refused. Missing ones are named in the lines that it returns."""
    notes = []
    for node_type, _, column in vectors:
        sent = job.at_shards("check vectors", partial(_survey, node_type, str(column)))
        common_width(sent.values("example"))
        if missing := sent.total("missing"):
            notes.append(
                f"In --nodes, {max(sent.values('fault'))}. The model takes such vectors as "
                f"missing: {missing:,} in all."
            )
    return notes


def _survey(node_type: str, column: str, shard: Shard) -> Iterator[Block]:
    own = UnitVectors.of(shard, node_type, column)
    yield to_driver(example=(own.example, own.width), missing=own.missing, fault=own.fault)


def _check(job: Job, split: str, columns: dict[str, Scores]) -> None:
    rule, _ = planned_folds(job, split, 0)[0]
    named = {f"pair({column})": scores for column, scores in columns.items()}
    check_for_leaks(Splitter(job).fold(rule), isinstance(rule, TimeCut), named)
