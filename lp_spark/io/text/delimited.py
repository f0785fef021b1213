"""Delimited text and Matrix Market.

Spark's CSV reader knows one comment mark, no title rows and no runs of blanks, and cannot say
where a bad row is. So lines are read as text and cut into cells by column expressions.
"""

import codecs
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from lp_spark.errors import InputError
from lp_spark.io.names import FILE, LINE, PROBLEM, usual_ends
from lp_spark.io.sources import HEAD_BYTES, Source, unpacked
from lp_spark.io.table import Table
from lp_spark.io.text.cells import (
    cell_column,
    cells_column,
    has_open_quote,
    records,
    split_cells,
)
from lp_spark.io.text.layout import Layout, TextOptions, find_layout

_MOST_FILES_COMPARED = 200
_PREAMBLE_BYTES = 16 << 10


def read_delimited(source: Source, options: TextOptions, named: Sequence[str]) -> Table:
    file, head = _telling_head(source, options.encoding)
    layout = find_layout(head, source.name, options, named)
    skipped = {*layout.skipped, *_other_preambles(source, file, layout, options)}
    spans_lines = '"' in head and any("\n" in record for record in records(head))
    if options.encoding or spans_lines:
        lines = _whole_files(source, options.encoding or "utf-8")
    else:
        text = source.spark.read.text(source.file_paths)
        lines = text.select(F.col("value").alias(LINE), F.col("_metadata.file_path").alias(FILE))
    rows = lines.where(_is_data(F.col(LINE), layout, skipped))
    split = rows.select("*", cells_column(F.col(LINE), layout.sep).alias("cells"))
    row = F.struct(
        *[cell_column(F.col("cells"), i).alias(name) for i, name in enumerate(layout.columns)],
        _problem(F.col(LINE), F.col("cells"), layout).alias(PROBLEM),
    )
    # Filters stop at a generator. Pushed further, they would cut the line again for each mention.
    frame = split.select(F.inline(F.array(row)), LINE, FILE)
    samples = {
        name: [row[i] for row in layout.rows if i < len(row) and row[i]]
        for i, name in enumerate(layout.columns)
    }
    samples = {name: values for name, values in samples.items() if values}
    return Table(frame, source.name, True, layout.notes, layout.symmetric, samples)


def _telling_head(source: Source, encoding: str | None) -> tuple[str, str]:
    """A file that shows the layout, and its start. Spark's first parts are often without rows."""
    heads = []
    for file in source.files[:_MOST_FILES_COMPARED]:
        heads.append((file, _head_text(source, file, encoding)))
        if "\n" in heads[-1][1].strip():
            return heads[-1]
    return max(heads, key=lambda head: len(head[1]))


def _head_text(source: Source, file: str, encoding: str | None, size: int = HEAD_BYTES) -> str:
    head = source.head(file, size)
    try:
        text = codecs.getincrementaldecoder(encoding or "utf-8")().decode(head)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try cp1252 or utf-16.") from None
    except UnicodeError as error:
        line = head.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{file}, line {line}: this is not {encoding or 'UTF-8'} text. Name the file's "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    if "\0" in text:
        raise InputError(f"{file} is not text. If it is UTF-16, add --encoding utf-16-le.")
    is_cut = len(head) == size
    return (re.sub(r"(?<=[\r\n])[^\r\n]*\Z", "", text) if is_cut else text).removeprefix("\ufeff")


def _other_preambles(
    source: Source, first: str, layout: Layout, options: TextOptions
) -> Iterator[str]:
    """What stands above the data in the other files, which must have the first one's columns."""
    if len(source.files) == 1:
        return
    expected = [cell.lower() for cell in split_cells(layout.header or "", layout.sep) if cell]
    for file in source.files[:_MOST_FILES_COMPARED]:
        text = _head_text(source, file, options.encoding, _PREAMBLE_BYTES)[:_PREAMBLE_BYTES]
        if not text.strip():
            continue
        other = find_layout(text, file, TextOptions(options.header, layout.sep), expected)
        # A few lines of text ids can pass for a header, so only usual names contradict the first.
        if other.header is None or not (layout.header or usual_ends(other.columns)):
            continue
        if [cell.lower() for cell in split_cells(other.header, layout.sep) if cell] != expected:
            raise InputError(
                f"{file} has the header {other.header!r}, but {first} has "
                f"{layout.header or 'none'!r}. Give them the same header, or use a glob."
            )
        yield from (*other.skipped, other.header)


def _whole_files(source: Source, encoding: str) -> DataFrame:
    """Records from files that cannot be cut at any line break, each decoded in one task."""

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for file, content in zip(*batch.to_pydict().values(), strict=True):
                text = unpacked(file, content).decode(encoding, "replace").removeprefix("\ufeff")
                table = pa.table({LINE: pa.array(records(text), pa.string())})
                table = table.append_column(FILE, pa.repeat(file, len(table)))
                yield from table.to_batches(max_chunksize=100_000)

    files = source.spark.read.load(source.file_paths, "binaryFile")
    schema = f"{LINE} string, {FILE} string"
    return files.select("_metadata.file_path", "content").mapInArrow(read, schema)  # type: ignore[arg-type]


def _is_data(line: Column, layout: Layout, skipped: set[str]) -> Column:
    empty = rf'^(?:[\s"\x1a]|{re.escape(layout.sep)})*+$'
    # Most lines start with a letter or a digit, which spares them the regular expression.
    starts_plainly = (line >= "0") & (line < ":") | (line >= "A") & (line < "{")
    is_data = starts_plainly | ~line.rlike(f"{empty}|{layout.comment}")
    if above := sorted({*skipped, layout.header} if layout.header else skipped):
        is_data &= ~line.isin(above)
    if layout.size_line is not None:
        # The size line can equal an entry, so only a copy at the top of a file is dropped.
        row_in_task = F.monotonically_increasing_id() % 2**33
        is_data &= (row_in_task > layout.size_line_number) | (line != layout.size_line)
    return is_data


def _problem(line: Column, cells: Column, layout: Layout) -> Column:
    width = len(layout.columns)
    count = F.size(cells)
    surplus = F.array_join(F.slice(cells, width + 1, 2**20), "").rlike(r'[^\s"]')
    uneven = F.concat(
        F.lit(f"expected {width} values but found "),
        count.cast("string"),
        F.lit(". Mend the row, or name the right separator with --sep."),
    )
    unclosed = (
        "a quote is not closed. Mend the row; or, if values span lines, add --encoding utf-8, "
        "which reads each file in one piece."
    )
    is_uneven = (count < width) | ((count > width) & surplus)
    problem = F.when(has_open_quote(line, layout.sep), unclosed).when(is_uneven, uneven)
    if layout.header is None or width < 2 or min(map(len, layout.columns)) < 2:
        return problem
    # Only the first files' headers are compared beforehand, and files may have been joined.
    names = F.array(*map(F.lit, sorted(name.lower() for name in layout.columns)))
    words = F.transform(cells, lambda cell: F.lower(F.btrim(cell, F.lit(' "'))))
    is_as_long = F.octet_length(line) == len(layout.header.encode())
    reordered = f"this header differs from {layout.header!r}. Give all files the same one."
    return problem.when(is_as_long & (F.sort_array(words) == names), reordered)
