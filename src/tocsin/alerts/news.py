"""Whether a subject is news to a zone, given what the zone knows. No store, no network."""

from collections.abc import Iterator, Sequence
from datetime import time, timedelta
from typing import Literal, cast, get_args

import shapely
from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.clock import MINUTE, to_datetime
from tocsin.alerts.subjects import Place, Subject
from tocsin.notices import revisions
from tocsin.notices.periods import Timespan, extent, union
from tocsin.signals.warnings import stage

SAME_TIME = 15 * MINUTE  # publishers round differently
SAME_GROUND = 0.0007  # degrees: some 70 metres
GROWTH, MORE_REPORTS = 2, 5  # a hotspot must do both
MORE_SEVERE = 0.15

Reason = Literal[
    "new",
    "extended",
    "shortened",
    "moved",
    "grown",
    "reduced",
    "cancelled",
    "partly_cancelled",
    "postponed",
    "reopened",
    "withdrawn",
    "reinstated",
    "broken",
    "recovered",
]
Change = tuple[Reason, str]

_LEFT = "It no longer concerns this place."


class News(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one zone is told."""

    zone: str = ""
    zone_name: str = ""
    reason: Reason
    changes: tuple[str, ...] = ()
    places: tuple[int, ...] = ()  # positions in the subject
    before: Subject | None = None  # so that news which has waited can be worked out afresh
    former: Subject | None = (
        None  # as the zone knew it, if it is called off there and has no place left there
    )


def view(subject: Subject, touching: Sequence[int]) -> Subject:
    """Give the subject as a zone sees and remembers it, with only the places that touch the zone."""
    if not touching:
        status = "elsewhere" if subject.status == "active" else subject.status
        return replace(subject, status=status, places=(), text="")
    return replace(subject.at(touching).bare(shapes=True), text="")


def combined(views: Sequence[Subject]) -> Subject | None:
    """Join a zone's views of several subjects that are now one."""
    standing = [each for each in views if each.status == "active"] or views
    if len(standing) < 2:
        return standing[0] if standing else None
    places = tuple(place for each in standing for place in each.places)
    if standing[0].topic == "event":
        places = tuple(replace(p, title=p.title or each.title) for each in standing for p in each.places)
    return replace(standing[0], places=places, until=max(each.until for each in standing))


def decide(before: Subject | None, after: Subject, now: int, *, is_regrouped: bool = False) -> list[Change]:
    """Give the changes that a zone should hear of. After a merge or a split, only additions count."""
    is_on = after.status == "active" and after.until > now
    if before is None:
        return [("new", "")] if is_on else []
    if after.topic == "event":
        return list(_of_event(before, after, now))
    if after.topic != "incident":
        return list(_of_hotspot(before, after)) if is_on else []
    if not (is_on or before.status == "postponed" or (before.status == "active" and before.until > now)):
        return []
    if after.status == "elsewhere":
        if after.detail == "partly_cancelled":
            return [("cancelled", "It is cancelled here, and goes on elsewhere.")]
        return [] if is_regrouped else [("moved", _LEFT)]
    if before.status == "elsewhere":
        return [("new", "")]
    changes = list(_of_time_and_status(before, after, now))
    if is_regrouped and is_on and before.status == "active" and after.detail == before.detail:
        changes = [change for change in changes if change[0] == "extended"]
        return (
            [*changes, ("grown", also(added))] if (added := beyond(before.places, after.places)) else changes
        )
    changes += _of_ground(before, after)
    if is_on and before.status == "active":
        if after.detail == "partly_cancelled" and (lost := _called_off(before, after, now)):
            return [("partly_cancelled", f"Cancelled: {'; '.join(lost)}. The rest goes ahead.")]
        return changes or list(_of_each_place(before, after, now))
    return changes


def remembered(before: Subject, after: Subject) -> Subject:
    """Give what a zone knows of an event that has changed without being news.

    It learns of further records and of later ends, but keeps the severities that it was told, so that small
    rises add up.
    """
    if not after.places:
        return before
    told = _told_severities(before, before.places)
    places = (replace(each, size=told.get(each.sources, each.size)) for each in after.places)
    ratings = dict(after.ratings) | dict(before.ratings)
    return replace(after, places=tuple(places), ratings=tuple(ratings.items()))


def timetable(periods: Sequence[Timespan], limit: int, *, is_utc: bool = False) -> str:
    """Word the first few periods."""
    more = [f"and {len(periods) - limit:,} more"] if len(periods) > limit else []
    return "; ".join([*(_said(each, is_utc) for each in periods[:limit]), *more])


def beyond(known: Sequence[Place], places: Sequence[Place]) -> list[str]:
    """The names of those places that are not among the known ones, however each is spelt or drawn."""
    labels = {place.label for place in known if not place.shape}
    strange = [place for place in places if place.label not in labels and place not in known]
    if drawn := [place.shape for place in known if place.shape] if strange else []:
        ground = shapely.GeometryCollection(list(shapely.from_wkb(drawn))).buffer(SAME_GROUND)
        strange = [each for each in strange if not ground.covers(shapely.from_wkb(each.shape or None))]
    return list(dict.fromkeys(place.label or "a place on the map" for place in strange))


def also(labels: Sequence[str]) -> str:
    return f"Now also: {'; '.join(labels)}."


def _of_hotspot(before: Subject, after: Subject) -> Iterator[Change]:
    was, size = before.size, after.size
    if size >= max(GROWTH * was, was + MORE_REPORTS):
        yield "grown", f"Now {size:,.0f} reports, up from {was:,.0f}."


def _of_event(before: Subject, after: Subject, now: int) -> Iterator[Change]:
    """Give an event's changes. `after` still holds the warnings that ran out, but not the cancelled ones."""
    known = [each for each in before.places if not each.has_lapsed(now)]
    current = [each for each in after.places if not each.has_lapsed(now)]
    if after.status == "withdrawn":
        if known and before.status == "active" and before.until > now:
            yield "withdrawn", "Its source has retracted it."
    elif after.until <= now and not known:
        return
    elif current and before.status == "withdrawn":
        yield "reinstated", "Its source reports it again."
    elif current and not known:
        yield "new", ""
    elif changes := list(_of_warnings(before, known, after, current)):
        yield from changes
    elif after.until > now:
        # Each source has its own scale, so a second one that rates it higher is no rise.
        told = _told_severities(before, known)
        rises = [(size, told.get(sources, size)) for sources, size in _severities(current).items()]
        for size, was in sorted(rises, reverse=True):
            if round(size - was, 2) >= MORE_SEVERE:
                yield "grown", f"Its severity is now {size:.2f}, up from {was:.2f}."
                return


def _of_warnings(
    before: Subject, known: list[Place], after: Subject, current: list[Place]
) -> Iterator[Change]:
    """Tell of a graver warning, else of a cancelled one, else of an extended one.

    `known` has the places that the zone takes to be in force, and `current` those that are.
    """
    # A place that was stored without its warning's name has it at the end of the title.
    told = {each.warning or (each.title or before.title).rpartition(": ")[2] for each in known}
    highest = max((each.gravity for each in current), default=None)
    gravest = [each for each in current if each.warning and each.gravity == highest]
    untold = sorted({each.warning for each in gravest} - told)
    if untold and stage(untold[0]) >= max(map(stage, told)):
        yield "grown", f"Now in force: {', '.join(untold)}."
        return

    standing = {each.warning for each in current if each.warning}
    known_records = {each.record for each in known}
    lapsed = {each.warning for each in after.places if each.record in known_records}
    cancelled = {each.warning for each in known if each.warning and each.record in after.parts}
    cancelled -= standing | lapsed
    # The end of a watch is no news beside a warning that stands.
    if cancelled and max(map(stage, cancelled)) >= max(map(stage, standing), default=0):
        sentence = f"No longer in force here: {', '.join(sorted(cancelled))}."
        if standing:
            yield "reduced", f"{sentence} Still in force: {', '.join(sorted(standing))}."
        else:
            yield "reduced" if current else "cancelled", sentence
    elif last := max(gravest, key=lambda each: each.until, default=None):
        ends = [each.until for each in known if each.warning == last.warning]
        if last.is_extended and ends and last.until > max(ends) + SAME_TIME:
            end = to_datetime(last.until)
            yield "extended", f"The {last.warning} now lasts until {_said(Timespan(end, end), is_utc=True)}."


def _told_severities(before: Subject, known: Sequence[Place]) -> dict[tuple[str, ...], float]:
    return {(source,): size for source, size in before.ratings} | _severities(known)


def _severities(places: Sequence[Place]) -> dict[tuple[str, ...], float]:
    """Give each source's highest severity."""
    return {each.sources: each.size for each in sorted(places, key=lambda each: each.size)}


def _called_off(before: Subject, after: Subject, now: int) -> list[str]:
    """Name the places and the periods to come that are gone, unless something has taken their place."""
    if beyond(before.places, after.places) or any(not _meets(each, before.periods) for each in after.periods):
        return []
    left, lost = _periods_by_label(after), []
    for label, periods in _periods_by_label(before).items():
        if gone := [
            each
            for each in periods
            if each.until > to_datetime(now) and not _meets(each, left.get(label, ()))
        ]:
            lost.append(f"{label or 'a place on the map'}, {timetable(gone, 3)}")
    return lost


def _of_each_place(before: Subject, after: Subject, now: int) -> Iterator[Change]:
    """Two streets may exchange their days while the incident's own periods stay the same."""
    old = _periods_by_label(before)
    for label, periods in _periods_by_label(after).items():
        if label and periods and old.get(label):
            was, is_now = extent(old[label]), extent(periods)
            if _steadied(was, is_now, now) != was and max(was.until, is_now.until) > to_datetime(now):
                yield "moved", f"{label} is now {timetable(periods, 3)}."


def _periods_by_label(subject: Subject) -> dict[str, tuple[Timespan, ...]]:
    periods: dict[str, tuple[Timespan, ...]] = {}
    for place in subject.places:
        periods[place.label] = union((*periods.get(place.label, ()), *place.periods))
    return periods


def _meets(period: Timespan, others: Sequence[Timespan]) -> bool:
    return any(period == each or (period.start < each.until and each.start < period.until) for each in others)


def _of_ground(before: Subject, after: Subject) -> Iterator[Change]:
    if not before.status == after.status == "active":
        return
    added, removed = beyond(before.places, after.places), beyond(after.places, before.places)
    if added and removed:
        yield "moved", f"Now at {'; '.join(added)}, not {'; '.join(removed)}."
    elif added:
        yield "grown", also(added)
    elif removed and not (after.is_city_wide and not before.is_city_wide):
        yield "reduced", f"No longer: {'; '.join(removed)}."


def _of_time_and_status(before: Subject, after: Subject, now: int) -> Iterator[Change]:
    old, new = (extent(each.periods) if each.periods else None for each in (before, after))
    if old and new:
        new = _steadied(old, new, now)
    if after.status == "withdrawn" and not after.changed_by:
        yield "withdrawn", "It is no longer listed."
        return
    was, is_now = (
        revisions.Facts("", each.status, span, {}, ()) for each, span in ((before, old), (after, new))
    )
    changes = [
        (cast(Reason, each.kind), each.text)
        for each in revisions.changes(was, is_now, after.changed_by or "publisher")
        if each.kind in get_args(Reason)
    ]
    is_another_day = new and (not old or new.start.date() != old.start.date())
    if after.status == "active" and is_another_day and before.status == "postponed":
        changes = [("moved", f"Moved to {timetable(after.periods, 3)}.")]
    elif after.status == "active" and is_another_day and after.detail == "rescheduled" and old:
        changes = [("moved", f"Moved to {timetable(after.periods, 3)}, from {timetable(before.periods, 3)}.")]
    yield from changes
    if after.status != "active":
        if changes and after.status != "withdrawn" and after.changed_by == "operator":
            yield changes[0][0], "The operator made this change."
        return
    if old and new and not changes and not _are_alike(before.periods, after.periods, now):
        yield "moved", "Its days or hours have changed."


def _steadied(old: Timespan, new: Timespan, now: int) -> Timespan:
    """Give the new span, with the old start and end where they differ too little to tell."""
    has_begun = max(old.start, new.start).timestamp() <= now
    start = old.start if has_begun or abs(new.start - old.start).total_seconds() <= SAME_TIME else new.start
    is_same_end = old.open_ended == new.open_ended and (
        old.open_ended or abs(new.until - old.until).total_seconds() <= SAME_TIME
    )
    return replace(old if is_same_end else new, start=start)


def _are_alike(these: Sequence[Timespan], those: Sequence[Timespan], now: int) -> bool:
    olds, news = ([each for each in side if each.until.timestamp() > now] for side in (these, those))
    if len(these) == len(those) == 1:
        return True
    return len(olds) == len(news) and all(
        _steadied(old, new, now) == old for old, new in zip(olds, news, strict=True)
    )


def _said(when: Timespan, is_utc: bool) -> str:
    """Put a period into words. Midnight at the end belongs to the day before it."""
    start, end, zone = when.start, when.end, " UTC" * is_utc
    opening = f"{start:%a} {start.day} {start:%b %H:%M}"
    if end is None or when.open_ended:
        ending = "with no stated end" if is_utc or when.stale_at else "until further notice"
        return f"from {opening}{zone}, {ending}"
    if end == start:
        return opening + zone
    ends_the_day = end.time() == time()
    last = end - timedelta(days=ends_the_day)
    day = "" if last.date() == start.date() else f"{last:%a} {last.day} {last:%b} "
    return f"{opening} to {day}{'24:00' if ends_the_day else f'{last:%H:%M}'}{zone}"
