"""Which features a model reads. The same plan serves training and every later graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lp_spark.measures.base import Measure
from lp_spark.model.features.routes import Route

if TYPE_CHECKING:
    from lp_spark.model.model import Learned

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
    companions: Mapping[str, "Learned"] = field(default_factory=dict)
    """Other targets' models, by the hop that follows their predictions."""
