"""The model's features, training set, classifier and labels, as users reach them."""

import re
import time

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pyspark.ml.classification import GBTClassifier, OneVsRest
from sklearn.metrics import roc_auc_score

import lp_spark as lp
from lp_spark.cli.main import main
from lp_spark.engine import progress
from lp_spark.model.feature_table import plain_names
from tests.model.networks import GROUP, communities, frame, share_within_groups

EDGES = communities()
QUICK = "logistic_regression"


@pytest.fixture(scope="module")
def graph(spark):
    with lp.Graph.from_edges(frame(spark, EDGES)) as graph:
        yield graph


def test_features_keep_every_row_and_column_and_equal_networkx(spark, graph):
    rows = [(0, 7, "a"), (0, 7, "again"), (5, 250, None), (9, 9, "self"), (777, 1, "unknown")]
    pairs = spark.createDataFrame(rows, "src int, dst int, note string")

    found = lp.features(graph, pairs, ordered=True)

    assert [row[:3] for row in found.collect()] == rows
    assert found.selectExpr(*found.columns).columns == found.columns
    ((*_, jaccard),) = nx.jaccard_coefficient(nx.Graph(EDGES.tolist()), [(0, 7)])
    assert found.first().link_link_jaccard ** 2 == pytest.approx(jaccard)
    assert lp.features(graph, pairs.limit(0)).collect() == []


def test_in_a_training_set_each_link_is_hidden_from_its_own_features(spark, graph):
    examples = lp.training_set(graph).toPandas()
    links = nx.Graph(EDGES.tolist())

    columns = lp.features(graph, [(0, 1)]).columns[2:]
    assert list(examples) == ["src", "dst", "label", "weight", "fold", *columns]
    assert examples.label.tolist() == list(map(links.has_edge, examples.src, examples.dst))
    positives = examples[examples.label == 1]
    assert (np.expm1(positives.source_degree).round() < positives.src.map(links.degree)).all()
    share = (examples.weight * examples.label).sum() / examples.weight.sum()
    assert share == pytest.approx(0.1 * nx.density(links), rel=0.15)


def test_plain_names_are_distinct():
    names = ["^a/a: x", "a/^a: x", "-a/+a: x", "a-b: x", "a.b: x", "Adamic-Adar", "2nd", "é"]
    plain = plain_names(names)
    assert plain[:3] == ["back_a_a_x", "a_back_a_x", "negative_a_positive_a_x"]
    assert len(set(plain)) == len(names)
    assert all(re.fullmatch(r"[a-z]\w*", each, re.ASCII) for each in plain)


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: OneVsRest(classifier=each)])
def test_a_model_around_an_mllib_classifier_ranks_saves_and_loads(graph, tmp_path, wrap):
    classifier = wrap(GBTClassifier(maxIter=2, maxDepth=3))
    model = lp.train(graph, classifier=classifier)
    model.save(tmp_path / "model")
    loaded = lp.load_model(tmp_path / "model")

    rows = lp.top_k(graph, model, k=3).collect()
    assert share_within_groups(rows) > 0.8
    assert sorted(lp.top_k(graph, loaded, k=3).collect()) == sorted(rows)
    assert str(loaded.classifier) == type(classifier).__name__
    assert classifier.getFeaturesCol() == "features"


def test_what_is_no_mllib_classifier_is_refused(graph):
    with pytest.raises(lp.InputError, match=r"lp\.training_set"):
        lp.train(graph, classifier=object())


def test_a_model_learns_the_users_labels_and_not_that_accepted_pairs_are_links(spark, graph):
    """These users accept only strangers, which is the opposite of what the links teach."""
    random = np.random.default_rng(0)
    src = random.integers(300, size=1200)
    near = src // GROUP * GROUP + random.integers(GROUP, size=1200)
    pairs = pd.DataFrame(
        {"src": src, "dst": np.where(src % 2, near, random.integers(300, size=1200))}
    )
    pairs = pairs[pairs.src != pairs.dst].assign(
        label=lambda rows: 1 * (rows.src // GROUP != rows.dst // GROUP)
    )

    model = lp.train(graph, classifier=QUICK, labels=spark.createDataFrame(pairs[:800]))

    scored = lp.score_pairs(graph, spark.createDataFrame(pairs[800:]), model).toPandas()
    assert roc_auc_score(scored.label, scored.supervised) > 0.9
    assert any("hidden from their features" in line for line in model.learned.validation.notes)


@pytest.mark.parametrize(
    ("rows", "schema", "complaint"),
    [
        ([(1, 2)], "src int, dst int", "no column `label`"),
        ([(1, 2, 1), (1, 999, 0)], "src int, dst int, label int", "needs both labels"),
        ([(1, 2, 5)], "src int, dst int, label int", "is not a label"),
    ],
)
def test_unusable_labels_are_refused(spark, graph, rows, schema, complaint):
    with pytest.raises(Exception, match=complaint):
        lp.train(graph, labels=spark.createDataFrame(rows, schema))


def test_the_commands_export_features_and_say_that_a_model_was_loaded(spark, tmp_path, capsys):
    pd.DataFrame(EDGES, columns=["src", "dst"]).to_csv(edges := tmp_path / "e.csv", index=False)

    def run(job, *flags):
        main([job, "--edges", str(edges), *map(str, flags)])
        return capsys.readouterr().err

    run("features", "--training-set", "--output", tmp_path / "set.csv")
    labels = pd.read_csv(tmp_path / "set.csv")
    labels[["src", "dst", "label"]][::20].to_csv(tmp_path / "labels.csv", index=False)
    run(
        "train",
        "--labels",
        tmp_path / "labels.csv",
        "--classifier",
        QUICK,
        "--model",
        tmp_path / "m",
    )
    summary = run(
        "features", "--pairs", edges, "--model", tmp_path / "m", "--output", tmp_path / "f.csv"
    )

    assert f"Loaded a model from {tmp_path / 'm'}" in summary
    assert "Trained" not in summary
    assert list(pd.read_csv(tmp_path / "f.csv"))[2:] == list(labels)[5:]


def test_long_work_says_what_it_is_doing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_PER_STEP", 0.01)
    with progress.showing_progress(), progress.step("train"), progress.step("round 1 of 4"):
        shown = ""
        while "round" not in shown:
            time.sleep(0.01)
            shown += capsys.readouterr().err
    assert re.search(r"\d+ s: train: round 1 of 4", shown)
