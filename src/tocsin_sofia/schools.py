"""Sofia's lists of schools and kindergartens, from Sofiaplan's open data (https://sofiaplan.bg/api/)."""

import re
from collections.abc import Iterator
from typing import Any

import shapely
from msgspec import Raw, Struct

from tocsin.config import Options, Url
from tocsin.errors import FeedError
from tocsin.streets.places import Place, Result, School
from tocsin.streets.providers.geocoder import Geocoder, Http, Lookup, Pin, decode_json

_MONTH = 30 * 24 * 3600


class SchoolOptions(Options, frozen=True):
    schools_url: Url = "https://api.sofiaplan.bg/datasets/166"
    kindergartens_url: Url = "https://api.sofiaplan.bg/datasets/142"


class _Feature(Struct):
    geometry: Raw = Raw(b"null")
    properties: dict[str, Any] | None = None


class _Collection(Struct):
    features: list[_Feature]


class _Entry(Struct, array_like=True):
    number: str
    pin: Pin


def locate(lookup: Lookup, place: Place) -> Result | None:
    if not isinstance(place, School):
        return None
    options = lookup.options
    url = options.schools_url if place.kind == "school" else options.kindergartens_url

    def fetch(http: Http) -> list[_Entry]:
        if not (entries := list(_entries(decode_json(http.get(url), _Collection)))):
            raise FeedError("it has changed, and holds no numbered points")
        return entries

    pins = [each.pin for each in lookup.cached(url, fetch, _Entry) if each.number == _number(place.number)]
    shared = {
        "feature_type": "educational_facility",
        "facility_type": place.kind,
        "facility_number": place.number,
    }
    return lookup.pin_result(pins, lambda pin: shared | {"facility_name": pin.name})


def _entries(collection: _Collection) -> Iterator[_Entry]:
    for feature in collection.features:
        properties = feature.properties or {}
        name = " ".join(str(properties.get("object_nam") or "").split())
        number = _number(properties.get("object_nom")) or _number(name)
        shape = shapely.from_geojson(bytes(feature.geometry), "ignore")
        if number and shape is not None and not shape.is_empty:
            point = shape.representative_point()
            yield _Entry(number, Pin(point.x, point.y, name, 3))


def _number(value: object) -> str:
    found = re.match(r"\s*0*([1-9][0-9]*)", str(value))
    return found[1] if found else ""


GEOCODER = Geocoder(
    "schools", "the list of schools", locate, SchoolOptions, cache_for=_MONTH, sample=School("1")
)
