"""The bundled outlines, and place search."""

import gzip
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from tocsin.formats.output import Format
from tocsin.geo import outlines, places
from tocsin.web.site import Json

router = APIRouter(tags=["geography"])


@router.get("/geo/{layer}.geojson")
def outline_layer(request: Request, layer: Literal["countries", "regions"]) -> Response:
    packed = outlines.path(layer).read_bytes()
    headers = {"Cache-Control": "max-age=86400", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(
            packed, headers=headers | {"Content-Encoding": "gzip"}, media_type=Format.GEOJSON.media_type
        )
    return Response(gzip.decompress(packed), headers=headers, media_type=Format.GEOJSON.media_type)


@router.get("/api/v1/places")
def search(q: Annotated[str, Query(max_length=200)]) -> Json:
    """Countries, regions and cities by the start of their name, best first."""
    return Json(places.search(q))
