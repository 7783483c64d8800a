"""The monitor's routes, which are the operator's alone."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Body, Depends, Query
from starlette.convertors import IntegerConvertor, register_url_convertor

from tocsin.app.watch import Monitor
from tocsin.errors import InputError, NotFoundError
from tocsin.watch import diffs
from tocsin.watch.catalog.records import Status
from tocsin.watch.store.log import HANDLINGS, Handled
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json

router = APIRouter(prefix="/admin", tags=["monitor"], dependencies=[OPERATOR_ONLY])


class _RowId(IntegerConvertor):
    regex = "[0-9]{1,18}"  # `int` raises on thousands of digits


register_url_convertor("rowid", _RowId())


def _monitor(site: CurrentSite) -> Monitor:
    return site.workspace.monitor


ThisMonitor = Annotated[Monitor, Depends(_monitor)]


def _not_in_demo(site: CurrentSite) -> None:
    if site.is_demo:
        raise InputError("The demo fetches nothing. To watch your own sources, use `tocsin serve`.")


NOT_IN_DEMO = Depends(_not_in_demo)

HeldIds = Annotated[list[int] | None, Query(description="Default: all that wait for an answer.")]

_OK = {"ok": True}


@router.post("/monitor/run", dependencies=[NOT_IN_DEMO])
def run(monitor: ThisMonitor, source: str | None = None) -> Json:
    """Waits for a run of every source, or of one. If any part failed, the status is 500."""
    counters = msgspec.to_builtins(monitor.run([source] if source else []))
    errors = counters.pop("errors")
    return Json(counters | {"error": "\n".join(errors)}, 500) if errors else Json(counters)


@router.get("/monitor/runs")
def runs(monitor: ThisMonitor, limit: str = "") -> Json:
    """Newest first."""
    return Json(monitor.runs(_limit(limit, 20, 100)))


@router.get("/monitor/events")
def events(
    monitor: ThisMonitor,
    status: Literal["", "pending", Handled] = "pending",
    limit: str = "",
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")] = 0,
) -> Json:
    """The changes of one status, oldest first."""
    return Json(monitor.changes(status or "pending", _limit(limit, 100, 500), after))


@router.get("/monitor/events/{id:rowid}/diff")
def diff(monitor: ThisMonitor, id: int) -> Json:
    before, after = monitor.sides(id)
    return Json({"before": before, "after": after, "diff": "\n".join(diffs.unified(before, after))})


@router.post("/monitor/events/{id:rowid}/{action}")
def handle(monitor: ThisMonitor, id: int, action: str) -> Json:
    """`action` is acknowledge, ignore or consume."""
    try:
        monitor.mark([id], HANDLINGS[action])
    except (KeyError, NotFoundError):
        unknown()
    return Json(_OK)


@router.get("/monitor/documents")
def documents(
    monitor: ThisMonitor, status: Status | None = None, source: str | None = None, limit: str = ""
) -> Json:
    return Json(monitor.documents(status, source, _limit(limit, 500, 10_000)))


@router.get("/monitor/sources")
def sources(monitor: ThisMonitor) -> Json:
    return Json(monitor.sources())


@router.post("/monitor/sources", status_code=201, dependencies=[NOT_IN_DEMO])
def add_source(monitor: ThisMonitor, fields: dict[str, Any], replace: bool = False) -> Json:
    """Takes a source's fields, or `preset`. Gives the sources that were added."""
    return Json(monitor.add(fields, replacing=replace), 201)


@router.post("/monitor/preview", dependencies=[NOT_IN_DEMO])
def preview(monitor: ThisMonitor, fields: dict[str, Any]) -> Json:
    """What a source with these fields would read. Nothing is stored."""
    return Json(monitor.preview(fields))


@router.patch("/monitor/sources/{name}")
def change_source(
    monitor: ThisMonitor,
    name: str,
    enabled: Annotated[bool | None, Body()] = None,
    new_name: Annotated[str | None, Body(alias="name")] = None,
) -> Json:
    """Turns a source on or off, renames it, or both."""
    if enabled is None and new_name is None:
        raise InputError("there is nothing to change; send `enabled` or `name`")
    if new_name is not None:
        name = monitor.rename(name, new_name)
    if enabled is not None:
        monitor.switch(name, enabled)
    return Json(_OK)


@router.delete("/monitor/sources/{name}")
def remove_source(monitor: ThisMonitor, name: str, notices: Literal["keep", "withdraw"] = "keep") -> Json:
    """`notices` says what becomes of its current notices."""
    monitor.remove(name, withdraw_notices=notices == "withdraw")
    return Json(_OK)


@router.get("/monitor/held")
def held(monitor: ThisMonitor, source: str | None = None) -> Json:
    """The documents that vanished or were replaced, and are kept until the operator confirms it."""
    return Json(monitor.held(source))


@router.post("/monitor/sources/{name}/confirm")
def confirm(monitor: ThisMonitor, name: str, document: HeldIds = None) -> Json:
    """Accepts the held removals and replacements as the publisher's own."""
    return Json(_OK | {"documents": monitor.confirm(name, document or ())})


@router.post("/monitor/sources/{name}/dismiss")
def dismiss(monitor: ThisMonitor, name: str, document: HeldIds = None) -> Json:
    """Keeps the held documents as they are, and asks no more about them."""
    return Json(_OK | {"documents": monitor.dismiss(name, document or ())})


@router.api_route(
    "/{_:path}", methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"], include_in_schema=False
)
def unknown() -> None:
    raise NotFoundError("Not found")


def _limit(given: str, default: int, most: int) -> int:
    try:
        return int(min(number, most)) if (number := float(given)) >= 1 else default
    except ValueError:
        return default
