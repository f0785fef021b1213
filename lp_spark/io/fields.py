"""Values read from a table's columns, each with the test that says a row is at fault."""

from dataclasses import dataclass
from typing import NoReturn

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io.faults import blaming_files
from lp_spark.io.names import ADDED, FILE, LINE, PROBLEM, quoted
from lp_spark.io.sources import place_of_line


@dataclass(frozen=True, eq=False)
class Field:
    """A value for every row. `fault` is true, and never null, where the value cannot be used."""

    value: Column
    fault: Column
    column: str | None = None
    complaint: str | Column | None = "cannot be used."
    """None if no value can be at fault."""

    def refusing(self, condition: Column, complaint: str) -> "Field":
        """The same field with one more kind of fault. Earlier kinds are reported first."""
        either = F.when(self.fault, F.lit(self.complaint)).otherwise(complaint)
        fault = self.fault | F.coalesce(condition, F.lit(False))
        return Field(self.value, fault, self.column, either)


def plain_field(value: Column, column: str | None = None) -> Field:
    return Field(value, F.lit(False), column, complaint=None)


@dataclass(frozen=True, eq=False)
class Selection:
    """Fields of one table. Count `faulty` in a pass that runs anyway; `refuse` if there is any."""

    source: DataFrame
    name: str
    fields: dict[str, Field]

    @property
    def frame(self) -> DataFrame:
        values = [field.value.alias(name) for name, field in self.fields.items()]
        return self.source.select(*values, self._faulty().alias("faulty"))

    def checked(self) -> DataFrame:
        """The values, once one job has found no faulty row."""
        with blaming_files():
            message = self._first_fault()
        if message:
            raise InputError(message)
        return self.source.select(*[f.value.alias(name) for name, f in self.fields.items()])

    def refuse(self) -> NoReturn:
        """Raise the error that names the first faulty row."""
        changed = f"{self.name} changed while it was being read. Run again once it is complete."
        raise InputError(self._first_fault() or changed)

    @property
    def _fallible(self) -> list[Field]:
        return [field for field in self.fields.values() if field.complaint is not None]

    def _faulty(self) -> Column:
        malformed = F.col(PROBLEM).isNotNull() if PROBLEM in self.source.columns else F.lit(False)
        # One flat expression: a chain of hundreds of ORs overflows Spark's stack.
        return F.greatest(malformed, F.lit(False), *(each.fault for each in self._fallible))

    def _first_fault(self) -> str | None:
        columns = self.source.columns
        problems = [F.col(PROBLEM)] if PROBLEM in columns else []
        problems += [F.when(field.fault, _accusation(field)) for field in self._fallible]
        shown = [quoted(name) for name in columns if not name.startswith(ADDED)][:8]
        content = F.to_json(F.struct(*shown), {"ignoreNullFields": "false"})
        row = (
            self.source.where(self._faulty())
            .select(
                F.coalesce(*problems, F.lit("")).alias("problem"),
                (F.col(FILE) if FILE in columns else F.lit(self.name)).alias("file"),
                (F.col(LINE) if LINE in columns else content).alias("content"),
            )
            .first()
        )
        if row is None:
            return None
        if LINE in columns:
            return f"{place_of_line(row.file, row.content)}: {row.problem}"
        return f"{self.name}, in the row {row.content[:200]}: {row.problem}"


def _accusation(field: Field) -> Column:
    if field.column is None:
        return F.concat(F.lit("a value "), F.lit(field.complaint))
    text = F.substring(quoted(field.column).cast("string"), 1, 80)
    value = F.when(text != "", F.concat(F.lit("'"), text, F.lit("'"))).otherwise("the empty value")
    return F.concat(value, F.lit(f" in column {field.column!r} "), F.lit(field.complaint))
