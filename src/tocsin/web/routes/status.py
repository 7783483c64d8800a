"""What the store holds, and how the feeds are."""

from typing import Any

import polars as pl
from fastapi import APIRouter, Request

from tocsin._core.clock import to_datetime
from tocsin.signals.selection import Selection
from tocsin.signals.store import totals
from tocsin.web import public
from tocsin.web.site import CurrentSite, Json, Site, Visible

router = APIRouter(prefix="/api/v1", tags=["status"])


def status_of(request: Request, site: Site, visible: Selection) -> dict[str, Any]:
    workspace = site.workspace
    revision = workspace.database.revision
    feeds = workspace.health().filter(~pl.col("source").is_in(visible.hidden_sources))
    states = feeds.filter(~pl.col("state").is_in(["off", "not_configured"]))["state"]
    with workspace.database.reading() as db:
        return {
            "demo": site.is_demo,
            "offline": workspace.offline,
            "paused": workspace.settings.read().paused,
            "unreachable": not states.is_empty() and (states == "failing").all(),
            "records": sum(totals.by_source(db, visible).values()),
            "first": to_datetime(totals.oldest_time(db, visible)),
            "last": to_datetime(totals.newest_time(db, workspace.clock(), visible)),
            "revision": revision,
            "feeds": [public.feed(request, row) for row in feeds.to_dicts()],
        }


@router.get("/status")
def status(request: Request, site: CurrentSite, visible: Visible) -> Json:
    """The store's extent and each feed's health. `revision` changes when the data may have."""
    return Json(status_of(request, site, visible))


@router.get("/meta")
def meta(site: CurrentSite, visible: Visible) -> Json:
    """The themes and the sources that have records, with how many."""
    known = site.workspace.sources
    with site.workspace.database.reading() as db:
        sources = [
            {"source": name, "title": known[name].title if name in known else name, "count": count}
            for name, count in totals.by_source(db, visible).items()
        ]
        return Json({"themes": totals.by_theme(db, visible).to_dicts(), "sources": sources})
