"""Nominatim's search (https://nominatim.org/release-docs/latest/api/Search/), for numbered buildings."""

import re
from urllib.parse import urlsplit

from msgspec import Struct

from tocsin._core.http import Http
from tocsin.config import Options, Url
from tocsin.streets.places import Address, Block, Place, Result
from tocsin.streets.providers.geocoder import TIMEOUT, Geocoder, Lookup, Pin, decode_json
from tocsin.streets.store import normalise_code

URL = "https://nominatim.openstreetmap.org/search"
# The public server allows four requests a minute to a program that runs regularly or for over a day
# (https://operations.osmfoundation.org/policies/nominatim/). The rest is a margin for the network.
PUBLIC_INTERVAL = 15.1
_FIXED_QUERY = {"format": "json", "limit": "5", "addressdetails": "1", "bounded": "1"}


class NominatimOptions(Options, frozen=True):
    nominatim_url: Url = URL


class _Match(Struct):
    lat: float
    lon: float
    address: dict[str, str] | None = None


def locate(lookup: Lookup, place: Place) -> Result | None:
    if not isinstance(place, Address | Block) or not (words := lookup.search_text(place)):
        return None
    url = lookup.options.nominatim_url
    box = ",".join(f"{edge:.5f}" for edge in lookup.city.bounds)
    query = {"q": words, **_FIXED_QUERY, "viewbox": box}

    def fetch(http: Http) -> list[_Match]:
        return decode_json(http.get(url, params=query, timeout=TIMEOUT), list[_Match])

    interval = PUBLIC_INTERVAL if urlsplit(url).hostname == urlsplit(URL).hostname else None
    matches = lookup.cached(f"{url} {query}", fetch, _Match, interval=interval)
    pins = [Pin(match.lon, match.lat) for match in matches if _has_number(match, place.number)]
    return lookup.pin_result(pins, lambda _: {"feature_type": "pin", "address": place.label})


def _has_number(match: _Match, number: str) -> bool:
    # For a number that it lacks, Nominatim answers with the middle of the street or the district.
    if match.address is None:
        return True
    house, building = (match.address.get(key, "") for key in ("house_number", "building"))
    numbers = re.findall(r"\d+(?: ?[^\W\d]\b)?", f"{house}; {building}")  # as in "12;14" and "бл. 66 А"
    return normalise_code(number) in map(normalise_code, (house, *numbers))


GEOCODER = Geocoder("nominatim", "Nominatim", locate, NominatimOptions, interval=1.1)
