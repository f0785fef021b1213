"""Connected components, in one task."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lp_spark.engine.results.columns import component_rows
from lp_spark.engine.whole.task import Task
from lp_spark.measures.scorers.base import ENTRIES_PER_BLOCK

BYTES_PER_ENTRY = 12


def label(task: Task) -> Iterator[pa.RecordBatch]:
    view, labels = task.view, task.view.undirected().components()
    lowest = np.unique(labels, return_index=True)[1].astype(np.int32)[labels]
    types = sorted({view.target.src_type, view.target.dst_type})
    members = [view.nodes.of_type(node_type) for node_type in types]
    sizes = np.bincount(lowest[np.concatenate(members)], minlength=view.size)
    number = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    for node_type, own in zip(types, members, strict=True):
        for nodes in np.array_split(own, len(own) // ENTRIES_PER_BLOCK + 1):
            roots = lowest[nodes]
            yield component_rows(node_type, view.nodes.names(nodes), number[roots], sizes[roots])
