"""Which features a model reads. The same plan serves training and every later graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lp_spark.measures.base import Measure
from lp_spark.model.features.routes import Route

CANDIDATES = 300
PAIR_TABLE = "pair_features"

Named = Iterator[tuple[str, np.ndarray]]
"""Features, each with one value per pair."""


@dataclass(frozen=True)
class FeaturePlan:
    standard: bool = True
    """The built-in features. Without them the walks still choose the candidates."""
    meta_paths: tuple[Route, ...] = ()
    measures: tuple[Measure, ...] = ()
    node_columns: tuple[str, ...] = ()
    pair_columns: tuple[str, ...] = ()
    companions: Mapping[str, Any] = field(default_factory=dict)
    """What was `Learned` for other targets, by the hop that follows their predictions."""
