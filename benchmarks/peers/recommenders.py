"""The usual recommenders for users and items: implicit's ALS, and EASE (Steck 2019)."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.harness import CORES

Recommender = Callable[[sparse.csr_matrix, int], np.ndarray]
"""Gives each user's best k new items."""


def lists(links: pd.DataFrame, recommend: Recommender, k: int = 10) -> pd.DataFrame:
    """`links` has `src`, `dst` and maybe `weight`, whose logarithm counts."""
    (src, users), (dst, items) = pd.factorize(links.src), pd.factorize(links.dst)
    weights = np.log1p(links.weight) if "weight" in links else np.ones(len(links))
    best = recommend(sparse.csr_matrix((weights / weights.mean(), (src, dst)), dtype="f4"), k)
    return pd.DataFrame({"src": users.repeat(k), "dst": items[best.ravel()]})


def als(matrix: sparse.csr_matrix, k: int, **settings: float) -> np.ndarray:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit asks, since it runs threads of its own
        model = AlternatingLeastSquares(random_state=0, **settings)
        model.fit(matrix, show_progress=False)
        return model.recommend(np.arange(matrix.shape[0]), matrix, N=k)[0]


def mllib_als(
    matrix: sparse.csr_matrix, k: int, spark: SparkSession, **settings: float
) -> np.ndarray:
    """It ranks with numpy, since MLlib's own ranking cannot leave out known items."""
    entries = matrix.tocoo()
    ratings = pd.DataFrame({"user": entries.row, "item": entries.col, "rating": entries.data})
    learner = ALS(implicitPrefs=True, checkpointInterval=5, seed=0, **settings)
    model = learner.setNumBlocks(CORES).fit(spark.createDataFrame(ratings))
    users, items = (
        np.stack(each.toPandas().sort_values("id").features, dtype="f4")
        for each in (model.userFactors, model.itemFactors)
    )
    best = []
    for rows in np.array_split(np.arange(len(users)), len(users) // 500 + 1):
        scores = users[rows] @ items.T
        scores[matrix[rows].nonzero()] = -np.inf
        best.append(np.argpartition(scores, -k)[:, -k:].copy())
    return np.concatenate(best)


def ease(matrix: sparse.csr_matrix, k: int, regularization: float) -> np.ndarray:
    """By Woodbury's identity, so that the matrix to invert has a row for each user."""
    links = matrix.toarray()
    gram = links @ links.T
    solved = np.linalg.solve(gram + regularization * np.eye(len(gram), dtype="f4"), links)
    scores = gram @ solved / (1 - np.einsum("ij,ij->j", links, solved))
    return np.argpartition(np.where(links > 0, np.inf, -scores), k)[:, :k]


def settings_of_als() -> Iterator[Recommender]:
    for factors, alpha, regularization in product((16, 32, 64), (2, 4, 10), (10, 30, 60, 100)):
        yield partial(als, factors=factors, alpha=alpha, regularization=regularization)


def settings_of_ease() -> Iterator[Recommender]:
    return (partial(ease, regularization=each) for each in (30, 100, 200, 400, 800))
