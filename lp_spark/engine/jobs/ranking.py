"""Rankings: the best k of each source, and the best n of the whole graph."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from lp_spark.engine import parcels
from lp_spark.engine.jobs import filling
from lp_spark.engine.jobs.checking import CHECKING_TASKS, Check
from lp_spark.engine.jobs.planning import RankingPlan
from lp_spark.engine.jobs.scope import mask_in, sources_in
from lp_spark.engine.join import Engine, Task
from lp_spark.engine.run_log import has_summary, with_counters
from lp_spark.graph.view import GraphView
from lp_spark.kernels.compiled import Floats, Indices
from lp_spark.kernels.masks import Mask
from lp_spark.kernels.top_k import rounded
from lp_spark.measures.base import Measure
from lp_spark.measures.scorers.base import Scorer, in_blocks

FIRST_BLOCK = 64
_NARROW_BITS: dict[type, int] = {
    T.ByteType: 7,
    T.ShortType: 15,
    T.IntegerType: 31,
    T.FloatType: 24,
    T.DoubleType: 53,
}


@dataclass(frozen=True)
class Ranking:
    within: str | None = None
    fill: bool = False
    explainer: Measure | None = None
    """Adds `because`, and writes it for scorers that cannot."""


class _Pairs(NamedTuple):
    src: Indices
    dst: Indices
    score: Floats

    @staticmethod
    def best(groups: "list[_Pairs]", count: int) -> "_Pairs":
        src, dst, score = (np.concatenate(column) for column in zip(*groups, strict=True))
        order = np.lexsort((dst, src, -rounded(score)))[:count]
        return _Pairs(src[order], dst[order], score[order])


def top_k(plan: RankingPlan, k: int, ranking: Ranking, ordered: bool = False) -> DataFrame:
    wanted, check = plan.forecast.sources + plan.forecast.unknown, _check_for(plan)
    # A wave of a walk starts the tasks anew, so they are told by their sources which to check.
    checked = min(CHECKING_TASKS, plan.tasks)

    def rank(scorer: Scorer, batches: Iterable[Indices]) -> Iterator[pa.RecordBatch]:
        view = scorer.view
        mask, firsts = mask_in(view, ranking.within), sources_in(view)[:checked]
        for found in (each for sources in batches for each in scorer.each_top(sources, k, mask)):
            pairs = _Pairs(found.src, found.dst, found.score)
            columns = _rows(scorer, mask, ranking, pairs, found.rank)
            if check and found.sources[0] in firsts:
                columns |= check.of_ranking(scorer, found, k, mask)
            yield batch(columns)
            if ranking.fill:
                yield batch(_filled(scorer, ranking, *filling.top_up(view, found, k, mask)))
            if ranking.fill and found.sources[0] == firsts[0]:  # once, among all tasks
                yield batch(_filled(scorer, ranking, *filling.for_unknown_sources(view, k, mask)))

    def batch(columns: dict[str, pa.Array]) -> pa.RecordBatch:
        unchecked = check.of_no_row(len(columns["src"])) if check else {}
        return record_batch(
            columns | {name: columns.get(name, unchecked[name]) for name in unchecked}
        )

    def describe(totals: dict[str, Any]) -> Iterator[str]:
        rows, served, full = totals["rows"], totals["served"], totals["full"]
        filled = totals.get("filled")
        topped_up = f", {filled:,} of them filled in with popular nodes" if filled else ""
        short = f" {served - full:,} have fewer than {k}." if full < served else ""
        yield (
            f"{rows:,} suggestions for {served:,} sources{topped_up}; "
            f"{wanted - served:,} sources got none.{short}"
        )

    frame = plan.frame(rank, _schema(plan.engine, ranking, check))
    frame = _typed(plan.engine, frame, plan.forecast.unknown_range if ranking.fill else ())
    if ordered:
        frame = frame.repartition(1).sortWithinPartitions("src", "rank")
    totals = {
        "served": F.count_if(F.col("rank") == 1),
        "full": F.count_if(F.col("rank") == k),
        **({"filled": F.count_if("filled")} if ranking.fill else {}),
    }
    return _counted(plan.engine, frame, check, describe, totals)


def top_n(plan: RankingPlan, n: int, ranking: Ranking) -> DataFrame:
    scorers, check = plan.scorers, _check_for(plan)

    def search(scorer: Scorer, batches: Iterable[Indices]) -> Iterator[pa.RecordBatch]:
        mask = mask_in(scorer.view, ranking.within)
        for sources in batches:
            yield from parcels.pack("best", best_directed(scorer, sources, n, mask))

    def merge(task: Task) -> Iterator[pa.RecordBatch]:
        (scorer,), mask = scorers(task), mask_in(task.view, ranking.within)
        best = best_overall(task.view, task.inbox["best"], n)
        rank = np.arange(1, len(best.src) + 1, dtype=np.int32)
        checks = check.of_pairs(scorer, *best) if check else {}
        yield record_batch(_rows(scorer, mask, ranking, best, rank) | checks)

    engine = plan.engine.with_parcels("best", plan.frame(search))
    frame = _typed(engine, engine.frame(merge, _schema(engine, ranking, check), tasks=1))
    return _counted(
        engine, frame, check, lambda totals: [f"The best {totals['rows']:,} pairs."], {}
    )


def _check_for(plan: RankingPlan) -> Check | None:
    (measure,) = plan.scorers.measures
    return Check(measure.column) if measure.has_fit and has_summary() else None


def _counted(
    engine: Engine,
    frame: DataFrame,
    check: Check | None,
    describe: Callable[[dict[str, Any]], Iterable[str]],
    totals: dict[str, Column],
) -> DataFrame:
    def lines(found: dict[str, Any]) -> list[str]:
        return [*describe(found), *(check.describe(found) if check else [])]

    totals = {"rows": F.count("*"), **totals, **(check.totals if check else {})}
    counted = with_counters(frame, engine.storage, lines, totals)
    return counted.drop(*(field.name for field in check.fields)) if check else counted


def best_directed(scorer: Scorer, sources: Indices, n: int, mask: Mask) -> _Pairs:
    """Enough of these sources' best pairs for `best_overall` to find the best n among."""
    count = 2 * n if scorer.view.target.symmetric else n
    best, floor = _Pairs(sources[:0], sources[:0], np.empty(0)), -np.inf
    # Small blocks first: once there is a floor, later sources keep next to nothing.
    for run in np.split(sources, FIRST_BLOCK * 4 ** np.arange(8)):
        for block in in_blocks(run, scorer.top_sizes(run, count)):
            found = scorer.top(block, count, mask, floor)
            if len(found.dst):
                best = _Pairs.best([best, _Pairs(found.src, found.dst, found.score)], count)
            if len(best.src) == count:
                floor = float(rounded(best.score)[-1])
    return best


