"""The map's layers and its inspector."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Response

from tocsin.app.health import is_enabled
from tocsin.formats.output import Format
from tocsin.signals.record import RESOLUTION
from tocsin.signals.views import inspector
from tocsin.signals.views.inspector import Target
from tocsin.signals.views.layers import Mode, heat, markers, timeline
from tocsin.signals.views.listings import RECORD_GEOMETRY
from tocsin.signals.views.places import parse_cell
from tocsin.web.routes.signals import download
from tocsin.web.site import CurrentSite, Json, Selected

router = APIRouter(prefix="/api/v1", tags=["map"])


@router.get("/map/heat")
def heat_layer(
    site: CurrentSite,
    selection: Selected,
    mode: Mode = Mode.EVENTS,
    resolution: Annotated[int, Query(ge=1, le=RESOLUTION)] = RESOLUTION,
) -> Json:
    """Hexagons for records with a point, and areas for those known only by country or region."""
    with site.workspace.database.reading() as db:
        return Json(heat(db, selection, mode, resolution))


@router.get("/map/markers")
def marker_layer(site: CurrentSite, selection: Selected) -> Response:
    """The newest 100,000 records that may be drawn as points, as a list for each field."""
    with site.workspace.database.reading() as db:
        return Response(markers(db, selection).write_ndjson(), media_type=Json.media_type)


@router.get("/map/timeline")
def timeline_bars(site: CurrentSite, selection: Selected) -> Json:
    """Records by six hours and kind, the spans that some source covered, and those that a feed missed."""
    workspace, settings = site.workspace, site.workspace.settings.read()
    switched_on = [feed.name for _, feed in workspace.feeds if is_enabled(feed, settings)]
    with workspace.database.reading() as db:
        return Json(timeline(db, selection, switched_on, workspace.clock()))


def _cell(cell: str) -> Target:
    return Target(cell=parse_cell(cell))


def _area(area: str) -> Target:
    return Target(area=area)


def _add_inspector(path: str, find: Callable[[str], Target]) -> None:
    @router.get(path)
    def inspect(site: CurrentSite, selection: Selected, target: Annotated[Target, Depends(find)]) -> Json:
        """Its figures, scores and most covered headlines."""
        with site.workspace.database.reading() as db:
            return Json(inspector.inspect(db, target, selection, site.workspace.clock()))

    @router.get(f"{path}/ledger")
    def ledger(
        site: CurrentSite,
        selection: Selected,
        target: Annotated[Target, Depends(find)],
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
        limit: Annotated[int, Query(ge=1, le=500)] = 20,
    ) -> Json:
        """Its events, newest first."""
        with site.workspace.database.reading() as db:
            total, page = inspector.event_page(db, target, selection, offset, limit)
        return Json(
            {"total": total, "offset": offset, "limit": limit, "rows": msgspec.Raw(page.write_json())}
        )

    @router.get(f"{path}/records")
    def records(
        site: CurrentSite,
        selection: Selected,
        target: Annotated[Target, Depends(find)],
        format: Format = Format.JSONL,
    ) -> Response:
        """Its events and attention records as a file, oldest first."""
        with site.workspace.database.reading() as db:
            return download("records", [inspector.records(db, target, selection)], format, RECORD_GEOMETRY)


_add_inspector("/cells/{cell}", _cell)
_add_inspector("/areas/{area}", _area)
