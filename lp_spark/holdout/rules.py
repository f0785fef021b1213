"""Rules that say which links are held out. Each is a threshold on a time or on a pair's hash.

So a shard needs no list of all links, and links outside a view cannot change a rule's choice.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lp_spark.engine.build.sorting import links_kind
from lp_spark.engine.sharded import vectors
from lp_spark.engine.sharded.distribution import Distribution
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.engine.sharded.stored_rows import StoredRows
from lp_spark.engine.transport.blocks import Block
from lp_spark.graph.rows import Links
from lp_spark.graph.schema import Step
from lp_spark.kernels.arrays import lowest_in_groups
from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.kernels.hashing import pair_keys, uniform

KEYS = "neighbours' keys"
NEWCOMER_GROUPS = 8

Salts = tuple[int | str, ...]


class Hidden(NamedTuple):
    """Links that end at a shard, in order of both ends. `dst` is in the shard's own numbers."""

    src: Indices
    dst: Indices
    sign: Floats

    @staticmethod
    def of(links: Links, hide: Flags) -> "Hidden":
        return Hidden(links.src[hide], links.dst[hide], np.sign(links.rating[hide]))


def hidden_kind(step: Step) -> str:
    return f"hidden {links_kind(step)}"


def hidden_rows(shard: Shard, step: Step) -> StoredRows:
    """The links to find that end at the shard. Their weights are their signs."""
    return shard.stored(hidden_kind(step))


def births(job: Job, relation: str) -> Distribution:
    """The times at which the relation's links first appear."""
    return Distribution(job, lambda shard: (each.first for each in shard.links(relation)))


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    relations: tuple[str, ...]
    """Those that lose links."""

    @abstractmethod
    def hidden(self, shard: Shard, step: Step) -> Iterator[Hidden]: ...

    def new_users(self, shard: Shard) -> Flags:
        return np.zeros(shard.size, np.bool_)


@dataclass(frozen=True)
class TimeCut(Rule):
    """Every row from `time` on goes. The links to find first appear from then to `end`."""

    time: float
    end: float = np.inf

    def hidden(self, shard: Shard, step: Step) -> Iterator[Hidden]:
        for links in shard.entries(step):
            yield Hidden.of(links, (links.first >= self.time) & (links.first <= self.end))


@dataclass(frozen=True, eq=False)
class Listed(Rule):
    """Given pairs. Unless they are `removed`, the graph stays as it is."""

    src: Indices
    dst: Indices
    sign: Floats
    removed: bool = True

    def hidden(self, shard: Shard, step: Step) -> Iterator[Hidden]:
        near, far, sign = self.src, self.dst, self.sign
        if shard.schema.relation(step.relation).symmetric:
            near, far, sign = np.append(near, far), np.append(far, near), np.tile(sign, 2)
        elif step.reverse:
            near, far = far, near
        own = shard.local(far)
        here = np.flatnonzero(own >= 0)
        here = here[np.lexsort((own[here], near[here]))]
        yield Hidden(near[here], own[here], sign[here])


@dataclass(frozen=True)
class ByDraw(Rule):
    """It reads a random draw for each link, for which neighbours have shared their `KEYS`."""

    salts: Salts

    def is_together(self, shard: Shard, relation: str) -> bool:
        """Whether both directions of a pair have one draw."""
        return shard.schema.relation(relation).symmetric

    def draws(self, shard: Shard, step: Step, links: Links) -> Floats:
        ends = [vectors.of_neighbours(shard, KEYS, "key", links.src), shard.nodes.keys[links.dst]]
        src, dst = ends[::-1] if step.reverse else ends
        pairs = pair_keys(src, dst, self.is_together(shard, step.relation))
        return uniform(pairs, shard.seed, *self.salts)


