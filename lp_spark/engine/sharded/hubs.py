"""The degrees of each relation and its largest hubs, for `inspect`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from lp_spark.engine.engine import Engine
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.blocks import Block, to_driver
from lp_spark.graph.schema import LinkSet

HUBS = 5


def describe_hubs(engine: Engine) -> list[str]:
    job, lines = Stages(engine), []
    with job.freeing():
        counted = job.at_shards("inspect", _count, links=True)
    for step in engine.schema.steps:
        found, counts = counted.values(f"degrees of {step}"), Counter[int]()
        for degrees, nodes, _ in found:
            counts.update(dict(zip(degrees, nodes, strict=True)))
        degrees, nodes = np.array(sorted(counts.items())).T
        middles = np.searchsorted(
            nodes.cumsum(), [(nodes.sum() - 1) // 2, nodes.sum() // 2], "right"
        )
        hubs = sorted((hub for *_, own in found for hub in own), key=lambda hub: -hub[1])[:HUBS]
        lines.append(
            f"{step} per {engine.schema.ends(step)[0]}: median {degrees[middles].mean():g}, "
            f"mean {degrees @ nodes / nodes.sum():.1f}; "
            f"most: {', '.join(f'{node} ({degree:,})' for node, degree in hubs)}"
        )
    return lines


def _count(shard: Shard) -> Iterator[Block]:
    for step in shard.schema.steps:
        node_type = shard.schema.ends(step)[0]
        nodes = shard.nodes.of_type(node_type)
        degrees = shard.degrees(LinkSet((step,)))[nodes]
        top = np.argsort(-degrees, kind="stable")[:HUBS]
        hubs = list(
            zip(shard.nodes.ids(node_type, nodes[top]).to_pylist(), degrees[top], strict=True)
        )
        yield to_driver(**{f"degrees of {step}": (*np.unique(degrees, return_counts=True), hubs)})
        shard.release()
