import numpy as np
import pytest

from lp_spark.alignment import candidates
from lp_spark.alignment.anchors import known_anchors
from lp_spark.alignment.candidates import CandidateMatches, Pairs, propose
from lp_spark.alignment.evidence import Evidence
from lp_spark.alignment.networks import Networks, shared_types
from tests.aligned import aligned_view, noisy_copies
from tests.views import numbers


def all_pairs(networks):
    return Pairs(*np.array(np.nonzero(np.outer(networks.is_left, networks.is_right)), np.int32))


@pytest.mark.parametrize("directed", [False, True])
def test_gain_and_cost_add_up_to_the_likelihood_ratio(directed):
    left, right, people = noisy_copies(40, kept=0.6)
    view = aligned_view(left, right, people[:15], directed)
    networks, random = Networks(view), np.random.default_rng(0)
    known, pairs = known_anchors(networks), all_pairs(networks)
    guessed = pairs.where(random.random(pairs.total) < 0.05)
    beliefs = guessed.both_ways(view.size, random.random(guessed.total) / 10)

    features = Evidence(networks, known).features(
        beliefs, pairs, CandidateMatches.of(pairs, view.size)
    )

    soft = beliefs.to_scipy().toarray()
    links = [view.adjacency(name).to_scipy().toarray() for name in ("left", "right")]
    for end, (own, other) in enumerate([links, links[::-1]]):
        anchored = own[np.ix_(known[end], known[end])]
        mirrored = other[np.ix_(known[1 - end], known[1 - end])]
        repeated = ((anchored * mirrored).sum() + 1) / (anchored.sum() + 2)
        expected = np.outer(other.sum(axis=1), other.sum(axis=0)) / other.sum()
        surprise = np.divide(1 + expected, expected, out=np.zeros_like(other), where=other > 0)
        factors = 1 - repeated * soft.sum(axis=1)[:, None] + repeated * soft @ surprise.T
        ratio = (own @ np.log(factors))[pairs[end], pairs[1 - end]]
        assert features[:, 1 + end] + features[:, 3 + end] == pytest.approx(ratio, abs=1e-4)


def test_thousands_of_shared_neighbours_do_not_overflow():
    star = np.column_stack([np.zeros(3000, int), np.arange(1, 3001)])
    networks = Networks(aligned_view(star, star, np.arange(1, 3001)))
    known, size = known_anchors(networks), networks.view.size
    hubs = Pairs(numbers(networks.view, [0], "left"), numbers(networks.view, [0], "right"))
    matches = known.both_ways(size, np.ones(known.total))

    features = Evidence(networks, known).features(matches, hubs, CandidateMatches.of(hubs, size))

    assert features[0, 1] == pytest.approx(3000 * np.log(1 + 3), rel=1e-4)


def test_each_pair_stands_once_at_each_end():
    pairs = Pairs(np.array([3, 3, 5], np.int32), np.array([0, 1, 0], np.int32))
    candidates = CandidateMatches.of(pairs, 6)

    assert candidates.account[candidates.at_left].tolist() == [3, 3, 5]
    assert candidates.account[candidates.at_right].tolist() == [0, 1, 0]
    assert (candidates.other == candidates.account[candidates.mirror]).all()
    assert (candidates.pair == candidates.pair[candidates.mirror]).all()


def test_a_hub_proposes_nobody_once_it_costs_too_much(monkeypatch):
    star = np.array([(0, leaf) for leaf in range(1, 4001)] + [(1, 2)])
    networks = Networks(aligned_view(star, star, [0, 1]))
    known, size = known_anchors(networks), networks.view.size
    free = ~np.isin(np.arange(size), known)
    monkeypatch.setattr(candidates, "_STEPS_ALWAYS_ALLOWED", 0)

    pairs = propose(networks, networks.neighbours, known.both_ways(size, np.ones(2)), free)

    assert networks.view.nodes.names(np.append(*pairs)).to_pylist() == ["2", "2"]


def test_values_are_reached_directly_or_through_an_accounts_own_things():
    def relation(src_type, dst_type):
        return {"edges": [(1, 1)], "src_type": src_type, "dst_type": dst_type}

    more = {
        "uses": relation("left", "word"),
        "by": relation("post", "right"),
        "holds": relation("post", "word"),
        "likes": relation("left", "page"),
    }
    shared = shared_types(aligned_view([(1, 2)], [(1, 2)], [1], **more).schema)

    spelt = {name: [list(map(str, path)) for (path,) in paths] for name, paths in shared.items()}
    assert spelt == {"word": [["uses"], ["^by", "holds"]]}
