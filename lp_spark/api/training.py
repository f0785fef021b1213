"""Training a model, and opening a saved one."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, cast

from lp_spark.api.given_pairs import GivenTable
from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.api.tables import as_table, inputs_among
from lp_spark.engine.jobs.routes import prepared
from lp_spark.errors import InputError
from lp_spark.graph.relation import TableLike
from lp_spark.measures.base import Measure
from lp_spark.measures.parser import MeasureLike, as_measure
from lp_spark.model.settings import LABELS
from lp_spark.model.supervised import Model, Supervised


def train(
    graph: Graph,
    measure: MeasureLike = "supervised",
    *,
    classifier: Any = None,
    features: Sequence[str | Measure] | None = None,
    labels: TableLike | None = None,
    seed: int = 0,
    target: str | None = None,
    **settings: Any,
) -> Model:
    """Fit the supervised model. Every parameter of `Supervised` is also a keyword here.

    `classifier` is a name, or any classifier of MLlib. `labels` is a table of `src`, `dst` and
    `label` (1 or 0) to learn from, in place of links that training hides.
    """
    chosen = settings_of(
        graph, measure, target, classifier=classifier, features=features, **settings
    )
    engine = graph.engine_for(seed, target=target)
    if labels is not None:
        given = GivenTable(as_table(labels, "labels"), graph, engine.schema.target.name)
        if not given.is_labelled:
            raise InputError(f"{given.table.name} has no column `label`. Add one, of 1 and 0.")
        if chosen.split or chosen.spies:
            raise InputError("With --labels, no link is drawn. Leave split and spies out.")
        engine = engine.with_table(LABELS, given.rows(engine).select("src", "dst", "label"))
        engine = replace(engine, read_from=[*engine.read_from, *inputs_among(labels)])
        chosen = replace(chosen, collective=False)  # the labels are of this target alone
    return cast(Model, prepared(engine, [chosen])[0])


def settings_of(
    graph: Graph, measure: MeasureLike, target: str | None, **settings: Any
) -> Supervised:
    """Checked before the graph is built."""
    chosen = as_measure(measure)
    if type(chosen) is not Supervised:
        raise InputError(
            f"Only supervised can be trained, and {chosen} needs no training. To use it in a "
            f'model, write supervised(features=["default", "{chosen}"]).'
        )
    chosen = replace(chosen, **{key: each for key, each in settings.items() if each is not None})
    checked_measures(graph, chosen, target)
    return chosen


def load_model(path: str | PathLike[str]) -> Model:
    """Open a folder that `Model.save` or the `train` job wrote."""
    from lp_spark.model import saving  # loads MLlib, which most jobs never need

    return Model.of(*saving.load_model(path))
