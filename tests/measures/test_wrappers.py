import networkx as nx
import numpy as np
import pytest

import lp_spark as lp
from lp_spark.measures.parser import as_measure
from tests.views import dense, view_of


def weighted_view(**described):
    """Random weights leave no ties for the oracle to break."""
    edges = np.array(nx.gnm_random_graph(40, 300, seed=0, directed=True).edges)
    return view_of(edges, weight=np.random.default_rng(0).uniform(1, 2, len(edges)), **described)


@pytest.mark.parametrize(
    ("of", "weighted", "directed"),
    [
        ("adamic_adar", False, False),
        ("adamic_adar", True, True),
        ("low_rank(4)", True, False),
        ("commute_time", False, False),
    ],
)
def test_unseen_bigrams_count_the_links_of_the_closest_nodes(of, weighted, directed):
    view = weighted_view(directed=directed)
    closeness = dense(view, as_measure(of).scorer(view))[:40, :40]
    np.fill_diagonal(closeness, -np.inf)
    closest = closeness >= np.sort(closeness, axis=1)[:, [-5]]
    links = view.adjacency().to_scipy().toarray()[:40, :40] > 0
    expected = np.where(closest, closeness if weighted else 1.0, 0) @ links
    scorer = lp.UnseenBigrams(of, neighbors=5, weighted=weighted).scorer(view)
    src, dst = np.indices((40, 40), np.int32).reshape(2, -1)

    np.testing.assert_allclose(dense(view, scorer)[:40, :40], expected)
    np.testing.assert_allclose(scorer.pairs(src, dst), expected.ravel())


@pytest.mark.parametrize("of", ["adamic_adar", "commute_time", "low_rank(4)"])
def test_pruned_scores_again_without_the_weakest_links(of):
    view, inner = weighted_view(), as_measure(of)
    src, dst = view.links()[:2]
    weakest = np.argsort(inner.scorer(view).pairs(src, dst))[: len(src) // 4]
    rest = view.without(src[weakest], dst[weakest])
    scorer = lp.Pruned(of, fraction=0.25).scorer(view)
    best = scorer.top(np.arange(40, dtype=np.int32), 40, view.mask())

    np.testing.assert_allclose(dense(view, scorer), dense(rest, inner.scorer(rest)))
    assert len(best.dst) > 0
    assert not view.adjacency().contains(best.src, best.dst).any()


def test_wrappers_nest_and_are_spelt_as_they_are_read():
    measure = as_measure(
        "pruned(of=unseen_bigrams(of=low_rank(rank=4), neighbors=3), fraction=0.2)"
    )

    assert measure == lp.Pruned(lp.UnseenBigrams(lp.LowRank(4), 3), 0.2) == as_measure(str(measure))


@pytest.mark.parametrize(
    ("measure", "described", "cause"),
    [
        (lp.UnseenBigrams(), {"src_type": "user", "dst_type": "item"}, "one node type"),
        (lp.UnseenBigrams("hitting_time", weighted=True), {}, "no positive scores"),
        (lp.Pruned("commute_time"), {"directed": True}, "directed"),
    ],
)
def test_what_has_no_meaning_is_refused(measure, described, cause):
    with pytest.raises(lp.InputError, match=cause):
        measure.check(view_of([(0, 1)], **described).schema, None)
