"""Zones, the targets that their alerts go to, and the alerts themselves."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response

from tocsin.app.zones import Zones
from tocsin.web.routes.notices import Limit, Offset
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json

router = APIRouter(prefix="/api/v1", tags=["zones"])
_operator = APIRouter(dependencies=[OPERATOR_ONLY])

Fields = dict[str, Any]


async def _zones(site: CurrentSite) -> Zones:
    return site.workspace.zones


async def _root(request: Request, site: CurrentSite) -> str:
    """The address at which a feed reader finds this server."""
    mount: str = request.scope.get("root_path", "").removeprefix(site.policy.path_prefix)
    return (site.policy.public_url or f"{request.url.scheme}://{request.url.netloc}").rstrip("/") + mount


ThisZones = Annotated[Zones, Depends(_zones)]
Root = Annotated[str, Depends(_root)]


@_operator.get("/zones")
def list_zones(zones: ThisZones, root: Root) -> Json:
    """A FeatureCollection of the areas covered. Each has the fields it was made with, and these properties:
    `id`, `description` (its area in words), `created_at` and `feeds` (`atom` and `calendar`, both secret).
    """
    return Json({"type": "FeatureCollection", "features": zones.features(root)})


@_operator.post("/zones", status_code=201)
def add_zone(zones: ThisZones, root: Root, fields: Fields) -> Json:
    """Takes `name` and `area`, and optionally `colour`, `topics` (incidents, hotspots, events), `categories`,
    `kinds`, `sources`, `min_severity`, `min_reports`, `timezone`, `quiet_hours` and `targets` (ids or names).

    An area is `{type: circle, lat, lon, radius_m}`, `{type: polygon, geometry}`,
    `{type: route, geometry, width_m}`, `{type: country, country}` or `{type: city, city}`.
    """
    return Json(zones.feature(zones.add(fields).id, root), 201)


@_operator.get("/zones/choices")
def zone_choices(zones: ThisZones) -> Json:
    """What a zone may name: `topics`, `categories`, `kinds`, `sources` and `cities`, each a list."""
    return Json(zones.choices())


@_operator.get("/zones/{id}")
def get_zone(zones: ThisZones, root: Root, id: str) -> Json:
    return Json(zones.feature(id, root))


@_operator.patch("/zones/{id}")
def edit_zone(zones: ThisZones, root: Root, id: str, fields: Fields) -> Json:
    """Changes the fields that are given."""
    return Json(zones.feature(zones.edit(id, fields).id, root))


@_operator.post("/zones/{id}/renew")
def renew_feeds(zones: ThisZones, root: Root, id: str) -> Json:
    """Gives its feeds new addresses. The old ones stop working."""
    return Json(zones.feature(zones.renew(id).id, root))


@_operator.delete("/zones/{id}", status_code=204)
def remove_zone(zones: ThisZones, id: str) -> Response:
    zones.remove(id)
    return Response(status_code=204)


@_operator.get("/targets")
def list_targets(zones: ThisZones) -> Json:
    """Each has `id`, `name`, `type` (webhook or apprise), `service`, `url` (redacted), `signed`, `watch`,
    `health`, `zones` (ids), `pending`, `failed`, `last_sent_at` and `last_error`.
    """
    return Json(zones.targets.rows())


@_operator.post("/targets", status_code=201)
def add_target(zones: ThisZones, fields: Fields) -> Json:
    """Takes `name` and `url`: http(s) for a JSON webhook, else an Apprise URL. A `secret` signs webhooks.

    With `watch` it is told of the monitor's changes, and with `health` of sources that stay broken.
    """
    return Json(zones.targets.row(zones.targets.add(fields).id), 201)


@_operator.patch("/targets/{id}")
def edit_target(zones: ThisZones, id: str, fields: Fields) -> Json:
    """Changes the fields that are given."""
    return Json(zones.targets.row(zones.targets.edit(id, fields).id))


@_operator.delete("/targets/{id}", status_code=204)
def remove_target(zones: ThisZones, id: str) -> Response:
    zones.targets.remove(id)
    return Response(status_code=204)


@_operator.post("/targets/{id}/test")
def test_target(zones: ThisZones, id: str) -> Json:
    """Sends a test message at once, and answers `{ok, error}`."""
    fault = zones.targets.test(id)
    return Json({"ok": not fault, "error": fault})


@_operator.get("/alerts")
def list_alerts(
    zones: ThisZones,
    zone: str | None = None,
    state: Literal["pending", "held", "sent", "failed"] | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Json:
    """Newest first. Each has `id`, `created_at`, `topic` (incident, hotspot, event, change or source),
    `subject_id`, `reason` (new, extended, moved, cancelled, grown and so on), `title`, `changes` (sentences),
    `text`, `path` (its page here), `url` (the publisher's), `start`, `end`, `zones` (`id`, `name`) and
    `deliveries`: `target_id`, `target`, `state` (pending, held, sent, failed or superseded), `attempts`,
    `next_attempt_at`, `sent_at` and `error`.
    """
    return Json(zones.alerts(zone, state, limit, offset))


@_operator.post("/alerts/{id}/retry")
def retry_alert(site: CurrentSite, zones: ThisZones, id: str) -> Json:
    """Makes its unsent deliveries due now, under the same id, and answers with the alert."""
    row = zones.retry(id)
    site.scheduler.sentry.wake()
    return Json(row)


router.include_router(_operator)
