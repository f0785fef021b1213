import json
import subprocess
import sys

import pandas as pd
import pytest

from lp_spark.cli.main import main
from tests.deployment.jobs import ROOT, assert_same_results, run
from tests.model.networks import communities


def test_every_job_runs_on_executors_without_the_project(
    cluster, data, expected, tmp_path, clean_env
):
    run(ROOT / "scripts/package", tmp_path / "dist", env=clean_env)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    bare = tmp_path / "bare/bin/python"
    assert subprocess.run([bare, "-c", "import numpy"], env=clean_env).returncode == 1

    submit = ["spark-submit", "--master", cluster.url]
    submit += ["--properties-file", ROOT / "conf/cluster.properties"]
    submit += ["--conf", f"spark.pyspark.python={bare}", "--conf", "spark.ui.enabled=false"]
    env = clean_env | {"PYTHONPATH": str(tmp_path / "dist/environment")}
    options = {"cwd": tmp_path, "env": env}
    # One application for all jobs, since each new one unpacks the archive and compiles again.
    run(*submit, ROOT / "tests/deployment/jobs.py", data, tmp_path / "out", **options)
    inspected = run(*submit, ROOT / "jobs/inspect.py", "--edges", data / "links.csv", **options)
    assert "600 nodes" in inspected.stdout
    assert_same_results(tmp_path / "out", expected)


def test_the_model_is_trained_and_evaluated_where_no_task_holds_the_graph(
    cluster, spark, tmp_path, clean_env
):
    edges = pd.DataFrame(communities(2000, 9000), columns=["src", "dst"])
    edges.to_csv(tmp_path / "links.csv", index=False)
    measures = (
        "--measure",
        "supervised(classifier='logistic_regression')",
        "--measure",
        "adamic_adar",
    )
    flags = ["evaluate", "--edges", str(tmp_path / "links.csv"), *measures, "--output"]

    main([*flags, str(tmp_path / "ample")])
    small = "--task-memory", "1m", "--master", cluster.url
    run(
        sys.executable,
        "-m",
        "lp_spark",
        *flags,
        tmp_path / "small",
        *small,
        env=clean_env | {"PYSPARK_PYTHON": sys.executable},
    )

    ours, expected = (
        json.loads((tmp_path / each / "metrics.json").read_text()) for each in ("small", "ample")
    )
    assert ours["protocol"] == expected["protocol"]
    for name, figures in ours["results"].items():
        assert figures["recall@10"] == pytest.approx(
            expected["results"][name]["recall@10"], rel=0.03
        )
