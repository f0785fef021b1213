"""Account matching as a measure of the anchor relation."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lp_spark.alignment.anchors import check_networks, known_anchors
from lp_spark.alignment.candidates import Pairs
from lp_spark.alignment.competition import Competition, sigmoid
from lp_spark.alignment.cross_validation import LEAST_ANCHORS, cross_validate
from lp_spark.alignment.evidence import describe, starting_weights
from lp_spark.alignment.feedback import MOST_ROUNDS, Feedback
from lp_spark.alignment.networks import Networks
from lp_spark.alignment.scorer import Matches, MatchOptions
from lp_spark.engine.engine import Engine
from lp_spark.engine.run_log import note, stage
from lp_spark.engine.whole.task import Task
from lp_spark.graph.schema import Schema
from lp_spark.graph.statistics import GraphStatistics
from lp_spark.graph.view import GraphView
from lp_spark.kernels.adjacency import Adjacency
from lp_spark.kernels.compiled import Floats
from lp_spark.measures.base import Fitted, Measure

if TYPE_CHECKING:
    from lp_spark.model.classifier import Predictor, Sample

_BYTES_PER_ACCOUNT = 6_000  # for its candidates
_VALIDATION = "cross-validate alignment"
_UNCHECKED_DOUBT = 3.0  # feedback makes beliefs too sure, and without anchors nothing measures it
_MOST_RAISE = 1.0  # in log-odds: a classifier that saw few mistakes must not promote the hopeless
_UNCALIBRATED = (
    "Too few anchors were found again when hidden to train on, so the scores are the model's "
    "unchecked beliefs. Give more anchors, or check a sample of the matches."
)


@dataclass(frozen=True)
class FittedWeights:
    """What the anchors taught. Without enough of them, nothing."""

    weights: tuple[Floats, ...] = ()
    classifier: "Predictor | None" = None

    def probability(self, networks: Networks, pairs: Pairs, competition: Competition) -> Floats:
        """The probability that each pair is one person."""
        beliefs = competition.log_odds
        if self.classifier is None:
            likely = sigmoid(np.minimum(beliefs, beliefs / _UNCHECKED_DOUBT))
        else:
            features = describe(networks, pairs, beliefs, competition.affinity)
            likely = np.minimum(
                self.classifier.probability(features), sigmoid(beliefs + _MOST_RAISE)
            )
        # An account has one partner at most, so its candidates' chances cannot add up to more.
        left, right = (np.bincount(end, likely)[end] for end in pairs)
        return likely / np.maximum(np.maximum(left, right), 1)


@dataclass(frozen=True)
class Aligner(Measure):
    """The probability that two accounts are one person's (after MNA: Kong, Zhang and Yu 2013)."""

    # It has no `kind`, so that no --measure names it: `align` is the way to it.
    explains_itself = True
    name: str = field(default="align", kw_only=True)
    selection: MatchOptions = field(default=MatchOptions(), repr=False)
    fitted_weights: FittedWeights | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.name

    def check(self, schema: Schema, statistics: GraphStatistics | None) -> None:
        check_networks(schema, statistics)

    def working_bytes(self, schema: Schema, statistics: GraphStatistics) -> float:
        accounts = sum(
            statistics.nodes[each] for each in (schema.target.src_type, schema.target.dst_type)
        )
        return super().working_bytes(schema, statistics) + _BYTES_PER_ACCOUNT * accounts

    def prepare(self, engine: Engine) -> "Aligner":
        if self.fitted_weights is not None:
            return self
        from lp_spark.model.classifier import ROW_SCHEMA, fit_classifier, require_mllib

        require_mllib(engine.spark)

        def validated(task: Task) -> "tuple[Sample | None, tuple[FittedWeights, bool, list[str]]]":
            fitted_weights, sample, lines = study(task.view)
            return sample, (fitted_weights, sample is not None, lines)

        engine, (fitted_weights, has_sample, lines) = engine.broadcast(_VALIDATION, validated)
        note(*lines)
        if not has_sample:
            return replace(self, fitted_weights=fitted_weights)
        rows = engine.frame(lambda task: [task.value(_VALIDATION).to_arrow()], ROW_SCHEMA, tasks=1)
        with stage(engine.spark, "train classifier"):
            fitted, _ = fit_classifier(rows, engine.router, "logistic_regression", engine.seed)
        return replace(self, fitted_weights=replace(fitted_weights, classifier=fitted.predictor))

    def fit(self, view: GraphView) -> Fitted:
        fitted_weights, networks = self.fitted_weights or study(view)[0], Networks(view)
        feedback = Feedback(networks, known_anchors(networks))
        for weights in fitted_weights.weights or [starting_weights(networks)] * MOST_ROUNDS:
            latest = feedback.next_round()
            pairs, competition = latest.pairs, latest.compete(weights)
            del latest  # its features are the largest thing in memory
            feedback.believe(pairs, competition)
            if feedback.settled and not fitted_weights.weights:
                break
        likely = fitted_weights.probability(networks, pairs, competition)
        scores = Adjacency.from_pairs(view.size, *pairs, likely)
        left, right = ((feedback.free & own).sum() for own in (networks.is_left, networks.is_right))
        line = (
            f"Scored {pairs.total:,} pairs of the {left:,} left and {right:,} right accounts "
            "that have no anchor."
        )
        return Fitted(partial(Matches, scores=scores, selection=self.selection), (line,))


def study(view: GraphView) -> "tuple[FittedWeights, Sample | None, list[str]]":
    """The weights of each round, the classifier's training rows, and lines for the summary."""
    from lp_spark.alignment.examples import training_sample  # MLlib is slow to import

    networks = Networks(view)
    anchors = known_anchors(networks)
    if anchors.total < LEAST_ANCHORS:
        return FittedWeights(), None, [_UNCALIBRATED]
    validation = cross_validate(networks, anchors)
    fitted_weights = FittedWeights(tuple(validation.weights))
    sample, overlaps = training_sample(networks, validation)
    if sample.rarer_label_count < LEAST_ANCHORS:
        return fitted_weights, None, [_UNCALIBRATED]
    line = (
        f"Trained by hiding {validation.folds[0].hidden.total:,} of the {anchors.total:,} anchors "
        f"and finding them again, {len(validation.folds)} times over. "
        f"The scores allow for {1 - overlaps[0]:.0%} of the other left accounts and "
        f"{1 - overlaps[1]:.0%} of the right ones having no partner."
    )
    return fitted_weights, sample, [line]
