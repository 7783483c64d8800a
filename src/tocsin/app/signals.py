"""Storing, listing and rescoring world signals."""

from collections.abc import Callable, Iterator

import msgspec
import polars as pl

from tocsin._core.clock import to_datetime
from tocsin.app.rpc import Backend, operation
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.store import ingest as ingest_store
from tocsin.signals.store import totals
from tocsin.signals.store.buckets import rescore_all, row_counts
from tocsin.signals.store.ingest import Counts, find_expired, prune
from tocsin.signals.views import listings


@operation
def ingest(workspace: Workspace, batch: Batch) -> Counts:
    """Store a batch in one transaction."""
    return workspace.ingest(batch)


@operation
def events(workspace: Workspace, selection: Selection, newest: int | None = None) -> Iterator[pl.DataFrame]:
    """List the selected records, oldest first, or only the `newest` of them."""
    check_sources(workspace, selection)
    return _listed(workspace, listings.list_events, selection, newest)


@operation
def buckets(workspace: Workspace, selection: Selection, newest: int | None = None) -> Iterator[pl.DataFrame]:
    """List the scores of the selected records by cell and time, or only the `newest` of them."""
    check_sources(workspace, selection)
    return _listed(workspace, listings.list_buckets, selection, newest)


@operation
def log(workspace: Workspace, newest: int | None = None) -> pl.DataFrame:
    """List the records that could not be read, with the reasons."""
    with workspace.database.reading() as db:
        return listings.list_log(db, newest)


@operation
def rescore(workspace: Workspace) -> pl.DataFrame:
    """Score everything again, and return one row with the numbers of events, buckets and baselines."""
    with workspace.database.writing() as db:
        rescore_all(db, workspace.clock())
        return row_counts(db)


def shareable(workspace: Workspace, include_restricted: bool) -> Selection:
    """Select the records that may be passed on: all but those of sources whose terms forbid it."""
    restricted = tuple(name for name, source in workspace.sources.items() if source.restricted)
    return Selection(hidden_sources=() if include_restricted else restricted)


def remove_source(workspace: Workspace, name: str) -> int:
    """Delete all records of a source, and return their number."""
    with workspace.database.writing() as db:
        return ingest_store.remove_source(db, name, workspace.clock())


def check_sources(workspace: Workspace, selection: Selection) -> None:
    """Refuse a misspelt source, which would read as calm. The records of a removed plugin still list.

    A hidden source is refused in the very words used for one that does not exist, and is never named.
    """
    known = [name for name in workspace.sources if name not in selection.hidden_sources]
    if unknown := set(selection.sources) - set(known):
        with workspace.database.reading() as db:
            unknown -= set(totals.by_source(db, Selection(hidden_sources=selection.hidden_sources)))
    if unknown:
        named = "that" if selection.hidden_sources else repr(min(unknown))
        raise InputError(f"{named} is not a source; choose from {', '.join(known)}")


def _listed(
    workspace: Workspace,
    listing: Callable[..., Iterator[pl.DataFrame]],
    selection: Selection,
    newest: int | None,
) -> Iterator[pl.DataFrame]:
    with workspace.database.reading() as db:
        yield from listing(db, selection, newest)


class DueDeletion(msgspec.Struct):
    """What retention would delete now. If it `is_held`, it waits to be confirmed."""

    records: int
    stored: int
    is_held: bool
    description: str


@operation
def retention_due(workspace: Workspace) -> DueDeletion | None:
    """Return what retention would delete now, or None if that is nothing."""
    days = workspace.settings.read().retention_days
    with workspace.database.reading() as db:
        expired = find_expired(db, days, workspace.clock())
    if not (expired and expired.records):
        return None
    description = (
        f"Retention of {days:,} {'day' if days == 1 else 'days'} would delete {expired.records:,} of the "
        f"{expired.stored:,} records: all from before {to_datetime(expired.cutoff):%Y-%m-%d}, counting back "
        f"from the newest, which is dated {to_datetime(expired.newest):%Y-%m-%d}."
    )
    return DueDeletion(expired.records, expired.stored, expired.needs_confirming, description)


@operation
def confirm_retention(workspace: Workspace, shown: int) -> int:
    """Delete what is due and return its number, unless that has grown past the `shown` number of records."""
    days, now = workspace.settings.read().retention_days, workspace.clock()
    with workspace.database.writing() as db:
        expired = find_expired(db, days, now)
        # A few more expire with each poll.
        if expired and expired.records > shown * 1.01:
            raise InputError(f"{expired.records:,} records would now be deleted; look again, then confirm")
        return prune(db, expired.cutoff, now) if expired else 0


def retention_warning(backend: Backend) -> str | None:
    """Return what to tell the operator if a deletion is waiting to be confirmed."""
    if not ((deletion := retention_due(backend)) and deletion.is_held):
        return None
    return (
        f"{deletion.description} Nothing is deleted until you confirm it, with `tocsin prune` "
        "or on the Settings page."
    )
