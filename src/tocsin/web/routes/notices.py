"""Cities, notices and incidents."""

from collections import Counter
from itertools import chain, islice
from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter, Body, Depends, Query, Request, UploadFile
from pydantic import BaseModel, Field

from tocsin import documents
from tocsin.app.notices import Notices
from tocsin.errors import InputError
from tocsin.notices import corrections, listings
from tocsin.notices.document import MAX_TEXT
from tocsin.notices.intake import files as intake
from tocsin.notices.listings import Moment, NoticeFilter, Row
from tocsin.notices.notice import Notice
from tocsin.notices.pipeline.runner import Added
from tocsin.notices.store import GLOBE
from tocsin.signals.selection import parse_box
from tocsin.streets.geometry import as_geojson
from tocsin.web import public
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json, VisibleNotices, Words
from tocsin.web.template_filters import city_title

router = APIRouter(prefix="/api/v1", tags=["notices"])

Format = Annotated[Literal["json", "geojson"], Query(description="GeoJSON has a feature for each shape.")]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Bbox = Annotated[str | None, Query(description="west,south,east,north")]


class Pasted(BaseModel):
    text: str = Field(max_length=MAX_TEXT)
    published: str | None = Field(None, description="What relative dates count from. Default: now.")
    source: str = Field("manual", min_length=1, max_length=100)
    revises: str | None = Field(
        None, max_length=100, description="The id of a notice that it replaces, changes or adds to."
    )


async def _chosen(
    city: str | None = None,
    when: Moment = Moment.ALL,
    start: str | None = None,
    end: str | None = None,
    category: Words = None,
    source: Words = None,
) -> NoticeFilter:
    return NoticeFilter.parse(city, when, start, end, category, source)


Chosen = Annotated[NoticeFilter, Depends(_chosen)]


@router.get("/cities")
def cities(notices: VisibleNotices) -> Json:
    """`today` counts incidents. `to_review` is for the operator alone."""
    doubtful = notices.doubtful_by_city()
    today = Counter(each.city for each in notices.incidents(NoticeFilter(moment=Moment.TODAY)))
    return Json(
        [
            row | {"title": city_title(name), "today": today[name], "to_review": doubtful.get(name, 0)}
            for row in notices.profiles()
            for name in [row["name"]]
        ]
    )


@router.get("/cities/{city}/streets")
def streets(
    notices: VisibleNotices,
    city: str,
    bbox: Bbox = None,
    zoom: Annotated[float, Query(ge=0, le=24)] = 22,
    at_least: Annotated[int, Query(ge=0, le=100_000, description="Lesser streets make up this count.")] = 0,
) -> Json:
    """Its streets as GeoJSON lines. The lower the zoom, the fewer and simpler."""
    return Json(notices.cities.get(city).streets(parse_box(bbox) if bbox else None, zoom, at_least))


@router.get("/cities/{city}/outline")
def outline(notices: VisibleNotices, city: str) -> Json:
    """Its boundary or, without one, the box round its streets."""
    opened = notices.cities.get(city)
    return Json(as_geojson(opened.boundary or shapely.box(*opened.bounds)))


@router.get("/cities/{city}/landmarks")
def landmarks(notices: VisibleNotices, city: str) -> Json:
    """Its parks and squares, and a point for each district, as GeoJSON."""
    return Json(notices.cities.get(city).landmarks())


@router.get("/cities/{city}/geocode")
def geocode(notices: VisibleNotices, city: str, q: Annotated[str, Query(max_length=500)]) -> Json:
    """One GeoJSON feature, from the city's own data."""
    return Json(notices.cities.get(city).geocode(q))


@router.post("/cities/{city}/notices", dependencies=[OPERATOR_ONLY])
def paste(
    site: CurrentSite, notices: VisibleNotices, city: str, pasted: Pasted, dry_run: bool = False
) -> Json:
    """Answers at once with the built-in reading. A model, if one is set, has its turn afterwards."""
    return _added(site, *add_pasted(notices, city, pasted, dry_run=dry_run))


