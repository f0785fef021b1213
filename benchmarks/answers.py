"""How far two answers agree, from 0 to 1, over the sources that the peer answered for."""

from functools import partial
from pathlib import Path

import duckdb
import pandas as pd

_EQUAL, _CLOSE = 1e-6, 0.05


def same_ranked_scores(ours: Path, theirs: Path, tolerance: float = _EQUAL) -> float:
    """The share of ranks that hold the same score. Tools may break ties differently."""
    return _share(ours, theirs, "src::VARCHAR", tolerance)


def same_best_scores(ours: Path, theirs: Path) -> float:
    """The same for one ranking of the whole graph."""
    return _share(ours, theirs, "0", _EQUAL)


def same_pair_scores(ours: Path, theirs: Path, tolerance: float = _EQUAL) -> float:
    """The share of given pairs that have the same score, in every column that the peer wrote."""
    columns = [name for name in duckdb.sql(_read(theirs)).columns if name not in ("src", "dst")]
    equal = " AND ".join(
        f"coalesce({_near(name, tolerance)}, ours.{name} IS NULL AND theirs.{name} IS NULL)"
        for name in columns
    )
    return _number(
        f"SELECT avg((ours.src IS NOT NULL AND {equal})::INT) FROM ({_read(theirs)}) theirs "
        f"LEFT JOIN ({_read(ours)}) ours ON ours.src = theirs.src AND ours.dst = theirs.dst"
    )


# For measures that either side approximates.
close_ranked_scores = partial(same_ranked_scores, tolerance=_CLOSE)
close_pair_scores = partial(same_pair_scores, tolerance=_CLOSE)


def _share(ours: Path, theirs: Path, source: str, tolerance: float) -> float:
    place = "row_number() OVER (PARTITION BY source ORDER BY score DESC)"
    keyed = f"SELECT {source} AS source, {place} AS place, score FROM"
    return _number(
        f"WITH theirs AS ({keyed} ({_read(theirs)})), everything AS ({keyed} ({_read(ours)})), "
        "ours AS (FROM everything WHERE source IN (SELECT source FROM theirs)) "
        f"SELECT avg(coalesce({_near('score', tolerance)}, false)::INT) "
        "FROM ours FULL JOIN theirs USING (source, place)"
    )


def _near(column: str, tolerance: float) -> str:
    return f"abs(ours.{column} - theirs.{column}) <= {tolerance} * abs(theirs.{column})"


def _read(answer: Path) -> str:
    files = str(answer / "*.parquet" if answer.is_dir() else answer).replace("'", "''")
    return f"FROM read_parquet('{files}')"


def _number(query: str) -> float:
    return duckdb.sql(query).fetchall()[0][0]


def recall(lists: pd.DataFrame, links: pd.DataFrame) -> float:
    """The share of a source's links that its list holds, as a mean over the sources of links."""
    found = links[["src", "dst"]].merge(lists[["src", "dst"]], how="left", indicator=True)
    return (found._merge == "both").groupby(found.src).mean().mean()
