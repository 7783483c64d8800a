"""The `warning_messages` table: every message of each weather warning, cancellations included."""

import polars as pl

from tocsin._core.clock import Span
from tocsin.signals.store.database import Transaction
from tocsin.signals.warnings import CANCELLING, MESSAGE_SCHEMA, UPGRADING, Listing

_KEY = ("id", "message")


def add(db: Transaction, messages: pl.DataFrame, listing: Listing | None) -> None:
    """Store messages and, if they are all that a poll found, end those that have left the list.

    One reply may come from a stale cache, so a message must be missing from two polls in a row.
    """
    if listing is None:
        _store(db, messages)
        return
    url, now, previous = listing
    _store(db, messages.with_columns(checked_at=pl.lit(now, pl.Int64), list_url=pl.lit(url)))
    db.run(
        """UPDATE warning_messages SET is_listed = false, checked_at = $1
           WHERE is_listed AND ends > $1 AND list_url = $2 AND checked_at < $3""",
        [now, url, previous],
    )


def during(db: Transaction, span: Span) -> pl.DataFrame:
    """Read all messages of each warning that had a message sent, or in force, within the span."""
    messages = db.frame(
        """FROM warning_messages WHERE id IN (
               SELECT id FROM warning_messages
               WHERE greatest(sent, begins, ends) >= ? AND least(sent, begins) < ?)""",
        [*span],
    )
    return messages.cast(MESSAGE_SCHEMA)


def known_before(db: Transaction, records: pl.DataFrame, time: int) -> pl.DataFrame:
    """Read the messages of these records, as if no cancellation had come since a time.

    Those without a VTEC code come too, since one may be filed under another id than the record it ends.
    """
    messages = db.frame(
        """SELECT * REPLACE (is_listed OR checked_at >= $1 AS is_listed) FROM warning_messages
           WHERE (sent < $1 OR action NOT IN $2) AND (id IN (FROM records) OR action != upper(action))""",
        [time, list(CANCELLING)],
        records=records.select("id"),
    )
    return messages.cast(MESSAGE_SCHEMA)


def states(db: Transaction, records: pl.DataFrame) -> pl.DataFrame:
    """Return the `id` and the two-letter code of each `state` that these records' warnings ever named."""
    return db.frame(
        """SELECT DISTINCT id, left(unnest(codes), 2) AS state FROM warning_messages
           WHERE id IN (FROM records) AND action NOT IN ?""",
        [[*CANCELLING, UPGRADING]],
        records=records.select("id"),
    )


def forget_before(db: Transaction, cutoff: int) -> None:
    """Delete the messages of warnings that ended before the cutoff and have no record."""
    db.run(
        """DELETE FROM warning_messages WHERE id IN (
               SELECT id FROM warning_messages ANTI JOIN events USING (id)
               GROUP BY id HAVING max(greatest(sent, begins, ends)) < ?)""",
        [cutoff],
    )


def _store(db: Transaction, messages: pl.DataFrame) -> None:
    """Store messages. Of two copies of one message, the one that a poll checked later is kept."""
    if messages.is_empty():
        return
    messages = messages.sort("checked_at", maintain_order=True).unique(_KEY, keep="last")
    db.run(
        """DELETE FROM warning_messages old USING new
           WHERE old.id = new.id AND old.message = new.message AND old.checked_at <= new.checked_at""",
        new=messages,
    )
    db.run(
        """INSERT INTO warning_messages BY NAME
           SELECT new.* FROM new ANTI JOIN warning_messages USING (id, message)""",
        new=messages,
    )
