"""From the user's tables to the columns that a graph is built from. No Spark job runs here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.errors import InputError
from lp_spark.graph.derived import End, has_value, inside_log1p, read_end
from lp_spark.graph.relation import Relation
from lp_spark.graph.schema import RelationSchema
from lp_spark.io import ADDED, Field, Selection, Table, TimeScale, plain_field, quoted, unlike_kinds


@dataclass(frozen=True)
class Reading:
    """The rows of one relation, or of one node table."""

    name: str
    selection: Selection
    end_types: Mapping[str, str]
    """The selection's columns of ids, with their node types."""
    from_text: bool
    sizes: Mapping[str, int]
    when_empty: str | None
    """The error if it has no rows. Anchors may have none."""
    listed_type: str | None = None
    """The type whose nodes it lists, if it is a node table."""
    mirrored: bool = False
    """Each row stands for its reverse too."""

    @property
    def frame(self) -> DataFrame:
        rows = self.selection.frame
        if not self.mirrored:
            return rows
        return rows.union(rows.withColumns({"src": F.col("dst"), "dst": F.col("src")}))


class RelationReader:
    def __init__(self, name: str, relation: Relation, table: Table, optional_dst: bool = False):
        self.name, self.relation, self.table = name, relation, table
        self._optional_dst = optional_dst
        inner = None if relation.weight in table.columns else inside_log1p(relation.weight)
        self._takes_logarithm = inner is not None
        specs = {"weight": inner or relation.weight, "time": relation.time, "sign": relation.sign}
        self.values = {
            role: table.column(spec, role) for role, spec in specs.items() if spec is not None
        }
        for option in ("half_life", "since", "as_of"):
            if getattr(relation, option) is not None and "time" not in self.values:
                flag = option.replace("_", "-")
                raise InputError(
                    f"--{flag} needs the times of {table.name}. Name them with --time."
                )

    @cached_property
    def ends(self) -> tuple[End, End]:
        specs, unit = [self.relation.src, self.relation.dst], self.relation.time_unit
        derived = [
            read_end(self.table, spec, unit) if isinstance(spec, str) else None for spec in specs
        ]
        if all(derived):
            columns = ["", ""]
        else:
            given = (
                end.columns[0] if end else spec for end, spec in zip(derived, specs, strict=True)
            )
            columns = list(self.table.ends(*given))
        for role, column in self.values.items():
            if column in columns and not any(derived):
                raise InputError(
                    f"Column {column!r} of {self.table.name} is both --{role} and an end of the "
                    "links. Name the ends with --src and --dst."
                )
        plain = [column for end, column in zip(derived, columns, strict=True) if not end]
        src, dst = (
            end or End(self.table.ids(c, plain), (c,))
            for end, c in zip(derived, columns, strict=True)
        )
        return src, dst

    @cached_property
    def time_scale(self) -> TimeScale | None:
        column = self.values.get("time")
        return self.table.time_scale(column, self.relation.time_unit) if column else None

    @cached_property
    def schema(self) -> RelationSchema:
        relation, scale, (src, dst) = self.relation, self.time_scale, self.ends
        src_type = relation.src_type or src.default_type or "node"
        dst_type = relation.dst_type or dst.default_type or src_type
        directed = (relation.directed or "sign" in self.values) and src_type == dst_type
        if self.table.symmetric and src_type != dst_type:
            raise InputError(
                f"{self.table.name} declares itself symmetric, so its rows and columns are the "
                "same nodes. Give --src-type and --dst-type one type."
            )
        return RelationSchema(
            self.name,
            src_type,
            dst_type,
            directed,
            weighted="weight" in self.values or relation.half_life is not None,
            timed="time" in self.values,
            signed="sign" in self.values,
            anchor=relation.anchor,
            restates=relation.restates,
            half_life=scale.duration(relation.half_life)
            if scale and relation.half_life is not None
            else None,
            now=scale.moment(relation.as_of) if scale and relation.as_of is not None else None,
        )

    @property
    def id_types(self) -> list[tuple[str, T.DataType | None]]:
        """Each end's node type and Spark type, which text files and derived ends leave open."""
        node_types = self.schema.src_type, self.schema.dst_type
        return [
            (
                kind,
                None
                if self.table.from_text or end.default_type
                else self.table.type_of(end.columns[0]),
            )
            for kind, end in zip(node_types, self.ends, strict=True)
        ]

    @property
    def notes(self) -> list[str]:
        used = [column for end in self.ends for column in end.columns]
        roles = {"src": self.ends[0].columns, "dst": self.ends[1].columns}
        roles |= {role: (column,) for role, column in self.values.items()}
        if self._takes_logarithm:
            roles["weight"] = (f"log1p({self.values['weight']})",)
        parts = [f"{role} = {', '.join(columns)}" for role, columns in roles.items()]
        unused = [c for c in self.table.columns if c not in (*used, *self.values.values())]
        if self.time_scale:
            parts.append(f"times in {self.time_scale.unit}")
        if unused:
            parts.append(f"unused: {', '.join(unused)}")
        return [*self.table.notes, f"Columns: {'; '.join(parts)}", *self._doubt_of_one_type()]

    def _doubt_of_one_type(self) -> list[str]:
        src, dst = (end.columns[0] for end in self.ends)
        is_typed = self.relation.src_type or self.schema.bipartite
        if is_typed or not (kinds := unlike_kinds(src, dst)):
            return []
        return [
            f"Took {src} and {dst} for one kind of node, so equal ids are one node and either may "
            f"be suggested. For two kinds, add --src-type {kinds[0]} --dst-type {kinds[1]}"
        ]

    def reading(self, targets: "list[RelationReader]") -> Reading:
        fields = {"src": self.ends[0].ids, "dst": self.ends[1].ids, **self._value_fields()}
        end_types = {"src": self.schema.src_type, "dst": self.schema.dst_type}
        rows = self._rows()
        for number, target in enumerate(filter(self._shares_rows_with, targets)):
            kinds, is_link = (target.schema.src_type, target.schema.dst_type), F.lit(True)
            if target.relation.where not in (None, "", self.relation.where):
                mark = f"{ADDED}target_{number}"
                rows, is_link = rows.marking(str(target.relation.where), mark), F.col(mark)
            for role, end, kind in zip(("src", "dst"), target.ends, kinds, strict=True):
                name = f"origin:{target.name}:{role}"
                fields[name] = plain_field(
                    F.when(is_link, end.ids.value)
                )  # it reports its own faults
                end_types[name] = kind
        narrowed = self.relation.where, self.relation.since, self.relation.as_of
        remedy = (
            "None meets --where, --since and --as-of: loosen them."
            if any(each is not None for each in narrowed)
            else "Check the step that writes it."
        )
        empty = f"{self.table.name} has no rows to make links from. {remedy}"
        when_empty = None if self.relation.anchor else empty
        selection, mirrored = rows.select(**fields), self.table.symmetric and self.schema.directed
        return Reading(
            self.name,
            selection,
            end_types,
            self.table.from_text,
            self.table.sizes,
            when_empty,
            mirrored=mirrored,
        )

    def _rows(self) -> Table:
        relation, table = self.relation, self.table
        if relation.where:
            table = table.where(relation.where)
        if "time" in self.values:
            table = table.between(
                self.values["time"], relation.since, relation.as_of, relation.time_unit
            )
        for end in self.ends:
            if end.default_type or (self._optional_dst and end is self.ends[1]):
                for column in end.columns:
                    table = table.filter(has_value(column))
        return table

    def _value_fields(self) -> dict[str, Field]:
        table, values, fields = self.table, self.values, {}
        if "weight" in values:
            weights = fields["weight"] = table.weights(values["weight"])
            if self._takes_logarithm:
                fields["weight"] = replace(weights, value=F.log1p(weights.value))
        if "time" in values:
            fields["time"] = table.times(values["time"], self.relation.time_unit)
        if "sign" in values:
            rating = table.numbers(values["sign"]).value
            fields["sign"] = replace(table.signs(values["sign"]), value=rating)
            if "time" not in values:  # the latest of repeated rows is then the last in the table
                fields["order"] = plain_field(F.monotonically_increasing_id())
        return fields

    def _shares_rows_with(self, target: "RelationReader") -> bool:
        same_rows = target.table is self.table and target is not self
        return same_rows and not any(end.several for end in target.ends)


def node_reading(node_type: str, table: Table) -> Reading:
    """The id comes first, then the attributes."""
    id_column = table.id_column()
    fields = {"id": table.ids(id_column)}
    for column in table.columns:
        kind = table.type_of(column)
        if column in (id_column, "faulty") or "map<" in kind.simpleString():
            continue
        value = quoted(column)
        if kind.simpleString() == "vector":
            from pyspark.ml.functions import vector_to_array  # slow to import, and rarely needed

            value = vector_to_array(value)
        fields[column] = plain_field(value, column)
    when_empty = f"{table.name} lists no nodes. Check the step that writes it."
    selection = table.select(**fields)
    return Reading(
        f"nodes:{node_type}",
        selection,
        {"id": node_type},
        table.from_text,
        table.sizes,
        when_empty,
        node_type,
    )
