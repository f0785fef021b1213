import gc
import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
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
    assert failed.stderr.splitlines()[-1].startswith("lp-spark: a disk is full (File too large)")
    assert "Traceback" not in failed.stderr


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
    for _ in range(6):  # py4j lets go of plans, and then Spark's cleaner frees their broadcasts
        runtime.gc()
        time.sleep(1)
    runtime.gc()
    ours = psutil.Process()
    largest = 0
    for child in ours.children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # the cleaner starts short-lived ones
            largest = max(largest, child.memory_info().rss * ("python" in child.name()))
    heap = runtime.totalMemory() - runtime.freeMemory()
    return pd.Series({"heap": heap, "driver": ours.memory_info().rss, "worker": largest}) / 2**20


def test_fifty_calls_leave_nothing_behind(spark, data):
    def calls(count):
        for call in range(count):
            with lp.Graph.from_edges(data / "links.csv", shards=1 + (call % 10 == 1)) as graph:
                measure = ("adamic_adar", "rwr(0.9)", "jaccard", "katz", "low_rank")[call % 5]
                assert lp.top_k(graph, measure).count()

    context = spark.sparkContext
    cached = set(context._jsc.getPersistentRDDs().keySet())  # Delta caches its logs
    checkpoints = context.getCheckpointDir()
    calls(10)
    before = megabytes_in_use(spark)
    calls(50)
    growth = megabytes_in_use(spark) - before

    assert set(context._jsc.getPersistentRDDs().keySet()) <= cached
    assert context.getCheckpointDir() == checkpoints
    assert growth.max() < 100, growth


def start_long_job(folder, env):
    """Running, with its temporary files in `folder / "tmp"`, and its graph among them."""
    (folder / "tmp").mkdir()
    ends = np.random.default_rng(0).integers(100_000, size=(600_000, 2))
    pd.DataFrame(ends, columns=["src", "dst"]).to_parquet(folder / "links.parquet")
    command = ["lp-spark", "predict", "--edges", folder / "links.parquet", "--measure", "rwr"]
    command += ["--output", folder / "out.csv"]
    env = env | {"TMPDIR": str(folder / "tmp")}
    options = {"env": env, "start_new_session": True, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, **options)
    while not list(folder.glob(".out.csv.partial-*")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    time.sleep(2)
    assert list((folder / "tmp").rglob("store-*/*"))
    return process, env


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_an_interrupted_run_says_so_and_leaves_nothing(tmp_path, clean_env, send, number):
    process, _ = start_long_job(tmp_path, clean_env)
    send(process.pid, number)
    _, printed = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    without_progress = re.sub(r"(?m)^\d+ s: .*\n", "", printed)
    assert without_progress == "lp-spark: interrupted.\n"
    time.sleep(3)  # the JVM ends after Python does
    assert {path.name for path in tmp_path.rglob("*")} == {"tmp", "links.parquet"}


def test_an_interrupt_while_spark_starts_leaves_no_jvm(data, tmp_path, clean_env):
    command = ["lp-spark", "predict", "--edges", data / "links.csv", "--output", tmp_path / "o.csv"]
    process = psutil.Popen(command, env=clean_env, stderr=subprocess.PIPE, text=True)
    while not (jvms := [each for each in process.children() if each.name() == "java"]):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    process.terminate()
    assert process.communicate(timeout=60)[1] == "lp-spark: interrupted.\n"
    assert process.returncode == 143
    time.sleep(5)
    assert not [each for each in jvms if each.is_running() and each.status() != "zombie"]


def test_a_rerun_removes_a_killed_runs_temporary_files(data, tmp_path, clean_env):
    process, env = start_long_job(tmp_path, clean_env)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    run(
        "lp-spark",
        "predict",
        "--edges",
        data / "links.csv",
        "--output",
        tmp_path / "out.csv",
        env=env,
    )
    time.sleep(3)
    left = {path.name for path in tmp_path.rglob("*")}
    assert left == {"tmp", "links.parquet", "out.csv", "out.csv.run.json"}


def test_evaluating_a_measure_that_scores_every_pair_stays_small(tmp_path, clean_env):
    ends = np.random.default_rng(0).integers(200_000, size=(400_000, 2))
    pd.DataFrame(ends, columns=["src", "dst"]).to_parquet(tmp_path / "links.parquet")
    command = [
        "lp-spark",
        "evaluate",
        "--edges",
        tmp_path / "links.parquet",
        "--measure",
        "popular",
    ]
    largest = 0
    with subprocess.Popen([*command, "--sample", "1000"], env=clean_env) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                children = psutil.Process(process.pid).children(recursive=True)
                sizes = [each.memory_info().rss for each in children if "python" in each.name()]
                largest = max(largest, *sizes, 0)
            time.sleep(0.2)
    assert process.returncode == 0
    assert largest < 600e6
