"""A table's time column, of any type, as Unix seconds."""

import math
import re
from datetime import timedelta

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.errors import InputError
from lp_spark.io.columns import Columns
from lp_spark.io.fields import Field
from lp_spark.io.names import quoted
from lp_spark.io.values.dates import DAY_AND_MONTH, is_iso, parse_dates
from lp_spark.io.values.numbers import is_number, not_finite
from lp_spark.io.values.times import DATE_ORDERS, DATES, DAY, EPOCH, TimeScale, unit_named, unit_of


def find_scale(table: Columns, name: str, unit: str | None) -> TimeScale:
    kind = table.type_of(name)
    unit = unit_named(unit) if unit else None
    if isinstance(kind, T.DateType | T.TimestampType | T.TimestampNTZType):
        return TimeScale(DATES)
    if not isinstance(kind, T.NumericType | T.StringType):
        raise table.wrong_type(name, "times", "dates, timestamps or numbers")
    if unit in DATE_ORDERS:
        return TimeScale(DATES, day_first=unit == "day-first")
    if unit and isinstance(kind, T.NumericType):
        return TimeScale(unit)
    sample = table.sample(name)
    numbers = [n for n in map(_rough_number, sample) if n is not None]
    if 2 * len(numbers) >= len(sample):
        unit = unit or unit_of(numbers)
        return TimeScale(unit or "seconds", has_calendar=unit is not None)
    return TimeScale(DATES, _is_day_first(table, name, sample))


def _rough_number(text: str) -> float | None:
    """Near enough to tell years from seconds. 31.01.2024 is no number."""
    if not is_number(text) or re.fullmatch(r"\d+\.\d\d?\.\d+", text):
        return None
    digits = re.sub(r"[.,](?=\d{3}([.,]|$))", "", text) if len(re.split("[.,]", text)) > 2 else text
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        return None


def _is_day_first(table: Columns, name: str, sample: list[str]) -> bool:
    matches = [match for text in sample if (match := re.match(DAY_AND_MONTH, text))]
    if not matches:
        return False
    first, second = (max(int(match[group]) for match in matches) for group in (1, 2))
    if max(first, second) <= 12:
        dated = table.frame.where(quoted(name).rlike(DAY_AND_MONTH))
        parts = [F.regexp_extract(quoted(name), DAY_AND_MONTH, g).cast("int") for g in (1, 2)]
        first, second = (n or 0 for n in dated.agg(*map(F.max, parts)).collect()[0])
    if max(first, second) <= 12:
        raise InputError(
            f"{table.name}: {matches[0].string!r} in column {name!r} could start with the day or "
            "the month, and no row settles it. Add --time-unit day-first or month-first."
        )
    return first > 12


def time_field(table: Columns, name: str, scale: TimeScale) -> Field:
    kind, column = table.type_of(name), quoted(name)
    if isinstance(kind, T.TimestampType):
        seconds = F.unix_micros(column) / 1e6
    elif isinstance(kind, T.DateType):
        seconds = F.unix_date(column) * DAY
    elif scale.unit == DATES:
        text = column.cast("decimal(38,0)") if isinstance(kind, T.NumericType) else column
        only_iso = isinstance(kind, T.TimestampNTZType) or all(map(is_iso, table.sample(name)))
        seconds = parse_dates(text.cast("string"), scale.day_first, only_iso)
    else:
        seconds = (table.numbers(name).value - scale.origin) * scale.step
    like = "a date such as 2024-01-31 18:00:00" if scale.unit == DATES else "a number"
    return Field(seconds, not_finite(seconds), name, f"is not a time. Write {like}.")


def time_window(table: Columns, name: str, scale: TimeScale, low: float, high: float) -> Column:
    """True from `low` to `high` inclusive, and for faulty times, which must still be reported."""
    field = time_field(table, name, scale)
    inside = field.value.between(low, high) | field.fault
    # Sources skip files only for comparisons of the bare column, so a looser one goes along.
    column, kind = quoted(name), table.type_of(name)
    if math.isfinite(low) and (bound := _native(kind, scale, low, -1)) is not None:
        inside &= (column >= bound) | column.isNull()
    if math.isfinite(high) and (bound := _native(kind, scale, high, +1)) is not None:
        inside &= (column <= bound) | column.isNull()
    return inside


def _native(kind: T.DataType, scale: TimeScale, seconds: float, outwards: int) -> Column | None:
    """A literal of the column's own type, at the moment or just outside it."""
    if isinstance(kind, T.DateType | T.TimestampType | T.TimestampNTZType):
        moment = EPOCH + timedelta(seconds=seconds, milliseconds=outwards)
        return F.lit(moment.isoformat()).cast(kind)
    if isinstance(kind, T.NumericType) and scale.unit != DATES:
        value = seconds / scale.step + scale.origin
        value += outwards * abs(value) * 1e-12
        is_whole = isinstance(kind, T.IntegralType) and abs(value) < 2**63
        return F.lit(round(value) if is_whole else value)
    return None
