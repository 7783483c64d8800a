"""The documents of each source."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from tocsin._core.sqlite import Connection
from tocsin.watch.document import Document
from tocsin.watch.listing import KnownDocument

_COLUMNS = Document.__struct_fields__
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM source_documents"
_SAVE = f"""
    INSERT INTO source_documents ({", ".join(_COLUMNS)}) VALUES ({", ".join("?" * len(_COLUMNS))})
    ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS[1:])}
    RETURNING id"""


def known(db: Connection, source_id: int) -> dict[str, KnownDocument]:
    rows = db.execute(
        """SELECT source_path, coalesce(blob_sha, ''), first_seen_at, last_seen_at, source_url,
                  coalesce(parse_error, ''), coalesce(title, ''), published, content_hash != '',
                  held_at IS NOT NULL, coalesce(is_dismissed, 0)
           FROM source_documents LEFT JOIN held_documents ON source_document_id = id
           WHERE source_id = ? AND deleted_at IS NULL""",
        [source_id],
    )
    return {path: KnownDocument(*seen) for path, *seen in rows}


def find(db: Connection, key: str) -> Document | None:
    return next(iter(_where(db, "source_key = ?", key)), None)


def mislabelled(db: Connection, source_id: int, label: str) -> list[Document]:
    return _where(db, "source_id = ? AND license_label != ? AND deleted_at IS NULL", source_id, label)


def save(db: Connection, document: Document) -> int:
    return int(db.execute(_SAVE, msgspec.structs.astuple(document)).fetchone()[0])


def vacate(db: Connection, key: str, now: int) -> None:
    """Frees the key of a removed or never readable document for one that moves to its path."""
    sql = """UPDATE source_documents SET source_key = source_key || '#' || id,
                 deleted_at = coalesce(deleted_at, ?) WHERE source_key = ?"""
    db.execute(sql, [now, key])


def touch(db: Connection, keys: Iterable[str], now: int) -> int:
    """Notes that they are still there, and gives how many of them are accepted ones."""
    rows = db.execute(
        """UPDATE source_documents SET last_seen_at = ? WHERE source_key IN (SELECT value FROM json_each(?))
           RETURNING parse_status = 'ok'""",
        [now, msgspec.json.encode(list(keys)).decode()],
    )
    return sum(is_accepted for (is_accepted,) in rows)


def count_accepted(db: Connection, source_id: int) -> int:
    sql = """SELECT count(*) FROM source_documents
             WHERE source_id = ? AND deleted_at IS NULL AND parse_status = 'ok'"""
    return int(db.execute(sql, [source_id]).fetchone()[0])


def touch_all(db: Connection, source_id: int, now: int) -> None:
    sql = "UPDATE source_documents SET last_seen_at = ? WHERE source_id = ? AND deleted_at IS NULL"
    db.execute(sql, [now, source_id])


def unmatched_by(db: Connection, basis: str) -> list[Document]:
    """Those whose match is missing or out of date. A city's notices belong to no catalog."""
    return _where(
        db,
        """is_announced AND id NOT IN (SELECT source_document_id FROM program_matches WHERE basis = ?)
           AND source_id IN
               (SELECT id FROM sources WHERE enabled AND json_extract(definition, '$.city') = '')""",
        basis,
    )


def _where(db: Connection, condition: str, *values: object) -> list[Document]:
    rows = db.execute(f"{_SELECT} WHERE {condition}", values)
    return [msgspec.convert(dict(zip(_COLUMNS, row, strict=True)), Document, strict=False) for row in rows]


# JOINED: Each content that a document has had: compressed, or as the name of a blob in the git cache.


class Body(NamedTuple):
    text: str  # normalised markdown
    extra: str = ""


def put_revision(
    db: Connection, document_id: int, content_hash: str, blob_sha: str | None, body: Body | None
) -> None:
    db.execute(
        """INSERT INTO document_revisions VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET blob_sha = excluded.blob_sha, body = coalesce(body, excluded.body)""",
        [document_id, content_hash, blob_sha, body and zlib.compress(msgspec.json.encode(body))],
    )


def get_revision(db: Connection, document_id: int, content_hash: str) -> tuple[str | None, Body | None]:
    sql = "SELECT blob_sha, body FROM document_revisions WHERE source_document_id = ? AND content_hash = ?"
    blob_sha, packed = db.execute(sql, [document_id, content_hash]).fetchone() or (None, None)
    return blob_sha, packed and msgspec.json.decode(zlib.decompress(packed), type=Body)
