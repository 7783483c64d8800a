"""Codebooks, which recognise a published data set by its columns, and helpers for its damaged tables."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import msgspec
import polars as pl

from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables import detection
from tocsin.formats.tables.delimited import header_key
from tocsin.formats.tables.table import Table
from tocsin.signals.batch import Batch
from tocsin.signals.record import record_ids

MIN_SCORE = 5

# The ending of the coverage feed of tables that hold only a few countries.
EXTRACTS = "-extracts"

# In a table of the whole world, the five commonest countries have about half of the records.
_FEW_COUNTRIES, _THEIR_SHARE = 5, 0.8
_ROUNDED = r"(?i)^\d([.,]\d{1,5})?e\+?\d+$"


class Codebook(msgspec.Struct, dict=True):
    """The columns of a data set. Names match whatever their letter case, spaces and punctuation."""

    title: str
    # For each field that is read, the names that its column may have: the publisher's, then analysts'.
    columns: dict[str, list[str]]
    # A table needs one field of each of these groups.
    required: list[list[str]]
    # How strongly a column marks a table as this data set's. The marks must add up to MIN_SCORE.
    marks: dict[str, int]

    @classmethod
    @cache
    def from_file(cls, path: Path) -> Self:
        """Read a codebook from a TOML file, once."""
        return msgspec.toml.decode(path.read_bytes(), type=cls)

    def score(self, header: Iterable[str]) -> int:
        """Return the sum of the marks of a header's columns."""
        names = set(map(header_key, header)) - {""}
        # One name alone is a line of a list of columns, or a whole header under the wrong separator.
        return sum(self._plain_marks.get(name, 0) for name in names) if len(names) > 1 else 0

    def load(
        self,
        document: Document,
        normalise: Callable[[Table], Batch],
        is_extract: Callable[[Table], bool] = lambda table: False,
    ) -> Batch | None:
        """Normalise the data set's tables in a file, or return None if it has none.

        `is_extract` can claim a table whose score is too low. A note names each sheet that is left out.
        """
        if not (tables := self._find(document, is_extract)):
            return None
        left_out = tuple(
            f"The sheet {sheet.name!r} was left out, since it is hidden or holds no table of {self.title}."
            for sheet in detection.read_sheets(document)
            if sheet.tables and not any(table in tables for table in sheet.tables)
        )
        return Batch.join([*map(normalise, tables), Batch(notes=left_out)])

    def indexes(self, header: list[str]) -> dict[str, int]:
        """Return the index in the header of each field that has a column."""
        indexes = {header_key(name): index for index, name in reversed(list(enumerate(header)))}
        return {
            field: indexes[header_key(name)]
            for field, names in self.columns.items()
            for name in reversed(names)
            if header_key(name) in indexes
        }

    def read(self, table: Table) -> pl.DataFrame:
        """Read every field as text, null where it has no column. Raise if a required one is missing."""
        indexes = self.indexes(table.header)
        if missing := self._missing_columns(indexes):
            raise InputError(
                f"this {self.title} table lacks {', '.join(missing)}; export the events with "
                f"{'those columns' if len(missing) > 1 else 'that column'} "
                f"(or, if the table is your own, do not name its columns as {self.title} does)"
            )
        return self.with_all_fields(table.read(indexes))

    def with_all_fields(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add a null column for each field that the rows lack."""
        absent = (field for field in self.columns if field not in rows.columns)
        return rows.with_columns(pl.lit(None, pl.String).alias(field) for field in absent)

    def _find(self, document: Document, is_extract: Callable[[Table], bool]) -> list[Table]:
        """Find the data set's tables in a file.

        A sheet that lacks a required column, such as a pivot table, counts only if no sheet has them all.
        """
        keys = detection.json_keys(document)
        if keys is not None and self.score(keys) < MIN_SCORE // 2:
            return []  # another source's JSON, which need not be a table at all

        def rate(table: Table) -> int:
            is_ours = self.score(table.header) >= MIN_SCORE or is_extract(table)
            return len(self.indexes(table.header)) + 1 if is_ours else 0

        tables = detection.find_tables(document, rate)
        return [table for table in tables if not self._missing_columns(self.indexes(table.header))] or tables

    def _missing_columns(self, indexes: dict[str, int]) -> list[str]:
        return [self.columns[group[0]][0] for group in self.required if not indexes.keys() & group]

    @cached_property
    def _plain_marks(self) -> dict[str, int]:
        return {header_key(name): score for name, score in self.marks.items()}


def coverage_feed(source: str, records: pl.DataFrame) -> str:
    """Return the name of the feed under which a table's time is recorded as covered.

    It is never a polled feed, since a table may be a selection. An extract of a few countries gets a name of
    its own, because it says nothing about the rest of the world.
    """
    in_the_commonest = records["country_iso"].unique_counts().top_k(_FEW_COUNTRIES).sum()
    return source + (EXTRACTS if in_the_commonest >= _THEIR_SHARE * records.height else "-files")


def countries_at(lats: pl.Series, lons: pl.Series) -> pl.Series:
    """Return the alpha-3 code of the country at each position."""
    from tocsin.geo import areas  # slow to import, and few files need it

    return areas.countries_at(lats, lons)


def whole_number(cell: pl.Expr) -> pl.Expr:
    """Undo what programs do to a whole number: 1205571293.0, 1,205,571,293 and 1.205571293e+09."""
    text = cell.str.strip_prefix("'").str.replace(r"^(\d+)[.,]0+$", "$1")
    value = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return (
        pl.when(text.str.contains(r"^\d{1,3}([,.'\s]\d{3})+$"))
        .then(text.str.replace_all(r"\D", ""))
        .when(text.str.contains(r"^\d([.,]\d+)?[eE]\+?\d\d?$"))
        .then(value.round().cast(pl.Int64, strict=False).cast(pl.String))
        .otherwise(text)
    )


def is_absent(cells: pl.Series) -> bool:
    """Tell whether there are rows, and none of them has this field."""
    return cells.null_count() == len(cells) > 0


def is_rounded(cells: pl.Series) -> bool:
    """Tell whether a spreadsheet has cut a column of long numbers to six digits, as in 1.28320E+09."""
    filled = cells.drop_nulls()
    return not filled.is_empty() and filled.str.contains(_ROUNDED).all()


def note_without_ids(title: str, column: str) -> str:
    """Return the note to the user about a table whose keys come from `content_keys`."""
    return f"The {title} table has no usable {column}, so these events count twice if they also come with it."


def content_keys(rows: pl.DataFrame, *fields: str | pl.Expr) -> pl.Series:
    """Make keys for rows that lost their ids, so that loading them again adds nothing.

    Rows that are alike in all the fields are numbered, since the ids would have told them apart.
    """
    content = rows.select(pl.concat_str(*fields, separator="|", ignore_nulls=True)).to_series()
    hashes = record_ids("", content).reinterpret(signed=False).to_frame("hash")
    return hashes.select(pl.format("row-{}-{}", "hash", pl.int_range(pl.len()).over("hash"))).to_series()
