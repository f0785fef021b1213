"""Scoring given pairs."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.api.tables import as_table, pair_ends
from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs import pairs as pair_jobs
from lp_spark.engine.jobs.routes import prepared
from lp_spark.errors import InputError
from lp_spark.graph.relation import TableLike
from lp_spark.io import Field, Table, quoted
from lp_spark.measures.base import Measure
from lp_spark.measures.parameters import require_range
from lp_spark.measures.parser import MeasureLike


def score_pairs(
    graph: Graph,
    pairs: TableLike,
    measures: MeasureLike | Sequence[MeasureLike] | None = None,
    *,
    threshold: float | str | None = None,
    ordered: bool = False,
    explain: bool = False,
    predict_sign: str | None = None,
    max_degree: int | None = None,
    seed: int = 0,
    target: str | None = None,
) -> DataFrame:
    """Every row and column of `pairs`, with one column of scores per measure.

    `threshold` adds `predicted`: 1 where the one measure reaches it. "auto" is a model's own.
    `ordered` keeps the order of the rows, in one partition. A node paired with itself scores null.
    `explain` adds `because` and `reasons`, for the first measure.
    """
    chosen = checked_measures(graph, measures, target, predict_sign)
    table = as_table(pairs, "pairs")
    added = [measure.label for measure in chosen] + ["predicted"] * (threshold is not None)
    why = ["because", "reasons"] * bool(explain)
    _require_new_columns(added + why, table.columns, table.name)
    if threshold is not None and len(chosen) > 1:
        raise InputError("--threshold cuts one measure's scores. Give only one --measure.")
    engine = graph.engine_for(seed, max_degree, target)
    rows, columns = carried_pairs(graph, engine, table)
    ready = prepared(engine, chosen)
    cut = None if threshold is None else _threshold(threshold, ready[0])
    scored = pair_jobs.score_pairs(engine, rows, ready, ordered, explain)
    columns += [F.col(f"score_{at}").alias(each.label) for at, each in enumerate(chosen)]
    if cut is not None:
        columns.append(F.when(quoted("score_0") >= cut, 1).otherwise(0).alias("predicted"))
    return scored.select(*columns, *why)


def carried_pairs(graph: Graph, engine: Engine, table: Table) -> tuple[DataFrame, list[Column]]:
    """The rows with checked `src` and `dst`, and what gives the table's own columns back."""
    ends = pair_ends(engine, table, graph.end_columns(engine.schema.target.name))
    standing_in = _ends_standing_in(engine, table, ends)
    carried = {name: f"column_{at}" for at, name in enumerate(table.columns)}
    kept = {alias: table.raw(name) for name, alias in carried.items() if name not in standing_in}
    columns = [standing_in.get(name, F.col(alias)).alias(name) for name, alias in carried.items()]
    return table.select(**ends, **kept).checked(), columns


def _ends_standing_in(engine: Engine, table: Table, ends: Mapping[str, Field]) -> dict[str, Column]:
    """The table's columns that `src` and `dst` can give back, so that they travel only once."""
    target, found = engine.schema.target, {}
    for role, node_type in (("src", target.src_type), ("dst", target.dst_type)):
        name = str(ends[role].column)
        kind = table.type_of(name)
        if table.from_text:  # a text file has no types, so its ids come back as the graph's
            found[name] = F.col(role)
        elif (
            isinstance(kind, T.IntegralType) or kind == engine.id_types[node_type] == T.StringType()
        ):
            found[name] = F.col(role).cast(kind)
    return found


def _require_new_columns(added: list[str], present: list[str], table: str) -> None:
    taken = [name.lower() for name in present]
    for name in added:
        if name.lower() in taken:
            raise InputError(
                f"The result would have two columns named {name!r}. Rename the one in {table}, "
                "or the measure, as in katz(beta=0.01, name='short')."
            )
        taken.append(name.lower())


def _threshold(given: float | str, measure: Measure) -> float:
    cut = getattr(measure, "threshold", None) if given == "auto" else given
    if cut is None:
        raise InputError(f"Only a model has its own threshold. Give {measure.kind} a number.")
    require_range("scored pairs", "threshold", cut, -float("inf"), float("inf"))
    return float(cut)
