"""A reason names only nodes that the source links to, and is the same on both routes."""

from dataclasses import dataclass

import networkx as nx
import pytest

import lp_spark as lp
from lp_spark.engine.results.columns import Ranking
from tests.engine.networks import CRAMPED, RELATIONS, engines, ranked_sharded, ranked_whole
from tests.views import engine_of

EXPLAINED = Ranking(6, explain=True)


@dataclass(frozen=True)
class Reading(lp.Popular):
    """Gives reasons as a model with these meta paths would."""

    last_reason = "popular"
    paths: tuple[str, ...] = ()

    def meta_paths(self, schema):
        return list(map(schema.parse, self.paths))


def lines(relations, measure, source):
    one, several = (engine_of(relations, shards=count) for count in (1, 3))
    rows = ranked_whole(one, measure, EXPLAINED)
    assert ranked_sharded(several, measure, EXPLAINED) == rows
    return {row["dst"]: row["because"] for row in rows if row["src"] == source}


def relation(pairs, src_type="user", dst_type="user"):
    edges = [tuple(each.split("-")) for each in pairs.split()]
    return {"edges": edges, "src_type": src_type, "dst_type": dst_type}


def test_mutual_friends_are_counted_and_the_rarest_named():
    network, (one, _) = nx.Graph(RELATIONS["plain"]["link"]["edges"].tolist()), engines("plain", 2)
    network.remove_edges_from(list(nx.selfloop_edges(network)))
    for row in ranked_whole(one, lp.AdamicAdar(), EXPLAINED):
        (reason,), shared = row["reasons"], nx.common_neighbors(network, row["src"], row["dst"])
        assert (reason["kind"], reason["relation"], reason["count"]) == (
            "shared",
            "link",
            len(shared),
        )
        named = [int(each) for each in reason["ids"]]
        assert set(named) <= shared
        assert [network.degree[n] for n in named] == sorted(network.degree[n] for n in shared)[:3]


@pytest.mark.parametrize(
    "measure", [lp.ItemKNN(), lp.RP3(), lp.AdamicAdar(), lp.Popular()], ids=str
)
def test_an_item_is_explained_by_the_sources_own(measure):
    own, (one, several) = (
        RELATIONS["two types"]["link"]["edges"].tolist(),
        engines("two types", 2, CRAMPED),
    )
    rows = ranked_whole(one, measure, EXPLAINED)
    named = [[row["src"], int(each)] for row in rows for r in row["reasons"] for each in r["ids"]]
    assert named and all(pair in own for pair in named)
    assert ranked_sharded(several, measure, EXPLAINED) == rows


def test_friends_are_explained_by_every_relation_that_was_read():
    relations = {
        "friend": relation("ann-bo bo-cy cy-di ed-flo gus-flo"),
        "listen": relation("ann-abba ann-blur cy-abba ed-abba ed-blur bo-abba", dst_type="artist"),
    }
    found = lines(relations, Reading(paths=("listen/^listen/friend",)), "ann")
    assert found == {
        "cy": "1 mutual friend: bo; 1 artist in common: abba",
        "di": "through 1 of your friends: bo",
        "ed": "2 artists in common: blur, abba",
        "flo": "through 2 of your artists: blur, abba",
        "gus": "popular",
    }


def test_another_customer_is_never_named():
    relations = {
        "buy": relation("ann-tea bo-jam cy-jam cy-tea", dst_type="item"),
        "friend": relation("ann-bo"),
    }
    found = lines(relations, Reading(paths=("friend/buy",)), "ann")
    assert found == {"jam": "you have tea; through 1 of your friends"}


def test_many_own_items_are_counted():
    buys = " ".join(f"{user}-{item}" for user in ("ann", "bo") for item in "abcde")
    found = lines({"buy": relation(f"{buys} bo-z", dst_type="item")}, lp.ItemKNN(), "ann")
    assert found["z"].startswith("you have ") and found["z"].endswith(" and 2 more")
