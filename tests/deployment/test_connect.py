import socket
import subprocess
import sys
import time

import pytest

from tests.deployment.jobs import ROOT, arguments, assert_same_results, run, table


@pytest.fixture
def client_env(free_port, clean_env, tmp_path):
    """The environment of a client of a real Spark Connect server."""
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": free_port,
        "spark.ui.enabled": "false",
    }
    command = ["spark-submit", "--master", "local[2]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [f"--conf={name}={value}" for name, value in settings.items()]
    env = clean_env | {"PYSPARK_PYTHON": sys.executable}
    with (
        (tmp_path / "server.log").open("w") as log,
        subprocess.Popen(command, env=env, cwd=tmp_path, stdout=log, stderr=log) as server,
    ):
        try:
            while not is_listening(free_port):
                assert server.poll() is None, (tmp_path / "server.log").read_text()
                time.sleep(0.5)
            yield clean_env | {"SPARK_REMOTE": f"sc://127.0.0.1:{free_port}"}
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_with_caching(client_env, data, expected, tmp_path):
    run("lp-spark", *arguments("walk", data, tmp_path), env=client_env)
    assert table(tmp_path / "walk").equals(table(expected / "walk"))


def test_every_job_without_caching(client_env, data, expected, tmp_path):
    command = [sys.executable, ROOT / "tests/deployment/serverless.py", data, tmp_path / "out"]
    refused = subprocess.run(command, env=client_env, capture_output=True, text=True)
    assert refused.returncode == 2
    assert "--scratch" in refused.stderr

    run(*command, "--scratch", tmp_path / "scratch", env=client_env)
    assert_same_results(tmp_path / "out", expected)
    assert not list((tmp_path / "scratch").iterdir())


def test_a_graph_and_a_model_outlast_their_surroundings(client_env, tmp_path):
    script = f"""
import os, lp_spark as lp
spark, folder = lp.spark_session(), "{tmp_path}/links"
spark.createDataFrame([(1, 2), (2, 3)], "src long, dst long").write.parquet(folder)
with lp.Graph.from_edges(spark.read.parquet(folder)) as graph:
    assert lp.top_k(graph).count() == 2
    spark.createDataFrame([(3, 4)], "src long, dst long").write.parquet(folder, "append")
    assert lp.top_k(graph).count() == 2
os.chdir("{ROOT}/tests/model")
assert lp.load_model("saved/format_2").classifier == "logistic_regression"
"""
    run(sys.executable, "-c", script, env=client_env)
