"""A protocol: the questions that every measure is asked, and how its answers become a scorecard."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from lp_spark.evaluation.scorecard import Scorecard
from lp_spark.evaluation.summary import ProtocolSummary
from lp_spark.kernels.compiled import Indices
from lp_spark.measures.scorers.base import Scorer


class Settings(NamedTuple):
    cutoffs: tuple[int, ...]
    core: int = 0
    min_hops: int = 1
    negatives: int | None = None
    sample: int | None = None
    within: str | None = None
    aligning: bool = False
    """The target is the anchors of two networks, and the one measure is the aligner."""
    min_score: float = 0.0

    @property
    def main_cutoff(self) -> int:
        return 10 if 10 in self.cutoffs else self.cutoffs[0]


class Portion(NamedTuple):
    """One task's part of a measure's work. Nodes are numbered by hash, so parts are about equal."""

    place: int
    of: int

    def owns(self, nodes: Indices) -> np.ndarray:
        return nodes % self.of == self.place


class Protocol(ABC):
    """It is sent to every task, so it holds arrays but never a view."""

    summary: ProtocolSummary

    @abstractmethod
    def ask(self, scorer: Scorer, portion: Portion) -> Any:
        """The answers for one portion of the sources."""

    @abstractmethod
    def compute_metrics(self, card: Scorecard, answers: list[Any], probabilities: bool) -> None:
        """Fill in the scorecard from the answers of every portion."""

    @abstractmethod
    def sources(self) -> Indices:
        """The nodes whose scores are needed, ascending."""
