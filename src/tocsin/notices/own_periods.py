"""Keeps each place of a notice with its own periods when a person corrects the places or the periods."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import TypeVar

from msgspec.structs import replace
from rapidfuzz import fuzz, utils

from tocsin.notices.notice import Correction
from tocsin.notices.periods import coincide
from tocsin.notices.reader import Extraction, Period, Site
from tocsin.streets.places import Place

_T = TypeVar("_T")


def likeness(one: Place, other: Place) -> float:
    """How alike two places' names are, from 0 to 100."""
    return fuzz.ratio(one.label, other.label, processor=utils.default_process)


def replaced_places(old: Sequence[Place], new: Sequence[Place]) -> dict[Place, Place]:
    """For each new place that stands for an old one, that one: itself, or the most alike that is gone."""
    return _paired(old, new, likeness)


def with_places(sites: Sequence[Site], places: Sequence[Place]) -> tuple[Site, ...]:
    """A place takes the periods of the one that it stands for. Any other lasts as long as the notice."""
    own = {site.place: site.periods for site in sites}
    was = replaced_places(list(own), places)
    return tuple(Site(place, own[was[place]] if place in was else ()) for place in places)


def with_periods(
    sites: Sequence[Site], old: Sequence[Period], new: Sequence[Period], zone: tzinfo
) -> list[tuple[Period, Place | None]]:
    """Pairs each new period with the places of the old one that it stands for. None means every place."""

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


def as_sites(places: Sequence[Place], pairs: Sequence[tuple[Period, Place | None]]) -> tuple[Site, ...]:
    return tuple(
        Site(place, tuple(dict.fromkeys(period for period, owner in pairs if owner in (place, None))))
        for place in places
    )


def carried_over(correction: Correction, read: Extraction, zone: tzinfo) -> Correction:
    """Fits what is left of a correction to the reading of a newer text."""
    if correction.places is None and correction.periods is None:
        return replace(correction, own_periods=None)
    sites = read.sites if correction.places is None else with_places(read.sites, correction.places)
    if correction.periods is not None:
        pairs = with_periods(sites, read.periods, correction.periods, zone)
        sites = as_sites([site.place for site in sites], pairs)
    return replace(correction, own_periods=sites)


def _paired(old: Sequence[_T], new: Sequence[_T], score: Callable[[_T, _T], float]) -> dict[_T, _T]:
    """Equal items pair first, then the best scores, then what is left in order."""
    pairs = {each: each for each in set(old) & set(new)}
    gone = [each for each in old if each not in pairs]
    options = [(one, other) for one in new if one not in pairs for other in gone]
    taken = set()
    for one, other in sorted(options, key=lambda option: -score(*option)):
        if one not in pairs and other not in taken:
            pairs[one] = other
            taken.add(other)
    return pairs
