"""The reader of a file as the user's own table."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

import polars as pl

from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables import detection, timezones, values
from tocsin.formats.tables.dates import DateOrder
from tocsin.formats.tables.delimited import MAX_PREAMBLE_LINES, header_key
from tocsin.formats.tables.table import Sheet, Table
from tocsin.signals import record
from tocsin.signals.batch import Batch
from tocsin.signals.sources.user import columns, keys, rows

FILES = "user-files"

_OWN_COLUMNS = {"source", "source_event_id", "location_precision"}


@dataclass(frozen=True)
class Description:
    """What the user has said about a table. `headers` gives the header of a column by field."""

    name: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if unknown := [name for name in self.headers if name not in columns.FIELDS]:
            raise InputError(f"{unknown[0]!r} is not a field; choose from {', '.join(columns.FIELDS)}")
        if self.name is not None and not slug(self.name):
            raise InputError(f"{self.name!r} cannot name a data set; use at least one letter or digit")
        if self.timezone and not timezones.by_name(self.timezone):
            raise InputError(
                f"{self.timezone!r} is not a time zone, or has several meanings; "
                "write it as UTC, Africa/Nairobi or +03:00"
            )


@dataclass(frozen=True)
class TableBatch(Batch):
    """The rows of one file, which get their final keys once they are compared with the stored data sets."""

    rows: pl.DataFrame = field(default_factory=pl.DataFrame)  # as `rows.normalise` gives them
    file: str = ""
    digest: str = ""  # of the file's bytes
    name: str = ""  # of the data set
    is_named: bool = False  # by the user, rather than after the file


@dataclass(frozen=True)
class TableOutline:
    """A table's columns, for the user to choose from, and those that are chosen so far."""

    name: str
    examples: list[tuple[str, str]]  # each header, with the start of the cell below it
    columns: dict[str, str]  # the header chosen for each field


def read(given: Description, document: Document, _options: object = None) -> TableBatch:
    """Read any file as a table of the user's, or raise an error that says why it is none."""
    tables, notes = _find_tables(document, given.headers)
    parsed = []
    for table, chosen in tables:
        if set(table.header) >= _OWN_COLUMNS:  # as a table, ACLED's rows would lose their restriction
            raise InputError(
                "this is one of Tocsin's own listings; to move records, load what `tocsin export` writes"
            )
        found = columns.match(table, chosen)
        columns.check(table.header, chosen, found)
        cells, assumed = rows.parse(
            table,
            found,
            date_order=given.date_order,
            timezone=timezones.by_name(given.timezone or ""),
            is_sheet=detection.is_workbook(document),
        )
        parsed.append(cells)
        notes += [*_note_guessed_columns(table, chosen, found), *assumed]
    cells = pl.concat(parsed, how="diagonal_relaxed")
    if cells.is_empty():
        raise InputError("the table has a header but no rows; save or download it again")
    name = slug(given.name or default_name(document.name)) or "table"
    good, failures = rows.normalise(cells, name)
    records = keys.with_keys(good, name).select(*record.SCHEMA)
    return TableBatch(
        records,
        failures,
        coverage=Batch(records).covering_its_records(rows.NAME, FILES).coverage,
        rows=good,
        file=document.name,
        digest=hashlib.sha256(document.data).hexdigest(),
        name=name,
        is_named=given.name is not None,
        notes=tuple(dict.fromkeys(notes)),
    )


def outline(document: Document, chosen: Mapping[str, str]) -> TableOutline:
    """Return the columns of the file's first table."""
    (table, spelled), *_ = _find_tables(document, chosen)[0]
    cells = zip_longest(table.header, table.example, fillvalue="")
    found = columns.match(table, spelled)
    return TableOutline(
        default_name(document.name),
        [(header, cell[:30]) for header, cell in cells if header],
        {name: table.header[index] for name, index in found.items()},
    )