@dataclass(frozen=True)
class AtRandom(ByDraw):
    bounds: tuple[tuple[float, float], ...] = ()
    """For each relation, the lowest and the highest draw that is held out."""
    one_way: bool = False

    def is_together(self, shard: Shard, relation: str) -> bool:
        # A link back gives away that a link exists, but is fair evidence of its sign.
        described = shard.schema.relation(relation)
        return described.symmetric or not (self.one_way or described.signed)

    def hidden(self, shard: Shard, step: Step) -> Iterator[Hidden]:
        low, high = self.bounds[self.relations.index(step.relation)]
        for links in shard.entries(step):
            draws = self.draws(shard, step, links)
            yield Hidden.of(links, (draws >= low) & (draws <= high))


@dataclass(frozen=True)
class Thinning(ByDraw):
    """Some users are made to look new. A link stays if its draw is under both its ends' limits."""

    @abstractmethod
    def limits(self, shard: Shard, relation: str) -> Floats: ...

    def shared_limits(self, shard: Shard) -> Iterator[Block]:
        for name in self.relations:
            limits = self.limits(shard, name)
            yield shard.to_itself(f"own limits of {name}", limit=limits)
            yield from vectors.shared(shard, f"limits of {name}", [name], limit=limits)

    def hidden(self, shard: Shard, step: Step) -> Iterator[Hidden]:
        own = shard.kept(f"own limits of {step.relation}", "limit")
        for links in shard.entries(step):
            theirs = vectors.of_neighbours(shard, f"limits of {step.relation}", "limit", links.src)
            limits = np.minimum(theirs, own[links.dst])
            yield Hidden.of(links, self.draws(shard, step, links) >= limits)


@dataclass(frozen=True)
class NewGroup(Thinning):
    """One of several groups of the sources: half keep no link, and the rest about two."""

    group: int

    def new_users(self, shard: Shard) -> Flags:
        draws = uniform(shard.nodes.keys, shard.seed, "newcomers")
        in_group = (draws * NEWCOMER_GROUPS).astype(int) == self.group
        return in_group & (shard.degrees(shard.schema.links()) > 0)

    def limits(self, shard: Shard, relation: str) -> Floats:
        degrees = shard.degrees(shard.schema.links())
        keeps_some = uniform(shard.nodes.keys, shard.seed, "thinned") < 0.5
        kept = keeps_some * np.minimum(2 / np.maximum(degrees, 1), 0.5)
        return np.where(self.new_users(shard), kept, np.inf)


@dataclass(frozen=True)
class NewUsers(Thinning):
    """The users whose draw is at most `highest`. Each keeps from 0 to `keep` of its links."""

    keep: int
    highest: float = np.inf

    def user_draws(self, shard: Shard) -> Floats:
        """NaN for a node that may not be drawn."""
        schema, name = shard.schema, self.relations[0]
        pool = shard.degrees(schema.undirected(name)) > 0
        pool &= shard.nodes.is_type(schema.relation(name).src_type)
        if anchors := schema.anchors_of(schema.relation(name).src_type):
            pool &= sum(shard.degrees(schema.undirected(each)) for each in anchors) > 0
        return np.where(pool, uniform(shard.nodes.keys, shard.seed, "new users"), np.nan)

    def new_users(self, shard: Shard) -> Flags:
        return self.user_draws(shard) <= self.highest

    def limits(self, shard: Shard, relation: str) -> Floats:
        """The lowest draw among each user's links that is past its quota."""
        new = self.new_users(shard)
        if not self.keep:
            return np.where(new, 0.0, np.inf)
        quota = (uniform(shard.nodes.keys, shard.seed, "quota") * (self.keep + 1)).astype(int)
        found = [(np.empty(0, np.int32), np.empty(0))]
        for step in shard.schema.undirected(relation).steps:
            for links in shard.entries(step):
                own = new[links.dst]
                found.append((links.dst[own], self.draws(shard, step, links)[own]))
        users, draws = map(np.concatenate, zip(*found, strict=True))
        lost, limits = np.ones(len(users), np.bool_), np.full(shard.size, np.inf)
        lost[lowest_in_groups(users, draws, quota[users])] = False
        np.minimum.at(limits, users[lost], draws[lost])
        return limits
