"""Small graphs of every kind, and both routes of a job on them, without a JVM."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.engine.cost import Limit
from lp_spark.engine.results.columns import PairColumns
from lp_spark.engine.sharded import ranking as sharded_ranking
from lp_spark.engine.sharded import scored_pairs
from lp_spark.engine.transport.blocks import Received
from lp_spark.engine.whole import ranking as whole_ranking
from lp_spark.engine.whole.task import Task
from lp_spark.measures.reasons import reasons_for
from tests.views import engine_of, whole_view

NODES = 60
# A task then works on 8 entries at a time, and cannot hold a hub's frontier.
CRAMPED = Budget(6_144)


def _edges(seed, count):
    """With a hub, repeated rows, self-loops and small components."""
    draws = np.random.default_rng(seed)
    core = draws.integers(0, NODES - 10, (count, 2))
    spokes = np.column_stack([np.zeros(30, int), draws.integers(1, NODES - 10, 30)])
    apart = np.array([*nx.path_graph(range(NODES - 10, NODES - 3)).edges, (NODES - 2, NODES - 1)])
    return np.concatenate([core, spokes, apart, core[:10]])


def _relation(seed, count=70, values=(), **described):
    edges, draws = _edges(seed, count), np.random.default_rng(seed)
    return {
        "edges": edges,
        **{each: draws.uniform(0.5, 9, len(edges)) for each in values},
        **described,
    }


RELATIONS = {
    "plain": {"link": _relation(0)},
    "directed": {"link": _relation(1, 120, ("weight", "time"), directed=True, half_life=4.0)},
    "two types": {"link": _relation(2, 90, ("weight",), src_type="user", dst_type="item")},
    "text": {"link": {"edges": [(f"n{u}", f"n{v}") for u, v in _edges(3, 70)]}},
    "typed": {
        "link": _relation(4, 40, ("time",), src_type="user", dst_type="user"),
        "wrote": {
            "edges": np.column_stack([np.arange(120) % 50, np.arange(120)]),
            "src_type": "user",
            "dst_type": "post",
        },
        "at": {
            "edges": np.column_stack([np.arange(120), np.arange(120) ** 2 % 17]),
            "weight": np.linspace(0.1, 3, 120),
            "src_type": "post",
            "dst_type": "place",
        },
    },
}


def ids(kind, numbers):
    return pa.array([f"n{each}" for each in numbers] if kind == "text" else list(map(int, numbers)))


def engines(kind, shards, budget=None, **options):
    """In one shard, and in several. Their node tables give a city to most nodes."""
    described = RELATIONS[kind]["link"]
    types = {described.get("src_type", "node"), described.get("dst_type", "node")}
    cities = [["a", "b", "a", "", None][each % 5] for each in range(NODES)]
    nodes = {each: {"id": ids(kind, range(NODES)), "city": cities} for each in types}
    one, several = (
        replace(engine_of(RELATIONS[kind], shards=count, nodes=nodes), **options)
        for count in (1, shards)
    )
    several.router.budget = budget or several.budget
    return one, several


class _OneTask:
    """Stands in for the engine, and runs the whole-graph route here."""

    def __init__(self, engine):
        view = whole_view(engine)
        self.view = replace(
            view, tables={**view.tables, **engine.tables}, max_degree=engine.max_degree
        )
        self.sent = []

    def blocks(self, work, tasks):
        return list(work(Task(1, self.view, Received(0, self.sent), {})))

    def with_blocks(self, name, blocks):
        self.sent = blocks
        return self

    def frame(self, work, schema, tasks):
        return [row for batch in self.blocks(work, tasks) for row in batch.to_pylist()]


def ranked_whole(engine, measure, ranking):
    ranking = _with_reasons(engine, measure, ranking)
    job = whole_ranking.top_n if ranking.overall else whole_ranking.top_k
    return _in_order(
        job(_OneTask(engine), lambda task: [measure.scorer(task.view)], ranking, "", 1)
    )


def ranked_sharded(engine, measure, ranking, max_work=None):
    limit = Limit(max_work, 2, engine.statistics.highest_degree)
    table, _ = sharded_ranking.rank(
        engine, measure, _with_reasons(engine, measure, ranking), limit, ""
    )
    return _in_order(table.to_pylist() if table else [])


def scored_whole(engine, measure, pairs):
    view = _OneTask(engine).view
    return measure.scorer(view).pairs(
        *view.nodes.find_pairs(view.target.src_type, view.target.dst_type, pairs)
    )


def scored_sharded(engine, measures, pairs):
    """A column for each measure, in the order of the pairs."""
    numbered = pairs.append_column("place", pa.array(range(len(pairs))))
    columns = PairColumns([None] * len(measures), engine.schema.target.bipartite)
    table = scored_pairs.score_pairs(engine, numbered, measures, columns, None).sort_by("place")
    return [table[f"score_{at}"].to_numpy() for at in range(len(measures))]


def _with_reasons(engine, measure, ranking):
    return replace(ranking, reasons=reasons_for(measure, engine.schema, True) * ranking.explain)


def _in_order(rows):
    return sorted(rows, key=lambda row: (row["src"], row["rank"]))
