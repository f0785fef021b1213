"""Options, each of which is a flag and a config key. These are the ones that jobs share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    name: str
    help: str
    type: Callable[[str], Any] = str
    """`bool` makes a switch."""
    metavar: str | None = None
    default: Any = None
    many: bool = False
    """The flag may be repeated, and the key may hold a list."""
    reads: bool = False
    """It names an input, which no output may replace."""
    is_path: bool = False
    """In a config file, it is relative to that file. Inputs always are."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


Groups = dict[str, list[Option]]


def table(name: str, help: str, many: bool = False) -> Option:
    return Option(name, help, metavar="TABLE", many=many, reads=True)


def column(name: str, help: str) -> Option:
    return Option(name, help, metavar="COLUMN")


RELATION = [
    table("edges", "the links: a file, folder, glob, delta:PATH or table:NAME"),
    column("src", "where links start, by name or by position from 1"),
    column("dst", "where links end"),
    column("weight", "positive weights, or log1p(COLUMN); those of repeated rows add up"),
    column("time", "Unix times, years, dates or timestamps"),
    column("sign", "trust above zero, distrust below; implies --directed"),
    Option("directed", "links have a direction", bool),
    Option(
        "src_type", "the node type of --src; two different types have separate ids", metavar="TYPE"
    ),
    Option("dst_type", "the node type of --dst", metavar="TYPE"),
    Option("where", "keep only the rows that meet this Spark SQL condition", metavar="SQL"),
    Option("since", "keep only the rows from this time on", metavar="TIME"),
    Option("as_of", "keep only the rows up to this time", metavar="TIME"),
    Option("half_life", "weight rows by recency, as in 30d", metavar="DURATION"),
    Option("time_unit", "the unit of numeric times, or day-first or month-first", metavar="UNIT"),
    Option("header", "whether a text file's first row names its columns", bool),
    Option("sep", "the separator of a text file"),
    Option("encoding", "the encoding of a text file (default: UTF-8)"),
]

RESTATES = Option(
    "restates",
    "whether attributes and pair features exist because the links do",
    bool,
)
GRAPH = [
    *RELATION,
    table("nodes", "the nodes and their attributes; TYPE=TABLE for each of two types", many=True),
    table("pair_features", "pairs, with columns that a model may use as pair(COLUMN)"),
    Option("attributes", "a column of --nodes to use as a relation", metavar="COLUMN", many=True),
    RESTATES,
    Option("target", "the relation of --config to predict", metavar="RELATION", many=True),
]

MEASURE = Option("measure", "name or name(parameter=value, ...)", metavar="MEASURE", many=True)
FEATURES = Option("features", "default, a measure, node(COLUMN) or pair(COLUMN)", many=True)
TOP_K = Option("top_k", "suggestions for each node (default: 10)", int, "K")
MODEL = Option("model", "the folder of a trained model", metavar="FOLDER", reads=True)
OUTPUT = Option(
    "output",
    "a .csv file, a Parquet folder, delta:PATH or table:NAME",
    metavar="PLACE",
    is_path=True,
)
OVERWRITE = Option("overwrite", "replace output that lp-spark did not write", bool, default=False)
MAX_WORK = Option(
    "max_work", "stop a job forecast to take more steps (default: 4 hours' worth)", float, "STEPS"
)

RUNNING = [
    Option("config", "a TOML file with these names as keys; flags win", metavar="FILE", reads=True),
    Option("max_degree", "skip nodes with more links as middle nodes", int, "N"),
    Option(
        "task_memory",
        "the most that one task may hold, such as 512m or 4g; a bare number is in MiB",
        str,
        "SIZE",
    ),
    Option("shards", "cut the graph into at least this many shards", int, "N"),
    Option(
        "scratch",
        "where to keep intermediate data if caching is forbidden",
        metavar="PLACE",
        is_path=True,
    ),
    Option("seed", "every random choice follows it (default: 0)", int, "N", default=0),
    Option("master", "a Spark master or Connect URL (default: embedded)", metavar="URL"),
]