@router.post("/cities/{city}/notices/files", dependencies=[OPERATOR_ONLY])
def upload(site: CurrentSite, notices: VisibleNotices, city: str, files: list[UploadFile]) -> Json:
    """Reads files as `tocsin notices add` does. `errors` has a line for whatever cannot be read."""
    named = [documents.Document(file.filename or "upload", file.file.read()) for file in files]
    taken = intake.read_all(named, notices.cities.get(city))
    return _added(site, list(chain(*notices.add(city, taken.documents, defer_model=True))), taken.errors)


@router.get("/notices")
def notices(
    request: Request,
    notices: VisibleNotices,
    chosen: Chosen,
    review: Annotated[bool, Query(description="Only the unplaced and uncertain ones.")] = False,
    offset: Offset = 0,
    limit: Limit = 200,
    format: Format = "json",
) -> Json:
    """Newest first."""
    found = notices.notices(chosen, doubtful=review)
    return _listing([row_of(request, each) for each in islice(found, offset, offset + limit)], format)


@router.get("/notices/{id}")
def notice(request: Request, notices: VisibleNotices, id: str) -> Json:
    return Json(row_of(request, notices.notice(id)))


@router.patch("/notices/{id}", dependencies=[OPERATOR_ONLY])
def correct(notices: VisibleNotices, id: str, edit: dict[str, Any]) -> Json:
    """Takes `places`, `periods`, `categories`, `status`, `relevant`, `city_wide`, `revises` and `reviewed`.

    Null undoes one.
    """
    return Json(listings.notice_row(notices.correct(id, corrections.parse(edit))))


@router.post("/notices/{id}/reprocess", dependencies=[OPERATOR_ONLY])
def reprocess(notices: VisibleNotices, id: str) -> Json:
    """Reads its document again, keeping corrections, and gives that document's notices."""
    (found,) = notices.pipeline.read_again([notices.notice(id).document])
    return Json([listings.notice_row(each) for each in found])


@router.post("/notices/{id}/split", dependencies=[OPERATOR_ONLY])
def split(notices: VisibleNotices, id: str) -> Json:
    """Gives it an incident of its own, and answers with that."""
    return Json(listings.incident_row(notices.incident(notices.split(id))[0]))


@router.get("/incidents")
def incidents(
    notices: VisibleNotices,
    chosen: Chosen,
    bbox: Bbox = None,
    offset: Offset = 0,
    limit: Limit = 2000,
    format: Format = "json",
) -> Json:
    """Newest first. City-wide ones are in every box."""
    found = islice(notices.incidents(chosen, parse_box(bbox) if bbox else GLOBE), offset, offset + limit)
    return _listing([listings.incident_row(each) for each in found], format)


@router.get("/incidents/{id}")
def incident(request: Request, notices: VisibleNotices, id: str) -> Json:
    found, members = notices.incident(id)
    return Json(listings.incident_row(found) | {"notices": [row_of(request, each) for each in members]})


@router.post("/incidents/{id}/merge", dependencies=[OPERATOR_ONLY])
def merge(
    notices: VisibleNotices, id: str, others: Annotated[list[str], Body(embed=True, max_length=100)]
) -> Json:
    """Moves the other incidents' notices into this one."""
    return Json(listings.incident_row(notices.incident(notices.merge([id, *others]))[0]))


def add_pasted(
    notices: Notices, name: str, pasted: Pasted, *, dry_run: bool
) -> tuple[list[Added], list[str]]:
    """Gives what became of its notices, and a line for each row of it that cannot be read."""
    city = notices.cities.get(name)
    published = intake.parse_published(pasted.published, city) if pasted.published else None
    if not pasted.text.strip():
        raise InputError("there is no text; paste a notice")
    file = documents.Document("pasted", pasted.text.encode(errors="replace"))
    taken = intake.read(file, city, source=pasted.source, published=published)
    made = notices.add(
        name, taken.documents, revises=pasted.revises, pasted=True, dry_run=dry_run, defer_model=True
    )
    return list(chain(*made)), taken.errors


def row_of(request: Request, notice: Notice) -> Row:
    return public.fields(request, listings.notice_row(notice), public.NOTICE)


def _listing(rows: list[Row], format: str) -> Json:
    return Json(listings.as_geojson(rows) if format == "geojson" else rows)


def _added(site: CurrentSite, made: list[Added], errors: list[str]) -> Json:
    site.scheduler.clerk.wake()
    return Json({"notices": [listings.added_row(each) for each in made], "errors": errors})
