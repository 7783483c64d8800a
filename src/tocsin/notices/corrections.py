"""The operator's corrections to a notice: parsing them, checking them and applying them."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace
from rapidfuzz import fuzz, utils

from tocsin.errors import InputError
from tocsin.notices.notice import CORRECTION, Correction, Notice, Status
from tocsin.notices.periods import coincide, local
from tocsin.notices.reader import MAX_CATEGORIES, Category, Extraction, Period, Site, ordered
from tocsin.streets.city import City
from tocsin.streets.places import Place
from tocsin.streets.providers.fallbacks import Fallbacks

MAX_ITEMS = 500
YEARS = range(1970, 2200)
FIELDS = ("relevant", "categories", "places", "periods", "city_wide", "status")
UNDO: dict[str, object] = dict.fromkeys(FIELDS)

_T = TypeVar("_T")


class GivenPeriod(Struct, frozen=True):
    """A period as the operator gives it. Times without an offset are in the city's zone."""

    start: datetime
    end: datetime | None = None
    # The name of the one place that it is for, or empty for all. If absent, it is for the same as before.
    place: str | None = None


class Edit(Struct, forbid_unknown_fields=True):
    """A request to correct a notice. An absent field stays as it is, and null undoes its correction."""

    relevant: bool | UnsetType | None = UNSET
    categories: Annotated[tuple[Category, ...], Meta(max_length=MAX_CATEGORIES)] | UnsetType | None = UNSET
    # In words, or as the notice's `places` give them.
    places: Annotated[tuple[str | Place, ...], Meta(max_length=MAX_ITEMS)] | UnsetType | None = UNSET
    periods: Annotated[tuple[GivenPeriod, ...], Meta(max_length=MAX_ITEMS)] | UnsetType | None = UNSET
    city_wide: bool | UnsetType | None = UNSET
    status: Status | UnsetType | None = UNSET
    reviewed: bool | UnsetType = UNSET  # takes it off the review list as it is
    revises: str | UnsetType = UNSET  # the id of the notice of which it is a follow-up


def period_of(text: str) -> GivenPeriod:
    """Parse START/END in ISO 8601, with an optional @PLACE. A bare date as the end means that day's end."""
    interval, has_place, place = text.partition("@")
    start, _, end = (part.strip() for part in interval.partition("/"))
    try:
        last = datetime.fromisoformat(end) + timedelta(days=len(end) <= len("2026-03-03")) if end else None
        return GivenPeriod(datetime.fromisoformat(start), last, place.strip() if has_place else None)
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not a period; write 2026-03-03T09:00/2026-03-03T17:00") from None


def parse(given: object) -> Edit:
    """Convert a mapping of fields to an Edit, and raise InputError if it is not one."""
    try:
        return msgspec.convert(given, Edit)
    except msgspec.ValidationError as error:
        raise InputError(f"the correction is not valid: {error}") from None


def located(edit: Edit, notice: Notice, city: City, fallbacks: Fallbacks) -> Edit:
    """Turn the edit's words into places, and refuse a new place that is misspelt or cannot be drawn."""
    if not edit.places:
        return edit
    places = tuple(dict.fromkeys(place for each in edit.places for place in _places(each, city)))
    known = {site.place for site in notice.sites}.intersection(edit.places)
    results = fallbacks.complete(city, places, city.resolve(places))
    for place, result in zip(places, results, strict=True):
        if place in known or result.is_setting:
            continue
        is_doubtful = not result.geometry or result.uncertain or result.quality < 2
        is_local = not result.geometry or result.properties.get("provider", "local") == "local"
        if is_doubtful and is_local and (unknown := city.unknown_streets(place)):
            raise InputError(f"{city.name} has no street {unknown[0][:80]!r}; {_advice(unknown[0], city)}")
        if not result.geometry:
            name = place.label[:120]
            raise InputError(f"{name} cannot be placed: {result.reason}; give a crossing or a position")
    return replace(edit, places=places)


