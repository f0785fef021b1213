import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io import FolderOutput, Output, TextOptions, formula_count, read_table, read_text
from lp_spark.io.places import LocalPlace
from lp_spark.io.writing import staging, tables
from lp_spark.io.writing.staging import move_in

IDS = ["=1+1", "a'b", '<script>"x",y', "007", "NA", " Zoë", "back\\slash"]


@pytest.fixture
def ranking(spark):
    src = F.array(*map(F.lit, IDS))[F.col("id").cast("int")]
    return spark.range(len(IDS), numPartitions=3).select(
        src.alias("src"), F.col("id").alias("a.`b")
    )


@pytest.fixture
def failing(ranking):
    return ranking.withColumn("src", F.raise_error("lost").cast("string"))


def read(path):
    if path.is_dir():
        return pd.read_parquet(path)
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert "=1+1" not in rows.src.tolist()
    return rows.replace("'=1+1", "=1+1")


@pytest.mark.parametrize(
    ("name", "record"),
    [("a.csv", "a.csv.run.json"), ("a.csv.gz", "a.csv.gz.run.json"), ("a", "a/_run.json")],
)
def test_written_whole_or_not_at_all(spark, tmp_path, ranking, failing, name, record):
    path = tmp_path / "new" / name
    Output(spark, path).write(ranking.limit(1))
    Output(spark, path).write(ranking, lambda: {"seed": 3})
    with pytest.raises(Exception, match="lost"):
        Output(spark, path).write(failing)

    assert read(path).columns.tolist() == ["src", "a.`b"]
    assert read(path).src.tolist() == IDS
    assert json.loads((path.parent / record).read_text())["seed"] == 3
    assert not list(path.parent.glob(".*"))


def test_only_our_own_output_is_replaced(spark, tmp_path, ranking):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "notes.txt").write_text("keep")
    (tmp_path / "theirs.csv").write_text("src,dst,score,rank\n1,2,0.5,1\n")
    with FolderOutput(spark, tmp_path / "model", kind="model") as folder:
        folder.write_text("model.json", "{}")
    for name in ("theirs", "theirs.csv", "model"):
        with pytest.raises(InputError, match="--overwrite"):
            Output(spark, tmp_path / name)
    (tmp_path / "model" / "notes.txt").write_text("keep")
    with pytest.raises(InputError, match=r"notes\.txt"):
        FolderOutput(spark, tmp_path / "model", kind="model")
    Output(spark, tmp_path / "theirs.csv", overwrite=True).write(ranking)
    assert len(read(tmp_path / "theirs.csv")) == len(IDS)


def test_output_that_was_changed_since_is_no_longer_ours(spark, tmp_path, ranking):
    Output(spark, tmp_path / "a.csv").write(ranking)
    with FolderOutput(spark, tmp_path / "report") as folder:
        folder.write_text("pages/index.html", "NA")
    for file in (tmp_path / "a.csv", tmp_path / "report/pages/index.html"):
        times = file.stat()
        file.write_text(file.read_text().replace("NA", "ok"))
        os.utime(file, (times.st_atime, times.st_mtime))
    with pytest.raises(InputError, match="not the file that lp-spark last wrote"):
        Output(spark, tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"pages/index\.html was changed"):
        FolderOutput(spark, tmp_path / "report")


