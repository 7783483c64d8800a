"""The user's own tables. Each one's records have its name before a colon in their keys."""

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
    return db.frame(
        f"""FROM (SELECT {_NAME} AS name, count(*) AS records, min(ts_epoch_s) AS first_epoch_s,
                      max(ts_epoch_s) AS last_epoch_s, max(ingested_at_epoch_s) AS loaded_at_epoch_s
                  FROM events WHERE source = '{TABLES}' GROUP BY name)
            LEFT JOIN data_sets USING (name) ORDER BY name"""
    )


def records(db: Transaction, name: str) -> pl.DataFrame:
    return db.frame(f"SELECT {events.columns(record.SCHEMA)} FROM events WHERE {IN_DATA_SETS}", [[name]])


def save_details(db: Transaction, details: Mapping[str, str]) -> None:
    for name, text in details.items():
        db.run("DELETE FROM data_sets WHERE name = ?", [name])
        db.run("INSERT INTO data_sets VALUES (?, ?)", [name, text])


def forget(db: Transaction, names: Collection[str]) -> None:
    """Deletes the details and the coverage of these sets. Call it while their records are still stored.

    A file covers the time from its first record to its last, so its span belongs to the sets that
    have records at both ends. Retention or a revision may have taken the record at an end.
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


# JOINED: Finds the data set that already holds a table which has come under another name.


def find_copy(db: Transaction, records: pl.DataFrame) -> str | None:
    """Name the data set that holds at least half of these records, by their time, position and title."""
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
