"""The measures that enter a comparison, and the names under which they do."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from lp_spark.engine.measure import Measure
from lp_spark.errors import InputError
from lp_spark.graph.schema import Schema, spell
from lp_spark.learn.episodes import SPLITS
from lp_spark.learn.model import Model
from lp_spark.learn.supervised import Supervised
from lp_spark.measures.spelling import MeasureLike, as_measure, measures_by_name

USUAL = ("adamic_adar", "resource_allocation", "preferential_attachment", "rwr", "supervised")
MOST_META_PATHS = 12


@dataclass(frozen=True)
class Entrant:
    name: str
    measure: Measure
    optional: bool = False
    """The user did not name it, so where it does not apply it is left out, not refused."""
    seconds: float = 0.0


def entrants_for(
    given: MeasureLike | Sequence[MeasureLike] | None, schema: Schema, split: str
) -> list[Entrant]:
    """The named measures, each once. "all" stands for every one, and None for the usual ones."""
    listed = [given] if isinstance(given, str | Measure) else list(given or [])
    named = [as_measure(each) for each in listed if each != "all"]
    for measure in named:
        measure.check(schema, None)
    unnamed = _all(schema) if "all" in listed else [] if listed else list(map(as_measure, USUAL))
    measures = list(dict.fromkeys([*named, *unnamed]))
    columns = Counter(measure.column for measure in measures)
    names = [
        each.name or (each.column if columns[each.column] == 1 else str(each)) for each in measures
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"Two measures are named {name!r}. Rename one, with name='...'.")
    return [
        Entrant(name, _suited(measure, split), optional=measure not in named)
        for name, measure in zip(names, measures, strict=True)
    ]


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
    return measures + [
        as_measure(f"meta_path('{spell(p)}')") for p in islice(paths, MOST_META_PATHS)
    ]


def _suited(measure: Measure, split: str) -> Measure:
    """A model rehearses on the kind of split that it is tested on, unless the user chose one."""
    if not isinstance(measure, Supervised):
        return measure
    if isinstance(measure, Model) and split in SPLITS:
        raise InputError(
            "A trained model may have seen the links that a split would hold out. Evaluate it on "
            "later links with --test, or evaluate `supervised`, which trains without them."
        )
    own_split = measure.split or (split if split in SPLITS else None)
    return replace(measure, split=own_split, predict_sign="positive")
