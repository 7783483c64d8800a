"""Recognises a text that gives an open notice its end in plain words: "Oak is closed until Friday"."""

from datetime import datetime

from msgspec.structs import replace

from tocsin.notices.notice import Notice
from tocsin.notices.reader import Context, Extraction, Period, Site
from tocsin.notices.rules import subjects


def is_open(notice: Notice) -> bool:
    return notice.status == "active" and any(period.end is None for period in notice.periods)


def states_an_end(notice: Notice) -> bool:
    """Return whether a notice is about one period that is under way and has an end."""
    if notice.ready or notice.status_detail != "active" or len(notice.periods) != 1:
        return False
    (period,) = notice.periods
    return period.end is not None and period.start <= notice.published < period.end


def would_end(later: Notice, earlier: Notice) -> bool:
    """Return whether the later text states an end, and no start but the first day of the open notice."""
    if not (states_an_end(later) and is_open(earlier) and earlier.span.start <= later.published):
        return False
    return later.span.start == later.published or later.span.start.date() == earlier.span.start.date()


def with_end(read: Extraction, end: datetime) -> Extraction:
    """Give the open periods of an extraction that end."""

    def closed(periods: tuple[Period, ...]) -> tuple[Period, ...]:
        return tuple(Period(each.start, each.end or end) if each.start < end else each for each in periods)

    sites = tuple(Site(site.place, closed(site.periods)) for site in read.sites)
    return replace(read, sites=sites, periods=closed(read.periods))


def names_another_cause(later: Notice, earlier: Notice, context: Context) -> bool:
    """Return whether the later text speaks of something that the earlier does not, such as a parade."""
    return subjects.names_another_cause(later.part.text, earlier.text, context)
