"""The `Table` that every format is read into."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from tocsin.errors import InputError

MAX_COLUMNS = 2_000
ROWS_SAMPLED = 30

Columns = Mapping[str, int]  # the caller's name for each wanted column, with its position

_TAG = re.compile(r"#[A-Za-z]\w*(\s*\+\s*\w+)*")


class AmbiguousTableError(InputError):
    """A table can be read in more than one way, and its owner must say which is meant."""

    def __init__(self, cause: str, cure: str, *, date: str | None = None) -> None:
        super().__init__(f"{cause}; {cure}")
        self.cause = cause
        self.date = date  # a value that shows the doubt, if it is about the order of day and month


@dataclass(frozen=True)
class Table:
    """A header, and cells of text that are read only when they are asked for."""

    header: list[str]
    example: list[str]  # the first row below the header
    # The cells below the header. Delimited text adds `excess`: how many cells a row has too many.
    cells: Callable[[Columns], pl.DataFrame]
    first_row: int = 1
    # Each column's hashtag in the Humanitarian Exchange Language (HXL), such as `#geo+lat`, if any has one.
    tags: list[str] = field(default_factory=list)
    later_rows: list[list[str]] = field(default_factory=list)  # a few that follow the example

    def first_value(self, position: int) -> str:
        """Return the first cell of a column that is not blank, if one is near the top."""
        rows = (self.example, *self.later_rows)
        return next((row[position] for row in rows if position < len(row) and row[position]), "")

    def read(self, columns: Columns) -> pl.DataFrame:
        """Read the columns as text, and add each row's number as `row` and its surplus cells as `excess`.

        Blank cells are null. Rows with nothing in these columns are left out, and so are the HXL tags and
        repeats of the header, which joining files leaves behind.
        """
        rows = self.cells(columns).with_row_index("row", self.first_row)
        if "excess" not in rows.columns:
            rows = rows.with_columns(excess=0)
        rows = rows.with_columns(pl.col(*columns).str.strip_chars().replace("", None))
        rows = rows.filter(pl.any_horizontal(pl.col(*columns).is_not_null()))
        for names in filter(None, (self.header, self.tags)):
            is_repeat = pl.all_horizontal(
                pl.col(name).str.strip_prefix("\ufeff").eq_missing(names[position] or None)
                for name, position in columns.items()
            )
            rows = rows.filter(~is_repeat)
        return rows


@dataclass(frozen=True)
class Sheet:
    """A sheet of a workbook, or the whole of any other file."""

    tables: list[Table]  # one for each row that may be the header
    name: str = ""
    is_hidden: bool = False


def tables_by_header(top: list[list[str]], cells: Callable[[int, Columns], pl.DataFrame]) -> list[Table]:
    """Return the tables that a sheet would hold if one or another of its top rows were the header."""
    filled = [(number, row) for number, row in enumerate(top) if any(row)]
    rows = [row for _, row in filled] + [[]]
    tables = []
    for position, (number, header) in enumerate(filled):
        example, later = rows[position + 1], rows[position + 2 :][:ROWS_SAMPLED]
        table = Table(header, example, partial(cells, number), first_row=number + 2, later_rows=later)
        if not _are_tags(header):
            tables.append(with_tags(table))
        elif sum(map(bool, rows[position - 1])) < 2:  # the tags are the only header
            tables.append(replace(table, tags=header))
    return tables


def with_tags(table: Table) -> Table:
    """Take the first row below the header as the table's HXL tags, if that is what it holds."""
    width = len(table.header)
    if not _are_tags(table.example) or sum(map(bool, table.header)) < 2:
        return table
    blank = [""] * width
    example = next(filter(None, table.later_rows), blank)
    return replace(table, tags=(table.example + blank)[:width], example=example)


def _are_tags(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and all(map(_TAG.fullmatch, cells))
