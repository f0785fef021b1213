"""Export the node vectors of a factor measure."""

from lp_spark.api.vectors import node_vectors
from lp_spark.cli.job import Job
from lp_spark.cli.options import GRAPH, MEASURE, OUTPUT, OVERWRITE, RUNNING, Groups
from lp_spark.errors import InputError

OPTIONS: Groups = {
    "what to do": [MEASURE, OUTPUT, OVERWRITE],
    "the graph": GRAPH,
    "running": [option for option in RUNNING if option.name != "max_degree"],
}


def run(job: Job) -> None:
    location, (measure, *others) = job.required("output"), job["measure"] or ["tri_factorization"]
    if others or len(job["target"] or []) > 1:
        raise InputError("vectors exports one --measure of one --target. Run it once for each.")
    output = job.output(location)
    job.write(output, node_vectors(job.graph, measure, seed=job["seed"]), "write vectors")
