"""A fold: the graph without some links, and those links. Training and evaluation both use them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lp_spark.engine.build.builder import node_kinds
from lp_spark.engine.build.shards import with_links_counted
from lp_spark.engine.build.sorting import counted_blocks, links_kind
from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.partition import EVERY_NODE
from lp_spark.graph.rows import Rows
from lp_spark.graph.schema import Step
from lp_spark.graph.view import GraphView
from lp_spark.holdout.hiding import cut_at, hold_out
from lp_spark.holdout.rules import (
    KEYS,
    ByDraw,
    Hidden,
    Listed,
    Rule,
    Thinning,
    TimeCut,
    hidden_kind,
    hidden_rows,
)
from lp_spark.holdout.same_rows import SameRows
from lp_spark.kernels.compiled import Flags, Indices
from lp_spark.kernels.sparse_rows import SparseRows

BEFORE = "before the split"
"""Each shard's block of `present`, `degrees` and `new` users."""
STAGE = "hold out links"


class Fold(NamedTuple):
    job: Job
    """On the graph that is left."""
    hidden: Messages

    @property
    def view(self) -> GraphView:
        """In a task that holds the whole graph."""
        assert isinstance(self.job, InTask)
        return self.job.view

    @property
    def stages(self) -> Stages:
        """On shards."""
        assert isinstance(self.job, Stages)
        return self.job

    def links(self) -> tuple[Indices, Indices, np.ndarray]:
        """In a task that holds the whole graph: each link to find once, with its sign."""
        assert isinstance(self.job, InTask)
        return _each_once(self.job.shard(self.hidden), self.job.schema.target.name)