def test_a_file_that_appears_during_the_run_is_not_replaced(spark, tmp_path, ranking):
    output = Output(spark, tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        output.write(ranking)
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_a_record_without_fingerprints_vouches_for_what_it_followed(spark, tmp_path):
    file, record = tmp_path / "a.csv", tmp_path / "a.csv.run.json"
    file.write_text("src,dst,score,rank\n")
    record.write_text(json.dumps({"written": {"by": "lp-spark", "header": "src,dst,score,rank"}}))
    Output(spark, file)
    for shift in (5, -3600):
        os.utime(file, (0, record.stat().st_mtime + shift))
        with pytest.raises(InputError, match="--overwrite"):
            Output(spark, file)


def test_a_crash_between_the_file_and_its_record_is_mended(spark, tmp_path, ranking, monkeypatch):
    Output(spark, tmp_path / "a.csv").write(ranking.limit(1))

    def crashing(new, place):
        assert place.name != "a.csv.run.json"
        move_in(new, place)

    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr("lp_spark.io.writing.output.move_in", crashing)
        Output(spark, tmp_path / "a.csv").write(ranking, lambda: {"seed": 3})
    Output(spark, tmp_path / "a.csv")
    assert json.loads((tmp_path / "a.csv.run.json").read_text())["seed"] == 3


def test_formulas_are_written_as_text_and_read_back(spark, tmp_path):
    marked, plain = (
        ["=1+1", "'=1", '=A("x",1)', "@SUM(1)", "-2|x", "+a!b"],
        ["@name", "+4412", "'a"],
    )
    frame = spark.createDataFrame([(each, "x") for each in marked + plain], ["src", "=dst"])
    Output(spark, tmp_path / "a.csv").write(frame)
    written = pd.read_csv(tmp_path / "a.csv", dtype=str)
    assert written.columns.tolist() == ["src", "'=dst"]
    assert written.src.tolist() == [f"'{each}" for each in marked] + plain
    assert frame.agg(formula_count(frame)).first()[0] == len(marked)
    table = read_table(spark, tmp_path / "a.csv", TextOptions(header=True))
    assert table.frame.select(*table.columns[:1]).collect() == frame.select("src").collect()
    assert table.columns == frame.columns


def test_inputs_are_known_by_the_files_that_they_read(spark, tmp_path, ranking):
    (tmp_path / "jan").mkdir()
    (tmp_path / "jan/a.csv").write_text("1,2\n")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.csv").symlink_to(tmp_path / "jan/a.csv")
    frame = spark.read.csv(str(tmp_path / "jan"))
    frame.createOrReplaceTempView("january")
    mount = "fs.viewfs.mounttable.months.link./data"
    spark.sparkContext._jsc.hadoopConfiguration().set(mount, tmp_path.as_uri())
    paths = [
        f"{tmp_path}/{name}" for name in ("{jan,feb}/a.csv", "links", "l*/*.csv", "links/a.csv")
    ]
    for given in (*paths, "table:january", frame, "viewfs://months/data/jan"):
        with pytest.raises(InputError, match="would replace or join"):
            Output(spark, tmp_path / "jan", overwrite=True, inputs=[given])
        Output(spark, tmp_path / "march", overwrite=True, inputs=[given])
    Output(spark, tmp_path / "march", inputs=[f"{tmp_path}/*/a.csv"])
    try:
        cached = frame.cache().select("*")
        with pytest.raises(InputError, match="would replace or join"):
            Output(spark, tmp_path / "jan", overwrite=True, inputs=[cached])
    finally:
        frame.unpersist()


def test_a_name_may_be_as_long_as_its_record_allows(spark, tmp_path, ranking):
    Output(spark, tmp_path / f"{'a' * 240}.csv").write(ranking)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("output", "given"),
    [("in/a.csv", "in/a.csv"), ("in", "in/a.csv"), ("in/a.csv", "in/*.csv"), ("link/a.csv", "in")],
)
def test_an_input_is_never_replaced(spark, tmp_path, output, given):
    (tmp_path / "in").mkdir()
    (tmp_path / "link").symlink_to("in")
    with pytest.raises(InputError, match="the input"):
        Output(spark, tmp_path / output, overwrite=True, inputs=[str(tmp_path / given)])


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", r"\.xlsx is not a format"), ("file/a.csv", "not a folder"), (".", "all of")],
)
def test_impossible_destinations(spark, tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        Output(spark, name, overwrite=True)


def test_a_rerun_clears_up_after_a_killed_run(spark, tmp_path):
    with FolderOutput(spark, tmp_path / "model") as folder:
        folder.write_text("a", "old")
    killed = (
        "import os, sys; from lp_spark.io import places\n"
        "from lp_spark.io.writing import staging\n"
        "place = places.LocalPlace(sys.argv[1])\n"
        "with staging.staging_beside(place): place.move_to(staging._set_aside(place)); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "model"], check=True)

    rerun = FolderOutput(spark, tmp_path / "model")
    assert read_text(spark, tmp_path / "model" / "a") == "old"
    with rerun as folder:
        folder.write_text("a", "new")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_run_in_another_container_is_left_alone(tmp_path, monkeypatch):
    """It has our host name, and a process id that means nothing here."""
    place = LocalPlace(str(tmp_path / "out"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: 2**22 + 1)
        patch.setattr(staging.Path, "readlink", lambda _: "pid:[1]")
        patch.setattr(staging.Path, "read_text", lambda _: "boot")
        patch.setattr(staging, "_process_table", staging._process_table.__wrapped__)
        theirs = staging.hidden_folder_beside(place)
    staging.hidden_folder_beside(place)
    assert theirs.exists()


@pytest.mark.parametrize("can_rename", [True, False])
def test_a_table_survives_a_failed_swap(spark, tmp_path, ranking, monkeypatch, can_rename):
    """AWS Glue cannot rename."""
    sql, move = spark.sql, tables._move

    def without_renaming(text):
        return sql(text if can_rename else text.replace("RENAME TO", "NEVER"))

    def failing_last(spark, old, new):
        assert "previous" in old[1] + new[1]
        move(spark, old, new)

    spark.sql(f"CREATE DATABASE glue LOCATION '{tmp_path}'")
    try:
        monkeypatch.setattr(spark, "sql", without_renaming)
        for rows in (1, 2):
            Output(spark, "table:glue.best").write(ranking.limit(rows))
        with monkeypatch.context() as patch, pytest.raises(AssertionError):
            patch.setattr(tables, "_move", failing_last)
            Output(spark, "table:glue.best").write(ranking)
        assert spark.table("glue.best").count() == 2
        assert [
            row.tableName for row in sql("SHOW TABLES IN glue").where("NOT isTemporary").collect()
        ] == ["best"]
        Output(spark, "table:glue.best")
    finally:
        sql("DROP DATABASE glue CASCADE")


def test_catalog_tables(spark, tmp_path, ranking, failing):
    spark.sql(f"CREATE DATABASE shop LOCATION '{tmp_path}'")
    try:
        ranking.write.saveAsTable("shop.theirs")
        with pytest.raises(InputError, match="--overwrite"):
            Output(spark, "table:shop.theirs")
        with pytest.raises(InputError, match="the input"):
            Output(spark, "table:shop.theirs", True, ["table:spark_catalog.SHOP.theirs"])
        with pytest.raises(InputError, match="Cannot write"):
            Output(spark, "table:absent.ours")
        record = {"where": "a = '${x}\\'"}
        Output(spark, "table:shop.ours").write(ranking.limit(1))
        Output(spark, "table:shop.ours").write(ranking, lambda: record)
        with pytest.raises(Exception, match="lost"):
            Output(spark, "table:shop.ours").write(failing)

        assert read_table(spark, "table:shop.ours").frame.count() == len(IDS)
        properties = dict(spark.sql("SHOW TBLPROPERTIES shop.ours").collect())
        assert json.loads(properties["lp_spark.run"])["where"] == record["where"]

        spark.sql("CREATE VIEW shop.seen AS SELECT src FROM shop.ours")
        with pytest.raises(InputError, match="the input"):
            Output(spark, "table:shop.ours", True, ["table:shop.seen"])
        with pytest.raises(InputError, match="is a view"):
            Output(spark, "table:shop.seen", True)
        spark.sql("INSERT INTO shop.ours VALUES ('mine', 1)")
        with pytest.raises(InputError, match="rows were changed"):
            Output(spark, "table:shop.ours")
    finally:
        spark.sql("DROP DATABASE shop CASCADE")


def test_another_hadoop_file_system(spark, tmp_path, ranking):
    mount = "fs.viewfs.mounttable.lake.link./data"
    spark.sparkContext._jsc.hadoopConfiguration().set(mount, tmp_path.as_uri())
    for name in ("a.csv", "a") * 2:
        Output(spark, f"viewfs://lake/data/{name}").write(ranking)
        assert read(tmp_path / name).src.tolist() == IDS
    for name in ("a.csv", "a"):
        table = read_table(spark, f"viewfs://lake/data/{name}")
        assert (table.columns, table.frame.count()) == (ranking.columns, len(IDS))
    with pytest.raises(InputError, match="absent"):
        read_table(spark, "viewfs://lake/data/absent")
