"""The splits that a user chooses from. Each finds its rule for a graph, and says what it did."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from lp_spark.engine.sharded.distribution import Distribution
from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.errors import InputError
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.graph.schema import Step
from lp_spark.holdout.folds import Splitter
from lp_spark.holdout.given import PairTable
from lp_spark.holdout.negatives import first_of_each
from lp_spark.holdout.rules import AtRandom, Listed, NewUsers, Rule, TimeCut, births
from lp_spark.holdout.sampling import are_links
from lp_spark.io import TimeScale
from lp_spark.kernels.compiled import Floats

TEST = "test"
"""The side table of given test pairs."""


@dataclass(frozen=True)
class Split(ABC):
    name: ClassVar[str]
    targets: tuple[str, ...]
    """The relations that lose links."""

    @abstractmethod
    def rule(self, splitter: Splitter, summary: ProtocolSummary) -> Rule: ...

    def account(self, job: Job, held: int, training: int, summary: ProtocolSummary) -> None:
        """Record how many links of the graph of `job` were held out, or refuse an empty side."""
        total = held + training
        if not (held and training):
            raise InputError(
                f"The {self.name} split holds out {held:,} of the {total:,} links of "
                f"{job.schema.target.name!r}, which leaves no {'training' if held else 'test'} "
                f"link. {self.remedy(job)}"
            )
        summary.record(
            f"That holds out {held:,} of {total:,} links ({held / total:.1%}).",
            training_links=training,
            held_out_links=held,
            test_share=held / total,
        )

    def remedy(self, job: Job) -> str:
        return "Change --test-share, or give more links."


@dataclass(frozen=True)
class TimeSplit(Split):
    name = "time"
    share: float
    cut: float | None
    scale: TimeScale
    untimed_tables: tuple[str, ...] = ()

    def rule(self, splitter: Splitter, summary: ProtocolSummary) -> TimeCut:
        moment = self._nearest_cut(splitter.job) if self.cut is None else self.cut
        relations = splitter.job.schema.relations
        untimed = [name for name, each in relations.items() if not each.timed]
        uncut, cut = [*map(repr, untimed), *self.untimed_tables], self.scale.show(moment)
        seen = "Of the relations with times, measures saw" if uncut else "Measures saw"
        summary.record(
            f"{seen} only the rows before {cut}. Pairs first linked from then on are held out, and "
            "equal times are never parted.",
            cut=cut,
        )
        summary.record_if(
            bool(uncut),
            f"What has no times could not be cut, and may hold later facts: {', '.join(uncut)}.",
            uncut=untimed,
        )
        return TimeCut(self.targets, moment)

    def remedy(self, job: Job) -> str:
        times = births(job, job.schema.target.name)
        return (
            f"Links first appear from {self.scale.show(times.nth(0))} to "
            f"{self.scale.show(times.highest)}. Give a --cut inside that, or use --split random."
        )

    def _nearest_cut(self, job: Job) -> float:
        """The one between two times that comes nearest to the share."""
        with job.freeing():
            times = births(job, self.targets[0])
            near = times.nth(min(int((1 - self.share) * times.size), times.size - 1))
            cuts = [times.above(np.nextafter(near, -np.inf)), times.above(near)]
        if not (cuts := [(later, cut) for later, cut in cuts if 0 < later < times.size]):
            raise InputError(
                f"Every link first appears at {self.scale.show(near)}, so a time split leaves "
                "no test link. Check --time, or use --split random."
            )
        return float(min(cuts, key=lambda each: abs(each[0] / times.size - self.share))[1])


@dataclass(frozen=True)
class RandomSplit(Split):
    name = "random"
    share: float

    def rule(self, splitter: Splitter, summary: ProtocolSummary) -> AtRandom:
        together = (
            "" if splitter.job.schema.target.signed else ", both directions of a pair together"
        )
        summary.record(f"Links were held out at random{together}.")
        rule = AtRandom(self.targets, ("test",))
        bounds = ((0.0, self._highest_draw(splitter, rule, name)) for name in self.targets)
        return replace(rule, bounds=tuple(bounds))

    def _highest_draw(self, splitter: Splitter, rule: AtRandom, relation: str) -> float:
        def of_links(shard: Shard) -> Iterator[Floats]:
            return (rule.draws(shard, Step(relation), each) for each in shard.links(relation))

        keys = splitter.keys
        with splitter.job.freeing():
            draws = Distribution(splitter.job, of_links, keys)
            return draws.nth(round(self.share * draws.size) - 1)


@dataclass(frozen=True)
class NewUserSplit(Split):
    """A share of the users lose their links, but for a number of them from 0 to `keep`."""

    name = "new-users"
    share: float
    keep: int

    def rule(self, splitter: Splitter, summary: ProtocolSummary) -> NewUsers:
        job, rule = splitter.job, NewUsers(self.targets, ("kept",), self.keep)

        def of_users(shard: Shard) -> Iterator[Floats]:
            draws = rule.user_draws(shard)
            yield draws[~np.isnan(draws)]

        with job.freeing():
            draws = Distribution(job, of_users)
            count = round(self.share * draws.size)
            highest = draws.nth(count - 1)
        anchors = job.schema.anchors_of(job.schema.relation(self.targets[0]).src_type)
        kept = f"kept from 0 to {self.keep} of its links" if self.keep else "lost all its links"
        bands = "it kept" if self.keep else "it had before"
        summary.record(
            f"{count:,} users{' with an anchor' if anchors else ''} were made to look new: each "
            f"{kept}, and only they are ranked for. Results by degree count the links "
            f"that {bands}.",
            new_users=count,
            keep_links=self.keep,
        )
        return replace(rule, highest=highest)


@dataclass(frozen=True)
class GivenLinks(Split):
    """The links to find come from a table. Those that the graph has already are not new."""

    name = "given"

    def rule(self, splitter: Splitter, summary: ProtocolSummary) -> Listed:
        job, schema = splitter.job, splitter.job.schema
        table, src, dst, unknown = PairTable.of(job, TEST)
        if not len(table):
            raise InputError("--test has no rows. Check the step that writes it.")
        # Unknown ids share one number, so only the ids tell their pairs from repeats.
        numbered = table.append_column("row", pa.array(np.arange(len(table))))
        distinct = (
            numbered.group_by(["src", "dst"]).aggregate([("row", "min")])["row_min"].to_numpy()
        )
        once = np.union1d(
            first_of_each(src, dst, schema.target.symmetric), distinct[unknown[distinct]]
        )
        src, dst = src[once], dst[once]
        new = (src != dst) & ~are_links(job, src, dst)
        if not new.any():
            raise InputError(
                f"None of the {len(table):,} rows of --test is a new link, which leaves no test "
                "link. The graph must not have them already: take them out of --edges."
            )
        summary.record("The links to find were given, and measures saw the whole graph.")
        known = int((~new).sum())
        summary.record_if(
            known > 0,
            f"{known:,} of them are left out, as self-loops or links that the graph has already.",
            known_test_links=known,
        )
        is_restated = any(map(schema.restating, schema.relations))
        return Listed(self.targets, src[new], dst[new], np.ones(new.sum()), is_restated)

    def account(self, job: Job, held: int, training: int, summary: ProtocolSummary) -> None:
        summary.facts |= {"training_links": training, "held_out_links": held}


@dataclass(frozen=True)
class GivenPairs(Split):
    """Labelled pairs come from a table. Any link that would give a label away is hidden."""

    name = "given"

    def rule(self, splitter: Splitter, summary: ProtocolSummary) -> Listed:
        return self.rule_for(PairTable.of(splitter.job, TEST), splitter.job, summary)

    def rule_for(self, pairs: PairTable, job: Job, summary: ProtocolSummary) -> Listed:
        labels = pairs.labels
        telling, linked = labels | job.schema.target.signed, are_links(job, pairs.src, pairs.dst)
        hidden = int((linked & telling).sum())
        sentence = "The test pairs and their labels were given."
        if hidden:
            sentence += (
                f" {hidden:,} of them were links of the graph, and were hidden from the measures."
            )
        summary.record(sentence, known_test_links=hidden)
        if contrary := int(linked.sum()) - hidden:
            summary.record(f"{contrary:,} pairs labelled 0 are links of the graph.")
        signs = np.where(labels[telling], 1.0, -1.0)
        return Listed(self.targets, pairs.src[telling], pairs.dst[telling], signs)
