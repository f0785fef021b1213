"""Say what was read, name the hubs, and forecast work and memory."""

from lp_spark.api.inspection import inspect
from lp_spark.cli.job import Job
from lp_spark.cli.options import GRAPH, MAX_WORK, MEASURE, RUNNING, TOP_K, Groups

OPTIONS: Groups = {
    "the graph": GRAPH,
    "the forecast": [MEASURE, TOP_K, MAX_WORK],
    "running": RUNNING,
}


def run(job: Job) -> None:
    # A model's cost is only known once it is trained, which is no job for a quick look.
    measures = [each for each in job["measure"] or [] if not each.startswith("supervised")]
    options = job.given("top_k", "max_degree", "max_work")
    print(inspect(job.graph, measures or None, **options))
    job.run_log.notes.clear()  # they are part of what was printed
