"""The rows of CSV text, as a spreadsheet saves them."""

import csv
import io
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from accelsched.errors import Fault, InvalidInputError

MAX_COLUMNS = 1000

_DELIMITERS = ",;\t"
_LEAST_HEADINGS = 3
_HEADER_WITHIN = 100


class Table(NamedTuple):
    """Rows are numbered as a spreadsheet shows them, and their cells are stripped.

    Attributes:
        marks: The characters that may be thousands separators: a comma and, unless it is the delimiter,
            a point.
    """

    header_row: int
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]
    marks: str

    def with_constants(self, values: Mapping[str, str]) -> "Table":
        """The table with more columns, each of which has one value in every row."""
        if not values:
            return self
        width, extra = len(self.header), [each.strip() for each in values.values()]
        rows = (
            (number, cells[:width] + extra + cells[width:] if len(cells) >= width else cells)
            for number, cells in self.rows
            if cells != self.header
        )
        return self._replace(header=[*self.header, *values], rows=rows)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and (cells[0].startswith("# ") or not any(cells[1:]))


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that are neither blank nor comments."""
    number = 0
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for number, row in enumerate(reader, 1):
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_comment(cells):
                yield number, cells
    except csv.Error as error:
        if strict:
            message = f"not valid CSV ({error}); is a quote left open?"
            raise InvalidInputError(Fault("syntax", message, f"row {number + 1}")) from None


def _headers(text: str) -> Iterator[tuple[int, int, str]]:
    """The likely header for each delimiter, as (row, -width, delimiter). Narrow rows are titles."""
    for delimiter in _DELIMITERS:
        for number, cells in islice(_rows(text[: 2**18], delimiter, strict=False), _HEADER_WITHIN):
            if (width := sum(map(bool, cells))) >= _LEAST_HEADINGS:
                yield number, -width, delimiter
                break


def read_table(text: str) -> Table:
    """Find the header, below any title, and with it the delimiter."""
    text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
    first, _, delimiter = min(_headers(text), default=(0, 0, ""))
    if not delimiter:
        message = "there is no header: a row of column names with commas, semicolons or tabs between them"
        raise InvalidInputError(Fault("required", message))
    rows = _rows(text, delimiter)
    header = next(cells for number, cells in rows if number == first)
    while not header[-1]:
        header.pop()
    if len(header) > MAX_COLUMNS:
        raise InvalidInputError(Fault("too-large", f"has more than {MAX_COLUMNS} columns", f"row {first}"))
    return Table(first, header, rows, "," if delimiter == "," else ",.")
