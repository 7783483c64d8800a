"""Overpass as a geocoder. It fetches the streets that a place names, and the usual resolver does the rest."""

import re

import shapely
from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.http import Http
from tocsin.config import Options, Url
from tocsin.streets.city import City
from tocsin.streets.importers import overpass
from tocsin.streets.importers.builder import CityBuilder
from tocsin.streets.names import Names
from tocsin.streets.places import Area, Crossing, Landmark, Place, Result, Section, Street
from tocsin.streets.providers.geocoder import TIMEOUT, Geocoder, Lookup
from tocsin.streets.words import StreetWords

WAITS = overpass.WAITS[:2]  # fewer than for a city's download, since a notice is waiting

_KINDS = ("way[highway]", "nwr[place=square]", "wr[leisure=park]")
_LONGEST_WORD = 40


class OverpassOptions(Options, frozen=True):
    overpass_urls: tuple[Url, ...] = ()  # by default the public servers


class _Feature(Struct, array_like=True):
    tags: dict[str, str]
    shape: bytes  # WKB


def locate(lookup: Lookup, place: Place) -> Result | None:
    patterns = dict.fromkeys(filter(None, (_pattern(name, lookup.words) for name in _names(place))))
    if not patterns:
        return None
    # One way may answer two patterns.
    found = {each.shape: each.tags for pattern in patterns for each in _search(lookup, pattern)}
    builder = CityBuilder(lookup.words, lookup.city.language)
    builder.add_all((tags, shapely.from_wkb(shape)) for shape, tags in found.items())
    # With the city's extent, since the reply may hold no street to take one from.
    stored = builder.finish(lookup.city.name, lookup.city.profile.timezone, lookup.city.bounds)
    excerpt = City(replace(stored, boundary=shapely.box(*lookup.city.bounds).wkb), lookup.words)
    result = excerpt.resolve([place, *lookup.neighbours()])[0]
    if not result.geometry:
        fault = "has several such places in the city" if result.uncertain else "did not find it"
        return Result(uncertain=result.uncertain, reason=f"Overpass {fault}")
    if not lookup.is_in_city(shapely.geometry.shape(result.geometry)):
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
    """Return a regular expression for the one word that every spelling of a name has.

    It holds only letters and digits, so nothing of a notice can become part of the query.
    """
    own = Names(language, ()).parse(language.keys(name)).words
    tokens = [token for token in language.tokens(name) if token.key in own]
    words = re.findall(r"[^\W\d_]+", " ".join(token.text for token in tokens if token.kind == "word"))
    if word := next((word for word in reversed(words) if len(word) > 2), "")[:_LONGEST_WORD]:
        spellings = {word.capitalize(), word.lower(), word.capitalize() if word.isupper() else word}
        return "|".join(sorted(spellings))  # the server folds case only in ASCII
    if number := next((token.key for token in tokens if re.fullmatch("[0-9]{1,4}", token.key)), ""):
        return f"(^|[^0-9]){number}([^0-9]|$)"
    return f"(^| ){words[-1].capitalize()}( |$)" if words else ""


def _search(lookup: Lookup, pattern: str) -> list[_Feature]:
    west, south, east, north = lookup.city.bounds
    box = f"{south:.5f},{west:.5f},{north:.5f},{east:.5f}"
    keys = ("name", f"name:{lookup.city.language}")
    selectors = "".join(f'{kind}["{key}"~"{pattern}"]({box});' for kind in _KINDS for key in keys)
    servers = lookup.options.overpass_urls or overpass.SERVERS

    def fetch(http: Http) -> list[_Feature]:
        query, sleep = f"({selectors});out geom;", lookup.client.pacer.sleep
        found = overpass.run_query(http, servers, query, TIMEOUT, TIMEOUT + 5, sleep, WAITS)
        return [_Feature(dict(tags), shape.wkb) for tags, shape in overpass.features(found)]

    return lookup.cached(f"{servers[0]} {box} {keys[1]} {pattern}", fetch, _Feature)


GEOCODER = Geocoder("overpass", "Overpass", locate, OverpassOptions, interval=0.5, sample=Street("Market"))
