"""Rankings: of new links, and of nodes that are alike."""

from dataclasses import replace
from typing import Unpack

from pyspark.sql import DataFrame

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.api.scope import CommonOptions, RankingOptions, with_side_tables, within_column
from lp_spark.engine import planner
from lp_spark.engine.jobs import ranking as ranking_jobs
from lp_spark.engine.results.columns import Ranking
from lp_spark.errors import InputError, unknown
from lp_spark.graph.relation import TableLike
from lp_spark.measures.parameters import require_choice, require_range
from lp_spark.measures.parser import MeasureLike


def top_k(
    graph: Graph,
    measure: MeasureLike | None = None,
    k: int = 10,
    sources: TableLike | None = None,
    *,
    fill: str | None = None,
    ordered: bool = False,
    **options: Unpack[CommonOptions],
) -> DataFrame:
    """Each source's k likeliest new links, as `src, dst, score, rank`.

    `ordered` sorts the rows by `src` and `rank`, in one partition.
    """
    k = planner.within("k", k, planner.MOST_PER_SOURCE, "For the best pairs overall, use top_n.")
    if fill is not None:
        require_choice("a ranking", "fill", fill, ["popular"])
    ranking = Ranking(k, fill is not None)
    return _rank(graph, measure, ranking, RankingOptions(**options, sources=sources), ordered)


def top_n(
    graph: Graph,
    measure: MeasureLike | None = None,
    n: int = 1000,
    **options: Unpack[RankingOptions],
) -> DataFrame:
    """The n likeliest new links of the whole graph, as `src, dst, score, rank`."""
    n = planner.within("n", n, planner.MOST_OVERALL, "For more pairs, use top_k.")
    return _rank(graph, measure, Ranking(overall=n), options)


def similar(
    graph: Graph,
    of: str | None = None,
    k: int = 10,
    measure: MeasureLike | None = None,
    sources: TableLike | None = None,
    *,
    ordered: bool = False,
    **options: Unpack[CommonOptions],
) -> DataFrame:
    """For each node of the type `of`, the k most like it, as `src, dst, score, rank`.

    `of` is one of the target's types, by default its `dst` type. Linked nodes are listed too.
    """
    k = planner.within("k", k, planner.MOST_PER_SOURCE)
    if options.get("explain"):
        raise InputError(
            "similar gives no reasons, since they would name users. Leave explain out."
        )
    target = graph.schema.relation(options.get("target"))
    types = {target.src_type, target.dst_type}
    if (of := of or target.dst_type) not in types:
        raise unknown(f"node type of the relation {target.name!r} called", of, types)
    return _rank(
        graph, measure, Ranking(k), RankingOptions(**options, sources=sources), ordered, of
    )


def _rank(
    graph: Graph,
    measure: MeasureLike | None,
    ranking: Ranking,
    options: RankingOptions,
    ordered: bool = False,
    compared: str | None = None,
) -> DataFrame:
    for option in options.keys() - RankingOptions.__annotations__.keys():
        raise TypeError(f"{option!r} is not a keyword of a ranking.")
    (chosen,) = checked_measures(
        graph, measure, options.get("target"), options.get("predict_sign"), compared
    )
    if (max_work := options.get("max_work")) is not None:
        require_range("a job", "max_work", max_work, 1, float("inf"))
    engine = graph.engine_for(
        options.get("seed", 0), options.get("max_degree"), options.get("target")
    )
    engine = engine.comparing(compared) if compared else engine
    within = within_column(graph, engine, options.get("within"))
    engine = with_side_tables(graph, engine, options)
    ranking = replace(ranking, within=within, explain=bool(options.get("explain")))
    return ranking_jobs.rank(engine, chosen, ranking, max_work, ordered)
