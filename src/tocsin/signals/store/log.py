"""The records that failed."""

from typing import Literal, NamedTuple

import polars as pl

from tocsin.signals.store.database import Transaction


def add_failures(db: Transaction, failures: pl.DataFrame, now: int) -> None:
    """A failure that is already logged is not logged again."""
    if failures.height:
        db.run(
            """INSERT INTO ingest_log
               SELECT ?, * FROM (FROM failures EXCEPT SELECT source, reason, raw_excerpt FROM ingest_log)""",
            [now],
            failures=failures,
        )


def failures(db: Transaction, newest: int | None = None) -> pl.DataFrame:
    """Oldest first."""
    return db.frame("FROM ingest_log ORDER BY ALL DESC LIMIT ?", [newest]).reverse()


# JOINED: How each feed's last poll ended, kept so that it can be told with no server running.


Ending = Literal["live", "quiet", "partial", "stale", "rate_limited", "failing"]


class LastPoll(NamedTuple):
    attempted_at: int
    succeeded_at: int | None
    ending: Ending
    detail: str


def save_poll(db: Transaction, feed: str, ending: Ending, detail: str, now: int) -> None:
    earlier_success = db.value("DELETE FROM polls WHERE feed = ? RETURNING succeeded_at_epoch_s", [feed])
    success = now if ending in ("live", "quiet", "partial") else earlier_success
    db.run("INSERT INTO polls VALUES (?, ?, ?, ?, ?)", [feed, now, success, ending, detail])


def last_polls(db: Transaction) -> dict[str, LastPoll]:
    return {feed: LastPoll(*rest) for feed, *rest in db.frame("FROM polls").iter_rows()}
