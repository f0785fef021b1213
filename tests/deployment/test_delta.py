import json

import pytest
from pyspark.sql import functions as F

import lp_spark as lp
from lp_spark.cli.main import main
from lp_spark.io import Output, read_table
from tests.deployment.jobs import run, table


@pytest.fixture
def links(spark, data):
    frame = spark.read.csv(
        str(data / "links.csv"), "src string, dst string, time long", header=True
    )
    return frame.withColumn("time", F.timestamp_seconds("time"))


def rows(spark, location):
    return sorted(read_table(spark, location).frame.collect())


def test_a_backfill_gives_what_that_night_gave(spark, links, tmp_path):
    edges, night = tmp_path / "edges", "2023-11-16"
    predict = ["predict", "--edges", f"delta:{edges}", "--time", "time", "--output"]
    links.where(F.col("time") <= night).write.save(str(edges), "delta")
    main([*predict, f"delta:{tmp_path}/that_night"])
    earlier = set(edges.glob("*.parquet"))
    links.where(F.col("time") > "2023-11-16 00:00:01").write.save(str(edges), "delta", "append")
    # Only a run that never opens the later files can succeed without them.
    for file in set(edges.glob("*.parquet")) - earlier:
        file.unlink()

    main([*predict, f"delta:{tmp_path}/as_of", "--as-of", night])
    main([*predict, f"delta:{tmp_path}/where", "--where", f"time <= '{night}'"])
    that_night = rows(spark, tmp_path / "that_night")
    assert that_night
    assert rows(spark, tmp_path / "as_of") == rows(spark, tmp_path / "where") == that_night
    assert json.loads((tmp_path / "as_of/_run.json").read_text())["settings"]["as_of"] == night


def test_a_table_is_replaced_in_one_commit_or_not_at_all(spark, links, tmp_path):
    location, odd = f"delta:{tmp_path}/out", links.withColumnRenamed("time", "sent at")
    Output(spark, location).write(links.limit(5))
    Output(spark, location).write(odd)
    with pytest.raises(Exception, match="lost"):
        Output(spark, location).write(odd.withColumn("src", F.raise_error("lost").cast("string")))
    assert rows(spark, location) == sorted(odd.collect())
    assert spark.sql(f"DESCRIBE HISTORY delta.`{tmp_path}/out`").count() == 2

    links.write.save(str(tmp_path / "theirs"), "delta")
    with pytest.raises(lp.InputError, match="--overwrite"):
        Output(spark, f"delta:{tmp_path}/theirs")


def test_catalog_tables_and_an_input_that_turns_up_empty(spark, links, expected):
    spark.sql("CREATE SCHEMA social")
    links.write.saveAsTable("social.links", "delta")
    predict = ["predict", "--edges", "table:social.links", "--output", "table:social.suggestions"]
    main(predict)
    main([*predict, "--scratch", "table:social"])
    spark.sql("DELETE FROM social.links")
    with pytest.raises(SystemExit, match="2"):
        main(predict)

    assert len(rows(spark, "table:social.suggestions")) == len(table(expected / "ranking.csv"))
    assert spark.sql("DESCRIBE DETAIL social.suggestions").first().format == "delta"
    assert [each.name for each in spark.catalog.listTables("social")] == ["links", "suggestions"]


def test_the_embedded_session_brings_delta_and_a_lasting_catalog(data, tmp_path, clean_env):
    options = {"cwd": tmp_path, "env": clean_env}
    run("lp-spark", "predict", "--edges", data / "links.csv", "--output", "table:first", **options)
    run("lp-spark", "predict", "--edges", "table:first", "--output", "delta:second", **options)
    assert (tmp_path / "second/_delta_log").is_dir()


def test_a_delta_table_is_recognised_by_its_uri_and_is_ours_until_it_is_edited(spark, tmp_path):
    location = f"delta:{tmp_path}/links"
    for count in (100, 10):
        Output(spark, location).write(spark.range(count))
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    settings.set("fs.viewfs.mounttable.lake.link./data", tmp_path.as_uri())
    assert len(rows(spark, "viewfs://lake/data/links")) == 10
    spark.sql(f"OPTIMIZE delta.`{tmp_path}/links`")
    Output(spark, location)
    spark.sql(f"UPDATE delta.`{tmp_path}/links` SET id = -1 WHERE id = 3")
    with pytest.raises(lp.InputError, match="rows were changed"):
        Output(spark, location)
