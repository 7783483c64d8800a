"""Fetches a place's streets from Overpass, and leaves the place itself to the city's own resolver."""

import re

import shapely
from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.http import Http
from tocsin.streets.city import City
from tocsin.streets.importers import overpass
from tocsin.streets.importers.builder import CityBuilder
from tocsin.streets.names import Names
from tocsin.streets.places import Area, Crossing, Landmark, Place, Result, Section, Street
from tocsin.streets.providers.client import Service
from tocsin.streets.providers.geocoder import TIMEOUT, Lookup
from tocsin.streets.words import StreetWords

SERVICE = Service("overpass", "Overpass", 0.5)
WAITS = overpass.WAITS[:2]  # fewer than for a city's download, since a notice is waiting

_KINDS = ("way[highway]", "nwr[place=square]", "wr[leisure=park]")
_LONGEST_WORD = 40


class _Named(Struct, array_like=True):
    tags: dict[str, str]
    shape: bytes  # WKB


def locate(inquiry: Lookup, place: Place) -> Result | None:
    patterns = dict.fromkeys(filter(None, (_pattern(name, inquiry.language) for name in _names(place))))
    if not patterns:
        return None
    # One way may answer two patterns.
    found = {each.shape: each.tags for pattern in patterns for each in _search(inquiry, pattern)}
    survey = CityBuilder(inquiry.language, inquiry.city.language)
    survey.add_all((tags, shapely.from_wkb(shape)) for shape, tags in found.items())
    # With the city's extent, since the reply may hold no street to take one from.
    stored = survey.finish(inquiry.city.name, inquiry.city.profile.timezone, inquiry.city.bounds)
    patch = City(replace(stored, boundary=inquiry.box.wkb), inquiry.language)
    result = patch.resolve([place, *inquiry.neighbours])[0]
    if not result.geometry:
        fault = "has several such places in the city" if result.uncertain else "did not find it"
        return Result(uncertain=result.uncertain, reason=f"Overpass {fault}")
    if not inquiry.box.intersects(shapely.geometry.shape(result.geometry)):
        return Result(reason="Overpass puts it outside the city")
    return result


def _names(place: Place) -> tuple[str, ...]:
    match place:
        case Section():
            return place.street, *(end.street for end in (place.start, place.end) if end)
        case Crossing():
            return place.street, place.cross
        case Area():
            return place.streets
        case Street() | Landmark():
            return (place.name,)
    return ()


def _pattern(name: str, language: StreetWords) -> str:
    """The one word that every spelling of a name has, since initials, ordinals and types vary.

    It holds only letters and digits, so nothing of a notice can become part of the query.
    """
    own = Names(language, ()).parse(language.keys(name)).words
    tokens = [token for token in language.tokens(name) if token.key in own]
    words = [
        word for token in tokens if token.kind == "word" for word in re.findall(r"[^\W\d_]+", token.text)
    ]
    if word := next((word for word in reversed(words) if len(word) > 2), "")[:_LONGEST_WORD]:
        # The server folds case only in ASCII.
        return "|".join(
            sorted({word.capitalize(), word.lower(), word.capitalize() if word.isupper() else word})
        )
    if number := next((token.key for token in tokens if re.fullmatch("[0-9]{1,4}", token.key)), ""):
        return f"(^|[^0-9]){number}([^0-9]|$)"
    return f"(^| ){words[-1].capitalize()}( |$)" if words else ""


def _search(inquiry: Lookup, pattern: str) -> list[_Named]:
    west, south, east, north = inquiry.city.bounds
    box = f"{south:.5f},{west:.5f},{north:.5f},{east:.5f}"
    keys = ("name", f"name:{inquiry.city.language}")
    selectors = "".join(f'{kind}["{key}"~"{pattern}"]({box});' for kind in _KINDS for key in keys)
    servers = inquiry.options.overpass_urls or overpass.SERVERS

    def fetch(http: Http) -> list[_Named]:
        query = f"({selectors});out geom;"
        found = overpass.run_query(http, servers, query, TIMEOUT, TIMEOUT + 5, inquiry.asker.sleep, WAITS)
        return [_Named(dict(tags), shape.wkb) for tags, shape in overpass.features(found)]

    return inquiry.ask(SERVICE, f"{servers[0]} {box} {keys[1]} {pattern}", fetch, _Named)
