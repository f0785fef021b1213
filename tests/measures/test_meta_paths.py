from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lp_spark as lp
from lp_spark.graph.schema import spell
from tests.oracles import all_pairs, matrix_of, random_relations
from tests.views import dense, typed_view


def matrices(view, relations, path):
    for step in path:
        given = relations[step.relation]
        types = given["src_type"], given["dst_type"]
        one_way = not view.schema.relation(step.relation).symmetric
        matrix = matrix_of(view, given["edges"], given["weight"], one_way, types)
        yield matrix.T if step.reverse else matrix


@given(
    seed=st.integers(0, 10_000),
    length=st.integers(1, 5),
    normalize=st.sampled_from(["none", "walk"]),
)
def test_counts_equal_dense_products(seed, length, normalize):
    relations = random_relations(seed)
    view = typed_view(relations)
    paths = list(view.schema.paths("user", "user", length))
    for path in (paths[at] for at in np.random.default_rng(seed).integers(0, len(paths), 4)):
        steps = list(matrices(view, relations, path))
        if normalize == "walk":
            steps = [step / np.maximum(step.sum(axis=1, keepdims=True), 1e-9) for step in steps]
        scorer = lp.MetaPath(spell(path), normalize).scorer(view)
        np.testing.assert_allclose(dense(view, scorer), reduce(np.matmul, steps))
        np.testing.assert_allclose(all_pairs(view, scorer), reduce(np.matmul, steps))


@pytest.mark.parametrize("text", ["write/^write", "write/contain/^contain/^write"])
def test_pathsim_and_idf(text):
    relations = random_relations(3)
    view = typed_view(relations)
    steps = list(matrices(view, relations, view.schema.parse(text)))
    half = reduce(np.matmul, steps[: len(steps) // 2])
    counts, into_middle = half @ half.T, steps[len(steps) // 2 - 1] > 0
    pathsim = 2 * counts / np.maximum(np.add.outer(counts.diagonal(), counts.diagonal()), 1e-9)
    np.testing.assert_allclose(dense(view, lp.MetaPath(text, "pathsim").scorer(view)), pathsim)
    idf = np.log1p(into_middle.any(axis=1).sum() / np.maximum(into_middle.sum(axis=0), 1))
    np.testing.assert_allclose(
        dense(view, lp.MetaPath(text, "idf").scorer(view)), half * idf @ half.T
    )


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lp.MetaPath("write/write"), r"Step 2 .*'write', starts at user, but 'write' ends at post"),
        (lp.MetaPath("write/contain"), r"leads from user to word.*Paths that fit: .*write/\^write"),
        (lp.MetaPath("wrote/^write"), "Did you mean 'write'"),
        (lp.MetaPath("/".join(["follow"] * 17)), "the limit is 16"),
        (lp.MetaPath("follow/write/^write", "pathsim"), "comes back the way it went"),
    ],
)
def test_paths_that_do_not_fit(measure, message):
    with pytest.raises(lp.InputError, match=message):
        measure.check(typed_view(random_relations(0)).schema, None)
