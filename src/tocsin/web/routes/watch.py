"""The monitor's JSON routes, for the operator only."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
from fastapi import APIRouter, Body, Depends, Query
from starlette.convertors import IntegerConvertor, register_url_convertor

from tocsin.app.watch import ChangeDiff, Monitor
from tocsin.errors import InputError, NotFoundError
from tocsin.watch.catalog.records import Status
from tocsin.watch.changes import STATUS_AFTER, ChangeStatus
from tocsin.watch.fetcher import SourcePreview
from tocsin.watch.source import WatchedSource
from tocsin.web.dependencies import OPERATOR_ONLY, CurrentSite
from tocsin.web.replies import Json

router = APIRouter(prefix="/admin", tags=["monitor"], dependencies=[OPERATOR_ONLY])


class _RowId(IntegerConvertor):
    regex = "[0-9]{1,18}"  # `int` raises on thousands of digits


register_url_convertor("rowid", _RowId())


def _monitor(site: CurrentSite) -> Monitor:
    return site.workspace.monitor


def _not_in_demo(site: CurrentSite) -> None:
    if site.is_demo:
        raise InputError("The demo fetches nothing. To watch your own sources, use `tocsin serve`.")


CurrentMonitor = Annotated[Monitor, Depends(_monitor)]
NOT_IN_DEMO = Depends(_not_in_demo)
HeldIds = Annotated[list[int] | None, Query(description="Default: all that wait for an answer.")]
JsonRows = Json[list[dict[str, Any]]]
JsonOk = Json[dict[str, bool]]

_OK = {"ok": True}


class MonitorRun(TypedDict):
    """The counters of a run. `error` has a line for each part that failed."""

    runId: str
    sourcesScanned: int
    documentsSeen: int
    eventsCreated: int
    error: NotRequired[str]


@router.post("/monitor/run", dependencies=[NOT_IN_DEMO])
def run(monitor: CurrentMonitor, source: str | None = None) -> Json[MonitorRun]:
    """Run every source, or one, and wait for the end. If any part failed, the status is 500."""
    reply = msgspec.to_builtins(monitor.run([source] if source else []))
    if errors := reply.pop("errors"):
        reply["error"] = "\n".join(errors)
    return Json(reply, 500 if errors else 200)


@router.get("/monitor/runs")
def runs(monitor: CurrentMonitor, limit: str = "") -> JsonRows:
    """List the runs, newest first."""
    return Json(monitor.runs(_limit(limit, 20, 100)))


@router.get("/monitor/events")
def events(
    monitor: CurrentMonitor,
    status: Literal["", ChangeStatus] = "pending",
    limit: str = "",
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")] = 0,
) -> JsonRows:
    """List the changes of one status, oldest first."""
    return Json(monitor.changes(status or "pending", _limit(limit, 100, 500), after))


@router.get("/monitor/events/{id:rowid}/diff")
def diff(monitor: CurrentMonitor, id: int) -> Json[ChangeDiff]:
    """Return the text before and after a change, and their unified diff."""
    return Json(monitor.diff(id))


@router.post("/monitor/events/{id:rowid}/{action}")
def handle(monitor: CurrentMonitor, id: int, action: str) -> JsonOk:
    """Set a change's status. `action` is acknowledge, ignore or consume."""
    try:
        monitor.mark([id], STATUS_AFTER[action])
    except (KeyError, NotFoundError):
        unknown()
    return Json(_OK)


@router.get("/monitor/documents")
def documents(
    monitor: CurrentMonitor, status: Status | None = None, source: str | None = None, limit: str = ""
) -> JsonRows:
    """List the documents with their matches."""
    return Json(monitor.documents(status, source, _limit(limit, 500, 10_000)))


@router.get("/monitor/sources")
def sources(monitor: CurrentMonitor) -> JsonRows:
    """List the sources, each with its definition and its state."""
    return Json(monitor.sources())


@router.post("/monitor/sources", status_code=201, dependencies=[NOT_IN_DEMO])
def add_source(
    monitor: CurrentMonitor, fields: dict[str, Any], replace: bool = False
) -> Json[list[WatchedSource]]:
    """Add a source from its fields, or those of a `preset`, and return what was added."""
    return Json(monitor.add(fields, replacing=replace), 201)


@router.post("/monitor/preview", dependencies=[NOT_IN_DEMO])
def preview(monitor: CurrentMonitor, fields: dict[str, Any]) -> Json[SourcePreview]:
    """Return what a source with these fields would read. Nothing is stored."""
    return Json(monitor.preview(fields))


@router.patch("/monitor/sources/{name}")
def change_source(
    monitor: CurrentMonitor,
    name: str,
    enabled: Annotated[bool | None, Body()] = None,
    new_name: Annotated[str | None, Body(alias="name")] = None,
) -> JsonOk:
    """Turn a source on or off, rename it, or both."""
    if enabled is None and new_name is None:
        raise InputError("there is nothing to change; send `enabled` or `name`")
    if new_name is not None:
        name = monitor.rename(name, new_name)
    if enabled is not None:
        monitor.switch(name, enabled)
    return Json(_OK)


@router.delete("/monitor/sources/{name}")
def remove_source(
    monitor: CurrentMonitor, name: str, notices: Literal["keep", "withdraw"] = "keep"
) -> JsonOk:
    """Stop watching a source. `notices` says what becomes of its current notices."""
    monitor.remove(name, withdraw_notices=notices == "withdraw")
    return Json(_OK)


@router.get("/monitor/held")
def held(monitor: CurrentMonitor, source: str | None = None) -> JsonRows:
    """List the documents that vanished or were replaced, and are kept until the operator confirms it."""
    return Json(monitor.held(source))


@router.post("/monitor/sources/{name}/confirm")
def confirm(monitor: CurrentMonitor, name: str, document: HeldIds = None) -> Json[dict[str, Any]]:
    """Accept a source's held removals and replacements as the publisher's own."""
    return Json(_OK | {"documents": monitor.confirm(name, document or ())})


@router.post("/monitor/sources/{name}/dismiss")
def dismiss(monitor: CurrentMonitor, name: str, document: HeldIds = None) -> Json[dict[str, Any]]:
    """Keep a source's held documents as they are, and ask no more about them."""
    return Json(_OK | {"documents": monitor.dismiss(name, document or ())})


@router.api_route(
    "/{_:path}", methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"], include_in_schema=False
)
def unknown() -> None:
    raise NotFoundError("Not found")


def _limit(given: str, default: int, most: int) -> int:
    """Read a limit leniently: anything but a number from 1 up gives the default."""
    try:
        return int(min(number, most)) if (number := float(given)) >= 1 else default
    except ValueError:
        return default
