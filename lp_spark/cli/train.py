"""Fit the supervised model, and save it."""

from lp_spark.api.training import load_model, train
from lp_spark.cli.job import Job
from lp_spark.cli.options import FEATURES, GRAPH, MEASURE, OVERWRITE, RUNNING, Groups, Option, table
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError
from lp_spark.model.settings import CLASSIFIERS
from lp_spark.model.supervised import Model

OPTIONS: Groups = {
    "what to do": [
        Option("model", "the folder to save it in", metavar="FOLDER", is_path=True),
        Option("classifier", f"one of {', '.join(CLASSIFIERS)}", metavar="NAME"),
        FEATURES,
        table("labels", "learn from these src, dst and label rows, not from hidden links"),
        MEASURE,
        OVERWRITE,
    ],
    "the graph": GRAPH,
    "running": [option for option in RUNNING if option.name != "max_degree"],
}

_IMPORTANCES_SHOWN = 5


def run(job: Job) -> None:
    from lp_spark.model.saving import model_folder, save_model  # loads MLlib

    job.required("model")
    # A config that serves several jobs may list other measures too.
    named = [each for each in job["measure"] or [] if each.lstrip().startswith("supervised")]
    measure, *others = named or job["measure"] or ["supervised"]
    if others:
        raise InputError("A model folder holds one model. Give only one --measure.")
    assert job.spark  # folders are written through the active session
    folders = {
        target: model_folder(_place(job, target), job["overwrite"], job.inputs)
        for target in job["target"] or [None]
    }
    for target, folder in folders.items():
        model = train(
            job.graph,
            measure,
            target=target,
            **job.given("classifier", "features", "labels", "seed"),
        )
        largest = list(model.importance.items())[:_IMPORTANCES_SHOWN]
        note(f"It relies most on {'; '.join(f'{name} ({share:.0%})' for name, share in largest)}.")
        folder.record = job.record()
        save_model(model, model.learned, folder)
        note(f"Wrote {folder.location}")


def saved_model(job: Job, target: str | None) -> Model:
    """The model of `target` that this job wrote to --model."""
    assert job.spark
    return load_model(_place(job, target))


def _place(job: Job, target: str | None) -> str:
    several = len(job["target"] or []) > 1
    return f"{job['model'].rstrip('/')}/{target}" if several else job["model"]
