"""On noise, nothing may score well. An honest signal must not be stopped."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import lp_spark as lp
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.evaluation.planning import plan_protocol
from lp_spark.evaluation.protocol import Settings
from lp_spark.evaluation.splits import RandomSplit, TimeSplit
from lp_spark.graph.schema import spell
from lp_spark.io import TimeScale
from tests.holdout.noise import noise_relations
from tests.model.networks import GROUP, communities, visits
from tests.views import typed_view

QUICK = "supervised(classifier='logistic_regression')"


def planned(relations, by_time=False):
    """The view that measures see, and the labelled pairs that give the AUC."""
    full = typed_view(relations)
    targets = full.schema.targets
    split = TimeSplit(targets, 0.1, None, TimeScale()) if by_time else RandomSplit(targets, 0.1)
    _, fold, protocol = plan_protocol(InTask(full), split, Settings((10,), negatives=2000))
    return fold.view, protocol.pairs


@pytest.mark.parametrize("seed", range(80))
def test_on_noise_no_way_of_writing_the_relations_scores_well(seed):
    relations, description = noise_relations(seed)
    try:
        view, pairs = planned(relations, relations["target"]["time"] is not None and seed % 2)
    except lp.InputError as stop:
        assert "restates" in str(stop) and not description.startswith("independent of")
        return
    src, dst = (end[: len(pairs.labels)] for end in (pairs.src, pairs.dst))
    for length in (1, 2, 3):
        for path in view.schema.paths(view.target.src_type, view.target.dst_type, length):
            scores = lp.MetaPath(spell(path), "walk").scorer(view).pairs(src, dst)
            assert 0.4 <= roc_auc_score(pairs.labels, scores) <= 0.6, (description, spell(path))


def noise(nodes=1500, links=6000):
    return pd.DataFrame(
        np.random.default_rng(1).integers(nodes, size=(links, 2)), columns=["src", "dst"]
    )


@pytest.mark.parametrize("form", ["a row a link", "a weight", "a value"])
def test_a_count_of_each_nodes_links_stops_or_is_counted_again(form):
    links = noise()
    ends = np.append(links.src, links.dst)
    nodes, counts = np.unique(ends, return_counts=True)
    other = {
        "a row a link": {"edges": np.column_stack([ends, np.arange(len(ends))])},
        "a weight": {"edges": np.column_stack([nodes, 0 * nodes]), "weight": counts},
        "a value": {"edges": np.column_stack([nodes, counts])},
    }[form] | {"dst_type": "other"}
    friend = {"friend": {"edges": links.to_numpy()}}
    with pytest.raises(lp.InputError, match=r"each node's rows of 'total'.*restates"):
        planned(friend | {"total": other})
    if form != "a value":
        view, _ = planned(friend | {"total": other | {"restates": True}})
        gaps = view.adjacency("total").strengths - view.adjacency().degrees
        assert np.mean(np.abs(gaps[view.nodes.of_type("node")]) < 0.5) > 0.95


def test_a_reputation_made_from_the_signs_stops():
    links = noise().assign(sign=np.random.default_rng(2).choice([-1, 1], 6000))
    received = links.groupby("dst").sign.sum()
    score = {"edges": np.column_stack([received.index, 0 * received]), "weight": received + 30}
    trust = {"edges": links[["src", "dst"]].to_numpy(), "sign": links.sign, "directed": True}
    with pytest.raises(lp.InputError, match=r"'reputation'.*sign"):
        planned({"trust": trust, "reputation": score | {"dst_type": "site"}})


def test_times_that_were_rounded_down_do_not_clear_a_copy():
    edges, times = noise().to_numpy(), np.arange(6000.0)
    relations = {"friend": {"edges": edges, "time": times}}
    with pytest.raises(lp.InputError, match="path contact"):
        planned(relations | {"contact": {"edges": edges, "time": times // 1000 * 1000}}, True)


@pytest.mark.parametrize(("towns", "within"), [(20, 0.1), (200, 0.2), (2, 0.7)])
def test_weak_homophily_is_no_leak(towns, within):
    links, random = noise(2000, 8000), np.random.default_rng(3)
    neighbours = links.src % towns + towns * random.integers(2000 // towns, size=8000)
    links["dst"] = np.where(random.random(8000) < within, neighbours, links.dst)
    town = {
        "edges": np.column_stack([np.arange(2000), np.arange(2000) % towns]),
        "dst_type": "town",
    }
    assert planned({"friend": {"edges": links.to_numpy()}, "town": town})[1].labels.any()


def honest_relations():
    friends, nodes = communities(1000, 5000), np.arange(1000)
    town = {"edges": np.column_stack([nodes, nodes // GROUP]), "dst_type": "town"}
    visit = {"edges": visits(1000), "dst_type": "place"}
    return {"friend": {"edges": friends}, "visit": visit, "town": town}


@pytest.mark.parametrize("target", ["friend", "visit"])
def test_shared_towns_and_places_are_no_leak(target):
    relations = honest_relations()
    view, _ = planned({target: relations[target]} | relations)
    assert len(view.adjacency("town").indices) == 1000


@pytest.mark.parametrize("share", [1.0, 0.2])
def test_a_copy_among_real_links_stops_until_the_user_says_what_it_is(share):
    relations = honest_relations()
    friends = relations["friend"]["edges"]
    copy = {"edges": friends[: int(share * len(friends))]}
    with pytest.raises(lp.InputError, match=r"path contact: it joins .*'contact'.*restates = true"):
        planned(relations | {"contact": copy})
    for said in (True, False):
        view, pairs = planned(relations | {"contact": copy | {"restates": said}})
        links = (end[: len(pairs.labels)][pairs.labels] for end in (pairs.src, pairs.dst))
        assert view.adjacency("contact").contains(*links).any() != said


def test_columns_of_one_frame_stop_training_and_evaluation_until_they_are_hidden(spark):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers((600, 400), size=(4000, 2)), columns=["user", "venue"])
    frame = spark.createDataFrame(rows.assign(cat=rows.venue % 40))

    def graph(restates):
        relations = {"visit": ("user", "venue"), "likes": ("user", "cat"), "kind": ("venue", "cat")}
        return lp.Graph(
            {
                name: lp.Relation(frame.select(*ends), *ends, *ends, restates=restates.get(name))
                for name, ends in relations.items()
            },
            "visit",
        )

    with graph({}) as unsaid:
        for job in (lp.train, lp.evaluate):
            with pytest.raises(lp.InputError, match=r"likes/\^kind.*restates"):
                job(unsaid)
    with graph({"likes": True}) as said:
        results = lp.evaluate(said, [QUICK, "meta_path('likes/^kind')"]).results
    assert all(abs(each["auc"] - 0.5) < 0.07 for each in results.values())


def test_an_earlier_request_is_fair_evidence_and_the_report_names_what_has_no_times(spark):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(300, size=(1100, 2)), columns=["src", "dst"])
    rows["time"] = np.arange(1100) % 1000
    towns = spark.createDataFrame([(node, node % 9) for node in range(300)], "id long, town long")
    relations = {
        "friend": lp.Relation(spark.createDataFrame(rows[:1000]), time="time"),
        "request": lp.Relation(
            spark.createDataFrame(rows.assign(time=rows.time - 150)), time="time"
        ),
    }
    with lp.Graph(relations, "friend", nodes=towns, attributes=["town"]) as graph:
        result = lp.evaluate(graph, QUICK)
    assert result.results["supervised"]["recall@10"] > 0.9
    assert result.protocol["uncut"] == ["town"]
    assert "could not be cut, and may hold later facts: 'town'" in " ".join(
        result.protocol["description"]
    )
