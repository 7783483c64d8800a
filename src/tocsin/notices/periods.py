"""The time spans of notices and incidents, in the city's own UTC offset."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from tocsin.notices.reader import Extraction, Period, Periods, Site

FOREVER = datetime(9000, 1, 1, tzinfo=UTC)  # for comparisons only; it is never shown

# How long a notice that states no end stays fresh.
_EVENT, _OUTAGE, _WORKS = timedelta(hours=12), timedelta(days=3), timedelta(days=90)
_EVENTS = frozenset({"art", "culture", "sports"})
_OUTAGES = frozenset({"air-quality", "electricity", "health", "heating", "waste", "water", "weather"})
_CLOSURES = frozenset({"road-block", "traffic"})


class Timespan(Struct, frozen=True):
    """A period as it is shown. With no `end` it lasts until further notice, or until it goes stale."""

    start: datetime
    end: datetime | None
    open_ended: bool = False
    stale_at: datetime | None = None  # from then on it has probably ended, though nobody has said so

    def __post_init__(self) -> None:
        if self.end is None or self.open_ended:  # format 1 stored an invented end beside the flag
            force_setattr(self, "end", None)
            force_setattr(self, "open_ended", True)

    def __lt__(self, other: "Timespan") -> bool:
        return (self.start, self.until) < (other.start, other.until)

    @property
    def until(self) -> datetime:
        """The time at which it leaves the map. A stale period stays for as long again as it was fresh."""
        if self.end:
            return self.end
        return self.stale_at + (self.stale_at - self.start) if self.stale_at else FOREVER

    def is_stale(self, now: datetime) -> bool:
        return self.stale_at is not None and self.stale_at <= now


def in_zone(
    periods: Iterable[Period], zone: tzinfo, fresh_for: timedelta | None = None
) -> tuple[Timespan, ...]:
    """Sort the periods and give them the zone's offsets. With `fresh_for`, open ones go stale after that."""

    def convert(period: Period) -> Timespan:
        stale_at = local(period.start + fresh_for, zone) if fresh_for and not period.end else None
        return Timespan(local(period.start, zone), period.end and local(period.end, zone), stale_at=stale_at)

    return tuple(sorted(set(map(convert, periods))))


def map_periods(read: Extraction, change: Callable[[Periods], Periods]) -> Extraction:
    """Apply a change to the periods of an extraction, and to those of each of its sites."""
    sites = tuple(Site(site.place, change(site.periods)) for site in read.sites)
    return replace(read, sites=sites, periods=change(read.periods))


def freshness(categories: Sequence[str]) -> timedelta:
    """Return how long a notice of these categories stays fresh if it states no end."""
    if _EVENTS.intersection(categories):
        return _EVENT
    return _OUTAGE if _OUTAGES.intersection(categories) and _CLOSURES.isdisjoint(categories) else _WORKS


def coincide(these: Iterable[Period | Timespan], those: Sequence[Period | Timespan]) -> bool:
    """Return whether any of these periods shares time with any of those."""
    return any(
        one.start == other.start
        or (one.start < (other.end or FOREVER) and other.start < (one.end or FOREVER))
        for one in these
        for other in those
    )


def local(moment: datetime, zone: tzinfo) -> datetime:
    """Give a time the zone's fixed offset, since Python compares times of one zone by the wall clock."""
    there = moment.astimezone(zone)
    return there.replace(tzinfo=timezone(there.utcoffset() or timedelta()))


def union(periods: Iterable[Timespan]) -> tuple[Timespan, ...]:
    """Sort the periods, and join those that overlap."""
    joined: list[Timespan] = []
    for period in sorted(periods):
        if not joined or period.start > joined[-1].until:
            joined.append(period)
        elif period.until > joined[-1].until:
            joined[-1] = replace(period, start=joined[-1].start)
    return tuple(joined)


def extent(periods: Iterable[Timespan]) -> Timespan:
    """Return one span from the first start to the last end."""
    whole = union(periods)
    return replace(whole[-1], start=whole[0].start)


def overlap(one: Timespan, other: Timespan) -> float:
    """Return the time that two spans share, as a fraction of the time that they cover together.

    An open span counts until a week after the later start, since any share of for ever is nothing.
    """
    start = max(one.start, other.start)
    ends = [each.end or min(each.until, start + timedelta(days=7)) for each in (one, other)]
    shared, whole = min(ends) - start, max(ends) - min(one.start, other.start)
    return shared / whole if shared > timedelta() else 0
