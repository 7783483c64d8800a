"""The loading of files into the store, and for uploads the questions about a table and its preview."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict

import polars as pl

from tocsin._core.clock import Span, to_datetime
from tocsin.app import data_sets, signals
from tocsin.app.rpc import Backend
from tocsin.app.workspace import Workspace, source_options
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables.table import AmbiguousTableError
from tocsin.signals import loading
from tocsin.signals.batch import FAILURE_SCHEMA, Batch
from tocsin.signals.loading import File, Reader
from tocsin.signals.sources import user
from tocsin.signals.sources.registry import known_datasets, registered
from tocsin.signals.sources.user import places
from tocsin.signals.sources.user.files import Description, TableBatch, TableOutline, outline
from tocsin.signals.store.ingest import Counts

PREVIEW_ROWS = 5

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


@dataclass(frozen=True)
class TableQuestion:
    """A table that was not loaded, because the user must first confirm or describe it."""

    file: str  # for a member of an archive, this begins with the archive's name
    upload: int  # the index of its upload, since a browser alters some names as it sends them
    table: TableOutline | None  # None once it is named, and for a known format, where only dates are in doubt
    problem: str | None
    unclear_date: str | None  # a date that may begin with the day or the month


@dataclass(frozen=True)
class IngestResult:
    """The counts of an upload, the times of its first and last record, and the tables to ask about."""

    inserted: int
    updated: int
    duplicates: int
    skipped: int
    failed: int
    pruned: int
    errors: list[str]
    notes: list[str]
    first: datetime | None
    last: datetime | None
    questions: list[TableQuestion]


@dataclass(frozen=True)
class PreviewRow:
    """A record as it would be stored. `place` names its position, so that a wrong one is noticed."""

    ts_utc: datetime
    local_zone: str | None
    place: str
    lat: float
    lon: float
    location_precision: str
    country_iso: str
    admin1: str | None
    kind: str
    headline: str | None


class PreviewFailure(TypedDict):
    reason: str
    raw_excerpt: str


@dataclass(frozen=True)
class TablePreview:
    """What loading a table would store."""

    problem: str | None = None  # why it cannot be loaded as it is described
    unclear_date: str | None = None
    columns: dict[str, str] | None = None  # the header that is read for each field
    has_clash: bool = False  # the problem is that the data set uses its ids for other events
    name: str | None = None  # of the data set that it would go into
    stored: int = 0  # how many records that has now
    records: int = 0
    known: int = 0  # how many of the records are versions of stored ones
    failed: int = 0
    rows: list[PreviewRow] = field(default_factory=list)  # the first few
    failures: list[PreviewFailure] = field(default_factory=list)  # the first few
    notes: list[str] = field(default_factory=list)


def choose_readers(
    directory: Path,
    name: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
) -> list[Reader]:
    """Return the readers that each file is offered to, in order.

    They are those of all sources or, if the user has given a name or columns, only those of tables.
    """
    options = source_options(directory)
    description = Description(name, _by_field(columns or {}), date_order, timezone)
    own_tables = replace(user.SOURCE, read=partial(user.files.read, description))
    table_sources = {each.name: each for each in (*known_datasets(date_order), own_tables)}
    sources = (table_sources if name is not None or columns else registered() | table_sources).values()
    return [Reader(source, options[source.name]) for source in sources]


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """Read `FIELD=HEADER` pairs into headers by field."""
    columns = {}
    for pair in pairs:
        name, _, header = pair.partition("=")
        if not header.strip():
            raise InputError(f"{pair!r} does not name a column; write FIELD=HEADER, such as time=Reported")
        columns[name.strip().lower()] = header.strip()
    return columns


def ingest_files(
    backend: Backend,
    files: Sequence[File],
    readers: Sequence[Reader],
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

    counts, times = Counts(), list[int]()
    for batch in loading.load(files, readers, lambda *error: refused.append(error), on_progress):
        if batch.records.height:
            times += batch.records.select(first=pl.min("ts_epoch_s"), last=pl.max("ts_epoch_s")).row(0)
        if not isinstance(batch, TableBatch):
            notes.extend(batch.notes)
            counts += signals.ingest(backend, batch)
        elif replace:
            replacements[batch.name].append(batch)
        else:
            counts += store_tables([batch])

    has_failed = bool(refused)
    for tables in replacements.values():
        if has_failed:  # the rows of the file that failed would be lost
            refused.append((tables[0].file, "nothing was replaced, since another file failed; mend that one"))
        else:
            counts += store_tables(tables)
    if refused:
        rows = [(_REFUSED_SOURCE, error, name) for name, error in refused]
        signals.ingest(backend, Batch(failures=pl.DataFrame(rows, FAILURE_SCHEMA, orient="row")))
    errors = [f"{name}: {error}" for name, error in refused]
    return Report(counts, errors, Span(min(times), max(times)) if times else None, notes)


def ingest_uploads(
    workspace: Workspace,
    files: Sequence[File],
    readers: Sequence[Reader],
    *,
    is_named: bool,
    ask: bool,
    update: bool,
    replace: bool,
) -> IngestResult:
    """Load uploaded files. With `ask`, an unnamed or ambiguous table becomes a question and is not loaded."""
    questions = _Questions(files, is_named)
    readers = questions.intercept(readers) if ask else readers
    report = ingest_files(workspace, files, readers, update=update, replace=replace, are_uploads=True)
    first, last = report.extent or (None, None)
    return IngestResult(
        **asdict(report.counts),
        errors=report.errors,
        notes=[*report.notes, *filter(None, [signals.retention_warning(workspace)])],
        first=to_datetime(first),
        last=to_datetime(last),
        questions=questions.found,
    )


def preview(
    workspace: Workspace, file: File, readers: Sequence[Reader], columns: Mapping[str, str], *, update: bool
) -> TablePreview:
    """Preview a file, or an archive's first table. `columns` are those that the readers were chosen with."""
    questions, errors, outlines = _Questions([file], is_named=True), list[str](), list[TableOutline]()

    def note_outline(document: Document, _options: object) -> None:
        outlines.append(outline(document, _by_field(columns)))

    # The reader of the user's tables is the last, so this sees only what no other source has taken.
    *others, own = questions.intercept(readers)
    readers = [*others, replace(own, source=replace(own.source, read=note_outline)), own]
    batches = list(loading.load([file], readers, lambda _, error: errors.append(error)))
    headers = outlines[0].columns if outlines else None
    if questions.found:
        return TablePreview(questions.found[0].problem, questions.found[0].unclear_date, headers)

    table = next((batch for batch in batches if isinstance(batch, TableBatch)), None)
    batch = table or Batch.join(batches)
    failures = batch.failures.head(PREVIEW_ROWS)
    result = TablePreview(
        problem=next(iter(errors), None),
        columns=headers,
        records=batch.records.height,
        failed=batch.failures.height,
        rows=_preview_rows(table.rows if table else batch.records.with_columns(local_zone=None)),
        failures=[{"reason": reason, "raw_excerpt": text} for _, reason, text in failures.iter_rows()],
    )
    if table is None:
        return result
    plan = data_sets.plan(workspace, data_sets.Load.of([table], [table.file], update=update, replace=False))
    return replace(
        result,
        problem=plan.clash or result.problem,
        has_clash=plan.clash is not None,
        name=plan.name,
        stored=plan.stored.height,
        known=plan.match.known,
        notes=[*table.notes, *plan.notes],
    )


