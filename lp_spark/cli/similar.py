"""Rank, for each node of one type, the nodes that are most like it."""

from lp_spark.api.measures import default_measure
from lp_spark.api.ranking import similar
from lp_spark.cli.job import Job
from lp_spark.cli.options import (
    GRAPH,
    MAX_WORK,
    MEASURE,
    OUTPUT,
    OVERWRITE,
    RUNNING,
    TOP_K,
    Groups,
    Option,
)
from lp_spark.cli.predict import LIMITS, is_short
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError

OPTIONS: Groups = {
    "what to do": [
        Option("of", "the node type to compare (default: that of --dst)", metavar="TYPE"),
        MEASURE,
        TOP_K,
        OUTPUT,
        OVERWRITE,
    ],
    "the graph": GRAPH,
    "what to suggest": LIMITS,
    "running": [*RUNNING, MAX_WORK],
}


def run(job: Job) -> None:
    if len(job["measure"] or []) > 1 or len(job["target"] or []) > 1:
        raise InputError("similar takes one --measure and one --target. Run it once for each.")
    output, k = job.output(job.required("output")), 10 if job["top_k"] is None else job["top_k"]
    (measure,) = job["measure"] or [default_measure(job.graph.schema)]
    note(f"Compared each {job['of'] or job.graph.schema.target.dst_type} by {measure}")
    options = job.given("max_degree", "max_work", "seed", *(option.name for option in LIMITS))
    ordered = output.is_text and is_short(job, k)
    result = similar(job.graph, job["of"], k, measure, ordered=ordered, **options)
    job.write(output, result, "score and write")
