"""From what a user gives to a checked zone or target."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import msgspec
import numpy as np
import shapely
from msgspec.structs import replace
from shapely.geometry.base import BaseGeometry

from tocsin import documents
from tocsin.alerts import shapes, zones
from tocsin.alerts.messages import plain
from tocsin.alerts.targets import Target
from tocsin.alerts.zones import Area, Circle, City, Country, Polygon, Route, Zone
from tocsin.errors import InputError, TocsinError
from tocsin.geo import countries
from tocsin.notices.intake.geometry import member
from tocsin.notices.listings import UNCATEGORISED, categories_in
from tocsin.signals.selection import Selection
from tocsin.streets.city import Cities
from tocsin.streets.geometry import as_geojson
from tocsin.streets.importers import axes

_T = TypeVar("_T", Zone, Target)

_OURS = ("id", "feed_key", "created_at", "service", "has_raw_secret")
_DETAIL = 0.0001  # degrees: some ten metres


def from_fields(shape: type[_T], fields: Mapping[str, Any], old: _T | None = None) -> _T:
    """With an old one, only the given fields change."""
    noun = shape.__name__.lower()
    if ours := [name for name in _OURS if name in fields]:
        raise InputError(f"Tocsin sets a {noun}'s {ours[0]}; leave it out")
    try:
        whole = msgspec.json.encode({**(msgspec.to_builtins(old) if old else {}), **fields})
        made = msgspec.json.decode(whole, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"the {noun} is not right ({error}); correct it") from None
    if not (name := " ".join(plain(made.name).split())) or "://" in name:
        raise InputError(f"a {noun} needs a name, such as home")
    return replace(made, name=name)


def resolve_zone(zone: Zone, cities: Cities) -> tuple[Zone, BaseGeometry]:
    """With every name as it is stored, and its outline."""
    area, outline = _ground(zone.area, cities)
    hours = (
        "-".join(f"{each:%H:%M}" for each in zones.parse_quiet_hours(zone.quiet_hours))
        if zone.quiet_hours
        else ""
    )
    zone = replace(
        zone,
        area=area,
        topics=tuple(dict.fromkeys(zone.topics)),
        categories=categories_in(zone.categories, UNCATEGORISED),
        kinds=Selection.parse(kind=zone.kinds).kinds,
        sources=tuple(filter(None, map(str.strip, zone.sources))),
        timezone=_timezone(zone.timezone) if zone.timezone else _local_timezone(outline, cities),
        quiet_hours=hours,
    )
    if hours and not zone.timezone:
        raise InputError("quiet hours need a time zone outside a city; give one, such as Europe/Paris")
    return zone, outline


def outline_of_city(cities: Cities, name: str) -> BaseGeometry:
    city = cities.get(name)
    return shapely.make_valid(city.boundary.simplify(_DETAIL)) if city.boundary else shapely.box(*city.bounds)


def describe_area(area: Area) -> str:
    match area:
        case Circle():
            return f"{_length(area.radius_m)} round {area.lat:.4f}, {area.lon:.4f}"
        case Polygon():
            return "A polygon"
        case Route():
            return f"A route, {_length(area.width_m)} wide"
        case Country():
            return countries.names().get(area.country, area.country)
        case City():
            return f"All of {area.city}"


def _ground(area: Area, cities: Cities) -> tuple[Area, BaseGeometry]:
    match area:
        case Circle():
            area = area if abs(area.lon) <= 180 else replace(area, lon=(area.lon + 180) % 360 - 180)
            return area, shapes.circle(area.lat, area.lon, area.radius_m)
        case Polygon():
            return area, shapes.polygon(area.geometry)
        case Route():
            return area, shapes.route(area.geometry, area.width_m)
        case Country():
            if not (codes := Selection.parse(country=[area.country.replace(",", " ")]).countries):
                raise InputError("the country is empty; give its ISO code, such as FRA, or its English name")
            return Country(codes[0]), shapes.of_area(codes[0])
        case City():
            return City(cities.get(area.city).name), outline_of_city(cities, area.city)


def _timezone(name: str) -> str:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name).key
    for known in available_timezones():
        if known.lower() == name.strip().lower():
            return known
    raise InputError(f"{name!r} is not a time zone; give one such as Europe/Paris")


def _local_timezone(outline: BaseGeometry, cities: Cities) -> str:
    for name in cities.names():
        with suppress(TocsinError):
            if outline.intersects(shapely.box(*(city := cities.get(name)).bounds)):
                return city.timezone.key
    return ""


def _length(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 1000 else f"{metres / 1000:g} km"


# JOINED: A zone's area from a GeoJSON file, as map editors and GIS programs save one.


MAX_SIZE = 32 * 2**20


def read_area(path: Path, radius: float, width: float) -> Area:
    """Its polygons; failing those its lines, as a route; failing those its one point, as a circle."""
    try:
        parts = _parts(path)
        if len(polygons := parts[shapely.get_dimensions(parts) == 2]):
            return Polygon(
                as_geojson(polygons[0] if len(polygons) == 1 else shapely.MultiPolygon([*polygons]))
            )
        if len(lines := parts[shapely.get_dimensions(parts) == 1]):
            return Route(
                as_geojson(lines[0] if len(lines) == 1 else shapely.MultiLineString([*lines])), width
            )
        if len(parts) != 1:
            raise InputError("it holds no polygon, line or single point; draw one, and export it again")
        return Circle(parts[0].y, parts[0].x, radius)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parts(path: Path) -> axes.Shapes:
    unpacked = documents.unpack(documents.read(path, limit=MAX_SIZE), MAX_SIZE)
    if len(unpacked) != 1:
        raise InputError("a zone is one GeoJSON file; unpack it from the archive")
    try:
        found = msgspec.json.Decoder().decode_lines(unpacked[0].text.replace("\x1e", ""))
        drawn = np.array(list(_geometries(found)), object)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"this is not GeoJSON ({error}); export it again") from None
    parts: axes.Shapes = shapely.force_2d(shapely.get_parts(drawn))
    parts = parts[~shapely.is_empty(parts)]
    if (abs(shapely.get_coordinates(parts)) <= 540).all():
        return parts
    if not isinstance(crs := member(member(member(found[0], "crs"), "properties"), "name"), str):
        raise InputError("its coordinates are not degrees; export it in WGS84 (EPSG:4326)")
    return axes.in_degrees(parts, crs, "")


def _geometries(value: Any) -> Iterator[BaseGeometry]:
    if isinstance(value, list):
        for each in value:
            yield from _geometries(each)
    elif (coordinates := member(value, "coordinates")) is not None:
        with np.errstate(invalid="ignore"):
            yield shapely.geometry.shape({"type": member(value, "type"), "coordinates": coordinates})
    elif isinstance(value, dict):
        yield from _geometries([member(value, name) for name in ("features", "geometry", "geometries")])
