"""The contract between a measure and the engine."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from lp_spark.graph.schema import Path, Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.measures.scorers.base import Scorer

BYTES_PER_NODE = 100  # an accumulator, a mask, and a few numbers


@dataclass(frozen=True)
class Fitted:
    """What fitting found. It is sent to every task, so it holds arrays but never the view."""

    scorer: Callable[[GraphView], Scorer]
    notes: tuple[str, ...] = ()
    """Lines for the run summary."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Small facts for the driver, such as a curve for the report."""


@dataclass(frozen=True)
class Measure:
    """A frozen description of a score. Define `scorer`, or `fit` where there is work to do once."""

    kind: ClassVar[str]
    """The name by which flags and config files call it."""
    compares: ClassVar[bool] = True
    """Whether it can also say how alike two nodes of one type are."""
    explains_itself: ClassVar[bool] = False
    """Its scorer writes `because`, and no reasons are sought."""

    name: str | None = field(default=None, kw_only=True)
    """Renames its column."""

    def nested(self) -> Iterator["Measure"]:
        """Itself, and every measure that it wraps or takes as a feature, at any depth."""
        yield self
        for value in (getattr(self, each.name) for each in fields(self)):
            for inner in value if isinstance(value, tuple | list) else [value]:
                if isinstance(inner, Measure):
                    yield from inner.nested()

    @property
    def label(self) -> str:
        """What its column of scores, and the summary, call it."""
        return self.name or self.kind

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        """Refuse a graph that does not suit. The first call, before any job, has no statistics."""

    def prepare(self, engine: Any) -> "Measure":
        """Work that needs Spark itself, such as training. Runs on the driver, before `fit`."""
        return self

    def own_table(self, engine: Any) -> Any:
        """A DataFrame that it reads or makes on the driver, for `view.tables[str(self)]`."""
        return None

    @property
    def has_own_table(self) -> bool:
        return type(self).own_table is not Measure.own_table

    @property
    def reads(self) -> tuple[str, ...]:
        """The places that it reads, which no output may replace."""
        return ()

    def fit(self, view: GraphView) -> Fitted:
        """Runs once, in one task."""
        return Fitted(self.scorer)

    def scorer(self, view: GraphView) -> Scorer:
        if not self.has_fit:
            raise NotImplementedError(f"{type(self).__name__} must define `scorer` or `fit`.")
        return self.fit(view).scorer(view)

    @property
    def has_fit(self) -> bool:
        return type(self).fit is not Measure.fit

    def most_work(self, schema: Schema, statistics: GraphStatistics) -> float | None:
        """A bound on ranking all nodes, if counts alone give one. It spares the forecast's job."""
        return None

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        """What it needs beside the graph, in a task that holds all of that."""
        return BYTES_PER_NODE * statistics.node_count

    @property
    def is_local(self) -> bool:
        """False keeps a neighbour measure or a walk from running shard by shard."""
        return True

    def meta_paths(self, schema: Schema) -> list[Path]:
        """Those that it follows beside the target's own links. They give reasons too."""
        return []

    @property
    def last_reason(self) -> str:
        """Why it suggests a pair that no short path joins."""
        return ""

    def notes(self, schema: Schema) -> tuple[str, ...]:
        """What the run summary should say of how it reads this graph."""
        return ()

    def __str__(self) -> str:
        """As a flag would spell it."""
        changed = [
            f"{each.name}={_spell(getattr(self, each.name))}"
            for each in sorted(fields(self), key=lambda each: each.name == "name")
            if each.repr and getattr(self, each.name) != each.default
        ]
        return self.kind + (f"({', '.join(changed)})" if changed else "")


def _spell(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_spell, value))}]"
    return str(value) if isinstance(value, Measure) else repr(value)
