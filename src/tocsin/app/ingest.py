"""Loads files into a workspace, one transaction a batch."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from tocsin._core.clock import Span
from tocsin.app import data_sets
from tocsin.app.workspace import Workspace, source_options
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables.table import AmbiguousTableError
from tocsin.signals import loading
from tocsin.signals.batch import FAILURE_SCHEMA, Batch
from tocsin.signals.loading import Reader
from tocsin.signals.sources import user
from tocsin.signals.sources.registry import known_datasets, registered
from tocsin.signals.sources.user import places
from tocsin.signals.sources.user.files import Description, Outline, TableBatch, outline
from tocsin.signals.store.ingest import Counts

if TYPE_CHECKING:
    from tocsin.app.rpc import Remote
    from tocsin.app.workspace import Workspace


DateOrder = Literal["dmy", "mdy"]

# What the log gives as the source of a file that was refused whole.
REFUSED = "file"

_OTHER_WORDS = {"clock": "hour", "time_of_day": "hour", "place": "city", "timezone": "zone"}


@dataclass(frozen=True)
class Report:
    counts: Counts
    errors: list[str]  # one line for each file that could not be read
    extent: Span | None  # the first and the last time read
    notes: list[str] = field(default_factory=list)  # what was assumed or left out, each after its file


def choose_readers(
    directory: Path,
    name: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
) -> list[loading.Reader]:
    """Every source in turn or, once the user has described a table, the readers of tables alone."""
    options = source_options(directory)
    description = Description(name, by_field(columns or {}), date_order, timezone)
    own = replace(user.SOURCE, read=partial(user.files.read, description))
    of_tables = {each.name: each for each in (*known_datasets(date_order), own)}
    sources = (of_tables if name is not None or columns else registered() | of_tables).values()
    return [loading.Reader(source, options[source.name]) for source in sources]


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        name, _, header = pair.partition("=")
        if not header.strip():
            raise InputError(f"{pair!r} does not name a column; write FIELD=HEADER, such as time=Reported")
        columns[name.strip().lower()] = header.strip()
    return columns


def ingest_files(
    backend: "Workspace | Remote",
    files: Sequence[loading.File],
    readers: Sequence[loading.Reader],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    update: bool = False,
    replace: bool = False,
    are_uploads: bool = False,
) -> Report:
    """Loads files, matching the user's tables to the stored data sets and logging the files refused.

    With `update`, a row overwrites the record with its id even if the two have nothing in common.
    With `replace`, the tables of each name become the whole of their data set.
    """
    notes, refused = list[str](), list[tuple[str, str]]()
    replacements = defaultdict[str, list[TableBatch]](list)

    def store_tables(tables: list[TableBatch]) -> Counts:
        origins = [table.file if are_uploads else os.path.realpath(table.file) for table in tables]
        load = data_sets.Load.of(tables, origins, update=update, replace=replace)
        try:
            result = backend.run(data_sets.store, load).row(0, named=True)
        except InputError as error:
            refused.append((tables[0].file, str(error)))
            return Counts()
        notes.extend(f"{table.file}: {note}" for table in tables for note in table.notes)
        notes.extend(f"{tables[0].file}: {note}" for note in result.pop("notes"))
        return Counts(**result)

    def store(batch: Batch) -> Counts:
        if not isinstance(batch, TableBatch):
            notes.extend(batch.notes)
            return backend.ingest(batch)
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
            [(REFUSED, fault, name) for name, fault in refused], FAILURE_SCHEMA, orient="row"
        )
        backend.ingest(Batch(failures=failures))
    return Report(counts, _lines(refused), report.extent, notes)


def import_files(
    files: Sequence[loading.File],
    readers: Sequence[loading.Reader],
    store: Callable[[Batch], Counts],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    refused: list[tuple[str, str]] | None = None,
) -> Report:
    """Passes each batch to `store` as it was read. `refused` gains each unreadable file and its fault."""
    counts, faults, extremes = Counts(), [] if refused is None else refused, list[int]()
    for batch in loading.load(files, readers, lambda *fault: faults.append(fault), on_progress):
        counts += store(batch)
        if batch.records.height:
            extremes += batch.records.select(first=pl.min("ts_epoch_s"), last=pl.max("ts_epoch_s")).row(0)
    return Report(counts, _lines(faults), Span(min(extremes), max(extremes)) if extremes else None)


def _lines(refused: list[tuple[str, str]]) -> list[str]:
    return [f"{name}: {fault}" for name, fault in refused]


def by_field(columns: Mapping[str, str]) -> dict[str, str]:
    """Takes other words for the fields too. Beside a `date`, `time` is the time of day."""
    words = _OTHER_WORDS | ({"date": "time", "time": "hour"} if "date" in columns else {})
    return {words.get(name, name): header for name, header in columns.items()}


# JOINED: For a page: a table that needs a word from its owner becomes a question, and is not loaded yet.


PREVIEW_ROWS = 5


@dataclass(frozen=True)
class Question:
    file: str  # the document's name, which for a member of an archive begins with the archive's
    table: Outline | None  # None once it is named, and for a known format, where only dates can be in doubt
    problem: str | None = None
    unclear_date: str | None = None


@dataclass
class Interview:
    is_named: bool  # a table without a name is always asked about, so that its owner sees the preview
    questions: list[Question] = field(default_factory=list)

    def around(self, reader: Reader) -> Reader:
        return replace(reader, source=replace(reader.source, read=partial(self._read, reader)))

    def _read(self, reader: Reader, document: Document, options: object) -> Batch | None:
        is_own = reader.source.name == user.SOURCE.name
        problem = date = None
        try:
            batch = reader.source.read(document, options)
            if self.is_named or not is_own:
                return batch
        except AmbiguousTableError as error:
            problem, date = error.cause, error.date
        table = outline(document, {}) if is_own and not self.is_named else None
        self.questions.append(Question(document.name, table, problem, date))
        return Batch()


@dataclass(frozen=True)
class Preview:
    """What loading a table would store. Nothing is written to make it."""

    problem: str | None = None  # why it cannot be loaded as it is described
    unclear_date: str | None = None
    columns: dict[str, str] | None = None  # by field, the header that is read
    has_clash: bool = False  # the problem is that the data set uses its ids for other events
    name: str | None = None  # of the data set that it would go into
    stored: int = 0  # how many records that has now
    records: int = 0
    known: int = 0  # how many of the records are versions of stored ones
    failed: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)  # the first records
    failures: list[dict[str, str]] = field(default_factory=list)  # the first rows that would fail
    notes: list[str] = field(default_factory=list)


def preview(
    workspace: Workspace,
    file: loading.File,
    readers: Sequence[Reader],
    chosen: Mapping[str, str],
    *,
    update: bool,
) -> Preview:
    """Previews a file, or an archive's first table. `chosen` are the columns that `readers` were given."""
    interview, faults, outlines = Interview(is_named=True), list[str](), list[Outline]()

    def note_outline(document: Document, _options: object) -> None:
        outlines.append(outline(document, chosen))

    # The user's own tables are the last to be tried, so this sees only what no other source has taken.
    *known, own = (interview.around(reader) for reader in readers)
    readers = [*known, replace(own, source=replace(own.source, read=note_outline)), own]
    batches = list(loading.load([file], readers, lambda _, fault: faults.append(fault), lambda *_: None))
    columns = outlines[0].columns if outlines else None
    if interview.questions:
        return Preview(interview.questions[0].problem, interview.questions[0].unclear_date, columns)
    table = next((batch for batch in batches if isinstance(batch, TableBatch)), None)
    batch = table or Batch.join(batches)
    shown = Preview(
        problem=next(iter(faults), None),
        columns=columns,
        records=batch.records.height,
        failed=batch.failures.height,
        rows=_described(table.rows if table else batch.records.with_columns(local_zone=None)),
        failures=batch.failures.head(PREVIEW_ROWS).select("reason", "raw_excerpt").to_dicts(),
    )
    if table is None:
        return shown
    plan = data_sets.plan(workspace, data_sets.Load.of([table], [table.file], update=update, replace=False))
    return replace(
        shown,
        problem=plan.clash or shown.problem,
        has_clash=plan.clash is not None,
        name=plan.name,
        stored=plan.stored.height,
        known=plan.match.known,
        notes=[*table.notes, *plan.notes],
    )


def _described(records: pl.DataFrame) -> list[dict[str, Any]]:
    """The first records, each with its `place` in words, by which a wrong position is noticed."""
    rows = records.head(PREVIEW_ROWS).select(
        "local_zone",
        "lat",
        "lon",
        "location_precision",
        "country_iso",
        "admin1",
        "kind",
        "headline",
        ts_utc=pl.from_epoch("ts_epoch_s").dt.replace_time_zone("UTC"),
    )
    return [
        row
        | {
            "place": places.describe(
                row["lat"], row["lon"], row["location_precision"], row["country_iso"], row["admin1"]
            )
        }
        for row in rows.to_dicts()
    ]
