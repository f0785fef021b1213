"""One run of a job: its settings, its session and graph, and the record that it leaves."""

import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from lp_spark import __version__
from lp_spark.api.graph import ONLY_RELATION, Graph
from lp_spark.cli.config import RELATIONS
from lp_spark.cli.interruption import Interruption
from lp_spark.cli.options import RELATION, Option
from lp_spark.engine.run_log import RunLog, note, stage, with_counters
from lp_spark.engine.session import spark_session
from lp_spark.errors import InputError
from lp_spark.graph.relation import Relation
from lp_spark.io import Output, formula_count
from lp_spark.measures.parser import as_measure


class Job:
    """`job["top_k"]` is a setting: from a flag, else the config, else the option's default."""

    def __init__(self, name: str, options: Mapping[str, Option], given: Mapping[str, Any]) -> None:
        self.name, self._options = name, options
        self.settings = {key: option.default for key, option in options.items()} | dict(given)
        self.run_log = RunLog()
        self.cleanup = ExitStack()
        self.interruption = Interruption()
        self._started = time.time()

    def __getitem__(self, key: str) -> Any:
        return self.settings[key]

    def required(self, key: str) -> Any:
        if self[key] is None:
            option = self._options[key]
            raise InputError(f"{self.name} needs {option.flag}: {option.help}.")
        return self[key]

    def given(self, *keys: str) -> dict[str, Any]:
        """Those of these settings that have a value, as keywords for the Python function."""
        return {key: self[key] for key in keys if self[key] is not None}

    @cached_property
    def spark(self) -> SparkSession:
        places = (self[key] for key, each in self._options.items() if each.is_path)
        tables = [*self.inputs, *places]
        return self.interruption.start(lambda: spark_session(self["master"], tables=tables))

    @cached_property
    def graph(self) -> Graph:
        relations = {name: Relation(**keys) for name, keys in self._relations().items()}
        assert self.spark  # the graph's tables are read in the active session
        options = {
            "nodes": self._nodes(relations),
            **self.given(
                "attributes", "pair_features", "task_memory", "shards", "scratch", "restates"
            ),
        }
        return self.cleanup.enter_context(Graph(relations, self["target"], **options))

    @property
    def inputs(self) -> list[str]:
        """Everything that the run reads."""
        named = [self[key] for key, option in self._options.items() if option.reads and self[key]]
        places = [
            each for value in named for each in ([value] if isinstance(value, str) else value)
        ]
        places += [
            each.partition("=")[2] for each in self.settings.get("nodes") or [] if "=" in each
        ]
        measures = (as_measure(each) for each in self.settings.get("measure") or [] if "(" in each)
        places += [place for each in measures for inner in each.nested() for place in inner.reads]
        return places + [
            keys["edges"] for keys in self.settings.get(RELATIONS, {}).values() if "edges" in keys
        ]

    @property
    def seconds(self) -> float:
        return time.time() - self._started

    def output(self, location: str) -> Output:
        """Checked now, before any work."""
        output = Output(self.spark, location, self["overwrite"], self.inputs)
        self.run_log.writes_table = output.is_table
        return output

    def write(self, output: Output, result: DataFrame, doing: str) -> None:
        def describe(totals: dict[str, Any]) -> Iterator[str]:
            if count := totals["formulas"]:
                yield f"Put an apostrophe before {count:,} cells that a spreadsheet would run."

        if output.is_text:
            totals = {"formulas": formula_count(result)}
            result = with_counters(result, self.graph.engine.storage, describe, totals)
        with stage(self.spark, doing):
            output.write(result, self.record)
        note(f"Wrote {output.location}")

    def record(self) -> dict[str, Any]:
        """Settings, versions, counts and timings. Call it once the output's rows are written."""
        while self.run_log.counters:
            self.run_log.counters.pop(0)()
        built = vars(self).get("graph") and vars(self.graph).get("engine")
        libraries = {name: version(name) for name in ("numba", "numpy", "pyarrow")}
        return {
            "job": self.name,
            "started": datetime.fromtimestamp(self._started, UTC).isoformat("T", "seconds"),
            "settings": {
                key: value for key, value in self.settings.items() if value not in (None, {})
            }
            | {"master": (self["master"] or "").partition(";")[0] or None},  # a token may follow
            "versions": {
                "lp-spark": __version__,
                "spark": self.spark.version,
                "python": platform.python_version(),
                **libraries,
            },
            "counts": {**(built.statistics.counts() if built else {}), **self.run_log.counts},
            "seconds": {**self.run_log.seconds, "total": round(self.seconds, 3)},
            "summary": self.run_log.notes,
        }

    def _relations(self) -> dict[str, dict[str, Any]]:
        flags = self.given(*(option.name for option in RELATION))
        listed = self.settings.get(RELATIONS)
        if not listed:
            return {ONLY_RELATION: {**flags, "edges": self.required("edges")}}
        # A window in time is the one thing that holds for every relation at once.
        windows = {key: flags.pop(key) for key in ("since", "as_of", "half_life") if key in flags}
        if flags:
            raise InputError(
                f"The config lists relations, so {self._options[next(iter(flags))].flag} belongs "
                "in one of their sections, [relations.NAME]."
            )
        if windows and not any("time" in keys for keys in listed.values()):
            raise InputError(f"{', '.join(windows)} needs a relation that has a time.")
        for name, keys in listed.items():
            if "edges" not in keys:
                raise InputError(f"[relations.{name}] needs edges, the table of its links.")
        return {name: keys | windows if "time" in keys else keys for name, keys in listed.items()}

    def _nodes(self, relations: Mapping[str, Relation]) -> str | dict[str, str] | None:
        given: Sequence[str] = self["nodes"] or []
        types = {kind for each in relations.values() for kind in (each.src_type, each.dst_type)}
        by_type = {kind: place for kind, _, place in (each.partition("=") for each in given)}
        if len(given) == 1 and {*types, "node"}.isdisjoint(by_type):
            return given[0]
        if not all(by_type.values()):
            raise InputError("Give each of several node tables its type: --nodes user=users.csv.")
        return by_type or None
