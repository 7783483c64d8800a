"""The Python API: what the commands give, as Polars frames."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TypedDict, Unpack

import polars as pl

from tocsin import config
from tocsin.app import access, data_sets, hotspots
from tocsin.app.ingest import DateOrder, choose_readers, ingest_files
from tocsin.formats.text import CommaSeparated
from tocsin.signals.hotspots.hotspot import as_frame
from tocsin.signals.loading import find_files
from tocsin.signals.selection import Selection


class Filters(TypedDict, total=False):
    start: str | datetime | None
    end: str | datetime | None
    kind: CommaSeparated
    source: CommaSeparated
    theme: CommaSeparated
    country: CommaSeparated
    bbox: str | Iterable[float] | None
    min_confidence: float
    has_video: bool


class Tocsin:
    """A data directory. It is open only during a call, so a notebook never locks out `tocsin serve`."""

    def __init__(self, data: str | Path | None = None) -> None:
        self.directory = config.data_directory(data)

    def ingest(
        self,
        *paths: str | Path,
        name: str | None = None,
        columns: Mapping[str, str] | None = None,
        date_order: DateOrder | None = None,
        timezone: str | None = None,
        update: bool = False,
        replace: bool = False,
    ) -> pl.DataFrame:
        """Loads files and folders. One row of counts, with `errors` and `notes`.

        `errors` has a line for each unreadable file, and `notes` says what was assumed or left out.
        The keywords describe a table of your own, as `--as`, `--column`, `--date-order`, `--timezone`,
        `--update` and `--replace` do.
        """
        readers = choose_readers(self.directory, name, columns, date_order, timezone)
        files = find_files(paths)
        with access.connect(self.directory) as backend:
            report = ingest_files(backend, files, readers, update=update, replace=replace)
        return pl.DataFrame([asdict(report.counts)]).with_columns(
            errors=pl.lit(report.errors, pl.List(pl.String)), notes=pl.lit(report.notes, pl.List(pl.String))
        )

    def data_sets(self) -> pl.DataFrame:
        """Your own tables: `name`, `records`, the `first` and `last` time, `loaded_at` and `file`."""
        with access.connect(self.directory) as backend:
            return backend.run(data_sets.listing, None)

    def remove_data_set(self, name: str) -> int:
        """Deletes one of your own tables, and gives how many records it had."""
        with access.connect(self.directory) as backend:
            return int(backend.run(data_sets.remove, name)["removed"].item())

    def events(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The matching records, oldest first."""
        with access.connect(self.directory) as backend:
            return pl.concat(backend.events(Selection.parse(**filters)))

    def buckets(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        """Scores by cell and six hours. `kind`, `source` and `theme` rescore from the matching records."""
        with access.connect(self.directory) as backend:
            return pl.concat(backend.buckets(Selection.parse(**filters)))

    def hotspots(
        self, fdr: float = hotspots.FALSE_DISCOVERY_RATE, **filters: Unpack[Filters]
    ) -> pl.DataFrame:
        """What is unusual, the most surprising first. By default in the last week, or in all of old data."""
        question = hotspots.Question(Selection.parse(**filters), fdr)
        with access.connect(self.directory) as backend:
            return as_frame(hotspots.answer(backend.run(hotspots.ask, question)).hotspots)

    def log(self) -> pl.DataFrame:
        """The records that failed, and why."""
        with access.connect(self.directory) as backend:
            return backend.log()

    def sources(self) -> pl.DataFrame:
        """Each feed's health."""
        with access.connect(self.directory) as backend:
            return backend.health()

    def rescore(self) -> pl.DataFrame:
        """Scores everything again. One row: how many events, buckets and baselines there are."""
        with access.connect(self.directory) as backend:
            return backend.rescore()