def default_name(file: str) -> str:
    """Return a file's name without its endings or the number that a browser gives a second download."""
    name = re.split(r"[/\\]|\.zip \(", file, flags=re.IGNORECASE)[-1]
    return re.sub(r"( ?\(\d+\))?(\.[A-Za-z]\w{1,6})*\)?$", "", name[-200:])


def slug(name: str) -> str | None:
    """Return the name of a data set as it is stored, or None if it has no letter or digit."""
    # An argument may hold bytes that are not text.
    text = pl.lit(name.encode(errors="replace").decode())
    stored: str | None = pl.select(values.slug(text).str.head(rows.MAX_THEME)).item()
    return stored


def _find_tables(
    document: Document, chosen: Mapping[str, str]
) -> tuple[list[tuple[Table, Mapping[str, str]]], list[str]]:
    """Return the tables to read, each with the headers chosen for it, and notes on sheets left out.

    They are those with a time and a position or, if there is none, the one that comes nearest.
    """
    sheets = [sheet for sheet in detection.read_sheets(document) if sheet.tables]
    found = [
        (sheet, *best) for sheet in sheets if not sheet.is_hidden and (best := _best_table(sheet, chosen))
    ]
    whole = [each for each in found if columns.rate(*each[1:]) >= 1]
    if not whole:
        detection.check_limits(document, lambda table: columns.rate(table, chosen) >= 1)
    if not found:
        raise InputError(
            "the format is not one that Tocsin reads (docs/reference/sources.md lists them); a table of "
            f"your own needs a header row in its first {MAX_PREAMBLE_LINES} lines, "
            "and columns for time and place"
        )
    # Beside sheets with coordinates, one with dates and place names is likely to be a summary of them.
    taken = [each for each in whole if "lat" in columns.match(*each[1:])] or whole
    taken = taken or [max(found, key=lambda each: columns.rate(*each[1:]))]
    names = {sheet.name for sheet, _, _ in taken}
    reasons = {True: "it is hidden", False: "its columns for the time and the position were not found"}
    left_out = (sheet for sheet in sheets if sheet.name not in names)
    notes = [f"The sheet {each.name!r} was left out, since {reasons[each.is_hidden]}." for each in left_out]
    return [(table, headers) for _, table, headers in taken], notes


def _best_table(sheet: Sheet, chosen: Mapping[str, str]) -> tuple[Table, Mapping[str, str]] | None:
    """Return a sheet's table, with the chosen headers as it spells them: "Seen at" stands for "Seen"."""
    table = detection.best_table(sheet, partial(columns.rate, chosen=chosen))
    if table is None:
        return None
    found, spelled = columns.match(table, chosen), dict(chosen)
    for name, header in chosen.items():
        if sheet.name and name not in found and header_key(header):
            longer = [
                own for own in table.header if re.match(rf"{re.escape(header)}[\W_]", own, re.IGNORECASE)
            ]
            spelled[name] = longer[0] if len(longer) == 1 else header
    return table, spelled


def _note_guessed_columns(table: Table, chosen: Mapping[str, str], found: Mapping[str, int]) -> list[str]:
    """Name the columns that were chosen without a usual name, since others may fit too."""
    meanings = {"time": "the date", "hour": "the time of day", "lat": "the latitude", "lon": "the longitude"}
    meanings |= {name: f"the {name}" for name in columns.PLACE_NAMES}
    if found.get("lat") == found.get("lon"):
        meanings["lat"] = "the position"
        del meanings["lon"]
    if "month" in found:
        meanings["time"] = "the year"
    guessed = [
        f"{table.header[found[name]]!r} as {meaning}"
        for name, meaning in meanings.items()
        if name in found.keys() - chosen.keys()
        and (name in columns.PLACE_NAMES or not columns.is_usual(table.header[found[name]], name))
    ]
    return [f"Read {', '.join(guessed)}."] if guessed and not table.tags else []
