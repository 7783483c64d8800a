"""The `ingest_log` and `polls` tables: the records that failed, and how each feed's last poll ended."""

from typing import NamedTuple

import polars as pl

from tocsin._core.health import WORKING, Outcome
from tocsin.signals.store.database import Transaction


def add_failures(db: Transaction, failures: pl.DataFrame, now: int) -> None:
    """Log failed records, except those that are already in the log."""
    if failures.height:
        db.run(
            """INSERT INTO ingest_log
               SELECT ?, * FROM (FROM failures EXCEPT SELECT source, reason, raw_excerpt FROM ingest_log)""",
            [now],
            failures=failures,
        )


class LastPoll(NamedTuple):
    """How a feed's last poll ended. It is stored so that it can be shown when no server is running."""

    attempted_at: int
    succeeded_at: int | None
    ending: Outcome
    detail: str


def save_poll(db: Transaction, feed: str, ending: Outcome, detail: str, now: int) -> None:
    """Store how a poll ended, keeping the time of the feed's last success."""
    earlier_success = db.value("DELETE FROM polls WHERE feed = ? RETURNING succeeded_at_epoch_s", [feed])
    success = now if ending in WORKING else earlier_success
    db.run("INSERT INTO polls VALUES (?, ?, ?, ?, ?)", [feed, now, success, ending, detail])


def last_polls(db: Transaction) -> dict[str, LastPoll]:
    return {feed: LastPoll(*rest) for feed, *rest in db.rows("FROM polls")}