def best_overall(view: GraphView, found: list[_Pairs], n: int) -> _Pairs:
    """The best n pairs, each once, from every task's `best_directed`."""
    src, dst, score = _Pairs.best(found, 2 * n)
    if view.target.symmetric:
        unordered = np.minimum(src, dst).astype(np.int64) << 32 | np.maximum(src, dst)
        first = np.sort(np.unique(unordered, return_index=True)[1])
        src, dst, score = src[first], dst[first], score[first]
    return _Pairs(src[:n], dst[:n], np.minimum.accumulate(score[:n]))


def _rows(
    scorer: Scorer, mask: Mask, ranking: Ranking, pairs: _Pairs, rank: Indices
) -> dict[str, pa.Array]:
    view, (src, dst, score) = scorer.view, pairs
    columns = {
        "src": view.nodes.ids(view.target.src_type, src),
        "dst": view.nodes.ids(view.target.dst_type, dst),
        "score": pa.array(score),
        "rank": pa.array(rank),
    }
    if explainer := ranking.explainer:
        because = scorer.explain(src, dst, mask)
        if because is None:
            because = view.remember(explainer, lambda: explainer.scorer(view)).explain(
                src, dst, mask
            )
        columns["because"] = because
    if ranking.fill:
        columns["filled"] = pa.repeat(False, len(src))
    return columns


def _filled(
    scorer: Scorer, ranking: Ranking, src: pa.Array, dst: Indices, rank: Indices
) -> dict[str, pa.Array]:
    view = scorer.view
    columns = {
        "src": src,
        "dst": view.nodes.ids(view.target.dst_type, dst),
        "score": pa.array(np.full(len(dst), scorer.absent), from_pandas=True),
        "rank": pa.array(rank),
    }
    if ranking.explainer:
        columns["because"] = pa.repeat("", len(dst))
    return {**columns, "filled": pa.repeat(True, len(dst))}


def record_batch(columns: dict[str, pa.Array]) -> pa.RecordBatch:
    """With text in the one Arrow type that Spark reads as a string."""
    return pa.RecordBatch.from_pydict(
        {
            name: each.cast(pa.string()) if pa.types.is_large_string(each.type) else each
            for name, each in columns.items()
        }
    )


def _schema(engine: Engine, ranking: Ranking, check: Check | None) -> str:
    src, dst = (
        "string" if isinstance(kind, T.StringType) else "long" for kind in _id_types(engine)
    )
    extras = ", because string" * bool(ranking.explainer) + ", filled boolean" * ranking.fill
    extras += (
        "".join(f", {each.name} {each.dataType.typeName()}" for each in check.fields)
        if check
        else ""
    )
    return f"src {src}, dst {dst}, score double, rank int{extras}"


def _typed(engine: Engine, frame: DataFrame, other_sources: tuple = ()) -> DataFrame:
    """With the graph's types of ids. `src` stays a long if `other_sources` would not fit."""
    src, dst = _id_types(engine)
    digits = src.precision - src.scale if isinstance(src, T.DecimalType) else 0
    if bits := _NARROW_BITS.get(type(src), int(digits * 3.32)):
        fits = all(-(2**bits) <= (each or 0) < 2**bits for each in other_sources)
        src = src if fits else T.LongType()
    return frame.withColumns({"src": F.col("src").cast(src), "dst": F.col("dst").cast(dst)})


def _id_types(engine: Engine) -> tuple[T.DataType, T.DataType]:
    target = engine.schema.target
    return engine.id_types[target.src_type], engine.id_types[target.dst_type]
