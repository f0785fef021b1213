"""From a DataFrame of labelled rows to a calibrated classifier."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pyspark.errors import PySparkException
from pyspark.ml import Estimator, PipelineModel, Transformer
from pyspark.ml.feature import MinMaxScaler, StandardScaler, VectorSlicer
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from lp_spark.engine.budget import Budget
from lp_spark.engine.session import context_of
from lp_spark.engine.storage import Storage
from lp_spark.engine.transport.router import Router, collected_table
from lp_spark.errors import InputError
from lp_spark.io import has_jvm
from lp_spark.model.classifier.learners import (
    LEARNERS,
    Problem,
    logistic_regression,
    takes_counts,
    users_own,
)
from lp_spark.model.classifier.predictor import Predictor
from lp_spark.model.classifier.reading import read_pipeline
from lp_spark.model.classifier.sample import Sample
from lp_spark.model.classifier.trees import Node, nodes_in_jvm, saved_nodes

# Fixed, because MLlib's bagging follows the partitions, and two partial sums add up alike in
# either order. Training sets are bounded, so more would buy little.
_PARTITIONS = 2
_SPY_ONE_IN = 7
_SPY_QUANTILE = 0.15

Materialise = Callable[[DataFrame], DataFrame]


@dataclass(frozen=True)
class Classifier:
    """The MLlib pipeline, which is what gets saved, and its calibrated twin for use in tasks."""

    pipeline: PipelineModel
    predictor: Predictor


def require_mllib(spark: SparkSession) -> None:
    if context_of(spark) is None and int(spark.version.split(".")[0]) < 4:
        raise InputError(
            f"Models need MLlib, which Spark Connect {spark.version} does not have. Use Spark 4 or "
            "a classic session, or a measure that needs no training, such as adamic_adar."
        )


def fit_classifier(
    rows: DataFrame,
    router: Router,
    kind: str | Estimator = "boosted_trees",
    seed: int = 0,
    spies: bool = False,
) -> tuple[Classifier, Sample]:
    """Fit on rows of `ROW_SCHEMA`. Also returns the held-out rows, which come to the driver.

    The result depends on the set of rows and the seed, not on their order or partitioning. With
    `spies`, negatives are taken as unlabelled, and only the reliable ones train the classifier.
    """
    require_mllib(rows.sparkSession)
    with _keeping(router.storage) as keep:
        pipeline, rows = _fit(rows, keep, kind, seed, spies)
        held_out = _held_out(rows, router.budget)
    predictor = read_pipeline(pipeline, partial(_nodes_of, router))
    return Classifier(pipeline, predictor.calibrated(held_out)), held_out


def _nodes_of(router: Router, model: Any, _: str) -> list[list[Node]]:
    spark = router.spark
    if has_jvm(spark):
        return nodes_in_jvm(spark, model)
    with router.storage.shared_folder(spark) as folder:
        try:
            model.save(str(folder / "trees"))
            return saved_nodes(spark, (folder / "trees" / "data").pattern)
        except PySparkException as error:
            raise InputError(
                f"Over Spark Connect, trees are read back from a folder, and {folder.parent} does "
                "not serve. Give --scratch a folder that the server and the client share."
            ) from error


@contextmanager
def _keeping(storage: Storage) -> Iterator[Materialise]:
    """Its frames are freed when the block ends."""
    with ExitStack() as cleanup:

        def keep(frame: DataFrame) -> DataFrame:
            kept = storage.keep(frame)
            cleanup.callback(storage.free, kept)
            return kept

        yield keep


def _fit(
    rows: DataFrame, materialise: Materialise, kind: str | Estimator, seed: int, spies: bool
) -> tuple[PipelineModel, DataFrame]:
    order = F.xxhash64(*rows.columns, F.lit(seed))
    rows = materialise(
        rows.withColumn("order", order)
        .repartition(_PARTITIONS, "order")
        .sortWithinPartitions("order")
    )
    training = rows.where(~F.col("held_out")).select(
        array_to_vector(F.col("features")).alias("features"),
        F.col("label").cast("double"),
        "weight",
        (-F.log("kept")).alias("offset"),
        "order",
    )
    problem = _problem(training, seed)
    scaler: Any = StandardScaler(inputCol="features", outputCol="standard", withMean=True).fit(
        training
    )
    varying = np.flatnonzero(scaler.std.toArray() > 1e-9).tolist() or [0]
    if takes_counts(kind):
        scaler = MinMaxScaler(inputCol="features", outputCol="standard").fit(training)
    slicer = VectorSlicer(inputCol="standard", outputCol="scaled", indices=varying)
    scaled = slicer.transform(scaler.transform(training)).drop("features", "standard")
    problem = replace(problem, rows=materialise(scaled))
    if spies:
        problem = _problem(_without_doubtful_negatives(problem), seed)
    learn = LEARNERS[kind] if isinstance(kind, str) else partial(users_own, kind)
    stages: list[Transformer] = [scaler, slicer, *learn(replace(problem, width=len(varying)))]
    return PipelineModel(stages), rows


def _problem(rows: DataFrame, seed: int) -> Problem:
    label, weight = F.col("label"), F.col("weight")
    positives, negatives = rows.select(
        F.sum(label * weight), F.sum((1 - label) * weight * F.exp("offset"))
    ).collect()[0]
    if not positives or not negatives:
        missing = "negative" if positives else "positive"
        raise InputError(
            f"There is no {missing} example to train on: the data is too small or too uniform. "
            "Give more links, or use a measure that needs no training, such as adamic_adar."
        )
    return Problem(rows, positives, negatives, seed)


def _without_doubtful_negatives(problem: Problem) -> DataFrame:
    """The spy technique: keep the negatives that score below nearly all disguised positives."""
    positive = F.col("label") == 1
    spy = positive & (F.pmod(F.xxhash64("order"), F.lit(_SPY_ONE_IN)) == 0)
    disguised = problem.rows.withColumn("label", (positive & ~spy).cast("double"))
    [model] = logistic_regression(replace(problem, rows=disguised))
    scored = model.transform(problem.rows).withColumn("score", F.col("linear") - F.col("offset"))
    bar = scored.where(spy).select(F.expr(f"percentile(score, {_SPY_QUANTILE})")).collect()[0][0]
    if bar is None:
        return problem.rows
    return scored.where(positive | (F.col("score") < bar)).select(*problem.rows.columns)


def _held_out(rows: DataFrame, budget: Budget) -> Sample:
    """The held-out rows, or all of them where those lack a label."""
    if parts := _collect(rows.where("held_out"), budget):
        held_out = Sample.concatenate(parts)
        if held_out.label.any() and not held_out.label.all():
            return held_out
    return Sample.concatenate(_collect(rows, budget))


def _collect(rows: DataFrame, budget: Budget) -> list[Sample]:
    return [Sample.from_arrow(batch) for batch in collected_table(rows, budget)]
