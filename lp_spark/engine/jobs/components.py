"""Connected components: each shard finds its own links' forest, and one message joins them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.engine import parcels
from lp_spark.engine.jobs.ranking import record_batch
from lp_spark.engine.join import Engine, Task
from lp_spark.engine.messages import Post
from lp_spark.engine.run_log import stage
from lp_spark.graph.nodes import shard_of
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Indices


def components(engine: Engine) -> DataFrame:
    """`type, id, component, size`, with text ids. Components are numbered from 1, largest first."""
    shards = engine.statistics.shards

    def forests(task: Task) -> Iterator[pa.RecordBatch]:
        owner = shard_of(task.view.nodes.keys, shards)
        for shard in range(task.index, shards, task.count):
            own = task.view.undirected().ending_in(owner == shard)
            yield from parcels.pack("forest", _lowest_members(own), shard)

    def label(task: Task) -> Iterator[pa.RecordBatch]:
        view, found = task.view, task.inbox["forest"]
        everyone = np.tile(np.arange(view.size, dtype=np.int32), len(found))
        links = (
            Adjacency.from_pairs(view.size, everyone, np.concatenate(found))
            if found
            else view.undirected()
        )
        lowest = _lowest_members(links)
        types = sorted({view.target.src_type, view.target.dst_type})
        members = [view.nodes.of_type(node_type) for node_type in types]
        sizes = np.bincount(lowest[np.concatenate(members)], minlength=view.size)
        number = np.argsort(np.argsort(-sizes, kind="stable")) + 1
        for node_type, nodes in zip(types, members, strict=True):
            columns = {"type": pa.repeat(node_type, len(nodes)), "id": view.nodes.names(nodes)}
            roots = lowest[nodes]
            yield record_batch(
                {**columns, "component": pa.array(number[roots]), "size": pa.array(sizes[roots])}
            )

    if shards > 1:
        post = Post(engine.spark, engine.storage)
        sent = engine.frame(forests, tasks=min(shards, engine.cores))
        with (
            stage(engine.spark, "components"),
            post.delivered(sent, F.array(F.lit(0)), shards) as inbox,
        ):
            engine = engine.with_parcels("forest", post.settled(inbox)[1], kept=True)
    return engine.frame(label, "type string, id string, component long, size long", tasks=1)


def _lowest_members(links: Adjacency) -> Indices:
    """For each node, the lowest number in its component."""
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(links.to_scipy(), directed=False)[1]
    return np.unique(labels, return_index=True)[1].astype(np.int32)[labels]
