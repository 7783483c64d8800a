"""The server's status, the operator's controls, and the route by which commands run operations."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request, Response
from fastapi.responses import StreamingResponse

from tocsin.app import health, rpc
from tocsin.app.settings import Settings
from tocsin.errors import InputError, NotFoundError
from tocsin.web import public
from tocsin.web.dependencies import OPERATOR_ONLY, CurrentSite, Visible
from tocsin.web.replies import Json

_controls = APIRouter(prefix="/api/v1", tags=["controls"], dependencies=[OPERATOR_ONLY])
router = APIRouter()


@router.head("/health", include_in_schema=False)
@router.get("/health", tags=["status"])
async def is_up() -> Json[dict[str, str | bool]]:
    """Say that the server is running. This needs no token."""
    return Json({"ok": True, "status": "ok"})


@router.get("/api/v1/status", tags=["status"])
def status(request: Request, site: CurrentSite, visible: Visible) -> Json[health.ServerStatus]:
    """Give the store's extent and each feed's health. `revision` changes whenever the data may have."""
    return Json(public.status(request, health.status(site.workspace, visible, is_demo=site.is_demo)))


@router.get("/api/v1/meta", tags=["status"])
def meta(site: CurrentSite, visible: Visible) -> Json[health.Meta]:
    """List the themes and the sources that have records, with their numbers."""
    return Json(health.meta(site.workspace, visible))


@_controls.get("/settings")
def settings(site: CurrentSite) -> Json[Settings]:
    """Give the settings that the pages can change."""
    return Json(site.workspace.settings.read())


@_controls.patch("/settings")
def change_settings(site: CurrentSite, changes: dict[str, Any]) -> Json[Settings]:
    """Change the given settings. A shorter retention is applied at once."""
    changed = site.workspace.change_settings(changes)
    site.scheduler.wake_feeds()
    return Json(changed)


@_controls.put("/feeds/{name}")
def switch_feed(
    site: CurrentSite, name: str, enabled: Annotated[bool, Body(embed=True)]
) -> Json[dict[str, str | bool]]:
    """Switch a feed on or off."""
    site.workspace.switch_feed(name, enabled)
    site.scheduler.wake_feeds()
    return Json({"name": name, "enabled": enabled})


@_controls.post("/fetch", status_code=202)
def fetch_now(site: CurrentSite) -> Json[dict[str, Any]]:
    """Poll every feed that is switched on, even while collection is paused."""
    if site.workspace.offline:
        raise InputError("Nothing is fetched in offline mode. Start `tocsin serve` without --offline.")
    site.scheduler.fetch_now()
    return Json({}, 202)


async def _body_of_command(request: Request) -> bytes:
    if not request.state.is_local:
        raise NotFoundError("Not Found")
    return await request.body()


@router.post("/local/{name}", include_in_schema=False)
def run_operation(
    site: CurrentSite, name: str, body: Annotated[bytes, Depends(_body_of_command)]
) -> Response:
    """Run an operation for a command that has read the key in the data directory. This is not public."""
    return StreamingResponse(rpc.find_operation(name).serve(site.workspace, body))


router.include_router(_controls)
