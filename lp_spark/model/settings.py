"""The settings of a model, which training reads and a saved model keeps."""

import re
from dataclasses import dataclass, fields
from typing import Any

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.measures.base import Measure
from lp_spark.measures.parameters import require_choice, require_count, require_switch
from lp_spark.measures.parser import as_measure
from lp_spark.model.features.plan import CANDIDATES, FeaturePlan
from lp_spark.model.folds import ONE_WAY, SPLITS

KIND = "supervised"
CLASSIFIERS = ("boosted_trees", "random_forest", "logistic_regression", "svm")
MOST_CANDIDATES = 10_000
LABELS = "labels"
"""The side table of the user's own labelled pairs."""

_COLUMN = re.compile(r"(node|pair)\(\s*['\"]?(.+?)['\"]?\s*\)")

_MLLIB = "pyspark.ml.classification"
_BYTES_PER_LINK, _BYTES_PER_SIMILAR_NODE = 130, 90  # while training
_COPIES_OF_VECTORS = 7  # in double precision, and for each round of smoothing


@dataclass(frozen=True)
class ModelSettings(Measure):
    classifier: Any = "boosted_trees"
    """One of `CLASSIFIERS`, or any classifier of `pyspark.ml.classification`."""
    features: tuple[str | Measure, ...] = ("default",)
    """Any of "default", a measure, "node(column)" and "pair(column)"."""
    split: str | None = None
    """How training links are hidden. By default by time where there are times, else at random."""
    spies: bool = False
    """Take absent links as unlabelled, and train only on those that are reliably negative."""
    collective: bool = True
    """With several targets, let each use the others' predictions."""
    candidates: int = CANDIDATES
    """How many nodes are scored for each source of a ranking."""
    predict_sign: str = "positive"

    def __post_init__(self) -> None:
        single = isinstance(self.features, str | Measure)
        object.__setattr__(self, "features", (self.features,) if single else tuple(self.features))
        object.__setattr__(self, "classifier", _checked(self.classifier))
        require_choice(KIND, "predict_sign", self.predict_sign, ("positive", "negative"))
        require_count(KIND, "candidates", self.candidates, MOST_CANDIDATES)
        if self.split is not None:
            require_choice(KIND, "split", self.split, (*SPLITS, ONE_WAY))
        for switch in ("spies", "collective"):
            require_switch(KIND, switch, getattr(self, switch))
        if not self.features:
            raise InputError('supervised needs at least one feature, such as "default".')
        if any(isinstance(measure, ModelSettings) for measure in self.requested().measures):
            raise InputError("A model cannot be a feature of a model. List its features instead.")
        for measure in self.requested().measures:
            if any(each.has_own_table for each in measure.nested()):
                raise InputError(
                    f"{measure} cannot be a feature, since it would have seen the links that "
                    "training hides. Use low_rank in place of als, and pair(column) for a table."
                )

    def settings(self) -> dict[str, Any]:
        """The keywords that build it. Of a trained model, those that it was trained with."""
        return {each.name: getattr(self, each.name) for each in fields(ModelSettings)}

    def requested(self) -> FeaturePlan:
        """The plan as far as the settings decide it. Training adds the meta paths."""
        measures, columns = [], []
        for feature in dict.fromkeys(self.features):
            if isinstance(feature, str) and (column := _COLUMN.fullmatch(feature.strip())):
                columns.append(column.groups())
            elif feature != "default":
                measures.append(as_measure(feature))
        return FeaturePlan(
            standard="default" in self.features,
            measures=tuple(measures),
            node_columns=tuple(name for table, name in columns if table == "node"),
            pair_columns=tuple(name for table, name in columns if table == "pair"),
        )

    def planned(self, schema: Schema, statistics: GraphStatistics) -> FeaturePlan:
        return self.requested().for_graph(schema.target, statistics.vectors)

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        target = schema.target
        if self.split == "time" and not target.timed:
            raise InputError("supervised(split='time') needs times. Name their column with --time.")
        if self.predict_sign == "negative" and not target.signed:
            raise InputError("--predict-sign needs signed links. Name their column with --sign.")
        if self.spies and target.signed:
            raise InputError("Every sign is a true label, so spies do not apply. Set spies=false.")
        for measure in self.requested().measures:
            measure.check(schema, statistics)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        own = super().working_bytes(schema, statistics) + _BYTES_PER_LINK * statistics.link_count
        plan = self.planned(schema, statistics)
        similar = sum(statistics.nodes[each.node_type] * each.k for each in plan.similar)
        own += _BYTES_PER_SIMILAR_NODE * similar
        own += _COPIES_OF_VECTORS * statistics.table_bytes * bool(plan.by_vectors)
        return own + sum(each.working_bytes(schema, statistics) for each in plan.measures)

    def notes(self, schema: Schema) -> tuple[str, ...]:
        return (f"{self.label} ranks at most {self.candidates:,} candidates for each source.",)


class MLlibClassifier(str):
    """The name of a user's classifier. On the driver it also holds the object."""

    estimator: Any = None

    def __reduce__(self) -> tuple:
        return MLlibClassifier, (str(self),)

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) and self.estimator is getattr(other, "estimator", None)

    __hash__ = str.__hash__


def _checked(classifier: Any) -> str:
    if isinstance(classifier, MLlibClassifier):
        return classifier
    if isinstance(classifier, str):
        require_choice(KIND, "classifier", classifier, CLASSIFIERS)
        return classifier
    kinds = (each for each in type(classifier).__mro__ if each.__module__ == _MLLIB)
    if (
        not hasattr(classifier, "fit")
        or not (kind := next(kinds, None))
        or kind.__name__.startswith("_")
    ):
        raise InputError(
            f"The classifier must be one of {', '.join(CLASSIFIERS)}, or an unfitted one from "
            f"{_MLLIB}, such as GBTClassifier(), not {classifier!r}. For another library's, fit "
            "it to lp.training_set(graph)."
        )
    named = MLlibClassifier(kind.__name__)
    named.estimator = classifier.copy()
    return named
