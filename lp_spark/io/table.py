"""A table as the user sees it: its columns, its filters, and its values by role."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.errors import InputError
from lp_spark.io.conditions import with_condition
from lp_spark.io.faults import blaming_files
from lp_spark.io.fields import Field, Selection, plain_field
from lp_spark.io.names import ADDED, PROBLEM, is_attribute, is_row_index, quoted, usual_ends
from lp_spark.io.values.ids import id_field
from lp_spark.io.values.numbers import EITHER_WAY, not_finite, parse_numbers
from lp_spark.io.values.time_columns import find_scale, time_field, time_window
from lp_spark.io.values.times import TimeScale

# Products of a few such weights, and their sums, stay well within a double.
LEAST_WEIGHT, MOST_WEIGHT = 1e-50, 1e50
_SAMPLE_ROWS = 1000
_KEPT = f"{ADDED}kept"


@dataclass(frozen=True, eq=False)
class Table:
    """A DataFrame with a name for messages, and notes on how it was read.

    `symmetric` says that each row also stands for its reverse, as Matrix Market can declare.
    """

    frame: DataFrame
    name: str
    from_text: bool = False
    notes: tuple[str, ...] = ()
    symmetric: bool = False
    samples: dict[str, list[str]] = field(default_factory=dict, repr=False)
    scales: dict[tuple[str, str | None], TimeScale] = field(default_factory=dict, repr=False)
    sizes: Mapping[str, int] = field(default_factory=dict, repr=False)
    """Of its local files when it was opened. Spark reads that much of each, whatever it holds."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if not name.startswith(ADDED)]

    def column(self, spec: str | int, role: str) -> str:
        """The column that `--role spec` means: by name in any case, or by position from 1."""
        columns, text = self.columns, str(spec).strip()
        by_name = [name for name in columns if name == spec]
        by_name = by_name or [name for name in columns if name.strip().lower() == text.lower()]
        # pandas numbers unnamed columns from 0, which must not shift what a position means.
        if text.isdecimal() and 1 <= int(text) <= len(columns):
            return columns[int(text) - 1]
        if len(by_name) == 1:
            return by_name[0]
        if by_name:
            raise InputError(f"{self.name} has several columns named {spec!r}. Rename all but one.")
        remedy = f"Name the right one with --{role}, or give its position from 1."
        if self.from_text and columns[0] == "_c1":
            remedy = f"Give --{role} a position from 1, or add --header if the first row is one."
        raise InputError(f"{self.name} has no column {spec!r}; it has {self._listed()}. {remedy}")

    def ends(self, src: str | int | None = None, dst: str | int | None = None) -> tuple[str, str]:
        """The columns of a link's ends: as given, else by their usual names, else the first two."""
        first = None if src is None else self.column(src, "src")
        second = None if dst is None else self.column(dst, "dst")
        if len(self.columns) < 2:
            remedy = "Name the separator with --sep." if self.from_text else "Add the other end."
            raise InputError(f"{self.name} has one column, but a link needs two. {remedy}")
        leading = [name for name in self._without_index(2) if not is_attribute(name)][:2]
        usual = usual_ends(self.columns) or leading
        spare = [name for name in usual if name not in (first, second)]
        if len(spare) < (first, second).count(None):
            raise InputError(
                f"{self.name} has the columns {self._listed()}, and no two look like a link's "
                "ends. Name them with --src and --dst."
            )
        first, second = first or spare[0], second or spare[-1]
        if first == second:
            raise InputError(f"--src and --dst both name column {first!r} of {self.name}.")
        return first, second

    def id_column(self) -> str:
        """The only column, or `id`."""
        columns = self._without_index(1)
        named = [name for name in columns if name.strip().lower() == "id"]
        if len(columns) == 1 or named:
            return (named or columns)[0]
        raise InputError(
            f"{self.name} has the columns {self._listed()}, and none is named 'id'. "
            "Give the column of node ids that name."
        )

    def where(self, sql: str) -> "Table":
        """The rows that meet a Spark SQL condition."""
        marked = self.marking(sql, _KEPT).filter(F.col(_KEPT))
        return replace(marked, frame=marked.frame.drop(_KEPT))

    def marking(self, sql: str, mark: str) -> "Table":
        """With a column `mark`, which starts with `ADDED`: whether each row meets a condition."""
        return replace(self, frame=with_condition(self, sql, mark))

    def filter(self, condition: Column) -> "Table":
        """The rows that meet a condition. Malformed rows stay, to be reported."""
        if PROBLEM in self.frame.columns:
            condition = condition | F.col(PROBLEM).isNotNull()
        return replace(self, frame=self.frame.where(condition))

    def between(
        self,
        name: str,
        since: str | float | date | None = None,
        as_of: str | float | date | None = None,
        unit: str | None = None,
    ) -> "Table":
        """The rows from `since` to `as_of`, both included."""
        if since is None and as_of is None:
            return self
        scale = self.time_scale(name, unit)
        low = -math.inf if since is None else scale.moment(since)
        high = math.inf if as_of is None else scale.moment(as_of)
        if low > high:
            raise InputError(f"--since {since} is later than --as-of {as_of}, so no row is left.")
        return self.filter(time_window(self, name, scale, low, high))

    def select(self, /, **fields: Field) -> Selection:
        return Selection(self.frame, self.name, fields)

    def raw(self, name: str) -> Field:
        return plain_field(quoted(name), name)

    def ids(self, name: str, ends: Sequence[str] = ()) -> Field:
        """Node ids, as longs or strings. For links, `ends` are all the columns that need one."""
        return id_field(self, name, ends)

    def numbers(self, name: str) -> Field:
        """Finite doubles."""
        kind, column = self.type_of(name), quoted(name)
        complaint: str | Column = "is not a number. Mend it, or leave such rows out with --where."
        if isinstance(kind, T.NumericType | T.BooleanType):
            value = column.cast("double")
        elif isinstance(kind, T.StringType):
            value = parse_numbers(name, self.sample(name))
            unclear = "could have a decimal comma or a thousands one. Write it without a comma."
            complaint = F.when(column.rlike(EITHER_WAY), unclear).otherwise(complaint)
        else:
            raise self.wrong_type(name, "numbers", "numbers")
        return Field(value, not_finite(value), name, complaint)

    def weights(self, name: str) -> Field:
        numbers = self.numbers(name)
        negative = "is a negative weight. If it marks distrust, name the column with --sign."
        zero = "is not a positive weight. Leave such rows out with --where."
        extreme = (
            f"is not a weight from {LEAST_WEIGHT:g} to {MOST_WEIGHT:g}. Scale the column, or take "
            "its logarithm."
        )
        complaint = F.when(numbers.fault, numbers.complaint).when(numbers.value < 0, negative)
        complaint = complaint.when(numbers.value == 0, zero).otherwise(extreme)
        usable = F.coalesce(numbers.value.between(LEAST_WEIGHT, MOST_WEIGHT), F.lit(False))
        return Field(numbers.value, ~usable, name, complaint)

    def signs(self, name: str) -> Field:
        """+1.0 or -1.0."""
        numbers = self.numbers(name)
        zero = "is neither positive nor negative. Leave such rows out with --where."
        return replace(numbers.refusing(numbers.value == 0, zero), value=F.signum(numbers.value))

    def times(self, name: str, unit: str | None = None) -> Field:
        """Unix seconds, as doubles."""
        return time_field(self, name, self.time_scale(name, unit))

    def time_scale(self, name: str, unit: str | None = None) -> TimeScale:
        if (name, unit) not in self.scales:
            self.scales[name, unit] = find_scale(self, name, unit)
        return self.scales[name, unit]

    def type_of(self, name: str) -> T.DataType:
        return self.frame.schema[name].dataType

    def sample(self, name: str) -> list[str]:
        """Some of a column's first values, as text. For a text file this costs no Spark job."""
        if name not in self.samples:
            text = F.trim(quoted(name).cast("string"))
            with blaming_files():
                rows = self.frame.where(text != "").select(text).take(_SAMPLE_ROWS)
            self.samples[name] = [row[0] for row in rows]
        return self.samples[name]

    def wrong_type(self, name: str, role: str, wanted: str) -> InputError:
        return InputError(
            f"Column {name!r} of {self.name} has the type {self.type_of(name).simpleString()}, "
            f"which cannot hold {role}. Choose a column of {wanted}."
        )

    def _without_index(self, needed: int) -> list[str]:
        others = [name for name in self.columns if not is_row_index(name)]
        return others if len(others) >= needed else self.columns

    def _listed(self) -> str:
        return ", ".join(self.columns[:20]) + (", ..." if len(self.columns) > 20 else "")


def changed_file(sizes: Mapping[str, int]) -> str | None:
    """A file whose size is no longer as `Table.sizes` has it."""
    present = (file for file in sizes if Path(file).exists())
    return next((file for file in present if Path(file).stat().st_size != sizes[file]), None)
