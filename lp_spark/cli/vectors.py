"""Export the node vectors of a factor measure."""

from lp_spark.api.vectors import node_vectors
from lp_spark.cli.job import Job
from lp_spark.cli.options import GRAPH, MEASURE, OUTPUT, OVERWRITE, RUNNING, Groups
from lp_spark.engine.stages import note, stage
from lp_spark.errors import InputError
from lp_spark.io import Output

OPTIONS: Groups = {
    "what to do": [MEASURE, OUTPUT, OVERWRITE],
    "the graph": GRAPH,
    "running": [option for option in RUNNING if option.name != "max_degree"],
}


def run(job: Job) -> None:
    location, (measure, *others) = job.required("output"), job["measure"] or ["tri_factorization"]
    if others or len(job["target"] or []) > 1:
        raise InputError("vectors exports one --measure of one --target. Run it once for each.")
    output = Output(job.spark, location, job["overwrite"], job.inputs)
    vectors = node_vectors(job.graph, measure, seed=job["seed"])
    with stage(job.spark, "write vectors"):
        output.write(vectors, job.record)
    note(f"Wrote {output.location}")
