"""Iceberg's session catalog is also named `spark_catalog`. It needs a session of its own."""

import sys

import lp_spark as lp
from lp_spark.cli.main import main
from tests.deployment.jobs import ROOT, run


def test_an_iceberg_table_stays_one(environment, data, tmp_path, java_17_env):
    # Iceberg has no runtime for a later Spark.
    python = environment(
        "spark41", "--editable", ROOT, "pyspark==4.1.*", "pandas<3", python="python3.14"
    )
    module = "tests.deployment.test_iceberg"
    run(python, "-m", module, data / "links.csv", tmp_path, cwd=ROOT, env=java_17_env)


def replace_twice(links, warehouse):
    catalog = "spark.sql.catalog.spark_catalog"
    settings = {
        "spark.jars.packages": "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
        "spark.sql.warehouse.dir": f"{warehouse}/spark",
        catalog: "org.apache.iceberg.spark.SparkSessionCatalog",
        f"{catalog}.type": "hadoop",
        f"{catalog}.warehouse": warehouse,
    }
    spark = lp.spark_session("local[2]", settings)
    spark.sql("CREATE TABLE best (src string) USING iceberg")
    predict = ["predict", "--edges", links, "--output", "table:best"]
    main([*predict, "--overwrite"])
    main([*predict, "--top-n", "5"])
    assert spark.table("best").count() == 5
    assert ("Provider", "iceberg") in [row[:2] for row in spark.sql("DESC EXTENDED best").collect()]


if __name__ == "__main__":
    replace_twice(*sys.argv[1:])
