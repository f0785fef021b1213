"""The measures that a call names, checked against its graph."""

from collections.abc import Sequence
from dataclasses import replace

from lp_spark.api.graph import Graph
from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.measures.base import Measure
from lp_spark.measures.parser import MeasureLike, as_measure
from lp_spark.model.supervised import Supervised


def default_measure(schema: Schema) -> str:
    return "item_knn" if schema.target.bipartite else "adamic_adar"


def checked_measures(
    graph: Graph,
    measures: MeasureLike | Sequence[MeasureLike] | None,
    target: str | None = None,
    predict_sign: str | None = None,
    compared: str | None = None,
) -> list[Measure]:
    """The measures as objects, refused before any Spark job if they do not suit the graph."""
    schema = graph.schema.targeting(target) if target else graph.schema
    measures = default_measure(schema) if measures is None else measures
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
        if compared and not measure.compares:
            raise InputError(
                f"{measure.kind} does not say how alike two nodes are. Use item_knn, a neighbour "
                "measure, a walk, a factorisation or cosine."
            )
        measure.check(schema.comparing(compared), None)
    return chosen
