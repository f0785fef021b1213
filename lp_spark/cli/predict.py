"""Rank new links, or score given pairs."""

from pyspark.sql import DataFrame

from lp_spark.api.measures import checked_measures
from lp_spark.api.pairs import score_pairs
from lp_spark.api.ranking import top_k, top_n
from lp_spark.cli.job import Job
from lp_spark.cli.options import (
    GRAPH,
    MAX_WORK,
    MEASURE,
    MODEL,
    OUTPUT,
    OVERWRITE,
    RUNNING,
    TOP_K,
    Groups,
    Option,
    column,
    table,
)
from lp_spark.cli.train import saved_model
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError
from lp_spark.measures.base import Measure
from lp_spark.measures.parser import as_measure

LIMITS = [
    table("sources", "the ids to predict for"),
    table("targets", "the ids that may be suggested"),
    table("exclude", "pairs never to suggest, either way round"),
    column("within", "a column of --nodes in which both ends must agree"),
]
OPTIONS: Groups = {
    "what to do": [
        MEASURE,
        MODEL,
        TOP_K,
        Option("top_n", "the best pairs of the whole graph instead", int, "N"),
        table("pairs", "score these pairs instead"),
        OUTPUT,
        OVERWRITE,
    ],
    "the graph": GRAPH,
    "what to suggest": [
        *LIMITS,
        Option("explain", "add `because` and `reasons`: which of its own links lead there", bool),
        Option("fill", "`popular` tops up short lists, and marks those rows", metavar="HOW"),
        Option("predict_sign", "`negative` makes a signed model score distrust", metavar="SIGN"),
        Option(
            "threshold", "with --pairs, add `predicted`; `auto` is a model's own", metavar="SCORE"
        ),
    ],
    "running": [*RUNNING, MAX_WORK],
}
# A CSV that a spreadsheet can open is sorted. A longer one is not worth a single task's sort.
SORTED_ROWS = 1_048_576
_MODES = ("top_k", "top_n", "pairs")
ALTERNATIVES = [_MODES, ("measure", "model")]


def run(job: Job) -> None:
    location, named = job.required("output"), _named_measures(job)
    _require_one_mode(job, len(named) + bool(job["model"]))
    targets = job["target"] or [None]
    places = [location] if len(targets) == 1 else [_place_of(name, location) for name in targets]
    outputs = [job.output(place) for place in places]
    chosen = [_measures(job, named, target) for target in targets]
    for target, measures, output in zip(targets, chosen, outputs, strict=True):
        note(f"Scored {target or 'links'} by {', '.join(map(str, measures))}")
        result = _predict(job, measures, target, ordered=output.is_text)
        job.write(output, result, "score and write")


def _named_measures(job: Job) -> list[Measure]:
    named = [as_measure(each) for each in job["measure"] or []]
    if job["model"]:  # a config that trains the model also names it as its measure
        return [measure for measure in named if measure.label != "supervised"]
    return named or [as_measure("supervised")] * bool(job["predict_sign"])


def _measures(job: Job, named: list[Measure], target: str | None) -> list[Measure]:
    measures = [saved_model(job, target), *named] if job["model"] else named or None
    return checked_measures(job.graph, measures, target, job["predict_sign"])


def _predict(job: Job, measures: list[Measure], target: str | None, ordered: bool) -> DataFrame:
    options = {"target": target, **job.given("max_degree", "seed")}
    if job["pairs"]:
        options |= job.given("explain")
        return score_pairs(
            job.graph, job["pairs"], measures, threshold=_threshold(job), ordered=ordered, **options
        )
    options |= job.given("max_work", "explain", *(option.name for option in LIMITS))
    if job["top_n"] is not None:
        return top_n(job.graph, measures[0], job["top_n"], **options)
    k = 10 if job["top_k"] is None else job["top_k"]
    ordered = ordered and is_short(job, k)
    return top_k(job.graph, measures[0], k, fill=job["fill"], ordered=ordered, **options)


def is_short(job: Job, k: int) -> bool:
    return job.graph.engine.statistics.node_count * k <= SORTED_ROWS


def _require_one_mode(job: Job, measures: int) -> None:
    modes = job.given(*_MODES)
    if len(modes) > 1:
        raise InputError("Give only one of --top-k, --top-n and --pairs.")
    unsuited = {
        "top_k": ["threshold"],
        "top_n": ["threshold", "fill"],
        "pairs": [*(option.name for option in LIMITS), "fill"],
    }
    mode = next(iter(modes), "top_k")
    for name in unsuited[mode]:
        if job[name]:
            raise InputError(
                f"--{name} has no meaning with --{mode.replace('_', '-')}. Leave it out."
            )
    if measures > 1 and mode != "pairs":
        raise InputError(
            "A ranking takes one --measure or --model. To compare several, run `evaluate`."
        )


def _threshold(job: Job) -> float | str | None:
    try:
        return job["threshold"] if job["threshold"] in (None, "auto") else float(job["threshold"])
    except ValueError:
        raise InputError(
            f"--threshold must be a number or auto, not {job['threshold']!r}."
        ) from None


def _place_of(relation: str, location: str) -> str:
    if location.startswith("table:"):
        return f"{location}_{relation}"
    return f"{location.rstrip('/')}/{relation}"
