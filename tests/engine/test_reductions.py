"""Every scorer's shortcuts give what a plain sort of all its pairs gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lp_spark as lp
from lp_spark.engine.whole.ranking import best_directed
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.best_lists import BestPairs
from lp_spark.kernels.score_rows import ScoreRows
from tests.oracles import all_pairs, graphs
from tests.views import view_of

MEASURES = [
    lp.AdamicAdar(),
    lp.CommonNeighbors(),
    lp.Jaccard(),
    lp.PreferentialAttachment(),
    lp.Random(),
    lp.ShortestPath(),
    lp.RWR(),
]


def sorted_pairs(view, matrix, scorer, mask):
    scores = all_pairs(view, scorer)
    pairs = [
        (-float(f"{scores[u, v]:.10g}"), u, v)
        for u in range(view.nodes.count)
        for v in range(view.nodes.count)
        if u != v and not matrix[u, v] and mask.allowed[v] and mask.groups[u] == mask.groups[v] >= 0
        if not mask.excluded.to_scipy()[u, v] and scores[u, v] != 0 and not np.isnan(scores[u, v])
    ]
    return [(u, v) for _, u, v in sorted(pairs)]


def random_mask(view, seed):
    random = np.random.default_rng(seed)
    barred = random.integers(0, view.size, (2, 5)).astype(np.int32)
    groups = random.choice([0, 0, 0, 0, 1, -1], view.size).astype(np.int32)
    mask = view.mask(random.random(view.size) < 0.8)
    return mask._replace(excluded=Adjacency.from_pairs(view.size, *barred), groups=groups)


@pytest.mark.parametrize("measure", MEASURES, ids=str)
@given(graph=graphs(), k=st.integers(1, 4), seed=st.integers(0, 99))
def test_top_k(measure, graph, k, seed):
    view, matrix = graph
    scorer, mask, sources = (
        measure.scorer(view),
        random_mask(view, seed),
        view.nodes.of_type("node"),
    )
    ordered, found = sorted_pairs(view, matrix, scorer, mask), scorer.top(sources, k, mask)
    expected = [pair for u in sources for pair in [each for each in ordered if each[0] == u][:k]]
    assert list(zip(found.src, found.dst, strict=True)) == expected


@pytest.mark.parametrize("measure", MEASURES, ids=str)
@given(graph=graphs(), n=st.integers(1, 9))
def test_top_n(measure, graph, n):
    view, matrix = graph
    scorer, mask, sources = measure.scorer(view), view.mask(), view.nodes.of_type("node")
    once = {}
    for pair in sorted_pairs(view, matrix, scorer, mask):
        once.setdefault(frozenset(pair) if view.target.symmetric else pair, pair)
    halves = [best_directed(scorer, sources[at::2].copy(), n, mask) for at in (0, 1)]
    best, _ = BestPairs.joined(halves).overall(n, view.target.symmetric)
    assert list(zip(best.src, best.dst, strict=True)) == list(once.values())[:n]


def test_rounding_noise_decides_no_tie():
    view = view_of([(0, 1), (2, 3), (4, 5)])
    mask = view.mask()._replace(known=Adjacency.empty(view.size))
    scores = np.array([[np.nan, 0.3, 0.1 + 0.2, 0.3, 0.3001, 0.1]])
    nodes = np.arange(6, dtype=np.int32)
    best = ScoreRows.from_dense(nodes[:1], nodes, scores).best(3, mask)
    assert best.dst.tolist() == [4, 1, 2]
    assert best.score[1] == best.score[2]


@given(graph=graphs(), seed=st.integers(0, 99))
def test_candidates_are_counted(graph, seed):
    view, _ = graph
    mask, nodes = random_mask(view, seed), view.nodes.of_type("node")
    expected = [mask.eligible(np.full_like(nodes, source), nodes).sum() for source in nodes]
    assert mask.candidates(nodes).tolist() == expected
