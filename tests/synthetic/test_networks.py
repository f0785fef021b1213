import networkx as nx
import numpy as np
import pandas as pd
import pytest

from lp_spark.errors import InputError
from lp_spark.synthetic import friendships, social_network


def rows(frame):
    return sorted(map(tuple, frame.collect()))


def test_friendships_are_distinct_skewed_and_clustered(spark):
    links = friendships(spark, 20_000).toPandas()
    graph = nx.from_pandas_edgelist(links, "src", "dst")
    degrees = np.array([degree for _, degree in graph.degree])

    assert graph.number_of_edges() == len(links) == pytest.approx(20_000, rel=0.05)
    assert nx.number_of_selfloops(graph) == 0
    assert degrees.mean() == pytest.approx(20, rel=0.1)
    assert degrees.max() > 15 * np.median(degrees)
    assert nx.average_clustering(graph) > 10 * nx.density(graph)


def test_rows_follow_the_seed_and_not_the_partitioning(spark):
    expected = rows(friendships(spark, 2_000, seed=1))
    spark.conf.set("spark.sql.leafNodeDefaultParallelism", "7")
    try:
        assert rows(friendships(spark, 2_000, seed=1)) == expected
    finally:
        spark.conf.unset("spark.sql.leafNodeDefaultParallelism")
    assert rows(friendships(spark, 2_000, seed=2)) != expected


def test_friends_share_more_places_than_strangers(spark):
    tables = {name: table.toPandas() for name, table in social_network(spark, 2_000).items()}
    visits = pd.crosstab(tables["checkins"].user, tables["checkins"].place).clip(upper=1)
    visits = visits.reindex(range(2_000), fill_value=0).to_numpy(float)
    shared = visits @ visits.T

    assert list(tables["posts"]) == ["user", "post", "text", "created_at", "lat", "lon", "place"]
    for links in (tables["friends"], tables["follows"]):
        assert shared[links.src, links.dst].mean() > 2 * shared.mean()


def test_too_small_a_network_is_refused(spark):
    with pytest.raises(InputError, match="between 10 and"):
        friendships(spark, 5)
