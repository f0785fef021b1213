import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lp_spark.alignment.candidates import CandidateMatches, Pairs
from lp_spark.alignment.competition import Competition, sigmoid
from lp_spark.alignment.matching import stable_matching

TREE = Pairs(*np.array([(0, 4), (0, 5), (1, 5), (1, 6), (2, 5), (3, 6)], np.int32).T)


def test_beliefs_on_a_tree_are_the_marginals_over_all_matchings():
    margins = np.array([2.0, 3.0, -1.0, 0.5, 4.0, 1.0])
    subsets = np.array(list(itertools.product([False, True], repeat=TREE.total)))
    matchings = subsets[[len(set(np.append(*TREE.where(s)))) == 2 * s.sum() for s in subsets]]
    odds = np.exp(matchings @ margins)

    beliefs = sigmoid(Competition.among(CandidateMatches.of(TREE, 7), margins).log_odds)

    assert beliefs == pytest.approx(odds @ matchings / odds.sum())


def test_overwhelming_rivals_still_share_one_partner():
    twins = Pairs(np.array([0, 1], np.int32), np.array([2, 2], np.int32))
    competition = Competition.among(CandidateMatches.of(twins, 3), np.array([5000.0, 5000.0]))

    assert sigmoid(competition.log_odds) == pytest.approx([0.5, 0.5])


def test_slopes_are_the_derivatives_of_appeal():
    random, candidates = np.random.default_rng(0), CandidateMatches.of(TREE, 7)
    features, weights = random.normal(size=(6, 3)).astype(np.float32), random.normal(size=3)
    entries = np.arange(len(candidates.pair))

    def utility(at):
        return Competition.among(candidates, features @ at).utility(entries)

    slopes = Competition.among(candidates, features @ weights).utility_slopes(
        features, entries >= 0
    )

    measured = [(utility(weights + step) - utility(weights)) / 1e-6 for step in 1e-6 * np.eye(3)]
    assert slopes == pytest.approx(np.transpose(measured), abs=1e-4)


@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(6, 11)), st.integers(1, 4)))
def test_the_matching_is_one_to_one_and_stable(scored):
    left, right = np.array(list(scored), np.int32).reshape(-1, 2).T.copy()
    scores = np.array(list(scored.values()), float)

    matched = stable_matching(left, right, scores, np.arange(len(scores), dtype=np.uint64))

    held = np.zeros(12)
    held[left[matched]] = held[right[matched]] = scores[matched]
    assert np.count_nonzero(held) == 2 * matched.sum()
    assert (scores <= np.maximum(held[left], held[right])).all()
