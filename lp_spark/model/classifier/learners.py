"""The MLlib stages behind each choice of classifier.

Each learner takes rows of `scaled, label, weight, offset` and returns its fitted stages. The
offset is what the sampling of negatives added to a row's log-odds.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.ml import Estimator, Transformer
from pyspark.ml.classification import (
    LinearSVC,
    MultilayerPerceptronClassifier,
    NaiveBayes,
    OneVsRest,
)
from pyspark.ml.feature import Binarizer, VectorAssembler
from pyspark.ml.param.shared import HasSeed
from pyspark.ml.regression import GeneralizedLinearRegression, RandomForestRegressor
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.engine.progress import step

_ROUNDS = 4
_TREES_PER_ROUND = 8
_LEARNING_RATE = 0.8
_LEAST_CURVATURE = 0.01  # bounds the Newton step of a row that the model gets confidently wrong


@dataclass(frozen=True)
class Problem:
    rows: DataFrame
    positives: float  # total weights; the negatives' is that of the population they stand for
    negatives: float
    seed: int
    width: int = 0


def logistic_regression(problem: Problem) -> list[Transformer]:
    # The GLM takes an offset, and converges in a tenth of the jobs that LogisticRegression runs.
    model = GeneralizedLinearRegression(
        family="binomial",
        featuresCol="scaled",
        weightCol="weight",
        offsetCol="offset",
        linkPredictionCol="linear",
        regParam=10 / min(problem.positives, problem.negatives),
        maxIter=7,
        tol=0.01,
    ).fit(problem.rows)
    return [model]


def boosted_trees(problem: Problem) -> list[Transformer]:
    """Newton boosting from the logistic model, with a small forest as each step.

    MLlib's own GBT is first-order and runs several jobs per tree. A forest grows all its trees in
    the jobs of one, and with curvatures as weights its leaves are Newton steps.
    """
    [linear] = logistic_regression(problem)
    assembler = VectorAssembler(inputCols=["scaled", "linear"], outputCol="inputs")
    stages = [linear, assembler]
    # The margin includes the offset, but the trees see the linear score as tasks will: without it.
    rows = linear.transform(problem.rows).withColumnRenamed("linear", "margin")
    rows = assembler.transform(rows.withColumn("linear", F.col("margin") - F.col("offset")))
    chance = 1 / (1 + F.exp(-F.col("margin")))
    curvature = chance * (1 - chance) + _LEAST_CURVATURE
    newton_step = (_LEARNING_RATE * (F.col("label") - chance) / curvature).alias("newton_step")
    weight = (F.col("weight") * curvature).alias("curvature")
    for number in range(_ROUNDS):
        forest = RandomForestRegressor(
            featuresCol="inputs",
            labelCol="newton_step",
            weightCol="curvature",
            predictionCol=f"step_{number}",
            numTrees=_TREES_PER_ROUND,
            maxDepth=6,
            minInstancesPerNode=20,
            minWeightFractionPerNode=0.002,
            featureSubsetStrategy="0.25",
            seed=(problem.seed + number + 2**63) % 2**64 - 2**63,  # it wraps, as a Java long does
        )
        with step(f"boosting round {number + 1} of {_ROUNDS}"):
            stages.append(forest.fit(rows.select("inputs", newton_step, weight)))
        rows = (
            stages[-1]
            .transform(rows)
            .withColumn("margin", F.col("margin") + F.col(f"step_{number}"))
        )
    return stages


def random_forest(problem: Problem) -> list[Transformer]:
    # Regression on 0 and 1 splits as Gini does, and its leaves hold the share of positives.
    forest = RandomForestRegressor(
        featuresCol="scaled",
        weightCol="weight",
        numTrees=40,
        maxDepth=9,
        minInstancesPerNode=5,
        featureSubsetStrategy="sqrt",
        seed=problem.seed,
    )
    return [forest.fit(_reweighted(problem, negatives_per_positive=20))]


def svm(problem: Problem) -> list[Transformer]:
    machine = LinearSVC(featuresCol="scaled", weightCol="weight", regParam=1e-3, maxIter=60)
    return [machine.fit(_reweighted(problem, negatives_per_positive=3))]


def users_own(classifier: Estimator, problem: Problem) -> list[Transformer]:
    """A copy of it, set to read our columns. One that takes no weights sees rows as sampled."""
    own, rows = classifier.copy(), _reweighted(problem, negatives_per_positive=20)
    columns = {"featuresCol": "scaled", "labelCol": "label"}
    inner = own.getClassifier() if isinstance(own, OneVsRest) else own
    if hasattr(inner, "setWeightCol"):
        columns["weightCol"] = "weight"
    stages: list[Transformer] = []
    if isinstance(inner, NaiveBayes) and inner.getModelType() == "bernoulli":
        stages.append(Binarizer(threshold=0.0, inputCol="scaled", outputCol="binary"))
        rows, columns["featuresCol"] = stages[0].transform(rows), "binary"
    if isinstance(inner, MultilayerPerceptronClassifier):
        hidden = inner.getLayers()[1:-1] if inner.isSet("layers") else [problem.width // 2 + 1]
        inner.setLayers([problem.width, *hidden, 2])
    if isinstance(inner, HasSeed) and not inner.isSet("seed"):  # the default differs between runs
        inner.set(inner.seed, problem.seed)
    for name, column in columns.items():
        own.set(own.getParam(name), column)
    return [*stages, own.fit(rows)]


def takes_counts(classifier: str | Estimator) -> bool:
    """Whether it refuses negative features."""
    inner = classifier.getClassifier() if isinstance(classifier, OneVsRest) else classifier
    return isinstance(inner, NaiveBayes) and inner.getModelType() in ("multinomial", "complement")


def _reweighted(problem: Problem, negatives_per_positive: float) -> DataFrame:
    """Without an offset, negatives must weigh as in the population, up to a common factor."""
    scale = min(1.0, negatives_per_positive * problem.positives / problem.negatives)
    factor = F.when(F.col("label") == 1, 1.0).otherwise(scale * F.exp("offset"))
    return problem.rows.withColumn("weight", F.col("weight") * factor)


LEARNERS: dict[str, Callable[[Problem], list[Transformer]]] = {
    learner.__name__: learner
    for learner in (boosted_trees, random_forest, logistic_regression, svm)
}
