"""Google's Geocoding API (https://developers.google.com/maps/documentation/geocoding/requests-geocoding)."""

import logging
import os
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from tocsin._core.clock import DAY
from tocsin._core.http import Http
from tocsin.config import Options, Url
from tocsin.errors import ConfigError, FeedError, RateLimitError, RefusedError
from tocsin.streets.places import Crossing, Place, Result
from tocsin.streets.providers.geocoder import TIMEOUT, Geocoder, Lookup, Pin, decode_json

KEY_VARIABLE = "TOCSIN_GOOGLE_KEY"

_QUALITIES = {"ROOFTOP": 3, "RANGE_INTERPOLATED": 2, "GEOMETRIC_CENTER": 2}
# For what it cannot find, Google answers with the middle of the street, the district or the city.
_COARSE = frozenset({"political", "locality", "sublocality", "neighborhood", "postal_code", "route"})

# httpx logs each URL, and Google accepts the key only in the URL.
logging.getLogger("httpx").addFilter(lambda record: "&key=" not in record.getMessage())


class GoogleOptions(Options, frozen=True):
    google_url: Url = "https://maps.googleapis.com/maps/api/geocode/json"
    locality: str = ""  # the city as Google knows it; by default its name in Tocsin
    country: Annotated[str, Meta(pattern=r"^([A-Za-z]{2})?$")] = ""


class _Location(Struct):
    lat: float
    lng: float


class _Geometry(Struct):
    location: _Location
    location_type: str = ""


class _Match(Struct):
    geometry: _Geometry
    types: list[str] = []
    partial_match: bool = False


class _Reply(Struct):
    status: str
    results: list[_Match] = []


def locate(lookup: Lookup, place: Place) -> Result | None:
    if not (words := lookup.search_text(place)):
        return None
    locality = lookup.options.locality or lookup.city.name.replace("-", " ")
    matches = [each for each in _search(lookup, f"{words}, {locality}") if _is_precise(each, place)]
    if any(match.geometry.location_type not in _QUALITIES for match in matches):
        centres = {_rounded(centre) for centre in _search(lookup, locality)}
        matches = [match for match in matches if _rounded(match) not in centres]
    result = lookup.pin_result(
        [*map(_pin, matches)], lambda _: {"feature_type": "pin", "address": place.label}
    )
    # A partial match may be another street altogether.
    return replace(result, uncertain=True) if result.quality == 1 else result


def _is_precise(match: _Match, place: Place) -> bool:
    return "intersection" in match.types if isinstance(place, Crossing) else _COARSE.isdisjoint(match.types)


def _pin(match: _Match) -> Pin:
    quality = 1 if match.partial_match else _QUALITIES.get(match.geometry.location_type, 1)
    return Pin(match.geometry.location.lng, match.geometry.location.lat, quality=quality)


def _rounded(match: _Match) -> tuple[float, float]:
    return round(match.geometry.location.lat, 4), round(match.geometry.location.lng, 4)


def _search(lookup: Lookup, address: str) -> list[_Match]:
    if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
        raise ConfigError(f"it needs a key; set {KEY_VARIABLE}")
    options, (west, south, east, north) = lookup.options, lookup.city.bounds
    parts = {"locality": options.locality, "country": options.country.upper()}
    query = {"address": address, "bounds": f"{south:.5f},{west:.5f}|{north:.5f},{east:.5f}"}
    if components := "|".join(f"{name}:{value}" for name, value in parts.items() if value):
        query["components"] = components
    url = options.google_url

    def fetch(http: Http) -> list[_Match]:
        try:
            return _matches(decode_json(http.get(url, params=query | {"key": key}, timeout=TIMEOUT), _Reply))
        except FeedError as error:
            error.args = (str(error).replace(key, "…"),)
            raise

    return lookup.cached(f"{url} {query}", fetch, _Match)


def _matches(reply: _Reply) -> list[_Match]:
    if reply.status in ("OK", "ZERO_RESULTS"):
        return reply.results
    if reply.status == "OVER_QUERY_LIMIT":
        raise RateLimitError("the key is over its quota")
    if reply.status in ("REQUEST_DENIED", "OVER_DAILY_LIMIT"):
        raise RefusedError(
            f"the key was refused; check {KEY_VARIABLE}, its billing and its access to the Geocoding API"
        )
    raise FeedError(f"its status is {reply.status[:100]}")


# Google's terms allow coordinates to be cached for 30 days.
GEOCODER = Geocoder("google", "Google", locate, GoogleOptions, interval=0.2, cache_for=30 * DAY)