def apply(notice: Notice, edit: Edit, city: City, now: datetime) -> bool:
    """Apply an edit that `located` has checked, and return whether the notice must be placed again."""
    if edit.reviewed is not UNSET:
        notice.is_reviewed = edit.reviewed
    given = {name: value for name, value in asdict(edit).items() if value is not UNSET and name in FIELDS}
    if not given:
        return False
    now, changes = local(now, city.timezone), dict(given)
    notice.begin_revision("operator")
    is_place_or_time = bool(given.keys() & {"places", "periods", "status"})
    if is_place_or_time:
        changes = _as_updated(notice) | changes
        if edit.periods and "status" not in given and notice.correction.status == "postponed":
            changes["status"] = None  # it has its new date
        if "status" in given:
            changes["reopened_at"] = now if edit.status == "reopened" else None
        changes |= _places_and_periods(notice, edit, changes, city)
    correction = notice.correction = replace(notice.correction, **changes)
    if is_place_or_time:
        overrules = (correction.places, correction.periods, correction.status) != (None, None, None)
        notice.updates = tuple(replace(each, precedes_correction=overrules) for each in notice.updates)
    notice.errors = [problem for problem in notice.errors if notice.is_waiting and problem.type == "error"]
    notice.record(CORRECTION, now, fields=list(given))
    return True


def carried_over(correction: Correction, read: Extraction, zone: tzinfo) -> Correction:
    """Fit what is left of a correction to the extraction of a newer text."""
    if correction.places is None and correction.periods is None:
        return replace(correction, own_periods=None)
    sites = read.sites if correction.places is None else _with_places(read.sites, correction.places)
    if correction.periods is not None:
        pairs = _with_periods(sites, read.periods, correction.periods, zone)
        sites = _as_sites([site.place for site in sites], pairs)
    return replace(correction, own_periods=sites)


def _as_updated(notice: Notice) -> dict[str, Any]:
    """Return the corrected fields as later updates have left them, for a new correction to build on."""
    correction, read = notice.correction, notice.current
    if all(update.precedes_correction for update in notice.updates):
        return {}
    return {
        "places": None if correction.places is None else tuple(site.place for site in read.sites),
        "periods": None if correction.periods is None else read.periods,
        "own_periods": None if correction.own_periods is None else read.sites,
    } | ({} if correction.status == notice.status else {"status": None, "reopened_at": None})


def _places_and_periods(notice: Notice, edit: Edit, changes: dict[str, Any], city: City) -> dict[str, Any]:
    """Return the corrected periods, and which of them each place has."""
    # A status that hides the periods must not make the correction lose them.
    correction = replace(notice.correction, status=None, reopened_at=None)
    read = notice.updated or correction.applied_to(notice.extraction)
    if edit.places is None or edit.periods is None:
        given = {name: changes[name] for name in ("places", "periods") if name in changes}
        if edit.periods:
            given["periods"] = tuple(_period(each, city) for each in edit.periods)
        left = carried_over(replace(correction, **given), notice.extraction, city.timezone)
        return {"periods": left.periods, "own_periods": left.own_periods}
    if edit.places is UNSET and edit.periods is UNSET:
        return {}
    places = [site.place for site in read.sites] if edit.places is UNSET else changes["places"]
    sites = _with_places(read.sites, places)
    if edit.periods is UNSET:
        if correction.periods and sites and all(site.periods for site in sites):
            return {"own_periods": sites, "periods": ordered(each for site in sites for each in site.periods)}
        return {"own_periods": sites}
    pairs = _owners(edit.periods, read, sites, city)
    sites = _as_sites(places, pairs)
    if pairs and (timeless := next((site.place.label for site in sites if not site.periods), None)):
        raise InputError(f"{timeless} would be left with no time; give its period too, or take the place off")
    periods = ordered(period for period, _ in pairs)
    return {"periods": periods, "own_periods": tuple(s for s in sites if set(s.periods) != set(periods))}


