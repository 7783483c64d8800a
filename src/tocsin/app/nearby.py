"""A resident's subscription to the incidents around one place. It is kept in its URL, and is not stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

import shapely
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from tocsin.alerts import shapes
from tocsin.alerts.zones import Circle, Polygon, Zone
from tocsin.errors import InputError
from tocsin.formats.text import CommaSeparated
from tocsin.notices.listings import UNCATEGORISED, categories_in
from tocsin.streets.city import City
from tocsin.streets.geometry import Plane, as_geojson, surroundings
from tocsin.streets.places import Result

MIN_RADIUS, MAX_RADIUS = 100, 5000  # metres
DECIMALS = 4  # some ten metres: the URL need not say which door
MAX_POINT_REACH = 50  # metres; a place that reaches no further from its centre counts as a point
MAX_CENTRE_REACH = 250  # one that reaches no further than this may still be the centre of a zone

_SIDES = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")


@dataclass(frozen=True)
class Match:
    """A place that an address may mean."""

    name: str
    shape: BaseGeometry  # in WGS84

    @property
    def point(self) -> shapely.Point:
        return self.shape.representative_point()

    @property
    def reach(self) -> float:
        """How far the place extends from its centre, in metres."""
        return float(shapely.minimum_bounding_radius(Plane(self.shape.bounds).flatten(self.shape)))


class AmbiguousError(InputError):
    """An address fits several places, and the caller must choose one by its number, from 1."""

    def __init__(self, address: str, names: Sequence[str], cure: str) -> None:
        self.names = names
        listed = ", ".join(f"({number}) {name}" for number, name in enumerate(names, 1))
        super().__init__(f"{address[:80]!r} fits {len(names)} places: {listed}; {cure}")


@dataclass(frozen=True)
class Subscription:
    """The ground within `radius` metres of a point or, given `around`, of all of the place there."""

    city: City
    lat: float
    lon: float
    radius: int
    categories: tuple[str, ...]
    around: str = ""  # the words for a street, a park or another place that is more than a point
    match: Match | None = None

    @classmethod
    def at(
        cls, city: City, lat: float, lon: float, radius: int, category: CommaSeparated, around: str = ""
    ) -> "Subscription":
        """Build one from the fields of a feed's URL. `around` means the namesake nearest to the point."""
        west, south, east, north = surroundings(city.bounds)
        if not (west <= lon <= east and south <= lat <= north):
            raise InputError(f"{lat:g}, {lon:g} is not in {city.name}; give the latitude first")
        categories = tuple(sorted(set(categories_in(category, UNCATEGORISED))))
        point = shapely.Point(lon, lat)
        match = min(matches(city, around), key=lambda each: each.shape.distance(point)) if around else None
        return cls(city, lat, lon, radius, categories, around, match)

    @classmethod
    def of_address(
        cls, city: City, address: str, choice: int | None, radius: int, category: CommaSeparated
    ) -> "Subscription":
        """Build one from an address. Raise AmbiguousError unless it is one place or `choice` picks one."""
        found = matches(city, address)
        if len(found) > 1 and not (choice and choice <= len(found)):
            raise AmbiguousError(address, [each.name for each in found], "give its number as choice")
        match = found[choice - 1] if choice and len(found) > 1 else found[0]
        lat, lon = round(match.point.y, DECIMALS), round(match.point.x, DECIMALS)
        around = _place_words(city, address) if match.reach > MAX_POINT_REACH else ""
        return replace(cls.at(city, lat, lon, radius, category), around=around, match=match)

    def zone(self) -> tuple[Zone, BaseGeometry]:
        """Return it as a zone with its outline. It takes only incidents, so no restricted source is in it."""
        area: Circle | Polygon = Circle(self.lat, self.lon, self.radius)
        outline = shapes.circle(self.lat, self.lon, self.radius)
        if self.around and self.match:
            plane = Plane(self.match.shape.bounds)
            area = Polygon(plane.geojson(plane.flatten(self.match.shape).buffer(self.radius).simplify(1)))
            outline = shape(area.geometry)
        place = self.around or "your place"
        id = f"{self.city.name}:{self.lat},{self.lon},{self.radius}:{','.join(self.categories)}"
        zone = Zone(
            id=quote(f"{id}:{self.around}" if self.around else id, safe=":,"),
            name=f"within {self.radius:,} m of {place} in {self.city.name.replace('-', ' ').title()}",
            area=area,
            topics=("incidents",),
            categories=self.categories,
        )
        return zone, outline

    def feature(self, root: str, incidents: int) -> dict[str, Any]:
        """Describe it as a GeoJSON Feature, with the URLs of its feeds under `root`."""
        query = {"lat": self.lat, "lon": self.lon, "radius": self.radius, "around": self.around}
        query["category"] = ",".join(self.categories)
        path = f"{root}/feeds/cities/{quote(self.city.name)}"
        asked = urlencode({key: value for key, value in query.items() if value != ""}, safe=",")
        properties = {
            "city": self.city.name,
            "place": self.match and self.match.name,
            "around": self.around or None,
            "lat": self.lat,
            "lon": self.lon,
            "radius_m": self.radius,
            "categories": self.categories,
            "incidents": incidents,
            "feeds": {"atom": f"{path}.atom?{asked}", "calendar": f"{path}.ics?{asked}"},
        }
        return {"type": "Feature", "geometry": as_geojson(self.zone()[1]), "properties": properties}


