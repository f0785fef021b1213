"""The measures that a call names, checked against its graph."""

from collections.abc import Sequence
from dataclasses import replace

from lp_spark.api.graph import Graph
from lp_spark.errors import InputError
from lp_spark.measures.base import Measure
from lp_spark.measures.parser import MeasureLike, as_measure
from lp_spark.model.supervised import Supervised


def checked_measures(
    graph: Graph,
    measures: MeasureLike | Sequence[MeasureLike],
    target: str | None = None,
    predict_sign: str | None = None,
) -> list[Measure]:
    """The measures as objects, refused before any Spark job if they do not suit the graph."""
    given = [measures] if isinstance(measures, str | Measure) else measures
    if not given:
        raise InputError("No measure was given. Name at least one, such as adamic_adar.")
    chosen = [as_measure(each) for each in given]
    if predict_sign is not None:
        if not any(isinstance(measure, Supervised) for measure in chosen):
            raise InputError("Only a model predicts signs. Give --measure supervised, or --model.")
        chosen = [
            replace(each, predict_sign=predict_sign) if isinstance(each, Supervised) else each
            for each in chosen
        ]
    for measure in chosen:
        measure.check(graph.schema.targeting(target) if target else graph.schema, None)
    return chosen
