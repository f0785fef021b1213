"""A job in a fresh process and a cold session: the time, memory and traffic that it takes."""

import multiprocessing
import re
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from pyspark.sql import SparkSession

import lp_spark as lp
from benchmarks.harness import Job


class Footprint(NamedTuple):
    seconds: float
    memory: int
    """Of the driver, the JVM and the workers together."""
    worker: int
    """The peak resident memory of any Python worker, mapped files included."""
    shuffled: int


def of(job: Job, heap: str | None = None, answer: Path | None = None) -> Footprint:
    """The job must be picklable. The session has started when its clock does."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_watch, job, heap, answer).result()


def of_top_10(
    links: Path,
    measure: str,
    sources: Path | None = None,
    task_memory: str | None = None,
    heap: str | None = None,
    answer: Path | None = None,
) -> Footprint:
    return of(partial(_rank, links, measure, sources, task_memory), heap, answer)


def in_session(spark: SparkSession, work: Callable[[], object]) -> Footprint:
    peak, before = _PeakMemory(), _shuffled(spark)
    peak.start()
    start = time.perf_counter()
    try:
        work()
        seconds = time.perf_counter() - start
    finally:
        peak.finished.set()
        peak.join()
    return Footprint(seconds, peak.bytes, peak.worker, _shuffled(spark) - before)


class _PeakMemory(threading.Thread):
    """Samples this process and all its descendants: the JVM and its Python workers."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.bytes, self.worker, self.finished = 0, 0, threading.Event()
        _worker_peak()

    def run(self) -> None:
        root, is_last = psutil.Process(), False
        while not is_last:
            is_last = self.finished.wait(1)
            self.worker = max(self.worker, _worker_peak())
            with suppress(psutil.Error):  # a worker ended while it was being read
                usage = [each.memory_full_info() for each in (root, *root.children(recursive=True))]
                # The proportional size counts a page that several workers map only once.
                self.bytes = max(self.bytes, sum(getattr(use, "pss", use.rss) for use in usage))


def _worker_peak() -> int:
    """Since the last call. Linux keeps each process's high-water mark, so no peak is missed."""
    peak = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            if "python" in process.name():
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(
                    [peak, *(1024 * int(kb) for kb in re.findall(r"VmHWM:\s+(\d+)", status))]
                )
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return peak


def _shuffled(spark: SparkSession) -> int:
    """The bytes that tasks have read from shuffles, as Spark counts them: compressed."""
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(False)
    return sum(executors.apply(at).totalShuffleRead() for at in range(executors.size()))


def _watch(job: Job, heap: str | None, answer: Path | None) -> Footprint:
    spark = lp.spark_session(settings={"spark.driver.memory": heap} if heap else {})
    with tempfile.TemporaryDirectory() as folder:
        return in_session(spark, lambda: job(answer or Path(folder) / "answer"))


def _rank(
    links: Path, measure: str, sources: Path | None, task_memory: str | None, output: Path
) -> None:
    read = lp.spark_session().read.parquet
    with lp.Graph.from_edges(read(str(links)), task_memory=task_memory) as graph:
        chosen = sources and read(str(sources))
        lp.top_k(graph, measure, k=10, sources=chosen).write.parquet(str(output), "overwrite")
