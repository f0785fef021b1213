"""Protocols as a task runs them, against dense numpy and networkx. No JVM is needed."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import lp_spark as lp
from lp_spark.alignment.scorer import Matches, MatchOptions
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.evaluation.floors import alignment_metrics, link_metrics
from lp_spark.evaluation.planning import plan_protocol
from lp_spark.evaluation.protocol import Portion, Settings
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.splits import TEST, GivenLinks, GivenPairs, NewUserSplit, RandomSplit
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.measures.scorers import base
from tests.views import dense, numbers, typed_view, view_of

LINK = ("link",)
EDGES = np.array(nx.powerlaw_cluster_graph(120, 4, 0.6, seed=1).edges)


def planned(full, split, **settings):
    _, fold, protocol = plan_protocol(InTask(full), split, Settings((3, 10), **settings))
    return fold.view, protocol


def judged(protocol, scorer, portions=1):
    card = Scorecard("measure", 0)
    protocol.compute_metrics(
        card, [protocol.ask(scorer, Portion(at, portions)) for at in range(portions)], False
    )
    return card


def values(card):
    return {name: figure.value for name, figure in card.metrics.items()}


def with_test(view, pairs, **columns):
    src, dst = zip(*pairs, strict=True)
    return replace(view, tables={TEST: pa.table({**columns, "src": src, "dst": dst})})


def chance_in_top(scores, rivals, k):
    above, tied = (rivals > scores[:, None]).sum(1), (rivals == scores[:, None]).sum(1)
    return np.clip((k - above) / tied, 0, 1)


@pytest.mark.parametrize(
    "measure",
    [
        lp.CommonNeighbors(),
        lp.AdamicAdar(),
        lp.CommuteTime(),
        lp.PreferentialAttachment(),
        lp.Random(),
    ],
    ids=str,
)
@pytest.mark.parametrize(("core", "min_hops"), [(0, 1), (2, 1), (0, 3)])
def test_ranking_figures_equal_a_dense_count(measure, core, min_hops, monkeypatch):
    monkeypatch.setattr(base, "ENTRIES_PER_BLOCK", 700)
    full = view_of(EDGES)
    view, protocol = planned(full, RandomSplit(LINK, 0.3), core=core, min_hops=min_hops)
    scorer = measure.scorer(view)
    actual = values(judged(protocol, scorer, portions=3))

    known = view.adjacency().to_scipy().toarray() > 0
    hidden = (full.adjacency().to_scipy().toarray() > 0) & ~known
    taking_part = (known.sum(1) >= max(core, 1)) & (hidden.sum(1) >= core)
    hops = nx.floyd_warshall_numpy(nx.from_numpy_array(known))
    eligible = np.outer(taking_part, taking_part) & (hops >= max(min_hops, 2))
    tests, scores = hidden & eligible, np.nan_to_num(dense(view, scorer), nan=-1e9).round(7)
    recalls = [
        chance_in_top(scores[node, tests[node]], scores[node, eligible[node]], 10).mean()
        for node in np.flatnonzero(tests.any(1))
    ]
    tests, eligible = np.triu(tests), np.triu(eligible)
    n = tests.sum()
    precision, deeper = (
        chance_in_top(scores[tests], scores[eligible], k).mean() for k in (n, 10 * n)
    )

    assert protocol.summary.facts["test_links"] == n
    assert actual["recall@10"] == pytest.approx(np.mean(recalls), abs=1e-9)
    assert actual["precision@n"] == pytest.approx(precision, abs=1e-9)
    assert actual["recall@10n"] == pytest.approx(deeper, abs=1e-9)
    assert actual["factor_over_random"] == pytest.approx(precision * eligible.sum() / n)


def test_the_number_of_tasks_changes_nothing():
    view, protocol = planned(view_of(EDGES), RandomSplit(LINK, 0.2))
    one, many = (judged(protocol, lp.CommonNeighbors().scorer(view), count) for count in (1, 200))

    assert values(one) == values(many)
    assert one.best_pairs.tolist() == many.best_pairs.tolist()


def test_a_sample_is_stated_and_comes_near_the_whole():
    full = view_of(np.array(nx.powerlaw_cluster_graph(3000, 4, 0.7, seed=0).edges))
    view, exact = planned(full, RandomSplit(LINK, 0.1))
    _, sampled = planned(full, RandomSplit(LINK, 0.1), sample=700)
    truth, estimate = (judged(each, lp.AdamicAdar().scorer(view)) for each in (exact, sampled))

    assert (sampled.summary.facts["sampled"], sampled.summary.facts["sources"]) == (True, 700)
    for metric in ("recall@10", "factor_over_random", "auc"):
        low, high = estimate.metrics[metric].interval
        assert abs(truth.metrics[metric].value - estimate.metrics[metric].value) < high - low


def test_a_random_graph_has_nothing_to_find():
    full = view_of(np.array(nx.gnm_random_graph(3000, 50_000, seed=0).edges))
    view, protocol = planned(full, RandomSplit(LINK, 0.1))

    for measure in (lp.AdamicAdar(), lp.PreferentialAttachment(), lp.Random()):
        assert values(judged(protocol, measure.scorer(view)))["auc"] == pytest.approx(0.5, abs=0.03)


def negatives_of(view, protocol):
    pairs, labels = protocol.pairs, protocol.pairs.labels
    ends = (
        view.nodes.names(end[: len(labels)][~labels]).to_pylist() for end in (pairs.src, pairs.dst)
    )
    return [(int(u), int(v)) for u, v in zip(*ends, strict=True)]


def test_the_one_unlinked_pair_is_the_only_negative():
    edges = [(u, v) for u in range(5) for v in range(u) if (u, v) != (4, 0)]
    view, protocol = planned(view_of(edges), RandomSplit(LINK, 0.2), negatives=10)

    assert list(map(set, negatives_of(view, protocol))) == [{0, 4}]
    assert "10 negatives were wanted, but only 1 could be found." in protocol.summary.words


def test_negatives_avoid_links_test_links_and_their_reverses():
    graph = nx.gnm_random_graph(40, 500, seed=0, directed=True)
    full = view_of(list(graph.edges), directed=True)
    negatives = negatives_of(*planned(full, RandomSplit(LINK, 0.3), negatives=300))

    assert len(set(negatives)) == 300
    assert not any(u == v or graph.has_edge(u, v) or graph.has_edge(v, u) for u, v in negatives)


def test_given_links_that_are_known_or_unseen_are_counted_apart():
    path = view_of([(1, 2), (2, 3), (3, 4), (4, 5)])
    full = with_test(path, [(1, 3), (3, 1), (2, 1), (1, 77), (1, 88)])
    view, protocol = planned(full, GivenLinks(LINK))
    facts = protocol.summary.facts

    assert (facts["test_links"], facts["known_test_links"], facts["unseen_links"]) == (1, 1, 2)
    assert values(judged(protocol, lp.CommonNeighbors().scorer(view)))["mrr"] == pytest.approx(
        5 / 6
    )


def test_labelled_pairs_equal_scikit_learn_and_positives_are_hidden_first():
    graph = nx.Graph(EDGES.tolist())
    positives, negatives = list(graph.edges)[::9], list(nx.non_edges(graph))[::70]
    labels = [True] * len(positives) + [False] * len(negatives)
    full = with_test(view_of(EDGES), positives + negatives, label=labels)
    view, protocol = planned(full, GivenPairs(LINK))
    actual = values(judged(protocol, lp.Jaccard().scorer(view), portions=2))

    graph.remove_edges_from(positives)
    scores = [score for *_, score in nx.jaccard_coefficient(graph, positives + negatives)]
    assert actual["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-9)
    assert actual["average_precision"] == pytest.approx(
        average_precision_score(labels, scores), abs=1e-9
    )


def test_test_labels_do_not_move_the_threshold():
    pairs, labels = list(nx.non_edges(nx.Graph(EDGES.tolist())))[:200], np.arange(200) < 30
    thresholds = set()
    for given in (labels, ~labels):
        view, protocol = planned(with_test(view_of(EDGES), pairs, label=given), GivenPairs(LINK))
        thresholds.add(judged(protocol, lp.AdamicAdar().scorer(view)).confusion.threshold)

    assert len(thresholds) == 1 and thresholds.pop() > 0


def test_signs_of_held_out_links_are_the_labels():
    full = view_of(EDGES, sign=np.where(EDGES[:, 0] < 3, -1, 1), directed=True)
    view, protocol = planned(full, RandomSplit(LINK, 0.4))
    card = judged(protocol, lp.PreferentialAttachment().scorer(view))

    raters = np.array(view.nodes.names(protocol.pairs.src).to_pylist(), dtype=int)
    assert protocol.pairs.labels.tolist() == (raters >= 3).tolist()
    assert protocol.summary.headline == "auc"
    scores = lp.PreferentialAttachment().scorer(view).pairs(protocol.pairs.src, protocol.pairs.dst)
    assert values(card)["negative_average_precision"] == pytest.approx(
        average_precision_score(raters < 3, -scores)
    )


def test_a_floor_may_name_just_the_figures_that_some_trial_gives():
    plain = view_of(EDGES)
    signed = view_of(EDGES, sign=np.where(EDGES[:, 0] < 3, -1, 1), directed=True)
    labelled = with_test(plain, [(1, 50), (1, 60)], label=[True, False])
    random = RandomSplit(LINK, 0.4)
    given = set()
    for full, split in [(plain, random), (signed, random), (labelled, GivenPairs(LINK))]:
        view, protocol = planned(full, split)
        given.update(judged(protocol, lp.Jaccard().scorer(view)).metrics)

    assert given == link_metrics((3, 10))


def test_only_new_users_are_ranked_for_and_by_the_links_they_kept():
    full, split = view_of(EDGES), NewUserSplit(LINK, 0.25, keep=2)
    view, protocol = planned(full, split)
    bands = judged(protocol, lp.AdamicAdar().scorer(view)).by_degree

    assert len(protocol.sources()) == 30
    assert view.undirected().degrees[protocol.sources()].max() == 2
    assert [band.links for band in bands] == ["0", "1-2"]
    assert sum(band.sources for band in bands) == 30


def test_alignment_ranks_from_both_sides_and_checks_the_matching():
    ring = [(n, (n + 1) % 5) for n in range(5)]
    relations = {
        "anchor": {"edges": [(0, 0)], "src_type": "left", "dst_type": "right", "anchor": True},
        "left": {"edges": ring, "src_type": "left", "dst_type": "left"},
        "right": {"edges": ring, "src_type": "right", "dst_type": "right"},
    }
    full = with_test(typed_view(relations), [(1, 1), (2, 2), (3, 3)])
    split, settings = GivenLinks(("anchor",)), Settings((1,), aligning=True, min_score=0.5)
    left, right = numbers(full, [1, 2, 2, 3], "left"), numbers(full, [1, 2, 3, 4], "right")
    scores = Adjacency.from_pairs(full.size, left, right, np.array([0.9, 0.3, 0.6, 0.2]))
    protocol = plan_protocol(InTask(full), split, settings).protocol
    actual = values(judged(protocol, Matches(full, scores, MatchOptions())))

    assert actual.keys() == alignment_metrics((1,))
    # (1, 1) is first both ways, (2, 2) only from the right, and (3, 3) is no candidate.
    assert actual["hits@1"] == pytest.approx(3 / 6)
    assert actual["mrr"] == pytest.approx((1 + 1 + 1 / 2 + 1 + 1 / 3 + 1 / 3) / 6)
    assert (actual["matching_precision"], actual["matching_recall"]) == pytest.approx(
        (1 / 2, 1 / 3)
    )
