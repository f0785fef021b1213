"""The anchor relation, and what a graph must have for its accounts to be matched."""

import numpy as np

from lp_spark.alignment.candidates import Pairs
from lp_spark.alignment.networks import Networks, shared_types
from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView

MOST_ACCOUNTS = 2_000_000
"""In both networks together. One task holds every account's candidates."""

NOTHING_TO_GO_BY = (
    "There are no anchors, and the networks share no attributes, so nothing connects them: equal "
    "ids mean nothing. Give known matches with --anchors, or a config in which both networks "
    "lead to the same places, times or words."
)
_NO_LINKED_ANCHOR = (
    "No anchor joins two accounts that have links, and the networks share no attributes. Check "
    "that the anchors' first column holds ids of the left network, and the second of the right."
)


def anchor_relation(schema: Schema, named: str | None = None) -> str:
    """The relation that alignment predicts."""
    if named is not None:
        return named
    marked = [name for name, relation in schema.relations.items() if relation.anchor]
    chosen = [name for name in schema.targets if name in marked] or marked
    if not chosen:
        raise InputError(
            "No relation is marked `anchor = true`, so there are no two networks to align. Add one "
            "from the left accounts' type to the right ones', with the known matches as its edges."
        )
    if len(chosen) > 1:
        raise InputError(f"Say which anchors to predict with target: {', '.join(chosen)}.")
    return chosen[0]


def check_networks(schema: Schema, statistics: GraphStatistics | None) -> None:
    anchor = schema.target
    if not (anchor.anchor and anchor.bipartite):
        raise InputError(
            f"The relation {anchor.name!r} does not join two networks. Mark it `anchor = true`, "
            "and give each network's accounts a node type of their own."
        )
    if statistics is None:
        return
    accounts = statistics.nodes[anchor.src_type] + statistics.nodes[anchor.dst_type]
    if accounts > MOST_ACCOUNTS:
        raise InputError(
            f"The networks have {accounts:,} accounts, and the limit is {MOST_ACCOUNTS:,}. "
            "Align them in parts, such as country by country."
        )
    if not statistics.relations[anchor.name].links and not shared_types(schema):
        raise InputError(NOTHING_TO_GO_BY)


def known_anchors(networks: Networks) -> Pairs:
    """Refused unless they are one to one, and either they or shared values give a start."""
    view = networks.view
    _require_one_to_one(view)
    anchors = Pairs(view.adjacency().sources, view.adjacency().indices)
    left, right, _ = networks.neighbours
    linked = (left.outward.degrees[anchors.left] > 0) & (right.outward.degrees[anchors.right] > 0)
    share_values = networks.values and len(networks.values.left.outward.indices)
    if not (linked.any() or share_values):
        raise InputError(_NO_LINKED_ANCHOR if anchors.total else NOTHING_TO_GO_BY)
    return anchors


def _require_one_to_one(view: GraphView) -> None:
    for reverse, node_type in ((False, view.target.src_type), (True, view.target.dst_type)):
        links = view.adjacency(reverse=reverse)
        if len(repeated := np.flatnonzero(links.degrees > 1).astype(np.int32)):
            partners = links.indices[links.indptr[repeated[0]] :][:2]
            account, first, second = view.nodes.names(np.append(repeated[0], partners)).to_pylist()
            raise InputError(
                f"The anchors are not one to one: the {node_type} account {account!r} is matched "
                f"to both {first!r} and {second!r}. Keep one row for each account; "
                f"{len(repeated):,} of these accounts have more."
            )
