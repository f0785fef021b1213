"""The report's line charts, as inline SVG. Names of measures go in the page, never in a chart."""

import io
import re
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.report.wording import label
from lp_spark.evaluation.scorecard import Scorecard

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#9aa4b1"
_INK = "#55606e"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lp-spark",
    "font.size": 10,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": _INK,
    "grid.color": "#e8ebef",
    "xtick.color": _INK,
    "ytick.color": _INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
}


@dataclass(frozen=True)
class Chart:
    svg: Markup
    cards: list[Scorecard]  # for the legend


class Charts:
    """Charts of the best few measures: more lines than colours could not be read."""

    def __init__(self, comparison: Comparison) -> None:
        self.shown = comparison.ranked[: len(PALETTE)]
        self._comparison = comparison

    def colour(self, card: Scorecard) -> str:
        return PALETTE[self.shown.index(card)] if card in self.shown else GREY

    def draw(self, name: str, cards: list[Scorecard] | None = None) -> Chart | None:
        """The chart of that name, or None if no measure has anything to put in it."""
        cards = cards or [
            card
            for card in self.shown
            if name in card.curves or (name == "recall_by_degree" and card.by_degree)
        ]
        if not cards:
            return None
        # The defaults come first, so that a notebook's own theme does not change the report.
        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            figure = Figure(figsize=(5, 3.3))
            getattr(self, f"_{name}")(figure.add_axes((0.135, 0.15, 0.835, 0.82)), cards)
            return Chart(_inline(figure), cards)

    def _lines(self, axes: Axes, cards: list[Scorecard], name: str, **style: Any) -> None:
        for card in reversed(cards):  # the best is drawn last, on top
            curve = card.curves[name]
            axes.plot(curve.x, curve.y, color=self.colour(card), **style)

    def _recall_by_k(self, axes: Axes, cards: list[Scorecard]) -> None:
        self._lines(axes, cards, "recall_by_k", marker="o")
        axes.set(xscale="log", xlabel="k", ylabel="recall@k", ylim=(0, None))
        ticks = [1, 2, 5, 10, 20, 50, 100]
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.xaxis.set_minor_locator(NullLocator())

    def _recall_by_degree(self, axes: Axes, cards: list[Scorecard]) -> None:
        bands = cards[0].by_degree
        for card in reversed(cards):
            recall = [band.recall.value for band in card.by_degree]
            axes.plot(recall, color=self.colour(card), marker="o")
        low, high = np.transpose([band.recall.interval for band in bands])
        axes.fill_between(range(len(bands)), low, high, color=self.colour(cards[0]), alpha=0.12)
        axes.set_xticks(range(len(bands)), [band.links for band in bands])
        headline = label(self._comparison.summary.headline)
        axes.set(xlabel="links that the node had", ylabel=headline, ylim=(0, None))

    def _roc(self, axes: Axes, cards: list[Scorecard]) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        self._lines(axes, cards, "roc")
        axes.set(xlabel="false positive rate", ylabel="true positive rate")

    def _precision_recall(self, axes: Axes, cards: list[Scorecard]) -> None:
        axes.axhline(cards[0].curves["precision_recall"].y[-1], color=GREY, linestyle=":")
        self._lines(axes, cards, "precision_recall", drawstyle="steps-pre")
        axes.set(xlabel="recall", ylabel="precision", ylim=(0, 1.04))

    def _calibration(self, axes: Axes, cards: list[Scorecard]) -> None:
        self._lines(axes, cards, "calibration", marker="o")
        top = max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot([0, top], [0, top], color=GREY, linestyle=":", zorder=1)
        axes.set(xlabel="predicted probability", ylabel="share that were positive")

    def _spectrum(self, axes: Axes, cards: list[Scorecard]) -> None:
        for card in cards:
            assert card.spectrum is not None
            observed, fitted = card.spectrum.observed, card.spectrum.fitted
            axes.plot(observed.x, observed.y, "o", color=GREY)
            axes.plot(fitted.x, fitted.y, color=self.colour(card))
        axes.set(xlabel="eigenvalue of the older links", ylabel="weight in the newer links")


def _inline(figure: Figure) -> Markup:
    """The bare `<svg>`, without matplotlib's `*` style rule, which would reach the whole page."""
    buffer = io.StringIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", transparent=True, metadata=blank)
    svg = buffer.getvalue()
    return Markup(re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.DOTALL))
