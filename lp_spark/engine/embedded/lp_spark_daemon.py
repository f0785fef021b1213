"""Starts the embedded session's Python workers. It is no part of the package, so that it runs
before pyspark is imported.

Workers are forked with the libraries loaded, and use the installed pyspark in place of Spark's zip
files of the same code. Without this, a small command takes a tenth longer.
"""

import gc
import importlib
import sys

if __name__ == "__main__":
    archives = [entry for entry in sys.path if entry.endswith((".zip", ".jar"))]
    sys.path[:] = [entry for entry in sys.path if entry not in archives]
    for entry in archives:
        sys.path_importer_cache.pop(entry, None)
    # Forked workers share what is imported here, and no collection between tasks walks it.
    for module in ("pandas", "pyarrow.compute", "lp_spark"):
        importlib.import_module(module)
    daemon = importlib.import_module("pyspark.daemon")
    importlib.import_module("lp_spark.kernels.compiled").load_compiler()
    gc.freeze()
    daemon.manager()
