"""The table given as `test`: which of its columns are the ends, the label and the group."""

from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.api.graph import Graph
from lp_spark.api.tables import pair_ends
from lp_spark.engine.join import Engine
from lp_spark.engine.stages import note
from lp_spark.errors import InputError
from lp_spark.io import Field, Table, quoted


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
        for column in (name for name in table.columns if name not in (*self._ends, *of_links)):
            text = F.trim(quoted(column).cast("string"))
            binary = set(table.sample(column)) <= {"0", "1", "0.0", "1.0", "false", "true"}
            if binary and not table.frame.where(text.isin("0", "0.0", "false")).isEmpty():
                if not column.startswith("_c"):
                    raise InputError(
                        f"Column {column!r} of {table.name} looks like labels. Name it `label` to "
                        "score those pairs, or remove it if every row is a link to find."
                    )
                note(f"Took column {column[2:]} of {table.name} for the labels.")
                return column
        return None

    def _column(self, name: str) -> str | None:
        return next((each for each in self.table.columns if each.strip().lower() == name), None)
