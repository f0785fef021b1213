import pytest

import lp_spark as lp
from lp_spark.measures.parser import as_measure


@pytest.mark.parametrize(
    ("text", "measure"),
    [
        (" Adamic-Adar ", lp.AdamicAdar()),
        ("jaccard(direction=in)", lp.Jaccard("in")),
        ("jaccard(out, name='j')", lp.Jaccard("out", name="j")),
        ("rwr(restart=0.3)", lp.RWR(0.3)),
        ('meta_path("a/^a", normalize=none)', lp.MetaPath("a/^a")),
    ],
)
def test_one_spelling_both_ways(text, measure):
    assert as_measure(text) == measure == as_measure(str(measure))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jacard", "Did you mean 'jaccard'"),
        ("katz(bta=1)", "Did you mean 'beta'"),
        ("katz(1, 2, 3)", "and no more"),
        ("katz(0.1, beta=0.2)", "its beta twice"),
        ("katz(beta={[]:1})", "must be a number"),
        ("katz(beta=[{[]}])", "must be a number"),
        ("jaccard(direction=[1])", "must be one of"),
        ("jaccard(name=3)", "text in quotes"),
        ("katz(beta=1" + "0" * 400 + ")", "must be a number"),
        ("meta_path", "needs its path"),
        ("meta_path(a/^a)", "text in quotes"),
        ("__import__('os').getcwd()", "There is no measure"),
    ],
)
def test_mistakes_get_a_remedy(text, message):
    with pytest.raises(lp.InputError, match=message):
        as_measure(text)
