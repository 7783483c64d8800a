"""A zone as Atom, for what was said, and as iCalendar, for what is planned."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec
from msgspec.structs import replace
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import to_datetime
from tocsin._core.sqlite import Connection
from tocsin.alerts import calendar as ical
from tocsin.alerts import news, store
from tocsin.alerts.matching import ZoneIndex, reach
from tocsin.alerts.messages import Alert, plain
from tocsin.alerts.news import News
from tocsin.alerts.store import Followed
from tocsin.alerts.subjects import Subject
from tocsin.alerts.tracker import fingerprint
from tocsin.alerts.zones import Zone

ENTRIES = 100


class ZoneIncident(NamedTuple):
    """An incident as it touches a zone, and as it did before its last change."""

    followed: Followed
    places: tuple[int, ...]
    earlier: Subject | None
    schedule: ical.Schedule

    @property
    def view(self) -> Subject:
        return news.view(self.followed.subject, self.places)


def incidents_in(
    db: Connection, zone: Zone, outline: BaseGeometry, since: int, now: int
) -> list[ZoneIncident]:
    """Find the incidents that touch the zone, or once did, and last beyond `since`. It need not be stored."""
    found = list(store.current_subjects(db, "incident", since, reach(zone, outline)))
    wanted = [version for each in found for version in (*each.versions, each.earlier or each.subject)]
    touches = (each.get(zone.id, ()) for each in ZoneIndex([zone], [outline]).touched(wanted))
    seen = []
    for each in found:
        touching, then = [next(touches) for _ in each.versions], next(touches)
        if any(touching) or then:
            earlier = each.earlier.at(then) if each.earlier and then else None
            seen.append(ZoneIncident(each, touching[-1], earlier, _schedule(each, touching, now)))
    return seen


def _schedule(followed: Followed, touching: Sequence[tuple[int, ...]], now: int) -> ical.Schedule:
    versions = [version.at(places) for version, places in zip(followed.versions, touching, strict=True)]
    renewals = ical.renewals(followed.subject, followed.updated_at, now)
    updated_at = now // ical.WEEK * ical.WEEK if renewals else followed.updated_at
    return ical.Schedule(
        versions[-1].bare(), ical.entries_of(versions), followed.sequence + renewals, updated_at
    )


def latest_alerts(seen: Iterable[ZoneIncident]) -> list[Alert]:
    """An alert for each, whose id changes with its facts there, so that a reader shows a follow-up as new."""
    alerts = []
    for each in seen:
        subject, view, at = each.followed.subject, each.view, each.followed.changed_at
        if view.status == "merged" or (view.status != "active" and not each.earlier):
            continue
        facts = msgspec.json.encode([view.status, view.periods, [place.label for place in view.places]])
        changes = news.decide(each.earlier, view, at) or [("new", "")]
        sentences = tuple(sentence for _, sentence in changes if sentence)
        former = each.earlier if changes[0][0] != "moved" else None
        told = News(reason=changes[0][0], changes=sentences, places=each.places, former=former)
        alerts.append(
            Alert(id=f"{subject.id}-{fingerprint(facts)}", created_at=at, subject=subject).to([told])
        )
    return sorted(alerts, key=lambda alert: -alert.created_at)[:ENTRIES]


def write_atom(zone: Zone, alerts: Sequence[Alert], root: str, own_url: str) -> bytes:
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max((alert.created_at for alert in alerts), default=zone.created_at)
    _fill(feed, f"zone:{zone.id}", f"Tocsin: {zone.name}", updated)
    SubElement(SubElement(feed, "author"), "name").text = "Tocsin"
    SubElement(feed, "link", rel="self", href=own_url)
    for alert in alerts:
        entry = SubElement(feed, "entry")
        _fill(entry, f"alert:{alert.id}", alert.title, alert.created_at)
        SubElement(entry, "link", href=plain(alert.subject.url or alert.link(root)))
        for term in (alert.subject.topic, *alert.subject.categories):
            SubElement(entry, "category", term=term)
        SubElement(entry, "content", type="text").text = replace(alert, zones={}).body(root)
    document: bytes = tostring(feed, "utf-8", xml_declaration=True)
    return document


def write_calendar(zone: Zone, seen: Iterable[ZoneIncident], root: str) -> bytes:
    return ical.write(zone.name, (each.schedule for each in seen), root)


def _fill(element: Element, id: str, title: str, updated: int) -> None:
    texts = {"id": f"urn:tocsin:{id}", "title": plain(title), "updated": to_datetime(updated).isoformat()}
    for tag, text in texts.items():
        SubElement(element, tag).text = text
