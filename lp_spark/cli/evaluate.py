"""Compare measures on held-out links."""

import math
from collections.abc import Sequence
from contextlib import suppress

from lp_spark.alignment.aligner import Aligner
from lp_spark.api.evaluation import CUTOFFS, evaluate, evaluate_alignment, refuse_beside
from lp_spark.cli.align import NETWORKS, aligned_graph
from lp_spark.cli.config import RELATIONS
from lp_spark.cli.job import Job
from lp_spark.cli.options import (
    GRAPH,
    MAX_WORK,
    MEASURE,
    MODEL,
    OVERWRITE,
    RUNNING,
    Groups,
    Option,
    table,
)
from lp_spark.cli.predict import LIMITS
from lp_spark.cli.train import saved_model
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError
from lp_spark.evaluation.floors import Floor, alignment_metrics, link_metrics
from lp_spark.evaluation.measures import listed_measures
from lp_spark.evaluation.report.terminal import show
from lp_spark.evaluation.result import KIND, Evaluation
from lp_spark.io import FolderOutput
from lp_spark.measures.parser import MeasureLike


def whole_numbers(text: str) -> list[int]:
    return [int(each) for each in text.split(",")]


_PROTOCOL = [
    Option("split", "time (the default with --time), random or new-users", metavar="HOW"),
    Option("cut", "hold out the links that first appear from this time on", metavar="TIME"),
    Option(
        "test_share", "the share held out (default: 0.1 of links, 0.2 of users)", float, "SHARE"
    ),
    Option("keep_links", "each new user keeps from 0 to N links (default: none)", int, "N"),
    table("test", "the links to find; or with a `label` column, the pairs to score"),
    Option("core", "only nodes with at least N links in both periods", int, "N"),
    Option("min_hops", "only pairs at least N hops apart", int, "N"),
    Option("negatives", "random negatives for AUC (default: one per test link)", int, "N"),
    Option("sample", "rank for at most N nodes with a test link (default: by size)", int, "N"),
]
OPTIONS: Groups = {
    "what to do": [
        MEASURE,
        MODEL,
        Option("k", "the cut-offs, as in 1,10,50", whole_numbers, "LIST", many=True),
        Option("floor", "exit with status 1 under this: [MEASURE:]METRIC=VALUE", many=True),
        Option(
            "output", "a folder for metrics.json and report.html", metavar="FOLDER", is_path=True
        ),
        OVERWRITE,
    ],
    "the graph": GRAPH,
    "the test": _PROTOCOL,
    "what to suggest": LIMITS,
    "evaluating an alignment instead": [
        *NETWORKS,
        Option("min_score", "the least probability of a match (default: 0.5)", float, "SCORE"),
    ],
    "running": [*RUNNING, MAX_WORK],
}


def run(job: Job) -> None:
    floors = dict(map(_floor, job["floor"] or []))
    checked = [Floor.of(key, least) for key, least in floors.items()]
    aligning = _is_alignment(job)
    metrics = alignment_metrics(_cutoffs(job)) if aligning else link_metrics(_cutoffs(job))
    for floor in checked:
        floor.check_metric(metrics)
    folder = None
    if job["output"]:
        folder = FolderOutput(job.spark, job["output"], job["overwrite"], job.inputs, KIND)

    result = _evaluate_alignment(job, checked) if aligning else _evaluate_links(job, checked)
    show(result.comparisons)
    if folder:
        folder.record = job.record()
        with folder:
            result.write_into(folder)
        note(f"Wrote metrics.json and report.html to {folder.location}")
    if missed := result.shortfalls(floors):
        raise SystemExit(f"lp-spark: {' '.join(missed)}")


def _evaluate_links(job: Job, floors: Sequence[Floor]) -> Evaluation:
    schema, measures = job.graph.schema, _measures(job)
    listed = (listed_measures(measures, schema.targeting(name)) for name in schema.targets)
    names = {named.name for of_target in listed for named in of_target}
    for floor in floors:
        floor.check_measure(names)
        floor.check_target(schema.targets)
    passed_on = (option.name for option in (*_PROTOCOL, *LIMITS, MAX_WORK))
    options = job.given(*passed_on, "max_degree", "seed")
    return evaluate(job.graph, measures, k=_cutoffs(job), **options)


def _evaluate_alignment(job: Job, floors: Sequence[Floor]) -> Evaluation:
    for_links = (option.name for option in _PROTOCOL if option.name not in ("test", "test_share"))
    for_rankings = (option.name for option in (*LIMITS, MEASURE, MODEL))
    refuse_beside("an alignment", **job.given(*for_links, *for_rankings))
    graph = aligned_graph(job)
    for floor in floors:
        floor.check_measure([Aligner.name])
        floor.check_target(graph.schema.targets)
    options = job.given("test", "test_share", "min_score", "seed")
    return evaluate_alignment(graph, k=_cutoffs(job), **options)


def _cutoffs(job: Job) -> Sequence[int]:
    return [cutoff for listed in job["k"] or [CUTOFFS] for cutoff in listed]


def _is_alignment(job: Job) -> bool:
    """Two networks are given, or a config has anchors and no other target."""
    anchors = {name for name, keys in job.settings.get(RELATIONS, {}).items() if keys.get("anchor")}
    only_anchors = bool(anchors) and set(job["target"] or []) <= anchors
    return only_anchors or bool(job.given("left", "right"))


def _measures(job: Job) -> list[MeasureLike]:
    measures = job["measure"] or []
    if job["model"] and job["test"]:
        others = [each for each in measures if each != "supervised"]
        return [*others, saved_model(job, None)]
    if job["model"]:
        note(
            "Without --test the saved model is not evaluated: it may have seen the held-out links."
        )
    return measures


def _floor(text: str) -> tuple[str, float]:
    key, _, value = text.rpartition("=")
    with suppress(ValueError):
        if key.strip() and math.isfinite(float(value)):
            return key.strip(), float(value)
    raise InputError(f"{text!r} is not a floor. Write it as recall@10=0.2, or jaccard:auc=0.9.")
