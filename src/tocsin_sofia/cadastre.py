"""Parcels from the Bulgarian cadastre's map. This is a web site's inner interface, not a published API."""

import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import numpy as np
import shapely
from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser
from shapely.geometry.base import BaseGeometry

from tocsin.config import Options, Url
from tocsin.documents import Document
from tocsin.errors import FeedError
from tocsin.streets.places import Parcel, Place, Result
from tocsin.streets.providers.geocoder import TIMEOUT, Geocoder, Http, Lookup, decode_json

_IDENTIFIER = re.compile(r"[0-9]{5}(\.[0-9]{1,5}){2,4}")
# The request for an outline repeats these fields of a search hit, and sends those below blank.
_ECHOED = ("Id", "Type", "Number", "Title", "ShortDescription", "Hash", "OfficeId")
_BLANK = dict.fromkeys(("HistoryDate", "OtherData", "DbId", "SubType", "Description"), "")


class CadastreOptions(Options, frozen=True):
    cadastre_url: Url = "https://kais.cadastre.bg/bg/Map/"


class _Hits(Struct, rename="pascal"):
    data: list[dict[str, Any]]


class _Rings(Struct):
    rings: list[list[list[float]]] = []


class _Outline(Struct, rename="pascal"):
    geometry: _Rings | None = None
    spatial_reference_code: int | None = None
    attributes: dict[str, Any] | None = None


def locate(lookup: Lookup, place: Place) -> Result | None:
    if not isinstance(place, Parcel) or not _IDENTIFIER.fullmatch(place.identifier):
        return None
    base = lookup.options.cadastre_url.rstrip("/")

    def fetch(http: Http) -> list[bytes]:
        return [_in_degrees(outline).wkb for outline in _outlines(lookup, http, base, place.identifier)]

    found = lookup.cached(f"{base} {place.identifier}", fetch, bytes)
    properties = {"feature_type": "cadastral_property", "identifier": place.identifier}
    return lookup.shape_result(shapely.from_wkb(found[0]) if found else None, 3, properties)


def _outlines(lookup: Lookup, http: Http, base: str, identifier: str) -> list[_Outline]:
    """Fetch a parcel's outlines in four requests. The server keeps a search's hits under a session cookie."""
    headers = {"X-Requested-With": "XMLHttpRequest", "Referer": f"{base}/Index"}
    with_token = headers | {"X-CSRF-TOKEN": _token(http.get(f"{base}/Index", timeout=TIMEOUT))}

    def post(path: str, form: dict[str, str]) -> bytes:
        lookup.wait()
        return http.post_form(f"{base}/{path}", form, headers=with_token, timeout=TIMEOUT)

    lookup.wait()
    http.get(f"{base}/FastSearch?{_search_query(identifier)}", headers=headers, timeout=TIMEOUT)
    page = {"page": "1", "pageSize": "10", "sort": "", "group": "", "filter": ""}
    if not (hits := decode_json(post("ReadFoundObjects", page), _Hits).data):
        return []
    # The search is by keyword, so it also finds a parcel's buildings and longer numbers.
    hit = next((hit for hit in hits if hit.get("Number") == identifier), hits[0])
    form = {name: "" if hit.get(name) is None else str(hit[name]) for name in _ECHOED}
    reply = post("GetGeometry/", form | {"IsChecked": "false", "IsAdditional": "false"} | _BLANK)
    return [
        outline
        for outline in decode_json(reply, list[_Outline])
        if (outline.attributes or {}).get("cadnum", hit.get("Number")) == identifier and outline.geometry
    ]


def _token(page: bytes) -> str:
    field = LexborHTMLParser(Document("page", page).text).css_first("input[name=__RequestVerificationToken]")
    token = (field.attributes.get("value") if field else None) or ""
    if not re.fullmatch("[!-~]+", token):
        raise FeedError("its page has changed, and holds no token")
    return token


def _search_query(identifier: str) -> str:
    query = {
        "KeyWords": identifier,
        "ServiceObjectHash": "",
        "LimitSearchExtent": "false",
        "LimitResultCount": ("true", "false"),
        "X-Requested-With": "XMLHttpRequest",
        "_": str(int(time.time() * 1000)),
    }
    return urlencode(query, doseq=True)


def _in_degrees(outline: _Outline) -> BaseGeometry:
    """Convert an outline to a polygon in WGS84. A ring inside another is a hole."""
    import pyproj  # slow to import, and this module is loaded whenever a city has any geocoder

    with suppress(ValueError, pyproj.exceptions.ProjError, shapely.errors.ShapelyError):
        convert = pyproj.Transformer.from_crs(outline.spatial_reference_code or 7801, 4326, always_xy=True)
        rings = [shapely.LinearRing(ring) for ring in (outline.geometry or _Rings()).rings]
        area = shapely.build_area(shapely.union_all(rings))
        shape = shapely.transform(area, lambda pairs: np.column_stack(convert.transform(*pairs.T)).round(7))
        if not shape.is_empty and np.isfinite(shape.bounds).all():
            return shape
    raise FeedError("its outline of the parcel cannot be read")


GEOCODER = Geocoder(
    "cadastre", "the cadastre", locate, CadastreOptions, interval=2, sample=Parcel("68134.1.1")
)
