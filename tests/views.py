"""Graphs as a task sees them, built by the engine's own steps but without a JVM."""

import numpy as np
import pyarrow as pa

from lp_spark.engine import parcels
from lp_spark.engine.build.builder import Builder
from lp_spark.engine.join import load_view
from lp_spark.graph.chunks import Chunk, Coded
from lp_spark.graph.coding import TEXT
from lp_spark.graph.schema import RelationSchema, Schema


def view_of(edges, *, weight=None, time=None, sign=None, **described):
    """One relation. `edges` is a list of id pairs, or an array of two columns."""
    return typed_view({"link": dict(edges=edges, weight=weight, time=time, sign=sign, **described)})


def typed_view(relations, *targets):
    """Each relation is a dict of `edges`, columns such as `time`, and RelationSchema's fields."""
    schemas, chunks = {}, []
    for name, given in relations.items():
        given = dict(given)
        edges = given.pop("edges")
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
        coded = {
            "src": Coded.of(schema.src_type, pa.chunked_array([src]), False),
            "dst": Coded.of(schema.dst_type, pa.chunked_array([dst]), False),
        }
        chunks.append(Chunk(name, coded, columns))
    schema = Schema(schemas, targets or (next(iter(relations)),))
    textual = {
        end.node_type for each in chunks for end in each.ends.values() if end.ids.type == TEXT
    }
    builder = Builder(schema, 1, frozenset(), frozenset(textual))
    batches = (batch for chunk in chunks for batch in parcels.pack("chunk", chunk))
    return load_view(schema, parcels.receive(builder.build_one_shard(batches)), {})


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
