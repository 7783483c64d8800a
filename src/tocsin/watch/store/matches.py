"""The catalog's entries as they were last seen, and each document's match."""

from collections.abc import Sequence

import msgspec

from tocsin._core.sqlite import Connection
from tocsin.watch import changes
from tocsin.watch.catalog.records import Alternative, Match, Program, Status
from tocsin.watch.store import log, sources

_SNAPSHOTS = "opensist_program_snapshots"

_decode_words = msgspec.json.Decoder(tuple[str, ...]).decode
_decode_alternatives = msgspec.json.Decoder(tuple[Alternative, ...]).decode


def save_catalog(db: Connection, programs: Sequence[Program], now: int) -> None:
    """Store the catalog as it was just read, and log the changes of its entries."""
    encoded, last = msgspec.json.encode(programs), sources.catalog(db)
    if last and last.programs == encoded:
        sql = f"UPDATE {_SNAPSHOTS} SET seen_at = ? WHERE seen_at = (SELECT max(seen_at) FROM {_SNAPSHOTS})"
        db.execute(sql, [now])
        return
    old = _snapshots(db)
    for program in programs:
        for change in changes.program_changes(old.get(program.id, program), program):
            log.add(db, change, program.id, None, now)
    rows = (
        (p.id, p.owner, p.name, p.degree, _json(p.regions), _json(p.target_majors), p.description_hash, now)
        for p in programs
    )
    db.executemany(f"REPLACE INTO {_SNAPSHOTS} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    sources.save_catalog_attempt(db, encoded, now)


def save(db: Connection, document_id: int, match: Match, basis: str, now: int) -> changes.Change | None:
    """Store a document's match, and return the change to log. `basis` is the matcher's fingerprint."""
    change = changes.on_new_match(document_id, _get(db, document_id), match)
    evidence = _json(match.reasons), _json(match.alternatives)
    db.execute(
        "REPLACE INTO program_matches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [document_id, match.matched_program_id, match.confidence, *evidence, match.status, now, basis],
    )
    return change


def outdate(db: Connection, document_id: int) -> None:
    """Make the next run that has a catalog match the document again."""
    db.execute("UPDATE program_matches SET basis = '' WHERE source_document_id = ?", [document_id])


def _snapshots(db: Connection) -> dict[str, Program]:
    return {
        id: Program(
            id=id,
            owner=owner,
            name=name,
            degree=degree,
            regions=_decode_words(regions),
            target_majors=_decode_words(majors),
            description_hash=description,
        )
        for id, owner, name, degree, regions, majors, description, _ in db.execute(
            f"SELECT * FROM {_SNAPSHOTS}"
        )
    }


def _get(db: Connection, document_id: int) -> Match | None:
    sql = """SELECT matched_program_id, confidence, status, reasons_json, alternatives_json
             FROM program_matches WHERE source_document_id = ?"""
    for id, confidence, status, reasons, alternatives in db.execute(sql, [document_id]):
        return Match(
            id, confidence, Status(status), _decode_words(reasons), _decode_alternatives(alternatives)
        )
    return None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
