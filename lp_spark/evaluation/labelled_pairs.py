"""Pairs with labels, scored and classified at a threshold that no label has a say in."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lp_spark.engine.sharded.shard import Shard
from lp_spark.engine.sharded.stages import Job
from lp_spark.evaluation.protocol import Portion
from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.holdout.negatives import Targets, generator_for, is_unlinked, random_pairs
from lp_spark.holdout.sampling import random_nodes
from lp_spark.kernels.compiled import Flags, Floats, Indices, Offsets
from lp_spark.kernels.top_k import rounded
from lp_spark.measures.scorers.base import Scorer
from lp_spark.metrics.classification import LabelledScores
from lp_spark.metrics.ranking import nulls_last

FALSE_ALARMS = 0.05
_REFERENCE_PAIRS, _REFERENCE_SOURCES = 4_000, 400

PairAnswer = tuple[Offsets, Floats]
"""The positions of some of the pairs, and their scores."""


@dataclass(frozen=True)
class LabelledPairs:
    """Labelled pairs, followed by the unlabelled ones from which a threshold is chosen."""

    src: Indices
    dst: Indices
    labels: Flags
    quantile: float
    """The share of the unlabelled pairs that the threshold rejects."""

    @staticmethod
    def of_links(
        job: Job,
        src: Indices,
        dst: Indices,
        labels: Flags,
        sources: Indices | None,
        summary: ProtocolSummary,
    ) -> "LabelledPairs":
        """The threshold comes from random pairs that start at `sources`, or else anywhere."""
        generator, target = generator_for(job.seed, "threshold"), job.schema.target
        if sources is None:
            among = partial(_present, target.src_type)
            sources = random_nodes(job, among, _REFERENCE_SOURCES, ("threshold",))
        chosen = generator.permutation(sources)[:_REFERENCE_SOURCES]
        targets = Targets.of(job, partial(_present, target.dst_type))
        near, far = random_pairs(
            job, chosen, np.ones(len(chosen)), targets, is_unlinked, _REFERENCE_PAIRS, generator
        )
        summary.record(
            f"Each measure's threshold is the score that {FALSE_ALARMS:.0%} of random pairs "
            "unlinked in training exceed. No test label has a say in it."
        )
        return LabelledPairs(np.append(src, near), np.append(dst, far), labels, 1 - FALSE_ALARMS)

    def ask(self, scorer: Scorer, portion: Portion) -> PairAnswer:
        own = np.flatnonzero(portion.owns(self.src))
        src, dst = self.src[own], self.dst[own]
        return own, rounded(np.where(src == dst, np.nan, scorer.pairs(src, dst)))

    def compute_metrics(self, card: Scorecard, answers: list[PairAnswer]) -> Floats:
        """Adds the classification figures, and returns the labelled pairs' scores."""
        scores = np.empty(len(self.src))
        for own, values in answers:
            scores[own] = values
        labelled, unlabelled = np.split(scores, [len(self.labels)])
        reference = nulls_last(unlabelled if len(unlabelled) else labelled)
        threshold = np.sort(reference)[int(self.quantile * (len(reference) - 1))]
        card.add_classification(LabelledScores(labelled, self.labels), float(threshold))
        return labelled


def _present(node_type: str, shard: Shard) -> Flags:
    return shard.present & shard.nodes.is_type(node_type)