class Splitter:
    """Makes the folds of one graph."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @cached_property
    def keys(self) -> Messages:
        return self.job.at_shards(STAGE, _share_keys, links=True)

    @contextmanager
    def for_one_fold(self, rule: Rule) -> Iterator[Fold]:
        """All that is sent inside is freed afterwards, but for the keys, which serve every fold."""
        with self.job.freeing() as results:
            yield self.fold(rule)
            results += filter(None, [vars(self).get("keys")])

    def fold(self, rule: Rule) -> Fold:
        job, inputs = self.job, [self.keys] if isinstance(rule, ByDraw) else []
        if isinstance(rule, Thinning):
            inputs.append(job.at_shards(STAGE, rule.shared_limits, *inputs, links=True))
        hidden = job.at_shards(STAGE, partial(_find_hidden, rule), *inputs, links=True)
        job.free(*inputs[1:])
        if isinstance(rule, Listed) and not rule.removed:
            return Fold(job, hidden)
        if isinstance(job, Stages):
            return self._on_shards(job, rule, hidden)
        assert isinstance(job, InTask)
        rest = _view_without(job, rule, hidden)
        if len(rule.relations) > 1:  # one relation's links may have gone with another's
            lost = job.at_shards(STAGE, partial(_find_lost, rest))
            hidden = Messages([*hidden.rows[:1], *lost.rows])
        return Fold(InTask(rest), hidden)

    def _on_shards(self, job: Stages, rule: Rule, hidden: Messages) -> Fold:
        same = SameRows.of(job, rule)
        met = [same.find(job, hidden, self.keys)] if same.others else []
        rest = _shards_without(job, same, hidden, *met)
        if met and len(rule.relations) > 1:
            hidden = job.at_shards(
                STAGE, partial(_find_lost_on_shards, same), hidden, *met, links=True
            )
        job.free(*met)
        return Fold(rest, hidden)


@dataclass(frozen=True)
class Without:
    """A rule as a view of the whole graph."""

    rule: Rule

    def __call__(self, full: GraphView) -> GraphView:
        return Splitter(InTask(full)).fold(self.rule).view


def without_links(job: Job, src: Indices, dst: Indices) -> Job:
    """Without just these links of the target: no other relation loses a row."""
    if isinstance(job, InTask):
        return InTask(job.view.without(src, dst))
    assert isinstance(job, Stages)
    rule = Listed(job.schema.targets[:1], src, dst, np.ones(len(src)))
    hidden = job.at_shards(STAGE, partial(_find_hidden, rule), links=True)
    return _shards_without(job, SameRows({}, (), None), hidden)


def _share_keys(shard: Shard) -> Iterator[Block]:
    return vectors.shared(shard, KEYS, shard.schema.targets, key=shard.nodes.keys)


def _find_hidden(rule: Rule, shard: Shard) -> Iterator[Block]:
    degrees = shard.degrees(shard.schema.undirected())
    yield shard.to_itself(BEFORE, present=shard.present, degrees=degrees, new=rule.new_users(shard))
    for name in rule.relations:
        for step in shard.schema.undirected(name).steps:
            yield from (_block(shard, step, each) for each in rule.hidden(shard, step))


def _find_lost(rest: GraphView, shard: Shard) -> Iterator[Block]:
    for step in shard.schema.undirected().steps:
        for links in shard.entries(step):
            lost = ~rest.adjacency(*step).contains(links.src, links.dst)
            yield _block(shard, step, Hidden.of(links, lost))


def _block(shard: Shard, step: Step, links: Hidden) -> Block:
    rows = SparseRows.of_entries(links.src, indices=links.dst, weights=links.sign)
    return Block.of_rows(hidden_kind(step), rows, shard.number)


def _each_once(shard: Shard, relation: str) -> tuple[Indices, Indices, np.ndarray]:
    found = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))]
    for rows in hidden_rows(shard, Step(relation)).within(EVERY_NODE):
        if shard.schema.relation(relation).symmetric:
            rows = rows.where(rows.entry_rows < rows.indices)
        found.append((rows.entry_rows, rows.indices, rows.weights))
    src, dst, sign = map(np.concatenate, zip(*found, strict=True))
    return src, dst, sign


def _view_without(job: InTask, rule: Rule, hidden: Messages) -> GraphView:
    if isinstance(rule, TimeCut):
        return cut_at(job.view, rule.time)
    if isinstance(rule, Listed):  # other rows may restate a pair in the direction that it was given
        return hold_out(job.view, rule.src, rule.dst)
    view = job.view
    for name in rule.relations:
        view = hold_out(view, *_each_once(job.shard(hidden), name)[:2], name)
    return view


def _shards_without(job: Stages, same: SameRows, *inputs: Messages) -> Stages:
    left = job.at_shards(STAGE, partial(_keep_rows, same), *inputs, links=True)
    schema = job.schema if same.cut is None else job.schema.at_latest_rows()
    statistics = with_links_counted(job.statistics, schema, left)
    shards = job.engine.shards._replace(blocks=job.placed(STAGE, left), statistics=statistics)
    return job.on(replace(job.engine, schema=schema, shards=shards))


def _keep_rows(same: SameRows, shard: Shard) -> Iterator[Block]:
    def parts(step: Step, degrees: Indices) -> Iterator[SparseRows]:
        for rows in shard.stored(links_kind(step)).within(EVERY_NODE):
            left = rows.where(_staying(shard, same, step, rows))
            degrees += np.bincount(Rows.of(left).links.indices, minlength=shard.size).astype(
                np.int32
            )
            yield left

    for kind in node_kinds(shard.schema):
        yield from shard.blocks(kind)
    for step, counted in shard.layout.statistics.steps.items():
        degrees = np.zeros(shard.size, np.int32)
        yield from counted_blocks(
            step, parts(step, degrees), degrees, counted.columns, shard.number
        )


def _staying(shard: Shard, same: SameRows, step: Step, rows: SparseRows) -> Flags:
    staying = ~same.going(shard, step.relation, rows)
    if same.cut is None:
        places = np.repeat(np.arange(len(rows.rows), dtype=np.int32), rows.counts)
        return staying & ~hidden_rows(shard, step).take(rows.rows).matrix.contains(
            places, rows.indices
        )
    return staying & (rows.columns["time"] < same.cut) if "time" in rows.columns else staying


def _find_lost_on_shards(same: SameRows, shard: Shard) -> Iterator[Block]:
    yield from shard.blocks(BEFORE)
    for step in shard.schema.undirected().steps:
        for rows in shard.stored(links_kind(step)).within(EVERY_NODE):
            stored = Rows.of(rows)
            links = stored.entries()
            lost = ~stored.where(_staying(shard, same, step, rows)).pairs.contains(
                links.src, links.dst
            )
            yield _block(shard, step, Hidden.of(links._replace(src=rows.rows[links.src]), lost))
