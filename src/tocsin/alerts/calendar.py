"""A zone's incidents as iCalendar. A published entry stays, because many calendars never delete one."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

import icalendar
from msgspec.structs import replace

from tocsin._core.clock import DAY, to_datetime
from tocsin.alerts.messages import Alert, heading, plain
from tocsin.alerts.subjects import Place, Subject
from tocsin.notices.periods import FOREVER, Timespan

# An entry must have an end, so an open one ends one to two weeks ahead and is renewed each week.
WEEK = 7 * DAY

_PREFIXES = {"postponed": "Postponed: ", "merged": "Replaced: ", "withdrawn": "Withdrawn: "}


class Entry(NamedTuple):
    period: Timespan
    shown: Subject  # the incident with only the places that have this period
    is_on: bool


class Schedule(NamedTuple):
    """One incident's entries in one zone. An entry's position gives its UID."""

    subject: Subject
    entries: tuple[Entry, ...]
    sequence: int
    updated_at: int


def entries_of(versions: Sequence[Subject]) -> tuple[Entry, ...]:
    """Work out the entries from each version of an incident as a zone saw it, the oldest first."""
    entries: list[Entry] = []
    for version in versions:
        current = _entries(version)
        if version.status in ("active", "reopened"):
            entries = _continued(entries, current)
        elif entries:
            entries = [each._replace(is_on=False) for each in entries]
        elif version.status == "cancelled":
            entries = [each._replace(is_on=False) for each in current if each.period.end]
    return tuple(entries)


def renewals(subject: Subject, since: int, now: int) -> int:
    """Count the times that the entries of an open-ended incident were renewed between two moments."""
    is_open = subject.status == "active" and any(each.until == FOREVER for each in subject.periods)
    return max(0, now // WEEK - since // WEEK) if is_open else 0


def write(name: str, schedules: Iterable[Schedule], root: str) -> bytes:
    book = icalendar.Calendar()
    name = plain(f"Tocsin: {name}")
    for key, value in {"prodid": "-//Tocsin//Zones//EN", "version": "2.0", "name": name}.items():
        book.add(key, value)
    book.add("x-wr-calname", name)
    book.add("refresh-interval", timedelta(hours=1), {"VALUE": "DURATION"})
    if not (events := b"".join(_written(each, root) for each in schedules)):
        book.add_component(_utc_zone())
    head, end, tail = bytes(book.to_ical()).rpartition(b"END:VCALENDAR")
    return b"".join([head, events, end, tail])


def _entries(version: Subject) -> list[Entry]:
    places: dict[Timespan, list[Place]] = {}
    for place in version.places:
        for period in place.periods:
            places.setdefault(period, []).append(replace(place, periods=(period,), shape=b""))
    return [Entry(period, replace(version, places=tuple(places[period])), True) for period in sorted(places)]


def _continued(old: list[Entry], new: list[Entry]) -> list[Entry]:
    """Each new entry takes the position of the old one that it is most like. The other old ones are off."""
    entries, free, unplaced = [each._replace(is_on=False) for each in old], dict(enumerate(old)), new
    tests = (
        lambda a, b: a.period == b.period,
        lambda a, b: _overlap(a.period, b.period) and a.shown.labels == b.shown.labels,
        lambda a, b: _overlap(a.period, b.period),
        lambda a, b: a.is_on and a.shown.labels == b.shown.labels,  # it has moved to another time
    )
    for is_same in tests:
        waiting, unplaced = unplaced, []
        for entry in waiting:
            if (position := next((n for n, each in free.items() if is_same(each, entry)), None)) is None:
                unplaced.append(entry)
            else:
                entries[position] = entry
                del free[position]
    return entries + unplaced


def _overlap(one: Timespan, other: Timespan) -> bool:
    return one.start < other.until and other.start < one.until


@lru_cache(4096)
def _written(schedule: Schedule, root: str) -> bytes:
    """An entry takes a millisecond to write, and on the public view anybody may ask for hundreds."""
    return b"".join(_event(schedule, n, root).to_ical() for n in range(len(schedule.entries)))


def _event(schedule: Schedule, position: int, root: str) -> icalendar.Event:
    subject, entry = schedule.subject, schedule.entries[position]
    shown, updated = replace(subject, places=entry.shown.places), to_datetime(schedule.updated_at)
    start, end = _ends(entry, schedule.updated_at)
    suffix = " (until further notice)" if entry.is_on and entry.period.until == FOREVER else ""
    fields = {
        "uid": f"{subject.id}-{position + 1}@tocsin",
        "sequence": schedule.sequence,
        "dtstamp": updated,
        "last-modified": updated,
        "dtstart": start,
        "dtend": end,
        "status": "CONFIRMED" if entry.is_on else "CANCELLED",
        "transp": "TRANSPARENT",  # it must not make anybody look busy
        "summary": heading(shown, "" if entry.is_on else _PREFIXES.get(subject.status, "Cancelled: "))
        + suffix,
        "description": Alert(id="", created_at=0, subject=shown).body(root),
        "location": plain("; ".join(shown.labels)),
        "categories": subject.categories,
    }
    event = icalendar.Event()
    for key, value in fields.items():
        if value or key == "sequence":
            event.add(key, value)
    return event


def _ends(entry: Entry, updated_at: int) -> tuple[object, object]:
    """Whole days are dates. An event that takes no time has no end."""
    start, end = entry.period.start, entry.period.until
    if end == FOREVER:
        latest = max(updated_at, int(start.timestamp()))
        last = (latest // WEEK + 2) * WEEK if entry.is_on else latest + DAY
        end = datetime.combine(to_datetime(last).date(), time(), start.tzinfo)
    if start < end and start.time() == end.time() == time():
        return start.date(), end.date()
    return start.astimezone(UTC), end.astimezone(UTC) if end > start else None


def _utc_zone() -> icalendar.Timezone:
    """RFC 5545 demands at least one component, and a time zone is one that shows nothing."""
    zone, standard = icalendar.Timezone(), icalendar.TimezoneStandard()
    zone.add("tzid", "UTC")
    standard.add("dtstart", to_datetime(0).replace(tzinfo=None))
    for offset in ("tzoffsetfrom", "tzoffsetto"):
        standard.add(offset, timedelta())
    zone.add_component(standard)
    return zone
