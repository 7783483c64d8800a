"""Google's Geocoding API (https://developers.google.com/maps/documentation/geocoding/requests-geocoding)."""

import logging
import os

from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.clock import DAY
from tocsin._core.http import Http
from tocsin.errors import ConfigError, FeedError, RateLimitError, RefusedError
from tocsin.streets.places import Crossing, Place, Result
from tocsin.streets.providers.client import Service, decode
from tocsin.streets.providers.geocoder import TIMEOUT, Lookup, Pin

# Google's terms allow coordinates to be cached for 30 days.
SERVICE = Service("google", "Google", 0.2, 30 * DAY)
URL = "https://maps.googleapis.com/maps/api/geocode/json"
KEY = "TOCSIN_GOOGLE_KEY"

_QUALITIES = {"ROOFTOP": 3, "RANGE_INTERPOLATED": 2, "GEOMETRIC_CENTER": 2}
# For what it cannot find, Google answers with the middle of the street, the district or the city.
_COARSE = frozenset({"political", "locality", "sublocality", "neighborhood", "postal_code", "route"})

# httpx logs each address that it asks for, and Google takes the key nowhere else.
logging.getLogger("httpx").addFilter(lambda record: "&key=" not in record.getMessage())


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


def locate(inquiry: Lookup, place: Place) -> Result | None:
    if not (words := inquiry.wording(place)):
        return None
    locality = inquiry.options.locality or inquiry.city.name.replace("-", " ")
    matches = [each for each in _search(inquiry, f"{words}, {locality}") if _is_precise(each, place)]
    if any(match.geometry.location_type not in _QUALITIES for match in matches):
        centres = {_rounded(centre) for centre in _search(inquiry, locality)}
        matches = [match for match in matches if _rounded(match) not in centres]
    pins = [
        Pin(each.geometry.location.lng, each.geometry.location.lat, "", _quality(each)) for each in matches
    ]
    result = inquiry.pinned(SERVICE, pins, lambda _: {"feature_type": "pin", "address": place.label})
    # A partial match may be another street altogether.
    return replace(result, uncertain=True) if result.quality == 1 else result


def _is_precise(match: _Match, place: Place) -> bool:
    if isinstance(place, Crossing):
        return "intersection" in match.types
    return _COARSE.isdisjoint(match.types)


def _quality(match: _Match) -> int:
    return 1 if match.partial_match else _QUALITIES.get(match.geometry.location_type, 1)


def _rounded(match: _Match) -> tuple[float, float]:
    return round(match.geometry.location.lat, 4), round(match.geometry.location.lng, 4)


def _search(inquiry: Lookup, address: str) -> list[_Match]:
    if not (key := os.environ.get(KEY, "").strip()):
        raise ConfigError(f"it needs a key; set {KEY}")
    options, (west, south, east, north) = inquiry.options, inquiry.city.bounds
    parts = {"locality": options.locality, "country": options.country.upper()}
    query = {"address": address, "bounds": f"{south:.5f},{west:.5f}|{north:.5f},{east:.5f}"}
    if components := "|".join(f"{name}:{value}" for name, value in parts.items() if value):
        query["components"] = components
    url = options.google_url or URL

    def fetch(http: Http) -> list[_Match]:
        try:
            return _matches(decode(http.get(url, params=query | {"key": key}, timeout=TIMEOUT), _Reply))
        except FeedError as error:
            error.args = (str(error).replace(key, "…"),)
            raise

    return inquiry.ask(SERVICE, f"{url} {query}", fetch, _Match)


def _matches(reply: _Reply) -> list[_Match]:
    if reply.status in ("OK", "ZERO_RESULTS"):
        return reply.results
    if reply.status == "OVER_QUERY_LIMIT":
        raise RateLimitError("the key is over its quota")
    if reply.status in ("REQUEST_DENIED", "OVER_DAILY_LIMIT"):
        raise RefusedError(
            f"the key was refused; check {KEY}, its billing and its access to the Geocoding API"
        )
    raise FeedError(f"its status is {reply.status[:100]}")
