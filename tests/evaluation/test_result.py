import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

from lp_spark.errors import InputError
from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.report.wording import verdict
from lp_spark.evaluation.result import Evaluation
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.metrics.classification import LabelledScores
from lp_spark.metrics.ranking import rank_among

LISTS, LENGTH = 150, 100


def scorecard(name, skill, noise_seed=0):
    """A measure that lifts the one positive of each list by `skill` standard deviations."""
    labels = np.arange(LISTS * LENGTH) % LENGTH == 0
    groups = np.arange(LISTS * LENGTH) // LENGTH
    scores = np.random.default_rng(noise_seed).normal(skill * labels)
    ranks = rank_among(scores[labels], groups[labels], scores, groups)
    card = Scorecard(name, seed=0, best_pairs=np.argsort(-scores)[:LISTS], importance={name: 1.0})
    card.add_lists(ranks, [10])
    card.add_degree_bands(ranks, np.arange(LISTS), 10)
    card.add_classification(LabelledScores(scores[:1000], labels[:1000]), 1.0)
    return card


def compared(*cards, target="friend"):
    return Comparison(
        target, ProtocolSummary("recall@10", 10 / LENGTH, words=[target]), list(cards)
    )


@pytest.fixture(scope="module")
def result():
    return Evaluation([compared(scorecard("weak", 0.5), scorecard("katz(beta=0.1)", 2))])


def test_the_verdict_follows_the_paired_intervals():
    def title(*cards):
        return verdict(compared(*cards)).title

    assert title(scorecard("a", 0.5), scorecard("b", 2)) == "Use b"
    assert title(scorecard("a", 1), scorecard("b", 1, noise_seed=1)).endswith("it is close")
    assert title(scorecard("a", 0), scorecard("b", 0, noise_seed=1)).startswith("No measure")


def test_json_table_and_flat_metrics_agree(result):
    written = json.loads(json.dumps(result.as_json(), allow_nan=False))
    recall = written["results"]["katz(beta=0.1)"]["recall@10"]
    low, high = written["intervals"]["katz(beta=0.1)"]["recall@10"]

    assert low < recall < high
    assert written["best"] == "katz(beta=0.1)"
    assert written["lead_of_best"]["weak"]["recall@10"]["interval"][0] > 0
    assert result.to_pandas().loc["katz(beta=0.1)", "recall@10"] == recall
    assert result.metrics["katz_beta_0.1.recall_at_10"] == recall
    assert all(re.fullmatch(r"[\w.\-/ ]+", key) for key in result.metrics)


def test_floors_hold_the_best_measure_or_the_named_one(result):
    assert result.shortfalls({"recall@10": 0.5}) == []
    assert "recall@10 of weak is" in result.shortfalls({"weak:recall@10": 0.5})[0]
    with pytest.raises(InputError, match="Did you mean 'recall@10'"):
        result.shortfalls({"recal@10": 0.5})


def test_several_targets_name_their_figures():
    both = Evaluation([compared(scorecard("a", 2)), compared(scorecard("a", 0), target="venue")])

    assert both.results["a"]["friend/recall@10"] > both.results["a"]["venue/recall@10"]
    assert both.shortfalls({"friend/recall@10": 0.5}) == []
    assert len(both.shortfalls({"recall@10": 0.5})) == 1


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text.append(data)


def test_the_page_is_self_contained_and_keeps_names_as_text():
    name = '"><script>alert($\\x$)</script>'
    cards = scorecard(name, 2), scorecard("b", 1)
    page = Page(Evaluation([compared(*cards, target=name)]).to_html())

    assert "script" not in page.tags
    assert f"Use {name}" in page.text
    assert page.tags.count("svg") == 4
    assert all(address.startswith("#") for address in page.addresses)


def test_in_a_notebook_no_style_reaches_outside_the_report(result):
    (css,) = re.findall(r"<style.*?>(.*?)</style>", result._repr_html_(), flags=re.DOTALL)
    selectors = re.findall(r"([^{}]+)\{", re.sub(r"/\*.*?\*/", "", css))

    assert all(selector.strip().startswith((".lp-report", "@container")) for selector in selectors)


def test_charts_are_not_imported_until_a_report_is_drawn():
    check = "import sys, lp_spark.evaluation.result; sys.exit('matplotlib' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
