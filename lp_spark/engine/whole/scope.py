"""Whom a ranking is for and what it may suggest, from the side tables that a task holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.engine.side_tables import EXCLUDE, SOURCES, TARGETS, group_names, none_in_graph
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import distinct
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.masks import NO_GROUP, Mask


def sources_in(view: GraphView) -> Indices:
    """The nodes to rank for, ascending."""
    return _listed(view, SOURCES, view.target.src_type)


def unknown_sources_in(view: GraphView) -> pa.Array:
    """The ids in the table of sources that are no nodes of the graph."""
    if SOURCES not in view.tables:
        return pa.array([])
    ids = pc.unique(view.tables[SOURCES]["id"])
    return ids.filter(pa.array(view.nodes.find(view.target.src_type, ids) < 0))


def mask_in(view: GraphView, within: str | None = None) -> Mask:
    allowed = np.zeros(view.size, np.bool_)
    allowed[_listed(view, TARGETS, view.target.dst_type)] = True
    mask = view.mask(allowed)
    if EXCLUDE in view.tables:
        types = view.target.src_type, view.target.dst_type
        src, dst = view.nodes.find_pairs(*types, view.tables[EXCLUDE])
        known = (src < view.nodes.count) & (dst < view.nodes.count)
        both_ways = np.append(src[known], dst[known]), np.append(dst[known], src[known])
        mask = mask._replace(excluded=Adjacency.from_pairs(view.size, *both_ways))
    return mask._replace(groups=_groups(view, within)) if within else mask


def _listed(view: GraphView, table: str, node_type: str) -> Indices:
    if table not in view.tables:
        return view.nodes.of_type(node_type)
    ids = view.tables[table]["id"]
    found = distinct(view.nodes.find(node_type, ids))
    if not (found >= 0).any():
        example = view.nodes.ids(node_type, view.nodes.of_type(node_type)[:1])[0].as_py()
        raise none_in_graph(table, node_type, ids[:1].to_pylist(), example)
    return found[found >= 0]


def _groups(view: GraphView, column: str) -> Indices:
    types = {view.target.src_type, view.target.dst_type}
    values = group_names(*(view.attribute(each, column) for each in types))
    return np.array(values.dictionary_encode().indices.fill_null(NO_GROUP), np.int32)
