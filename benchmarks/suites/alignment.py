"""Matching accounts: accuracy, calibration and time on real pairs of networks, and scale."""

from functools import partial
from pathlib import Path

import pandas as pd

import lp_spark as lp
from benchmarks import footprint, jobs
from benchmarks.harness import Bench
from lp_spark.synthetic import aligned_networks

_REAL = ("foursquare-twitter", "phone-email", "acm-dblp")
_GENERATED = ("left_friends", "right_friends", "anchors", "test_anchors")
_CONFIDENT = 0.9


def run(bench: Bench) -> None:
    for part in (_scale, _accuracy, _command):
        with bench.surviving(part.__name__):
            part(bench)


def _accuracy(bench: Bench) -> None:
    for pair in _REAL:
        if bench.wants(row := f"ranking, {pair}"):
            *given, test = _real_tables(bench, pair)
            assert bench.spark
            figures = lp.evaluate_alignment(*given, test=test, k=[1, 10]).results["align"]
            bench.report(row, {name: figures[name] for name in ("hits@1", "hits@10", "mrr")})


def _command(bench: Bench) -> None:
    for pair in _REAL:
        if bench.wants(row := f"matching by the command, {pair}"):
            left, right, anchors, test = _real_tables(bench, pair)
            flags = ("--left", left, "--right", right, "--anchors", anchors, "--output")
            seconds, output = bench.time(partial(jobs.python, "-m", "lp_spark", "align", *flags))
            checked = _checked(pd.read_parquet(output), pd.read_csv(test))
            bench.report(row, {"Seconds": seconds, **checked})


def _scale(bench: Bench) -> None:
    users = bench.scaled(100_000)
    if bench.wants(row := f"two generated networks of {users:,} accounts"):
        tables = aligned_networks(bench.spark, users)
        *given, test = paths = [bench.work / f"aligned-{users}" / name for name in _GENERATED]
        for path in paths:
            tables[path.name].write.mode("ignore").parquet(str(path))
        matches = bench.work / "matches"
        used = footprint.of(partial(_align, given, matches))
        checked = _checked(pd.read_parquet(matches), pd.read_parquet(test))
        bench.report(
            row, {"Seconds": used.seconds, "Peak memory (GB)": used.memory / 1e9, **checked}
        )


def _align(tables: list[Path], matches: Path, _: Path) -> None:
    with lp.two_networks(*tables) as graph:
        lp.align(graph).write.mode("overwrite").parquet(str(matches))


def _checked(matches: pd.DataFrame, test: pd.DataFrame) -> dict[str, object]:
    """Only matches of a left account with a test anchor can be judged."""
    partner = matches.src.map(test.set_index(test.columns[0])[test.columns[1]])
    judged = matches.assign(is_right=matches.dst == partner)[partner.notna()]
    confident = judged[judged.score >= _CONFIDENT]
    return {
        "One to one": "yes" if matches.src.is_unique and matches.dst.is_unique else "no",
        "Recall": judged.is_right.sum() / len(test),
        "Precision": judged.is_right.mean(),
        f"Judged at {_CONFIDENT} or more": len(confident),
        "Right among those": confident.is_right.mean(),
    }


def _real_tables(bench: Bench, pair: str) -> list[Path]:
    names = ("left", "right", "anchors", "test_anchors")
    return [bench.data / "aligned" / pair / f"{name}.csv.gz" for name in names]
