"""Finds the tables in a file, whichever way it was saved and whatever stands above them."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables import delimited, json_rows, parquet
from tocsin.formats.tables.delimited import MAX_PREAMBLE_LINES
from tocsin.formats.tables.table import MAX_COLUMNS, Sheet, Table

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_MAGIC = b"PAR1"
# How far down a header is looked for, only to say why a file is refused.
_LINES_DIAGNOSED = 500

# One source after another looks into the same file, which is parsed once.
_parsed: WeakKeyDictionary[Document, list[Sheet]] = WeakKeyDictionary()


def find_tables(document: Document, rate: Callable[[Table], float]) -> list[Table]:
    """Return the best table of each visible sheet. `rate` scores a candidate, and 0 rejects it."""
    found = (best_table(sheet, rate) for sheet in read_sheets(document) if not sheet.is_hidden)
    return [table for table in found if table]


def read_sheets(document: Document) -> list[Sheet]:
    """Return the sheets of a workbook, or any other file as one sheet."""
    if document not in _parsed:
        _parsed[document] = _parse(document, MAX_PREAMBLE_LINES)
    return _parsed[document]


def best_table(sheet: Sheet, rate: Callable[[Table], float]) -> Table | None:
    """Return the table whose header rates highest, or None if none rates above zero."""
    table = max((each for each in sheet.tables if len(each.header) <= MAX_COLUMNS), key=rate, default=None)
    return table if table and rate(table) > 0 else None


def check_limits(document: Document, fits: Callable[[Table], object]) -> None:
    """Raise InputError if a limit is the reason why no table was found in a file."""
    tables = (table for sheet in _parse(document, _LINES_DIAGNOSED) for table in sheet.tables)
    for table in tables:
        if len(table.header) > MAX_COLUMNS and (len(table.example) > MAX_COLUMNS or fits(table)):
            raise InputError(f"the table is over the limit of {MAX_COLUMNS:,} columns; leave some out")
        if (line := table.first_row - 1) > MAX_PREAMBLE_LINES and fits(table):
            raise InputError(
                f"the header is on line {line}, past the limit of {MAX_PREAMBLE_LINES} lines; "
                "delete the lines above it"
            )


def is_workbook(document: Document) -> bool:
    return document.data.startswith(_WORKBOOK_MAGIC)


def json_keys(document: Document) -> list[str] | None:
    """Return the first keys of a JSON file without parsing it, or None for a file of another format."""
    is_text = not document.data.startswith((*_WORKBOOK_MAGIC, _PARQUET_MAGIC))
    return json_rows.first_keys(document.text) if is_text and json_rows.is_json(document.text) else None


def _parse(document: Document, depth: int) -> list[Sheet]:
    if is_workbook(document):
        from tocsin.formats.tables import workbook

        return workbook.sheets(document.data, depth)
    if document.data.startswith(_PARQUET_MAGIC):
        return [Sheet([parquet.table(document.data)])]
    if json_rows.is_json(document.text):
        return [Sheet([json_rows.parse(document.text)])]
    return [Sheet(delimited.candidate_tables(document.text, depth))]
