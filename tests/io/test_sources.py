"""Which files a location stands for. `viewfs://` takes the code path of `s3a://` and `hdfs://`."""

import bz2
import shutil

import numpy as np
import pandas as pd
import pytest

import lp_spark as lp
from lp_spark.io import read_table


@pytest.fixture(params=["local", "remote"])
def root(request, spark, tmp_path):
    if request.param == "local":
        return str(tmp_path)
    host = f"lake{abs(hash(tmp_path))}"
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    settings.set(f"fs.viewfs.mounttable.{host}.link./data", tmp_path.as_uri())
    return f"viewfs://{host}/data"


def write(file, rows=10, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"src": range(rows), "dst": range(1, rows + 1)} | columns).to_parquet(file)


def count(spark, location):
    return read_table(spark, location).frame.count()


def test_folders_are_searched_to_any_depth(spark, tmp_path, root):
    for name in ("a", "2024/b", "2024/01/c", "day=1/d", "_temporary/e", ".staging/f"):
        write(tmp_path / "links" / f"{name}.parquet")
    assert count(spark, f"{root}/links") == count(spark, f"{root}/links/*") == 40


def test_partitions_are_columns(spark, tmp_path, root):
    for day in (1, 2):
        write(tmp_path / "links[1]" / f"day={day}" / "a b.parquet")
    assert read_table(spark, f"{root}/links[1]").where("day = 2").frame.count() == 10


@pytest.mark.parametrize("files_before", [1, 201])
def test_a_header_in_another_order_is_refused(spark, tmp_path, root, files_before):
    for number in range(files_before):
        (tmp_path / f"{number:03}.csv").write_text("src,dst\na,b\n")
    (tmp_path / "last.csv").write_text("dst,src\nc,d\n")
    with pytest.raises(lp.InputError, match=r"last\.csv.*header"):
        read_table(spark, root).select().checked()


def test_the_files_of_a_delta_table_are_never_read_as_parquet(spark, tmp_path, root):
    write(tmp_path / "lake/links/day=1/removed.parquet")
    (tmp_path / "lake/links/_delta_log").mkdir()
    for location in ("lake/links", "lake/links/day=1", "lake", "lake/links/*/*.parquet"):
        with pytest.raises(lp.InputError, match="Delta table"):
            read_table(spark, f"{root}/{location}")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_what_a_stream_has_not_committed_is_not_read(spark, tmp_path, kind):
    write(tmp_path / "in/a.parquet")
    sink = tmp_path / "sinks/links"
    stream = spark.readStream.schema("src long, dst long").parquet(str(tmp_path / "in"))
    writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "state"))
    writer.trigger(availableNow=True).start(str(sink), kind).awaitTermination()
    (part,) = sink.glob("part-*")
    shutil.copy(part, sink / f"part-9-failed.{kind}")
    assert [count(spark, each) for each in (sink, sink.parent, sink / "*")] == [10] * 3


def test_faults_found_only_while_reading_name_the_file(spark, tmp_path):
    write(tmp_path / "mixed/a.parquet")
    write(tmp_path / "mixed/b.parquet", src=["x"] * 10)
    rows = np.random.default_rng(0).integers(10**6, size=(300_000, 2))
    packed = bz2.compress("".join(f"{a},{b}\n" for a, b in rows).encode())
    (tmp_path / "cut.csv.bz2").write_bytes(packed[: len(packed) * 9 // 10])
    (tmp_path / "10:30.csv").write_text("1,2\n")
    (tmp_path / "times").mkdir()
    (tmp_path / "times/10:30.csv").write_text("1,2\n")
    messages = {
        "mixed": r"'src' has another type in .*b\.parquet",
        "cut.csv.bz2": r"cut\.csv\.bz2 is damaged",
        "10:30.csv": "colon",
        "times": "colon",
        "times/*": "colon",
    }
    for name, message in messages.items():
        with pytest.raises(lp.InputError, match=message):
            lp.inspect(lp.Graph.from_edges(tmp_path / name))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_name_that_sql_would_expand_stays_text(spark, tmp_path, kind):
    name = "${env:HOME}"
    frame = pd.DataFrame({"src": [1, 2], "dst": [2, 3], name: [1.5, 4]})
    getattr(frame, f"to_{kind}")(tmp_path / f"a.{kind}", index=False)
    table = read_table(spark, tmp_path / f"a.{kind}").where(f"`{name}` > 2")
    assert table.select(weight=table.weights(name)).checked().collect() == [(4.0,)]
