"""The model's features and training set, for a ranker of the user's own."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.api.pairs import carried_pairs
from lp_spark.api.tables import as_table
from lp_spark.api.training import settings_of
from lp_spark.engine.engine import Engine
from lp_spark.engine.jobs.ranking import with_id_types
from lp_spark.engine.jobs.routes import fits_whole, prepared, require_route
from lp_spark.engine.run_log import note
from lp_spark.errors import InputError
from lp_spark.graph.relation import TableLike
from lp_spark.measures.base import Measure
from lp_spark.model.features.plan import FeaturePlan
from lp_spark.model.supervised import Model, Supervised


def features(
    graph: Graph,
    pairs: TableLike,
    model: Model | None = None,
    *,
    features: Sequence[str | Measure] | None = None,
    ordered: bool = False,
    seed: int = 0,
    target: str | None = None,
) -> DataFrame:
    """Every row and column of `pairs`, with one column for each feature.

    Those are the features of `model`, or else the ones that `training_set` gives for the same
    graph, `features` and `seed`. `ordered` keeps the order of the rows, in one partition.
    """
    from lp_spark.model.feature_table import plain_names, with_features  # loads MLlib

    table = as_table(pairs, "pairs")
    engine, chosen, plan = _planned(graph, model, features, None, seed, target)
    rows, columns = carried_pairs(graph, engine, table)
    rows = rows.withColumn("place", F.monotonically_increasing_id())
    found, names = with_features(engine, rows, plan, fits_whole(engine, [chosen]))
    names = plain_names(names)
    if clashes := set(names) & {each.lower() for each in table.columns}:
        raise InputError(
            f"A feature is named {min(clashes)!r}, as is a column of {table.name}. Rename that."
        )
    found = found.repartition(1).sortWithinPartitions("place") if ordered else found
    return found.select(
        *columns, *(F.col(f"feature_{at}").alias(name) for at, name in enumerate(names))
    )


def training_set(
    graph: Graph,
    model: Model | None = None,
    *,
    features: Sequence[str | Measure] | None = None,
    split: str | None = None,
    seed: int = 0,
    target: str | None = None,
) -> DataFrame:
    """The examples that `train` learns from: `src, dst, label, weight, fold` and the features.

    Each link was hidden from its own features. `weight` is how many pairs a row stands for, and
    `fold` says which links were hidden together. With `model`, the features are that model's.
    """
    from lp_spark.model.feature_table import plain_names  # loads MLlib
    from lp_spark.model.training import examples

    engine, chosen, plan = _planned(graph, model, features, split, seed, target)
    with examples(engine, chosen, plan) as (rows, names, _):
        weight = F.when(F.col("label"), F.col("weight")).otherwise(F.col("weight") / F.col("kept"))
        columns = (F.col("features")[at].alias(name) for at, name in enumerate(plain_names(names)))
        rows = rows.select(
            "src", "dst", F.col("label").cast("int"), weight.alias("weight"), "fold", *columns
        )
        kept = engine.storage.keep_as_read(with_id_types(engine, rows), lasting=True)
        count, positives = kept.agg(F.count("*"), F.count_if(F.col("label") == 1)).collect()[0]
    if not count:
        raise InputError("No link could be hidden, so there is no example. Give more links.")
    note(f"{count:,} examples of {len(names)} features, {positives:,} of them with label 1.")
    return kept


def _planned(
    graph: Graph,
    model: Model | None,
    features: Sequence[str | Measure] | None,
    split: str | None,
    seed: int,
    target: str | None,
) -> tuple[Engine, Supervised, FeaturePlan]:
    from lp_spark.model.training import chosen_plan  # loads MLlib

    if model is None:
        chosen = settings_of(
            graph, "supervised", target, features=features, split=split, collective=False
        )
        engine = graph.engine_for(seed, target=target)
        require_route(engine, [chosen])
        plan, notes = chosen_plan(engine, chosen)
        note(*notes)
        return engine, chosen, plan
    if not isinstance(model, Model):
        raise InputError(f"model must come from lp.train or lp.load_model, and {model!r} does not.")
    if features is not None or split is not None:
        raise InputError("A model has its own features and split. Give those or --model, not both.")
    checked_measures(graph, model, target)
    engine = graph.engine_for(seed, target=target)
    prepared(engine, [model])
    return engine, model, model.learned.plan
