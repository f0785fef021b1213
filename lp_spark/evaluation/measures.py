"""The measures that enter a comparison, and the names under which they do."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema, spell
from lp_spark.measures.base import Measure
from lp_spark.measures.meta_paths import MetaPath
from lp_spark.measures.parser import MeasureLike, as_measure, measures_by_name
from lp_spark.model.folds import SPLITS
from lp_spark.model.supervised import Model, Supervised

USUAL = (
    "adamic_adar",
    "resource_allocation",
    "preferential_attachment",
    "popular",
    "rwr",
    "supervised",
)
FOR_TWO_TYPES = ("item_knn", "rp3", "als")
MOST_META_PATHS = 12

Measures = MeasureLike | Sequence[MeasureLike] | None


@dataclass(frozen=True)
class NamedMeasure:
    name: str
    measure: Measure
    optional: bool = False
    """The user did not name it, so where it does not apply it is left out, not refused."""
    seconds: float = 0.0
    """What preparing it took, such as training."""


def measures_for(given: Measures, schema: Schema, split: str) -> list[NamedMeasure]:
    """The measures, with each model set up for the split."""
    return [
        replace(named, measure=_suited(named.measure, split))
        for named in listed_measures(given, schema)
    ]


def listed_measures(given: Measures, schema: Schema) -> list[NamedMeasure]:
    """The named measures, each once. "all" stands for every one, and None for the usual ones."""
    listed = [given] if isinstance(given, str | Measure) else list(given or [])
    named = [as_measure(each) for each in listed if each != "all"]
    for measure in named:
        measure.check(schema, None)
    if "all" in listed:
        unnamed = _all(schema)
    else:
        usual = [*USUAL, *FOR_TWO_TYPES * schema.target.bipartite]
        unnamed = [] if named else [as_measure(each) for each in usual]
    measures = list(dict.fromkeys([*named, *unnamed]))
    return [
        NamedMeasure(name, measure, optional=measure not in named)
        for name, measure in zip(_distinct_names(measures), measures, strict=True)
    ]


def _distinct_names(measures: Sequence[Measure]) -> list[str]:
    """Measures of one kind are told apart by their parameters."""
    columns = Counter(measure.label for measure in measures)
    names = [
        each.label if each.name or columns[each.label] == 1 else str(each) for each in measures
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"Two measures are named {name!r}. Rename one, with name='...'.")
    return names


def _all(schema: Schema) -> list[Measure]:
    """Every measure at its defaults, and the shortest meta paths through other relations."""
    measures = []
    for name in measures_by_name():
        with suppress(InputError):  # it has a parameter without a default
            measures.append(as_measure(name))
    target = schema.target
    paths = (
        path
        for length in (2, 3, 4)
        for path in schema.paths(target.src_type, target.dst_type, length)
        if any(step.relation != target.name for step in path)
    )
    return measures + [MetaPath(spell(path)) for path in islice(paths, MOST_META_PATHS)]


def _suited(measure: Measure, split: str) -> Measure:
    """A model trains on the kind of split that it is tested on, unless the user chose one."""
    if split in SPLITS and any(isinstance(each, Model) for each in measure.nested()):
        raise InputError(
            "A trained model may have seen the links that a split would hold out. Evaluate it on "
            "later links with --test, or evaluate `supervised`, which trains without them."
        )
    if split in ("random", "new-users") and any(each.reads for each in measure.nested()):
        raise InputError(
            f"The system that wrote {measure} may have seen the links that a {split} split would "
            "hold out. Evaluate it on later links, with --test or --cut."
        )
    if not isinstance(measure, Supervised):
        return measure
    own_split = measure.split or (split if split in SPLITS else None)
    return replace(measure, split=own_split, predict_sign="positive")
