"""What is unusual, and the evidence."""

from typing import Annotated

import msgspec
import polars as pl
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from tocsin.app import hotspots
from tocsin.formats import output
from tocsin.formats.output import Format
from tocsin.signals.hotspots import hotspot
from tocsin.signals.hotspots.hotspot import Scan
from tocsin.signals.views import listings
from tocsin.web.site import CurrentSite, Json, Selected

router = APIRouter(prefix="/api/v1", tags=["hotspots"])

Id = Annotated[int, Path(ge=0, le=2**64 - 1)]
Rate = Annotated[float, Query(gt=0, le=0.5, description="The false discovery rate.")]
Download = Annotated[Format | None, Query(description="All of them as a file, in place of the JSON.")]


def _scanned(
    request: Request, site: CurrentSite, selection: Selected, fdr: Rate = hotspots.FALSE_DISCOVERY_RATE
) -> Scan:
    return hotspots.scan(site.workspace, selection, fdr, is_visitor=not request.state.is_operator)


Scanned = Annotated[Scan, Depends(_scanned)]


@router.get("/hotspots")
def ranked(
    scan: Scanned,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 200,
    format: Download = None,
    chosen: Annotated[
        str, Query(max_length=100, description="An id. Adds that hotspot, or null, as `chosen`.")
    ] = "",
) -> Response:
    """`{start, end, false_discovery_rate, total, hotspots, remarks}`, the most surprising first."""
    if format:
        return _download("hotspots", hotspot.as_frame(scan.hotspots), format, hotspot.GEOMETRY)
    shown: dict[str, object] = {"total": len(scan.hotspots), "hotspots": scan.hotspots[:limit]}
    if chosen:
        shown["chosen"] = hotspot.find_hotspot(scan.hotspots, chosen)
    return Json(msgspec.structs.asdict(scan) | shown)


@router.get("/hotspots/{id}")
def one(scan: Scanned, id: Id) -> Json:
    """Takes the range and the filters that listed it. An id that it had earlier finds it too."""
    return Json(hotspots.one(scan, str(id)))


@router.get("/hotspots/{id}/records")
def records(
    site: CurrentSite,
    selection: Selected,
    scan: Scanned,
    id: Id,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 20,
    format: Download = None,
) -> Response:
    """Its evidence, newest first: `{total, offset, limit, rows}`. Takes the filters that listed it."""
    found = hotspots.one(scan, str(id))
    rows = hotspots.records_of(site.workspace, found, selection)
    if format:
        return _download(f"hotspot-{id}", rows, format, listings.RECORD_GEOMETRY)
    lines = b"".join(output.encode([rows.slice(offset, limit)], Format.JSONL)).splitlines()
    return Json({"total": rows.height, "offset": offset, "limit": limit, "rows": [*map(msgspec.Raw, lines)]})


def _download(name: str, rows: pl.DataFrame, format: Format, geometry: pl.Expr) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="tocsin-{name}.{format}"'}
    return Response(b"".join(output.encode([rows], format, geometry)), 200, headers, format.media_type)
