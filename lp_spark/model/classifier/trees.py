"""The trees of an MLlib model, from the records of their nodes that MLlib saves."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from lp_spark.model.classifier.margins import NO_TREES, Trees

Node = dict[str, Any]
NodeSource = Callable[[Any, str], list[list[Node]]]
"""Each tree's nodes, given a model and its folder in a saved pipeline, less the stage's number."""


def saved_nodes(spark: SparkSession, data: str) -> list[list[Node]]:
    """From the `data` folder of a saved model."""
    trees: dict[int, list[Node]] = {}
    for row in (each.asDict(recursive=True) for each in spark.read.parquet(data).collect()):
        trees.setdefault(row.get("treeID", 0), []).append(row.get("nodeData", row))
    return [trees[number] for number in sorted(trees)]


def nodes_in_jvm(spark: SparkSession, model: Any) -> list[list[Node]]:
    """The same records without a file, since a cluster need not have a folder that all can read."""
    jvm: Any = spark.sparkContext._jvm

    records = getattr(
        getattr(jvm.org.apache.spark.ml.tree, "DecisionTreeModelReadWrite$NodeData$"), "MODULE$"
    )
    jackson = jvm.com.fasterxml.jackson
    mapper, shown = jackson.databind.ObjectMapper(), jackson.annotation.JsonAutoDetect.Visibility
    mapper.setVisibility(jackson.annotation.PropertyAccessor.ALL, shown.NONE)
    mapper.setVisibility(jackson.annotation.PropertyAccessor.FIELD, shown.ANY)
    trees = model._java_obj.trees() if hasattr(type(model), "treeWeights") else [model._java_obj]
    nodes = (records.build(each.rootNode(), 0)._1() for each in trees)
    as_list = jvm.scala.collection.JavaConverters.seqAsJavaList
    return [json.loads(mapper.writeValueAsString(as_list(each))) for each in nodes]


def as_trees(weighted: Sequence[tuple[list[Node], float]], value: Callable[[Node], float]) -> Trees:
    """From each tree's nodes, and the factor on the `value` of its leaves."""
    roots, depths, laid_out = [], [], list[tuple[int, float, int, float]]()
    for nodes, weight in weighted:
        by_id, root = {node["id"]: node for node in nodes}, len(laid_out)
        queue = [(by_id[0], 0)]
        for node, depth in queue:  # breadth first, so that siblings stand together
            if node["leftChild"] < 0:
                laid_out.append((0, np.inf, len(laid_out), weight * value(node)))
                continue
            (threshold,) = node["split"]["leftCategoriesOrThreshold"]
            laid_out.append((node["split"]["featureIndex"], threshold, root + len(queue), 0.0))
            queue += [(by_id[node[side]], depth + 1) for side in ("leftChild", "rightChild")]
        roots.append(root)
        depths.append(queue[-1][1])
    columns = roots, depths, *zip(*laid_out, strict=True)
    return Trees(*(np.array(own, like.dtype) for own, like in zip(columns, NO_TREES, strict=True)))
