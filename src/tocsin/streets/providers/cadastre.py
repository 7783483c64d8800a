"""Parcels from the Bulgarian cadastre's map. This is a web site's inner interface, not a published API."""

import re
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pyproj
import shapely
from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser
from shapely.geometry.base import BaseGeometry

from tocsin import documents
from tocsin._core.http import Http
from tocsin.errors import FeedError
from tocsin.streets.geometry import as_geojson
from tocsin.streets.places import Parcel, Place, Result
from tocsin.streets.providers.client import Service, decode
from tocsin.streets.providers.geocoder import TIMEOUT, Lookup

SERVICE = Service("cadastre", "the cadastre", 2)
URL = "https://kais.cadastre.bg/bg/Map/"

_IDENTIFIER = re.compile(r"[0-9]{5}(\.[0-9]{1,5}){2,4}")
_ECHOED = ("Id", "Type", "Number", "Title", "ShortDescription", "Hash", "OfficeId")
_BLANK = dict.fromkeys(("HistoryDate", "OtherData", "DbId", "SubType", "Description"), "")


class _Hits(Struct, rename="pascal"):
    data: list[dict[str, Any]]


class _Rings(Struct):
    rings: list[list[list[float]]] = []


class _Outline(Struct, rename="pascal"):
    geometry: _Rings | None = None
    spatial_reference_code: int | None = None
    attributes: dict[str, Any] | None = None


def locate(inquiry: Lookup, place: Place) -> Result | None:
    if not isinstance(place, Parcel) or not _IDENTIFIER.fullmatch(place.identifier):
        return None
    base = (inquiry.options.cadastre_url or URL).rstrip("/")

    def fetch(http: Http) -> list[bytes]:
        return [_in_degrees(outline).wkb for outline in _outlines(inquiry, http, base, place.identifier)]

    if not (found := inquiry.ask(SERVICE, f"{base} {place.identifier}", fetch, bytes)):
        return Result(reason="the cadastre did not find it")
    if not inquiry.box.intersects(shape := shapely.from_wkb(found[0])):
        return Result(reason="the cadastre puts it outside the city")
    properties = {"feature_type": "cadastral_property", "identifier": place.identifier}
    return Result(as_geojson(shape), 3, properties=properties)


def _outlines(inquiry: Lookup, http: Http, base: str, identifier: str) -> list[_Outline]:
    """Four requests in one session: the server keeps a search's hits under its cookie."""
    headers = {"X-Requested-With": "XMLHttpRequest", "Referer": f"{base}/Index"}
    token = _token(http.get(f"{base}/Index", timeout=TIMEOUT))

    def post(path: str, form: dict[str, str]) -> bytes:
        inquiry.asker.wait_turn(SERVICE)
        return http.post_form(
            f"{base}/{path}", form, headers=headers | {"X-CSRF-TOKEN": token}, timeout=TIMEOUT
        )

    inquiry.asker.wait_turn(SERVICE)
    http.get(
        f"{base}/FastSearch?{_search(identifier, inquiry.asker.clock())}", headers=headers, timeout=TIMEOUT
    )
    page = {"page": "1", "pageSize": "10", "sort": "", "group": "", "filter": ""}
    if not (hits := decode(post("ReadFoundObjects", page), _Hits).data):
        return []
    # The search is by keyword, so it also finds a parcel's buildings and longer numbers.
    hit = next((hit for hit in hits if hit.get("Number") == identifier), hits[0])
    form = {name: "" if hit.get(name) is None else str(hit[name]) for name in _ECHOED}
    reply = post("GetGeometry/", form | {"IsChecked": "false", "IsAdditional": "false"} | _BLANK)
    return [
        outline
        for outline in decode(reply, list[_Outline])
        if (outline.attributes or {}).get("cadnum", hit.get("Number")) == identifier and outline.geometry
    ]


def _token(page: bytes) -> str:
    field = LexborHTMLParser(documents.decode(page)).css_first("input[name=__RequestVerificationToken]")
    token = (field.attributes.get("value") if field else None) or ""
    if not re.fullmatch("[!-~]+", token):
        raise FeedError("its page has changed, and holds no token")
    return token


def _search(identifier: str, now: float) -> str:
    query = {
        "KeyWords": identifier,
        "ServiceObjectHash": "",
        "LimitSearchExtent": "false",
        "LimitResultCount": ("true", "false"),
        "X-Requested-With": "XMLHttpRequest",
        "_": str(int(now * 1000)),
    }
    return urlencode(query, doseq=True)


def _in_degrees(outline: _Outline) -> BaseGeometry:
    """A ring inside another is a hole."""
    try:
        transformer = pyproj.Transformer.from_crs(
            outline.spatial_reference_code or 7801, 4326, always_xy=True
        )
        rings = [shapely.LinearRing(ring) for ring in (outline.geometry or _Rings()).rings]
        area = shapely.build_area(shapely.union_all(rings))
        shape = shapely.transform(
            area, lambda pairs: np.column_stack(transformer.transform(*pairs.T)).round(7)
        )
        if not shape.is_empty and np.isfinite(shape.bounds).all():
            return shape
    except (ValueError, pyproj.exceptions.ProjError, shapely.errors.ShapelyError):
        pass
    raise FeedError("its outline of the parcel cannot be read")
