"""The least that a PySpark command can do: pass a CSV through Python. Takes INPUT and OUTPUT."""

import sys

from pyspark.sql import SparkSession

if __name__ == "__main__":
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    links = spark.read.csv(sys.argv[1], header=True)
    links.mapInArrow(lambda batches: batches, links.schema).write.parquet(sys.argv[2])
