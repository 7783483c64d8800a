"""The sources and the catalog that are watched."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tocsin._core.sqlite import Connection
from tocsin.errors import NotFoundError
from tocsin.watch.source import Source


class StoredSource(NamedTuple):
    """A source with its row's id and state."""

    id: int
    source: Source
    enabled: bool
    scanned_at: int  # or when it was added
    needs_retry: bool = False  # it has a fault, or a missing page that the next scan must confirm


class Catalog(NamedTuple):
    """The chosen catalog. `programs` is the JSON of its entries as they were last read."""

    location: str
    programs: bytes | None
    tried_at: int


def put(db: Connection, source: Source, now: int) -> None:
    """Add a source. One of the same name, even a removed one, is replaced and keeps its documents."""
    db.execute(  # another city has none of its documents yet
        """UPDATE source_documents SET handed_revision = 0 WHERE source_id IN
               (SELECT id FROM sources WHERE name = ? AND json_extract(definition, '$.city') != ?)""",
        [source.name, source.city],
    )
    db.execute(
        """INSERT INTO sources
               (name, type, repo_url, default_branch, license_label, definition, created_at, updated_at)
           VALUES (:name, :type, :url, :branch, :label, :definition, :now, :now)
           ON CONFLICT DO UPDATE SET type = :type, repo_url = :url, default_branch = :branch,
               enabled = enabled OR removed_at IS NOT NULL,
               license_label = :label, definition = :definition, updated_at = :now, removed_at = NULL""",
        {
            "name": source.name,
            "type": "github_repo" if source.type == "git" else "web",
            "url": source.url,
            "branch": source.branch or None,
            "label": source.license_label,
            "definition": msgspec.json.encode(source).decode(),
            "now": now,
        },
    )


def every(db: Connection) -> list[StoredSource]:
    """Return all the sources that have not been removed."""
    rows = db.execute(
        """SELECT id, definition, enabled, coalesce(scanned_at, created_at),
                  error IS NOT NULL OR needs_second_look
           FROM sources WHERE removed_at IS NULL ORDER BY id"""
    )
    return [
        StoredSource(id, msgspec.json.decode(text, type=Source), bool(on), at, bool(needs_retry))
        for id, text, on, at, needs_retry in rows
    ]


def named(db: Connection, name: str) -> StoredSource:
    for stored in every(db):
        if stored.source.name == name:
            return stored
    raise NotFoundError(f"no source is named {name!r}; `tocsin watch sources` lists them")


def of_document(db: Connection, document_id: int) -> Source:
    sql = "SELECT definition FROM sources s JOIN source_documents d ON source_id = s.id WHERE d.id = ?"
    return msgspec.json.decode(db.execute(sql, [document_id]).fetchone()[0], type=Source)


def update(db: Connection, id: int, **columns: object) -> None:
    """Set some columns of a source's row."""
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    db.execute(f"UPDATE sources SET {assignments} WHERE id = :id", columns | {"id": id})


def is_removed(db: Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM sources WHERE name = ? AND removed_at", [name]).fetchone() is not None


def forward_again(db: Connection, name: str) -> None:
    """Make a source's documents go to its city anew, should it ever be watched again."""
    sql = """UPDATE source_documents SET handed_revision = 0
             WHERE is_announced AND source_id IN (SELECT id FROM sources WHERE name = ?)"""
    db.execute(sql, [name])


def rename(db: Connection, old: str, new: str, now: int) -> None:
    """Rename a source and the keys of its documents. The keys of its past changes stay as they were."""
    db.execute(
        """UPDATE source_documents SET source_key = :new || substr(source_key, length(:old) + 1)
           WHERE source_id IN (SELECT id FROM sources WHERE name = :old)""",
        {"old": old, "new": new},
    )
    db.execute(
        """UPDATE sources SET name = :new, updated_at = :now,
               definition = json_set(definition, '$.name', :new),
               read_as = iif(read_as = '', '', json_set(read_as, '$.name', :new))
           WHERE name = :old""",
        {"old": old, "new": new, "now": now},
    )


def begin_scan(db: Connection, id: int, source: Source) -> tuple[str, str]:
    """Return the last listing's version and list signature. A new selector or filter drops both."""
    reading = replace(source, license_label="", interval_minutes=0, max_downloads=0, branch="")
    sql = """UPDATE sources SET read_as = :new, listing_version = '', listing_look = ''
             WHERE id = :id AND read_as != :new"""
    if db.execute(sql, {"id": id, "new": msgspec.json.encode(reading).decode()}).rowcount:
        db.execute("UPDATE source_documents SET blob_sha = NULL WHERE source_id = ?", [id])
    return tuple(
        db.execute("SELECT listing_version, listing_look FROM sources WHERE id = ?", [id]).fetchone()
    )


def catalog(db: Connection) -> Catalog | None:
    row = db.execute("SELECT location, programs, tried_at FROM watched_catalog").fetchone()
    return Catalog(*row) if row else None


def set_catalog(db: Connection, location: str | None, now: int) -> None:
    db.execute("DELETE FROM watched_catalog")
    if location:
        db.execute("INSERT INTO watched_catalog VALUES (?, NULL, ?)", [location, now])


def save_catalog_attempt(db: Connection, programs: bytes | None, now: int) -> None:
    """Record that the catalog was tried, with its entries if they could be read."""
    db.execute("UPDATE watched_catalog SET programs = coalesce(?, programs), tried_at = ?", [programs, now])
