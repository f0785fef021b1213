"""Cosines of the user's vectors, on both routes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import lp_spark as lp
from lp_spark.engine.results.columns import Ranking
from tests.engine.networks import (
    CRAMPED,
    ranked_sharded,
    ranked_whole,
    scored_sharded,
    scored_whole,
)
from tests.views import engine_of

NODES, COSINE = 40, lp.Cosine("vector")
EDGES = np.random.default_rng(0).integers(30, size=(60, 2))  # the last ten nodes have no link
VECTORS = np.random.default_rng(1).normal(size=(NODES, 5)) * (np.arange(NODES) != 7)[:, None]
UNIT = VECTORS / np.maximum(np.linalg.norm(VECTORS, axis=1, keepdims=True), 1e-300)
every_route = pytest.mark.parametrize("shards", [1, 3, 30])


def engine_with(vectors, shards, types=("node", "node")):
    link = {"edges": EDGES, "src_type": types[0], "dst_type": types[1]}
    nodes = {each: {"id": np.arange(NODES), "vector": vectors} for each in types}
    return engine_of({"link": link}, shards=shards, nodes=nodes)


def ranked(engine, ranking):
    rank = ranked_whole if engine.statistics.shards == 1 else ranked_sharded
    return rank(engine, COSINE, ranking)


@every_route
@pytest.mark.parametrize("types", [("node", "node"), ("user", "item")])
def test_a_ranking_serves_nodes_without_links(shards, types):
    engine, cosines = engine_with(VECTORS.tolist(), shards, types), UNIT @ UNIT.T
    engine.router.budget = CRAMPED._replace(total=20_000)
    cosines[tuple(EDGES.T)] = 0
    if types[0] == types[1]:
        cosines[tuple(EDGES.T[::-1])] = cosines[np.diag_indices(NODES)] = 0
    best = [(u, v) for u in range(NODES) for v in np.argsort(-cosines[u])[:4] if cosines[u, v] > 0]
    rows = ranked(engine, Ranking(4))
    assert [(row["src"], row["dst"]) for row in rows] == best
    assert [row["score"] for row in rows] == pytest.approx([cosines[pair] for pair in best])


def test_the_best_overall_and_side_tables_agree_on_both_routes():
    tables = {"targets": pa.table({"id": range(5, 35)}), "sources": pa.table({"id": range(9, 50)})}
    one, several = (replace(engine_with(VECTORS.tolist(), n), tables=tables) for n in (1, 4))
    for ranking in (Ranking(overall=12), Ranking(3, fill=True)):
        expected = [pytest.approx(row) for row in ranked(one, ranking)]
        assert ranked(several, ranking) == expected != []


@every_route
def test_given_pairs_may_score_below_zero(shards):
    engine = engine_with(pa.array(VECTORS.tolist(), pa.list_(pa.float32())), shards)
    src, dst = np.random.default_rng(2).integers(NODES + 2, size=(2, 200))
    src, dst, unit = src[src != dst], dst[src != dst], np.vstack([UNIT, np.zeros((2, 5))])
    pairs = pa.table({"src": src, "dst": dst})
    if shards == 1:
        found = scored_whole(engine, COSINE, pairs)
    else:
        (found,) = scored_sharded(engine, [COSINE], pairs)
    np.testing.assert_allclose(found, (unit[src] * unit[dst]).sum(axis=1), atol=1e-6)


@every_route
@pytest.mark.parametrize("bad", [None, [], [1.0] * 4, [1.0] * 4 + [None], [np.nan] * 5])
def test_a_bad_vector_is_named(shards, bad):
    vectors = VECTORS.tolist()
    vectors[23] = bad
    with pytest.raises(lp.InputError, match="the 'vector' of node 23 "):
        ranked(engine_with(vectors, shards), Ranking())


def test_text_is_no_vector():
    with pytest.raises(lp.InputError, match="not arrays of numbers"):
        ranked(engine_with(["[1, 2]"] * NODES, 1), Ranking())
