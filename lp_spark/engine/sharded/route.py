"""How a measure that the engine does not know, such as the model, runs shard by shard."""

from abc import ABC, abstractmethod
from typing import Any

from lp_spark.engine.sharded.finish import Reduction, Wanted
from lp_spark.engine.sharded.pairs import Scored, ShardedPairs
from lp_spark.engine.sharded.scope import Scope
from lp_spark.engine.sharded.stages import Stages
from lp_spark.engine.transport.router import Messages
from lp_spark.graph.schema import Schema


class Route(ABC):
    """The functions that the built-in measures have in their modules."""

    @abstractmethod
    def best(self, job: Stages, ready: Any, scope: Scope, wanted: Wanted) -> list[Messages]: ...

    @abstractmethod
    def reduced(
        self, job: Stages, ready: Any, scope: Scope, reduce: Reduction
    ) -> list[Messages]: ...

    @abstractmethod
    def scored(self, job: Stages, ready: Any, pairs: ShardedPairs, kind: str) -> Scored: ...


class HasRoute(ABC):
    """Its route is slower than a task that holds the whole graph, so that comes first."""

    @abstractmethod
    def obstacle(self, schema: Schema) -> str | None:
        """If it needs the whole graph after all, what the user could change."""

    @abstractmethod
    def steps_per_source(self, schema: Schema) -> float: ...

    @abstractmethod
    def route(self, job: Stages) -> tuple[Any, Route]:
        """What the route takes in place of the measure, and the route."""
