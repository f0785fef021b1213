"""Pairs of networks with a known alignment, in which a person has the same id in both."""

import networkx as nx
import numpy as np

from tests.views import typed_view


def noisy_copies(people=500, overlap=1.0, kept=0.8, seed=0):
    """Two edge lists that each keep a share of one network's links, and the people in both."""
    random = np.random.default_rng(seed)
    links = np.array(nx.powerlaw_cluster_graph(people, 6, 0.3, seed=seed).edges)
    draw = random.random(people)
    members = draw < (1 + overlap) / 2, draw > (1 - overlap) / 2
    left, right = (
        links[m[links].all(axis=1) & (random.random(len(links)) < kept)] for m in members
    )
    return left, right, random.permutation(np.intersect1d(left, right))


def aligned_view(left, right, known, directed=False, **more):
    """`known` holds ids that are the same on both sides, or pairs of ids."""
    anchors = known if np.ndim(known) == 2 else np.column_stack([known, known])
    return typed_view(
        {
            "anchors": {"edges": anchors, "src_type": "left", "dst_type": "right", "anchor": True},
            "left": {"edges": left, "src_type": "left", "dst_type": "left", "directed": directed},
            "right": {
                "edges": right,
                "src_type": "right",
                "dst_type": "right",
                "directed": directed,
            },
            **more,
        }
    )


def are_same(view, left, right):
    return np.array(view.nodes.ids("left", left)) == np.array(view.nodes.ids("right", right))
