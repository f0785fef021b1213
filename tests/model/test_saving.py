"""Model folders. `saved/` has one of each format, and every later release must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lp_spark as lp
from lp_spark.engine.jobs.routes import prepared
from lp_spark.model.features.space import FeatureSpace
from tests.model.networks import catalogue, communities, frame
from tests.views import dense, engine_of, score, view_of

SAVED = Path(__file__).parent / "saved"
FIXTURE = SAVED / "format_1"
VIEW = view_of(communities(seed=1))


@pytest.fixture(scope="module")
def model(spark):
    return lp.load_model(FIXTURE)


@pytest.fixture
def copy(spark, tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "model")


def test_the_first_format_still_opens_and_scores_as_it_did(model):
    scores = [score(VIEW, model, 0, other) for other in (7, 150)]
    assert model.classifier == "boosted_trees"
    assert scores == pytest.approx([0.04135915, 0.00033001864], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("format_1_katz", [0.0045277616, 0.0097584677, 0.00094643422]),
        ("format_2", [0.0056394845, 0.70660256, 0.00074709134]),
    ],
)
def test_katz_keeps_the_beta_that_its_model_was_trained_with(spark, tmp_path, name, expected):
    view, loaded = view_of(communities(seed=1), directed=True), lp.load_model(SAVED / name)
    loaded.save(tmp_path / "again")
    for model in (loaded, lp.load_model(tmp_path / "again")):
        scores = [score(view, model, 0, other) for other in (7, 13, 150)]
        assert scores == pytest.approx(expected, rel=1e-4)
        assert tuple(FeatureSpace(view, model.learned.plan).names) == model.learned.feature_names


def test_the_third_format_scores_as_it_did(spark):
    model = lp.load_model(SAVED / "format_3")
    scores = [score(VIEW, model, 0, other) for other in (7, 13, 150)]
    assert scores == pytest.approx([0.034542722, 0.070709523, 0.00039215211], rel=1e-4)


def test_the_fourth_format_scores_as_it_did(spark):
    pairs = frame(spark, np.array([(0, 2), (0, 7)]))
    with catalogue(spark) as graph:
        scores = lp.score_pairs(graph, pairs, lp.load_model(SAVED / "format_4")).toPandas()
    assert sorted(scores.supervised) == pytest.approx([0.0050667326, 0.011840112], rel=1e-3)


def test_an_old_model_is_refused_where_its_scores_would_change(model):
    engine = engine_of({"link": {"edges": communities(2000, 9000)}}, budget=1 << 20)
    with pytest.raises(lp.InputError, match="train the model again"):
        prepared(engine, [model])


@pytest.mark.parametrize("path", ["~/m", "m[1]", "m{a,b}*", "relative/m", "m 10:30"])
def test_a_model_loads_from_wherever_it_was_saved(spark, tmp_path, monkeypatch, path):
    model = lp.load_model(SAVED / "format_2")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    model.save(path)
    assert lp.load_model(path).learned.validation == model.learned.validation


@pytest.mark.parametrize(
    "wrapper", [lp.Pruned, lp.UnseenBigrams, lambda of: lp.Supervised(features=[lp.Pruned(of)])]
)
def test_a_trained_model_is_not_judged_on_a_split_even_inside_another_measure(
    spark, model, wrapper
):
    graph = lp.Graph.from_edges(frame(spark, communities()))
    with pytest.raises(lp.InputError, match="may have seen the links"):
        lp.evaluate(graph, [wrapper(model)])


def test_a_saved_model_scores_the_same_and_holds_no_pickle(model, tmp_path):
    model.save(tmp_path / "again")
    again = lp.load_model(tmp_path / "again")

    np.testing.assert_array_equal(dense(VIEW, again.scorer(VIEW)), dense(VIEW, model.scorer(VIEW)))
    assert again.learned.validation == model.learned.validation
    kinds = {file.suffix for file in (tmp_path / "again").rglob("*.*")}
    assert kinds <= {".json", ".parquet", ".txt", ".crc"}


def test_other_peoples_files_are_not_replaced(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(lp.InputError, match="overwrite"):
        model.save(tmp_path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda text: text[:50], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: json.dumps({**json.loads(text), "seed": 5}), "was changed"),
        (lambda text: json.dumps({**json.loads(text), "format": 99}), "Upgrade lp-spark"),
    ],
)
def test_a_damaged_description_is_refused(copy, change, complaint):
    description = copy / "model.json"
    description.write_text(change(description.read_text()))
    with pytest.raises(lp.InputError, match=complaint):
        lp.load_model(copy)


def test_a_folder_without_its_parts_is_refused(copy):
    shutil.rmtree(copy / "pipeline" / "stages")
    with pytest.raises(lp.InputError, match="damaged"):
        lp.load_model(copy)
    (copy / "model.json").unlink()
    with pytest.raises(lp.InputError, match="not a model folder"):
        lp.load_model(copy)


def test_a_graph_of_another_kind_is_refused(spark, model):
    graph = lp.Graph.from_edges(frame(spark, communities()), directed=True)
    with pytest.raises(lp.InputError, match="--directed"):
        lp.top_k(graph, model)
