"""Reports a deletion that retention is holding back, and carries it out once it is confirmed."""

from typing import TYPE_CHECKING

import polars as pl

from tocsin._core.clock import to_datetime
from tocsin.app.rpc import operation
from tocsin.errors import InputError
from tocsin.signals.store import ingest
from tocsin.signals.store.database import Transaction

if TYPE_CHECKING:
    from tocsin.app.rpc import Remote
    from tocsin.app.workspace import Workspace

_SCHEMA = {"records": pl.Int64, "stored": pl.Int64, "is_held": pl.Boolean, "description": pl.String}


@operation
def due(workspace: "Workspace", request: None) -> pl.DataFrame:
    """Gives one row on what retention would delete now, or no row if that is nothing."""
    days = workspace.settings.read().retention_days
    with workspace.database.reading() as db:
        return _due(db, days, workspace.clock())


@operation
def confirm(workspace: "Workspace", request: int) -> pl.DataFrame:
    """Deletes what is due, if that is not noticeably more than the `request` records that were shown."""
    days, now = workspace.settings.read().retention_days, workspace.clock()
    with workspace.database.writing() as db:
        expired = ingest.find_expired(db, days, now)
        # A few more expire with each poll.
        if expired and expired.records > request * 1.01:
            raise InputError(f"{expired.records:,} records would now be deleted; look again, then confirm")
        return pl.DataFrame({"pruned": [ingest.prune(db, expired.cutoff, now) if expired else 0]})


def notice(backend: "Workspace | Remote") -> str | None:
    """Gives what to tell the operator if a deletion is waiting to be confirmed."""
    held = backend.run(due, None).filter("is_held")
    if held.is_empty():
        return None
    return (
        f"{held['description'].item()} Nothing is deleted until you confirm it, with `tocsin prune` "
        "or on the Settings page."
    )


def _due(db: Transaction, days: int, now: int) -> pl.DataFrame:
    expired = ingest.find_expired(db, days, now)
    if not (expired and expired.records):
        return pl.DataFrame(schema=_SCHEMA)
    description = (
        f"Retention of {days:,} {'day' if days == 1 else 'days'} would delete {expired.records:,} of the "
        f"{expired.stored:,} records: all from before {to_datetime(expired.cutoff):%Y-%m-%d}, counting back "
        f"from the newest, which is dated {to_datetime(expired.newest):%Y-%m-%d}."
    )
    row = (expired.records, expired.stored, expired.needs_confirming, description)
    return pl.DataFrame([row], _SCHEMA, orient="row")
