"""Rank every node in a fresh process, and record the time, memory and traffic that it takes.

Takes LINKS, OUTPUT and optionally SHARDS, and writes its figures to OUTPUT.json.
"""

import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

import lp_spark as lp


class PeakMemory(threading.Thread):
    """Samples this process and all its descendants: the JVM and its Python workers."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.bytes = 0

    def run(self) -> None:
        root = psutil.Process()
        while True:
            with suppress(psutil.Error):  # a worker ended while it was being read
                usage = [each.memory_full_info() for each in (root, *root.children(recursive=True))]
                # The proportional size counts a page that several workers map only once.
                self.bytes = max(self.bytes, sum(getattr(use, "pss", use.rss) for use in usage))
            time.sleep(1)


def main(links: str, output: str, shards: str | None = None) -> None:
    peak = PeakMemory()
    peak.start()
    spark = lp.spark_session()
    start = time.perf_counter()
    with lp.Graph.from_edges(spark.read.parquet(links), shards=shards and int(shards)) as graph:
        lp.top_k(graph, "adamic_adar", k=10).write.parquet(output)
    seconds = time.perf_counter() - start
    executor = spark.sparkContext._jsc.sc().statusStore().executorList(True).head()
    figures = {
        "seconds": seconds,
        "memory": peak.bytes,
        "shuffle written": executor.totalShuffleWrite(),
        "shuffle read": executor.totalShuffleRead(),
    }
    Path(f"{output}.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
