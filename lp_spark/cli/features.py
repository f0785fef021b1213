"""Export the model's features, for given pairs or as a training set."""

from lp_spark.api.feature_tables import features, training_set
from lp_spark.cli.job import Job
from lp_spark.cli.options import (
    FEATURES,
    GRAPH,
    MODEL,
    OUTPUT,
    OVERWRITE,
    RUNNING,
    Groups,
    Option,
    table,
)
from lp_spark.cli.train import saved_model
from lp_spark.errors import InputError

OPTIONS: Groups = {
    "what to do": [
        table("pairs", "add the features to these pairs"),
        Option("training_set", "write labelled examples instead, each link hidden", bool),
        Option(
            "split",
            "how a training set hides links: time, random, one-way or new-users",
            metavar="HOW",
        ),
        FEATURES,
        MODEL,
        OUTPUT,
        OVERWRITE,
    ],
    "the graph": GRAPH,
    "running": [option for option in RUNNING if option.name != "max_degree"],
}
ALTERNATIVES = [("pairs", "training_set"), ("features", "model")]


def run(job: Job) -> None:
    location, (target, *others) = job.required("output"), job["target"] or [None]
    if bool(job["pairs"]) == bool(job["training_set"]):
        raise InputError("features needs either --pairs or --training-set.")
    if others:
        raise InputError("features exports one --target. Run it once for each.")
    output = job.output(location)
    model = saved_model(job, target) if job["model"] else None
    if job["pairs"]:
        options = job.given("features", "seed")
        rows = features(job.graph, job["pairs"], model, ordered=output.is_text, **options)
    else:
        rows = training_set(job.graph, model, **job.given("features", "split", "seed"))
    job.write(output, rows, "write features")
