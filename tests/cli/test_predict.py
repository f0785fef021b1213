import csv
import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from tests import oracles


def rows(file):
    return list(csv.DictReader(Path(file).read_text("utf-8").splitlines()))


def test_text_ids_come_back_as_they_came_in(run, tmp_path):
    edges = "src,dst,note\n007,7,x\n7,NA,x\nNA,null,x\nnull,Zoë,x\nZoë,Zoë,x\n7,007,x\n"
    status, summary = run("predict --edges @e.csv --output @out.csv", e_csv=edges)
    assert status == 0
    assert {row["src"] for row in rows(tmp_path / "out.csv")} == {"007", "7", "NA", "null", "Zoë"}
    for line in (
        "4 undirected links",
        "unused: note",
        "1 self-loop",
        "1 repeated row",
        "5 nodes",
        "6 suggestions",
    ):
        assert line in summary
    record = json.loads(next(tmp_path.glob("out.csv*json")).read_text())
    assert record["counts"]["relations"]["link"]["links"] == 4


def test_the_advice_for_missing_ids_works_as_it_is_given(run, tmp_path):
    edges = "User ID;Friend ID\n1;2\n2;3\nNULL;4\n3;n/a\n4;\n3;4\n5;n/a\n"
    command = "predict --edges @e.csv --output @out.csv"
    status, message = run(command, e_csv=edges)
    assert status == 2
    status, summary = run(f"{command} {message[message.index('--where') :].rstrip().rstrip('.')}")
    assert status == 0
    assert "3 rows of" in summary
    assert {(row["src"], row["dst"]) for row in rows(tmp_path / "out.csv")} == {
        ("1", "3"),
        ("3", "1"),
        ("2", "4"),
        ("4", "2"),
    }
    assert "4 have fewer than 10" in summary


def test_users_and_places_without_types_are_pointed_out(run):
    command, edges = "predict --edges @e.csv --output @out.csv", "user_id,venue_id\n1,2\n2,2\n2,3\n"
    advice = "--src-type user --dst-type venue"
    assert advice in run(command, e_csv=edges)[1]
    assert advice not in run(f"{command} {advice}")[1]


def test_popular_serves_a_source_without_links(run, tmp_path):
    command = "predict --edges @e.csv --nodes @n.csv --measure popular --top-k 1 --output @out.csv"
    run(command, e_csv="1,2\n2,3\n2,4\n", n_csv="id\n1\n2\n3\n4\n5\n")
    assert {"src": "5", "dst": "2", "score": "3.0", "rank": "1"} in rows(tmp_path / "out.csv")


def test_pairs_keep_their_rows_and_order(run, tmp_path):
    pairs = "src,dst,who\n" + "".join(f"{node},3,n{node}\n" for node in (1, 99, 2, 4, 1, 98))
    command = "predict --edges @e.csv --pairs @p.csv --output @out.csv"
    command += " --measure common_neighbors --threshold 1"
    _, summary = run(command, e_csv="1 2\n2 3\n2 4\n", p_csv=pairs)
    found = [(row["who"], row["predicted"]) for row in rows(tmp_path / "out.csv")]
    assert found == [("n1", "1"), ("n99", "0"), ("n2", "0"), ("n4", "1"), ("n1", "1"), ("n98", "0")]
    assert "2 name a node that is not in the graph" in summary


def test_flags_win_over_a_config_and_its_sections_over_shared_keys(run, tmp_path):
    config = 'edges = "e.csv"\noutput = "no.csv"\ntop_k = 2\n[predict]\noutput = "out.csv"\n'
    assert run("predict --config @c.toml --top-n 1", c_toml=config, e_csv="1,2\n2,3\n2,4\n")[0] == 0
    assert len(rows(tmp_path / "out.csv")) == 1


def test_a_symmetric_matrix_has_both_directions(run, tmp_path):
    matrix = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n"
    run("predict --edges @m.mtx --directed --measure jaccard(path) --output @out.csv", m_mtx=matrix)
    assert sorted(row["src"] + row["dst"] for row in rows(tmp_path / "out.csv")) == ["13", "31"]


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ("", "src,dst,score,rank"),
        ("--sources @s.csv --measure rwr", "src,dst,score,rank"),
        ("--top-n 5 --measure katz", "src,dst,score,rank"),
        ("--pairs @p.csv --measure rwr", "src,dst,rwr"),
    ],
)
def test_an_empty_result_is_a_header(run, tmp_path, flags, header):
    files = {"e_csv": "1,2\n2,3\n3,1\n", "s_csv": "id\n1\n", "p_csv": "src,dst\n"}
    assert run(f"predict --edges @e.csv {flags} --output @out.csv", **files)[0] == 0
    assert (tmp_path / "out.csv").read_text() == f"{header}\n"


