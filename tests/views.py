"""Graphs as a task sees them, built by the engine's own steps but without a JVM."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.engine.build.shards import build_shards, read_chunks
from lp_spark.engine.engine import Engine
from lp_spark.engine.transport.blocks import Received
from lp_spark.engine.whole.task import load_view
from lp_spark.graph.schema import RelationSchema, Schema
from tests.local_router import LocalRouter


def view_of(edges, *, weight=None, time=None, sign=None, **described):
    """One relation. `edges` is a list of id pairs, or an array of two columns."""
    return typed_view({"link": dict(edges=edges, weight=weight, time=time, sign=sign, **described)})


def typed_view(relations, *targets):
    return whole_view(engine_of(relations, *targets))


def whole_view(engine):
    received = Received(0, engine.shards.blocks.rows.blocks)
    return load_view(engine.schema, engine.shards.partition, received, {})


def engine_of(relations, *targets, shards=1, budget=1 << 32, nodes=()):
    """Each relation is a dict of `edges`, columns such as `time`, and RelationSchema's fields."""
    schemas, readings = {}, []
    for name, given in relations.items():
        given = dict(given)
        edges, origin = given.pop("edges"), given.pop("origin", None)
        columns = {
            role: np.asarray(values, float)
            for role in ("weight", "time", "sign")
            if (values := given.pop(role, None)) is not None
        }
        flags = {
            "weighted": "weight" in columns,
            "timed": "time" in columns,
            "signed": "sign" in columns,
        }
        schema = schemas[name] = RelationSchema(name, **flags, **given)
        ends = edges.T if isinstance(edges, np.ndarray) else zip(*edges, strict=True)
        src, dst = (
            pa.array(end.astype(np.int64) if hasattr(end, "astype") else end) for end in ends
        )
        end_types = {"src": schema.src_type, "dst": schema.dst_type}
        if origin:  # it was read from the same rows as that relation
            for at, end in enumerate(("src", "dst")):
                columns[f"origin:{origin}:{end}"] = relations[origin]["edges"][:, at]
                end_types[f"origin:{origin}:{end}"] = getattr(schemas[origin], f"{end}_type")
        readings.append(_reading(name, {"src": src, "dst": dst, **columns}, end_types))
    for node_type, columns in dict(nodes).items():
        readings.append(_reading(f"nodes:{node_type}", columns, {"id": node_type}, node_type))
    schema, router = (
        Schema(schemas, targets or (next(iter(relations)),)),
        LocalRouter(Budget(budget)),
    )
    return Engine(
        schema, build_shards(router, schema, read_chunks(router, readings), shards), {}, router
    )


def _reading(name, columns, end_types, listed_type=None):
    table = pa.table(columns)
    table = table.append_column("faulty", pa.array(np.zeros(len(table), np.uint8)))
    return SimpleNamespace(
        name=name,
        frame=table,
        end_types=end_types,
        from_text=False,
        sizes={},
        when_empty=None,
        listed_type=listed_type,
    )


def numbers(view, ids, node_type="node"):
    return view.nodes.find(node_type, pa.array(ids), view.nodes.unknown_src)


def score(view, measure, src, dst):
    """One pair's score, by id."""
    pair = pa.table({"src": [src], "dst": [dst]})
    ends = view.nodes.find_pairs(view.target.src_type, view.target.dst_type, pair)
    return measure.scorer(view).pairs(*ends)[0]


def dense(view, scorer):
    """Every pair's score by node number, from `rows`."""
    rows = scorer.rows(np.arange(view.size, dtype=np.int32))
    scores = np.full((view.size, view.size), scorer.absent)
    scores[rows.src, rows.dst] = rows.score
    return scores
