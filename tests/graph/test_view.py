import pytest

from tests.views import numbers, view_of

EDGES = [("a", "b"), ("b", "a"), ("a", "b"), ("b", "c")]


def weight(view, src, dst, relation=None):
    types = view.schema.relation(relation).src_type, view.schema.relation(relation).dst_type
    return view.adjacency(relation).to_scipy()[
        numbers(view, [src], types[0])[0], numbers(view, [dst], types[1])[0]
    ]


def test_weights_of_repeated_rows_add_up():
    view = view_of(EDGES, weight=[1, 2, 4, 8])
    assert [weight(view, *pair) for pair in ("ab", "ba", "cb", "ac")] == [7, 7, 8, 0]


def test_a_time_cut_sees_only_earlier_rows():
    view = view_of(EDGES, weight=[1, 2, 4, 8], time=[10, 30, 20, 40], sign=[5, -1, 2, 1])
    links = view.before(30).links()
    assert [each.tolist() for each in links[2:]] == [[10], [20], [2], [2]]
    assert weight(view.before(30), "a", "b") == 5
    assert sorted(view.links().rating) == [-1, 1]
    assert view.before(30).present.sum() == 2


def test_ages_count_from_the_latest_row_in_view():
    view = view_of(EDGES, time=[10, 30, 20, 40], half_life=10.0)
    assert weight(view, "a", "b") == 1 / 8 + 1 / 2 + 1 / 4
    assert weight(view.before(25), "a", "b") == 1 / 2 + 1


@pytest.mark.parametrize(("directed", "left"), [(False, 0), (True, 1)])
def test_hiding_a_link_hides_all_its_rows(directed, left):
    view = view_of(EDGES, time=[1, 2, 3, 4], directed=directed)
    hidden = view.without(numbers(view, ["a"]), numbers(view, ["b"]))
    assert [weight(hidden, *pair) for pair in ("ab", "ba", "bc")] == [0, left, 1]


def test_far_apart_ids_cost_no_more():
    assert view_of([(3, 4_000_000_000), (4_000_000_000, -7)]).nodes.count == 3
