"""Whether a text file's first row is a header, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence

from lp_spark.io.names import is_heading, usual_ends
from lp_spark.io.numbers import is_number


def is_header(row: list[str], body: list[list[str]], named: Sequence[str] = ()) -> bool:
    """A row is data unless something shows that it is not: a lost link is the worse mistake."""
    cells = [cell for cell in row if cell]
    body = [other for other in body if other != row]
    if {name.lower() for name in named if not name.isdecimal()} & {c.lower() for c in cells}:
        return True
    if not row[0] and row[1:] == [str(number) for number in range(len(row) - 1)]:
        return True  # pandas, with an index and unnamed columns
    if row[0].lower() == "id":
        return True
    if any(is_number(cell) or re.match(r"\d+[-/.]\d", cell) for cell in cells):
        return False
    shapes = {_shape(cell) for other in body for cell in other}
    if not row[0] or {"src", "dst"} <= set(cells):
        return True
    if any(_shape(cell) in shapes for cell in cells):
        return False
    if sum(map(is_heading, cells)) * 2 >= len(cells):
        return True
    if (ends := usual_ends(cells)) and len(ends[0]) > 1:
        return True
    columns = [[other[i] for other in body if other[i:] and other[i]] for i in range(len(row))]
    return any(_stands_out(cell, column) for cell, column in zip(row, columns, strict=True))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _stands_out(cell: str, column: list[str]) -> bool:
    """Whether the values below all have a trait that this cell lacks."""
    if not column or not cell:
        return False
    if sum(map(is_number, column)) >= 0.9 * len(column):
        return True
    if len(column) < 3:
        return False
    if len({_shape(value) for value in column}) == 1 and re.search(r"\d", column[0]):
        return True
    traits = (r"\d", "@", "^#", "://", r"\w \w")
    return any(
        not re.search(trait, cell) and all(re.search(trait, value) for value in column)
        for trait in traits
    )


def column_names(headings: list[str] | None, body: list[list[str]]) -> list[str]:
    """Distinct names. Without a header they are _c1, _c2 and so on, after their positions."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    if headings is None:
        given = [f"_c{position}" for position in range(1, width + 1)]
    else:
        # R leaves the column of row numbers out of the header.
        is_numbered = width == len(headings) + 1 and all(
            row[0] == str(number) for number, row in enumerate(body, start=1)
        )
        headings = [""] * (is_numbered and len(body) > 2) + headings
        given = [heading or f"Unnamed: {position}" for position, heading in enumerate(headings)]
    # Spreadsheets pad rows with separators.
    while len(given) > 1 and not (headings and headings[len(given) - 1]):
        if any(any(row[len(given) - 1 :]) for row in body):
            break
        given.pop()
    names: list[str] = []
    for name in given:
        while name.lower() in map(str.lower, names):
            name += "_"
        names.append(name)
    return names
