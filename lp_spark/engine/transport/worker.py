"""Keeping a task's Python worker small and quick. Spark uses it for one task after another."""

import gc
import sys
from functools import cache
from zipimport import zipimporter

import pyarrow as pa

from lp_spark.engine.budget import Budget
from lp_spark.kernels import compiling_apart

# A task leaves about a fifth of its budget unused. In a larger one, the compiler fits into that.
_TOO_SMALL_FOR_THE_COMPILER = 600 << 20


def keep_to(budget: Budget) -> None:
    compiling_apart.is_wanted.set(budget.total <= _TOO_SMALL_FOR_THE_COMPILER)


def tidy_up() -> None:
    """Without this, Spark's own steps around a task take longer than most of a walk's levels."""
    # Before each task, Spark 4.1 and earlier have each zip importer read its directory again.
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
    _freeze_imports()
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()


@cache
def _freeze_imports() -> None:
    """After each task, Spark collects garbage. It need not look at the libraries every time."""
    gc.collect()
    gc.freeze()
