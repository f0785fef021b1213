from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from lp_spark.metrics.ranking import global_metrics, list_metrics, ogb_metrics, rank_among

short_lists = st.lists(
    st.tuples(st.sampled_from([np.nan, -1.0, 0.0, 2.5]), st.booleans()), min_size=2, max_size=6
).filter(lambda rows: any(label for _, label in rows))


def ranks_of(scores, labels, groups=None):
    scores, labels = np.array(scores, dtype=float), np.array(labels, dtype=bool)
    groups = np.zeros(len(scores), dtype=int) if groups is None else np.array(groups)
    return rank_among(scores[labels], groups[labels], scores, groups)


def every_order(scores, labels):
    """The labels in each order that a sort by score could give."""
    scores = np.nan_to_num(scores, nan=-9)
    orders = map(list, permutations(range(len(scores))))
    return np.array([labels[order] for order in orders if (np.diff(scores[order]) <= 0).all()])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(short_lists, min_size=1, max_size=3), st.integers(1, 7))
def test_figures_are_expectations_over_the_orders_of_the_tied(lists, k):
    rows = [(score, label, 7 * group) for group, rows in enumerate(lists) for score, label in rows]
    metrics = list_metrics(ranks_of(*zip(*rows[::-1], strict=True)), [k])

    for group, rows in enumerate(lists):
        scores, labels = map(np.array, zip(*rows, strict=True))
        orders = every_order(scores, labels)
        found = orders[:, :k].sum(axis=1)
        expected = {
            f"recall@{k}": found.mean() / labels.sum(),
            f"precision@{k}": found.mean() / k,
            f"hits@{k}": (found > 0).mean(),
            f"ndcg@{k}": ndcg_score([labels], [np.nan_to_num(scores, nan=-9)], k=k),
            "mrr": 1 / (orders.argmax(axis=1) + 1).mean(),
        }
        actual = {name: values[group] for name, values in metrics.items()}
        assert actual == pytest.approx(expected, abs=1e-9)


def test_a_positive_tied_with_one_negative_has_reciprocal_rank_two_thirds():
    assert list_metrics(ranks_of([1, 1], [1, 0]), [1])["mrr"] == pytest.approx([2 / 3])


def test_global_precision_shares_the_last_places_among_the_tied():
    metrics = global_metrics(ranks_of([5, 3, 3, 3, 3, 1], [1, 1, 0, 0, 0, 0]))

    assert metrics["precision@n"].mean() == pytest.approx((1 + 1 / 4) / 2)
    assert metrics["recall@2n"].mean() == pytest.approx((1 + 3 / 4) / 2)


def test_ogb_hits_need_a_score_strictly_above_the_kth_negative():
    scores = np.array([9.0, 5, 2, 5, 4, 1])
    labels = np.array([1, 1, 1, 0, 0, 0], dtype=bool)
    metrics = ogb_metrics(scores, labels, np.array([0, 0, 1, 0, 1, 1]), [1, 2, 4])

    assert metrics["ogb_hits@1"].tolist() == [True, False, False]
    assert metrics["ogb_hits@2"].tolist() == [True, True, False]
    assert metrics["ogb_hits@4"].all()
    assert metrics["ogb_mrr"] == pytest.approx([1, 2 / 3, 1 / 2])
