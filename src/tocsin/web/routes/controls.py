"""What only the operator may do."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from tocsin.errors import InputError, NotFoundError
from tocsin.signals.batch import Batch
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json

router = APIRouter(prefix="/api/v1", tags=["controls"], dependencies=[OPERATOR_ONLY])


@router.get("/settings")
def settings(site: CurrentSite) -> Json:
    return Json(site.workspace.settings.read())


@router.patch("/settings")
def change_settings(site: CurrentSite, changes: dict[str, Any]) -> Json:
    """Changes the given settings. A shorter retention prunes at once."""
    changed = site.workspace.settings.change(changes)
    if "retention_days" in changes:
        site.workspace.ingest(Batch())
    site.scheduler.wake_feeds()
    return Json(changed)


@router.put("/feeds/{name}")
def switch_feed(site: CurrentSite, name: str, enabled: Annotated[bool, Body(embed=True)]) -> Json:
    if name not in [feed.name for _, feed in site.workspace.feeds]:
        raise NotFoundError(f"there is no feed named {name!r}")
    site.workspace.settings.switch_feed(name, enabled)
    site.scheduler.wake_feeds()
    return Json({"name": name, "enabled": enabled})


@router.post("/fetch", status_code=202)
def fetch_now(site: CurrentSite) -> Json:
    """Polls every feed that is switched on, even while paused."""
    if site.workspace.offline:
        raise InputError("Nothing is fetched in offline mode. Start `tocsin serve` without --offline.")
    site.scheduler.fetch_now()
    return Json({}, 202)
