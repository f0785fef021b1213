from datetime import UTC, datetime

import pytest

from lp_spark.errors import InputError
from lp_spark.io import Table, TimeScale, read_table

EVENING = datetime(2024, 1, 31, 18, 5, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC).timestamp()


def values(table, field):
    """None stands for a fault."""
    return [None if row.faulty else row.x for row in table.select(x=field).frame.collect()]


@pytest.fixture
def column_of(table_of):
    return lambda *cells: table_of("id;x\n" + "".join(f"1;{cell}\n" for cell in cells))


@pytest.fixture
def in_tokyo(spark):
    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    yield
    spark.conf.set("spark.sql.session.timeZone", zone)


def test_columns_by_name_or_position(table_of):
    table = table_of(",Time,target,source\n0,5,1,2\n")
    assert [table.column(spec, "time") for spec in ("time", 2, "2")] == ["Time"] * 3
    assert table.ends() == ("source", "target")
    assert table.ends(src="target") == ("target", "source")
    with pytest.raises(InputError, match=r"no column 'when'.*Time, target, source.*--time"):
        table.column("when", "time")
    with pytest.raises(InputError, match="none is named 'id'"):
        table.id_column()
    assert table_of("country,ID\nde,1\n").id_column() == "ID"


@pytest.mark.parametrize(
    "cells",
    [
        {"1.5": 1.5, "1e3": 1000, "1,234.5": 1234.5, "1,234": 1234, "−2": -2, "30d": None},
        {"0,5": 0.5, "1.234,5": 1234.5, "1,234": 1.234, "1 234,5": 1234.5, "1.234": 1234},
        {"7": 7, "1,234": None, "NaN": None, "Infinity": None, "1e999": None, "": None},
    ],
)
def test_numbers(column_of, cells):
    table = column_of(*cells)
    assert values(table, table.numbers("x")) == list(cells.values())


def test_weights_and_signs(column_of):
    table = column_of("2", "-3", "0")
    assert values(table, table.weights("x")) == [2, None, None]
    assert values(table, table.signs("x")) == [1, -1, None]
    with pytest.raises(InputError, match=r"line 3 .*'-3' in column 'x' is a negative .*--sign"):
        table.select(weight=table.weights("x")).checked()


def test_ids_of_other_types(spark):
    rows = "(1.0d, true), (1.5d, true), (double('nan'), true), (1e17d, true), (null, true)"
    table = Table(spark.sql(f"SELECT * FROM VALUES {rows} AS t(x, flag)"), "edges")
    assert values(table, table.ids("x")) == [1, None, None, None, None]
    with pytest.raises(InputError, match=r"edges, in the row .*'1\.5' .*not an exact integer"):
        table.select(x=table.ids("x")).refuse()
    with pytest.raises(InputError, match="type boolean"):
        table.ids("flag")


@pytest.mark.usefixtures("in_tokyo")
@pytest.mark.parametrize(
    "cells",
    [
        {
            "2024-01-31": MIDNIGHT,
            "2024-01-31 18:05:00": EVENING,
            "2024-01-31T19:05:00+01:00": EVENING,
        },
        {
            "31/01/2024 18:05": EVENING,
            "31.1.24": MIDNIGHT,
            "Jan 31, 2024 6:05 PM": EVENING,
            "31-Jan-24 12:00 AM": MIDNIGHT,
            "Wed Jan 31 13:05:00 -0500 2024": EVENING,
            "2024/01/31": MIDNIGHT,
            "2024-01-31T18:05:00.000Z": EVENING,
            "30/02/2024": None,
            "18:05": None,
            "soon": None,
        },
        {"1706724300": EVENING, "x": None},
        {"1706724300000": EVENING},
        {"20240131": MIDNIGHT},
        {"45322": MIDNIGHT},
    ],
)
def test_times_as_text(column_of, cells):
    table = column_of(*cells)
    assert values(table, table.times("x")) == list(cells.values())


def test_day_and_month_are_not_guessed(column_of):
    table = column_of("01/02/2024")
    with pytest.raises(InputError, match=r"'01/02/2024' .*--time-unit day-first"):
        table.times("x")
    assert values(table, table.times("x", "day-first")) == [MIDNIGHT + 86_400]


@pytest.mark.usefixtures("in_tokyo")
@pytest.mark.parametrize(
    "time",
    [
        "date_add(date'2024-01-30', int(id))",
        "timestamp_seconds(1706572800 + id * 86400)",
        "timestamp_ntz'2024-01-30 00:00:00' + make_dt_interval(int(id))",
        "(1706572800 + id * 86400) * 1000",
    ],
)
def test_time_windows_are_inclusive_and_reach_the_source(spark, tmp_path, capsys, time):
    spark.range(4).selectExpr(f"{time} AS x").write.parquet(str(tmp_path / "t"))
    table = read_table(spark, tmp_path / "t").between("x", "2024-01-31", "2024-02-01")
    assert sorted(values(table, table.times("x"))) == [MIDNIGHT, MIDNIGHT + 86_400]
    table.frame.explain("formatted")
    assert "LessThanOrEqual(x" in capsys.readouterr().out.partition("PushedFilters")[2]


def test_moments_and_durations_follow_the_column(column_of):
    years = column_of("1999", "2005").time_scale("x")
    assert years.show(years.moment("2003")) == "2003"
    assert years.moment("2003-01-01") == years.moment(2003) < years.moment("2003-06-01")
    assert years.duration(2) == years.duration("2 years") == years.moment(2005) - years.moment(2003)
    assert TimeScale("dates").duration("30") == TimeScale().duration("30d") == 30 * 86_400
    assert TimeScale().moment("2024-01-31Z") == TimeScale().moment("2024-01-31 UTC") == MIDNIGHT
    assert TimeScale("milliseconds").show(EVENING) == "2024-01-31 18:05:00"
    with pytest.raises(InputError, match="small numbers"):
        column_of("0", "2797").time_scale("x").moment("2024-01-31")
    with pytest.raises(InputError, match="not a time"):
        years.moment("yesterday")


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("rating > 2", ["007", "c"]),
        ("id = '007' OR `a.b` = 9007199254740993", ["007", "7"]),
        ("rating IS NULL", ["d"]),
    ],
)
def test_where_compares_numbers_as_numbers(table_of, condition, kept):
    text = "id,rating,a.b\n007,2.5,1\n7,2,9007199254740993\nc,10,9007199254740992\nd,,1\n"
    table = table_of(text).where(condition)
    assert values(table, table.raw("id")) == kept


@pytest.mark.parametrize(
    ("text", "condition", "message"),
    [
        ("id,x\n1,2\n", "y > 1", "--where 'y > 1' .*id, x"),
        ("id,x\n1,2\n", "x >", "--where"),
        ("id,x y\n1,2\n", '"x y" is not null', "Write `x y`"),
        ("id,x\n1,2\n2,many\n", "x > 5", "line 3 .*no number"),
        ("id,x\n1,2\n2,3\n4\n", "x > 5", "line 4 .*expected 2"),
    ],
)
def test_where_hides_no_fault(table_of, text, condition, message):
    with pytest.raises(InputError, match=message):
        table_of(text).where(condition).select().checked()
