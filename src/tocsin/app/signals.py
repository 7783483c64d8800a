"""World signals: storing, listing and rescoring them, and what the map shows of them."""

from collections.abc import Callable, Iterator

import polars as pl

from tocsin.app.health import is_enabled
from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.store import ingest as ingest_store
from tocsin.signals.store import totals
from tocsin.signals.store.buckets import rescore_all, row_counts
from tocsin.signals.store.ingest import Counts
from tocsin.signals.views import inspector, layers, listings
from tocsin.signals.views.inspector import PlaceReport, Target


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


def event(workspace: Workspace, id: int, visible: Selection) -> pl.DataFrame:
    """Return the one visible record with this id, or raise NotFoundError."""
    with workspace.database.reading() as db:
        return listings.one_event(db, id, visible)


def heat(workspace: Workspace, selection: Selection, mode: layers.Mode, resolution: int) -> layers.Heat:
    """Build the map's heat layer, with hexagons of this H3 resolution."""
    with workspace.database.reading() as db:
        return layers.heat(db, selection, mode, resolution)


def markers(workspace: Workspace, selection: Selection) -> pl.DataFrame:
    """Return the map's markers, as one row of `layers.MarkerColumns`."""
    with workspace.database.reading() as db:
        return layers.markers(db, selection)


def timeline(workspace: Workspace, selection: Selection) -> layers.Timeline:
    """Count the selected records over time, and find the time that was covered or missed."""
    settings = workspace.settings.read()
    switched_on = [feed.name for _, feed in workspace.feeds if is_enabled(feed, settings)]
    with workspace.database.reading() as db:
        return layers.timeline(db, selection, switched_on, workspace.clock())


def inspect(workspace: Workspace, target: Target, selection: Selection) -> PlaceReport:
    """Report the figures, scores and headlines of a cell or an area."""
    with workspace.database.reading() as db:
        return inspector.inspect(db, target, selection, workspace.clock())


def events_at(
    workspace: Workspace, target: Target, selection: Selection, offset: int, limit: int
) -> tuple[int, pl.DataFrame]:
    """Return how many events a cell or an area has, and a page of them, newest first."""
    with workspace.database.reading() as db:
        return inspector.event_page(db, target, selection, offset, limit)


def records_at(workspace: Workspace, target: Target, selection: Selection) -> pl.DataFrame:
    """Return all selected records of a cell or an area, oldest first."""
    with workspace.database.reading() as db:
        return inspector.records(db, target, selection)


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
