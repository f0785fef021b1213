"""The graph that every function takes."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

from pyspark.sql import types as T

from lp_spark.api.opening import Description, Tables
from lp_spark.api.summary import cleaning_notes
from lp_spark.api.tables import pair_ends
from lp_spark.engine import planner
from lp_spark.engine.budget import Budget
from lp_spark.engine.build.shards import build_shards, read_chunks
from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note
from lp_spark.engine.session import cores_of, default_budget
from lp_spark.engine.storage import Storage
from lp_spark.engine.transport.router import Router
from lp_spark.errors import InputError
from lp_spark.graph.reading import RelationReader, node_reading
from lp_spark.graph.relation import Relation, TableLike
from lp_spark.io import Input, Table
from lp_spark.model.features.plan import PAIR_TABLE

ONLY_RELATION = "link"


class Graph:
    """Typed nodes and named relations. It is built on first use, and cached until `close`.

    `nodes` is a table of the target's source type, or one table per type. Each of `attributes`
    (a column of those tables, or one derived from them) becomes a relation to its values.
    `pair_features` is a table of pairs whose other columns a model may use. `restates` says of
    the attributes and pair features what it says of a `Relation`.

    `task_memory`, such as "512m", is the most that one task may hold. The graph gets the fewest
    shards that fit it, or `shards` if that is more.
    """

    def __init__(
        self,
        relations: Mapping[str, Relation],
        target: str | Sequence[str] | None = None,
        *,
        nodes: TableLike | Mapping[str, TableLike] | None = None,
        attributes: Sequence[str] = (),
        pair_features: TableLike | None = None,
        task_memory: str | int | None = None,
        shards: int | None = None,
        scratch: str | PathLike[str] | None = None,
        restates: bool | None = None,
    ) -> None:
        if target is None and len(relations) != 1:
            raise InputError(f"Say which relation to predict with target: {', '.join(relations)}.")
        targets = (target,) if isinstance(target, str) else tuple(target or relations)
        described = Description(
            dict(relations), targets, nodes, attributes, pair_features, restates
        )
        self._description = described
        self.schema = self._tables.schema
        self._shards = (
            1 if shards is None else planner.within("shards", shards, planner.MOST_SHARDS)
        )
        self._budget = None if task_memory is None else Budget.of(task_memory)
        self._storage = Storage(None if scratch is None else str(scratch))

    @classmethod
    def from_edges(
        cls,
        edges: TableLike,
        src: str | int | None = None,
        dst: str | int | None = None,
        *,
        nodes: TableLike | Mapping[str, TableLike] | None = None,
        attributes: Sequence[str] = (),
        pair_features: TableLike | None = None,
        task_memory: str | int | None = None,
        shards: int | None = None,
        scratch: str | PathLike[str] | None = None,
        restates: bool | None = None,
        **columns: Any,
    ) -> "Graph":
        """A graph of one relation. It takes every keyword of `Relation`, such as `directed`."""
        relations = {ONLY_RELATION: Relation(edges, src, dst, **columns)}
        return cls(
            relations,
            nodes=nodes,
            attributes=attributes,
            pair_features=pair_features,
            task_memory=task_memory,
            shards=shards,
            scratch=scratch,
            restates=restates,
        )

    @classmethod
    def from_graphframe(cls, graphframe: Any, **options: Any) -> "Graph":
        """Its vertices are the node table. Pass `directed=True` to keep its edges' direction."""
        return cls.from_edges(graphframe.edges, "src", "dst", nodes=graphframe.vertices, **options)

    @property
    def readers(self) -> dict[str, RelationReader]:
        return self._tables.readers

    @property
    def node_tables(self) -> dict[str, Table]:
        return self._tables.nodes

    @property
    def has_pair_features(self) -> bool:
        return self._tables.pair_features is not None

    @property
    def inputs(self) -> list[Input]:
        """What it reads, which no output may replace."""
        return self._description.inputs

    @cached_property
    def _tables(self) -> Tables:
        return self._description.open()

    @cached_property
    def engine(self) -> Engine:
        if self._tables.have_changed:
            del self._tables
        self.schema = self._tables.schema
        targets = [self.readers[name] for name in self.schema.targets]
        readings = [reader.reading(targets) for reader in self.readers.values()]
        readings += [node_reading(*listed) for listed in self.node_tables.items()]
        spark = targets[0].table.frame.sparkSession
        router = Router(
            spark, self._storage, self._budget or default_budget(spark), cores_of(spark)
        )
        try:
            built = build_shards(router, self.schema, read_chunks(router, readings), self._shards)
            note(*cleaning_notes(self.readers, built.statistics, router.budget))
        except BaseException:
            self._storage.close()
            raise
        id_types = {each: self._id_type(each, each in built.textual) for each in self.schema.types}
        return Engine(self.schema, built, id_types, router, self.inputs)

    def engine_for(
        self, seed: int = 0, max_degree: int | None = None, target: str | None = None
    ) -> Engine:
        """The engine for one call of a public function."""
        engine = self.engine.with_options(seed, max_degree)
        self._storage.begin_call()
        engine = engine if target is None else engine.targeting(target)
        if (
            table := self._tables.pair_features
        ) is None or engine.schema.target != self.schema.target:
            return engine
        ends = pair_ends(engine, table, self.end_columns(self.schema.target.name))
        taken = {*ends, *(end.column for end in ends.values())}
        values = {name: table.raw(name) for name in table.columns if name not in taken}
        return engine.with_table(PAIR_TABLE, table.select(**ends, **values).checked())

    def end_columns(self, relation: str) -> tuple[str, ...]:
        """What a relation's table calls its two ends."""
        return tuple(end.columns[0] for end in self.readers[relation].ends)

    def close(self) -> None:
        """Free all that is cached. Using the graph again reads its inputs as they then are."""
        self._storage.close()
        for cached in ("engine", "_tables"):
            vars(self).pop(cached, None)

    def __enter__(self) -> "Graph":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Graph({'; '.join(map(str, self.schema.relations.values()))})"

    def _id_type(self, node_type: str, textual: bool) -> T.DataType:
        given = {
            kind for each in self.readers.values() for of, kind in each.id_types if of == node_type
        }
        if textual:
            return T.StringType()
        return (given.pop() if len(given) == 1 else None) or T.LongType()
