"""A place that somebody cares about, and what they want to hear of it."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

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
