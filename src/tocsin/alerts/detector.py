"""Finds what is new in the stores, whichever process wrote it, and passes it to the tracker."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import filelock
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import DAY, Clock, to_epoch
from tocsin._core.sqlite import Connection
from tocsin.alerts import store, subject_builders, tracker
from tocsin.alerts.matching import ZoneIndex
from tocsin.alerts.subjects import Subject, fingerprint
from tocsin.alerts.tracker import SourceCondition, Tracker
from tocsin.alerts.wording import Wordings
from tocsin.alerts.zones import outline_of_city
from tocsin.errors import TocsinError
from tocsin.notices import store as notice_store
from tocsin.notices.incidents import Incident
from tocsin.streets.city import Cities
from tocsin.watch import store as watch_store
from tocsin.watch.store import log, sources, views


class AlertDetector:
    """Raises the alerts of a data directory. Threads may share one."""

    def __init__(self, directory: Path, cities: Cities, clock: Clock, wordings: Wordings) -> None:
        self._directory, self._cities, self._clock, self._wordings = directory, cities, clock, wordings
        for part in (notice_store, watch_store):  # their tables are read here, so they must exist
            part.connect(directory).close()
        # With one thread at a time there is one connection, whose data_version shows any other's writes.
        self._database, self._lock = store.connect(directory), threading.RLock()
        self._data_version: int | None = None
        self._index, self._zones_version = ZoneIndex([], []), 0
        self._pruned_at = 0

    def close(self) -> None:
        self._database.close()

    def index(self) -> ZoneIndex:
        """Return the index of all zones, which is rebuilt whenever any process has changed one."""
        with self._lock, self._database.reading() as db:
            return self._current_index(db)

    def detect(self) -> None:
        """Raise alerts for the incidents and watched changes written since the last call."""
        with self._lock:
            with self._database.reading() as db:
                (version,) = db.execute("PRAGMA data_version").fetchone()
            if version != self._data_version:
                self._detect_incidents()
                self._data_version = version if self._detect_watch() else None
            if (now := self._clock()) - self._pruned_at > DAY:
                with self._database.writing() as db:
                    store.prune(db, now)
                self._pruned_at = now

    def track_scanned(self, found: Sequence[Subject], retracted: Sequence[str] = ()) -> None:
        """Raise alerts for scanned hotspots or events, and for the keys of retracted ones."""
        with self._lock, self._database.writing() as db:
            self._tracker(db).track_scanned(found, retracted)

    def followed_events(self) -> list[Subject]:
        """Return the events that are followed and may still be news."""
        with self._lock, self._database.reading() as db:
            followed = store.current_subjects(db, "event", self._clock(), notice_store.GLOBE)
            return [each.subject for each in followed if each.subject.status != "withdrawn"]

    def track_conditions(self, conditions: Sequence[SourceCondition]) -> None:
        """Raise alerts for sources that stay broken or have recovered."""
        with self._lock, self._database.writing() as db:
            targets = [target for target in store.all_targets(db) if target.health]
            tracker.track_outages(db, conditions, targets, self._clock())

    def _tracker(self, db: Connection) -> Tracker:
        return Tracker(db, self._current_index(db), self._clock(), self._wordings)

    def _current_index(self, db: Connection) -> ZoneIndex:
        if (version := store.counter(db, "zones")) != self._zones_version:
            zones = store.all_zones(db)
            self._index = ZoneIndex([zone for zone, _ in zones], [outline for _, outline in zones])
            self._zones_version = version
        return self._index

    def _detect_incidents(self) -> None:
        @cache
        def outline(city: str) -> BaseGeometry | None:
            with suppress(TocsinError):  # it was removed
                return outline_of_city(self._cities, city)
            return None

        def subject(db: Connection, incident: Incident) -> Subject:
            city = outline(incident.city) if incident.is_city_wide else None
            notices = notice_store.notices_of_incident(db, incident.id)
            wording = self._wordings.of(incident.city)
            return subject_builders.incident_subject(incident, notices, city, self._clock(), wording)

        with self._database.reading() as db:  # most calls find nothing, and should keep no writer waiting
            if not any(self._changed_incidents(db)):
                return
        with self._database.writing() as db:
            changed, gone = self._changed_incidents(db)
            found = [notice_store.get_incident(db, id) for id in changed]
            old = {
                f"incident:{each.id}" for each in found if subject_builders.is_old_news(each, self._clock())
            }
            self._tracker(db).track([(subject(db, each), changed[each.id]) for each in found], gone, old)

    def _changed_incidents(self, db: Connection) -> tuple[dict[str, str], list[str]]:
        """Return the fingerprints of new and changed incidents by id, and the keys of deleted ones."""
        since = self._clock() - subject_builders.UNDATED_LIFETIME - subject_builders.LATE_PLACEMENT
        known = store.fingerprints(db, "incident", since)
        current = {id: fingerprint(body) for id, body in notice_store.incident_bodies(db, since, list(known))}
        stored = {id: known.get(id) or store.fingerprint_of(db, f"incident:{id}") for id in current}
        changed = {id: digest for id, digest in current.items() if digest != stored[id]}
        return changed, [f"incident:{id}" for id in known.keys() - current.keys()]

    def _detect_watch(self) -> bool:
        """Announce changes and broken sources. Return False during a run, whose changes wait."""
        try:
            with filelock.FileLock(self._directory / "watch.lock", blocking=False):
                self._announce_changes()
        except filelock.Timeout:
            return False
        with self._database.reading() as db:
            watched = views.sources(db)
        if conditions := [_condition(source) for source in watched if source["scanned_at"]]:
            self.track_conditions(conditions)
        return True

    def _announce_changes(self) -> None:
        with self._database.reading() as db:
            if log.last_id(db) == store.counter(db, "changes"):
                return
        with self._database.writing() as db:
            targets = [target for target in store.all_targets(db) if target.watch]
            rows = views.changes(db, None, after=store.counter(db, "changes")) if targets else []
            changes = [(_source_of(db, row), row) for row in rows]
            for subject in subject_builders.change_subjects(changes, self._wordings.of("")):
                tracker.announce(db, subject, "new", targets, self._clock())
            store.set_counter(db, "changes", log.last_id(db))


def _source_of(db: Connection, change: views.Row) -> str:
    document = change["source_document_id"]
    return sources.of_document(db, document).name if document else "Catalog"


def _condition(source: views.Row) -> SourceCondition:
    name, tried_at, error = source["name"], to_epoch(source["scanned_at"]), source["error"] or ""
    return SourceCondition(f"watch:{name}", name, source["state"], tried_at, error, "/watch/sources")
