"""Training sets: free of leaks, reproducible, and sampled at the rates that they claim."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.holdout.folds import Splitter
from lp_spark.model.folds import ONE_WAY, planned_folds
from tests.model.networks import communities, training_set
from tests.views import numbers, view_of

EDGES = communities()
TIMES = np.arange(len(EDGES))


def folds(view, split):
    job = InTask(view)
    return [Splitter(job).fold(rule) for rule, _ in planned_folds(job, split, 400)]


def assert_same(one, other):
    for ours, theirs in zip(astuple(one), astuple(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("split", ["random", "time", "new-users"])
def test_a_link_to_find_is_absent_from_the_view_that_its_features_come_from(split):
    view = view_of(EDGES, time=TIMES)
    for fold in folds(view, split):
        src, dst, _ = fold.links()
        assert len(src) > 0
        assert view.adjacency().contains(src, dst).all()
        assert not fold.view.adjacency().contains(src, dst).any()
        if split == "time":
            first = view.entries().first[view.adjacency().positions(src, dst)]
            assert fold.view.links().last.max() < first.min()


@pytest.mark.parametrize(("split", "returned"), [("random", False), (ONE_WAY, True)])
def test_only_a_one_way_split_leaves_the_link_back(split, returned):
    view = view_of(np.vstack([EDGES, EDGES[:, ::-1]]), directed=True)
    fold = folds(view, split)[0]
    src, dst, _ = fold.links()
    back = fold.view.adjacency().contains(dst, src)
    assert back.any() == returned


def test_links_of_one_time_are_rehearsed_at_random_instead():
    assert training_set(view_of(EDGES, time=np.ones(len(EDGES))), "time").label.sum() > 100


@pytest.mark.parametrize("split", ["random", "time", "new-users"])
def test_changing_or_removing_the_test_links_changes_no_example(split):
    absent = view_of(EDGES, time=TIMES)
    # Test links bring nodes of their own, which shifts every node's number.
    tests = np.array([[1000 + at, at] for at in range(50)] + [[0, 299]])
    whole = view_of(np.vstack([EDGES, tests]), time=np.append(TIMES, np.full(len(tests), 10**6)))
    expected = training_set(absent, split)

    assert_same(training_set(whole.before(10**6), split), expected)
    assert_same(
        training_set(whole.without(*(numbers(whole, end) for end in tests.T)), split), expected
    )


def test_the_seed_changes_the_examples_and_the_number_of_tasks_does_not():
    view = view_of(EDGES)
    whole = training_set(view, "random")
    assert_same(training_set(view, "random", parts=3), whole)
    assert set(training_set(replace(view, seed=1), "random").group) != set(whole.group)


def test_sampled_negatives_stand_for_all_absent_pairs():
    view = view_of(communities(2000, 8000))
    sample = training_set(view, "random", sources=3000)
    true_odds = 0.1 * 2 * len(view.links().src) / 2000**2

    odds = sample.population[sample.label].sum() / sample.population[~sample.label].sum()

    assert odds == pytest.approx(true_odds, rel=0.1)


def test_the_training_set_does_not_grow_with_the_graph():
    small, large = (training_set(view_of(communities(n, 5 * n)), "random") for n in (2000, 20_000))
    assert len(large) < 1.3 * len(small)


def test_signed_examples_are_links_labelled_by_their_sign():
    view = view_of(EDGES, sign=np.where(EDGES[:, 1] % 4 == 0, -3, 1), directed=True)
    sample = training_set(view, "random")
    assert (sample.kept == 1).all()
    assert sample.label.mean() == pytest.approx(0.75, abs=0.07)
