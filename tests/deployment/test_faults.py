import gc
import os
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import lp_spark as lp
from lp_spark.cli.main import main
from tests.deployment.jobs import ROOT, run, table


def test_a_killed_executor_changes_nothing(cluster, data, expected, tmp_path, clean_env):
    command = [sys.executable, "-m", "tests.deployment.killed_executor", *cluster, data, tmp_path]
    process = run(*command, cwd=ROOT, env=clean_env | {"PYSPARK_PYTHON": sys.executable})
    assert process.stdout.count("Lost executor") >= 3
    for name in ("ranking.csv", "walk", "learned.csv"):
        pd.testing.assert_frame_equal(table(tmp_path / name), table(expected / name), rtol=1e-9)


def kill_while_writing(command, folder, env):
    with subprocess.Popen(command, env=env, start_new_session=True) as process:
        while not any(name.startswith("part-") for name in staged_files(folder)):
            assert process.poll() is None, "the run ended before it could be killed"
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)


def staged_files(folder):
    for staging in folder.glob(".*.partial-*"):
        for _, _, names in os.walk(staging):
            yield from names


def run_out_of_room(command, folder, env):
    """A limit on file size fails a write as a full disk does, and needs no privileges."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    failed = subprocess.run(command, env=env, preexec_fn=limit, capture_output=True, text=True)
    assert failed.returncode == 1
    assert "File too large" in failed.stderr


@pytest.mark.parametrize(
    ("fault", "name"),
    [(kill_while_writing, "out.csv"), (kill_while_writing, "out"), (run_out_of_room, "out.csv")],
)
def test_earlier_output_survives(spark, data, tmp_path, clean_env, fault, name):
    predict = ["predict", "--edges", str(data / "links.csv"), "--output", str(tmp_path / name)]
    main(predict)
    earlier, names = table(tmp_path / name), set(tmp_path.iterdir())

    fault(["lp-spark", *predict, "--top-k", "500"], tmp_path, clean_env)
    assert table(tmp_path / name).equals(earlier)

    main([*predict, "--top-k", "500"])
    assert len(table(tmp_path / name)) > len(earlier)
    assert set(tmp_path.iterdir()) == names


def megabytes_in_use(spark):
    """Of the JVM's heap, of this process, and of the largest Python worker."""
    gc.collect()
    runtime = spark._jvm.Runtime.getRuntime()
    runtime.gc()
    time.sleep(1)  # Spark's cleaner frees broadcasts and shuffles after a collection
    runtime.gc()
    ours = psutil.Process()
    workers = [child for child in ours.children(recursive=True) if "python" in child.name()]
    largest = max(worker.memory_info().rss for worker in workers)
    heap = runtime.totalMemory() - runtime.freeMemory()
    return pd.Series({"heap": heap, "driver": ours.memory_info().rss, "worker": largest}) / 2**20


def test_fifty_calls_leave_nothing_behind(spark, data):
    def calls(count):
        for call in range(count):
            with lp.Graph.from_edges(data / "links.csv", shards=1 + (call % 10 == 1)) as graph:
                measure = ("adamic_adar", "rwr", "jaccard", "katz", "low_rank")[call % 5]
                assert lp.top_k(graph, measure).count()

    context = spark.sparkContext
    cached = set(context._jsc.getPersistentRDDs().keySet())  # Delta caches its logs
    calls(10)
    before = megabytes_in_use(spark)
    calls(50)
    growth = megabytes_in_use(spark) - before

    assert set(context._jsc.getPersistentRDDs().keySet()) <= cached
    assert context.getCheckpointDir() is None
    assert growth.max() < 100, growth
