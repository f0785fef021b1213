"""Topping up short lists with popular nodes. Each function gives ids, targets and ranks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.engine.side_tables import EXCLUDE
from lp_spark.engine.whole.scope import unknown_sources_in
from lp_spark.graph.view import GraphView
from lp_spark.kernels.best_lists import topping_up
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.kernels.sparse_rows import SparseRows
from lp_spark.measures.baseline import Popular
from lp_spark.measures.scorers.base import Scorer

Filled = tuple[pa.Array, Indices, Indices]


def top_up(view: GraphView, found: ScoreRows, k: int, mask: Mask) -> Filled:
    is_short = np.diff(found.indptr) < k
    popular = _popularity(view).top(found.sources[is_short], k, mask)
    added, ranks = topping_up(_as_lists(found), _as_lists(popular), k)
    return view.nodes.ids(view.target.src_type, popular.src[added]), popular.dst[added], ranks


def for_unknown_sources(view: GraphView, k: int, mask: Mask) -> Filled:
    """For sources that are not in the graph. They have no number, so exclusions go by id."""
    ids, nodes = unknown_sources_in(view), view.nodes
    if not len(ids):
        nobody = np.empty(0, np.int32)
        return nodes.ids(view.target.src_type, nobody), nobody, nobody
    barred = _excluded_for(view, ids)
    spare = int(np.bincount(barred >> 32, minlength=1).max())
    popular = _popularity(view).top(np.array([nodes.unknown_src], np.int32), k + spare, mask).dst
    open_to = ~np.isin(np.arange(len(ids))[:, None] << 32 | popular, barred)
    rank = np.cumsum(open_to, axis=1, dtype=np.int32)
    row, place = np.nonzero(open_to & (rank <= k))
    return ids.take(row), popular[place], rank[row, place]


def _as_lists(rows: ScoreRows) -> SparseRows:
    return SparseRows.of_counts(rows.sources, np.diff(rows.indptr), indices=rows.dst)


def _popularity(view: GraphView) -> Scorer:
    return view.remember(Popular, lambda: Popular().scorer(view))


def _excluded_for(view: GraphView, ids: pa.Array) -> np.ndarray:
    """Each excluded pair of an unknown source, as its position << 32 | the target."""
    codes = [np.empty(0, np.int64)]
    if EXCLUDE in view.tables:
        pairs = view.tables[EXCLUDE]
        for own, other in [("src", "dst"), ("dst", "src")][: 1 if view.target.bipartite else 2]:
            row = np.asarray(pc.index_in(pairs[own], value_set=ids).fill_null(-1), np.int64)
            target = view.nodes.find(view.target.dst_type, pairs[other])
            codes.append((row << 32 | target)[(row >= 0) & (target >= 0)])
    return np.concatenate(codes)
