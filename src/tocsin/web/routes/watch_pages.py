"""The monitor's pages, which are the operator's alone. Their buttons call the monitor's routes."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response

from tocsin.app.inbox import Inbox
from tocsin.app.watch import definition_of
from tocsin.watch import diffs
from tocsin.watch.catalog.records import Status
from tocsin.watch.scan import without_held_message
from tocsin.watch.store.log import Handled
from tocsin.web.routes.monitor import NOT_IN_DEMO, ThisMonitor
from tocsin.web.routes.pages import render, templates
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json, Site

ROWS = 20

router = APIRouter(include_in_schema=False, dependencies=[OPERATOR_ONLY])

Offset = Annotated[int, Query(ge=0, le=10**9)]

templates.filters |= {
    "from_json": msgspec.json.decode,
    "clip": diffs.clip,
    "definition": definition_of,
    "without_question": without_held_message,
}


@router.get("/watch")
def changes_page(
    request: Request,
    site: CurrentSite,
    status: Literal["pending", Handled] = "pending",
    source: str = "",
    offset: Offset = 0,
) -> Response:
    inbox = Inbox(site.workspace)
    counts, changes = inbox.counts(source), inbox.newest(status, source, ROWS, offset)
    query = {"status": status} | ({"source": source} if source else {})
    paging = _paging(offset, counts.get(status, 0))
    return _page(request, site, "changes", changes=changes, counts=counts, query=query, **paging)


@router.get("/watch/changes/{id:rowid}")
def change_page(request: Request, site: CurrentSite, id: int) -> Response:
    return _page(request, site, "change", change=Inbox(site.workspace).told(id))


@router.post("/watch/acknowledge")
def acknowledge_all(site: CurrentSite, through: int, source: str = "") -> Response:
    """Changes that came after the page was drawn stay pending."""
    Inbox(site.workspace).acknowledge_through(through, source)
    return Json({"ok": True})


@router.get("/watch/sources")
def sources_page(request: Request, site: CurrentSite) -> Response:
    monitor, notices = site.workspace.monitor, site.workspace.notices
    counts = {row["name"]: len(notices.of_source(row["name"])) for row in monitor.sources() if row["city"]}
    return _page(request, site, "sources", cities=notices.cities.names(), held=monitor.held(), notices=counts)


@router.post("/parts/watch/preview", dependencies=[NOT_IN_DEMO])
def preview(request: Request, site: CurrentSite, monitor: ThisMonitor, fields: dict[str, Any]) -> Response:
    return render(request, site, "watch/preview", preview=monitor.preview(fields))


@router.get("/watch/matches")
def matches_page(
    request: Request,
    site: CurrentSite,
    monitor: ThisMonitor,
    status: Status = Status.NEEDS_REVIEW,
    offset: Offset = 0,
) -> Response:
    documents = monitor.documents(status, limit=offset + ROWS + 1)
    return _page(
        request,
        site,
        "matches",
        documents=documents[offset : offset + ROWS],
        catalog=monitor.catalog(),
        query={"status": status},
        **_paging(offset, len(documents)),
    )


@router.get("/watch/runs")
def runs_page(request: Request, site: CurrentSite, monitor: ThisMonitor, offset: Offset = 0) -> Response:
    runs = monitor.runs(offset + ROWS + 1)
    return _page(
        request, site, "runs", runs=runs[offset : offset + ROWS], query={}, **_paging(offset, len(runs))
    )


def _paging(offset: int, total: int) -> dict[str, Any]:
    return {
        "earlier": max(offset - ROWS, 0) if offset else None,
        "further": offset + ROWS if total > offset + ROWS else None,
    }


def _page(request: Request, site: Site, name: str, **context: Any) -> Response:
    workspace, inbox = site.workspace, Inbox(site.workspace)
    return render(
        request,
        site,
        f"watch/{name}",
        section="watch",
        sources=workspace.monitor.sources(),
        pending=inbox.counts().get("pending", 0),
        match_counts=inbox.match_counts(),
        entry_name=inbox.entry_name,
        offline=workspace.offline,
        paused=workspace.settings.read().paused,
        **context,
    )
