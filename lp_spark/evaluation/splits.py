"""Ways to hold links out. A split maps the whole graph's view to the one that measures may see."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lp_spark.errors import InputError
from lp_spark.evaluation.negatives import first_of_each
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.view import GraphView, Links
from lp_spark.io import TimeScale
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.arrays import lowest_in_groups
from lp_spark.kernels.compiled import Flags, Floats, Indices
from lp_spark.kernels.hashing import pair_keys, uniform
from lp_spark.model.features.plan import PAIR_TABLE
from lp_spark.model.holdout.hiding import cut_at, hold_out

TEST = "test"
"""The side table of given test pairs."""


@dataclass(frozen=True)
class Split(ABC):
    name: ClassVar[str]
    targets: tuple[str, ...]
    """The relations that lose links."""

    @abstractmethod
    def __call__(self, full: GraphView) -> GraphView: ...

    @abstractmethod
    def describe(self, summary: ProtocolSummary, full: GraphView) -> None: ...

    def held_out(self, full: GraphView, view: GraphView, summary: ProtocolSummary) -> Links:
        """The target's links that training cannot see, each once."""
        links = full.links()
        hidden = ~view.adjacency().contains(links.src, links.dst)
        count, total = int(hidden.sum()), len(hidden)
        if not 0 < count < total:
            raise InputError(
                f"The {self.name} split holds out {count:,} of the {total:,} links of "
                f"{full.target.name!r}, which leaves no {'training' if count else 'test'} link. "
                + self.remedy(full)
            )
        self.describe(summary, full)
        summary.record(
            f"That holds out {count:,} of {total:,} links ({count / total:.1%}).",
            training_links=total - count,
            held_out_links=count,
            test_share=count / total,
        )
        return Links._make(column[hidden] for column in links)

    def remedy(self, full: GraphView) -> str:
        return "Change --test-share, or give more links."


@dataclass(frozen=True)
class TimeSplit(Split):
    name = "time"
    share: float
    cut: float | None
    scale: TimeScale

    def __call__(self, full: GraphView) -> GraphView:
        return cut_at(full, self._moment(full))

    def describe(self, summary: ProtocolSummary, full: GraphView) -> None:
        cut = self.scale.show(self._moment(full))
        uncut = [repr(name) for name, each in full.schema.relations.items() if not each.timed]
        uncut += [f"the table of {kind} nodes" for kind in _described_types(full)]
        uncut += ["the pair features"] * (PAIR_TABLE in full.tables)
        seen = "Of the relations with times, measures saw" if uncut else "Measures saw"
        summary.record(
            f"{seen} only the rows before {cut}. Pairs first linked from then on are held out, and "
            "equal times are never parted.",
            cut=cut,
        )
        summary.record_if(
            bool(uncut),
            f"What has no times could not be cut, and may hold later facts: {', '.join(uncut)}.",
            uncut=[name for name, each in full.schema.relations.items() if not each.timed],
        )

    def remedy(self, full: GraphView) -> str:
        births = full.links().first
        return (
            f"Links first appear from {self.scale.show(births.min())} to "
            f"{self.scale.show(births.max())}. Give a --cut inside that, or use --split random."
        )

    def _moment(self, full: GraphView) -> float:
        """The cut as given, or the one between two times that comes nearest to the share."""
        if self.cut is not None:
            return self.cut
        times, counts = np.unique(full.links(self.targets[0]).first, return_counts=True)
        if len(times) == 1:
            raise InputError(
                f"Every link first appears at {self.scale.show(times[0])}, so a time split leaves "
                "no test link. Check --time, or use --split random."
            )
        later = 1 - np.cumsum(counts)[:-1] / counts.sum()
        return float(times[1 + np.abs(later - self.share).argmin()])


@dataclass(frozen=True)
class RandomSplit(Split):
    name = "random"
    share: float

    def __call__(self, full: GraphView) -> GraphView:
        view, keys = full, full.nodes.keys
        for name in self.targets:
            links = full.links(name)
            # A link back gives away that a link exists, but is fair evidence of its sign.
            together = not full.schema.relation(name).signed
            pairs = pair_keys(keys[links.src], keys[links.dst], together)
            hide = lowest(uniform(pairs, full.seed, "test"), round(self.share * len(pairs)))
            view = hold_out(view, links.src[hide], links.dst[hide], name)
        return view

    def describe(self, summary: ProtocolSummary, full: GraphView) -> None:
        together = "" if full.target.signed else ", both directions of a pair together"
        summary.record(f"Links were held out at random{together}.")


