import numpy as np
import pytest

from lp_spark.alignment.aligner import Aligner, FittedWeights, study
from lp_spark.alignment.anchors import known_anchors
from lp_spark.alignment.cross_validation import cross_validate
from lp_spark.alignment.evidence import starting_weights
from lp_spark.alignment.examples import training_sample
from lp_spark.alignment.networks import Networks
from lp_spark.alignment.scorer import MatchOptions
from lp_spark.errors import InputError
from tests.aligned import aligned_view, are_same, noisy_copies
from tests.views import numbers


def found(view, fitted_weights=None, min_score=0.5):
    """How many matches are right, and how many there are."""
    left, right, _ = (
        Aligner(fitted_weights=fitted_weights).scorer(view).matching(view.mask(), min_score)
    )
    return are_same(view, left, right).sum(), len(left)


def validated(view):
    networks = Networks(view)
    return networks, cross_validate(networks, known_anchors(networks))


def without_anchors(view):
    return view.without(*view.links()[:2])


def test_feedback_spreads_from_a_few_anchors():
    left, right, people = noisy_copies()
    view = aligned_view(left, right, people[:40])
    one_round = FittedWeights((starting_weights(Networks(view)),))

    right_ones, matches = found(view)

    assert right_ones > 0.95 * matches > 0.85 * len(people[40:])
    assert right_ones > 3 * found(view, one_round)[0]


def test_direction_tells_apart_accounts_with_the_same_neighbours():
    anchors = range(10, 16)
    links = [(1, each) for each in anchors] + [(each, 2) for each in anchors]
    links += [(each, each + 1) for each in range(10, 15)]

    assert found(aligned_view(links, links, anchors, directed=True), min_score=0.6) == (2, 2)
    assert found(aligned_view(links, links, anchors), min_score=0.6) == (0, 0)


def test_equal_ids_do_not_break_ties():
    star = [(0, leaf) for leaf in range(1, 31)]

    right_ones, matches = found(aligned_view(star, star, [0]), min_score=0)

    assert matches == 30
    assert right_ones < 5


def test_shared_values_need_no_anchor():
    random = np.random.default_rng(0)
    visits = np.column_stack([np.repeat(np.arange(200), 12), random.integers(0, 600, 2400)])
    places = {
        f"{side}_place": {
            "edges": visits[random.random(2400) < 0.7],
            "src_type": side,
            "dst_type": "place",
        }
        for side in ("left", "right")
    }
    view = without_anchors(aligned_view([(0, 1)], [(2, 3)], [0], **places))

    right_ones, matches = found(view)

    assert right_ones == matches > 160
    assert "unchecked" in study(view)[2][0]


def test_a_hidden_anchor_leaves_no_trace_in_its_features():
    left, right, people = noisy_copies()
    strangers = np.column_stack([people[:300], np.roll(people[:300], 1)])

    _, validation = validated(aligned_view(left, right, strangers))

    for fold in validation.folds:
        _, is_partner = fold.questions()
        assert fold.feedback.free[np.append(*fold.hidden)].all()
        assert (fold.competition.log_odds[fold.round.candidates.pair[is_partner]] < 0).all()


@pytest.mark.parametrize(("in_both", "share"), [(1.0, 1.0), (0.5, 0.6)])
def test_the_share_of_accounts_with_a_partner_is_estimated(in_both, share):
    left, right, people = noisy_copies(1500, in_both, kept=0.9)

    _, overlaps = training_sample(*validated(aligned_view(left, right, people[:200])))

    assert overlaps == pytest.approx([share, share], abs=0.1)


def test_reasons_name_matched_neighbours_and_shared_values():
    left = [("ann", "bob"), ("ann", "cy"), ("ann", "dee"), ("bob", "cy"), ("cy", "eve")]
    right = [(f"@{u}", f"@{v}") for u, v in left]
    cities = {
        "lives": {"edges": [("ann", "Oslo")], "src_type": "left", "dst_type": "city"},
        "lives_there": {"edges": [("@ann", "Oslo")], "src_type": "right", "dst_type": "city"},
    }
    known = [[name, f"@{name}"] for name in ("bob", "cy", "newcomer")]
    view = aligned_view(left, right, known, **cities)
    scorer = Aligner(MatchOptions(True, 0.0, True)).scorer(view)
    src, dst = numbers(view, ["ann", "bob"], "left"), numbers(view, ["@ann", "@bob"], "right")

    because = scorer.explain(src, dst, view.mask()).to_pylist()

    assert because == ["dee~@dee, bob=@bob, cy=@cy, city Oslo", "known anchor"]


def test_anchors_that_lead_to_no_candidate_give_no_match():
    couples = np.arange(60).reshape(-1, 2)
    links = np.vstack([couples, [(100, 101)]])

    assert found(aligned_view(links, links, np.arange(60)), min_score=0) == (0, 0)


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ([(1, 1), (1, 2)], "left account '1' is matched to both"),
        ([(1, 2), (3, 2)], "right account '2' is matched to both"),
        ([(7, 1), (2, 8)], "No anchor joins two accounts that have links"),
    ],
)
def test_unusable_anchors_are_refused(anchors, message):
    path = [(1, 2), (2, 3)]
    with pytest.raises(InputError, match=message):
        study(aligned_view(path, path, anchors))


def test_no_anchors_and_no_shared_values_are_refused():
    with pytest.raises(InputError, match="no anchors, and the networks share no attributes"):
        study(without_anchors(aligned_view([(1, 2)], [(1, 2)], [1])))
