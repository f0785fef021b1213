"""The main figures of an evaluation, as a table in the terminal."""

import re
from collections.abc import Container, Iterable, Sequence

from lp_spark.engine.run_log import note
from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.report import wording

_BREAKS = re.compile(r" |(?<=\w{9})(?=@)")  # narrow headers leave room for names in 80 columns


def show(comparisons: Sequence[Comparison]) -> None:
    """The main figures on standard output, and the protocol in the run summary."""
    for comparison in comparisons:
        metrics, verdict = wording.main_metrics(comparison), wording.verdict(comparison)
        header = ["measure", *(_BREAKS.sub("\n", wording.label(metric)) for metric in metrics)]
        rows = [
            (card.measure, *(wording.figure(card.metrics[metric].value) for metric in metrics))
            for card in comparison.ranked
        ]
        target = f"{comparison.target}: " if len(comparisons) > 1 else ""
        conclusion = f"{target}{verdict.title}. {verdict.reason}"
        print_table(header, rows, range(1, len(header)), conclusion)
        note(*comparison.summary.words)
        if len(comparison.scorecards) == 1:  # with several, only the report has room for these
            note(*comparison.scorecards[0].notes)
        note(*(f"{name} was left out. {why}" for name, why in comparison.skipped.items()))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Container[int], *below: str
) -> None:
    """`numbers` holds the positions of the columns to set right."""
    # Imported here, since every job loads this module.
    from rich import box
    from rich.console import Console
    from rich.table import Table

    figures = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, title in enumerate(header):
        figures.add_column(title, justify="right" if at in numbers else "left", overflow="fold")
    for row in rows:
        figures.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(figures, *below)
