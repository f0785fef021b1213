"""Faults in the user's columns, and leaks. They surface before any long job."""

from functools import partial

from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.whole.task import Task
from lp_spark.holdout.evidence import Scores
from lp_spark.holdout.folds import Splitter
from lp_spark.holdout.leaks import check_for_leaks
from lp_spark.holdout.rules import TimeCut
from lp_spark.holdout.suspects import undeclared
from lp_spark.model.features.columns import column_names, pair_values
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.folds import planned_folds
from lp_spark.model.sharded.columns import Columns


def checked_columns(
    engine: Engine, plan: FeaturePlan, is_whole: bool, split: str | None = None
) -> list[str]:
    """The names of the columns' features. With the `split` of training, it looks for leaks too."""
    split = split if plan.pair_columns or undeclared(engine.schema) else None

    def in_task(task: Task) -> list[str]:
        names = column_names(task.view, plan)
        if split:
            _check(
                InTask(task.view),
                split,
                {each: pair_values(task.view, each) for each in plan.pair_columns},
            )
        return names

    if not (split or plan.node_columns or plan.pair_columns):
        return []
    if is_whole:
        return engine.collect("check features", in_task)[0]
    job = Stages(engine)
    with job.freeing():
        columns, rows = Columns.of(job, plan)
        if split:
            _check(
                job,
                split,
                {each: partial(columns.evidence, job, rows, each) for each in plan.pair_columns},
            )
    return columns.names


def _check(job: Job, split: str, columns: dict[str, Scores]) -> None:
    rule, _ = planned_folds(job, split, 0)[0]
    named = {f"pair({column})": scores for column, scores in columns.items()}
    check_for_leaks(Splitter(job).fold(rule), isinstance(rule, TimeCut), named)
