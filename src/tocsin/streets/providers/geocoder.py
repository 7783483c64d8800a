"""How a geocoder is declared, and the `Lookup` that it works with. Plugins may import this module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import shapely
from shapely.geometry.base import BaseGeometry

from tocsin import documents
from tocsin._core.clock import DAY
from tocsin._core.http import Http
from tocsin.config import Options
from tocsin.errors import FeedError
from tocsin.streets.city import City
from tocsin.streets.geometry import Plane, as_geojson
from tocsin.streets.places import Address, Block, Coordinates, Crossing, Landmark, Place, Result
from tocsin.streets.providers.client import CachingClient, Service
from tocsin.streets.words import StreetWords

__all__ = ["TIMEOUT", "Geocoder", "Http", "Lookup", "Pin", "decode_json"]

TIMEOUT = 25  # seconds for one request

_SAME_PLACE = 300  # metres
_LONGEST_QUERY = 200
_MOST_NEIGHBOURS = 20

T = TypeVar("T")


@dataclass(frozen=True)
class Geocoder:
    """An outside service that finds places.

    `locate` returns None for a kind of place that the service does not know. Otherwise it returns a Result
    with a geometry, or with the reason why there is none. If it raises a TocsinError, that is the reason.
    """

    name: str  # as in `use` and in a result's `provider`
    title: str  # as it stands in a sentence, such as "Google" or "the cadastre"
    locate: Callable[["Lookup", Place], Result | None]
    options: type[Options] = Options  # its keys in a [geocoders.CITY] table
    interval: float = 1  # seconds between two requests
    cache_for: float = 180 * DAY  # seconds
    sample: Place = Address("Market", "1")  # noqa: RUF009  What `doctor` asks for. It need not exist.


class Pin(msgspec.Struct, frozen=True):
    """A point that a service offers for a place. Its quality is from 1, approximate, to 3, surveyed."""

    lon: float
    lat: float
    name: str = ""
    quality: int = 1


@dataclass(frozen=True)
class Lookup:
    """What one geocoder is given to find the places of one notice."""

    geocoder: Geocoder
    options: Any  # an instance of `geocoder.options`
    city: City
    words: StreetWords
    client: CachingClient
    deadline: float  # after which nothing more is fetched
    resolved: Sequence[Result] = ()  # what the city's own data made of the notice's places

    def cached(
        self, key: str, fetch: Callable[[Http], list[T]], kind: type[T], *, interval: float | None = None
    ) -> list[T]:
        """Return the list that is cached under `key`, or else wait for the service and call `fetch`.

        `kind` is the type of the list's members, which msgspec must be able to store. An empty list is
        cached for a week, and an error not at all. `interval` replaces the geocoder's own.
        """
        service = Service(self.geocoder.name, interval or self.geocoder.interval, self.geocoder.cache_for)
        return self.client.cached(service, key.lower(), fetch, kind, self.deadline)

    def wait(self) -> None:
        """Wait until the service may be asked again. A `fetch` calls this before each further request."""
        self.client.pacer.wait(self.geocoder.name, self.geocoder.interval)

    def search_text(self, place: Place) -> str:
        """Return an address, block, crossing or landmark as the city's language writes it, or else ""."""
        pack = self.words.pack
        match place:
            case Address(street=street, number=number) if street.strip():
                text = f"{street} {number}" if pack.number_follows else f"{number} {street}"
            case Block(number=number, estate=estate) if estate.strip():
                text = f"{next(iter(pack.words.get('block', [])), '')} {number}, {estate}"
            case Crossing(street=street, cross=cross, metres=0):
                text = f"{street} & {cross}"
            case Landmark(name=name):
                text = name
            case _:
                return ""
        plain = " ".join("".join(" " if each in '"„“”«»№#' else each for each in text).split())
        return plain if len(plain) <= _LONGEST_QUERY and plain.isprintable() else ""

    def neighbours(self) -> list[Coordinates]:
        """Return where the notice's other places are, which helps to tell namesakes apart."""
        sure = [each.geometry for each in self.resolved if each.geometry and not each.uncertain]
        points = (shapely.geometry.shape(each).representative_point() for each in sure[:_MOST_NEIGHBOURS])
        return [Coordinates(point.y, point.x) for point in points]

    def pin_result(self, pins: Sequence[Pin], properties: Callable[[Pin], dict[str, str]]) -> Result:
        """Return the best pin inside the city, unless an equally good one lies elsewhere."""
        title = self.geocoder.title
        inside = [pin for pin in pins if self.is_in_city(shapely.Point(pin.lon, pin.lat))]
        if not inside:
            return Result(reason=f"{title} {'puts it outside the city' if pins else 'did not find it'}")
        best, plane = max(inside, key=lambda pin: pin.quality), Plane(self.city.bounds)
        rivals = (plane.position(pin.lon, pin.lat) for pin in inside if pin.quality == best.quality)
        if any(abs(at - plane.position(best.lon, best.lat)) > _SAME_PLACE for at in rivals):
            return Result(uncertain=True, reason=f"{title} has several such places in the city")
        point = {"type": "Point", "coordinates": [round(best.lon, 6), round(best.lat, 6)]}
        reason = f"{title}'s position is approximate" if best.quality == 1 else ""
        return Result(point, best.quality, reason=reason, properties=properties(best))

    def shape_result(self, shape: BaseGeometry | None, quality: int, properties: dict[str, str]) -> Result:
        """Return a Shapely shape in WGS84 as a result, unless it is None or lies outside the city."""
        if shape is None:
            return Result(reason=f"{self.geocoder.title} did not find it")
        if not self.is_in_city(shape):
            return Result(reason=f"{self.geocoder.title} puts it outside the city")
        return Result(as_geojson(shape), quality, properties=properties)

    def is_in_city(self, shape: BaseGeometry) -> bool:
        """Tell whether a Shapely shape in WGS84 touches the box of the city's streets and boundary."""
        return bool(shapely.box(*self.city.bounds).intersects(shape))


def decode_json(body: bytes, shape: type[T]) -> T:
    """Decode a reply as a msgspec type, in which numbers may come as strings, or raise FeedError."""
    try:
        return msgspec.json.decode(documents.decode(body), type=shape, strict=False)
    except documents.JSON_ERRORS:  # the reply is never quoted, since it may repeat a key
        raise FeedError("its reply is not in the expected form") from None
