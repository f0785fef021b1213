"""Keeping a task's Python worker small and quick. Spark uses it for one task after another."""

import gc
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from zipimport import zipimporter

import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.kernels import compiling_apart

# A task leaves about a fifth of its budget unused. Up to here, that has no room for the compiler.
_SMALL_BUDGET = 600 << 20


@contextmanager
def keeping_to(budget: Budget) -> Iterator[None]:
    """Around a task's work. Where memory is short, it saves some at a cost in time."""
    usual, pool = pa.default_memory_pool(), pa.system_memory_pool()
    pa.set_memory_pool(pool)  # Arrow's own would keep a second stock of freed memory
    compiling_apart.is_wanted.set(budget.total <= _SMALL_BUDGET)
    try:
        yield
    finally:
        compiling_apart.is_wanted.set(False)
        pa.set_memory_pool(usual)
        if 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > budget.total / 4:
            for each in (usual, pool):
                each.release_unused()
        _tidy_up()


def _tidy_up() -> None:
    """Without this, Spark's own steps around a task take longer than most of a walk's levels."""
    # Before each task, Spark 4.1 and earlier have each zip importer read its directory again.
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
    _freeze_imports()


@cache
def _freeze_imports() -> None:
    """After each task, Spark collects garbage. It need not look at the libraries every time."""
    gc.collect()
    gc.freeze()
