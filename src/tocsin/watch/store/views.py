"""The rows that commands, routes and pages show."""

from typing import Any

import msgspec

from tocsin._core.clock import to_datetime
from tocsin._core.sqlite import Connection
from tocsin.errors import NotFoundError

Row = dict[str, Any]

_CHANGES = """
    SELECT e.id, event_key, source_document_id, event_type, matched_program_id, previous_hash, current_hash,
           previous_value_json, current_value_json, status, created_at, consumed_at, flapping,
           source_key, source_path, source_url, title
    FROM description_change_events e LEFT JOIN source_documents d ON d.id = source_document_id"""
_OF_SOURCE = """(:source = '' OR source_document_id IN (
    SELECT d.id FROM source_documents d JOIN sources s ON s.id = source_id WHERE name = :source))"""


def sources(db: Connection) -> list[Row]:
    """Return each source's definition with its state, its last error and its counts."""
    sql = """SELECT definition, id, enabled, scanned_at, error,
                 (SELECT count(*) FROM source_documents WHERE source_id = s.id AND is_announced) AS documents,
                 (SELECT count(*) FROM held_documents JOIN source_documents d ON d.id = source_document_id
                  WHERE source_id = s.id AND NOT is_dismissed) AS held,
                 CASE WHEN NOT enabled THEN 'off' WHEN error != '' THEN 'failing'
                      WHEN scanned_at IS NULL THEN 'waiting' ELSE 'live' END AS state
             FROM sources s WHERE removed_at IS NULL ORDER BY id"""
    return [msgspec.json.decode(row.pop("definition")) | row for row in _rows(db, sql)]


def documents(
    db: Connection, status: str | None, source: str | None, limit: int, everything: bool
) -> list[Row]:
    """Return documents with their matches. `everything` adds the removed and the ignored ones."""
    sql = """SELECT d.id, name AS source, source_key, source_path, source_url, source_commit, blob_sha, title,
                 content_hash, content_length, text_preview, d.license_label, first_seen_at, last_seen_at,
                 deleted_at, parse_status, parse_error, flapping_until,
                 matched_program_id, confidence, status, reasons_json, alternatives_json
             FROM source_documents d JOIN sources s ON s.id = source_id
             LEFT JOIN program_matches ON source_document_id = d.id
             WHERE removed_at IS NULL AND name = coalesce(:source, name)
                 AND (:status IS NULL OR status = :status)
                 AND (:everything OR deleted_at IS NULL AND parse_status != 'ignored')
             ORDER BY source_key LIMIT :limit"""
    return _rows(db, sql, status=status, source=source, everything=everything, limit=limit)


def held(db: Connection, source: str | None) -> list[Row]:
    sql = """SELECT d.id, name AS source, source_path, source_url, title, reason, held_at,
                 iif(is_dismissed, 'dismissed', 'pending') AS status,
                 substr(json_extract(replacement, '$.body'), 1, 700) AS replacement
             FROM held_documents JOIN source_documents d ON d.id = source_document_id
             JOIN sources s ON s.id = source_id
             WHERE removed_at IS NULL AND name = coalesce(:source, name) ORDER BY d.id"""
    return _rows(db, sql, source=source)


def changes(db: Connection, status: str | None, limit: int = -1, after: int = 0) -> list[Row]:
    """Return the changes whose ids come after `after`, oldest first."""
    chosen = "AND status = :status" if status else ""
    sql = f"{_CHANGES} WHERE e.id > :after {chosen} ORDER BY e.id LIMIT :limit"
    return _rows(db, sql, status=status, limit=limit, after=after)


def change(db: Connection, id: int) -> Row:
    # As text, a number of any size is merely not found.
    for row in _rows(db, f"{_CHANGES} WHERE e.id = :id", id=str(id)):
        return row
    raise NotFoundError(f"there is no change {id}; `tocsin watch changes` lists them")


def runs(db: Connection, limit: int) -> list[Row]:
    return _rows(db, "SELECT * FROM monitor_runs ORDER BY id DESC LIMIT :limit", limit=limit)


def change_ids(db: Connection, status: str, source: str, limit: int = -1, offset: int = 0) -> list[int]:
    """Return the ids of the changes with a status, newest first. An empty `source` means any."""
    sql = f"""SELECT id FROM description_change_events WHERE status = :status AND {_OF_SOURCE}
              ORDER BY id DESC LIMIT :limit OFFSET :offset"""
    values = {"status": status, "source": source, "limit": limit, "offset": offset}
    return [id for (id,) in db.execute(sql, values)]


def change_counts(db: Connection, source: str = "") -> dict[str, int]:
    """Return the number of changes by status."""
    sql = f"SELECT status, count(*) FROM description_change_events WHERE {_OF_SOURCE} GROUP BY status"
    return dict(db.execute(sql, {"source": source}))


def next_edit_at(db: Connection, change: Row) -> int | None:
    """Return when the content of a change's document next changed, if it did."""
    sql = """SELECT min(created_at) FROM description_change_events
             WHERE source_document_id = ? AND id > ? AND event_type LIKE 'source%'"""
    at: int | None = db.execute(sql, [change["source_document_id"], change["id"]]).fetchone()[0]
    return at


def match_counts(db: Connection) -> dict[str, int]:
    """Return the number of listed documents by the status of their match."""
    sql = """SELECT status, count(*) FROM program_matches
             JOIN source_documents d ON d.id = source_document_id JOIN sources s ON s.id = source_id
             WHERE removed_at IS NULL AND deleted_at IS NULL AND parse_status != 'ignored' GROUP BY status"""
    return dict(db.execute(sql))


def entry_name(db: Connection, id: str) -> str:
    """Return the name and owner of a catalog's entry, or its id if it was never seen."""
    sql = "SELECT program_name, university FROM opensist_program_snapshots WHERE program_id = ?"
    return ", ".join(filter(None, db.execute(sql, [id]).fetchone() or [id]))


def _rows(db: Connection, sql: str, **values: object) -> list[Row]:
    cursor = db.execute(sql, values)
    names = [column[0] for column in cursor.description]
    return [{name: _typed(name, value) for name, value in zip(names, row, strict=True)} for row in cursor]


def _typed(name: str, value: Any) -> Any:
    if name.endswith(("_at", "_until")):
        return to_datetime(value)
    return bool(value) if name in ("enabled", "flapping") else value
