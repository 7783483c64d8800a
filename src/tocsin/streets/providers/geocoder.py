"""What the services need to know while they look for one notice's places."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import shapely
from msgspec import Struct
from shapely.geometry import shape

from tocsin._core.http import Http
from tocsin.config import GeocoderOptions
from tocsin.streets.city import City
from tocsin.streets.geometry import Plane
from tocsin.streets.places import Address, Block, Coordinates, Crossing, Geometry, Landmark, Place, Result
from tocsin.streets.providers.client import CachingClient, Service
from tocsin.streets.words import StreetWords

TIME_ALLOWED = 120  # seconds, after which no new look-up begins
TIMEOUT = 25

_SAME_PLACE = 300  # metres
_LONGEST_NAME = 200
_MOST_NEIGHBOURS = 20
_T = TypeVar("_T")


class Pin(Struct, frozen=True):
    lon: float
    lat: float
    name: str = ""
    quality: int = 1

    @property
    def geometry(self) -> Geometry:
        return {"type": "Point", "coordinates": [round(self.lon, 6), round(self.lat, 6)]}


class Lookup:
    def __init__(
        self,
        city: City,
        language: StreetWords,
        options: GeocoderOptions,
        asker: CachingClient,
        known: Sequence[Result],
    ) -> None:
        self.city, self.language, self.options, self.asker = city, language, options, asker
        self.box = shapely.box(*city.bounds)
        self._known = known
        self._deadline = asker.clock() + TIME_ALLOWED

    def ask(
        self, service: Service, question: str, fetch: Callable[[Http], list[_T]], kind: type[_T]
    ) -> list[_T]:
        return self.asker.ask(service, question.lower(), fetch, kind, self._deadline)

    @cached_property
    def neighbours(self) -> list[Coordinates]:
        """Where the notice's other places are, which tells namesakes apart."""
        sure = [each.geometry for each in self._known if each.geometry and not each.uncertain]
        points = (shape(geometry).representative_point() for geometry in sure[:_MOST_NEIGHBOURS])
        return [Coordinates(point.y, point.x) for point in points]

    def wording(self, place: Place) -> str:
        """A place that is a single point, as the city's language writes it; else nothing."""
        pack = self.language.pack
        match place:
            case Address(street=street, number=number) if street.strip():
                words = f"{street} {number}" if pack.number_follows else f"{number} {street}"
            case Block(number=number, estate=estate) if estate.strip():
                words = f"{next(iter(pack.words.get('block', [])), '')} {number}, {estate}"
            case Crossing(street=street, cross=cross, metres=0):
                words = f"{street} & {cross}"
            case Landmark(name=name):
                words = name
            case _:
                return ""
        plain = " ".join("".join(" " if each in '"„“”«»№#' else each for each in words).split())
        return plain if len(plain) <= _LONGEST_NAME and plain.isprintable() else ""

    def pinned(
        self, service: Service, pins: list[Pin], properties: Callable[[Pin], dict[str, str]]
    ) -> Result:
        """The best pin in the city, unless an equal one lies elsewhere."""
        inside = [pin for pin in pins if shapely.intersects_xy(self.box, pin.lon, pin.lat)]
        if not inside:
            return Result(
                reason=f"{service.label} {'puts it outside the city' if pins else 'did not find it'}"
            )
        best, plane = max(inside, key=lambda pin: pin.quality), Plane(self.city.bounds)
        rivals = (plane.position(pin.lon, pin.lat) for pin in inside if pin.quality == best.quality)
        if any(abs(at - plane.position(best.lon, best.lat)) > _SAME_PLACE for at in rivals):
            return Result(uncertain=True, reason=f"{service.label} has several such places in the city")
        reason = f"{service.label}'s position is approximate" if best.quality == 1 else ""
        return Result(best.geometry, best.quality, reason=reason, properties=properties(best))
