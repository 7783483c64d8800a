"""The Near me page, and the feeds by which a resident follows a place without an account."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from msgspec.structs import replace

from tocsin._core.clock import DAY, to_datetime
from tocsin.app.nearby import DECIMALS, MAX_RADIUS, MIN_RADIUS, AmbiguousError, Subscription
from tocsin.app.zones import CALENDAR_PAST, FeedFormat, Zones
from tocsin.errors import InputError
from tocsin.notices import listings
from tocsin.notices.listings import Row
from tocsin.streets.city import City
from tocsin.web import public
from tocsin.web.dependencies import CommaList, CurrentSite, VisibleNotices
from tocsin.web.replies import Json
from tocsin.web.routes.pages import render
from tocsin.web.routes.zones import Root, ThisZones, feed_response

RADII = (250, 500, 1000, 2000)  # metres

router = APIRouter(tags=["zones"])

Radius = Annotated[int, Query(ge=MIN_RADIUS, le=MAX_RADIUS, description="Metres.")]
Choice = Annotated[int | None, Query(ge=1, description="Which of the places that the address fits.")]


@dataclass
class PlaceQuery:
    """The place that a resident asks about: an address or a point."""

    address: Annotated[str, Query(max_length=500)] = ""
    choice: Choice = None
    lat: Annotated[float | None, Query(ge=-90, le=90)] = None
    lon: Annotated[float | None, Query(ge=-180, le=180)] = None
    radius: Radius = 500
    category: CommaList = None

    def subscription(self, city: City) -> Subscription | None:
        if self.lat is not None and self.lon is not None:
            lat, lon = round(self.lat, DECIMALS), round(self.lon, DECIMALS)
            return Subscription.at(city, lat, lon, self.radius, self.category)
        if self.address.strip():
            return Subscription.of_address(city, self.address, self.choice, self.radius, self.category)
        return None


Asked = Annotated[PlaceQuery, Depends()]


@router.get("/nearby", include_in_schema=False)
def nearby_page(
    request: Request,
    site: CurrentSite,
    zones: ThisZones,
    notices: VisibleNotices,
    root: Root,
    asked: Asked,
    city: str = "",
) -> Response:
    """Show the incidents near a place. The question is kept only in the page's URL."""
    section = "zones" if request.state.is_operator else None
    if not (cities := notices.cities.names()):
        return render(request, site, "nearby", section=section, cities=[])
    chosen = notices.cities.get(city or cities[0])
    found, fault = None, None
    try:
        found = asked.subscription(chosen)
    except InputError as error:
        fault = error
    incidents = _current_incidents(zones, notices, found) if found else []
    return render(
        request,
        site,
        "nearby",
        section=section,
        cities=cities,
        city=chosen.profile,
        asked=asked,
        radii=sorted({*RADII, asked.radius}),
        circle=found and found.feature(root, len(incidents)),
        fault=fault and str(fault),
        choices=fault.names if isinstance(fault, AmbiguousError) else [],
        incidents=incidents,
        are_feeds_open=site.policy.public_view or not site.policy.token,
    )


@router.get("/api/v1/subscription")
def subscription(zones: ThisZones, notices: VisibleNotices, root: Root, city: str, asked: Asked) -> Json[Row]:
    """Give the feeds of a city's incidents around an address or a point. Nothing is stored.

    It is a Feature of the area, with `city`, `place`, `around` (set for a whole street or another wide
    place), `lat`, `lon`, `radius_m`, `categories`, `incidents` (how many are current or upcoming) and `feeds`
    (`atom` and `calendar`). An address that fits several places is refused with their numbers.
    """
    if not (found := asked.subscription(notices.cities.get(city))):
        raise InputError("give an address, or both lat and lon")
    return Json(found.feature(root, len(_current_incidents(zones, notices, found))))


@router.get("/feeds/cities/{city}.{format}", response_class=Response)
@router.head("/feeds/cities/{city}.{format}", include_in_schema=False)
def resident_feed(
    request: Request,
    site: CurrentSite,
    zones: ThisZones,
    root: Root,
    city: str,
    format: FeedFormat,
    lat: Annotated[float, Query(ge=-90, le=90)],
    lon: Annotated[float, Query(ge=-180, le=180)],
    radius: Radius = 500,
    around: Annotated[str, Query(max_length=500, description="A street or other place at the point.")] = "",
    category: CommaList = None,
) -> Response:
    """Give a city's incidents around a point or a place. Without the public view it needs the token."""
    zone, outline = Subscription.at(zones.cities.get(city), lat, lon, radius, category, around).zone()
    seen = zones.incidents_in(zone, outline, past=CALENDAR_PAST if format == "ics" else DAY)
    if not request.state.is_operator:
        seen = [*map(public.PublicNotices(site.workspace).redact_for_feed, seen)]
    own_url = f"{root}/feeds/cities/{city}.atom?{request.url.query}"
    return feed_response(request, zones.incident_feed(zone, seen, format, root, own_url), format)


def _current_incidents(zones: Zones, notices: VisibleNotices, found: Subscription) -> list[Row]:
    """Return the incidents there that are not over, the soonest first, each with its next period there."""
    now, rows = zones.clock(), list[Row]()
    for view in (each.view for each in zones.incidents_in(*found.zone(), past=0)):
        if view.status == "active" and view.until > now:
            period = next((each for each in view.periods if each.until.timestamp() > now), None)
            is_on = period is not None and period.start <= to_datetime(now)
            incident = notices.incident(view.id)[0]
            labels = {place.label for place in view.places}
            here = tuple(shape for shape in incident.shapes if listings.name_of(shape) in labels)
            title = listings.title(replace(incident, shapes=here or incident.shapes))
            rows.append({**listings.incident_row(incident), "title": title, "period": period, "is_on": is_on})
    return sorted(rows, key=lambda row: row["period"].start.timestamp() if row["period"] else float("inf"))
