"""The Daily Events page and the digest's routes. Only a POST writes a digest."""

from contextlib import nullcontext
from datetime import date, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Body, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from tocsin._core.clock import to_datetime
from tocsin.app import digest
from tocsin.errors import InputError, ModelError, NotFoundError
from tocsin.web.dependencies import OPERATOR_ONLY, CurrentSite, Site
from tocsin.web.replies import Json
from tocsin.web.routes.pages import render

RECENT_DAYS = 14

router = APIRouter(tags=["digest"], dependencies=[OPERATOR_ONLY])

_ONE_DAY = timedelta(days=1)
_DAY = "A UTC date, today or yesterday. Default: the newest day that has records."


@router.get("/api/v1/digest")
def read_digest(
    site: CurrentSite, day: Annotated[str | None, Query(description=_DAY)] = None
) -> Json[dict[str, Any]]:
    """Give a day's stored digest. `outdated` says how the day's records have changed since, or is null."""
    return Json(digest.read(site.workspace, day).as_row())


@router.post("/api/v1/digest")
def write_digest(
    site: CurrentSite,
    day: Annotated[str | None, Body(description=_DAY)] = None,
    regenerate: Annotated[bool, Body(description="Replace the stored digest.")] = False,
    template: Annotated[bool, Body(description="Ask no model.")] = False,
) -> Json[dict[str, Any]]:
    """Write a day's digest, unless one is stored. If the model fails, `fault` names how."""
    try:
        return Json(_write(site, day, regenerate, template).as_row())
    except ModelError as error:
        return Json({"error": str(error), "fault": error.fault}, 503)


@router.get("/digest", include_in_schema=False)
def digest_page(request: Request, site: CurrentSite, day: str | None = None) -> Response:
    try:
        return _page(request, site, day)
    except InputError as error:
        return _page(request, site, None, 400, error)


@router.post("/digest", include_in_schema=False)
def write_from_page(
    request: Request,
    site: CurrentSite,
    day: Annotated[str, Form()] = "",
    regenerate: Annotated[bool, Form()] = False,
    template: Annotated[bool, Form()] = False,
) -> Response:
    try:
        return RedirectResponse(f"digest?day={_write(site, day, regenerate, template).day_utc}", 303)
    except InputError as error:
        return _page(request, site, None, 400, error)
    except NotFoundError as error:
        return _page(request, site, day, 404, error)
    except ModelError as error:
        return _page(request, site, day, 503, error)


def _write(site: Site, day: str | None, regenerate: bool, template: bool) -> digest.Day:
    model = None if template else site.workspace.config.model
    return digest.write(lambda: nullcontext(site.workspace), model, day, regenerate=regenerate)


def _page(
    request: Request, site: Site, named: str | None, status: int = 200, error: Exception | None = None
) -> Response:
    day, calendar = digest.read(site.workspace, named), digest.calendar(site.workspace)
    model, today = site.workspace.config.model, to_datetime(day.read_at).date()
    return render(
        request,
        site,
        "digest",
        status,
        day=day,
        written_at=day.digest and to_datetime(day.digest.generated_at_epoch_s),
        on_map={"start": day.day_utc, "end": min(day.day_utc, date.max - _ONE_DAY) + _ONE_DAY},
        is_over=day.day_utc < today,
        earlier=max((each for each in calendar if each < day.day_utc), default=None),
        later=min((each for each in calendar if each > day.day_utc), default=None),
        recent=[pair for pair in reversed(calendar.items()) if pair[0] <= today][:RECENT_DAYS],
        model=model.name if model.url else None,
        error=error and str(error),
    )
