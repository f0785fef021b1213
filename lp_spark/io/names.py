"""Column names: how to quote them, and what people usually call things."""

import re
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

# Columns that readers add, so that a faulty row can be traced to its place.
ADDED = "_lp_"
FILE, LINE, PROBLEM = f"{ADDED}file", f"{ADDED}line", f"{ADDED}problem"

_END_NAMES = (
    ("src", "dst"),
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dest"),
    ("src", "tgt"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("follower", "followee"),
    ("follower", "followed"),
    ("head", "tail"),
    ("left", "right"),
    ("user", "friend"),
    ("user", "item"),
    ("u", "v"),
    ("1", "2"),
    ("a", "b"),
)
_FILLERS = {"id", "node", "vertex"}
_PEOPLE = {"user", "customer", "member", "person", "author", "account", "client", "visitor"}
_THINGS = {"item", "product", "venue", "place", "location", "movie", "book", "song", "paper", "tag"}
_HEADING_WORDS = re.compile(
    r"id|ids|node|vertex|src|dst|source|target|dest|destination|from|to|sender|receiver|recipient"
    r"|follower|followee|followed|following|left|right|user|username|userid|friend|item|account"
    r"|person|member|customer|product|author|paper|venue|name|weight|time|timestamp|date|year"
    r"|rating|sign|label|group|score|count|country|category|type|text|email|start|end|parent|child"
)


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def is_expanded(name: str) -> bool:
    """Whether Spark would replace a part of this name in SQL text, even between backticks."""
    return "${" in name


def quoted(name: str) -> Column:
    """The column of this very name, whatever dots, spaces or backticks it holds."""
    return F.col(backticked(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]


def is_heading(cell: str) -> bool:
    """Whether a cell has a word of a column's name in it: `source`, `movie_id`."""
    return "@" not in cell and any(map(_HEADING_WORDS.fullmatch, _words(cell)))


def is_plain_heading(cell: str) -> bool:
    """Whether it has no other words: `user_id`, `FromNodeId`, `node1`."""
    words = [word for word in _words(cell) if len(word) > 1 and not word.isdigit()]
    return is_heading(cell) and all(map(_HEADING_WORDS.fullmatch, words))


def is_row_index(name: str) -> bool:
    """Whether this is the column of row numbers that pandas and R write."""
    return name.lower() in {"unnamed: 0", "index", "__index_level_0__"}


def is_attribute(name: str) -> bool:
    """Whether the name says that the column describes a link, and so is not one of its ends."""
    return name.strip().lower() in {
        "weight",
        "time",
        "timestamp",
        "date",
        "rating",
        "sign",
        "label",
        "score",
    }


def unlike_kinds(src: str, dst: str) -> tuple[str, str] | None:
    """If one column's name speaks of people and the other's of things, the word of each."""
    for of_src, of_dst in ((_PEOPLE, _THINGS), (_THINGS, _PEOPLE)):
        first, second = of_src.intersection(_words(src)), of_dst.intersection(_words(dst))
        if first and second:
            return min(first), min(second)
    return None


def usual_ends(columns: Sequence[str]) -> tuple[str, str] | None:
    """The two columns whose names say that they are a link's ends."""
    by_stem: dict[str, str] = {}
    for name in columns:
        stem = "".join(word for word in _words(name) if word not in _FILLERS)
        if len(name) > 1 or stem in ("u", "v"):
            by_stem.setdefault(re.sub(r"^user(?=[12ab]$)", "", stem), name)
    pairs = [(by_stem[a], by_stem[b]) for a, b in _END_NAMES if a in by_stem and b in by_stem]
    if "src" in by_stem and "dst" in by_stem:
        return pairs[0]
    return min(pairs, key=lambda pair: min(map(columns.index, pair)), default=None)
