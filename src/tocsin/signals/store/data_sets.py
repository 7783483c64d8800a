"""The user's own tables, or data sets. The key of each record is its data set's name, a colon and an id."""

from collections.abc import Collection, Mapping

import polars as pl

from tocsin.signals import record
from tocsin.signals.store import events
from tocsin.signals.store.coverage import DATA_SET, TABLES
from tocsin.signals.store.database import Transaction

_NAME = "split_part(source_event_id, ':', 1)"
# An SQL condition on records, whose one parameter is a list of names.
IN_DATA_SETS = f"source = '{TABLES}' AND list_contains(?, {_NAME})"


def listing(db: Transaction) -> pl.DataFrame:
    """Return each data set's name, number of records, first and last time, time of loading and details."""
    return db.frame(
        f"""FROM (SELECT {_NAME} AS name, count(*) AS records, min(ts_epoch_s) AS first_epoch_s,
                      max(ts_epoch_s) AS last_epoch_s, max(ingested_at_epoch_s) AS loaded_at_epoch_s
                  FROM events WHERE source = '{TABLES}' GROUP BY name)
            LEFT JOIN data_sets USING (name) ORDER BY name"""
    )


def records(db: Transaction, name: str) -> pl.DataFrame:
    return db.frame(f"SELECT {events.columns(record.SCHEMA)} FROM events WHERE {IN_DATA_SETS}", [[name]])


def save_details(db: Transaction, details: Mapping[str, str]) -> None:
    """Store a text of details for each data set, by name."""
    for name, text in details.items():
        db.run("DELETE FROM data_sets WHERE name = ?", [name])
        db.run("INSERT INTO data_sets VALUES (?, ?)", [name, text])


def forget(db: Transaction, names: Collection[str]) -> None:
    """Delete the details and the coverage of these data sets. Call it before deleting their records.

    A file covers the time from its first record to its last, so its span belongs to the data sets that have
    records at both ends. Retention or a revision may have removed the record at one end.
    """
    db.run("DELETE FROM data_sets WHERE list_contains(?, name)", [list(names)])
    db.run(
        f"""DELETE FROM coverage WHERE rowid IN (
                WITH times AS (
                    SELECT ts_epoch_s AS time, list(DISTINCT {_NAME}) AS names FROM events
                    WHERE source = '{TABLES}' GROUP BY time)
                SELECT coverage.rowid FROM coverage
                    LEFT JOIN times head ON head.time = start_epoch_s
                    LEFT JOIN times tail ON tail.time = end_epoch_s - 1
                WHERE source = '{TABLES}' AND list_has_all(?, list_intersect(
                    coalesce(head.names, tail.names, []), coalesce(tail.names, head.names, []))))""",
        [list(names)],
    )


def find_copy(db: Transaction, records: pl.DataFrame) -> str | None:
    """Return the data set that already holds at least half of these records, or None.

    Records are compared by time, position and title, so this finds a table that came under another name.
    """
    wanted = records.select("ts_epoch_s", "lat", "lon", "headline")
    name: str | None = db.value(
        f"""SELECT {DATA_SET} AS name FROM events SEMI JOIN wanted
                ON events.ts_epoch_s = wanted.ts_epoch_s
                AND events.lat = wanted.lat AND events.lon = wanted.lon
                AND events.headline IS NOT DISTINCT FROM wanted.headline
            WHERE source = ? AND ts_epoch_s BETWEEN ? AND ?
            GROUP BY name HAVING 2 * count(*) >= ? ORDER BY count(*) DESC, name LIMIT 1""",
        [TABLES, wanted["ts_epoch_s"].min(), wanted["ts_epoch_s"].max(), wanted.height],
        wanted=wanted,
    )
    return name
