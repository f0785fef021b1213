"""The keywords that say whom a ranking is for, and what it may suggest."""

from typing import TypedDict

from lp_spark.api.graph import Graph
from lp_spark.api.tables import as_table, id_list, pair_ends
from lp_spark.engine.engine import Engine
from lp_spark.engine.side_tables import EXCLUDE, SOURCES, TARGETS
from lp_spark.errors import InputError
from lp_spark.graph.relation import TableLike


class CommonOptions(TypedDict, total=False):
    targets: TableLike | None
    """The ids that may be suggested."""
    exclude: TableLike | None
    """Pairs never to suggest, either way round."""
    within: str | None
    """A column of the node table in which both ends must agree."""
    explain: bool
    predict_sign: str | None
    """With "negative", a signed model ranks distrust."""
    max_degree: int | None
    max_work: float | None
    seed: int
    target: str | None
    """The relation to predict, if not the graph's first target."""


class RankingOptions(CommonOptions, total=False):
    sources: TableLike | None
    """The ids to predict for."""


def with_side_tables(graph: Graph, engine: Engine, options: RankingOptions) -> Engine:
    target = engine.schema.target
    lists = (
        (SOURCES, options.get("sources"), target.src_type),
        (TARGETS, options.get("targets"), target.dst_type),
    )
    for role, given, node_type in lists:
        if given is not None:
            engine = engine.with_table(role, id_list(engine, node_type, given, role))
    if (exclude := options.get("exclude")) is not None:
        table = as_table(exclude, "exclusions")
        ends = pair_ends(
            engine, table, () if engine.schema.compared else graph.end_columns(target.name)
        )
        engine = engine.with_table(EXCLUDE, table.select(**ends).checked())
    return engine


def within_column(graph: Graph, engine: Engine, within: str | None) -> str | None:
    """The column of the node tables that `within` names. Both ends' types must have it."""
    if not within:
        return None
    for node_type in (engine.schema.target.src_type, engine.schema.target.dst_type):
        if node_type not in graph.node_tables:
            raise InputError(
                f"--within needs a table of the {node_type} nodes. Give it with --nodes."
            )
        column = graph.node_tables[node_type].column(within, "within")
    return column
