"""Progress of long work: a bar on a terminal, and now and then a line in a log or a notebook."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import pyspark

QUIET_SECONDS = 3
# A new step gets a line after the first of these, and the same step after the second.
SECONDS_PER_STEP, SECONDS_PER_LINE = 10, 60

_steps: ContextVar[list[str]] = ContextVar("steps under way")


@contextmanager
def showing_progress() -> Iterator[None]:
    """On standard error. Inside another such block, it does nothing."""
    if _steps.get(None) is not None:
        yield
        return
    steps, done = list[str](), threading.Event()
    show = _draw if sys.stderr.isatty() else _log
    token, watcher = (
        _steps.set(steps),
        threading.Thread(target=show, args=(steps, done), daemon=True),
    )
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        _steps.reset(token)


@contextmanager
def step(name: str) -> Iterator[None]:
    steps = _steps.get([])
    steps.append(name)
    try:
        yield
    finally:
        steps.pop()


def _describe(steps: list[str]) -> str:
    return ": ".join(dict.fromkeys(steps.copy())) or "working"


def _draw(steps: list[str], done: threading.Event) -> None:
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
            text = f"{_describe(steps)} ({time.monotonic() - started:.0f} s)"
            progress.update(bar, description=text, completed=finished, total=total + 0.01)
            if done.wait(0.5):
                return


def _log(steps: list[str], done: threading.Event) -> None:
    started = shown_at = time.monotonic()
    shown = ""
    while not done.wait(SECONDS_PER_STEP):
        doing, now = _describe(steps), time.monotonic()
        if doing != shown or now - shown_at >= SECONDS_PER_LINE:
            finished, total = _tasks()
            count = f", {finished} of {total} tasks done" if total else ""
            print(f"{now - started:.0f} s: {doing}{count}", file=sys.stderr, flush=True)
            shown, shown_at = doing, now


def _tasks() -> tuple[int, int]:
    """How many tasks of the running stages have finished, and how many there are."""
    context = (
        pyspark.SparkContext._active_spark_context if hasattr(pyspark, "SparkContext") else None
    )
    if context is None or getattr(context, "_jsc", None) is None:  # Connect, or still starting
        return 0, 0
    tracker = context.statusTracker()
    stages = [info for each in tracker.getActiveStageIds() if (info := tracker.getStageInfo(each))]
    return sum(each.numCompletedTasks for each in stages), sum(each.numTasks for each in stages)
