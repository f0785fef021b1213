"""What a task does for the next one in its Python worker, which Spark keeps between tasks."""

import gc
import sys
from functools import cache
from zipimport import zipimporter

import pyarrow as pa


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
