"""A place that somebody cares about, and what they want to hear of it."""

import re
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from tocsin._core.clock import to_datetime
from tocsin.errors import InputError

MIN_RADIUS, MAX_RADIUS = 10, 2_000_000  # metres
MAX_WIDTH = 100_000

Topic = Literal["incidents", "hotspots", "events"]
TOPICS: tuple[Topic, ...] = get_args(Topic)

Geometry = dict[str, Any]  # GeoJSON, in WGS84
Name = Annotated[str, Meta(max_length=100)]
Names = Annotated[tuple[Name, ...], Meta(max_length=100)]


class _Area(Struct, frozen=True, tag_field="type", forbid_unknown_fields=True):
    """The ground that a zone covers. Stored zones and the API hold its `tag`."""


class Circle(_Area, frozen=True, tag="circle"):
    lat: Annotated[float, Meta(ge=-90, le=90)]
    lon: Annotated[float, Meta(ge=-540, le=540)]  # a map panned round the world gives 190
    radius_m: Annotated[float, Meta(ge=MIN_RADIUS, le=MAX_RADIUS)] = 500


class Polygon(_Area, frozen=True, tag="polygon"):
    geometry: Geometry


class Route(_Area, frozen=True, tag="route"):
    geometry: Geometry
    width_m: Annotated[float, Meta(ge=MIN_RADIUS, le=MAX_WIDTH)] = 100  # half on each side


class Country(_Area, frozen=True, tag="country"):
    country: Name  # any name or code; stored as alpha-3


class City(_Area, frozen=True, tag="city"):
    city: Name


Area = Circle | Polygon | Route | Country | City


class Zone(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An empty tuple of categories, kinds or sources allows them all."""

    name: Name
    area: Area
    colour: Annotated[str, Meta(pattern=r"^#[0-9a-fA-F]{6}\Z")] = "#2563eb"
    topics: Annotated[tuple[Topic, ...], Meta(min_length=1)] = TOPICS
    categories: Names = ()  # of incidents
    kinds: Names = ()  # of events and hotspots
    sources: Names = ()
    min_severity: Annotated[float, Meta(ge=0, le=1)] = 0.7  # of an event
    min_reports: Annotated[int, Meta(ge=0, le=10**9)] = 0  # in a hotspot
    timezone: Name = ""  # if not given, that of the city it lies in
    quiet_hours: Name = ""  # as in 22:00-07:00
    targets: Names = ()  # ids; with none, alerts only reach its feeds

    # Given by Tocsin.
    id: str = ""
    feed_key: str = ""
    created_at: int = 0


# JOINED: The hours in which a zone's alerts wait.


_CLOCK = r"\s*([01]?\d|2[0-4])(?:[:.]([0-5]\d))?\s*"
_HOURS = re.compile(f"{_CLOCK}[-\u2013]{_CLOCK}")


def parse_quiet_hours(hours: str) -> tuple[time, time]:
    if found := _HOURS.fullmatch(hours):
        start, end = (time(int(found[n]) % 24, int(found[n + 1] or 0)) for n in (1, 3))
        if start != end:
            return start, end
    raise InputError(f"{hours!r} is not a span of quiet hours; write it as 22:00-07:00")


def end_of_quiet_hours(zones: Iterable[Zone], now: int) -> int:
    """The first moment from now at which any of the zones may be told."""
    return min((_end_of_quiet_hours(zone, now) for zone in zones), default=now)


def _end_of_quiet_hours(zone: Zone, now: int) -> int:
    if not zone.quiet_hours:
        return now
    start, end = parse_quiet_hours(zone.quiet_hours)
    there = to_datetime(now).astimezone(ZoneInfo(zone.timezone))
    clock = there.time()
    if not (start <= clock < end if start < end else not end <= clock < start):
        return now
    ending = datetime.combine(there.date() + timedelta(days=clock >= end), end, there.tzinfo)
    # When the clocks go back, the end comes twice.
    return next(at for fold in (0, 1) if (at := int(ending.replace(fold=fold).timestamp())) > now or fold)
