"""The pages of zones, their alerts and their targets."""

from collections import defaultdict
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from tocsin.notices.listings import Row
from tocsin.web.routes.notices import Offset
from tocsin.web.routes.pages import render
from tocsin.web.routes.zones import Root, ThisZones
from tocsin.web.site import OPERATOR_ONLY, CurrentSite

ROWS = 50

router = APIRouter(include_in_schema=False)


@router.get("/zones", dependencies=[OPERATOR_ONLY])
def zones_page(
    request: Request, site: CurrentSite, zones: ThisZones, root: Root, offset: Offset = 0
) -> Response:
    every = [feature["properties"] for feature in zones.features(root)]
    shown = every[offset : offset + ROWS]
    return _tab(request, site, "list", zones=shown, **_paging(offset, len(every) > offset + ROWS))


@router.get("/zones/alerts", dependencies=[OPERATOR_ONLY])
def alerts_page(
    request: Request,
    site: CurrentSite,
    zones: ThisZones,
    zone: str = "",
    state: Literal["", "pending", "held", "sent", "failed"] = "",
    offset: Offset = 0,
) -> Response:
    name = zones.get(zone).name if zone else None
    alerts = zones.alerts(zone or None, state or None, ROWS + 1, offset)
    threads: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for alert in alerts[:ROWS]:
        threads[alert["topic"], alert["subject_id"]].append(alert)
    timezones = {alert["id"]: zones.timezone_of(alert) for alert in alerts}
    query = {key: value for key, value in (("zone", zone), ("state", state)) if value}
    paging = _paging(offset, len(alerts) > ROWS)
    shown = {"threads": [*threads.values()], "timezones": timezones}
    return _tab(request, site, "alerts", zone=name, state=state, query=query, **shown, **paging)


@router.get("/zones/targets", dependencies=[OPERATOR_ONLY])
def targets_page(request: Request, site: CurrentSite) -> Response:
    return _tab(request, site, "targets")


def _tab(request: Request, site: CurrentSite, name: str, **context: Any) -> Response:
    targets = site.workspace.zones.targets.rows()
    return render(request, site, f"zones/{name}", section="zones", targets=targets, **context)


def _paging(offset: int, has_more: bool) -> dict[str, int | None]:
    return {
        "earlier": max(offset - ROWS, 0) if offset else None,
        "further": offset + ROWS if has_more else None,
    }
