"""Records and buckets to take away."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Body, Path, Query, Response
from fastapi.responses import StreamingResponse

from tocsin.app import retention
from tocsin.app.snapshots import export_as_zip
from tocsin.errors import StoreError
from tocsin.formats import output
from tocsin.formats.output import Format
from tocsin.signals.views import listings
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json, Selected, Visible

router = APIRouter(prefix="/api/v1")

Limit = Annotated[int | None, Query(ge=1, le=10**12, description="Only the newest rows.")]

_ZIP = "application/zip"
_CHUNK = 2**20


@router.get("/events", tags=["listings"])
def events(
    site: CurrentSite, selection: Selected, format: Format = Format.JSONL, limit: Limit = None
) -> Response:
    """Every matching record, oldest first. In GeoJSON, a coarse record has no geometry."""
    return download("events", site.workspace.events(selection, limit), format, listings.RECORD_GEOMETRY)


@router.get("/buckets", tags=["listings"])
def buckets(
    site: CurrentSite, selection: Selected, format: Format = Format.JSONL, limit: Limit = None
) -> Response:
    """Scores by cell and six hours. `kind`, `source` and `theme` rescore from the matching records."""
    return download("buckets", site.workspace.buckets(selection, limit), format, listings.cell_geometry())


@router.get("/events/{id}", tags=["listings"])
def event(site: CurrentSite, visible: Visible, id: Annotated[int, Path(ge=0, le=2**64 - 1)]) -> Response:
    with site.workspace.database.reading() as db:
        found = listings.one_event(db, id, visible)
    return Response(b"".join(output.encode([found], Format.JSONL)), media_type=Json.media_type)


def download(name: str, frames: Iterable[pl.DataFrame], format: Format, geometry: pl.Expr) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="tocsin-{name}.{format}"'}
    return StreamingResponse(
        output.encode(frames, format, geometry), media_type=format.media_type, headers=headers
    )


@router.get("/retention", tags=["controls"], dependencies=[OPERATOR_ONLY])
def due(site: CurrentSite) -> Json:
    """What retention would delete now, or null. If it `is_held`, it waits to be confirmed."""
    return Json(next(retention.due(site.workspace, None).iter_rows(named=True), None))


@router.post("/retention/confirm", tags=["controls"], dependencies=[OPERATOR_ONLY])
def confirm(site: CurrentSite, records: Annotated[int, Body(embed=True, ge=0)]) -> Json:
    """Deletes what is due. It refuses if that has grown beyond the number of `records` that was shown."""
    return Json(retention.confirm(site.workspace, records).row(0, named=True))


@router.post(
    "/export",
    tags=["controls"],
    dependencies=[OPERATOR_ONLY],
    response_class=Response,
    responses={200: {"content": {_ZIP: {}}}},
)
def export(site: CurrentSite) -> Response:
    """What `tocsin export` writes, as one zip. `tocsin ingest` and the upload take it as it is."""
    try:
        with ExitStack() as stack:
            # Beside the store, since /tmp may be memory. It has no name, so nothing is ever left behind.
            file = stack.enter_context(tempfile.TemporaryFile(dir=site.workspace.directory))
            name = export_as_zip(site.workspace, file)
            size = file.tell()
            file.seek(0)
            opened = stack.pop_all()
    except OSError as error:
        raise StoreError(f"cannot write the export: {error.strerror}; free some disk space") from None

    def chunks() -> Iterator[bytes]:
        with opened:
            while chunk := file.read(_CHUNK):
                yield chunk

    headers = {"Content-Disposition": f'attachment; filename="{name}.zip"', "Content-Length": str(size)}
    return StreamingResponse(chunks(), media_type=_ZIP, headers=headers)
