"""How the notices learn of changes. They keep their own place, so a person's inbox stays as it is."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from tocsin._core.sqlite import Database
from tocsin.watch.source import Source
from tocsin.watch.store import documents

_DUE = """
    SELECT d.id, revision, definition, source_path, source_url, title, published, first_seen_at,
           is_announced, content_hash, coalesce(blob_sha, '')
    FROM sources s JOIN source_documents d ON d.source_id = s.id
    WHERE json_extract(definition, '$.city') != '' AND removed_at IS NULL
      AND revision > handed_revision AND coalesce(flapping_until, 0) <= ?
    ORDER BY d.id"""


class PendingDocument(Struct, frozen=True):
    """A document as it is now. Several changes since the last handover come as one."""

    document_id: int  # stays the same when a file moves
    revision: int
    source: Source
    path: str
    url: str
    title: str
    published: str
    first_seen_at: int
    is_removed: bool  # `text` and `extra` are then the last ones
    text: str
    extra: str
    version: str  # what its reader remembers with this content


def pending(database: Database, now: int) -> Iterator[PendingDocument]:
    """The new, changed and removed documents of sources with a city. A flapping one waits to settle."""
    with database.reading() as db:
        rows = db.execute(_DUE, [now]).fetchall()
    for id, revision, definition, path, url, title, published, first_seen, is_live, digest, version in rows:
        with database.reading() as db:
            _, body = documents.get_revision(db, id, digest)
        if body:
            source = msgspec.json.decode(definition, type=Source)
            url = url if url.lower().startswith(("http://", "https://")) else ""  # a folder has no link
            yield PendingDocument(
                id, revision, source, path, url, title, published, first_seen, not is_live, *body, version
            )


def mark_forwarded(database: Database, handed: PendingDocument) -> None:
    """Call it once the document is safely stored. After a crash before that, it is handed over again."""
    with database.writing() as db:
        sql = "UPDATE source_documents SET handed_revision = ? WHERE id = ?"
        db.execute(sql, [handed.revision, handed.document_id])
