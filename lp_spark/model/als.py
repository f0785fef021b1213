"""MLlib's alternating least squares, as a measure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.engine.engine import Engine
from lp_spark.engine.progress import showing_progress
from lp_spark.engine.run_log import stage
from lp_spark.engine.session import CHECKPOINTS, context_of
from lp_spark.engine.whole.task import Task
from lp_spark.errors import InputError
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats
from lp_spark.measures.factors import DEFAULT_RANK, FactorMeasure, Factors
from lp_spark.measures.parameters import require_count, require_range

_MOST_ROUNDS = 100
# Each round lengthens MLlib's lineage. Nine can overflow a task's stack, which ends the JVM.
_ROUNDS_PER_CHECKPOINT = 6
_LINKS_PER_BLOCK, _MOST_BLOCKS = 1_000_000, 64


@dataclass(frozen=True)
class ALS(FactorMeasure):
    """The product of the vectors that MLlib's implicit ALS finds (Hu, Koren and Volinsky 2008).

    A link has the confidence 1 + alpha log₂(1 + w / the median w), which is 1 + alpha without
    weights. `regularization` and `rounds` are MLlib's `regParam` and `maxIter`.
    """

    kind = "als"
    rank: int = DEFAULT_RANK
    # These did well on links held out of two catalogues' training sets.
    alpha: float = 3.0
    regularization: float = 0.3
    rounds: int = _ROUNDS_PER_CHECKPOINT

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self.kind, "alpha", self.alpha, 0, 1e6)
        require_range(self.kind, "regularization", self.regularization, 1e-6, 1e6)
        require_count(self.kind, "rounds", self.rounds, _MOST_ROUNDS)

    def own_table(self, engine: Engine) -> DataFrame:
        """The vectors of both ends, by node number."""
        from pyspark.ml import recommendation

        from lp_spark.model.classifier.fitting import require_mllib

        require_mllib(engine.spark)
        # MLlib's first vectors follow the blocks, so their number must not depend on the cluster.
        entries = engine.statistics.entries(engine.schema.links())
        blocks = min(2 + entries // _LINKS_PER_BLOCK, _MOST_BLOCKS)
        learner = recommendation.ALS(
            implicitPrefs=True,
            rank=self.rank,
            alpha=self.alpha,
            regParam=self.regularization,
            maxIter=self.rounds,
            checkpointInterval=_ROUNDS_PER_CHECKPOINT - 1,
            numUserBlocks=blocks,
            numItemBlocks=blocks,
            seed=engine.seed,
        )
        if self.rounds > _ROUNDS_PER_CHECKPOINT:
            _require_checkpoints(engine.spark)
        with showing_progress(), stage(engine.spark, "fit als"):
            model = learner.fit(engine.frame(_ratings, "user int, item int, rating float", 1))
            of_src = model.userFactors.withColumn("is_src", F.lit(True))
            both = of_src.union(model.itemFactors.withColumn("is_src", F.lit(False)))
            return engine.storage.keep(both)

    def factors(self, view: GraphView) -> Factors:
        table, sides = view.tables[str(self)], np.zeros((2, view.size, self.rank))
        vectors = np.asarray(table["features"].combine_chunks().flatten()).reshape(-1, self.rank)
        sides[np.asarray(table["is_src"], int), np.asarray(table["id"])] = vectors
        return Factors(sides[1], np.eye(self.rank), sides[0])


def _require_checkpoints(spark: SparkSession) -> None:
    context = context_of(spark)
    if not (context.getCheckpointDir() if context else spark.conf.get(CHECKPOINTS, None)):
        raise InputError(
            f"More than {_ROUNDS_PER_CHECKPOINT} rounds of als need a checkpoint folder that all "
            f"executors share. Start Spark with {CHECKPOINTS}, or call "
            "spark.sparkContext.setCheckpointDir(folder)."
        )


def _ratings(task: Task) -> Iterator[pa.RecordBatch]:
    links = task.view.adjacency()
    columns = {"user": links.sources, "item": links.indices, "rating": _damped(links.values)}
    yield from pa.table(columns).to_batches(_LINKS_PER_BLOCK)


def _damped(weights: Floats) -> np.ndarray:
    """So that a few huge play counts do not outweigh all else."""
    return np.log2(1 + weights / np.median(weights)).astype(np.float32)
