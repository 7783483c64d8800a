"""Looks at what has happened since the last look, whichever process did it, and raises the alerts."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import filelock
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import DAY, Clock, to_epoch
from tocsin._core.sqlite import Connection
from tocsin.alerts import definitions, store, topics, tracker
from tocsin.alerts.matching import ZoneIndex
from tocsin.alerts.subjects import Subject
from tocsin.alerts.tracker import SourceCondition, Tracker
from tocsin.errors import TocsinError
from tocsin.notices import store as incidents
from tocsin.notices import store as notice_store
from tocsin.notices import store as notices
from tocsin.notices.incidents import Incident
from tocsin.streets.city import Cities
from tocsin.watch import store as watch_store
from tocsin.watch.store import log, sources, views


class AlertDetector:
    def __init__(self, directory: Path, cities: Cities, clock: Clock) -> None:
        self._directory, self._cities, self._clock = directory, cities, clock
        for part in (notice_store, watch_store):  # their tables are read here, so they must exist
            part.connect(directory).close()
        # Used by one thread at a time, it keeps one connection, which can tell when any other has written.
        self._database, self._lock = store.connect(directory), threading.RLock()
        self._version: int | None = None
        self._index, self._edits = ZoneIndex([], []), 0
        self._tidied_at = 0

    def close(self) -> None:
        self._database.close()

    def index(self) -> ZoneIndex:
        with self._lock, self._database.reading() as db:
            return self._current_index(db)

    def look(self) -> None:
        """At incidents, the monitor's changes and its sources. Next to free if nothing was written."""
        with self._lock:
            with self._database.reading() as db:
                (version,) = db.execute("PRAGMA data_version").fetchone()
            if version != self._version:
                self._look_at_incidents()
                self._version = version if self._look_at_watch() else None
            if (now := self._clock()) - self._tidied_at > DAY:
                with self._database.writing() as db:
                    tracker.prune(db, now)
                self._tidied_at = now

    detect = look

    def note_scanned(self, found: Sequence[Subject], retracted: Sequence[str] = ()) -> None:
        with self._ledger() as (_, book):
            book.note_scanned(found, retracted)

    def events(self) -> list[Subject]:
        """Give the events that are followed and may still be news."""
        with self._lock, self._database.reading() as db:
            followed = store.current_subjects(db, "event", self._clock(), incidents.GLOBE)
            return [each.subject for each in followed if each.subject.status != "withdrawn"]

    def note_conditions(self, conditions: Sequence[SourceCondition]) -> None:
        with self._lock, self._database.writing() as db:
            tracker.track_outages(
                db, conditions, [each for each in store.all_targets(db) if each.health], self._clock()
            )

    @contextmanager
    def _ledger(self) -> Iterator[tuple[Connection, Tracker]]:
        with self._lock, self._database.writing() as db:
            yield db, Tracker(db, self._current_index(db), self._clock())

    def _current_index(self, db: Connection) -> ZoneIndex:
        if (edits := store.zones_version(db)) != self._edits:
            every = store.all_zones(db)
            self._index = ZoneIndex([zone for zone, _ in every], [outline for _, outline in every])
            self._edits = edits
        return self._index

    def _look_at_incidents(self) -> None:
        @cache
        def outline(city: str) -> BaseGeometry | None:
            with suppress(TocsinError):  # it was removed
                return definitions.outline_of_city(self._cities, city)
            return None

        def subject(db: Connection, incident: Incident) -> Subject:
            city = outline(incident.city) if incident.is_city_wide else None
            return topics.incident_subject(
                incident, notices.notices_of_incident(db, incident.id), city, self._clock()
            )

        with self._database.reading() as db:  # most looks find nothing, and need keep no writer waiting
            if not any(self._differences(db)):
                return
        with self._ledger() as (db, book):
            changed, gone = self._differences(db)
            found = [incidents.get_incident(db, id) for id in changed]
            old = {f"incident:{each.id}" for each in found if topics.is_old_news(each, self._clock())}
            book.note([(subject(db, each), changed[each.id]) for each in found], gone, old)

    def _differences(self, db: Connection) -> tuple[dict[str, str], list[str]]:
        """The fingerprints of the new and changed incidents, by id, and the keys of the deleted ones."""
        since = self._clock() - topics.UNDATED - topics.LATE
        known = store.fingerprints(db, "incident", since)
        marks = {
            id: tracker.fingerprint(body) for id, body in incidents.incident_bodies(db, since, list(known))
        }
        changed = {
            id: mark
            for id, mark in marks.items()
            if mark != (known.get(id) or store.fingerprint_of(db, f"incident:{id}"))
        }
        return changed, [f"incident:{id}" for id in known.keys() - marks.keys()]

    def _look_at_watch(self) -> bool:
        """False while a run goes on: its changes are told together when it has ended."""
        try:
            with filelock.FileLock(self._directory / "watch.lock", blocking=False):
                self._tell_changes()
        except filelock.Timeout:
            return False
        with self._database.reading() as db:
            watched = views.sources(db)
        if conditions := [_condition(source) for source in watched if source["scanned_at"]]:
            self.note_conditions(conditions)
        return True

    def _tell_changes(self) -> None:
        with self._database.reading() as db:
            if log.last_id(db) == store.counter(db, "changes"):
                return
        with self._database.writing() as db:
            targets = [target for target in store.all_targets(db) if target.watch]
            rows = views.changes(db, None, after=store.counter(db, "changes")) if targets else []
            for subject in topics.change_subjects([(_source_of(db, row), row) for row in rows]):
                tracker.announce(db, subject, "new", targets, self._clock())
            store.set_counter(db, "changes", log.last_id(db))


def _source_of(db: Connection, change: views.Row) -> str:
    document = change["source_document_id"]
    return sources.of_document(db, document).name if document else "Catalog"


def _condition(source: views.Row) -> SourceCondition:
    return SourceCondition(
        f"watch:{source['name']}",
        source["name"],
        "unknown" if not source["enabled"] else "broken" if source["error"] else "working",
        to_epoch(source["scanned_at"]),
        source["error"] or "",
        "/watch/sources",
    )
