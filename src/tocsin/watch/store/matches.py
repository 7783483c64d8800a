"""The catalog's entries as they were last seen, and each document's match."""

from collections.abc import Sequence

import msgspec

from tocsin._core.sqlite import Connection
from tocsin.watch.catalog.records import Alternative, Match, Program, Status

_words = msgspec.json.Decoder(tuple[str, ...]).decode
_alternatives = msgspec.json.Decoder(tuple[Alternative, ...]).decode


def snapshots(db: Connection) -> dict[str, Program]:
    return {
        id: Program(
            id=id,
            owner=owner,
            name=name,
            degree=degree,
            regions=_words(regions),
            target_majors=_words(majors),
            description_hash=description,
        )
        for id, owner, name, degree, regions, majors, description, _ in db.execute(
            "SELECT * FROM opensist_program_snapshots"
        )
    }


def save_snapshots(db: Connection, programs: Sequence[Program], now: int) -> None:
    db.executemany(
        "REPLACE INTO opensist_program_snapshots VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                p.id,
                p.owner,
                p.name,
                p.degree,
                _json(p.regions),
                _json(p.target_majors),
                p.description_hash,
                now,
            )
            for p in programs
        ),
    )


def touch_snapshots(db: Connection, now: int) -> None:
    """For a catalog that is just as it was."""
    table = "opensist_program_snapshots"
    db.execute(f"UPDATE {table} SET seen_at = ? WHERE seen_at = (SELECT max(seen_at) FROM {table})", [now])


def get(db: Connection, document_id: int) -> Match | None:
    sql = """SELECT matched_program_id, confidence, status, reasons_json, alternatives_json
             FROM program_matches WHERE source_document_id = ?"""
    for id, confidence, status, reasons, alternatives in db.execute(sql, [document_id]):
        return Match(id, confidence, Status(status), _words(reasons), _alternatives(alternatives))
    return None


def save(db: Connection, document_id: int, match: Match, basis: str, now: int) -> None:
    evidence = _json(match.reasons), _json(match.alternatives)
    db.execute(
        "REPLACE INTO program_matches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [document_id, match.matched_program_id, match.confidence, *evidence, match.status, now, basis],
    )


def outdate(db: Connection, document_id: int) -> None:
    db.execute("UPDATE program_matches SET basis = '' WHERE source_document_id = ?", [document_id])


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
