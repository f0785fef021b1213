"""Small networks with something planted in them."""

import numpy as np

GROUP = 20


def communities(nodes=300, links=1500, seed=0):
    """Distinct links, nine in ten of them within a group of `GROUP` consecutive ids."""
    random = np.random.default_rng(seed)
    src = random.integers(nodes, size=links)
    near = src // GROUP * GROUP + random.integers(GROUP, size=links)
    dst = np.where(random.random(links) < 0.9, near, random.integers(nodes, size=links))
    edges = np.unique(np.sort(np.column_stack([src, dst])[src != dst], axis=1), axis=0)
    return random.permutation(edges)


def visits(nodes=300, each=5, seed=0):
    """Every group has ten places of its own."""
    users = np.repeat(np.arange(nodes), each)
    own = np.random.default_rng(seed).integers(10, size=len(users))
    return np.unique(np.column_stack([users, users // GROUP * 10 + own]), axis=0)


def frame(spark, edges):
    return spark.createDataFrame(edges.tolist(), "src long, dst long")


def share_within_groups(rows):
    return np.mean([row.src // GROUP == row.dst // GROUP for row in rows])
