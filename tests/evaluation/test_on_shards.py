"""Evaluation on shards, against a task that holds the whole graph. No JVM is needed."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lp_spark as lp
from lp_spark.engine.results.columns import Ranking
from lp_spark.engine.sharded import walks
from lp_spark.engine.sharded.distribution import Distribution
from lp_spark.engine.sharded.finish import Wanted
from lp_spark.engine.sharded.in_task import InTask
from lp_spark.engine.sharded.scope import read_scope, these_nodes
from lp_spark.engine.sharded.stages import Stages
from lp_spark.evaluation import on_shards, suggestions
from lp_spark.evaluation.planning import plan_protocol
from lp_spark.evaluation.protocol import Portion, Settings
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.splits import (
    TEST,
    GivenLinks,
    GivenPairs,
    NewUserSplit,
    RandomSplit,
    TimeSplit,
)
from lp_spark.io import TimeScale
from lp_spark.measures.reasons import reasons_for
from tests.engine.networks import ranked_sharded
from tests.views import engine_of, whole_view

LINK = ("link",)
EDGES = np.array(nx.powerlaw_cluster_graph(150, 4, 0.6, seed=1).edges)
RANDOM = np.random.default_rng(0)
PAIRS = dict(zip(("src", "dst"), RANDOM.integers(160, size=(2, 300)), strict=True))
TIMES = RANDOM.integers(40, size=len(EDGES) + 99)
MEASURES = [lp.Jaccard(), lp.PreferentialAttachment(), lp.Random()]
ALSO = {
    "directed": [lp.RWR(0.6)],
    "time": [lp.RWR(0.6)],
    "two types": [lp.ItemKNN(20)],
    "side tables": [lp.Cosine("vector")],
}
NODES = {
    "id": np.arange(150),
    "team": np.arange(150) % 2,
    "vector": RANDOM.normal(size=(150, 3)).tolist(),
}
PLAIN, AT_RANDOM = {"edges": EDGES}, RandomSplit(LINK, 0.2)
CASES = {
    "random": (PLAIN, AT_RANDOM, {}, {}),
    "a sample of a core": (PLAIN, RandomSplit(LINK, 0.4), {"core": 2, "sample": 20}, {}),
    "far pairs": (PLAIN, RandomSplit(LINK, 0.4), {"min_hops": 3}, {}),
    "directed": ({**PLAIN, "directed": True}, AT_RANDOM, {}, {}),
    "two types": ({**PLAIN, "dst_type": "item"}, AT_RANDOM, {}, {}),
    "signs": ({**PLAIN, "sign": np.sign(EDGES[:, 0] - 9.5), "directed": True}, AT_RANDOM, {}, {}),
    "time": (
        {
            "edges": np.vstack([EDGES, EDGES[:99]]),
            "time": TIMES,
            "weight": 1.0 + TIMES,
            "half_life": 9.0,
        },
        TimeSplit(LINK, 0.2, None, TimeScale()),
        {},
        {},
    ),
    "new users": (PLAIN, NewUserSplit(LINK, 0.3, keep=2), {}, {}),
    "given links": (PLAIN, GivenLinks(LINK), {}, {TEST: PAIRS}),
    "given pairs": (PLAIN, GivenPairs(LINK), {}, {TEST: PAIRS | {"label": np.arange(300) < 90}}),
    "side tables": (
        PLAIN,
        AT_RANDOM,
        {"within": "team"},
        {"sources": {"id": np.arange(99)}, "targets": {"id": np.arange(30, 150)}, "exclude": PAIRS},
    ),
}


def figures(protocol, answer):
    card = Scorecard("measure", 0)
    protocol.compute_metrics(card, [answer], False)
    return {name: figure.value for name, figure in card.metrics.items()}


@pytest.mark.parametrize("case", CASES)
def test_the_protocol_and_every_figure_are_those_of_one_task(case):
    relation, split, options, tables = CASES[case]
    nodes = {"node": NODES} if "within" in options else {}
    engine = engine_of({"link": relation}, shards=3, budget=1 << 20, nodes=nodes)
    tables = {name: pa.table(columns) for name, columns in tables.items()}
    full, settings = whole_view(engine), Settings((3, 10), **options)
    job = Stages(replace(engine, tables=tables))
    scope, _ = read_scope(job, Ranking(within=settings.within))

    _, fold, protocol = plan_protocol(job, split, settings, scope)
    _, whole, expected = plan_protocol(
        InTask(replace(full, tables=full.tables | tables)), split, settings
    )

    assert protocol.summary == expected.summary
    for measure in MEASURES + ALSO.get(case, []):
        ours = figures(protocol, on_shards.ask(fold.stages, protocol, measure, scope))
        theirs = figures(expected, expected.ask(measure.scorer(whole.view), Portion(0, 1)))
        assert ours == pytest.approx(theirs, abs=0.01 if measure.kind == "rwr" else 1e-9), measure


@pytest.mark.parametrize("distinct", [3, 10**9])
def test_order_statistics_are_exact_where_sketches_are_not(distinct):
    values = np.random.default_rng(1).integers(distinct, size=(4, 50_000)).astype(float)
    job = Stages(engine_of({"link": PLAIN}, shards=4, budget=1 << 20))
    found, ordered = (
        Distribution(job, lambda shard: np.split(values[shard.number], 10)),
        np.sort(values, None),
    )

    for rank in (0, 1, 66_666, 199_999):
        assert found.nth(rank) == ordered[rank]
    assert found.above(ordered[99]) == (
        (ordered > ordered[99]).sum(),
        ordered[ordered > ordered[99]][0],
    )


def test_an_approximate_walk_is_judged_by_the_lists_that_it_would_write():
    edges = np.array(nx.powerlaw_cluster_graph(2000, 5, 0.3, seed=2).edges)
    job, measure = (
        Stages(engine_of({"link": {"edges": edges}}, shards=2)),
        lp.RWR(0.3, tolerance=0.01),
    )
    scope, _ = read_scope(job, Ranking())
    _, fold, protocol = plan_protocol(job, AT_RANDOM, Settings((10,), sample=100), scope)
    sampled, rest = protocol.sampled, fold.stages

    judged = figures(protocol, on_shards.ask(rest, protocol, measure, scope))["recall@10"]

    (lists,) = walks.best(
        rest, walks.fit(rest, measure), these_nodes(rest, sampled.nodes, scope), Wanted(10)
    )
    written = np.concatenate([block.rows().read().pair_codes for block in lists.rows.blocks])
    found = np.isin(sampled.src.astype(np.int64) << 32 | sampled.links.indices, written)
    assert judged == pytest.approx(pd.Series(found).groupby(sampled.src).mean().mean(), abs=1e-9)


def test_the_sample_and_its_reasons_are_those_of_a_ranking():
    job, measure = Stages(engine_of({"link": PLAIN}, shards=3)), lp.Jaccard()
    scope, _ = read_scope(job, Ranking())
    _, fold, protocol = plan_protocol(job, AT_RANDOM, Settings((10,)), scope)
    card, rest = Scorecard("measure", 0), fold.stages
    protocol.compute_metrics(card, [on_shards.ask(rest, protocol, measure, scope)], False)

    sample = suggestions.at_shards(rest, card.sample, reasons_for(measure, job.schema, True), [])

    rows = ranked_sharded(rest.engine, measure, Ranking(3, explain=True))
    lines = {(str(row["src"]), str(row["dst"])): row["because"] for row in rows}
    assert [lines[each.src, each.dst] for each in sample] == [each.because for each in sample]
    network = nx.Graph(EDGES.tolist())
    assert [each.hit for each in sample] == [
        network.has_edge(int(u), int(v)) for u, v, *_ in sample
    ]
    assert len(sample) == 12
