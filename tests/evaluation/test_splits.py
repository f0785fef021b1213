from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from lp_spark.engine.sharded.in_task import InTask
from lp_spark.errors import InputError
from lp_spark.evaluation.splits import NewUserSplit, RandomSplit, TimeSplit
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.holdout.folds import Splitter
from lp_spark.io import TimeScale
from tests.views import typed_view, view_of

LINK, YEARS = ("link",), TimeScale("years")
EDGES = np.array(nx.gnm_random_graph(60, 200, seed=0).edges)


def held_out(full, split):
    summary, job = ProtocolSummary(), InTask(full)
    fold = Splitter(job).fold(split.rule(Splitter(job), summary))
    src, dst, _ = fold.links()
    split.account(job, len(src), len(fold.view.links().src), summary)
    return fold.view, SimpleNamespace(src=src, dst=dst), summary.facts


def dated(years, edges=EDGES):
    return view_of(edges, time=[YEARS.moment(year) for year in years])


@pytest.mark.parametrize("directed", [False, True])
def test_both_directions_of_a_link_are_held_out_together(directed):
    full = view_of(np.vstack([EDGES, EDGES[:, ::-1]]), directed=directed)
    view, held, facts = held_out(full, RandomSplit(LINK, 0.2))

    assert facts["test_share"] == 0.2
    assert not view.undirected().contains(held.src, held.dst).any()


def test_the_cut_falls_between_whole_years_and_the_true_share_is_given():
    view, _, facts = held_out(dated(2016 + np.arange(200) // 40), TimeSplit(LINK, 0.1, None, YEARS))

    assert (facts["cut"], facts["test_share"]) == ("2020", 0.2)
    assert view.links().last.max() == YEARS.moment(2019)


def test_a_link_that_repeats_after_the_cut_is_no_test_link():
    full = dated([2001, 2002, 2003, 2003], [(1, 2), (2, 3), (2, 1), (1, 3)])
    view, held, _ = held_out(full, TimeSplit(LINK, 0, YEARS.moment(2003), YEARS))

    assert set(full.nodes.names(np.append(held.src, held.dst)).to_pylist()) == {"1", "3"}
    assert view.links().rows.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("years", "split", "reason"),
    [
        ([2020] * 200, TimeSplit(LINK, 0.1, None, YEARS), "Every link first appears at 2020"),
        (
            [2019, 2020] * 100,
            TimeSplit(LINK, 0, YEARS.moment(2021), YEARS),
            "no test link.*2019 to 2020",
        ),
        ([2019, 2020] * 100, TimeSplit(LINK, 0, YEARS.moment(2000), YEARS), "no training link"),
        ([2020] * 200, RandomSplit(LINK, 0.001), "no test link.*--test-share"),
    ],
)
def test_a_split_with_an_empty_side_says_why(years, split, reason):
    with pytest.raises(InputError, match=reason):
        held_out(dated(years), split)


def test_new_users_are_drawn_from_the_anchored_and_keep_their_anchors():
    anchors = {"edges": [(n, n) for n in range(30)], "dst_type": "there", "anchor": True}
    full = typed_view({"link": {"edges": EDGES}, "anchor": anchors})
    split = NewUserSplit(LINK, 0.2, keep=0)
    view, held, _ = held_out(full, split)
    new = (view.adjacency().degrees == 0) & (full.adjacency().degrees > 0)

    assert view.adjacency("anchor").degrees[new].tolist() == [1] * 6
    assert not view.adjacency().degrees[new].any()
    assert (new[held.src] | new[held.dst]).all()
