import numpy as np
import pandas as pd
import pytest
from pyspark.ml import classification as mllib
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.sql import functions as F
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from lp_spark.engine.budget import Budget
from lp_spark.engine.storage import Storage
from lp_spark.engine.transport.router import Router
from lp_spark.errors import InputError
from lp_spark.model.classifier import ROW_SCHEMA, Sample, fit_classifier
from lp_spark.model.classifier.calibration import bent, calibrate
from lp_spark.model.classifier.logistic import fit_logistic
from lp_spark.model.settings import CLASSIFIERS

KEPT = 0.1


@pytest.fixture(scope="module")
def spark(spark):
    """In Spark 4.1, LinearSVC cannot transform in a session that has observed a frame."""
    return spark.newSession()


def log_odds(features):
    return 1.5 * features[:, 0] + 1.5 * (np.abs(features[:, 1]) > 1) - 4


def draw(count, seed=0):
    """A population with rare positives, of which a tenth of the negatives is kept."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, 4)).astype(np.float32)
    features[:, 2] = 7
    label = random.random(count) < expit(log_odds(features))
    ones = np.ones(count)
    sample = Sample(
        features, label, ones, KEPT * ones, np.arange(count), random.random(count) < 0.3
    )
    return sample[label | (random.random(count) < KEPT)]


def frame(spark, sample):
    table = sample.to_arrow().to_pandas()
    table["features"] = table["features"].map(np.ndarray.tolist)
    return spark.createDataFrame(table, ROW_SCHEMA)


@pytest.fixture
def router(spark):
    return Router(spark, Storage(), Budget.of("1g"), cores=2)


def mllib_margin(spark, classifier, features):
    rows = spark.createDataFrame(pd.DataFrame({"raw": features.tolist()}), "raw array<float>")
    rows = rows.select(array_to_vector("raw").alias("features"), F.lit(0.0).alias("offset"))
    scored = classifier.pipeline.transform(rows)
    if "rawPrediction" in scored.columns:
        margin = vector_to_array("rawPrediction")[1]
    elif "linear" in scored.columns:
        margin = sum(F.col(c) for c in scored.columns if c == "linear" or c.startswith("step_"))
    else:
        votes = [row.prediction for row in scored.select("prediction").collect()]
        return logit(np.clip(votes, 1e-4, 1 - 1e-4))
    return np.array([row[0] for row in scored.select(margin).collect()])


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_the_kernel_scores_as_mllib_does_and_is_calibrated(spark, router, kind):
    classifier, held_out = fit_classifier(frame(spark, draw(20_000)), router, kind)
    fresh = np.random.default_rng(1).normal(size=(1000, 4)).astype(np.float32)
    fresh[:, 2] = 7
    truth = expit(log_odds(fresh))

    margin = classifier.predictor.margin(fresh)
    probability = classifier.predictor.probability(fresh)

    assert margin == pytest.approx(mllib_margin(spark, classifier, fresh), abs=1e-9)
    assert held_out.held_out.all()
    assert probability.mean() == pytest.approx(truth.mean(), rel=0.2)
    # Only trees can see the second feature, whose effect is not monotone.
    least = 0.9 if kind in ("boosted_trees", "random_forest") else 0.8
    assert np.corrcoef(logit(probability), log_odds(fresh))[0, 1] > least


OWN = {
    "gbt": lambda: mllib.GBTClassifier(maxIter=3),
    "deep forest": lambda: mllib.RandomForestClassifier(numTrees=3, maxDepth=20),
    "tree": mllib.DecisionTreeClassifier,
    "logistic": lambda: mllib.LogisticRegression(maxIter=5, featuresCol="x", labelCol="y"),
    "softmax": lambda: mllib.LogisticRegression(maxIter=5, family="multinomial"),
    "network": lambda: mllib.MultilayerPerceptronClassifier(maxIter=5, layers=[99, 4, 3, 2]),
    "machine": lambda: mllib.FMClassifier(maxIter=5, stepSize=0.05),
    "one against the rest": lambda: mllib.OneVsRest(classifier=mllib.GBTClassifier(maxIter=1)),
    **{
        kind: lambda kind=kind: mllib.NaiveBayes(modelType=kind)
        for kind in ("multinomial", "complement", "bernoulli", "gaussian")
    },
}


@pytest.mark.parametrize("kind", OWN)
def test_any_mllib_classifier_is_scored_as_mllib_scores_it(spark, router, kind):
    sample = draw(3000)
    classifier, _ = fit_classifier(frame(spark, sample), router, OWN[kind]())
    sample = sample[~sample.held_out]
    rows = frame(spark, sample[:200]).select(array_to_vector("features").alias("features"))
    scored = classifier.pipeline.transform(rows)
    is_raw = "probability" not in scored.columns
    found = np.array(
        [
            row[0]
            for row in scored.select(
                vector_to_array("rawPrediction" if is_raw else "probability")
            ).collect()
        ]
    )
    expected = expit(2 * (found[:, 1] - found[:, 0])) if is_raw else found[:, 1]

    margin = classifier.predictor.margin(sample.features[:200])

    assert expit(margin) == pytest.approx(expected, abs=2e-4)
    assert margin.std() > 0


def test_row_order_and_partitioning_do_not_change_the_fit(spark, router):
    sample = draw(3000)
    frames = [frame(spark, sample).coalesce(1), frame(spark, sample[::-1]).repartition(7)]
    first, second = (fit_classifier(rows, router, "random_forest")[0] for rows in frames)
    np.testing.assert_array_equal(
        first.predictor.probability(sample.features), second.predictor.probability(sample.features)
    )


def test_spies_find_positives_that_were_labelled_negative(spark, router):
    random = np.random.default_rng(0)
    truth = random.random(2000) < 0.4
    features = (random.normal(size=(2000, 2)) + 3 * truth[:, None]).astype(np.float32)
    ones = np.ones(2000)
    label = truth & (random.random(2000) < 0.5)
    rows = frame(spark, Sample(features, label, ones, ones, ones, random.random(2000) < 0.2))

    plain, spied = (
        fit_classifier(rows, router, "logistic_regression", spies=spies)[0].predictor
        for spies in (False, True)
    )

    unlabelled = features[truth & ~label]
    assert (spied.margin(unlabelled) > 0).mean() > (plain.margin(unlabelled) > 0).mean() + 0.25
    assert roc_auc_score(truth, spied.margin(features)) > 0.99


def test_rows_of_one_label_are_refused(spark, router):
    sample = draw(500)
    with pytest.raises(InputError, match="no positive example"):
        fit_classifier(frame(spark, sample[~sample.label]), router)


def test_the_logistic_fit_equals_scikit_learns_once_sampling_is_undone():
    sample = draw(5000)
    design = np.column_stack([sample.features[:, :2], np.ones(len(sample))])
    oracle = LogisticRegression(alpha=1e-9, tol=1e-10, fit_intercept=False).fit(
        design, sample.label
    )
    found = fit_logistic(design, sample, np.full(3, 1e-9), np.zeros(3))
    assert found == pytest.approx(oracle.coef_[0] + [0, 0, np.log(KEPT)], abs=1e-3)


def test_calibration_never_reverses_the_order():
    sample = draw(5000)
    assert calibrate(-log_odds(sample.features), sample).slope > 0


def test_the_bent_calibration_finds_the_chance_that_a_pair_is_missing():
    """A tenth of the links is missing, and a tenth of the rest is hidden and labelled 1."""
    random = np.random.default_rng(0)
    margins = random.normal(-3, 2.5, 300_000)
    missing = expit(margins)
    label, ones = (
        random.random(len(margins)) < 0.9 * missing / (1 + 0.9 * missing),
        np.ones(len(margins)),
    )
    sample = Sample(margins[:, None], label, ones, ones, ones, ones)
    straight = calibrate(margins, sample)

    found = expit(
        bent(straight, straight(margins), sample, hidden_share=0.1)(np.array([-3, -1, 0, 2]))
    )

    assert found == pytest.approx(expit([-3, -1, 0, 2]), rel=0.1)
    assert expit(straight(np.array([2.0]))) < 0.7
