"""A progress bar for long work, on a terminal. In a log, a line a minute."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark import SparkContext

from lp_spark.engine.run_log import RunLog

QUIET_SECONDS = 3
SECONDS_PER_LINE = 60


@contextmanager
def showing_progress(run_log: RunLog) -> Iterator[None]:
    done = threading.Event()
    watcher = threading.Thread(
        target=_draw if sys.stderr.isatty() else _log, args=(run_log, done), daemon=True
    )
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _draw(run_log: RunLog, done: threading.Event) -> None:
    if done.wait(QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    started = time.monotonic() - QUIET_SECONDS
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=None)
        while True:
            finished, total = _tasks()
            text = f"{run_log.current or 'working'} ({time.monotonic() - started:.0f} s)"
            progress.update(bar, description=text, completed=finished, total=total + 0.01)
            if done.wait(0.5):
                return


def _log(run_log: RunLog, done: threading.Event) -> None:
    while not done.wait(SECONDS_PER_LINE):
        finished, total = _tasks()
        count = f": {finished} of {total} tasks" if total else ""
        print(f"{run_log.current or 'working'}{count}", file=sys.stderr)


def _tasks() -> tuple[int, int]:
    """How many tasks of the running stages have finished, and how many there are."""
    context = SparkContext._active_spark_context
    if context is None:
        return 0, 0
    tracker = context.statusTracker()
    stages = [info for each in tracker.getActiveStageIds() if (info := tracker.getStageInfo(each))]
    return sum(each.numCompletedTasks for each in stages), sum(each.numTasks for each in stages)
