"""The folds that a model trains on, and each one's share of the training set."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job, Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.graph.schema import Schema
from lp_spark.holdout.rules import NEWCOMER_GROUPS, AtRandom, NewGroup, Rule, TimeCut, births

SPLITS = ("time", "random", "new-users")
ONE_WAY = "one-way"
"""As `random`, but each direction of a pair on its own, so that links are seen to be returned."""

FOLDS = 10
_MOST_PERIODS = 8
_MOST_FOLD_ENTRIES = 8_000_000  # over all folds, since each has its own view and node facts
_MOST_FOLDS_ON_SHARDS = 2  # each takes some forty Spark jobs, however small it is


class PlannedFold(NamedTuple):
    rule: Rule
    share: float


def planned_folds(
    job: Job, split: str, sources_wanted: int, relations: Collection[str] = ()
) -> list[PlannedFold]:
    """`relations` are those that the model's meta paths follow."""
    counted, names = job.at_shards("plan folds", _count, links=True), job.schema.targets[:1]
    affordable = max(1, _MOST_FOLD_ENTRIES // max(counted.total("entries"), 1))
    if isinstance(job, Stages):
        affordable = min(affordable, _MOST_FOLDS_ON_SHARDS)
    usual = _periods(job, min(affordable, _MOST_PERIODS)) if split == "time" else []
    if not usual:
        needed = int(np.ceil(sources_wanted / max(counted.total("losing"), 1)))
        count = min(max(needed, 2), affordable, 2 * FOLDS)
        usual = [_at_random(names, split, number) for number in range(count)]
    new_share = _share_of_newcomers(job.schema, split, relations)
    groups = min(affordable, NEWCOMER_GROUPS) if new_share else 0
    # Unless they are the point, newcomers come on top, and take no example from the others.
    usual_share = 1 - new_share if split == "new-users" else 1.0
    return [
        *(PlannedFold(rule, usual_share / len(usual)) for rule in usual),
        *(
            PlannedFold(NewGroup(names, ("thinning",), at), new_share / groups)
            for at in range(groups)
        ),
    ]


def _count(shard: Shard) -> Iterator[Block]:
    loses_a_link = 1 - (1 - 1 / FOLDS) ** shard.degrees(shard.schema.links())
    _, entries = shard.stored(*map(links_kind, shard.schema.steps)).shape
    yield to_driver(entries=entries, losing=loses_a_link.sum())


def _share_of_newcomers(schema: Schema, split: str, relations: Collection[str]) -> float:
    """Other relations can tell of a node without links, if the model has met such nodes."""
    if schema.target.signed:
        return 0.0
    if split == "new-users":
        return 0.7
    if any(schema.relation(name).anchor for name in relations):
        return 0.3
    return 0.1 if relations else 0.0


def _at_random(names: tuple[str, ...], split: str, number: int) -> Rule:
    turn, tenth = divmod(number, FOLDS)
    bounds = tenth / FOLDS, (tenth + 1) / FOLDS
    return AtRandom(names, ("fold", turn), (bounds,), one_way=split == ONE_WAY)


def _periods(job: Job, count: int) -> list[Rule]:
    """Cuts in the later part of history, each followed by about a ninth more links."""
    with job.freeing():
        times, periods = births(job, job.schema.target.name).quantiles(), {}
    for share in 0.9 - 0.04 * np.arange(count if len(times) else 0):
        cut = times[int(share * len(times))]
        earlier = np.searchsorted(times, cut)
        if earlier >= len(times) / 4:
            periods[cut] = times[min(int(earlier / 0.9), len(times) - 1)]
    return [TimeCut(job.schema.targets[:1], cut, end) for cut, end in periods.items()]
