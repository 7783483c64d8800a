"""Nominatim's search (https://nominatim.org/release-docs/latest/api/Search/), for numbered buildings."""

import re
from urllib.parse import urlsplit

from msgspec import Struct

from tocsin._core.http import Http
from tocsin.streets.places import Address, Block, Place, Result
from tocsin.streets.providers.client import Service, decode
from tocsin.streets.providers.geocoder import TIMEOUT, Lookup, Pin
from tocsin.streets.store import normalise_code

SERVICE = Service("nominatim", "Nominatim", 1.1)
# The public server allows four requests a minute to a program that runs regularly or for over a day
# (https://operations.osmfoundation.org/policies/nominatim/). The rest is a margin for the network.
PUBLIC_SERVICE = SERVICE._replace(interval=15.1)
URL = "https://nominatim.openstreetmap.org/search"


class _Match(Struct):
    lat: float
    lon: float
    address: dict[str, str] | None = None


def locate(inquiry: Lookup, place: Place) -> Result | None:
    if not isinstance(place, Address | Block) or not (words := inquiry.wording(place)):
        return None
    url = inquiry.options.nominatim_url or URL
    box = ",".join(f"{edge:.5f}" for edge in inquiry.city.bounds)
    query = {
        "q": words,
        "format": "json",
        "limit": "5",
        "addressdetails": "1",
        "bounded": "1",
        "viewbox": box,
    }

    def fetch(http: Http) -> list[_Match]:
        return decode(http.get(url, params=query, timeout=TIMEOUT), list[_Match])

    service = PUBLIC_SERVICE if urlsplit(url).hostname == urlsplit(URL).hostname else SERVICE
    matches = inquiry.ask(service, f"{url} {query}", fetch, _Match)
    pins = [Pin(match.lon, match.lat) for match in matches if _bears(match, place.number)]
    return inquiry.pinned(SERVICE, pins, lambda _: {"feature_type": "pin", "address": place.label})


def _bears(match: _Match, number: str) -> bool:
    """For a number that it lacks, Nominatim answers with the middle of the street or the district."""
    if match.address is None:
        return True
    house, building = (match.address.get(key, "") for key in ("house_number", "building"))
    numbers = re.findall(r"\d+(?: ?[^\W\d]\b)?", f"{house}; {building}")  # as in "12;14" and "бл. 66 А"
    return normalise_code(number) in map(normalise_code, (house, *numbers))
