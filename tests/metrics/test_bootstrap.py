import numpy as np
import pytest

from lp_spark.metrics.bootstrap import means


def test_the_interval_of_a_mean_agrees_with_its_standard_error():
    values = np.random.default_rng(0).normal(5, 2, 2000)
    low, high = means({"x": values}, seed=0)["x"].interval
    margin = 1.96 * values.std() / np.sqrt(len(values))

    assert (values.mean() - low, high - values.mean()) == pytest.approx((margin, margin), rel=0.2)


def test_separate_calls_are_paired_so_a_small_steady_gain_shows():
    values = np.random.default_rng(0).normal(size=200)
    base, better = means({"x": values}, seed=3)["x"], means({"x": values + 0.01}, seed=3)["x"]

    assert better.interval[0] < base.interval[1]
    assert (better - base).interval == pytest.approx((0.01, 0.01))
