"""Reading and writing the digest of a day. The store is not held while a model is at work."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import date, timedelta
from typing import Any

import msgspec

from tocsin._core.clock import to_datetime
from tocsin._core.llm import Model
from tocsin.app.rpc import Backend, operation
from tocsin.app.workspace import Workspace
from tocsin.config import ModelOptions
from tocsin.errors import InputError, NotFoundError
from tocsin.signals import digest
from tocsin.signals.digest import Digest, Facts
from tocsin.signals.store import totals
from tocsin.signals.store.database import Transaction

Connect = Callable[[], AbstractContextManager[Backend]]

_DAYS_AGO = {"today": 0, "yesterday": 1}
# A second press of Write waits for the first one's digest, and does not pay for another.
_one_at_a_time = threading.Lock()


class Day(msgspec.Struct):
    """A day's records as they stand now, and its digest if one was written."""

    day_utc: date
    attention_records: int
    event_records: int
    last_ingested_at: int
    read_at: int
    digest: Digest | None

    @property
    def is_empty(self) -> bool:
        return not (self.attention_records or self.event_records)

    @property
    def change(self) -> str | None:
        """A sentence on what has happened to the day's records since its digest was written, if anything."""
        if not self.digest:
            return None
        gains = {
            "attention": self.attention_records - self.digest.attention_records,
            "event": self.event_records - self.digest.event_records,
        }
        changes = [
            f"{'gained' if gain > 0 else 'lost'} {digest.quantity(abs(gain), f'{name} record')}"
            for name, gain in gains.items()
            if gain
        ]
        if not changes and self.last_ingested_at > self.digest.generated_at_epoch_s:
            changes = ["had records revised"]
        return f"Since this digest was written, the day has {' and '.join(changes)}." if changes else None

    def as_row(self) -> dict[str, Any]:
        """Return the digest as the command and the routes give it. Raises NotFoundError if there is none."""
        if not self.digest:
            raise NotFoundError(f"no digest of {self.day_utc} has been written; write one first")
        row = msgspec.structs.asdict(self.digest)
        return row | {"generated_at": to_datetime(row.pop("generated_at_epoch_s")), "outdated": self.change}


def read(workspace: Workspace, named: str | None) -> Day:
    """Read the day that is named by a date, `today` or `yesterday`, or else the newest that has records."""
    with workspace.database.reading() as db:
        return _day(db, named, workspace.clock())


def calendar(workspace: Workspace) -> dict[date, bool]:
    """Return the days that have records or a digest, oldest first, and whether each has a digest."""
    with workspace.database.reading() as db:
        written = set(digest.saved_days(db))
        recorded = {to_datetime(start).date() for start in totals.by_day(db)["day"]}
    return {day: day in written for day in sorted(recorded | written)}


def write(connect: Connect, options: ModelOptions | None, named: str | None, *, regenerate: bool) -> Day:
    """Return a day with its digest, writing one if none is stored or if `regenerate` is set.

    The configured model writes it, or else the template. A fault leaves a stored digest as it was.
    """
    model = Model.configured(options) if options else None
    with _one_at_a_time:
        with connect() as backend:
            day, facts = prepare(backend, named, is_sent=model is not None, regenerate=regenerate)
        if facts is None:
            return day
        texts = digest.write_with_model(model, facts) if model else digest.write_from_template(facts)
        day.digest = Digest(
            day.day_utc,
            model.name if model else digest.TEMPLATE,
            day.read_at,  # so that whatever arrived during the call counts as later
            texts.media_attention,
            texts.event_data,
            day.attention_records,
            day.event_records,
        )
        with connect() as backend:
            save(backend, day.digest)
    return day


@operation
def prepare(
    workspace: Workspace, named: str | None, *, is_sent: bool, regenerate: bool
) -> tuple[Day, Facts | None]:
    """Read a day and the facts to write its digest from. The facts are None if the stored digest will do."""
    titles = {name: source.title for name, source in workspace.sources.items()}
    with workspace.database.reading() as db:
        day = _day(db, named, workspace.clock())
        if day.digest and not regenerate:
            return day, None
        if day.is_empty:
            raise NotFoundError(
                f"there are no records for {day.day_utc} (UTC); choose another day, or load some first"
            )
        return day, digest.gather_facts(db, day.day_utc, titles, is_sent=is_sent)


@operation
def save(workspace: Workspace, written: Digest) -> None:
    with workspace.database.writing() as db:
        digest.save(db, written)


def _day(db: Transaction, named: str | None, now: int) -> Day:
    chosen = _parse(named, now) if named else to_datetime(totals.newest_time(db, now) or now).date()
    return Day(chosen, *digest.count_records(db, chosen), now, digest.load(db, chosen))


def _parse(named: str, now: int) -> date:
    text = named.strip().lower()
    if text in _DAYS_AGO:
        return to_datetime(now).date() - timedelta(days=_DAYS_AGO[text])
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{named[:40]!r} is not a day; write 2025-01-31, today or yesterday") from None
