"""The changes between two versions of a notice, such as a later end or an added street."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import Literal

from msgspec import Struct
from rapidfuzz import fuzz, process

from tocsin.notices.periods import Timespan, coincide, union

# Below this similarity, out of 100, a text is a new disruption and not an edit of an earlier one.
SAME_PART = 60

Kind = Literal[
    "extended",
    "shortened",
    "moved",
    "streets_added",
    "streets_removed",
    "recategorised",
    "cancelled",
    "withdrawn",
    "reinstated",
    "postponed",
    "partly_cancelled",
    "reopened",
    "updated",
]
Author = Literal["publisher", "operator"]


class Facts(Struct, frozen=True):
    """The fields of a notice that are compared before and after an edit."""

    text: str
    status: str
    span: Timespan | None
    places: dict[str, str]  # the hash of each label's shape, so that a respelt name is not a new place
    categories: tuple[str, ...]
    periods: tuple[Timespan, ...] = ()
    called_off: tuple[str, ...] = ()  # the places and times that a partial cancellation took away


class Change(Struct, frozen=True):
    """One difference between two versions, with a sentence that describes it."""

    kind: Kind
    text: str
    before: Timespan | tuple[str, ...] | None = None
    after: Timespan | tuple[str, ...] | None = None


class Revision(Struct, frozen=True):
    """All the changes that one edit made."""

    at: datetime
    changes: tuple[Change, ...]
    earlier_text: str
    by: Author = "publisher"


def pair(
    old: Sequence[str], new: Sequence[str], may_pair: Callable[[int, int], bool] = lambda old, new: True
) -> dict[int, int]:
    """Map the index of each new text to that of the old text which it continues, the most alike first."""
    if len(old) == len(new) == 1:
        return {0: 0} if may_pair(0, 0) else {}
    likeness = process.cdist(new, old, scorer=fuzz.ratio, score_cutoff=SAME_PART)
    pairs: dict[int, int] = {}
    taken = set()
    for _, later, earlier in sorted((-likeness[at], *at) for at in zip(*likeness.nonzero(), strict=True)):
        if later not in pairs and earlier not in taken and may_pair(int(earlier), int(later)):
            pairs[int(later)] = int(earlier)
            taken.add(earlier)
    return pairs


def changes(old: Facts, new: Facts, by: Author = "publisher") -> Iterator[Change]:
    """Yield the changes from the old version to the new one."""
    if new.status == "withdrawn" != old.status:
        yield Change("withdrawn", f"The {by} has withdrawn it.")
    elif new.status == "postponed" != old.status:
        yield Change("postponed", "It is postponed, with no new date.", before=old.span)
    elif new.status == "reopened" != old.status:
        yield Change("reopened", "It is over.", old.span, new.span)
    elif new.status == "cancelled" != old.status:
        yield Change("cancelled", "It is cancelled.")
    elif new.status != old.status and not (old.status == "postponed" and new.span):
        yield Change(
            "reinstated", "It is on again." if by == "publisher" else "The operator has restored it."
        )
    if new.status != "active" or (old.status == "withdrawn" and not (old.span or old.places)):
        return  # what was marked irrelevant had no times or places to compare with
    if called_off := tuple(each for each in new.called_off if each not in old.called_off):
        text = f"Cancelled: {'; '.join(called_off)}. The rest goes ahead."
        yield Change("partly_cancelled", text, before=called_off)
        return
    lost, gained = _days_lacking(new, old), _days_lacking(old, new)
    if lost and gained and len(new.periods) > 1:
        yield Change("moved", f"Now on {gained}, not {lost}.", old.span, new.span)
    elif old.span == new.span and union(old.periods) != union(new.periods):
        yield Change("moved", "Its days or hours have changed.")
    else:
        yield from _time_changes(old.span, new.span)
    if added := _places_lacking(old, new):
        yield Change("streets_added", f"Now also: {'; '.join(added)}.", after=added)
    if removed := _places_lacking(new, old):
        yield Change("streets_removed", f"No longer: {'; '.join(removed)}.", before=removed)
    # A mere mention of "the work" adds that category.
    if old.categories and (set(old.categories) ^ set(new.categories)) - {"construction-and-repairs"}:
        text = f"Now about {', '.join(new.categories) or 'nothing known'}, not {', '.join(old.categories)}."
        yield Change("recategorised", text, old.categories, new.categories)


def day(moment: datetime) -> str:
    """Word a date as in "Tuesday 4 March"."""
    return f"{moment:%A} {moment.day} {moment:%B}"


def _days_lacking(these: Facts, those: Facts) -> str:
    """Name the days on which `those` has a period and `these` has none."""
    days = [day(each.start) for each in those.periods if not coincide([each], these.periods)]
    return ", ".join(days[:3]) + (f" and {len(days) - 3} more" if days[3:] else "")


def _places_lacking(these: Facts, those: Facts) -> tuple[str, ...]:
    shapes = set(these.places.values()) - {""}
    return tuple(
        name for name, shape in those.places.items() if name not in these.places and shape not in shapes
    )


def _time_changes(old: Timespan | None, new: Timespan | None) -> Iterator[Change]:
    if new is None or (old and (new.start, new.end) == (old.start, old.end)):
        return
    if old is None:
        yield Change("moved", f"Now from {_day_and_time(new.start)}, ending {_end(new)}.", old, new)
    elif new.start == old.start:
        is_longer = new.end is None or (old.end is not None and new.end > old.end)
        text = f"Now ends {_end(new)}" + (f", not {_end(old)}." if old.end else ".")
        yield Change("extended" if is_longer else "shortened", text, old, new)
    else:
        ending = "" if new.end == old.end else f", and ends {_end(new)}"
        yield Change(
            "moved",
            f"Now starts {_day_and_time(new.start)}, not {_day_and_time(old.start)}{ending}.",
            old,
            new,
        )


def _end(span: Timespan) -> str:
    if span.end is None:
        return "at no stated time"
    is_midnight = span.end.time() == time()
    return (
        _day_and_time(span.end - timedelta(days=1)).replace("00:00", "24:00")
        if is_midnight
        else _day_and_time(span.end)
    )


def _day_and_time(moment: datetime) -> str:
    return f"{day(moment)} at {moment:%H:%M}"
