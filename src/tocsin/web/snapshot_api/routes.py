"""The snapshot API's routes, parameters and reply types. Each reply of data has its version as ETag."""

import asyncio
import re
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from typing import Annotated, Any, Literal, TypeVar, Unpack

import msgspec
import polars as pl
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope, Send

from tocsin._core.clock import ALL_TIME, HOUR, Span, to_epoch
from tocsin.errors import InputError, NotFoundError
from tocsin.formats.text import split_commas
from tocsin.signals.record import KINDS, POINT_PRECISIONS, RESOLUTION
from tocsin.signals.selection import Filter, Filters, Selection, with_filters
from tocsin.signals.snapshots.layout import Manifest
from tocsin.signals.snapshots.queries import Page, buckets_of, events_of, summary_of
from tocsin.signals.snapshots.reader import Snapshot
from tocsin.signals.views.places import parse_cell
from tocsin.web.replies import Json

MAX_ROWS = 100_000
STALE_AFTER = HOUR

_TIME = "Epoch seconds, or an ISO 8601 date or time, which is UTC unless it has an offset."
_EPOCH = re.compile(r"\s*[-+]?[0-9]{1,20}\s*")
_METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_ROWS_AT_ONCE = 5000

T = TypeVar("T")
Responses = dict[int | str, dict[str, Any]]

router = APIRouter()


async def _span(
    start: Annotated[str, Query(description=_TIME, examples=["2025-02-03", "1738540800"])],
    end: Annotated[str, Query(description=f"Not included. {_TIME}", examples=["2025-02-04", "1738627200"])],
) -> Span:
    first, last = _parse_time("start", start), _parse_time("end", end)
    if last <= first:
        raise InputError("the end must come after the start")
    return Span(*(min(max(each, ALL_TIME.start), ALL_TIME.end) for each in (first, last)))


During = Annotated[Span, Depends(_span)]


async def _cell(
    h3_cell: Annotated[
        str, Query(description=f"One cell of resolution {RESOLUTION}.", examples=["831fb4fffffffff"])
    ] = "",
) -> int | None:
    try:
        return parse_cell(h3_cell) if h3_cell else None
    except NotFoundError as fault:
        raise InputError(f"h3_cell: {fault}; write one such as 831fb4fffffffff") from None


def _filter_parameter(name: str, filter: Filter) -> Any:
    if not filter.snapshot_name:
        return None
    return Query(alias=filter.snapshot_name, description=filter.help, ge=filter.minimum, le=filter.maximum)


@with_filters(_filter_parameter)
async def _selection(span: During, **filters: Unpack[Filters]) -> Selection:
    return Selection.parse(**filters).during(*span)


Cell = Annotated[int | None, Depends(_cell)]
Selected = Annotated[Selection, Depends(_selection)]
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(description=f"Clamped to 1-{MAX_ROWS:,}.")]


# These models only describe the replies in the OpenAPI document. Rows never pass through them.


class Error(BaseModel):
    error: str


class Health(BaseModel):
    status: Literal["ok"]
    snapshot: Manifest
    snapshot_age_s: int
    stale: bool


class TimeExtent(BaseModel):
    start_epoch_s: int
    end_epoch_s: int = Field(description="One second after the newest record.")


class Theme(BaseModel):
    theme: str
    count: int


class Meta(BaseModel):
    time_extent: TimeExtent | None
    themes: list[Theme] = Field(description="The most common first.")


class Bucket(BaseModel):
    h3_cell: str = Field(pattern="^[0-9a-f]{15}$")
    bucket_start: int = Field(description="Epoch seconds. A bucket lasts six hours.")
    event_count: int
    attention_count: int
    article_count: int
    source_count: int
    distinct_outlets: int
    attention_score: float
    unrest_score: float
    spike_score: float
    combined_score: float
    baseline: float
    spike_cold_start: bool


class Event(BaseModel):
    id: str = Field(pattern="^[0-9]+$", description="An unsigned 64-bit number.")
    lat: float
    lon: float
    kind: Annotated[str, Field(json_schema_extra={"enum": list(KINDS)})]
    precision: Annotated[str, Field(json_schema_extra={"enum": list(POINT_PRECISIONS)})]
    confidence: float
    ts_epoch_s: int
    article_count: int
    headline: str | None


class Events(BaseModel):
    total: int = Field(description="How many match, on all pages.")
    offset: int
    limit: int
    rows: list[Event]


_UNAVAILABLE: Responses = {
    503: {"model": Error, "description": "Nothing is published yet, or the snapshots cannot be read."},
    504: {"model": Error, "description": "No answer within the time limit."},
}
_DATA_RESPONSES: Responses = _UNAVAILABLE | {
    304: {"description": "The version in `If-None-Match` is still the latest."},
    "4XX": {"model": Error, "description": "400 for a bad parameter; 429 past the rate limit."},
}


