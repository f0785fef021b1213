import json

import networkx as nx
import pytest

from lp_spark.api.graph import Graph
from lp_spark.cli.main import main
from lp_spark.evaluation import measures

GRAPH = nx.powerlaw_cluster_graph(100, 4, 0.7, seed=0)


@pytest.fixture
def folder(spark, tmp_path):
    nx.write_edgelist(GRAPH, tmp_path / "edges.txt", data=False)
    return tmp_path


def evaluate(folder, *flags):
    main(["evaluate", *map(str, flags), "--output", str(folder / "out")])
    return json.loads((folder / "out" / "metrics.json").read_text())


def test_a_missed_floor_fails_the_job_once_the_report_is_written(folder, capsys):
    flags = "--edges", folder / "edges.txt", "--measure", "jaccard", "--k", "3,7"
    with pytest.raises(SystemExit, match=r"recall@7 of jaccard is 0\.\d+, under 0\.99"):
        evaluate(folder, *flags, "--floor", "auc=0.5", "--floor", "recall@7=0.99")

    assert "recall@3" in capsys.readouterr().out
    assert "<svg" in (folder / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--edges @edges.txt --floor recal@10=0.1", "Did you mean 'recall@10'"),
        ("--edges @edges.txt --k 3 --floor ndcg@10=0.1", "Did you mean 'ndcg@3'"),
        ("--edges @edges.txt --floor rw:auc=0.5", "Did you mean 'rwr'"),
        ("--edges @edges.txt --floor friend/auc=0.5", "no target 'friend'"),
        ("--left @edges.txt --right @edges.txt --floor auc=0.5", "no metric 'auc'"),
    ],
)
def test_a_misspelt_floor_is_refused_before_any_work(folder, monkeypatch, capsys, flags, message):
    monkeypatch.setattr(Graph, "engine_for", lambda *_, **__: pytest.fail("a job was started"))
    with pytest.raises(SystemExit, match="2"):
        evaluate(folder, *flags.replace(" @", f" {folder}/").split())

    assert message in capsys.readouterr().err


def test_a_measure_that_was_not_named_is_left_out_where_it_does_not_apply(folder, monkeypatch):
    monkeypatch.setattr(measures, "USUAL", ("adamic_adar", "commute_time", "katz(beta=5)"))
    nx.write_edgelist(GRAPH.to_directed(), folder / "edges.txt", data=False)
    written = evaluate(folder, "--edges", folder / "edges.txt", "--directed")

    assert list(written["results"]) == ["adamic_adar"]
    assert set(written["protocol"]["skipped"]) == {"commute_time", "katz"}


def test_labels_under_no_name_or_another_are_never_taken_for_links(folder, capsys):
    pairs = [(*pair, row % 2) for row, pair in enumerate(nx.non_edges(GRAPH))][:40]
    rows = "".join(f"{src},{dst},{label}\n" for src, dst, label in pairs)
    flags = "--edges", folder / "edges.txt", "--test", folder / "test.csv", "--measure", "jaccard"

    (folder / "test.csv").write_text(rows)
    assert evaluate(folder, *flags)["protocol"]["negatives"] == 20
    (folder / "test.csv").write_text("src,dst,y\n" + rows)
    with pytest.raises(SystemExit):
        evaluate(folder, *flags)
    assert "Name it `label`" in capsys.readouterr().err


def test_an_alignment_is_judged_on_the_test_anchors(folder):
    copy = nx.relabel_nodes(GRAPH, lambda node: f"r{node}")
    nx.write_edgelist(copy, folder / "right.txt", data=False)
    for name, nodes in (("known.csv", range(15)), ("test.csv", range(15, 100))):
        (folder / name).write_text("left,right\n" + "".join(f"{n},r{n}\n" for n in nodes))
    networks = "--left", folder / "edges.txt", "--right", folder / "right.txt"
    written = evaluate(
        folder, *networks, "--anchors", folder / "known.csv", "--test", folder / "test.csv"
    )

    assert written["protocol"]["test_links"] == 85
    assert min(written["results"]["align"][name] for name in ("hits@1", "matching_precision")) > 0.8
