import subprocess
import sys

from tests.deployment.jobs import ROOT, assert_same_results, run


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
