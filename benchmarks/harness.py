"""What a suite is given: a warm session, a row filter, a stopwatch and a table to print to."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pyspark.sql import SparkSession

import lp_spark as lp
from benchmarks.answers import same_ranked_scores
from lp_spark.synthetic import friendships

CORES = os.cpu_count() or 1
_REPEAT_WITHIN_SECONDS = 20

Job = Callable[[Path], object]
"""Does the work, and writes its answer to the given path."""

Agreement = Callable[[Path, Path], float]


class DataMissing(Exception):
    """A suite asked for the real networks, and their folder was not named."""


@dataclass(frozen=True)
class Sampled:
    """A peer too slow for the whole job. It does `share` of it, and its time is scaled up."""

    job: Job
    share: float


@dataclass
class Bench:
    work: Path
    data_folder: Path | None = None
    only: re.Pattern[str] = field(default=re.compile(""))
    without: Sequence[str] = ()
    scale: float = 1.0
    runs: int = 3
    on_cluster: bool = False
    failures: list[str] = field(default_factory=list)
    _columns: tuple[str, ...] = ()
    _preparing_seconds: float = 0.0

    def __post_init__(self) -> None:
        self.work.mkdir(parents=True, exist_ok=True)

    @cached_property
    def spark(self) -> SparkSession:
        """A session whose JVM and Python workers have already run a small ranking."""
        with self.off_the_clock():
            spark = _cluster_session(self.work) if self.on_cluster else lp.spark_session()
            with lp.Graph.from_edges(friendships(spark, 20_000), task_memory="200m") as graph:
                lp.top_k(graph, "adamic_adar").count()
        return spark

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """Work that a timed job sets off but should not be charged for, like making its input."""
        start, before = time.perf_counter(), self._preparing_seconds
        yield
        self._preparing_seconds = before + time.perf_counter() - start

    @property
    def data(self) -> Path:
        if self.data_folder is None:
            raise DataMissing
        return self.data_folder

    def scaled(self, size: int) -> int:
        """The size under `--scale`, which leaves the smallest sizes as they are."""
        return max(round(size * self.scale), min(size, 1_000))

    def wants(self, row: str) -> bool:
        return self.only.search(row) is not None

    def report(self, row: str, figures: Mapping[str, object]) -> None:
        """Print a row at once, under a new heading if its columns differ from the last row's."""
        if tuple(figures) != self._columns:
            self._columns = tuple(figures)
            print(f"\n| | {' | '.join(figures)} |\n{'|---' * (len(figures) + 1)}|")
        print(f"| {row} | {' | '.join(map(_cell, figures.values()))} |", flush=True)

    def end_table(self) -> None:
        self._columns = ()

    def answer_of(self, name: str = "lp-spark") -> Path:
        return self.work / "answers" / re.sub(r"\W+", "-", name) / "answer"

    def time(self, job: Job, name: str = "lp-spark") -> tuple[float, Path]:
        """The best time of up to `runs` runs, and where the answer is. Long jobs run once."""
        output = self.answer_of(name)
        times: list[float] = []
        while len(times) < self.runs and sum(times) < _REPEAT_WITHIN_SECONDS:
            shutil.rmtree(output.parent, ignore_errors=True)
            output.parent.mkdir(parents=True)
            start, prepared = time.perf_counter(), self._preparing_seconds
            job(output)
            times.append(time.perf_counter() - start - (self._preparing_seconds - prepared))
        return min(times), output

    def race(
        self,
        row: str,
        ours: Job,
        peers: Mapping[str, Job | Sampled],
        agree: Agreement | None = same_ranked_scores,
    ) -> None:
        """Time lp-spark and each peer, and report the ratios and how far the answers agree."""
        if self.wants(row):
            with self.surviving(row):
                self._race(row, ours, peers, agree)

    @contextmanager
    def surviving(self, part: str) -> Iterator[None]:
        """One part's failure is shown and remembered, and the rest of a long run goes on."""
        try:
            yield
        except DataMissing:
            print(f"\n{part}: rows on real networks were skipped. Name their folder with --data.")
        except Exception:
            traceback.print_exc()
            self.failures.append(part)

    def _race(
        self, row: str, ours: Job, peers: Mapping[str, Job | Sampled], agree: Agreement | None
    ) -> None:
        seconds, answer = self.time(ours)
        blank = dict.fromkeys(("Peer", "Peer (s)", "Peer ÷ lp-spark", "Agreement"))
        peers = {name: peer for name, peer in peers.items() if name not in self.without}
        if not peers:
            self.report(row, {"lp-spark (s)": seconds, **blank})
        for name, peer in peers.items():
            job, share = (peer.job, peer.share) if isinstance(peer, Sampled) else (peer, 1.0)
            taken, theirs = self.time(job, name)
            label = name if share == 1 else f"{name}, scaled up from {100 * share:.2g}% of the job"
            agreement = agree(answer, theirs) if agree else None
            figures = (label, taken / share, taken / share / seconds, agreement)
            self.report(row, {"lp-spark (s)": seconds, **dict(zip(blank, figures, strict=True))})


def _cluster_session(work: Path) -> SparkSession:
    """On two workers of one core, with the properties that the manual gives for a cluster."""
    root = Path(__file__).parents[1]
    cluster = subprocess.Popen(
        [root / "scripts/cluster", "7077", work / "cluster"], stdout=subprocess.PIPE, text=True
    )
    atexit.register(cluster.terminate)
    lines = (root / "conf/cluster.properties").read_text().splitlines()
    settings = dict(line.split() for line in lines if line.startswith("spark."))
    for name in ("spark.archives", "spark.executorEnv.PYTHONPATH"):  # the executors have lp-spark
        del settings[name]
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings |= {
        "spark.executor.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return lp.spark_session(cluster.stdout.readline().strip(), settings)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)