def _by_field(columns: Mapping[str, str]) -> dict[str, str]:
    """Return the headers by the fields' own names. Beside a `date`, `time` means the time of day."""
    words = _FIELD_ALIASES | ({"date": "time", "time": "hour"} if "date" in columns else {})
    return {words.get(name, name): header for name, header in columns.items()}


class _Questions:
    """Collects the tables to ask about. One without a name is always among them, to show its preview."""

    def __init__(self, files: Sequence[File], is_named: bool) -> None:
        self._names, self._is_named = [file.name for file in files], is_named
        self.found: list[TableQuestion] = []

    def intercept(self, readers: Sequence[Reader]) -> list[Reader]:
        """Return readers that add a question here in place of loading such a table."""
        return [
            replace(each, source=replace(each.source, read=partial(self._read, each))) for each in readers
        ]

    def _read(self, reader: Reader, document: Document, options: object) -> Batch | None:
        needs_name = reader.source.name == user.SOURCE.name and not self._is_named
        problem = date = None
        try:
            batch = reader.source.read(document, options)
            if not needs_name:
                return batch
        except AmbiguousTableError as error:
            problem, date = error.cause, error.date
        upload = max((name for name in self._names if document.name.startswith(name)), key=len)
        table = outline(document, {}) if needs_name else None
        self.found.append(TableQuestion(document.name, self._names.index(upload), table, problem, date))
        return Batch()


def _preview_rows(records: pl.DataFrame) -> list[PreviewRow]:
    where = ("lat", "lon", "location_precision", "country_iso", "admin1")
    time = pl.from_epoch("ts_epoch_s").dt.replace_time_zone("UTC")
    rows = records.head(PREVIEW_ROWS).select("local_zone", *where, "kind", "headline", ts_utc=time)
    return [
        PreviewRow(**row, place=places.describe(*(row[name] for name in where))) for row in rows.to_dicts()
    ]
