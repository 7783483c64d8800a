"""Turns incidents, hotspots and the changes of watched sources into subjects. Events are in `events`."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import urlencode

import numpy as np
import polars as pl
import polars_h3
import shapely
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import DAY, to_datetime
from tocsin.alerts import shapes
from tocsin.alerts.subjects import AffectedPlace, Subject, first_link
from tocsin.alerts.wording import first_few
from tocsin.language import AlertWording
from tocsin.notices import listings
from tocsin.notices.incidents import Incident
from tocsin.notices.notice import Notice
from tocsin.notices.periods import Timespan
from tocsin.notices.shapes import in_degrees
from tocsin.signals.hotspots.hotspot import MAX_GAP, Hotspot

UNDATED_LIFETIME = DAY  # how long a notice that states no time is news
LATE_PLACEMENT = 7 * DAY  # how long after that it may still be placed or corrected, and be news then

_CHANGE_LABELS = {
    "source_new": "New",
    "source_changed": "Changed",
    "source_removed": "Removed",
    "license_changed": "Licence changed",
    "match_changed": "Matched anew",
    "match_confidence_changed": "Match changed",
}

Row = dict[str, Any]


def is_old_news(incident: Incident, now: int) -> bool:
    """Tell whether an incident had run out under the first release, where an open end meant seven days."""
    span = incident.span
    is_past = max(span.start, incident.published) + timedelta(days=7) < to_datetime(now)
    return incident.changed_at is None and span.open_ended and is_past


def incident_subject(
    incident: Incident, notices: Sequence[Notice], city: BaseGeometry | None, now: int, wording: AlertWording
) -> Subject:
    """Return an incident as a subject. Only a city-wide one needs `city`, its city's outline."""
    place, periods = partial(AffectedPlace, sources=incident.sources), incident.periods
    if incident.is_city_wide:
        places = [place(label=wording.say("whole_city"), shape=city.wkb if city else b"", periods=periods)]
    else:
        places = [
            place(label=listings.name_of(own), shape=drawn.wkb, periods=periods and (own.periods or periods))
            for own, drawn in zip(incident.shapes, in_degrees(incident.shapes), strict=True)
        ]
    about = ", ".join(map(wording.category, incident.categories[:2])).capitalize()
    return Subject(
        topic="incident",
        id=incident.id,
        title=about or listings.title(incident),
        text=incident.text.strip(),
        path=f"/?{urlencode({'city': incident.city, 'incident': incident.id})}",
        url=first_link(notice.url for notice in notices),
        status=incident.status,
        detail=incident.detail or "",
        changed_by=incident.changed_by,
        city=incident.city,
        is_city_wide=incident.is_city_wide,
        categories=incident.categories,
        places=tuple(places),
        parts=tuple(notice.id for notice in notices),
        noticed_at=now,
        until=_end_of_news(incident, notices),
    )


def hotspot_subject(hotspot: Hotspot, noticed_at: int) -> Subject:
    """Return a hotspot as a subject. Its parts and end match subjects as `Hotspot.is_same_as` does."""
    place = AffectedPlace(
        shape=b"" if hotspot.area else _cells_shape(hotspot.h3_cells),
        area=hotspot.area or "",
        countries=(hotspot.country_iso,) if hotspot.country_iso else (),
        periods=(Timespan(hotspot.start, hotspot.end, open_ended=True),),
        sources=tuple(hotspot.sources),
        size=hotspot.observed,
    )
    spot = {"area": hotspot.area} if hotspot.area else {"at": f"{hotspot.lat:.2f},{hotspot.lon:.2f},6"}
    span = {name: f"{getattr(hotspot, name):%Y-%m-%dT%H:%M:%SZ}" for name in ("start", "end")}
    measure = "media attention" if hotspot.class_ == "attention" else "reports of events"
    ground = [hotspot.area] if hotspot.area else hotspot.h3_cells
    return Subject(
        topic="hotspot",
        id=hotspot.id,
        title=hotspot.summary,
        text=f"More {measure} than this place's past explains, in {', '.join(hotspot.sources)}.",
        path=f"/?{urlencode(spot | span | {'hotspot': hotspot.id}, safe=',:')}",
        kinds=tuple(hotspot.kinds),
        places=(place,),
        parts=(hotspot.id, *(f"{hotspot.class_}:{each}" for each in ground)),
        noticed_at=noticed_at,
        until=int((hotspot.end + MAX_GAP).timestamp()),
    )


def change_subjects(changes: Sequence[tuple[str, Row]], wording: AlertWording) -> Iterator[Subject]:
    """Yield a subject for each source, from pairs of its name and a change. Flapping is left out."""
    by_source: dict[str, list[Row]] = {}
    for source, change in changes:
        if not change["flapping"]:
            by_source.setdefault(source, []).append(change)
    for source, rows in by_source.items():
        id, lines = str(rows[0]["id"]), first_few(list(map(_describe_change, rows)), wording)
        about = partial(Subject, topic="change", id=id)
        if len(rows) == 1:
            link = first_link([rows[0]["source_url"] or ""])
            yield about(title=f"{source} \u2013 {lines[0]}", path=f"/watch/changes/{id}", url=link)
        else:
            yield about(title=f"{source} \u2013 {len(rows):,} changes", text="\n".join(lines), path="/watch")


def _end_of_news(incident: Incident, notices: Sequence[Notice]) -> int:
    """Return when an incident ends. An undated one lasts a day from its last change, if it came fresh."""
    if incident.periods:
        return int(incident.span.until.timestamp())
    was_fresh = any((each.created_at - each.published).total_seconds() < UNDATED_LIFETIME for each in notices)
    changed_at = incident.changed_at if was_fresh else None
    return int(max(incident.published, changed_at or incident.published).timestamp()) + UNDATED_LIFETIME


def _cells_shape(cells: list[str]) -> bytes:
    rings = pl.DataFrame({"cell": cells}).select(polars_h3.cell_to_boundary(polars_h3.str_to_int("cell")))
    hexagons = [shapes.fill_ring(np.fliplr([*ring, ring[0]])) for ring in rings.to_series().to_list()]
    return bytes(shapely.union_all(hexagons).wkb)


def _describe_change(change: Row) -> str:
    name = change["title"] or change["source_path"] or change["matched_program_id"]
    kind = change["event_type"]
    verb = _CHANGE_LABELS.get(kind) or kind.removeprefix("opensist_").replace("_", " ")
    return f"{verb.capitalize()}: {name}"
