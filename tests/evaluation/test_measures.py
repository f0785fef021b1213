import pytest

from lp_spark.errors import InputError
from lp_spark.evaluation.measures import measures_for
from lp_spark.graph.schema import RelationSchema, Schema

RELATIONS = {
    "friend": RelationSchema("friend", "user", "user"),
    "visit": RelationSchema("visit", "user", "venue"),
}
SCHEMA = Schema(RELATIONS, ("friend",))


def test_measures_of_one_kind_are_told_apart_and_repeats_enter_once():
    given = ["katz(beta=0.01)", "katz(beta=0.02)", "rwr(0.3)", "jaccard", "jaccard"]
    names = [named.name for named in measures_for(given, SCHEMA, "random")]

    assert names == ["katz(beta=0.01)", "katz(beta=0.02)", "rwr", "jaccard"]
    with pytest.raises(InputError, match="Two measures are named 'jaccard'"):
        measures_for(["jaccard", "rwr(name='jaccard')"], SCHEMA, "random")


def test_all_adds_the_schemas_meta_paths_and_insists_only_on_what_was_named():
    measures = {each.name: each for each in measures_for(["all", "katz"], SCHEMA, "new-users")}

    assert {"spectral", "random", "meta_path(path='visit/^visit')"} <= measures.keys()
    assert [name for name, each in measures.items() if not each.optional] == ["katz"]
    assert measures["supervised"].measure.split == "new-users"
