"""Training a model, and opening a saved one."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, cast

from lp_spark.api.graph import Graph
from lp_spark.api.measures import checked_measures
from lp_spark.engine.jobs.routes import prepared
from lp_spark.errors import InputError
from lp_spark.measures.base import Measure
from lp_spark.measures.parser import MeasureLike, as_measure
from lp_spark.model.supervised import Model, Supervised


def train(
    graph: Graph,
    measure: MeasureLike = "supervised",
    *,
    classifier: str | None = None,
    features: Sequence[str | Measure] | None = None,
    seed: int = 0,
    target: str | None = None,
    **settings: Any,
) -> Model:
    """Fit the supervised model. Every parameter of `Supervised` is also a keyword here."""
    chosen = as_measure(measure)
    if type(chosen) is not Supervised:
        raise InputError(
            f"Only supervised can be trained, and {chosen} needs no training. To use it in a "
            f'model, write supervised(features=["default", "{chosen}"]).'
        )
    settings |= {"classifier": classifier, "features": features}
    chosen = replace(chosen, **{key: each for key, each in settings.items() if each is not None})
    checked_measures(graph, chosen, target)  # before the graph is built
    engine = graph.engine_for(seed, target=target)
    return cast(Model, prepared(engine, [chosen])[0])


def load_model(path: str | PathLike[str]) -> Model:
    """Open a folder that `Model.save` or the `train` job wrote."""
    from lp_spark.model import saving  # loads MLlib, which most jobs never need

    return Model.of(*saving.load_model(path))
