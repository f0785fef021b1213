"""Names and timings of our Spark jobs, for Spark's UI, the progress bar and the run record."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column, DataFrame, Observation, SparkSession

from lp_spark.engine.progress import step
from lp_spark.engine.session import context_of
from lp_spark.engine.storage import Storage
from lp_spark.io import blaming_files


@dataclass
class RunLog:
    """What a run has done so far."""

    seconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    counts: dict[str, float] = field(default_factory=dict)
    counters: list[Callable[[], None]] = field(default_factory=list)
    """Each adds a note, once the frame that it watches has been written."""
    writes_table: bool = False


run_log: ContextVar[RunLog] = ContextVar("run_log")


def note(*lines: str) -> None:
    """Add to the run summary, and to the `lp_spark` log."""
    notes = run_log.get(RunLog()).notes
    for line in lines:
        if line not in notes:
            notes.append(line)
            logging.getLogger("lp_spark").info(line)


def has_summary() -> bool:
    return run_log.get(None) is not None


def with_counters(
    frame: DataFrame,
    storage: Storage,
    describe: Callable[[dict[str, Any]], Iterable[str]],
    totals: Mapping[str, Column],
) -> DataFrame:
    """In a run with a summary, add up `totals` over the rows as they are written.

    No shuffle may follow: where one turns out empty, Spark drops the plan under it, counts and all.
    """
    log = run_log.get(None)
    if log is None:
        return frame
    columns = [each.alias(f"total_{at}") for at, each in enumerate(totals.values())]

    def report(row: Mapping[str, Any]) -> None:
        found = {name: row[f"total_{at}"] or 0 for at, name in enumerate(totals)}
        log.counts.update(found)
        note(*describe(found))

    if log.writes_table:
        # Delta writes in a query of its own, and an observation of ours would come back empty.
        with stage(frame.sparkSession, "score"):
            kept = storage.keep(frame)
            report(kept.agg(*columns).collect()[0].asDict())
        return kept
    observed = Observation()
    log.counters.append(lambda: report(observed.get))
    return frame.observe(observed, *columns)


@contextmanager
def stage(spark: SparkSession, name: str) -> Iterator[None]:
    context, log = context_of(spark), run_log.get(RunLog())
    outer_description = context and context.getLocalProperty("spark.job.description")
    if context:
        context.setJobDescription(f"lp-spark: {name}")
    started = time.perf_counter()
    try:
        with blaming_files(), step(name):
            yield
    finally:
        log.seconds[name] = round(log.seconds.get(name, 0) + time.perf_counter() - started, 3)
        if context:
            context.setJobDescription(outer_description)  # type: ignore[arg-type]
