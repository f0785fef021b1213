"""What is derived from columns: words, hours, days and grid cells as ends, and log1p weights."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from lp_spark.errors import InputError, unknown
from lp_spark.io import Field, Table, quoted

KM_PER_DEGREE = 111.2
HOUR, DAY = 3_600, 86_400


class End(NamedTuple):
    """One end of a relation's links."""

    ids: Field
    columns: tuple[str, ...]
    default_type: str | None = None
    """Set if the end is derived. A row without a value then has no link, and is no fault."""
    several: bool = False


def read_end(table: Table, spec: str, time_unit: str | None) -> End | None:
    """The end that `function(column, ...)` derives, or None for an ordinary column."""
    call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", spec)
    if call is None or spec in table.columns:
        return None
    function, arguments = call[1].lower(), [each.strip() for each in call[2].split(",")]
    if function not in _FUNCTIONS:
        raise unknown("way to derive a column", function, _FUNCTIONS)
    derive, wanted = _FUNCTIONS[function]
    named = [each.strip("\"'`") for each in arguments if not re.match(r"km\s*=", each)]
    sizes = [each.partition("=")[2] for each in arguments if re.match(r"km\s*=", each)]
    if len(named) != wanted or len(sizes) > (function == "cell"):
        form = "cell(lat, lon, km=1)" if function == "cell" else f"{function}(column)"
        raise InputError(f"{spec!r} has the wrong arguments. Write it as {form}.")
    columns = tuple(table.column(name, "dst") for name in named)
    ids = derive(table, *columns, *(sizes if function == "cell" else [time_unit]))
    return End(ids, columns, function.removesuffix("s"), several=function == "words")


def inside_log1p(spec: str | int | None) -> str | None:
    """The column of a weight that is given as `log1p(column)`."""
    call = re.fullmatch(r"\s*log1p\s*\((.+)\)\s*", str(spec), re.IGNORECASE)
    return call[1].strip().strip("\"'`") if call else None


def has_value(column: str) -> Column:
    return F.trim(quoted(column).cast("string")) != ""


def _words(table: Table, column: str, _: str | None) -> Field:
    text = F.lower(quoted(column).cast("string"))
    words = F.regexp_extract_all(text, F.lit(r"[\p{L}\p{M}\p{N}_]+"), 0)
    return Field(F.explode(F.array_distinct(words)), F.lit(False), column)


def _period(length: int, cycle: int | None) -> Callable[[Table, str, str | None], Field]:
    def derive(table: Table, column: str, unit: str | None) -> Field:
        times = table.times(column, unit)
        period = F.floor(F.when(~times.fault, times.value) / length)
        value = F.pmod(period, F.lit(cycle)) if cycle else period
        return Field(value, times.fault, column, times.complaint)

    return derive


def _cell(table: Table, lat: str, lon: str, km: str = "1") -> Field:
    if not re.fullmatch(r"\s*\d*\.?\d+\s*", km) or not 0.001 <= float(km) <= 5_000:
        raise InputError(f"The size of a cell must be from 0.001 to 5000 km, not {km.strip()!r}.")
    north, east, side = table.numbers(lat), table.numbers(lon), float(km) / KM_PER_DEGREE
    fault = north.fault | east.fault | (F.abs(north.value) > 90) | (F.abs(east.value) > 180)
    row = F.floor(F.when(~fault, north.value) / side)
    # Columns widen in degrees toward the poles, so that cells stay square.
    column = F.floor(east.value * F.cos((row + 0.5) * side * math.pi / 180) / side)
    complaint = f"with {lon!r} is not a latitude (±90) and a longitude (±180)."
    return Field(F.concat_ws(":", row, column), F.coalesce(fault, F.lit(True)), lat, complaint)


_FUNCTIONS: dict[str, tuple[Callable[..., Field], int]] = {
    "words": (_words, 1),
    "hour": (_period(HOUR, 24), 1),
    "hour_of_week": (_period(HOUR, 168), 1),
    "day": (_period(DAY, None), 1),
    "cell": (_cell, 2),
}
