"""Exporting the node vectors of a factor measure."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.engine.jobs.routes import own_tables, prepared
from lp_spark.engine.results.columns import record_batch
from lp_spark.engine.run_log import note
from lp_spark.engine.whole.task import Task
from lp_spark.errors import InputError
from lp_spark.kernels.compiled import Floats
from lp_spark.measures.factors import FactorMeasure
from lp_spark.measures.parser import MeasureLike
from lp_spark.measures.scorers.base import in_blocks

_VECTORS = "fit node vectors"


def node_vectors(
    graph: Graph,
    measure: MeasureLike = "tri_factorization",
    *,
    seed: int = 0,
    target: str | None = None,
) -> DataFrame:
    """A row for each node of the target relation, as `id, vector`.

    A bipartite graph adds `type`, and gives its ids as text if the two types' differ in kind.
    """
    (chosen,) = checked_measures(graph, [measure], target)
    if not isinstance(chosen, FactorMeasure):
        raise InputError(
            f"{chosen.kind} has no node vectors. Use als, low_rank, spectral or tri_factorization."
        )
    engine = graph.engine_for(seed, target=target)
    prepared(engine, [chosen])
    engine = engine.with_tables(own_tables(engine, [chosen]))
    relation = engine.schema.target
    types = list(dict.fromkeys([relation.src_type, relation.dst_type]))

    def fit(task: Task) -> tuple[Floats, tuple[str, ...]]:
        factors = chosen.factors(task.view)
        return chosen.node_vectors(factors, relation.bipartite), factors.notes

    def export(task: Task) -> Iterator[pa.RecordBatch]:
        vectors, nodes = task.value(_VECTORS), task.view.nodes
        width = vectors.shape[1]
        for node_type in types:
            own = task.batch(nodes.of_type(node_type))
            for block in in_blocks(own, np.full(len(own), float(width))):
                bounds = np.arange(len(block) + 1, dtype=np.int32) * width
                yield record_batch(
                    {
                        "id": nodes.ids(node_type, block).cast(pa.string()),
                        "type": pa.repeat(node_type, len(block)),
                        "vector": pa.ListArray.from_arrays(bounds, vectors[block].ravel()),
                    }
                )

    engine, lines = engine.broadcast(_VECTORS, fit)
    note(*lines)
    id_types = {engine.id_types[each] for each in types}
    ids = F.col("id").cast(id_types.pop() if len(id_types) == 1 else StringType())
    rows = engine.frame(export, "id string, type string, vector array<double>")
    return rows.select(ids.alias("id"), *["type"] * relation.bipartite, "vector")
