import gzip

import pandas as pd
import pytest

from lp_spark.errors import InputError
from lp_spark.io import blaming_files, read_table


def links(table):
    src, dst = table.ends()
    rows = table.select(src=table.ids(src), dst=table.ids(dst)).checked().collect()
    return sorted(map(tuple, rows))


FILES = {
    "snap.txt.gz": gzip.compress(b"# FromNodeId\tToNodeId\n1\t2\n# halfway\n2\t3\n"),
    "out.konect": "% sym unweighted\n1  2 \n2\t3\n",
    "excel.csv": '\ufeffLinks of May;;\r\n;;\r\nTo; From ;\r\n"2";1;\r\n \r\n3; 2;\r\n;;\r\n',
    "pandas [1].csv": ",a,b\n0,1,2.0\n1,2,3.0\n",
    "joined.csv": "src,dst\n1,2\nsrc,dst\n2,3",
    "size is entry.mtx": "%%MatrixMarket matrix coordinate real general\n2 3 2\n1 2 1\n2 3 2\n",
    "links.jsonl": '{"z": "1", "a": "2"}\n\n{"z": "2", "a": "3"}\n',
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_other_tools_write_them(table_of, name):
    assert links(table_of(FILES[name], name)) == [("1", "2"), ("2", "3")]


def test_text_ids_keep_their_spelling(table_of):
    table = table_of('src,dst\n007,7\nNA,null\n#tag,Zoë\n"a,""b""",5" disk\n=1+1,a\'b\n')
    expected = [
        ("007", "7"),
        ("NA", "null"),
        ("#tag", "Zoë"),
        ('a,"b"', '5" disk'),
        ("=1+1", "a'b"),
    ]
    assert links(table) == sorted(expected)


def test_other_encodings_and_values_that_span_lines(table_of):
    content = 'src\tdst\nZoë\t"two\nlines"\n'.encode("utf-16")
    with pytest.raises(InputError, match=r"line 1: this is not UTF-8.*--encoding"):
        table_of(content)
    assert links(table_of(content, encoding="utf-16")) == [("Zoë", "two\nlines")]


def test_folders_and_globs(spark, tmp_path):
    (tmp_path / "may").mkdir()
    (tmp_path / "a.csv").write_text("src,dst\n1,2\n")
    (tmp_path / "may" / "b.csv").write_text("SRC,DST\n2,3\n")
    (tmp_path / "_SUCCESS").write_text("done")
    assert links(read_table(spark, tmp_path)) == [("1", "2"), ("2", "3")]
    assert links(read_table(spark, f"{tmp_path.as_uri()}/*.csv")) == [("1", "2")]
    (tmp_path / "c.csv").write_text("dst,src\n4,3\n")
    with pytest.raises(InputError, match=r"c\.csv has the header 'dst,src'"):
        read_table(spark, tmp_path)


def test_parts_without_rows_and_parts_cut_short(spark, tmp_path):
    (tmp_path / "part-0.csv.gz").write_bytes(gzip.compress(b""))
    (tmp_path / "part-1.csv.gz").write_bytes(gzip.compress(b"wer,wen\n"))
    (tmp_path / "part-2.csv.gz").write_bytes(gzip.compress(b"wer,wen\n1,2\n"))
    assert links(read_table(spark, tmp_path)) == [("1", "2")]
    (tmp_path / "part-3.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 400_000)[:-100])
    with pytest.raises(InputError, match=r"part-3\.csv\.gz is damaged"), blaming_files():
        links(read_table(spark, tmp_path))


def test_typed_formats(spark, tmp_path):
    frame = pd.DataFrame({"weight": [1, 1], "a.b": [1, 2], "c `d`": [2.0, 3.0]})
    frame.to_parquet(tmp_path / "no-extension")
    frame.set_axis(["weight", "a", "b"], axis=1).to_orc(tmp_path / "links.orc")
    frame.to_parquet(tmp_path / "parts", partition_cols=["a.b"])
    assert links(read_table(spark, tmp_path / "no-extension")) == [(1, 2), (2, 3)]
    assert links(read_table(spark, tmp_path / "links.orc")) == [(1, 2), (2, 3)]
    assert links(read_table(spark, tmp_path / "parts")) == [(2, 1), (3, 2)]


FAULTS = {
    "short row": ("src,dst\n1,2\n3\n4,5\n", r"links\.csv, line 3 .*expected 2 values but found 1"),
    "long row": ("1 2\n2 3\n3 4 5\n", "line 3 .*found 3"),
    "no id": ("src,dst\n1,2\n\n,3\n", "line 4 .*empty value in column 'src'"),
    "open quote": ('src,dst\n1,2\n3,"4\n', "line 3 .*quote is not closed"),
    "spreadsheet error": ("1,2\n2,3\n#N/A,4\n", "line 3 .*spreadsheet"),
    "placeholder": ("a,b\n1,2\n2,3\n3,4\n4,N/A\n", "line 5 .*'N/A' .*remove the row"),
    "wide digits": ("a,b\n1,2\n2,3\n１２,4\n", "line 4 .*wide digits"),
    "late bad byte": (b"ann,bob\n" * 140_000 + b"Zo\xeb,ann\n", "line 140001 .*--encoding"),
    "one column": ("1\n2\n", "one column"),
    "an end is missing": ("dst,weight\n1,2\n", "--src and --dst"),
    "empty file": ("", "is empty"),
    "workbook": (b"PK\x03\x04", "Save its table as CSV"),
    "broken json": ('{"a": 1, "b": 2}\n{"a": 1,\n', "line 2 .*not JSON"),
    "broken parquet": (b"PAR1\x15 cut short", "Cannot read .*not a Parquet file"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_faults_name_their_place(table_of, content, message):
    with pytest.raises(InputError, match=message):
        links(table_of(content))


@pytest.mark.parametrize("location", ["absent.csv", "table:absent", "absent/*.csv"])
def test_missing_tables(spark, location):
    with pytest.raises(InputError, match="absent"):
        read_table(spark, location)


def test_opening_a_local_text_file_runs_no_job(spark, table_of):
    tracker = spark.sparkContext.statusTracker()
    before = set(tracker.getJobIdsForGroup())
    table = table_of("src,dst,weight,time\n1,2,0.5,2024-01-31\n")
    table.select(a=table.ids("src"), w=table.weights("weight"), t=table.times("time"))
    assert set(tracker.getJobIdsForGroup()) <= before
