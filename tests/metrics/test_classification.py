import numpy as np
import pytest
from sklearn import metrics as sklearn

from lp_spark.metrics.classification import CURVE_POINTS, LabelledScores, calibration


def noisy_scores(size, decimals, seed=0):
    generator = np.random.default_rng(seed)
    labels = generator.random(size) < 0.3
    scores = np.round(generator.normal(labels), decimals)
    scores[generator.random(size) < 0.1] = np.nan
    return scores, labels


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("threshold", [0.0, 99.0])
def test_figures_equal_scikit_learn_with_ties_and_nulls(decimals, threshold):
    scores, labels = noisy_scores(500, decimals)
    judged = LabelledScores(scores, labels)
    estimates = judged.estimates(threshold, seed=0) | judged.negative_average_precision(seed=0)
    scores = np.nan_to_num(scores, nan=-99)
    predicted = scores > threshold

    assert {name: estimate.value for name, estimate in estimates.items()} == pytest.approx(
        {
            "auc": sklearn.roc_auc_score(labels, scores),
            "average_precision": sklearn.average_precision_score(labels, scores),
            "negative_average_precision": sklearn.average_precision_score(~labels, -scores),
            "accuracy": sklearn.accuracy_score(labels, predicted),
            "precision": sklearn.precision_score(labels, predicted, zero_division=0),
            "recall": sklearn.recall_score(labels, predicted),
            "f1": sklearn.f1_score(labels, predicted),
        },
        abs=1e-9,
    )
    confusion = judged.confusion(threshold)
    assert sklearn.confusion_matrix(labels, predicted).tolist() == [
        [confusion.true_negatives, confusion.false_positives],
        [confusion.false_negatives, confusion.true_positives],
    ]


def test_equal_scores_have_an_auc_of_one_half():
    auc = LabelledScores(np.ones(7), np.arange(7) < 2).estimates(1.0, seed=0)["auc"]

    assert (auc.value, auc.interval) == (0.5, (0.5, 0.5))


def test_curves_are_small_and_keep_their_area():
    scores, labels = noisy_scores(20_000, 12)
    judged = LabelledScores(scores, labels)
    roc, precision_recall = judged.roc(), judged.precision_recall()
    scores = np.nan_to_num(scores, nan=-99)

    assert len(roc.x) <= 2 * CURVE_POINTS
    assert sklearn.auc(roc.x, roc.y) == pytest.approx(
        sklearn.roc_auc_score(labels, scores), abs=1e-3
    )
    assert np.diff(precision_recall.x) @ precision_recall.y[1:] == pytest.approx(
        sklearn.average_precision_score(labels, scores), abs=5e-3
    )


def test_calibration_shows_honest_and_inflated_probabilities():
    generator = np.random.default_rng(0)
    truth = generator.beta(0.3, 8, 200_000)
    labels = generator.random(len(truth)) < truth
    honest, inflated = (calibration(p, np.ones(len(p)), labels) for p in (truth, 2 * truth))

    assert honest.y == pytest.approx(honest.x, rel=0.1)
    assert inflated.y == pytest.approx(inflated.x / 2, rel=0.1)
