"""The documents whose removal or replacement waits for the operator's word."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from tocsin._core.sqlite import Connection
from tocsin.watch.listing import Fetched, Held


class Hold(NamedTuple):
    document_id: int
    path: str
    reason: str
    replacement: Fetched | None
    is_dismissed: bool


def of_source(db: Connection, source_id: int) -> list[Hold]:
    sql = """SELECT d.id, source_path, reason, replacement, is_dismissed
             FROM held_documents JOIN source_documents d ON d.id = source_document_id
             WHERE source_id = ? ORDER BY d.id"""
    return [
        Hold(id, path, reason, _decode(replacement) if replacement else None, bool(is_dismissed))
        for id, path, reason, replacement, is_dismissed in db.execute(sql, [source_id])
    ]


def put(db: Connection, document_id: int, held: Held, now: int) -> None:
    """A dismissed hold stays dismissed for as long as its reason is the same."""
    db.execute(
        """INSERT INTO held_documents VALUES (?, ?, ?, ?, 0)
           ON CONFLICT DO UPDATE SET reason = excluded.reason, replacement = excluded.replacement,
               is_dismissed = is_dismissed AND reason = excluded.reason""",
        [document_id, held.reason, held.replacement and msgspec.json.encode(held.replacement).decode(), now],
    )


def dismiss(db: Connection, document_ids: Iterable[int]) -> None:
    sql = "UPDATE held_documents SET is_dismissed = 1 WHERE source_document_id = ?"
    db.executemany(sql, zip(document_ids))


def release(db: Connection, document_ids: Iterable[int]) -> None:
    db.executemany("DELETE FROM held_documents WHERE source_document_id = ?", zip(document_ids))


def _decode(replacement: str) -> Fetched:
    return Fetched(**msgspec.json.decode(replacement))
