"""Adding and removing records, and retention. Every function leaves the scores up to date."""

from collections.abc import Collection
from dataclasses import astuple, dataclass

import polars as pl

from tocsin._core.clock import ALL_TIME, DAY
from tocsin.signals import record
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.store import coverage, data_sets, events, log, totals, versions, warnings
from tocsin.signals.store.buckets import rescore
from tocsin.signals.store.database import Transaction

# In routine running, the records to delete are at most this far past the cutoff.
_ROUTINE = 2 * DAY
# After a stop, or with weekly files, they may be a week overdue, or a quarter of the retention.
_LEAST_GRACE = 7 * DAY
_FEW_RECORDS = 10
_MOST_LOST_PER_NEW_RECORD = 3


@dataclass(frozen=True)
class Expired:
    """What retention would delete: the records from before `cutoff`."""

    cutoff: int
    newest: int  # the time of the record from which the cutoff is counted
    records: int
    stored: int  # how many records there are in all
    needs_confirming: bool


def find_expired(db: Transaction, retention_days: int, now: int) -> Expired | None:
    """Work out what retention would delete now. Return None if it is off or no record is stored.

    A mistyped date or setting, a wrong clock and a first poll on an archive all make the cutoff jump. What a
    jump would delete needs confirming, and what the passing of time deletes does not.
    """
    newest = totals.newest_time(db, now) if retention_days else None
    if newest is None:
        return None
    cutoff, stored = newest - retention_days * DAY, sum(totals.by_source(db).values())
    overdue = cutoff - (totals.oldest_time(db) or 0)
    if overdue <= 0:
        return Expired(cutoff, newest, 0, stored, needs_confirming=False)
    lost, grace = _count(db, ALL_TIME.start, cutoff), max(_LEAST_GRACE, retention_days * DAY // 4)
    if 2 * lost > stored:
        is_ordinary = False
    elif overdue <= _ROUTINE and _count(db, newest - grace, newest - DAY):
        is_ordinary = True  # a day or two have passed, and other records lead up to the newest
    else:  # more time has passed, so new records must have come in place of those that would go
        arrived = _count(db, newest - min(overdue, grace), newest + 1)
        is_replaced = overdue <= grace and 4 * lost <= stored and lost <= _MOST_LOST_PER_NEW_RECORD * arrived
        is_ordinary = is_replaced or lost <= min(_FEW_RECORDS, arrived)
    return Expired(cutoff, newest, lost, stored, needs_confirming=not is_ordinary)


@dataclass(frozen=True)
class Counts:
    inserted: int = 0
    updated: int = 0
    duplicates: int = 0
    skipped: int = 0
    failed: int = 0
    pruned: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


def ingest(
    db: Transaction,
    batch: Batch,
    *,
    revising: Collection[str],
    retention_days: int,
    now: int,
    replacing: Collection[str] = (),
) -> Counts:
    """Store a batch, then apply retention unless it would delete so much that it needs confirming.

    `revising` names the sources whose newer records replace the stored ones. `replacing` names the data sets
    that keep only the records in this batch.
    """
    offered = _worth_keeping(batch, retention_days, now)
    records = versions.current(db, offered, batch.withdrawn, revising)
    removed = []
    if batch.withdrawn:
        removed.append(_delete_ids(db, versions.withdraw(db, batch.withdrawn, records, now)))
    if replacing:
        data_sets.forget(db, replacing)
        where = f"{data_sets.IN_DATA_SETS} AND id NOT IN (FROM kept)"
        removed.append(events.delete(db, where, [list(replacing)], kept=records.select("id")))

    changes = versions.compare(db, records, revising)
    versions.confirm(db, changes.confirmed)
    versions.reinstate(db, changes.new.filter(pl.col("source").is_in(list(revising))))
    superseded = [_delete_ids(db, changes.revised)] if changes.revised.height else []
    if (written := pl.concat([changes.new, changes.revised])).height:
        events.insert(db, written, now)
    warnings.add(db, batch.messages, batch.listing)
    log.add_failures(db, batch.failures, now)
    coverage.add(db, batch.coverage, now)
    gained = pl.concat([written, changes.confirmed]).select("source", "h3_cell", record.bucket_start)
    rescore(db, pl.concat([gained, *removed, *superseded], how="diagonal"), now)

    pruned = sum(int(lost["records"].sum()) for lost in removed)
    if (expired := find_expired(db, retention_days, now)) and not expired.needs_confirming:
        pruned += prune(db, expired.cutoff, now)
    return Counts(
        inserted=changes.new.height,
        updated=changes.revised.height,
        duplicates=offered.height - written.height,
        skipped=batch.skipped + batch.records.height - offered.height,
        failed=batch.failures.height,
        pruned=pruned,
    )


def prune(db: Transaction, cutoff: int, now: int) -> int:
    """Delete the records from before the cutoff, and return their number."""
    coverage.forget_before(db, cutoff)
    db.run("DELETE FROM withdrawals WHERE withdrawn_at_epoch_s < ?", [cutoff])
    removed = _remove(db, "ts_epoch_s < ?", [cutoff], now)
    warnings.forget_before(db, cutoff)
    return removed


def remove_source(db: Transaction, source: str, now: int) -> int:
    """Delete a source's records, coverage and failures, and return the number of records."""
    for table in ("coverage", "ingest_log"):
        db.run(f"DELETE FROM {table} WHERE source = ?", [source])
    return _remove(db, "source = ?", [source], now) if source in totals.by_source(db) else 0


def remove_data_set(db: Transaction, name: str, now: int) -> int:
    """Delete one of the user's tables, and return the number of its records."""
    data_sets.forget(db, [name])
    return _remove(db, data_sets.IN_DATA_SETS, [[name]], now)


def _count(db: Transaction, start: int, end: int) -> int:
    where, parameters = Selection().during(start, end).where()
    count: int = db.value(f"SELECT count(*) FROM events WHERE {where}", parameters)
    return count


def _worth_keeping(batch: Batch, retention_days: int, now: int) -> pl.DataFrame:
    """Drop a poll's records that are already past retention.

    A feed may list an old record, such as a long drought, at every poll, and that must not hold retention up.
    """
    if not (retention_days and any(span.polled for span in batch.coverage)):
        return batch.records
    time = pl.col("ts_epoch_s")
    return batch.records.filter(time >= time.max().clip(upper_bound=now) - retention_days * DAY)


def _delete_ids(db: Transaction, records: pl.DataFrame) -> pl.DataFrame:
    return events.delete(db, "id IN (FROM ids)", [], ids=records.select("id"))


def _remove(db: Transaction, where: str, parameters: list[object], now: int) -> int:
    lost = events.delete(db, where, parameters)
    rescore(db, lost, now)
    return int(lost["records"].sum())
