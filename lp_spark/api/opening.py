"""Opening the tables of a graph. No row is read yet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

from lp_spark.api.tables import as_table, inputs_among
from lp_spark.engine.session import spark_session
from lp_spark.errors import InputError, unknown
from lp_spark.graph.derived import inside_log1p
from lp_spark.graph.reading import RelationReader
from lp_spark.graph.relation import Relation, TableLike
from lp_spark.graph.schema import Schema
from lp_spark.io import Input, Table, TextOptions, canonical, changed_file


class Tables(NamedTuple):
    schema: Schema
    readers: dict[str, RelationReader]
    nodes: dict[str, Table]
    pair_features: Table | None

    @property
    def have_changed(self) -> bool:
        tables = [*(each.table for each in self.readers.values()), *self.nodes.values()]
        return any(changed_file(each.sizes) for each in [*tables, self.pair_features] if each)


class Description(NamedTuple):
    """A graph as the user gave it."""

    relations: Mapping[str, Relation]
    targets: tuple[str, ...]
    nodes: TableLike | Mapping[str, TableLike] | None
    attributes: Sequence[str]
    pair_features: TableLike | None
    restates: bool | None

    @property
    def inputs(self) -> list[Input]:
        nodes = self.nodes.values() if isinstance(self.nodes, Mapping) else [self.nodes]
        edges = (relation.edges for relation in self.relations.values())
        return inputs_among(*edges, *nodes, self.pair_features)

    def open(self) -> Tables:
        for said in (self.restates, *(each.restates for each in self.relations.values())):
            if not isinstance(said, bool | None):
                raise InputError(f"restates must be True or False, not {said!r}.")
        readers = _readers(self.relations)
        nodes = _node_tables(self.nodes, self._schema(readers))
        readers |= _attribute_readers(self.attributes, nodes, readers, self.restates)
        pairs = (
            None if self.pair_features is None else as_table(self.pair_features, "pair features")
        )
        return Tables(self._schema(readers), readers, nodes, pairs)

    def _schema(self, readers: Mapping[str, RelationReader]) -> Schema:
        relations = {name: each.schema for name, each in readers.items()}
        return Schema(relations, self.targets, self.restates)


def _readers(relations: Mapping[str, Relation]) -> dict[str, RelationReader]:
    """Relations of one table share it, which tells the graph that they share rows."""
    readers: dict[str, RelationReader] = {}
    for name, relation in relations.items():
        table = next((r.table for r in readers.values() if _same_table(r.relation, relation)), None)
        role = "edges" if len(relations) == 1 else f"{name} table"
        weight = inside_log1p(relation.weight) or relation.weight
        named = relation.src, relation.dst, weight, relation.time, relation.sign
        table = table or as_table(relation.edges, role, _text_options(relation), named)
        readers[name] = RelationReader(name, relation, table)
    return readers


def _same_table(one: Relation, other: Relation) -> bool:
    first, second = one.edges, other.edges
    if isinstance(first, str | PathLike) and isinstance(second, str | PathLike):
        spark = spark_session()
        is_read_alike = _text_options(one) == _text_options(other)
        return is_read_alike and canonical(spark, first) == canonical(spark, second)
    if first is not second and hasattr(first, "sameSemantics") and type(first) is type(second):
        return first.columns == second.columns and first.sameSemantics(second)  # type: ignore[union-attr,arg-type]
    return first is second


def _text_options(relation: Relation) -> TextOptions:
    return TextOptions(relation.header, relation.sep, relation.encoding)


def _node_tables(
    nodes: TableLike | Mapping[str, TableLike] | None, schema: Schema
) -> dict[str, Table]:
    if nodes is None:
        return {}
    by_type = nodes if isinstance(nodes, Mapping) else {schema.target.src_type: nodes}
    for node_type in by_type:
        if node_type not in schema.types:
            raise unknown("node type", node_type, schema.types)
    return {node_type: as_table(each, "nodes") for node_type, each in by_type.items()}


def _attribute_readers(
    attributes: Sequence[str],
    tables: Mapping[str, Table],
    taken: Mapping[str, RelationReader],
    restates: bool | None,
) -> dict[str, RelationReader]:
    """`city` becomes the relation `city`, and `words(bio)` the relation `bio`."""
    if attributes and not tables:
        raise InputError("Attributes are columns of a node table. Give one with --nodes.")
    readers: dict[str, RelationReader] = {}
    for spec in attributes:
        found, errors = {}, []
        for node_type, table in tables.items():
            reader = RelationReader("", Relation(table, table.id_column(), spec, node_type), table)
            try:
                found[node_type] = reader.relation, reader.ends[1]
            except InputError as error:
                errors.append(error)
        if not found:
            raise errors[0]
        for node_type, (relation, end) in found.items():
            column = "_".join(end.columns[0].split())
            name = column if len(found) == 1 and column not in taken else f"{node_type}_{column}"
            valued = replace(relation, dst_type=end.default_type or column, restates=restates)
            readers[name] = RelationReader(name, valued, tables[node_type], optional_dst=True)
    return readers
