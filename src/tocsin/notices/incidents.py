"""An incident is no more than its notices taken together, so it can always be built again from them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce

import numpy as np
import shapely
from msgspec import Struct
from msgspec.structs import replace

from tocsin.notices.comparison import UTILITIES
from tocsin.notices.notice import Detail, Notice, Signals, Status
from tocsin.notices.periods import Timespan, coincide, extent, overlap, union
from tocsin.notices.reader import Category, Period
from tocsin.notices.revisions import Author
from tocsin.notices.shapes import SAME_PLACE, Shape, in_degrees, in_metres
from tocsin.streets.geometry import Plane

_DETAILS: tuple[Detail, ...] = ("partly_cancelled", "rescheduled")


class Incident(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    city: str
    status: Status
    text: str
    categories: tuple[Category, ...]
    periods: tuple[Timespan, ...]
    shapes: tuple[Shape, ...]
    is_city_wide: bool
    sources: tuple[str, ...]
    notice_count: int = 1
    confidence: float = 1  # of its weakest link
    embedding: bytes = b""
    trust: float  # in its best source
    published: datetime  # its newest notice
    detail: Detail | None = None  # where it says more than `status`
    changed_by: Author = "publisher"  # who made the latest change
    changed_at: datetime | None = None  # None if it was stored in format 1 and has not changed since
    postponed_from: Timespan | None = None  # the time for which it was planned, if it is postponed

    @property
    def status_detail(self) -> Detail:
        return self.detail or self.status

    @property
    def span(self) -> Timespan:
        return extent(self.periods) if self.periods else Timespan(self.published, self.published)


def build_incident(id: str, notices: Sequence[Notice]) -> Incident:
    """It is what still stands of its notices. Only when nothing does is it cancelled or withdrawn."""
    own = [notice for notice in notices if not notice.revises] or notices  # the others are in their updates
    issued = sorted([notice for notice in own if notice.status != "withdrawn"] or own, key=_order)
    standing = _standing(issued)
    status = "active" if standing else issued[-1].status
    first, *rest = standing or (issued[-1:] if status in ("postponed", "reopened") else issued)
    details = {notice.status_detail for notice in standing}
    if (
        any(notice.status == "cancelled" for notice in issued)
        and standing
        and _order(first) < _order(issued[-1])
    ):
        details.add("partly_cancelled")
    latest = max(notices, key=_changed_at)
    incident = Incident(
        id=id,
        city=first.city,
        status=status,
        detail=next((each for each in _DETAILS if each in details), None),
        changed_by=latest.changed_by,
        changed_at=_changed_at(latest),
        text=_text(first),
        categories=first.categories,
        periods=first.periods,
        shapes=first.shapes,
        is_city_wide=first.is_city_wide,
        sources=(first.source,),
        confidence=first.link.confidence if first.link else 1,
        embedding=first.embedding,
        trust=first.trust,
        published=first.published,
        postponed_from=first.postponed_from,
    )
    whole = reduce(joined, rest, incident)
    return replace(
        whole, notice_count=len(notices), changed_by=latest.changed_by, changed_at=incident.changed_at
    )


def emptied(incident: Incident, last: Notice) -> Incident:
    """What is kept when its last notice leaves, so that links to it still answer. The words are not kept."""
    return replace(
        incident,
        status="withdrawn",
        detail=None,
        text="",
        notice_count=0,
        changed_by=last.changed_by,
        changed_at=last.finalized_at,
    )


def joined(incident: Incident, notice: Notice) -> Incident:
    """Leaves the status as it is: what a cancellation does, only `of` can tell."""
    is_trusted = notice.trust >= incident.trust or not incident.embedding
    return replace(
        incident,
        categories=tuple(dict.fromkeys(incident.categories + notice.categories)),
        periods=union(incident.periods + notice.periods),
        shapes=_best_shapes(incident.shapes, notice.shapes),
        is_city_wide=incident.is_city_wide or notice.is_city_wide,
        sources=tuple(dict.fromkeys((*incident.sources, notice.source))),
        notice_count=incident.notice_count + 1,
        confidence=min(incident.confidence, notice.link.confidence if notice.link else 1),
        embedding=(notice.embedding if is_trusted else b"") or incident.embedding,
        trust=max(incident.trust, notice.trust),
        published=max(incident.published, notice.published),
        changed_by=notice.changed_by,
        changed_at=_changed_at(notice),
    )


def _text(notice: Notice) -> str:
    return notice.summary + notice.text.removeprefix(notice.part.text) if notice.summary else notice.text


def _changed_at(notice: Notice) -> datetime:
    return notice.revisions[-1].at if notice.revisions else notice.created_at


def _order(notice: Notice) -> tuple[datetime, datetime]:
    """An edited page keeps its date, so an edit that calls something off counts from its own time."""
    is_edited = notice.revisions and (notice.status != "active" or _ended(notice))
    return max(notice.published, _changed_at(notice)) if is_edited else notice.published, notice.created_at


def _standing(oldest_first: Sequence[Notice]) -> list[Notice]:
    standing: list[Notice] = []
    for notice in oldest_first:
        if (ended := _ended(notice)) or notice.status in ("cancelled", "postponed", "reopened"):
            standing = [left for each in standing if (left := _left_of(each, notice, ended))]
        if notice.status == "active":
            standing.append(notice)
    return standing


def _ended(notice: Notice) -> Sequence[Period | Timespan]:
    """The times that a notice calls off or has moved away from."""
    if notice.status in ("cancelled", "reopened"):
        return notice.periods
    moves = (change for each in notice.revisions for change in each.changes if change.kind == "moved")
    left = [
        c.before for c in moves if isinstance(c.before, Timespan) and not coincide([c.before], notice.periods)
    ]
    return [*notice.current.replaced_periods, *notice.current.cancelled_periods, *left]


def _left_of(notice: Notice, later: Notice, ended: Sequence[Period | Timespan]) -> Notice | None:
    """What a later notice leaves of an earlier one. It spares the next street and the next day."""

    def spared(periods: tuple[Timespan, ...]) -> tuple[Timespan, ...]:
        return tuple(each for each in periods if ended and not coincide([each], ended))

    if not (notice.shapes and later.shapes):
        return replace(notice, periods=left) if (left := spared(notice.periods)) else None
    plane = _plane_at(notice.shapes)
    ground = shapely.GeometryCollection(list(in_metres(later.shapes, plane)))
    shapes = []
    for shape, flat in zip(notice.shapes, in_metres(notice.shapes, plane), strict=True):
        if not _covers(ground, flat):
            shapes.append(shape)
        elif left := spared(shape.periods):
            shapes.append(replace(shape, periods=left))
    periods = tuple(sorted({period for shape in shapes for period in shape.periods}))
    return replace(notice, shapes=tuple(shapes), periods=periods) if shapes else None


def _best_shapes(held: tuple[Shape, ...], offered: tuple[Shape, ...]) -> tuple[Shape, ...]:
    """Where two notices draw the same spot, only a strictly better shape replaces the first.

    A place that only the later one names is added, so that no affected street drops off the map.
    """
    if not (held and offered):
        return held or offered
    plane = _plane_at(held)
    old, new = in_metres(held, plane), in_metres(offered, plane)
    kept, added = dict(enumerate(held)), dict(enumerate(offered))
    for n, o in shapely.STRtree(old).query(new, "dwithin", SAME_PLACE).T.tolist():
        if n not in added or o not in kept:
            continue
        first, later = kept[o], added[n]
        periods = union(first.periods + later.periods)
        if later.quality > first.quality and (first.quality < 2 or _covers(new[n], old[o])):
            added[n] = replace(later, periods=periods)
            del kept[o]
        elif (later.quality < 2 <= first.quality) or _covers(old[o], new[n]):
            kept[o] = replace(first, periods=periods)
            del added[n]
    return (*kept.values(), *added.values())


def _plane_at(shapes: Sequence[Shape]) -> Plane:
    return Plane(tuple(shapely.total_bounds(in_degrees(shapes[:1]))))


def _covers(wide: shapely.Geometry, narrow: shapely.Geometry) -> bool:
    return bool(shapely.covers(shapely.buffer(wide, SAME_PLACE), narrow))


# JOINED: Whether a notice describes a known incident. Pure: it is given the candidates.


REACH = 500  # metres
SURE = 0.70
WORTH_ASKING = 0.55
LENDS_SHAPES = 0.75


@dataclass(frozen=True)
class Match:
    incident: Incident
    signals: Signals
    metres: float

    @property
    def is_sure(self) -> bool:
        """With no category in common, only a model may say that they are one."""
        return self.signals.score >= SURE and self.signals.category > 0


def best_match(notice: Notice, candidates: Iterable[Incident], plane: Plane) -> Match | None:
    matches = (_compare(notice, incident, plane) for incident in candidates)
    return max(filter(None, matches), key=lambda match: match.signals.score, default=None)


def _compare(notice: Notice, incident: Incident, plane: Plane) -> Match | None:
    mine, theirs = (UTILITIES.intersection(each.categories) for each in (notice, incident))
    at_best = Signals(
        location=1,
        time=overlap(notice.span, incident.span),
        category=_jaccard(notice.categories, incident.categories),
        text=_likeness(notice, incident.text, incident.embedding),
    )
    if (mine and theirs and not mine & theirs) or at_best.score < WORTH_ASKING:
        return None
    metres = 0 if notice.is_city_wide else distance(notice.shapes, incident.shapes, plane)
    signals = replace(at_best, location=1 - metres / REACH)
    return Match(incident, signals, metres) if metres <= REACH and signals.score >= WORTH_ASKING else None


def lender(notice: Notice, naming_the_same_places: Iterable[Notice]) -> Notice | None:
    """An earlier notice so alike that its shapes can be taken without geocoding."""

    def score(other: Notice) -> float:
        time, category = overlap(notice.span, other.span), _jaccard(notice.categories, other.categories)
        return 0.45 * time + 0.20 * category + 0.35 * _likeness(notice, other.part.text, other.embedding)

    return next((other for other in naming_the_same_places if score(other) >= LENDS_SHAPES), None)


def distance(shapes: Sequence[Shape], others: Sequence[Shape], plane: Plane) -> float:
    """To the nearest of the others; endless if all of one notice's are out of reach, lest incidents creep."""
    if not (shapes and others):
        return math.inf
    gaps = shapely.distance(shapely.geometrycollections(in_metres(shapes, plane)), in_metres(others, plane))
    by_notice: dict[str, float] = {}
    for shape, gap in zip(others, gaps.tolist(), strict=True):
        by_notice[shape.notice_id] = min(gap, by_notice.get(shape.notice_id, math.inf))
    return min(by_notice.values()) if max(by_notice.values()) <= REACH else math.inf


def _jaccard(one: Sequence[str], other: Sequence[str]) -> float:
    return len({*one} & {*other}) / len({*one, *other}) if one or other else 1


def _likeness(notice: Notice, text: str, embedding: bytes) -> float:
    """The cosine of their embeddings or, without two of one length, of their sets of word stems."""
    if embedding and len(embedding) == len(notice.embedding):
        one, other = (np.frombuffer(vector, np.float32) for vector in (notice.embedding, embedding))
        return float(np.clip(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1), 0, 1))
    mine, theirs = _stems(notice.summary or notice.part.text), _stems(text)
    return len(mine & theirs) / math.sqrt(len(mine) * len(theirs) or 1)


def _stems(text: str) -> set[str]:
    return set(re.findall(r"(\w{1,5})\w*", text.casefold()))
