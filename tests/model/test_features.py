"""Features and candidates, against dense numpy and networkx."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import lp_spark as lp
from lp_spark.model.features import stepping
from lp_spark.model.features.plan import PAIR_TABLE, FeaturePlan
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.listing import schema_routes
from tests.views import numbers, typed_view, view_of

PLAIN = FeaturePlan()


def reach(space, src, dst):
    src, dst = np.array(src, np.int32), np.array(dst, np.int32)
    return space.reach(np.unique(src), 0, given=(src, dst))


def named(space, src, dst):
    return dict(zip(space.names, space.features(reach(space, src, dst)).T, strict=True))


def dense(view, relation=None, reverse=False):
    return view.adjacency(relation, reverse).to_scipy().toarray()


def random_edges(count, nodes, seed=0):
    return np.random.default_rng(seed).integers(nodes, size=(count, 2))


def test_neighbour_features_equal_networkx():
    view = view_of(random_edges(90, 40))
    graph = nx.from_numpy_array(dense(view))
    pairs = sorted(pair for pair in nx.non_edges(graph) if max(pair) < view.nodes.count)
    found = named(FeatureSpace(view, PLAIN), *zip(*pairs, strict=True))

    def oracle(measure):
        return [score for *_, score in measure(graph, pairs)]

    hops = dict(nx.shortest_path_length(graph))
    assert np.expm1(found["link/link: Adamic-Adar"]) == pytest.approx(
        oracle(nx.adamic_adar_index), abs=1e-5
    )
    assert found["link/link: Jaccard"] ** 2 == pytest.approx(
        oracle(nx.jaccard_coefficient), abs=1e-5
    )
    assert np.exp(found["hops"]) - 1 == pytest.approx(
        [hops[u].get(v, 40) for u, v in pairs], abs=1e-4
    )
    assert found["target: clustering"] == pytest.approx([nx.clustering(graph, v) for _, v in pairs])


def test_walks_equal_dense_products_that_stop_at_the_source():
    edges = random_edges(120, 30)
    view = view_of(edges, weight=np.arange(1.0, 121))
    space, source, weights = FeatureSpace(view, PLAIN), 3, dense(view)
    reached = reach(space, [source] * view.size, range(view.size))

    def walk(matrix, length):
        step = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)
        onward = step * (np.arange(view.size) != source)[:, None]
        return step[source] @ np.linalg.matrix_power(onward, length - 1)

    for length in range(2, 9):
        channels = space.routes.channels(reached.raw, ("link",) * length)
        assert channels[stepping.WALK] == pytest.approx(walk(weights > 0, length), abs=1e-6)
    strong = space.routes.channels(reached.raw, ("link",) * 3)[stepping.STRONG]
    assert strong == pytest.approx(walk(weights, 3), abs=1e-6)


def test_meta_paths_and_signed_paths_count_as_dense_products_do():
    signs = np.random.default_rng(0).choice([-2, 1], 80)
    view = typed_view(
        {
            "trust": {"edges": random_edges(80, 20), "sign": signs, "directed": True},
            "visit": {"edges": random_edges(50, 20, 1), "dst_type": "place"},
        }
    )
    space = FeatureSpace(view, FeaturePlan(meta_paths=(("visit", "^visit"),)))
    everyone = np.arange(view.size)
    reached = reach(space, np.repeat(everyone, view.size), np.tile(everyone, view.size))
    links, signed = view.links(), np.zeros((view.size, view.size))
    signed[links.src, links.dst] = links.sign
    expected = {
        ("visit", "^visit"): dense(view, "visit") @ dense(view, "visit").T,
        ("+trust", "^-trust"): 1.0 * (signed > 0) @ (signed < 0).T,
        ("^trust", "trust"): dense(view).T @ dense(view),
    }
    for route, counts in expected.items():
        found = space.routes.channels(reached.raw, route)[stepping.COUNT]
        np.testing.assert_array_equal(found.reshape(counts.shape), counts)


def test_a_candidate_has_the_features_of_the_same_pair_given_whatever_the_mask():
    view = view_of(random_edges(3000, 600), time=np.arange(3000))
    space, sources = FeatureSpace(view, PLAIN), np.arange(10, dtype=np.int32)
    mask = view.mask(np.arange(view.size) % 2 == 0)

    offered = space.reach(sources, 50, mask)

    assert np.bincount(offered.src).tolist() == [50] * 10
    assert mask.eligible(offered.src, offered.dst).all()
    given = reach(space, offered.src, offered.dst)
    np.testing.assert_array_equal(space.features(offered), space.features(given))


def test_a_hub_costs_a_bounded_walk_and_still_offers_its_leaves():
    leaves = np.arange(1, 100_001)
    view = view_of(np.column_stack([0 * leaves, leaves]))
    space = FeatureSpace(view, PLAIN)
    hub, leaf = numbers(view, [0, 1])

    offered = space.reach(np.sort(np.array([hub, leaf, view.nodes.unknown_src], np.int32)))

    assert offered.src.tolist() == [leaf] * 300
    assert np.isfinite(space.features(offered)).all()
    assert space.work < 200_000


def test_schema_routes_join_the_targets_types_and_never_undo_an_anchor():
    view = typed_view(
        {
            "friend": {"edges": [(1, 2)], "src_type": "user", "dst_type": "user"},
            "follow": {
                "edges": [(1, 2)],
                "src_type": "other",
                "dst_type": "other",
                "directed": True,
            },
            "same": {"edges": [(1, 1)], "src_type": "user", "dst_type": "other", "anchor": True},
            "write": {"edges": [(1, 1)], "src_type": "user", "dst_type": "post"},
            "contain": {"edges": [(1, 1)], "src_type": "post", "dst_type": "word"},
        }
    )
    spelt = ["/".join(route) for route in schema_routes(view.schema)]

    assert len(spelt) == 32
    assert {"same/follow/^same", "same/^follow/^same", "write/contain/^contain/^write"} <= {*spelt}
    assert not any("same/^same" in path or "^same/same" in path for path in spelt)
    assert all(view.schema.parse(path) for path in spelt)


@pytest.fixture
def described():
    nodes = {
        "id": [1, 2, 3],
        "age": ["20", "23", None],
        "taste": [[1.0, 0.0], [3.0, 4.0], None],
        "city": ["Oslo", "Lima", "Oslo"],
        "ragged": [[1.0], [1.0, 2.0], None],
    }
    pairs = {"src": [2, 1, 9], "dst": [1, 2, 1], "messages": [3, 4, 100]}
    tables = {"nodes:node": pa.table(nodes), PAIR_TABLE: pa.table(pairs)}
    return replace(view_of([(1, 3), (2, 3)]), tables=tables)


def test_the_users_columns_and_measures_become_features(described):
    plan = lp.Supervised(features=["node(age)", "node(taste)", "pair(messages)", "jaccard"])
    one, two, three = numbers(described, [1, 2, 3])

    found = named(FeatureSpace(described, plan.requested()), [one, one], [two, three])

    assert np.sinh(found["node(age): distance"]) == pytest.approx([3, 0])
    assert found["node(age): target is missing"].tolist() == [0, 1]
    assert found["node(taste): cosine"] == pytest.approx([0.6, 0])
    assert np.sinh(found["pair(messages)"]) == pytest.approx([7, 0])
    assert np.sinh(found["jaccard"]) == pytest.approx([1, 0])
    assert "hops" not in found


@pytest.mark.parametrize(
    ("feature", "complaint"),
    [
        ("node(agee)", "Did you mean 'age'"),
        ("node(city)", "must hold numbers"),
        ("node(ragged)", "differ in length"),
        ("pair(calls)", "Choose from: messages"),
    ],
)
def test_unusable_columns_are_refused(described, feature, complaint):
    with pytest.raises(lp.InputError, match=complaint):
        _ = FeatureSpace(described, lp.Supervised(features=feature).requested()).names


def test_an_unreachable_node_is_equally_far_whether_or_not_the_search_runs_out():
    views = [view_of(random_edges(links, 2000)) for links in (5000, 50_000)]
    hops = [named(FeatureSpace(v, PLAIN), [0], [v.nodes.unknown_dst])["hops"][0] for v in views]
    assert hops[0] == hops[1]
