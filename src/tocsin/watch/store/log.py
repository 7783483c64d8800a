"""The log of changes and of runs. No row is ever deleted."""

import uuid
from typing import Literal

import msgspec
from msgspec import Struct

from tocsin._core.sqlite import Connection
from tocsin.errors import NotFoundError
from tocsin.watch.changes import Change, Handled

Trigger = Literal["cron", "manual", "dry_run"]


class Run(Struct, rename="camel"):
    """The counters and the errors of one run."""

    run_id: str
    sources_scanned: int = 0
    documents_seen: int = 0
    events_created: int = 0
    errors: list[str] = []


def add(db: Connection, change: Change, subject: str, document_id: int | None, now: int) -> None:
    """Log a change. `subject` is a document's key or the id of a catalog's entry."""
    # Revisions go on from those of any document that had this key before it moved. Otherwise a new document
    # with the same text would repeat an event key, and go unreported.
    sql = """SELECT coalesce(max(revision), 0) + 1 FROM description_change_events
             WHERE subject = ? OR source_document_id = ?"""
    (revision,) = db.execute(sql, [subject, document_id]).fetchone()
    sql = """INSERT INTO description_change_events (
                 event_key, source_document_id, event_type, matched_program_id, previous_hash, current_hash,
                 previous_value_json, current_value_json, created_at, flapping, subject, revision)
             VALUES (
                 :event_type || ':' || :key || ':' || :revision, :document, :event_type,
                 iif(:document IS NULL, :subject,
                     (SELECT matched_program_id FROM program_matches WHERE source_document_id = :document)),
                 :previous_hash, :current_hash, nullif(:before, 'null'), nullif(:after, 'null'),
                 :now, :flapping, :subject, :revision)
             ON CONFLICT (event_key) DO NOTHING"""
    values = {"before": as_json(change.previous_value), "after": as_json(change.current_value)}
    context = {"document": document_id, "subject": subject, "revision": revision, "now": now}
    db.execute(sql, msgspec.structs.asdict(change) | values | context)


def last_id(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM description_change_events").fetchone()[0])


def recent_edits(db: Connection, document_id: int, since: int) -> list[set[str]]:
    """Return the two content hashes of each edit of a document since that time."""
    sql = """SELECT previous_hash, current_hash FROM description_change_events
             WHERE source_document_id = ? AND created_at > ? AND event_type = 'source_changed'"""
    return [set(pair) for pair in db.execute(sql, [document_id, since])]


def mark(db: Connection, id: int, status: Handled, now: int) -> None:
    sql = """UPDATE description_change_events SET status = :status,
                 consumed_at = iif(:status = 'consumed', :now, consumed_at) WHERE id = :id"""
    if not db.execute(sql, {"id": str(id), "status": status, "now": now}).rowcount:
        raise NotFoundError(f"there is no change {id}; `tocsin watch changes` lists them")


def begin_run(db: Connection, trigger: Trigger, now: int) -> Run:
    """Log a new run. The caller must hold the lock on runs, since any unfinished one is marked as failed."""
    sql = """UPDATE monitor_runs SET status = 'failed', finished_at = ?,
                 error_message = 'it was interrupted; the next run took up its work'
             WHERE status = 'running'"""
    db.execute(sql, [now])
    run = Run(str(uuid.uuid4()))
    sql = "INSERT INTO monitor_runs (run_id, trigger_type, status, started_at) VALUES (?, ?, 'running', ?)"
    db.execute(sql, [run.run_id, trigger, now])
    return run


def end_run(db: Connection, run: Run, now: int) -> None:
    sql = """UPDATE monitor_runs SET status = ?, error_message = ?, finished_at = ?,
                 sources_scanned = ?, documents_seen = ?, events_created = ? WHERE run_id = ?"""
    outcome = "failed" if run.errors else "success", "\n".join(run.errors) or None, now
    db.execute(sql, [*outcome, run.sources_scanned, run.documents_seen, run.events_created, run.run_id])


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
