"""Deletions by retention that are too large to go unattended: reporting them, and confirming them."""

import msgspec

from tocsin._core.clock import to_datetime
from tocsin.app.rpc import Backend, operation
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals.store.ingest import find_expired, prune


class DueDeletion(msgspec.Struct):
    """What retention would delete now. If it `is_held`, it waits to be confirmed."""

    records: int
    stored: int
    is_held: bool
    description: str


@operation
def due(workspace: Workspace) -> DueDeletion | None:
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
def confirm(workspace: Workspace, shown: int) -> int:
    """Delete what is due and return its number, unless that has grown past the `shown` number of records."""
    days, now = workspace.settings.read().retention_days, workspace.clock()
    with workspace.database.writing() as db:
        expired = find_expired(db, days, now)
        # A few more expire with each poll.
        if expired and expired.records > shown * 1.01:
            raise InputError(f"{expired.records:,} records would now be deleted; look again, then confirm")
        return prune(db, expired.cutoff, now) if expired else 0


def notice(backend: Backend) -> str | None:
    """Return what to tell the operator if a deletion is waiting to be confirmed."""
    if not ((deletion := due(backend)) and deletion.is_held):
        return None
    return (
        f"{deletion.description} Nothing is deleted until you confirm it, with `tocsin prune` "
        "or on the Settings page."
    )
