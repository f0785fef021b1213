"""Comparing measures on held-out links."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lp_spark.alignment.aligner import Aligner
from lp_spark.alignment.anchors import anchor_relation
from lp_spark.alignment.scorer import LIKELY
from lp_spark.api.alignment import Network, as_one_graph
from lp_spark.api.given_pairs import GivenTable
from lp_spark.api.graph import Graph
from lp_spark.api.scope import RankingOptions, with_side_tables, within_column
from lp_spark.api.tables import as_table, inputs_among
from lp_spark.engine import planner
from lp_spark.engine.engine import Engine
from lp_spark.engine.progress import showing_progress
from lp_spark.errors import InputError
from lp_spark.evaluation import splits
from lp_spark.evaluation.candidates import ANY_DISTANCE
from lp_spark.evaluation.measures import NamedMeasure, measures_for
from lp_spark.evaluation.protocol import Settings
from lp_spark.evaluation.result import Evaluation
from lp_spark.evaluation.runner import compare
from lp_spark.graph.relation import Moment, Relation, TableLike
from lp_spark.measures.parameters import require_choice, require_range
from lp_spark.measures.parser import MeasureLike
from lp_spark.model.folds import SPLITS

CUTOFFS = (1, 5, 10, 20)
MOST_NEGATIVES = 5_000_000
MOST_HOPS = 100

_SHARE_OF_LINKS, _SHARE_OF_USERS, _SHARE_OF_ANCHORS = 0.1, 0.2, 0.2


class _Splitting(NamedTuple):
    """The options that say how to hold links out. Each is None if it was not given."""

    split: str | None
    cut: Moment | None
    test_share: float | None
    keep_links: int | None


def evaluate(
    graph: Graph,
    measures: MeasureLike | Sequence[MeasureLike] | None = None,
    *,
    split: str | None = None,
    cut: Moment | None = None,
    test_share: float | None = None,
    keep_links: int = 0,
    test: TableLike | None = None,
    k: int | Sequence[int] = CUTOFFS,
    core: int = 0,
    min_hops: int = ANY_DISTANCE,
    negatives: int | None = None,
    sample: int | None = None,
    sources: TableLike | None = None,
    targets: TableLike | None = None,
    exclude: TableLike | None = None,
    within: str | None = None,
    max_degree: int | None = None,
    max_work: float | None = None,
    seed: int = 0,
    target: str | None = None,
) -> Evaluation:
    """Hide some links, and see which measure finds them. "all" tries every one that applies.

    `split` is "time" (the default where there are times), "random" or "new-users". `test` gives
    the links to find instead, or with a `label` column the very pairs to score.
    """
    names = graph.schema.targets if target is None else (graph.schema.relation(target).name,)
    settings = Settings(
        cutoffs=_cutoffs(k),
        core=planner.within("core", core, planner.MOST_NODES) if core else 0,
        min_hops=planner.within("min_hops", min_hops, MOST_HOPS),
        negatives=_count("negatives", negatives, MOST_NEGATIVES),
        sample=_count("sample", sample, planner.MOST_NODES),
    )
    if max_work is not None:
        require_range("a job", "max_work", max_work, 1, float("inf"))
    table = _given(graph, names, test)
    splitting = _Splitting(split, cut, test_share, keep_links or None)
    if table is None:
        chosen = _split(graph, names, splitting)
    else:
        refuse_beside("--test", **splitting._asdict())
        chosen = splits.GivenPairs(names) if table.is_labelled else splits.GivenLinks(names)
    scope = RankingOptions(sources=sources, targets=targets, exclude=exclude)
    if isinstance(chosen, splits.GivenPairs) or graph.schema.relation(names[0]).signed:
        refuse_beside(
            "labelled pairs or signs, which are scored as they stand",
            core=core or None,
            min_hops=None if min_hops == ANY_DISTANCE else min_hops,
            negatives=negatives,
            within=within,
            **scope,
        )
    # Listed for all targets first, so that a fault in any is found before the first job.
    by_target = {
        name: measures_for(measures, graph.schema.targeting(name), chosen.name) for name in names
    }

    comparisons = []
    for name in names:
        engine = with_side_tables(graph, graph.engine_for(seed, max_degree, name), scope)
        engine = _with_test(engine, table)
        scoped = settings._replace(within=within_column(graph, engine, within))
        with showing_progress():
            comparisons.append(compare(engine, chosen, by_target[name], scoped, max_work))
    named = (inner for each in by_target[names[0]] for inner in each.measure.nested())
    read = test, sources, targets, exclude, *(place for each in named for place in each.reads)
    return Evaluation(comparisons, graph.inputs + inputs_among(*read))


def evaluate_alignment(
    left: Network,
    right: Network | None = None,
    anchors: TableLike | Relation | None = None,
    *,
    test: TableLike | None = None,
    test_share: float | None = None,
    k: int | Sequence[int] = CUTOFFS,
    min_score: float = LIKELY,
    seed: int = 0,
    target: str | None = None,
    **reading: Any,
) -> Evaluation:
    """How well `align`, given the same networks, finds the `test` anchors.

    Without `test`, a share of the known anchors is held out: a fifth by default.
    """
    require_range("align", "min_score", min_score, 0, 1)
    settings = Settings(_cutoffs(k), aligning=True, min_score=min_score)
    with as_one_graph(left, right, anchors, **reading) as graph:
        names = (anchor_relation(graph.schema, target),)
        table = _given(graph, names, test)
        split: splits.Split
        if table is None:
            split = splits.RandomSplit(names, _share(test_share, _SHARE_OF_ANCHORS))
        elif table.is_labelled:
            raise InputError("Test anchors are true matches only. Leave the label column out.")
        else:
            refuse_beside("--test", test_share=test_share)
            split = splits.GivenLinks(names)
        engine = _with_test(graph.engine_for(seed, target=names[0]), table)
        comparison = compare(engine, split, [NamedMeasure(Aligner.name, Aligner())], settings)
    return Evaluation([comparison], graph.inputs + inputs_among(test))


def refuse_beside(beside: str, **options: object) -> None:
    """Refuse the first of the options that has a value."""
    for name, value in options.items():
        if value is not None:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} has no meaning with {beside}. Leave it out.")


def _count(name: str, value: int | None, most: int) -> int | None:
    return None if value is None else planner.within(name, value, most)


def _cutoffs(k: Any) -> tuple[int, ...]:
    listed = k if isinstance(k, Sequence) and len(k) else [k]
    checked = (planner.within("k", each, planner.MOST_PER_SOURCE) for each in listed)
    return tuple(dict.fromkeys(checked))


def _share(share: float | None, default: float) -> float:
    if share is None:
        return default
    require_range("a split", "test_share", share, 0, 1)
    return float(share)


def _split(graph: Graph, names: tuple[str, ...], given: _Splitting) -> splits.Split:
    kind, cut, share, keep_links = given
    untimed = [name for name in names if not graph.schema.relation(name).timed]
    kind = kind or ("random" if untimed and cut is None else "time")
    require_choice("an evaluation", "split", kind, SPLITS)
    if kind != "time":
        refuse_beside(f"--split {kind}", cut=cut)
    if kind == "new-users":
        keep = _count("keep_links", keep_links, planner.MOST_NODES) or 0
        return splits.NewUserSplit(names, _share(share, _SHARE_OF_USERS), keep)
    refuse_beside(f"--split {kind}", keep_links=keep_links)
    if kind == "random":
        return splits.RandomSplit(names, _share(share, _SHARE_OF_LINKS))
    scale = graph.readers[names[0]].time_scale
    if untimed or scale is None:
        raise InputError(
            f"A time split needs times, and the relation {untimed[0]!r} has none. "
            "Name their column with --time, or use --split random."
        )
    described = [kind for kind, table in graph.node_tables.items() if len(table.columns) > 1]
    tables = [f"the table of {kind} nodes" for kind in sorted(described)]
    tables += ["the pair features"] * graph.has_pair_features
    if cut is None:
        return splits.TimeSplit(names, _share(share, _SHARE_OF_LINKS), None, scale, tuple(tables))
    refuse_beside("--cut", test_share=share)
    return splits.TimeSplit(names, 0, scale.moment(cut), scale, tuple(tables))


def _given(graph: Graph, names: tuple[str, ...], test: TableLike | None) -> GivenTable | None:
    if test is None:
        return None
    if len(names) > 1:
        raise InputError(
            f"--test holds one relation's links. Choose with --target: {', '.join(names)}."
        )
    return GivenTable(as_table(test, "test pairs"), graph, names[0])


def _with_test(engine: Engine, table: GivenTable | None) -> Engine:
    return engine if table is None else engine.with_table(splits.TEST, table.rows(engine))
