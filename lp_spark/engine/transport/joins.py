"""The joins that bring blocks to tasks. Each gives rows with a column `task`."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from lp_spark.engine.budget import Budget
from lp_spark.engine.transport.blocks import EVERY_SHARD
from lp_spark.engine.transport.encoding import SCHEMA, Batches
from lp_spark.engine.transport.worker import keeping_to

_ADDRESSES: dict[int, list[int]] = {}


def through(
    frame: DataFrame,
    work: Callable[[Batches], Batches],
    budget: Budget,
    schema: StructType | str = SCHEMA,
) -> DataFrame:
    def lp_spark_stage(batches: Batches) -> Iterator[pa.RecordBatch]:
        with keeping_to(budget):
            yield from work(batches)

    # Spark's cache matches equal plans, and would serve a new graph an earlier one's rows.
    lp_spark_stage.__doc__ = uuid.uuid4().hex
    return frame.mapInArrow(lp_spark_stage, schema)  # type: ignore[arg-type]


def together(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(DataFrame.union, frames)


def past_every_task(rows: DataFrame, tasks: int) -> DataFrame:
    """For a graph that fits one task. A nested-loop join reads cached blocks where they lie."""
    numbers = rows.sparkSession.range(0, tasks, 1, tasks).toDF("task")
    for_it = (F.col("shard") == EVERY_SHARD) | (F.col("shard") == F.col("task"))
    return rows.coalesce(1).hint("shuffle_replicate_nl").join(numbers, for_it, how="inner")


def placed(rows: DataFrame, tasks: int) -> DataFrame:
    """Addressed rows in one partition for each task. Once cached, `beside` leaves them there."""
    return _shuffled(rows, tasks, F.array(_address(rows.sparkSession, tasks)))


def beside(resident: DataFrame, messages: DataFrame, tasks: int) -> DataFrame:
    """Both frames' rows, of which only the messages are shuffled.

    A null adds nothing to Spark's hash. So the keys [a] and [a, null] always share a partition,
    and as they never match, an outer join passes each row on once.
    """
    key = F.array(_address(messages.sparkSession, tasks), F.lit(None).cast("int"))
    left = resident.repartition(tasks, "key").alias("resident")
    right = _shuffled(messages, tasks, key).alias("message")
    both = left.hint("merge").join(right, F.col("resident.key") == F.col("message.key"), "full")
    return both.selectExpr(
        *(f"coalesce(resident.`{name}`, message.`{name}`) AS `{name}`" for name in messages.columns)
    )


def _shuffled(rows: DataFrame, tasks: int, key: Column) -> DataFrame:
    return rows.withColumn("key", key).repartition(tasks, "key")


def _address(spark: SparkSession, tasks: int) -> Column:
    """For each row's task, a number that Spark's hash sends to a partition of its own."""
    if tasks not in _ADDRESSES:
        tried = spark.range(0, 32 * tasks, 1, 1).selectExpr(f"pmod(hash(int(id)), {tasks})")
        first = {row[0]: number for number, row in reversed(list(enumerate(tried.collect())))}
        _ADDRESSES[tasks] = [first[task] for task in range(tasks)]
    return F.expr(f"element_at(array({', '.join(map(str, _ADDRESSES[tasks]))}), task + 1)")
