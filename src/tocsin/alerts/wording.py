"""Chooses the language pack that words an alert, and puts periods and lists into its words."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import time, timedelta
from functools import cache

from tocsin.errors import TocsinError
from tocsin.language import AlertWording, Languages
from tocsin.notices.periods import Timespan
from tocsin.streets.city import Cities

MAX_LISTED = 8  # places, periods or alerts in one message


class Wordings:
    """The alert sentences of a data directory's languages."""

    def __init__(self, languages: Languages, cities: Cities | None = None) -> None:
        self._of_language, self._cities = cache(languages.alert_wording), cities

    def of(self, city: str) -> AlertWording:
        """Return the wording in a city's language. What belongs to no city is worded in English."""
        if city and self._cities:
            with suppress(TocsinError):  # the city was removed, or its pack is faulty
                return self._of_language(self._cities.get(city).language)
        return self._of_language()


def first_few(items: Sequence[str], wording: AlertWording, limit: int = MAX_LISTED) -> list[str]:
    """Return the first items, followed by "and N more" if there are others."""
    more = [wording.say("and_more", count=f"{len(items) - limit:,}")] if len(items) > limit else []
    return [*items[:limit], *more]


def timetable(
    periods: Sequence[Timespan], wording: AlertWording, limit: int = MAX_LISTED, *, is_utc: bool = False
) -> str:
    """Word the first few periods, as in "Tue 4 Mar 09:00 to 17:00; Wed 5 Mar 09:00 to 12:00"."""
    worded = [_period(each, wording, is_utc) if n < limit else "" for n, each in enumerate(periods)]
    return "; ".join(first_few(worded, wording, limit))


def _period(period: Timespan, wording: AlertWording, is_utc: bool) -> str:
    start, end, zone = period.start, period.end, " UTC" * is_utc
    opening = f"{wording.short_day(start)} {start:%H:%M}"
    if end is None or period.open_ended:
        key = "period_without_end" if is_utc or period.stale_at else "period_until_further_notice"
        return wording.say(key, start=opening + zone)
    if end == start:
        return opening + zone
    ends_the_day = end.time() == time()  # midnight at the end belongs to the day before it
    last = end - timedelta(days=ends_the_day)
    day = "" if last.date() == start.date() else f"{wording.short_day(last)} "
    closing = "24:00" if ends_the_day else f"{last:%H:%M}"
    return wording.say("period", start=opening, end=day + closing + zone)
