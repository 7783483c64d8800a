"""A data directory's zones and alerts. Any number of processes may have them open."""

import secrets
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace
from shapely.geometry.base import BaseGeometry

from tocsin import config
from tocsin._core import clock as times
from tocsin._core.sqlite import Connection
from tocsin.alerts import definitions, feeds, store, tracker
from tocsin.alerts.detector import AlertDetector
from tocsin.alerts.zones import TOPICS, Zone
from tocsin.app.targets import Targets
from tocsin.notices import store as incidents
from tocsin.notices.listings import UNCATEGORISED
from tocsin.notices.reader import CATEGORIES
from tocsin.notices.store import new_id
from tocsin.signals import record
from tocsin.signals.sources.registry import registered
from tocsin.streets.city import Cities
from tocsin.streets.geometry import as_geojson
from tocsin.watch.store import sources as watched

Row = dict[str, Any]

CALENDAR_PAST = 14 * times.DAY


class Zones:
    def __init__(self, directory: Path, clock: times.Clock = times.now) -> None:
        with config.using(directory):
            self._database = store.connect(directory)
        self.clock, self.cities = clock, Cities(directory)
        self.detector = AlertDetector(directory, self.cities, clock)
        self.targets = Targets(directory, self._database, self.detector, clock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.detector.close()
        self._database.close()

    def add(self, fields: Mapping[str, Any]) -> Zone:
        zone = definitions.from_fields(Zone, fields)
        return self._save(replace(zone, id=new_id(), feed_key=_new_key(), created_at=self.clock()))

    def edit(self, name: str, fields: Mapping[str, Any]) -> Zone:
        return self._save(definitions.from_fields(Zone, fields, self.get(name)))

    def renew(self, name: str) -> Zone:
        with self._database.writing() as db:
            zone, outline = store.get_zone(db, name)
            store.save_zone(db, zone := replace(zone, feed_key=_new_key()), outline)
        return zone

    def remove(self, name: str) -> None:
        with self._database.writing() as db:
            store.remove_zone(db, store.get_zone(db, name)[0].id)

    def get(self, name: str) -> Zone:
        with self._database.reading() as db:
            return store.get_zone(db, name)[0]

    def feature(self, name: str, root: str) -> Row:
        with self._database.reading() as db:
            return _feature(*store.get_zone(db, name), root)

    def features(self, root: str) -> list[Row]:
        with self._database.reading() as db:
            return [_feature(zone, outline, root) for zone, outline in store.all_zones(db)]

    def choices(self) -> dict[str, list[str]]:
        with self._database.reading() as db:
            publishers = [each.source.name for each in watched.every(db) if each.source.city]
            for followed in store.current_subjects(db, "incident", 0, incidents.GLOBE):
                publishers += [source for place in followed.subject.places[:1] for source in place.sources]
        return {
            "topics": [*TOPICS],
            "categories": [*CATEGORIES, UNCATEGORISED],
            "kinds": [*record.KINDS],
            "sources": [*registered(), *sorted(set(publishers))],
            "cities": self.cities.names(),
        }

    def alerts(
        self, zone: str | None = None, state: str | None = None, limit: int = -1, offset: int = 0
    ) -> list[Row]:
        """Newest first."""
        self.detector.look()
        with self._database.reading() as db:
            id = store.get_zone(db, zone)[0].id if zone else None
            return [_alert_row(db, key, id) for key in store.alert_keys(db, id, state, limit, offset)]

    def timezone_of(self, alert: Row) -> ZoneInfo:
        """Give the time zone in which an alert's times are shown: its city's, else its zone's, else UTC."""
        if alert["city"] in self.cities.names():
            return self.cities.get(alert["city"]).timezone
        known = self.detector.index().zones
        names = (known[zone["id"]].timezone for zone in alert["zones"] if zone["id"] in known)
        return ZoneInfo(next(filter(None, names), "UTC"))

    def retry(self, id: str) -> Row:
        with self._database.writing() as db:
            store.force_alert(db, key := store.alert_key(db, id), self.clock())
            return _alert_row(db, key, None)

    def retry_all(self) -> None:
        """Whatever has failed. Quiet hours and the limit on bursts still hold."""
        with self._database.writing() as db:
            store.retry_unsent(db, self.clock())

    def feed(self, key: str, format: Literal["atom", "ics"], root: str) -> bytes:
        with self._database.reading() as db:
            zone, outline = store.zone_with_feed(db, key)
        if format == "ics":
            return feeds.write_calendar(zone, self.incidents_in(zone, outline), root)
        self.detector.look()
        with self._database.reading() as db:
            # A feed needs no token, so it holds nothing that a restricted source has had a part in.
            restricted = {name for name, source in registered().items() if source.restricted}
            keys = store.alert_keys(db, zone.id, None, -1, 0)
            free = (each for each in keys if restricted.isdisjoint(store.get_alert(db, each).subject.sources))
            alerts = [store.alert_for_zone(db, each, zone.id) for each in islice(free, feeds.ENTRIES)]
        return feeds.write_atom(zone, alerts, root, f"{root}/feeds/zones/{key}.atom")

    def incidents_in(
        self, zone: Zone, outline: BaseGeometry, past: int = CALENDAR_PAST
    ) -> list[feeds.ZoneIncident]:
        self.detector.look()
        with self._database.reading() as db:
            return feeds.incidents_in(db, zone, outline, self.clock() - past, self.clock())

    def _save(self, zone: Zone) -> Zone:
        zone, outline = definitions.resolve_zone(zone, self.cities)
        self.detector.look()  # what has happened until now is told to the zones as they were
        with self._database.writing() as db:
            targets = tuple(dict.fromkeys(store.get_target(db, name).id for name in zone.targets))
            old_targets = [id for old in store.zones_by_ids(db, [zone.id]) for id in old.targets]
            store.save_zone(db, zone := replace(zone, targets=targets), outline)
            tracker.catch_up_zone(db, zone, outline, self.clock(), old_targets)
            store.make_due(db, self.clock(), state="held")  # each is then judged by the new quiet hours
        return zone


def _feature(zone: Zone, outline: BaseGeometry, root: str) -> Row:
    properties = msgspec.to_builtins(zone)
    address = f"{root}/feeds/zones/{properties.pop('feed_key')}"
    properties |= {
        "description": definitions.describe_area(zone.area),
        "created_at": times.to_datetime(zone.created_at),
        "feeds": {"atom": f"{address}.atom", "calendar": f"{address}.ics"},
    }
    geometry = None if outline.is_empty else as_geojson(outline)
    return {"type": "Feature", "id": zone.id, "geometry": geometry, "properties": properties}


def _alert_row(db: Connection, key: int, zone: str | None) -> Row:
    return store.alert_for_zone(db, key, zone).row() | {"deliveries": store.delivery_rows(db, key)}


def _new_key() -> str:
    return secrets.token_urlsafe(24)