@dataclass(frozen=True)
class NewUserSplit(Split):
    """A share of the users lose their links, but for a number of them from 0 to `keep`."""

    name = "new-users"
    share: float
    keep: int

    def __call__(self, full: GraphView) -> GraphView:
        view, new = full, self.users(full)
        quota = (uniform(full.nodes.keys, full.seed, "quota") * (self.keep + 1)).astype(int)
        for name in self.targets:
            links = full.links(name)
            draws = uniform(full.pair_keys(links.src, links.dst, name), full.seed, "kept")
            ends, link = np.append(links.src, links.dst), np.tile(np.arange(len(draws)), 2)
            ends, link = ends[new[ends]], link[new[ends]]
            # A link between two new users stays only if both keep it.
            kept = lowest_in_groups(ends, draws[link], quota[ends])
            hide = np.unique(np.delete(link, kept))
            view = hold_out(view, links.src[hide], links.dst[hide], name)
        return view

    def users(self, full: GraphView) -> Flags:
        pool = full.undirected(self.targets[0]).degrees > 0
        pool &= full.nodes.is_type(full.schema.relation(self.targets[0]).src_type)
        if anchors := self._anchors(full):
            pool &= sum(full.undirected(name).degrees for name in anchors) > 0
        draws = np.where(pool, uniform(full.nodes.keys, full.seed, "new users"), np.inf)
        return lowest(draws, round(self.share * pool.sum()))

    def describe(self, summary: ProtocolSummary, full: GraphView) -> None:
        count = int(self.users(full).sum())
        anchored = " with an anchor" if self._anchors(full) else ""
        kept = f"kept from 0 to {self.keep} of its links" if self.keep else "lost all its links"
        bands = "it kept" if self.keep else "it had before"
        summary.record(
            f"{count:,} users{anchored} were made to look new: each {kept}, and only they are "
            f"ranked for. Results by degree count the links that {bands}.",
            new_users=count,
            keep_links=self.keep,
        )

    def _anchors(self, full: GraphView) -> list[str]:
        users = full.schema.relation(self.targets[0]).src_type
        return [
            name
            for name, each in full.schema.relations.items()
            if each.anchor and users in (each.src_type, each.dst_type)
        ]


@dataclass(frozen=True)
class GivenLinks(Split):
    """The links to find come from a table. Those that the graph has already are not new."""

    name = "given"

    def __call__(self, full: GraphView) -> GraphView:
        if not any(map(full.schema.restating, full.schema.relations)):
            return full
        target = full.target
        src, dst = full.nodes.find_pairs(target.src_type, target.dst_type, full.tables[TEST])
        new = ~full.adjacency().contains(src, dst)
        return hold_out(full, src[new], dst[new])

    def describe(self, summary: ProtocolSummary, full: GraphView) -> None:
        summary.record("The links to find were given, and measures saw the whole graph.")

    def held_out(self, full: GraphView, view: GraphView, summary: ProtocolSummary) -> Links:
        table, target = full.tables[TEST], full.target
        if not len(table):
            raise InputError("--test has no rows. Check the step that writes it.")
        distinct = table.group_by(["src", "dst"]).aggregate([])
        src, dst = full.nodes.find_pairs(target.src_type, target.dst_type, distinct)
        # Unknown ids share one number, so their pairs would pass for repeats.
        with_unknown = np.flatnonzero(np.maximum(src, dst) >= full.nodes.count)
        once = np.union1d(first_of_each(full, src, dst), with_unknown)
        src, dst = src[once], dst[once]
        new = (src != dst) & ~full.adjacency().contains(src, dst)
        if not new.any():
            raise InputError(
                f"None of the {len(table):,} rows of --test is a new link, which leaves no test "
                "link. The graph must not have them already: take them out of --edges."
            )
        self.describe(summary, full)
        known = int((~new).sum())
        summary.record_if(
            known > 0,
            f"{known:,} of them are left out, as self-loops or links that the graph has already.",
            training_links=len(full.links().src),
            held_out_links=int(new.sum()),
            known_test_links=known,
        )
        ones, never = np.ones(new.sum()), np.full(new.sum(), np.nan)
        return Links(src[new], dst[new], never, never, rows=ones.astype(np.int64), rating=ones)


@dataclass(frozen=True)
class GivenPairs(Split):
    """Labelled pairs come from a table. Any link that would give a label away is hidden."""

    name = "given"

    def __call__(self, full: GraphView) -> GraphView:
        src, dst, labels = self._pairs(full)
        telling = labels | full.target.signed
        return hold_out(full, src[telling], dst[telling])

    def positives(self, full: GraphView) -> Adjacency:
        """The links to tell from other pairs, or by their signs, which are their weights."""
        src, dst, labels = self._pairs(full)
        telling = labels | full.target.signed
        return signed_links(full, src[telling], dst[telling], np.where(labels[telling], 1.0, -1.0))

    def describe(self, summary: ProtocolSummary, full: GraphView) -> None:
        src, dst, labels = self._pairs(full)
        linked = full.adjacency().contains(src, dst)
        hidden = int((linked & (labels | full.target.signed)).sum())
        contrary = int(linked.sum()) - hidden
        sentence = "The test pairs and their labels were given."
        if hidden:
            sentence += (
                f" {hidden:,} of them were links of the graph, and were hidden from the measures."
            )
        summary.record(sentence, known_test_links=hidden)
        if contrary:
            summary.record(f"{contrary:,} pairs labelled 0 are links of the graph.")

    def _pairs(self, full: GraphView) -> tuple[Indices, Indices, Flags]:
        table, target = full.tables[TEST], full.target
        src, dst = full.nodes.find_pairs(target.src_type, target.dst_type, table)
        return src, dst, np.asarray(table["label"], dtype=bool)


def signed_links(view: GraphView, src: Indices, dst: Indices, signs: Floats) -> Adjacency:
    links = Adjacency.from_pairs(view.size, src, dst, signs)
    return links._replace(weights=np.sign(links.weights))


def _described_types(view: GraphView) -> list[str]:
    """The node types whose tables have more than ids."""
    tables = {kind: view.tables.get(f"nodes:{kind}") for kind in view.schema.types}
    return [kind for kind, table in tables.items() if table is not None and table.num_columns > 1]


def lowest(draws: np.ndarray, count: int) -> Flags:
    """Marks the `count` lowest draws, and any that equal one of them."""
    return draws <= (np.partition(draws, count - 1)[count - 1] if count else -np.inf)
