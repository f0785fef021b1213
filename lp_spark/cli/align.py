"""Match the accounts of two networks."""

from lp_spark.api.alignment import align, two_networks
from lp_spark.api.graph import Graph
from lp_spark.cli.config import RELATIONS
from lp_spark.cli.job import Job
from lp_spark.cli.options import GRAPH, OUTPUT, OVERWRITE, RELATION, RUNNING, Groups, Option, table
from lp_spark.cli.predict import LIMITS
from lp_spark.errors import InputError
from lp_spark.graph.relation import Relation

NETWORKS = [
    table("left", "the links of one network"),
    table("right", "the links of the other"),
    table("anchors", "the known matches: a left id, then a right id"),
]
_SCOPE = [*LIMITS, Option("explain", "add `because`: what speaks for each match", bool)]
_SELECTION = [
    Option("top_k", "rank each left account's likeliest partners instead", int, "K"),
    Option("min_score", "the least probability (default: 0.5, or 0 with --top-k)", float, "SCORE"),
    Option("include_known", "write the known anchors too, with score 1", bool),
]
_NOT_FOR_TWO_NETWORKS = ("edges", "src_type", "dst_type", "nodes", "attributes", "pair_features")
OPTIONS: Groups = {
    "what to do": [*NETWORKS, *_SELECTION, OUTPUT, OVERWRITE],
    "reading both networks, or the graph of --config": GRAPH,
    "what to match": _SCOPE,
    "running": [option for option in RUNNING if option.name != "max_degree"],
}


def run(job: Job) -> None:
    output = job.output(job.required("output"))
    options = job.given(*(option.name for option in (*_SELECTION, *_SCOPE)), "seed")
    job.write(output, align(aligned_graph(job), **options), "match and write")


def aligned_graph(job: Job) -> Graph:
    """Make `job.graph` the two networks, from their flags or the config's relations."""
    listed = job.settings.get(RELATIONS)
    if listed and not job.given("left", "right"):
        marked = [name for name, keys in listed.items() if keys.get("anchor")]
        # A config's target is usually what `predict` ranks, such as the friendships.
        chosen = [name for name in job["target"] or [] if name in marked] or marked
        job.settings["target"] = chosen or list(listed)
        if job["anchors"] and len(chosen) == 1:
            listed[chosen[0]]["edges"] = job["anchors"]
        return job.graph
    for name in job.given(*_NOT_FOR_TWO_NETWORKS):
        raise InputError(
            f"--{name.replace('_', '-')} has no meaning with --left and --right. Leave it out, or "
            "describe both networks as the relations of a --config."
        )
    left, right = job.required("left"), job.required("right")
    anchors = job["anchors"] and Relation(job["anchors"], encoding=job["encoding"])
    reading = job.given(*(option.name for option in RELATION), "task_memory", "shards", "scratch")
    assert job.spark  # the tables are read in the active session
    job.graph = job.cleanup.enter_context(two_networks(left, right, anchors, **reading))
    return job.graph
