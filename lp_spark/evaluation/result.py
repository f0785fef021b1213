"""What `evaluate` returns."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import starmap
from os import PathLike
from typing import TYPE_CHECKING, Any

from lp_spark.engine.session import spark_session
from lp_spark.errors import unknown
from lp_spark.evaluation.comparison import Comparison
from lp_spark.evaluation.floors import Floor
from lp_spark.evaluation.report import render_fragment, render_page
from lp_spark.io import FolderOutput, Input
from lp_spark.metrics.bootstrap import Estimate
from lp_spark.model.supervised import Model

if TYPE_CHECKING:
    import pandas as pd

KIND = "report"


class Evaluation:
    """Figures for each measure. In a notebook it shows as the report.

    With several targets, a figure is named `<relation>/<metric>`.
    """

    def __init__(self, comparisons: Sequence[Comparison], inputs: Sequence[Input] = ()) -> None:
        self.comparisons, self._inputs = list(comparisons), inputs

    @property
    def results(self) -> dict[str, dict[str, float]]:
        """Each measure's figures, as in `metrics.json`."""
        results: dict[str, dict[str, float]] = {}
        for part in self.comparisons:
            for measure, metrics in part.results().items():
                named = {self._named(part, metric): value for metric, value in metrics.items()}
                results.setdefault(measure, {}).update(named)
        return results

    @property
    def protocol(self) -> dict[str, Any]:
        if len(self.comparisons) == 1:
            return self.comparisons[0].protocol_as_json()
        return {part.target: part.protocol_as_json() for part in self.comparisons}

    @property
    def metrics(self) -> dict[str, float]:
        """The figures, flat, with keys that MLflow accepts, such as `jaccard.recall_at_10`."""
        return {
            f"{_plain_key(measure)}.{_plain_key(metric)}": value
            for measure, metrics in self.results.items()
            for metric, value in metrics.items()
        }

    def to_pandas(self) -> "pd.DataFrame":
        """One row per measure, one column per figure."""
        import pandas as pd  # slow to import, and no job needs it

        return pd.DataFrame.from_dict(self.results, orient="index").rename_axis("measure")

    def estimate(self, measure: str, metric: str) -> Estimate:
        """A figure with its `.interval`. Subtract one from another for the paired difference."""
        estimates = self._estimates()
        if measure not in estimates:
            raise unknown("evaluated measure", measure, estimates)
        if metric not in estimates[measure]:
            raise unknown("metric", metric, estimates[measure])
        return estimates[measure][metric]

    @property
    def models(self) -> dict[str, Model]:
        """The very models that were evaluated, to save or to predict with."""
        return {
            self._named(part, name): model
            for part in self.comparisons
            for name, model in part.models.items()
        }

    def shortfalls(self, floors: Mapping[str, float]) -> list[str]:
        """A sentence for each floor that is missed.

        A key is a metric, which the best measure of each target must reach, or `measure:metric`.
        """
        missed = []
        for floor in starmap(Floor.of, floors.items()):
            for measure, metric in self._held_to(floor):
                value = self.estimate(measure, metric).value
                if value < floor.least:
                    missed.append(f"{metric} of {measure} is {value:.4g}, under {floor.least:g}.")
        return missed

    def as_json(self) -> dict[str, Any]:
        if len(self.comparisons) == 1:
            return self.comparisons[0].as_json()
        targets = {part.target: part.as_json() for part in self.comparisons}
        return {"protocol": self.protocol, "results": self.results, "targets": targets}

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        return render_page(self.comparisons)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write `metrics.json` and `report.html` to a folder, at any path that Spark can write."""
        with FolderOutput(spark_session(), path, overwrite, self._inputs, KIND) as folder:
            self.write_into(folder)

    def write_into(self, folder: FolderOutput) -> None:
        metrics = json.dumps(self.as_json(), indent=2, ensure_ascii=False, allow_nan=False)
        folder.write_text("metrics.json", metrics + "\n")
        folder.write_text("report.html", self.to_html())

    def _repr_html_(self) -> str:
        return render_fragment(self.comparisons)

    def __repr__(self) -> str:
        headlines = [self._named(part, part.summary.headline) for part in self.comparisons]
        return self.to_pandas()[headlines].to_string()

    def _named(self, comparison: Comparison, name: str) -> str:
        return f"{comparison.target}/{name}" if len(self.comparisons) > 1 else name

    def _estimates(self) -> dict[str, dict[str, Estimate]]:
        estimates: dict[str, dict[str, Estimate]] = {}
        for part in self.comparisons:
            for card in part.scorecards:
                named = {self._named(part, name): value for name, value in card.metrics.items()}
                estimates.setdefault(card.measure, {}).update(named)
        return estimates

    def _held_to(self, floor: Floor) -> list[tuple[str, str]]:
        """The measures and figures that the floor stands for."""
        floor.check_target([part.target for part in self.comparisons])
        return [
            (floor.measure or part.ranked[0].measure, self._named(part, floor.metric))
            for part in self.comparisons
            if floor.target in ("", part.target)
        ]


def _plain_key(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name.replace("@", "_at_").replace("^", "rev_")).strip("_")