def _owners(
    given: Sequence[GivenPeriod], read: Extraction, sites: Sequence[Site], city: City
) -> list[tuple[Period, Place | None]]:
    """Pair each given period with a place that it is for, or with None for all of them."""
    old, new = [site.place for site in read.sites], [site.place for site in sites]
    successors = {was: place for place, was in _replaced_places(old, new).items()}
    by_name = {place.label: successors.get(place) for place in old} | {place.label: place for place in new}
    unnamed = [_period(each, city) for each in given if each.place is None]
    pairs = _with_periods(sites, read.periods, unnamed, city.timezone)
    for each in given:
        if (name := each.place) == "":
            pairs.append((_period(each, city), None))
        elif name and (place := by_name[name] if name in by_name else _named(name, new)):
            pairs.append((_period(each, city), place))
    return pairs


def _named(name: str, places: Sequence[Place]) -> Place:
    fitting = [p for p in places if fuzz.partial_ratio(name, p.label, processor=utils.default_process) >= 90]
    if len(fitting) != 1:
        labels = "; ".join(place.label for place in places[:10])
        raise InputError(f"{name[:80]!r} is not the name of one of its places; choose from {labels}")
    return fitting[0]


def _places(given: str | Place, city: City) -> list[Place]:
    if not isinstance(given, str):
        return [given]
    if not (found := city.find_places(given)):
        raise InputError(f"{given[:80]!r} names no place in {city.name}; {_advice(given, city)}")
    return [each.place for each in found]


def _advice(name: str, city: City) -> str:
    nearest = ", ".join(city.nearest_streets(name[:200]))
    return f"the nearest names are {nearest}" if nearest else "write a street, a crossing or a position"


def _period(given: GivenPeriod, city: City) -> Period:
    def aware(moment: datetime) -> datetime:
        if moment.year not in YEARS:
            raise InputError(f"the year {moment.year} cannot be meant; write it with four digits")
        return local(moment.replace(tzinfo=moment.tzinfo or city.timezone), city.timezone)

    period = Period(aware(given.start), given.end and aware(given.end))
    if period.end and period.end <= period.start:
        raise InputError("a period must end after it starts")
    return period


def _replaced_places(old: Sequence[Place], new: Sequence[Place]) -> dict[Place, Place]:
    """Map each new place to the old one that it replaces: itself, or the most alike that is gone."""
    return _paired(old, new, lambda a, b: fuzz.ratio(a.label, b.label, processor=utils.default_process))


def _with_places(sites: Sequence[Site], places: Sequence[Place]) -> tuple[Site, ...]:
    """Give each place the periods of the site that it replaces. A new one lasts as long as the notice."""
    own = {site.place: site.periods for site in sites}
    was = _replaced_places(list(own), places)
    return tuple(Site(place, own[was[place]] if place in was else ()) for place in places)


def _with_periods(
    sites: Sequence[Site], old: Sequence[Period], new: Sequence[Period], zone: tzinfo
) -> list[tuple[Period, Place | None]]:
    """Pair each new period with the places of the old one that it replaces. None means every place."""

    def nearness(one: Period, other: Period) -> float:
        is_same_day = one.start.astimezone(zone).date() == other.start.astimezone(zone).date()
        return is_same_day + coincide([one], [other]) + (one.start == other.start)

    was = _paired(old, new, nearness)
    if len(old) != len(new):  # with as many as before, a period on another day is one that has moved
        was = {period: former for period, former in was.items() if nearness(period, former)}

    def owners(period: Period) -> Sequence[Place | None]:
        if not any(was.get(period) in site.periods for site in sites):
            return [None]
        return [site.place for site in sites if not site.periods or was[period] in site.periods]

    return [(period, place) for period in new for place in owners(period)]


def _as_sites(places: Sequence[Place], pairs: Sequence[tuple[Period, Place | None]]) -> tuple[Site, ...]:
    return tuple(
        Site(place, tuple(dict.fromkeys(period for period, owner in pairs if owner in (place, None))))
        for place in places
    )


def _paired(old: Sequence[_T], new: Sequence[_T], score: Callable[[_T, _T], float]) -> dict[_T, _T]:
    """Map new items to old ones: equal ones first, then the best scores, then the rest in order."""
    pairs = {each: each for each in set(old) & set(new)}
    gone = [each for each in old if each not in pairs]
    options = [(one, other) for one in new if one not in pairs for other in gone]
    taken = set()
    for one, other in sorted(options, key=lambda option: -score(*option)):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return pairs
