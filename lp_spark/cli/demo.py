"""Generate a small social network, then evaluate, train and predict."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.api.evaluation import evaluate
from lp_spark.api.graph import Graph
from lp_spark.api.ranking import top_k
from lp_spark.cli.job import Job
from lp_spark.cli.options import OVERWRITE, RUNNING, Groups, Option
from lp_spark.engine.planner import checked_seed
from lp_spark.engine.run_log import note, stage
from lp_spark.evaluation.report.terminal import print_table, show
from lp_spark.graph.relation import Relation
from lp_spark.io import FolderOutput, Output
from lp_spark.measures.meta_paths import MetaPath
from lp_spark.synthetic import social_network

OPTIONS: Groups = {
    "what to do": [
        Option(
            "output",
            "where to write (default: out/demo)",
            metavar="FOLDER",
            default="out/demo",
            is_path=True,
        ),
        OVERWRITE,
    ],
    "running": [option for option in RUNNING if option.name in ("seed", "scratch", "master")],
}

USERS = 1_000
META_PATHS = {
    "Φ0 follows already": "follow",
    "Φ1 follower of follower": "follow/follow",
    "Φ2 common out-neighbour": "follow/^follow",
    "Φ3 common in-neighbour": "^follow/follow",
    "Φ4 common words": "write/contain/^contain/^write",
    "Φ5 common hours": "write/written_at/^written_at/^write",
    "Φ6 common check-ins": "write/checkin_at/^checkin_at/^write",
}
_SUGGESTIONS_SHOWN = 5


def run(job: Job) -> None:
    spark, seed = job.spark, checked_seed(job["seed"])
    with FolderOutput(spark, job["output"], job["overwrite"], kind="demo") as folder:
        network = social_network(spark, USERS, seed)
        with stage(spark, "generate a network"):
            for name in ("follows", "posts"):
                network[name].coalesce(1).write.parquet(folder.path(name))
        follows, posts = (spark.read.parquet(folder.pattern(name)) for name in ("follows", "posts"))
        with Graph(_relations(follows, posts), "follow", scratch=job["scratch"]) as graph:
            paths = [MetaPath(path, name=name) for name, path in META_PATHS.items()]
            result = evaluate(graph, ["supervised", "adamic_adar", "rwr", *paths], seed=seed)
            show(result.comparisons)
            result.write_into(folder)

            # Trained on the older links, it now predicts from all of them, as a nightly job would.
            model = result.models["supervised"]
            model.save(folder.path("model"))
            suggestions = top_k(graph, model, k=10, explain=True, seed=seed)
            with stage(spark, "score and write"):
                Output(spark, folder.path("suggestions.csv")).write(suggestions)
        _show_best(spark.read.csv(folder.pattern("suggestions.csv"), header=True))
        folder.record = job.record()
    job.run_log.notes.clear()  # the report and the run record tell all of that
    note(
        f"Wrote the network, model and suggestions.csv to {folder.location}",
        f"Open the report: {job['output'].rstrip('/')}/report.html",
    )


def _relations(follows: DataFrame, posts: DataFrame) -> dict[str, Relation]:
    """Users follow users and write posts. A post has words, an hour and a place."""
    return {
        "follow": Relation(follows, "src", "dst", "user", "user", directed=True, time="time"),
        "write": Relation(posts, "user", "post", "user", "post", time="created_at"),
        "contain": Relation(posts, "post", "words(text)", "post", time="created_at"),
        "written_at": Relation(posts, "post", "hour(created_at)", "post", time="created_at"),
        "checkin_at": Relation(posts, "post", "place", "post", "place", time="created_at"),
    }


def _show_best(suggestions: DataFrame) -> None:
    best = suggestions.where("rank = '1'").orderBy(F.col("score").cast("double").desc(), "src")
    rows = [
        (row.src, row.dst, f"{float(row.score):.2f}", row.because)
        for row in best.take(_SUGGESTIONS_SHOWN)
    ]
    print_table(["user", "may follow", "probability", "because"], rows, numbers=[2])
