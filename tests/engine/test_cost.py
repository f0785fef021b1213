"""The forecast counts rows, and follows the shortcuts."""

import numpy as np
import pytest

import lp_spark as lp
from lp_spark.engine.cost import Limit
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.whole.planning import cost_of
from tests.views import view_of

LEAVES = 100_000
STAR = view_of(np.column_stack([np.zeros(LEAVES), np.arange(1, LEAVES + 1)]))
SOURCES = STAR.nodes.of_type("node")


def objection(measure, wanted, max_work=None):
    cost = cost_of(measure.scorer(STAR), SOURCES, wanted)
    return Limit(max_work, 2, LEAVES).objection(cost, lambda _: cost.work)


@pytest.mark.parametrize("measure", [lp.AdamicAdar(), lp.ShortestPath(), lp.Popular()], ids=str)
def test_a_star_costs_little_for_ten_rows_and_is_refused_for_all(measure):
    cost = cost_of(measure.scorer(STAR), SOURCES, Ranking(10))
    assert cost.work <= 200 * LEAVES
    assert cost.rows == pytest.approx(10 * LEAVES, rel=1e-4)
    assert "Lower --top-k" in objection(measure, Ranking(LEAVES))
    assert objection(measure, Ranking(LEAVES), max_work=1e13) is None


def test_jaccard_has_no_shortcut():
    assert cost_of(lp.Jaccard().scorer(STAR), SOURCES, Ranking(10)).work >= LEAVES**2


def test_rows_without_evidence_count_only_if_they_are_filled():
    path = view_of(np.column_stack([np.arange(999), np.arange(1, 1000)]))
    scorer, sources = lp.AdamicAdar().scorer(path), path.nodes.of_type("node")
    assert cost_of(scorer, sources, Ranking(500)).rows <= 4_000
    assert cost_of(scorer, sources, Ranking(500, fill=True)).rows == 500_000


def test_a_walk_writes_no_more_rows_than_its_component_has_nodes():
    view = view_of(np.arange(100_000).reshape(-1, 2))
    cost = cost_of(lp.RWR().scorer(view), view.nodes.of_type("node"), Ranking(100_000))
    assert cost.rows == 200_000
