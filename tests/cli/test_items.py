"""Recommending items, from the command line."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.model.networks import GROUP, visits

TYPES = "--edges @plays.csv --src-type user --dst-type item"


@pytest.fixture
def plays(tmp_path):
    rows = pd.DataFrame(visits(200), columns=["user", "item"])
    rows["plays"] = np.random.default_rng(0).integers(1, 5000, len(rows))
    rows.to_csv(tmp_path / "plays.csv", index=False)
    return rows


def test_the_default_for_two_types_finds_the_groups_own_items(run, tmp_path, plays):
    status, summary = run(f"predict {TYPES} --weight plays --explain --output @out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert status == 0 and "by item_knn" in summary and "ignores weights" in summary
    assert (found.src // GROUP == found.dst // 10).all()
    own = set(zip(plays.user, plays.item, strict=True))
    named = found.assign(item=[json.loads(each)[0]["ids"] for each in found.reasons]).explode(
        "item"
    )
    assert set(zip(named.src, named.item.astype(int), strict=True)) <= own


def test_similar_items(run, tmp_path, plays):
    (tmp_path / "no.csv").write_text("a,b\n1,0\n")
    assert run(f"similar {TYPES} --of item --exclude @no.csv --output @out.csv")[0] == 0
    found = pd.read_csv(tmp_path / "out.csv")
    assert set(found.dst[found.src == 0]) == set(range(2, 10))
    for flags, cause in (("--of itme", "'item'"), ("--measure popular", "how alike")):
        status, message = run(f"similar {TYPES} {flags} --output @out.csv")
        assert status == 2 and cause in message


def test_log1p_weights(run, tmp_path, plays):
    flags = "--weight log1p(Plays) --measure popular --output @out.csv"
    status, summary = run(f"predict {TYPES} {flags}")
    found, totals = (
        pd.read_csv(tmp_path / "out.csv"),
        np.log1p(plays.plays).groupby(plays.item).sum(),
    )
    assert status == 0 and "weight = log1p(plays)" in summary
    np.testing.assert_allclose(found.score, totals[found.dst])


def test_als_and_the_users_own_table_are_judged_on_later_links(run, tmp_path, plays):
    later = plays.groupby("user").tail(1)
    plays.drop(later.index).to_csv(tmp_path / "plays.csv", index=False)
    later[["user", "item"]].to_csv(tmp_path / "later.csv", index=False)
    theirs = pd.DataFrame({"src": later.user, "dst": later.item, "Rank": 1})
    theirs[theirs.src < 50].to_csv(tmp_path / "theirs.csv", index=False)
    measures = """--measure als(rank=10,rounds=12) --measure "table('@theirs.csv')" """

    assert run(f"evaluate {TYPES} {measures} --test @later.csv --output @report")[0] == 0
    results = json.loads((tmp_path / "report/metrics.json").read_text())["results"]
    assert results["table"]["recall@1"] == pytest.approx(0.25, abs=0.03)
    assert results["als"]["recall@10"] > 0.8

    status, message = run(f"evaluate {TYPES} {measures}")
    assert status == 2 and "may have seen the links" in message
    command = f"""predict {TYPES} --measure "table('@theirs.csv')" --overwrite --output"""
    assert run(f"{command} @theirs.csv")[0] == 2
    assert run(f"{command} @out.csv")[0] == 0
    known = theirs[:50][theirs.dst[:50].isin(plays.item.drop(later.index))]
    assert pd.read_csv(tmp_path / "out.csv").dst.tolist() == known.dst.tolist()


@pytest.mark.parametrize("shards", [1, 2])
def test_given_pairs_get_reasons(run, tmp_path, shards):
    files = {
        "plays_csv": "user,item\nann,tea\nbo,tea\nbo,jam\n",
        "pairs_csv": "user,item\nann,jam\ncy,jam\n",
    }
    flags = f"--pairs @pairs.csv --measure rp3 --explain --shards {shards} --output @out.csv"
    assert run(f"predict {TYPES} {flags}", **files)[0] == 0
    found = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert found.because.tolist() == ["you have tea", ""]
    own = {"kind": "own", "relation": "link", "count": 1, "ids": ["tea"]}
    assert list(map(json.loads, found.reasons)) == [[own], []]


def test_an_evaluation_describes_the_lists(run, tmp_path, plays):
    later = plays.groupby("user").tail(1)
    (earlier := plays.drop(later.index)).to_csv(tmp_path / "plays.csv", index=False)
    later[["user", "item"]].to_csv(tmp_path / "later.csv", index=False)
    assert run(f"predict {TYPES} --explain --output @out.csv")[0] == 0
    flags = "--measure item_knn --measure popular --test @later.csv --output @report"
    assert run(f"evaluate {TYPES} {flags}")[0] == 0

    lists, links = pd.read_csv(tmp_path / "out.csv"), earlier.item.value_counts()
    lists = lists[lists.src.isin(later.user[later.item.isin(links.index)])]
    report = json.loads((tmp_path / "report/metrics.json").read_text())
    ours, popular = report["results"].values()
    assert ours["catalogue_share@10"] == lists.dst.nunique() / len(links)
    assert ours["popularity@10"] == pytest.approx(
        lists.dst.map(links).groupby(lists.src).mean().mean()
    )
    assert popular["catalogue_share@10"] < 0.2 and popular["popularity@10"] > ours["popularity@10"]
    first, page = report["sample"][0], (tmp_path / "report/report.html").read_text()
    assert first["because"] == lists[lists.src == int(first["src"])].because.iloc[0]
    assert first["because"] in page and "ROC" not in page
