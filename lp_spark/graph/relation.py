"""A relation as the user describes it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from os import PathLike
from typing import Any

from pyspark.sql import DataFrame

from lp_spark.io import Table

TableLike = DataFrame | Table | str | PathLike[str] | Collection[Any]
"""A DataFrame; a path, `delta:PATH` or `table:NAME`; or a short list of ids or pairs."""

Moment = str | float | date


@dataclass(frozen=True, eq=False)
class Relation:
    """A table of links, and what its columns mean. Columns go by name, or by position from 1.

    An end may be derived: `words(text)`, `hour(time)`, `day(time)`, `cell(lat, lon, km=1)`.
    So may the weight: `log1p(plays)`.
    """

    edges: TableLike
    src: str | int | None = None
    dst: str | int | None = None
    src_type: str | None = None
    dst_type: str | None = None
    directed: bool = False
    weight: str | int | None = None
    time: str | int | None = None
    sign: str | int | None = None
    half_life: str | float | None = None
    time_unit: str | None = None
    where: str | None = None
    since: Moment | None = None
    as_of: Moment | None = None
    anchor: bool = False
    """Its links join two accounts of one person, one to one."""
    header: bool | None = None
    sep: str | None = None
    encoding: str | None = None
    restates: bool | None = None
    """True if its rows exist because the target's links do; False if they are known beforehand."""
