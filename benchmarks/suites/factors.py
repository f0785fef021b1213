"""Laplacian, factor and wrapper measures: the fit, then the top 10 of 10,000 sources."""

from benchmarks.harness import Bench
from benchmarks.inputs import Network
from benchmarks.rivals import FITTED_MEASURES, race_top_10


def run(bench: Bench) -> None:
    for measure in FITTED_MEASURES:
        race_top_10(Network(bench, 1_000_000), measure, 10_000)
