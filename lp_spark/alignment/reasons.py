"""Why two accounts match: the neighbours and values that they have in common."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lp_spark.alignment.networks import Channel, Networks
from lp_spark.graph.nodes import TEXT, Nodes
from lp_spark.kernels.arrays import lowest_in_groups, offsets
from lp_spark.kernels.compiled import Indices
from lp_spark.kernels.score_rows import ScoreRows
from lp_spark.measures.reasons import NAMED

TENTATIVE = "neighbours whose own matches are uncertain"


def reasons(networks: Networks, partner: Indices, src: Indices, dst: Indices) -> pa.Array:
    """One text for each pair. `partner` holds the match of each left account."""
    nodes = networks.view.nodes
    pair, neighbour = _in_common(networks.neighbours, partner, src, dst)
    is_anchored = networks.view.adjacency().degrees[neighbour] > 0
    marks = pc.if_else(is_anchored, _text("="), _text("~"))
    texts = _join(marks, nodes.names(neighbour), nodes.names(partner[neighbour]))
    if networks.values:
        itself = np.arange(nodes.size, dtype=np.int32)
        pair_of_value, value = _in_common(networks.values, itself, src, dst)
        pair = np.append(pair, pair_of_value)
        texts = pa.concat_arrays(
            [texts, _join(_text(" "), _types(nodes, value), nodes.names(value))]
        )
    counts = np.bincount(pair, minlength=len(src))
    by_pair = texts.take(np.argsort(pair, kind="stable"))
    listed = pc.binary_join(pa.LargeListArray.from_arrays(offsets(counts), by_pair), _text(", "))
    return pc.if_else(counts > 0, listed, _text(TENTATIVE))


def _in_common(
    channel: Channel, partner: Indices, src: Indices, dst: Indices
) -> tuple[Indices, Indices]:
    """Pairs by position, each with the few rarest nodes of `src` whose partner `dst` has."""
    own = ScoreRows.of(channel.left.outward, src)
    pair = np.repeat(np.arange(len(src), dtype=np.int32), np.diff(own.indptr))
    shared = channel.right.outward.contains(dst[pair], partner[own.dst])
    pair, node = pair[shared], own.dst[shared]
    holders = channel.left.inward.degrees[node] + channel.right.inward.degrees[partner[node]]
    rarest = lowest_in_groups(pair, holders, NAMED)
    return pair[rarest], node[rarest]


def _types(nodes: Nodes, numbers: Indices) -> pa.Array:
    ends = [span.stop for span in nodes.spans.values()]
    return pa.array(list(nodes.spans), TEXT).take(np.searchsorted(ends, numbers, "right"))


def _join(separator: pa.Array | pa.Scalar, first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(first, second, separator)


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)
