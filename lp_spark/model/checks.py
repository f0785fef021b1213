"""Faults in the user's columns, and leaks. They surface before any long job."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.engine.whole.task import Task
from lp_spark.graph.node_vectors import UnitVectors, holds_vectors, unlike_widths
from lp_spark.holdout.evidence import Scores
from lp_spark.holdout.folds import Splitter
from lp_spark.holdout.leaks import check_for_leaks
from lp_spark.holdout.rules import TimeCut
from lp_spark.holdout.suspects import undeclared
from lp_spark.model.features.columns import column_names, end_types, pair_values
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.folds import planned_folds
from lp_spark.model.sharded.columns import Columns


class Checked(NamedTuple):
    names: list[str]
    """Of the columns' features."""
    vectors: list[tuple[str, str]]
    """Each node type with a column of vectors, and that column."""
    notes: list[str]


def checked_columns(
    engine: Engine, plan: FeaturePlan, is_whole: bool, split: str | None = None
) -> Checked:
    """With the `split` of training, it looks for leaks too."""
    split = split if plan.pair_columns or undeclared(engine.schema) else None

    def in_task(task: Task) -> Checked:
        job = InTask(task.view)
        vectors, names = _vectors(job, plan.node_columns), column_names(task.view, plan)
        if split:
            _check(job, split, {each: pair_values(task.view, each) for each in plan.pair_columns})
        return Checked(names, *vectors)

    if not (split or plan.node_columns or plan.pair_columns):
        return Checked([], [], [])
    if is_whole:
        return engine.collect("check features", in_task)[0]
    job = Stages(engine)
    with job.freeing():
        vectors, (columns, rows) = _vectors(job, plan.node_columns), Columns.of(job, plan)
        if split:
            _check(
                job,
                split,
                {each: partial(columns.evidence, job, rows, each) for each in plan.pair_columns},
            )
    return Checked(columns.names, *vectors)


def _vectors(job: Job, columns: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """A vector of another length is refused. One that is missing is named in a note."""
    found, notes = [], []
    for node_type, column in product(sorted({*end_types(job.schema.target).values()}), columns):
        sent = job.at_shards("check vectors", partial(_survey, node_type, column))
        examples = {width: row for row, width in sent.values("example") if width}
        if len(examples) > 1:
            raise unlike_widths(*((examples[width], width) for width in sorted(examples)[:2]))
        if max(examples, default=0) > 1:
            found.append((node_type, column))
        if missing := sent.total("missing"):
            notes.append(
                f"In --nodes, {max(sent.values('fault'))}. The model takes such vectors as "
                f"missing: {missing:,} in all."
            )
    return found, notes


def _survey(node_type: str, column: str, shard: Shard) -> Iterator[Block]:
    table = shard.node_table(node_type)
    if table and column in table.column_names and holds_vectors(table[column].type):
        own = UnitVectors.of(shard, node_type, column)
        yield to_driver(example=(own.example, own.width), missing=own.missing, fault=own.fault)


def _check(job: Job, split: str, columns: dict[str, Scores]) -> None:
    rule, _ = planned_folds(job, split, 0)[0]
    named = {f"pair({column})": scores for column, scores in columns.items()}
    check_for_leaks(Splitter(job).fold(rule), isinstance(rule, TimeCut), named)
