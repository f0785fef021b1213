"""Runs every job as a Spark Connect client to which caching is refused, as on serverless."""

import runpy
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql.connect.dataframe import DataFrame


def refuse(*_, **__):
    raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported.")


if __name__ == "__main__":
    for method in ("cache", "persist", "unpersist", "checkpoint", "localCheckpoint"):
        setattr(DataFrame, method, refuse)
    runpy.run_path(str(Path(__file__).with_name("jobs.py")), run_name="__main__")
