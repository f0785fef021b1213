"""The rows of a ranking and of scored pairs, as tasks write them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from lp_spark.engine.results import explaining
from lp_spark.engine.results.checking import Check
from lp_spark.graph.schema import RelationSchema
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.measures.reasons import Reason

PAIR_FLAGS = ("unknown", "self_pairs")


class Forecast(NamedTuple):
    sources: int = 0
    work: float = 0
    unknown: int = 0
    """Listed sources that are not in the graph."""
    unknown_range: tuple = ()
    """The lowest and the highest id among them."""


@dataclass(frozen=True)
class Ranking:
    """The best `k` of each source, topped up with `fill`; or else the best `overall`."""

    k: int = 10
    fill: bool = False
    overall: int = 0
    within: str | None = None
    explain: bool = False
    reasons: tuple[Reason, ...] = ()
    """Without any to seek, the scorer itself explains, and there is no column `reasons`."""
    check: Check | None = None

    def schema(self, src: str, dst: str) -> str:
        checks = self.check.fields if self.check else []
        return (
            f"src {src}, dst {dst}, score double, rank int"
            + "".join(f", {each.name} {each.dataType.simpleString()}" for each in self._why)
            + ", filled boolean" * self.fill
            + "".join(f", {each.name} {each.dataType.typeName()}" for each in checks)
        )

    def rows(
        self,
        src: pa.Array,
        dst: pa.Array,
        score: Floats,
        rank: Indices,
        why: Mapping[str, pa.Array] | None = None,
        checks: Mapping[str, pa.Array] | None = None,
        filled: bool = False,
    ) -> pa.RecordBatch:
        columns = {
            "src": src,
            "dst": dst,
            "score": pa.array(score, from_pandas=filled),
            "rank": pa.array(rank),
        }
        if self.explain:
            why = why or explaining.no_explanations(len(src))
            columns |= {each.name: why[each.name] for each in self._why}
        if self.fill:
            columns["filled"] = pa.repeat(filled, len(src))
        if self.check:
            columns |= checks or self.check.of_no_row(len(src))
        return record_batch(columns)

    @property
    def _why(self) -> list[T.StructField]:
        return explaining.FIELDS[: self.explain + bool(self.reasons)]


class PairColumns(NamedTuple):
    """What scoring adds to a table of pairs. A measure that is checked has a `Check`."""

    checks: Sequence[Check | None]
    bipartite: bool
    reasons: tuple[Reason, ...] = ()

    @property
    def fields(self) -> list[T.StructField]:
        added = [T.StructField(name, T.BooleanType()) for name in PAIR_FLAGS]
        for at, check in enumerate(self.checks):
            added += [
                T.StructField(f"score_{at}", T.DoubleType()),
                *(check.fields if check else []),
            ]
        return added + explaining.FIELDS * bool(self.reasons)

    def self_pairs(self, table: pa.Table) -> Flags:
        if self.bipartite:
            return np.zeros(len(table), np.bool_)
        return np.asarray(pc.equal(table["src"], table["dst"]), np.bool_)

    def added_to(
        self,
        table: pa.Table,
        unknown: Flags,
        scored: Sequence[tuple[Floats, Mapping | None]],
        why: Mapping[str, pa.Array],
    ) -> pa.Table:
        """`scored` has each measure's scores, and the columns of its check if any row has one."""
        is_self = self.self_pairs(table)
        columns = [pa.array(unknown), pa.array(is_self)]
        for check, (scores, checked) in zip(self.checks, scored, strict=True):
            columns.append(pa.array(np.where(is_self, np.nan, scores), from_pandas=True))
            columns += (checked or check.of_no_row(len(table))).values() if check else []
        for field, column in zip(self.fields, [*columns, *why.values()], strict=True):
            table = table.append_column(field.name, column)
        return table


def id_column_types(id_types: Mapping[str, T.DataType], target: RelationSchema) -> list[str]:
    """How tasks write the ids of `src` and `dst`."""
    kinds = id_types[target.src_type], id_types[target.dst_type]
    return ["string" if isinstance(each, T.StringType) else "long" for each in kinds]


def component_rows(
    node_type: str, ids: pa.Array, numbers: Offsets, sizes: Offsets
) -> pa.RecordBatch:
    columns = {"type": pa.repeat(node_type, len(ids)), "id": ids}
    return record_batch({**columns, "component": pa.array(numbers), "size": pa.array(sizes)})


def record_batch(columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
    """With text in the one Arrow type that Spark reads as a string."""
    return pa.RecordBatch.from_pydict(
        {
            name: each.cast(pa.string()) if pa.types.is_large_string(each.type) else each
            for name, each in columns.items()
        }
    )
