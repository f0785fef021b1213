import pytest

from lp_spark.errors import InputError
from lp_spark.evaluation.entrants import entrants_for
from lp_spark.graph.schema import RelationSchema, Schema

RELATIONS = {
    "friend": RelationSchema("friend", "user", "user"),
    "visit": RelationSchema("visit", "user", "venue"),
}
SCHEMA = Schema(RELATIONS, ("friend",))


def test_measures_of_one_kind_are_told_apart_and_repeats_enter_once():
    given = ["katz(beta=0.01)", "katz(beta=0.02)", "rwr(0.3)", "jaccard", "jaccard"]
    names = [entrant.name for entrant in entrants_for(given, SCHEMA, "random")]

    assert names == ["katz(beta=0.01)", "katz(beta=0.02)", "rwr", "jaccard"]
    with pytest.raises(InputError, match="Two measures are named 'jaccard'"):
        entrants_for(["jaccard", "rwr(name='jaccard')"], SCHEMA, "random")


def test_all_adds_the_schemas_meta_paths_and_insists_only_on_what_was_named():
    entrants = {each.name: each for each in entrants_for(["all", "katz"], SCHEMA, "new-users")}

    assert {"spectral", "random", "meta_path(path='visit/^visit')"} <= entrants.keys()
    assert [name for name, each in entrants.items() if not each.optional] == ["katz"]
    assert entrants["supervised"].measure.split == "new-users"
