"""Choices made on held-out links: which meta paths to keep, and whether to trust the classifier."""

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from lp_spark.graph.schema import RelationSchema, Schema
from lp_spark.model.classifier import Predictor, Sample
from lp_spark.model.discovery import useful_paths
from lp_spark.model.examples import NO_RANKING
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.features.space import FeatureSpace
from lp_spark.model.listing import schema_routes
from lp_spark.model.validation import validate
from tests.model.networks import communities, training_set
from tests.views import typed_view

NAMES = ["noise", "signal: strength"]


def paths_chosen_with(other_links):
    same = np.column_stack([np.arange(600)] * 2)
    view = typed_view(
        {
            "here": {"edges": communities(600, 2500)},
            "there": {"edges": other_links, "src_type": "other", "dst_type": "other"},
            "anchor": {"edges": same, "dst_type": "other", "anchor": True},
        }
    )
    tried = schema_routes(view.schema)
    plan = FeaturePlan(meta_paths=tuple(tried))
    sample = training_set(view, "random", 1000, plan=plan)
    return useful_paths(view.schema, sample, FeatureSpace(view, plan).names, tried)


def test_a_network_that_repeats_half_the_links_is_used():
    assert paths_chosen_with(communities(600, 2500)[::2])[0] == ("anchor", "there", "^anchor")


def test_a_network_of_noise_is_dropped():
    assert paths_chosen_with(np.random.default_rng(0).integers(600, size=(2500, 2))) == []


@pytest.mark.parametrize("helps_by_itself", [True, False])
def test_a_path_through_both_networks_counts_only_if_the_other_helps_by_itself(helps_by_itself):
    relations = {
        "here": RelationSchema("here"),
        "there": RelationSchema("there", "other", "other"),
        "anchor": RelationSchema("anchor", dst_type="other", anchor=True),
    }
    abroad = ("anchor", "there", "^anchor")
    through_both = ("here", *abroad, "here")
    rows = np.arange(2000)
    label, ones = rows % 5 == 0, np.ones(2000)
    lifts = np.outer(label, [0, 1 if helps_by_itself else 0, 2])
    features = np.random.default_rng(0).normal(lifts)
    sample = Sample(features, label, ones, ones, rows, ones == 0)
    names = ["hops", *("/".join(route) + ": walk" for route in (abroad, through_both))]

    chosen = useful_paths(Schema(relations, ("here",)), sample, names, [abroad, through_both])

    assert chosen == ([through_both, abroad] if helps_by_itself else [])


@pytest.fixture
def held_out():
    """Lists of 50 with one link each. The links of a quarter of the lists are no candidates."""
    random, rows = np.random.default_rng(0), np.arange(5000)
    label, ones = rows % 50 == 0, np.ones(5000)
    features = (random.normal(size=(5000, 2)) + np.outer(label, [0, 3])).astype(np.float32)
    group = np.where(rows % 200 == 0, NO_RANKING, 1 + rows // 50)
    return Sample(features, label, ones, ones, group, ones > 0)


def test_a_classifier_that_loses_to_one_feature_gives_way_and_says_so(held_out):
    predictor, validation = validate(Predictor.of_one(0), held_out, NAMES, ranks=True)

    assert validation.rank_by == "signal: strength"
    assert "ranks by it alone" in validation.notes[-1]
    assert predictor.probability(held_out.features).mean() == pytest.approx(0.02, rel=0.05)


def test_findings_of_a_sound_classifier(held_out):
    predictor, validation = validate(Predictor.of_one(1), held_out, NAMES, ranks=True)
    scores = predictor.probability(held_out.features)
    false_rate, true_rate, _ = roc_curve(held_out.label, scores)
    above = scores >= validation.threshold

    assert validation.rank_by is None
    assert validation.candidate_recall == 0.75
    assert validation.importance == {"signal": 1.0}
    assert above[held_out.label].mean() - above[~held_out.label].mean() == pytest.approx(
        (true_rate - false_rate).max()
    )
