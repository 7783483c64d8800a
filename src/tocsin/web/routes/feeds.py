"""A zone's Atom and iCalendar feeds, at a secret address."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from tocsin.alerts import tracker
from tocsin.web.routes.zones import Root, ThisZones

router = APIRouter(prefix="/feeds", tags=["zones"])

FeedFormat = Literal["atom", "ics"]

_TYPES = {"atom": "application/atom+xml; charset=utf-8", "ics": "text/calendar"}


@router.get("/zones/{key}.{format}", response_class=Response)
@router.head("/zones/{key}.{format}", include_in_schema=False)
def zone_feed(request: Request, zones: ThisZones, root: Root, key: str, format: FeedFormat) -> Response:
    """Needs no token. Atom has the zone's alerts, and iCalendar its incidents' periods."""
    return feed_response(request, zones.feed(key, format, root), format)


def feed_response(request: Request, body: bytes, format: FeedFormat) -> Response:
    tag = f'"{tracker.fingerprint(body)}"'
    headers = {
        "ETag": tag,
        "Cache-Control": "private, no-cache",
        "Referrer-Policy": "no-referrer",
        "X-Robots-Tag": "noindex",
    }
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=_TYPES[format])