def matches(city: City, address: str) -> list[Match]:
    """Return the place that an address means, or each of its namesakes. Raise InputError if there is none."""
    if namesakes := [_as_match(result, address) for result in city.namesakes(address)]:
        return _told_apart(city, namesakes)
    found = city.geocode(address)
    about = found["properties"]
    if not found["geometry"]:
        raise InputError(f"{address[:80]!r} was not found: {about['reason']}; try a nearby crossing")
    doubt = f" ({about['reason']})" if about["reason"] else ""
    return [Match("; ".join(about["places"]) + doubt, shape(found["geometry"]))]


def locate(city: City, address: str) -> tuple[float, float, str]:
    """Return the latitude, longitude and matched name of an address that is one point."""
    match, *_ = found = matches(city, address)
    if len(found) > 1:
        raise AmbiguousError(address, [each.name for each in found], "write the one you mean in full")
    if (width := 2 * match.reach) > 2 * MAX_CENTRE_REACH:
        raise InputError(f"{match.name} is {width:,.0f} m across; name a crossing or a house number")
    return match.point.y, match.point.x, match.name


def _as_match(result: Result, address: str) -> Match:
    name = next(filter(None, map(result.properties.get, ("address", "name", "street"))), address)
    return Match(name, shape(result.geometry or {}))


def _told_apart(city: City, namesakes: list[Match]) -> list[Match]:
    """Add a district, or else a compass side, to namesakes whose names are alike."""
    middle = shapely.MultiPoint([each.point for each in namesakes]).centroid

    def side(at: shapely.Point) -> str:
        east = (at.x - middle.x) * math.cos(math.radians(middle.y))
        return f"to the {_SIDES[round(math.atan2(at.y - middle.y, east) / math.pi * 4) % 8]}"

    if len({each.name for each in namesakes}) == len(namesakes):
        return namesakes
    districts = [city.nearest_district(each.point) for each in namesakes]
    hints = [
        f"near {district}" if district and districts.count(district) == 1 else side(each.point)
        for each, district in zip(namesakes, districts, strict=True)
    ]
    return [replace(each, name=f"{each.name}, {hint}") for each, hint in zip(namesakes, hints, strict=True)]


def _place_words(city: City, address: str) -> str:
    """Return only the words that name the place, so that a flat or a surname stays out of the URL."""
    found = city.find_places(address)
    words = address[min(each.start for each in found) : max(each.end for each in found)]
    is_same = [each.place for each in city.find_places(words)] == [each.place for each in found]
    return words if is_same else address.strip()
