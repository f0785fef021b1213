"""Small networks with something planted in them."""

import numpy as np

import lp_spark as lp
from lp_spark.engine.transport.blocks import NOTE
from lp_spark.model.classifier import Sample
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.training_set import Drawing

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


def training_set(view, split, sources=400, parts=1, plan=None):
    drawing = Drawing(plan or FeaturePlan(), split, sources)
    blocks = (block for part in range(parts) for block in drawing.in_task(view, part, parts))
    tables = (block.table() for block in blocks if block.kind != NOTE)
    batches = [batch for table in tables for batch in table.to_batches()]
    return Sample.concatenate(list(map(Sample.from_arrow, batches))).in_order()


def catalogue(spark):
    """Users and items, and each item's vector, which says what group it belongs to."""
    vectors = np.eye(15).repeat(10, axis=0) + np.random.default_rng(0).normal(0, 0.2, (150, 15))
    items = spark.createDataFrame(list(enumerate(vectors.tolist())), "id long, x array<double>")
    links = frame(spark, visits())
    return lp.Graph.from_edges(links, nodes={"item": items}, src_type="user", dst_type="item")
