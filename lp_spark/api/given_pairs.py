"""The table given as `test`: which of its columns are the ends, the label and the group."""

from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.api.graph import Graph
from lp_spark.api.tables import pair_ends
from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError
from lp_spark.io import Field, Table, quoted

_ZEROS, _ONES = ("0", "0.0", "false"), ("1", "1.0", "true")
_UNNAMED = "_c"  # starts the name of a column in a file without a header


@dataclass(frozen=True)
class GivenTable:
    table: Table
    graph: Graph
    relation: str

    @property
    def is_labelled(self) -> bool:
        return self._label is not None

    def rows(self, engine: Engine) -> DataFrame:
        """`src` and `dst`; for labelled pairs also `label`, after `group` if there is one."""
        fields = pair_ends(engine, self.table, self._ends)
        if self._label is not None:
            fields["label"] = self._label
            if group := self._column("group"):
                text = quoted(group).cast("string")
                missing = F.coalesce(text == "", F.lit(True))
                fields = {"group": Field(text, missing, group, "is not a group."), **fields}
        return self.table.select(**fields).checked()

    @cached_property
    def _ends(self) -> tuple[str, ...]:
        """Looked for among the other columns, wherever the label and the group stand."""
        like = self.graph.end_columns(self.relation)
        if set(like) <= set(self.table.columns):
            return like
        named = filter(None, map(self._column, ("label", "group")))
        return Table(self.table.frame.drop(*named), self.table.name).ends()

    @cached_property
    def _label(self) -> Field | None:
        sign = self.graph.readers[self.relation].relation.sign
        if sign is not None and not self._column("label"):
            value = self.table.signs(self.table.column(sign, "sign"))
        elif column := self._column("label") or self._unnamed_label():
            value = self.table.numbers(column)
            value = value.refusing(~value.value.isin(0, 1), "is not a label. Write 1 or 0.")
        else:
            return None
        return replace(value, value=value.value > 0)

    def _unnamed_label(self) -> str | None:
        """A column of ones and zeros that the links lack. Ignored, its zeros would be links."""
        table, of_links = self.table, self.graph.readers[self.relation].table.columns
        extra = (name for name in table.columns if name not in (*self._ends, *of_links))
        column = next(filter(self._looks_like_labels, extra), None)
        if column is None:
            return None
        if not column.startswith(_UNNAMED):
            raise InputError(
                f"Column {column!r} of {table.name} looks like labels. Name it `label` to "
                "score those pairs, or remove it if every row is a link to find."
            )
        note(f"Took column {column.removeprefix(_UNNAMED)} of {table.name} for the labels.")
        return column

    def _looks_like_labels(self, column: str) -> bool:
        if not set(self.table.sample(column)) <= {*_ZEROS, *_ONES}:
            return False
        text = F.trim(quoted(column).cast("string"))
        return not self.table.frame.where(text.isin(*_ZEROS)).isEmpty()

    def _column(self, name: str) -> str | None:
        return next((each for each in self.table.columns if each.strip().lower() == name), None)
