"""Runs a ranking, a walk and a training run, and kills an executor in the middle of each.

Arguments: the master's URL, the id of the process that started the cluster, data and output.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil

import lp_spark as lp
from lp_spark.cli.main import main
from tests.deployment.jobs import arguments


def busy_executor(context):
    """The id of an executor that is running a task on the finished graph, if there is one."""
    store = context._jsc.sc().statusStore()
    as_list = context._jvm.scala.jdk.javaapi.CollectionConverters.asJava
    names = " ".join(stage.description().toString() for stage in as_list(store.activeStages()))
    if "lp-spark" not in names or "read links" in names or "build shards" in names:
        return None
    busy = (each.id() for each in as_list(store.executorList(True)) if each.activeTasks())
    return next(busy, None)


def kill_one(context, cluster, finished):
    while not finished.wait(0.01):
        if executor := busy_executor(context):
            for worker in cluster.children():
                for process in worker.children():
                    words = process.as_dict(["cmdline"])["cmdline"] or []  # None for a zombie
                    if f"--executor-id {executor} " in " ".join(words):
                        process.kill()
                        return True
    return False


if __name__ == "__main__":
    url, pid, data, out = sys.argv[1:]
    spark = lp.spark_session(url, {"spark.ui.enabled": "false", "spark.ui.liveUpdate.period": "0"})
    for name in ("ranking", "walk", "train"):
        finished = Event()
        with ThreadPoolExecutor() as pool:
            killed = pool.submit(kill_one, spark.sparkContext, psutil.Process(int(pid)), finished)
            try:
                main(arguments(name, data, out))
            finally:
                finished.set()
        assert killed.result(), f"{name} ended before an executor was killed"
    main(arguments("learned", data, out))
