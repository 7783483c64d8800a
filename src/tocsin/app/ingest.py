"""The loading of files into the store, for `tocsin ingest`, Python and uploads."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from tocsin._core.clock import Span
from tocsin.app import data_sets, signals
from tocsin.app.rpc import Backend
from tocsin.app.workspace import source_options
from tocsin.errors import InputError
from tocsin.signals import loading
from tocsin.signals.batch import FAILURE_SCHEMA, Batch
from tocsin.signals.sources import user
from tocsin.signals.sources.registry import known_datasets, registered
from tocsin.signals.sources.user.files import Description, TableBatch
from tocsin.signals.store.ingest import Counts

DateOrder = Literal["dmy", "mdy"]

# What the log gives as the source of a file that was refused whole.
_REFUSED_SOURCE = "file"

_FIELD_ALIASES = {"clock": "hour", "time_of_day": "hour", "place": "city", "timezone": "zone"}


@dataclass(frozen=True)
class Report:
    """The outcome of loading some files."""

    counts: Counts
    errors: list[str]  # one line for each file that could not be read
    extent: Span | None  # the times of the first and the last record that were read
    notes: list[str] = field(default_factory=list)  # what was assumed or left out, by file


def choose_readers(
    directory: Path,
    name: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
) -> list[loading.Reader]:
    """Return the readers that each file is offered to, in order.

    They are those of all sources or, if the user has given a name or columns, only those of tables.
    """
    options = source_options(directory)
    description = Description(name, by_field(columns or {}), date_order, timezone)
    own_tables = replace(user.SOURCE, read=partial(user.files.read, description))
    table_sources = {each.name: each for each in (*known_datasets(date_order), own_tables)}
    sources = (table_sources if name is not None or columns else registered() | table_sources).values()
    return [loading.Reader(source, options[source.name]) for source in sources]


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """Read `FIELD=HEADER` pairs into headers by field."""
    columns = {}
    for pair in pairs:
        name, _, header = pair.partition("=")
        if not header.strip():
            raise InputError(f"{pair!r} does not name a column; write FIELD=HEADER, such as time=Reported")
        columns[name.strip().lower()] = header.strip()
    return columns


def by_field(columns: Mapping[str, str]) -> dict[str, str]:
    """Return the headers by the fields' own names. Beside a `date`, `time` means the time of day."""
    words = _FIELD_ALIASES | ({"date": "time", "time": "hour"} if "date" in columns else {})
    return {words.get(name, name): header for name, header in columns.items()}


def ingest_files(
    backend: Backend,
    files: Sequence[loading.File],
    readers: Sequence[loading.Reader],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    update: bool = False,
    replace: bool = False,
    are_uploads: bool = False,
) -> Report:
    """Load files, matching the user's tables to the stored data sets and logging the files refused.

    With `update`, a row overwrites the record with its id even if the two have nothing in common.
    With `replace`, the tables of each name become the whole of their data set.
    """
    notes, refused = list[str](), list[tuple[str, str]]()
    replacements = defaultdict[str, list[TableBatch]](list)

    def store_tables(tables: list[TableBatch]) -> Counts:
        origins = [table.file if are_uploads else os.path.realpath(table.file) for table in tables]
        load = data_sets.Load.of(tables, origins, update=update, replace=replace)
        try:
            counts, stored_notes = data_sets.store(backend, load)
        except InputError as error:
            refused.append((tables[0].file, str(error)))
            return Counts()
        notes.extend(f"{table.file}: {note}" for table in tables for note in table.notes)
        notes.extend(f"{tables[0].file}: {note}" for note in stored_notes)
        return counts

    def store(batch: Batch) -> Counts:
        if not isinstance(batch, TableBatch):
            notes.extend(batch.notes)
            return signals.ingest(backend, batch)
        if not replace:
            return store_tables([batch])
        replacements[batch.name].append(batch)
        return Counts()

    report = import_files(files, readers, store, on_progress, refused)
    counts = report.counts
    for tables in replacements.values():
        if report.errors:  # the rows of the file that failed would be lost
            refused.append((tables[0].file, "nothing was replaced, since another file failed; mend that one"))
        else:
            counts += store_tables(tables)
    if refused:
        failures = pl.DataFrame(
            [(_REFUSED_SOURCE, fault, name) for name, fault in refused], FAILURE_SCHEMA, orient="row"
        )
        signals.ingest(backend, Batch(failures=failures))
    return Report(counts, _error_lines(refused), report.extent, notes)


def import_files(
    files: Sequence[loading.File],
    readers: Sequence[loading.Reader],
    store: Callable[[Batch], Counts],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    refused: list[tuple[str, str]] | None = None,
) -> Report:
    """Pass each batch of the files to `store`. The name and error of an unreadable file go to `refused`."""
    counts, times, refused = Counts(), list[int](), [] if refused is None else refused
    for batch in loading.load(files, readers, lambda *error: refused.append(error), on_progress):
        counts += store(batch)
        if batch.records.height:
            times += batch.records.select(first=pl.min("ts_epoch_s"), last=pl.max("ts_epoch_s")).row(0)
    return Report(counts, _error_lines(refused), Span(min(times), max(times)) if times else None)


def _error_lines(refused: list[tuple[str, str]]) -> list[str]:
    return [f"{name}: {error}" for name, error in refused]
