"""Files that are dropped on a page: loading them, asking about their tables, and previewing a table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial

import polars as pl

from tocsin._core.clock import to_datetime
from tocsin.app import data_sets, retention
from tocsin.app.ingest import by_field, ingest_files
from tocsin.app.workspace import Workspace
from tocsin.documents import Document
from tocsin.formats.tables.table import AmbiguousTableError
from tocsin.signals import loading
from tocsin.signals.batch import Batch
from tocsin.signals.loading import File, Reader
from tocsin.signals.sources import user
from tocsin.signals.sources.user import places
from tocsin.signals.sources.user.files import TableBatch, TableOutline, outline

PREVIEW_ROWS = 5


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


@dataclass(frozen=True)
class PreviewFailure:
    """A row that would fail."""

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
        notes=[*report.notes, *filter(None, [retention.notice(workspace)])],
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
        outlines.append(outline(document, by_field(columns)))

    # The reader of the user's tables is the last, so this sees only what no other source has taken.
    *others, own = questions.intercept(readers)
    readers = [*others, replace(own, source=replace(own.source, read=note_outline)), own]
    batches = list(loading.load([file], readers, lambda _, error: errors.append(error), lambda *_: None))
    headers = outlines[0].columns if outlines else None
    if questions.found:
        return TablePreview(questions.found[0].problem, questions.found[0].unclear_date, headers)

    table = next((batch for batch in batches if isinstance(batch, TableBatch)), None)
    batch = table or Batch.join(batches)
    failures = batch.failures.head(PREVIEW_ROWS).select("reason", "raw_excerpt")
    result = TablePreview(
        problem=next(iter(errors), None),
        columns=headers,
        records=batch.records.height,
        failed=batch.failures.height,
        rows=_preview_rows(table.rows if table else batch.records.with_columns(local_zone=None)),
        failures=[PreviewFailure(*row) for row in failures.iter_rows()],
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
