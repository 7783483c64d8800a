"""Storing, listing and rescoring world signals."""

from collections.abc import Callable, Iterator

import polars as pl

from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.store import ingest as ingest_store
from tocsin.signals.store import totals
from tocsin.signals.store.buckets import rescore_all, row_counts
from tocsin.signals.store.ingest import Counts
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
    """Refuse a misspelt source, which would read as calm. The records of a removed plugin still list."""
    if unknown := set(selection.sources) - set(workspace.sources):
        with workspace.database.reading() as db:
            unknown -= set(totals.by_source(db))
    if unknown:
        raise InputError(f"{min(unknown)!r} is not a source; choose from {', '.join(workspace.sources)}")


def _listed(
    workspace: Workspace,
    listing: Callable[..., Iterator[pl.DataFrame]],
    selection: Selection,
    newest: int | None,
) -> Iterator[pl.DataFrame]:
    with workspace.database.reading() as db:
        yield from listing(db, selection, newest)