@router.head("/health", include_in_schema=False)
@router.get("/health", response_model=Health, responses=_UNAVAILABLE)
async def health(request: Request) -> Response:
    """Give the latest snapshot's manifest. One over an hour old is `stale`, but the status is still 200."""
    async with asyncio.timeout(request.app.state.timeout):
        manifest = await request.app.state.queries.latest()
    age = max(0, request.app.state.clock() - manifest.published_at_epoch_s)
    return Json({"status": "ok", "snapshot": manifest, "snapshot_age_s": age, "stale": age > STALE_AFTER})


@router.head("/meta", include_in_schema=False)
@router.get("/meta", response_model=Meta, responses=_DATA_RESPONSES)
async def meta(request: Request) -> Response:
    """Give the span of time that has records, and their themes."""
    return await _versioned(request, summary_of, None, lambda found: _summary(*found))


@router.head("/buckets", include_in_schema=False)
@router.get("/buckets", response_model=list[Bucket], responses=_DATA_RESPONSES)
async def buckets(request: Request, span: During, cell: Cell) -> Response:
    """List scores by cell and then time, from the six-hour bucket that contains `start`."""
    query = partial(buckets_of, span=span, cell=cell)
    return await _versioned(request, query, span, lambda frames: _Streamed(_array(frames)))


@router.head("/events", include_in_schema=False)
@router.get("/events", response_model=Events, responses=_DATA_RESPONSES)
async def events(request: Request, selection: Selected, offset: Offset = 0, limit: Limit = 500) -> Response:
    """List the records that may be drawn as points, by time and then id, both descending."""
    page = Page(offset, min(max(limit, 1), MAX_ROWS))
    query = partial(events_of, selection=selection, page=page)
    return await _versioned(request, query, selection.span, lambda found: _paged(page, *found))


@router.head("/metrics", include_in_schema=False)
@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus(request: Request) -> Response:
    """Give this copy's request counts and durations, in Prometheus's text format."""
    return Response(request.app.state.metrics.text(), media_type=_METRICS_MEDIA_TYPE)


def _parse_time(name: str, text: str) -> int:
    try:
        return int(text) if _EPOCH.fullmatch(text) else to_epoch(text)
    except InputError:
        raise InputError(
            f"{name}: {text!r} is not a time; write 1738332000, 2025-01-31 or 2025-01-31T14:00:00Z"
        ) from None


async def _versioned(
    request: Request, query: Callable[[Snapshot], T], span: Span | None, show: Callable[[T], Response]
) -> Response:
    """Run a query on the latest version within the time limit, or reply 304 if the client has it."""
    # A proxy that compresses marks the tag as weak.
    tags = {tag.removeprefix("W/") for tag in split_commas(request.headers.getlist("if-none-match"))}
    async with asyncio.timeout(request.app.state.timeout):
        version = (await request.app.state.queries.latest()).version
        if tags & {"*", f'"{version}"'}:
            response = Response(status_code=304, headers={"Vary": "Accept-Encoding"})
        else:
            version, answer = await request.app.state.queries.run(query, version, span)
            response = show(answer)
    response.headers["ETag"] = f'"{version}"'
    return response


def _summary(extent: Span | None, themes: dict[str, int]) -> Response:
    span = extent and {"start_epoch_s": extent.start, "end_epoch_s": extent.end}
    counts = [{"theme": theme, "count": count} for theme, count in themes.items()]
    return Json({"time_extent": span, "themes": counts})


def _paged(page: Page, total: int, rows: pl.DataFrame) -> Response:
    head = msgspec.json.encode({"total": total, "offset": page.offset, "limit": page.limit})
    pieces = _array([rows], before=head[:-1] + b',"rows":', after=b"}")
    if rows.height > _ROWS_AT_ONCE:
        return _Streamed(pieces)
    return Response(b"".join(pieces), media_type=Json.media_type)


def _array(frames: Iterable[pl.DataFrame], before: bytes = b"", after: bytes = b"") -> Generator[bytes]:
    """Yield the frames' rows as one JSON array, a piece at a time."""
    yield before + b"["
    comma = ""
    for frame in frames:
        for rows in frame.iter_slices(_ROWS_AT_ONCE):
            yield f"{comma}{rows.write_json()[1:-1]}".encode()
            comma = ","
    yield b"]" + after


class _Streamed(StreamingResponse):
    """A streamed reply that frees its memory and files at once when the client goes away."""

    def __init__(self, pieces: Generator[bytes]) -> None:
        super().__init__(pieces, media_type=Json.media_type)
        self._pieces = pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._pieces):
            await super().__call__(scope, receive, send)
