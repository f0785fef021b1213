"""How far two answers agree, from 0 to 1, over the sources that the peer answered for."""

from pathlib import Path

import duckdb

_CLOSE = "abs(ours.score - theirs.score) <= 1e-6 * abs(theirs.score)"


def same_ranked_scores(ours: Path, theirs: Path) -> float:
    """The share of ranks that hold the same score. Tools may break ties differently."""
    return _share(ours, theirs, "row_number() OVER (PARTITION BY src ORDER BY score DESC)", _CLOSE)


def same_best_scores(ours: Path, theirs: Path) -> float:
    """The same for one ranking of the whole graph."""
    place = "row_number() OVER (ORDER BY score DESC)"
    return _share(ours, theirs, place, _CLOSE, source="0")


def same_targets(ours: Path, theirs: Path) -> float:
    """The share of suggested pairs that both have, for approximate measures."""
    return _share(
        ours, theirs, "dst::VARCHAR", "ours.score IS NOT NULL AND theirs.score IS NOT NULL"
    )


def same_pair_scores(ours: Path, theirs: Path) -> float:
    """The share of given pairs that have the same score, in every column that the peer wrote."""
    columns = [name for name in duckdb.sql(_read(theirs)).columns if name not in ("src", "dst")]
    equal = " AND ".join(
        f"coalesce({_CLOSE}, ours.score IS NULL AND theirs.score IS NULL)".replace("score", name)
        for name in columns
    )
    return _number(
        f"SELECT avg((ours.src IS NOT NULL AND {equal})::INT) FROM ({_read(theirs)}) theirs "
        f"LEFT JOIN ({_read(ours)}) ours ON ours.src = theirs.src AND ours.dst = theirs.dst"
    )


def _share(ours: Path, theirs: Path, key: str, equal: str, source: str = "src::VARCHAR") -> float:
    keyed = f"SELECT {source} AS source, {key} AS key, score FROM"
    return _number(
        f"WITH theirs AS ({keyed} ({_read(theirs)})), everything AS ({keyed} ({_read(ours)})), "
        "ours AS (FROM everything WHERE source IN (SELECT source FROM theirs)) "
        f"SELECT avg(coalesce({equal}, false)::INT) FROM ours FULL JOIN theirs USING (source, key)"
    )


def _read(answer: Path) -> str:
    files = str(answer / "*.parquet" if answer.is_dir() else answer).replace("'", "''")
    return f"FROM read_parquet('{files}')"


def _number(query: str) -> float:
    return duckdb.sql(query).fetchall()[0][0]
