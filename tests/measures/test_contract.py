"""What every measure promises. Defining a measure adds it here."""

import itertools
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import lp_spark as lp
from lp_spark.io.table import LEAST_WEIGHT, MOST_WEIGHT
from lp_spark.measures.parser import as_measure, measures_by_name
from lp_spark.model.features.space import FeatureSpace
from tests.views import engine_of, numbers, view_of, whole_view

ARGUMENTS = {
    "meta_path": "('link/link')",
    "low_rank": "(rank=3)",
    "spectral": "(rank=3)",
    "tri_factorization": "(rank=3)",
}
# A model needs Spark to train, and cosine needs vectors. Each has tests of its own.
MEASURES = [
    as_measure(name + ARGUMENTS.get(name, ""))
    for name, kind in sorted(measures_by_name().items())
    if kind.__module__.startswith("lp_spark.measures") and name != "cosine"
]


@pytest.fixture(scope="module")
def planted():
    """Three cliques in a row, the largest of which lacks the link 0-1."""
    cliques = range(12), range(12, 20), range(20, 26)
    edges = [pair for clique in cliques for pair in itertools.combinations(clique, 2)]
    return view_of([*edges[1:], (11, 12), (19, 20)])


@pytest.mark.parametrize("measure", MEASURES, ids=str)
def test_a_ranking_is_new_sorted_and_agrees_with_pairs(measure, planted):
    scorer, (zero, one) = measure.scorer(planted), numbers(planted, [0, 1])
    found = scorer.top(planted.nodes.of_type("node"), 3, planted.mask())
    assert 0 < found.rank.max() <= 3
    assert len(set(zip(found.src, found.dst, strict=True))) == len(found.dst)
    assert not (planted.adjacency().contains(found.src, found.dst) | (found.src == found.dst)).any()
    assert (np.diff(found.score)[found.rank[1:] > 1] <= 0).all()
    np.testing.assert_allclose(
        scorer.pairs(found.src, found.dst), found.score, rtol=1e-5, atol=1e-6
    )
    if not isinstance(measure, lp.Random):
        assert one in found.dst[found.src == zero]


@pytest.mark.parametrize("measure", MEASURES, ids=str)
def test_it_can_be_a_feature(measure, planted):
    space = FeatureSpace(planted, lp.Supervised(features=["default", measure]).requested())
    features = space.features(space.reach(planted.nodes.of_type("node")))
    own = [at for at, name in enumerate(space.names) if measure.label in name]
    assert np.isfinite(features).all()
    assert features[:, own].std(axis=0).max() > 0


@pytest.mark.parametrize("measure", MEASURES, ids=str)
def test_a_negative_seed_serves(measure):
    view = replace(view_of(list(nx.barabasi_albert_graph(1300, 2, seed=0).edges)), seed=-1)
    assert len(measure.scorer(view).top(np.arange(5, dtype=np.int32), 3, view.mask()).dst)


@pytest.mark.parametrize("scale", [LEAST_WEIGHT, MOST_WEIGHT / 2])
@pytest.mark.parametrize("measure", [*MEASURES, lp.MetaPath("/".join(["link"] * 8))], ids=str)
def test_extreme_weights_give_the_same_ranking_or_a_refusal(measure, scale):
    edges = list(nx.barabasi_albert_graph(60, 3, seed=0).edges)
    weights = np.random.default_rng(0).uniform(1, 2, len(edges))

    def best(weights):
        engine = engine_of({"link": {"edges": edges, "weight": weights}})
        measure.check(engine.schema, engine.statistics)
        view = whole_view(engine)
        return measure.scorer(view).top(np.arange(10, dtype=np.int32), 1, view.mask())

    try:
        found = best(weights * scale)
    except lp.InputError as error:
        assert measure.kind in ("meta_path", "tri_factorization") and "weights" in str(error)
    else:
        assert len(found.dst) == 10 and np.isfinite(found.score).all()
        if measure.kind != "tri_factorization":  # its penalties do not scale
            assert found.dst.tolist() == best(weights).dst.tolist()
