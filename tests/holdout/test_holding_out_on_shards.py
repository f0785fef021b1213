"""Hiding other relations' rows, and the check for leaks, against a task with the whole graph."""

import numpy as np
import pytest

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.stages import Stages
from lp_spark.errors import InputError
from lp_spark.holdout.folds import Splitter
from lp_spark.holdout.leaks import check_for_leaks
from lp_spark.holdout.rules import AtRandom, TimeCut
from lp_spark.holdout.sampling import at_sources
from tests.holdout.noise import noise_relations
from tests.holdout.test_leaks import honest_relations
from tests.views import engine_of, whole_view


def both_folds(engine, rule):
    return [Splitter(job).fold(rule) for job in (Stages(engine), InTask(whole_view(engine)))]


def at_random(*names):
    return AtRandom(names, ("test",), ((0, 0.1),) * len(names))


def verdict(fold):
    try:
        return check_for_leaks(fold, by_time=False)
    except InputError as stop:
        return str(stop).partition(":")[0]


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_the_check_for_leaks_comes_to_the_same_verdict(seed):
    relations = honest_relations() if seed is None else noise_relations(seed)[0]
    engine = engine_of(
        {name: each | {"restates": None} for name, each in relations.items()}, shards=3
    )

    ours, expected = map(verdict, both_folds(engine, at_random(*engine.schema.targets)))

    assert ours == expected
    assert expected is None or seed is not None


@pytest.mark.parametrize(
    "rule",
    [at_random("visit"), at_random("visit", "tag"), TimeCut(("visit",), 1500.0)],
    ids=["one", "two", "time"],
)
def test_rows_of_the_same_row_or_instant_go_with_their_link(rule):
    random = np.random.default_rng(0)
    user, place, tag, friend = random.integers(200, size=(4, 2000))
    times, users = np.arange(2000.0), {"src_type": "user"}
    relations = {
        "visit": {"edges": np.column_stack([user, place]), "time": times, "dst_type": "place"},
        "tag": {"edges": np.column_stack([user, tag]), "dst_type": "tag", "origin": "visit"},
        "with": {"edges": np.column_stack([friend, user]), "time": times, "dst_type": "user"},
    }
    engine = engine_of(
        {name: each | users for name, each in relations.items()}, *rule.relations[::-1], shards=3
    )

    ours, expected = both_folds(engine, rule)

    full, left = whole_view(engine), whole_view(ours.stages.engine)
    for step, rows in expected.view.stored.items():
        assert len(rows.indices) < len(full.stored[step].indices)
        np.testing.assert_array_equal(left.stored[step].indptr, rows.indptr)
        np.testing.assert_array_equal(left.stored[step].indices, rows.indices)
    hidden = [
        at_sources(fold, lambda _, src, dst: src >= 0).total("hidden") for fold in (ours, expected)
    ]
    assert hidden[0] == hidden[1]
