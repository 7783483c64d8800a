"""Keeps the snapshots and the matches in step with the catalog."""

from collections.abc import Sequence

import msgspec

from tocsin._core.clock import Clock
from tocsin._core.sqlite import Connection, Database
from tocsin.watch import changes
from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Match, Program
from tocsin.watch.document import Document
from tocsin.watch.store import documents, log, matches, sources

_MATCHES_AT_ONCE = 500


def store_catalog(db: Connection, programs: Sequence[Program], now: int) -> None:
    encoded, last = msgspec.json.encode(programs), sources.catalog(db)
    if last and last.programs == encoded:
        return matches.touch_snapshots(db, now)
    old = matches.snapshots(db)
    for program in programs:
        for change in changes.of_program(old.get(program.id, program), program):
            log.add(db, change, program.id, None, now)
    matches.save_snapshots(db, programs, now)
    return sources.note_catalog(db, encoded, now)


def match_of(document: Document, matcher: Matcher) -> Match:
    return matcher.match(document.source_path, document.title or "", document.text_preview or "")


def store_match(db: Connection, id: int, match: Match, matcher: Matcher, now: int) -> changes.Change | None:
    change = changes.rematched(id, matches.get(db, id), match)
    matches.save(db, id, match, matcher.fingerprint, now)
    return change


def match_the_rest(database: Database, matcher: Matcher, clock: Clock) -> None:
    """The documents that were last matched to another catalog, under other thresholds, or never."""
    with database.reading() as db:
        due = documents.unmatched_by(db, matcher.fingerprint)
    for start in range(0, len(due), _MATCHES_AT_ONCE):
        matched = [(each, match_of(each, matcher)) for each in due[start : start + _MATCHES_AT_ONCE]]
        with database.writing() as db:
            for document, match in matched:
                if document.id and (change := store_match(db, document.id, match, matcher, clock())):
                    log.add(db, change, document.source_key, document.id, clock())
