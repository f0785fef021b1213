"""Seeking each reason for some pairs, in a task that holds the whole graph."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from lp_spark.engine.results.explaining import Found, explanations, lacking
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Indices
from lp_spark.measures.paths import PathMeasure
from lp_spark.measures.reasons import NAMED, Reason


def explained(
    view: GraphView, reasons: Sequence[Reason], src: Indices, dst: Indices, excluded: Adjacency
) -> dict[str, pa.Array]:
    found = list[Found]()
    for reason in reasons:
        earlier = [each.counts for each in found] if reason.is_last_resort else []
        is_sought = lacking(earlier, len(src)) & (src != dst)
        counts = is_sought.astype(np.int64)
        if not (reason.chain and is_sought.any()):
            found.append(Found(counts))
            continue
        # A user's own subclass may score in another way, but its paths are still the reasons.
        chain = view.remember(reason.chain, partial(PathMeasure.scorer, reason.chain, view))
        near, far = (dst, src) if reason.is_backwards else (src, dst)
        best, counts[is_sought], _ = chain.middles(near[is_sought], far[is_sought], NAMED, excluded)
        found.append(Found(counts, view.nodes.names(best[best >= 0])))
    return explanations(reasons, found)