def test_self_pairs_have_no_score_and_any_number_of_columns_comes_along(run, tmp_path):
    extra = ",".join(f"c{number}" for number in range(400))
    pairs = "".join(f"{pair},{extra}\n" for pair in ("src,dst", "a,a", "b,b", "x,x", "a,c"))
    command = "predict --edges @e.csv --pairs @p.csv --measure jaccard --measure katz(0.1)"
    _, summary = run(f"{command} --output @out.csv", e_csv="src,dst\na,b\nb,c\n", p_csv=pairs)
    found = [(row["jaccard"], row["katz"][:6], row["c399"]) for row in rows(tmp_path / "out.csv")]
    assert found == [("", "", "c399")] * 3 + [("1.0", "0.0102", "c399")]
    assert "3 pair a node with itself" in summary


def test_the_summary_counts_the_cells_that_a_spreadsheet_would_run(run, tmp_path):
    _, summary = run("predict --edges @e.csv --output @out.csv", e_csv="src,dst\n=1+1,b\nb,c\n")
    assert "apostrophe before 2 cells" in summary
    assert {row["src"] for row in rows(tmp_path / "out.csv")} == {"'=1+1", "c"}


@pytest.mark.parametrize("mode", ["--sources @s.csv", "--top-n 60", "--pairs @p.csv"])
def test_the_summary_gives_the_accuracy_of_what_was_written(run, tmp_path, mode):
    network = nx.powerlaw_cluster_graph(1500, 3, 0.3, seed=0)
    files = {
        "e_csv": "".join(f"{a},{b}\n" for a, b in network.edges),
        "s_csv": "".join(f"{node}\n" for node in range(100, 120)),
        "p_csv": "".join(f"{node},{node + 700}\n" for node in range(60)),
    }
    command = f"predict --edges @e.csv {mode} --measure katz(0.02,0.01,name='score')"
    _, summary = run(f"{command} --output @out.csv", **files)
    written = np.array([list(row.values())[:3] for row in rows(tmp_path / "out.csv")], float)
    true = oracles.katz(nx.to_numpy_array(network), 0.02)[tuple(written[:, :2].astype(int).T)]
    checked, error = re.search(r"(\d+) of the scores written.*error is ([\d.]+)%", summary).groups()
    assert int(checked) == len(written)
    assert float(error) == pytest.approx(100 * np.abs(written[:, 2] / true - 1).mean(), abs=0.1)


def test_the_model_that_a_job_reads_is_not_replaced(run, tmp_path):
    (tmp_path / "out/model").mkdir(parents=True)
    for job in ("predict", "evaluate --test @e.csv"):
        command = f"{job} --edges @e.csv --model @out/model --output @out --overwrite"
        status, message = run(command, e_csv="1,2\n")
        assert status == 2 and "would replace or join the input" in message


def test_inspect_names_the_hub(run):
    star = "src,dst\n" + "".join(f"hub,{leaf}\n{leaf},x{leaf}\n" for leaf in range(100))
    _, printed = run("inspect --edges @e.csv --max-work 5000", e_csv=star)
    assert "hub (100)" in printed
    assert "10,400 steps" in printed
    assert "--max-degree 50" in printed


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        ("--edges @gone.csv", "", "gone.csv"),
        ("--edges @e.csv --weight size", "src,dst,w\n1,2,3\n", "no column 'size'"),
        ("--edges @e.csv", "src,dst\n", "no rows"),
        ("--edges @e.csv", "src,dst\n1,2\n3,\n", "line 3"),
        ("--edges @e.csv", "src,dst\n1,2\n2,3\n3,4,5\n4,5\n", "line 4"),
        ("--edges @e.csv --weight w", "src,dst,w\n1,2,1\n2,3,lots\n", "'lots'"),
        ("--edges @e.csv --weight w", "src,dst,w\n1,2,-1\n", "--sign"),
        ("--edges @e.csv --weight w", "src,dst,w\n1,2,1e160\n", "from 1e-50 to 1e+50"),
        ("--edges @e.csv --seed 99999999999999999999", "1,2\n", "64 bits"),
        ("--edges @e.csv", "src,dst\n1,1\n", "Every row links a node to itself"),
        ("--edges @e.csv --top-k 2 --top-n 3", "1,2\n", "only one of"),
        ("--edges @e.csv --top-k many", "1,2\n", "--top-k"),
        ("--config @e.csv", "topk = 3\n", "Did you mean 'top_k'"),
        ("--config @e.csv", "top_k = 'few'\n", "top_k must be a whole number"),
        ("", "", "predict needs --edges"),
    ],
)
def test_bad_input_gets_one_message_and_spares_earlier_output(
    run, tmp_path, flags, content, message
):
    earlier, command = "src,dst,score,rank\n1,3,1.0,1\n", f"predict {flags} --output @out.csv"
    status, printed = run(f"{command} --overwrite", e_csv=content, out_csv=earlier)
    assert (status, printed.count("\n")) == (2, 1)
    assert message in printed
    assert (tmp_path / "out.csv").read_text() == earlier
