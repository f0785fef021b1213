"""What a hidden link takes with it, and what it must leave."""

import numpy as np
import pytest

import lp_spark as lp
from lp_spark.holdout.hiding import cut_at, hold_out
from tests.views import numbers, typed_view

USER_PLACE = {"src_type": "user", "dst_type": "place"}
VISITS = np.unique(np.random.default_rng(0).integers((200, 300), size=(1500, 2)), axis=0)


def pairs(view, relation):
    links = view.adjacency(relation)
    ends = (view.nodes.names(end).to_pylist() for end in (links.sources, links.indices))
    return dict(zip(zip(*ends, strict=True), links.values.tolist(), strict=True))


def without(view, links):
    return hold_out(view, numbers(view, links[:, 0], "user"), numbers(view, links[:, 1], "place"))


def derived_from(visits):
    tastes, counts = np.unique(visits % (200, 5), axis=0, return_counts=True)
    said = {"restates": True}
    kinds = np.column_stack([np.arange(300), np.arange(300) % 5])
    return {
        "visit": {"edges": visits, **USER_PLACE},
        "visitor": {"edges": visits[:, ::-1], "src_type": "place", "dst_type": "user", **said},
        "kind": {"edges": kinds, "src_type": "place", "dst_type": "kind"},
        "taste": {
            "edges": tastes,
            "weight": counts,
            "src_type": "user",
            "dst_type": "kind",
            **said,
        },
    }


@pytest.mark.parametrize("relation", ["visitor", "taste"])
def test_a_restating_relation_is_as_if_derived_from_the_links_that_are_left(relation):
    relations = derived_from(VISITS)
    if relation == "taste":
        del relations["visitor"]
    hidden = without(typed_view(relations), VISITS[::10])
    expected = typed_view(derived_from(np.delete(VISITS, np.s_[::10], axis=0)))
    assert pairs(hidden, relation) == pytest.approx(pairs(expected, relation))


def test_nothing_from_before_a_cut_is_removed():
    times = np.arange(len(VISITS)) * 10.0
    for said in (None, True):
        request = {"edges": VISITS, "time": times - 150, "restates": said, **USER_PLACE}
        view = typed_view({"visit": {"edges": VISITS, "time": times, **USER_PLACE}, "ask": request})
        past = cut_at(view, 5000)
        assert (len(pairs(past, "visit")), len(pairs(past, "ask"))) == (500, 515)


def test_a_row_of_the_same_instant_goes_with_its_link_and_an_earlier_one_stays():
    times = np.arange(len(VISITS)) * 10.0
    shifts = {"visit": 0, "copy": 0, "ask": 3}
    view = typed_view(
        {n: {"edges": VISITS, "time": times - s, **USER_PLACE} for n, s in shifts.items()}
    )
    hidden = without(view, VISITS[::10])
    assert pairs(hidden, "copy") == pairs(hidden, "visit") != pairs(view, "visit")
    assert pairs(hidden, "ask") == pairs(view, "ask")


@pytest.mark.parametrize(
    ("restates", "left"), [(None, ["gym", "pub"]), (False, ["bar", "gym", "pub"])]
)
def test_the_rest_of_a_links_row_goes_with_it(spark, tmp_path, restates, left):
    rows = "user,place,kind,event\n1,7,bar,buy\n1,8,gym,buy\n1,7,pub,view\n"
    (tmp_path / "a.csv").write_text(rows)
    relations = {
        "buy": lp.Relation(tmp_path / "a.csv", **USER_PLACE, where="event = 'buy'"),
        "kind": lp.Relation(
            f"{tmp_path}/./a.csv", "user", "kind", "user", "kind", restates=restates
        ),
    }

    def kinds_left(task):
        return sorted(kind for _, kind in pairs(without(task.view, np.array([[1, 7]])), "kind"))

    with lp.Graph(relations, "buy") as graph:
        assert graph.engine.collect("test", kinds_left) == [left]
