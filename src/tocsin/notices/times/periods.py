"""The periods of a text's schedules, as instants in the city's zone."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from itertools import islice
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from tocsin.language.phrases import Span
from tocsin.notices.reader import Period, Periods
from tocsin.notices.times.schedules import DayRange, Schedule, SentencePlaces, have_other_places, weekdays_in
from tocsin.notices.times.tokens import DAY_MINUTES, EVERY_DAY, NOON, WORKING_DAYS, Clock, Length

MAX_REPEATS = 400  # periods of one schedule
MAX_PERIODS = 4000  # of one text; beyond it each schedule is allowed fewer repeats
SMALL_HOURS = 5 * 60  # until this minute, the morning still belongs to the night before

_UNSURE = ("", "likely")  # the values of `Clock.half` that leave am or pm open
_DAYS_IN = {"days": 1, "nights": 1, "working_days": 1, "weeks": 7, "months": 30}
_NEIGHBOURS = 12  # schedules, either way, that one may be completed from
_SAME_OCCASION = timedelta(hours=36)  # how soon after a start other times are still part of it


class Timing(Struct, frozen=True):
    """The periods of one schedule, with where the text gives them."""

    sentence: int
    spans: list[Span]
    periods: Periods
    is_dated: bool  # its own words give its day
    has_hours: bool
    is_open: bool  # it is said to have no end yet


class Timeline:
    """Gives each schedule its periods, taking what it lacks from its neighbours, such as a heading's day.

    An event that has a start and no end is over with its day. Anything else is left open.
    """

    def __init__(self, schedules: list[Schedule], places: SentencePlaces, is_event: bool) -> None:
        self._schedules = [s for s in schedules if s.has_start or s.has_end or s.is_open]
        self._places, self._is_event = places, is_event
        self._periods: dict[Schedule, list[Period]] = {}

    def timings(self, published: datetime, problems: list[str]) -> list[Timing]:
        """Return a timing for each schedule, and append any doubts to `problems`."""
        timings = self._timings(published, problems)
        dated = [schedule for schedule in self._schedules if schedule.is_dated]
        today = published.date()
        is_weekday = all(s.has_bare_weekdays and not s.is_past and len(s.days) == 1 for s in dated)
        is_over = all(p.end and p.end <= published for timing in timings for p in timing.periods)
        if not (dated and is_weekday and is_over and all(s.days[0][0] == today for s in dated)):
            return timings
        # "Tuesday 9 to 5", published on a Tuesday evening, is next Tuesday.
        for schedule in dated:
            schedule.days = [(first + timedelta(7), last + timedelta(7)) for first, last in schedule.days]
        return self._timings(published, problems)

    def _timings(self, published: datetime, problems: list[str]) -> list[Timing]:
        schedules = self._schedules
        limit = max(1, min(MAX_REPEATS, MAX_PERIODS // max(1, len(schedules))))
        # The nearest before, then the nearest after.
        neighbours = {
            own: schedules[max(0, index - _NEIGHBOURS) : index][::-1]
            + schedules[index + 1 : index + _NEIGHBOURS + 1]
            for index, own in enumerate(schedules)
        }
        for own in schedules:
            wholes = self._completed(own, neighbours[own])
            self._periods[own] = [p for each in wholes for p in periods_of(each, published, problems, limit)]
        for refine in (self._with_end, self._with_hours):
            self._periods = {own: refine(own, neighbours[own]) for own in schedules}
        return [
            Timing(own.sentence, own.spans, tuple(periods), own.is_dated, own.has_clock, own.is_open)
            for own, periods in self._periods.items()
        ]

    def _completed(self, own: Schedule, others: list[Schedule]) -> list[Schedule]:
        """Return the schedule with the days or hours that it leaves to the others."""
        if own.days and not own.has_clock:
            return [_at_the_same_hours(own, others)]
        if own.has_bare_weekdays and own.has_hours and own.is_range:  # Monday to Friday, in a longer range
            for outer in others:
                if not (outer.has_bare_weekdays or outer.has_clock) and (outer.has_end or outer.is_onward):
                    return [_on_days_of(outer, replace(own, weekdays=weekdays_in(own.days)))]
        if own.is_dated or not (own.has_clock or own.length):
            return [own]
        dated = [other for other in others if other.is_dated]
        beside = [other for other in dated if other.sentence == own.sentence]
        bare = [other for other in dated if not other.has_clock]
        is_for_all = own.sentence not in self._places and not beside  # as working hours are
        sources = bare if is_for_all and bare else (beside or dated)[:1]
        return [_on_days_of(source, own) for source in sources] or [own]

    def _with_hours(self, own: Schedule, others: list[Schedule]) -> list[Period]:
        """Replace a bare day, as in a title, with the hours that the text gives on that day."""
        if own.has_clock or (own.is_continuous and own.is_range):
            return self._periods[own]
        related = (s for s in others if own.sentence == 0 or not have_other_places(own, s, self._places))
        timed = [period for other in related if other.has_clock for period in self._periods[other]]
        refined: list[Period] = []
        for whole in self._periods[own]:
            inside = [period for period in timed if period.overlaps(whole)]
            refined += inside if inside and _covers(inside, whole) else [whole]
        return refined

    def _with_end(self, own: Schedule, others: list[Schedule]) -> list[Period]:
        """End a bare start with the rest of its occasion, unless it is said to be open."""
        found = self._periods[own]
        if own.has_end or len(found) != 1 or (own.days and not own.opens and found[0].end):
            return found
        ended = [period for other in others if other.has_end for period in self._periods[other]]
        if not own.has_start and ended:  # "until further notice", beside times that are given
            return [Period(min(p.start for p in ended))] if own.sentence in self._places else ended
        start = found[0].start
        near = [p.end for p in ended if p.end and p.end > start and p.start < start + _SAME_OCCASION]
        if near and not own.is_open:
            return [Period(start, max(near))]
        return found if self._is_event or own.ends_with_event else [Period(start)]


def periods_of(schedule: Schedule, published: datetime, problems: list[str], limit: int) -> list[Period]:
    """Return one schedule's periods. `published` must be in the city's zone.

    Repeats past the `limit` are run together into the last period.
    """
    opens = opening_minute(schedule)
    closes = closing_minute(schedule, opens)
    days = _day_ranges(schedule, published, opens, closes)
    if _is_endless(schedule, days):
        if schedule.has_hours and schedule.weekdays:
            problems.append("The hours repeat with no last day, so they are kept as one open period.")
        return [Period(_start(schedule, days[0][0], opens, published))]
    if len(days) == 1 and not _is_daily(schedule):
        return [_only_period(schedule, days[0], opens, closes, published)]
    if schedule.has_clock or schedule.weekdays is not None:
        chosen = list(islice(_each_day(schedule, days, 1), limit + 1)) or [days[0][0]]
        last = next(_each_day(schedule, days, -1), chosen[-1])
        days = [(day, day) for day in chosen[:limit]]
        if len(chosen) > limit:
            problems.append(f"The hours repeat over {limit} times, so the later ones are kept as one period.")
            days[-1] = days[-1][0], last
    return [_occurrence(schedule, each, opens or 0, closes, published.tzinfo) for each in days]


def opening_minute(schedule: Schedule) -> int | None:
    """Return the minutes from midnight to the start, with whichever of am and pm makes sense."""
    opens, closes, part = schedule.opens, schedule.closes, schedule.part
    if not opens:
        return None
    start = opens.minutes
    if opens.half in _UNSURE and closes and closes.half in ("am", "pm") and not schedule.last:
        start = start % NOON + NOON * ((closes.minutes - start % NOON - 1) % DAY_MINUTES >= NOON)
    elif opens.half in _UNSURE and start < NOON and not (closes and closes.half == "exact"):
        if part in ("night", "evening"):
            start += NOON * (start >= SMALL_HOURS)
        else:
            start += NOON * (part == "afternoon" or (start < SMALL_HOURS and not part and not opens.half))
    is_after_midnight = part == "night" and start < SMALL_HOURS  # "tonight from 1 am"
    return start + DAY_MINUTES * (is_after_midnight and not schedule.weekdays)


def closing_minute(schedule: Schedule, start: int | None) -> int | None:
    """Return the minutes from midnight to the end, with whichever of am and pm makes sense."""
    opens, closes = schedule.opens, schedule.closes
    if not closes:
        return None
    if closes.half == "midnight":
        return DAY_MINUTES
    end = closes.minutes
    if closes.half in _UNSURE and end < NOON and not (opens and opens.half == "exact"):
        if start is not None and not schedule.last:
            end += NOON * (end <= start < end + NOON)
        elif not closes.half:
            end += NOON * (end < (SMALL_HOURS if opens else 8 * 60))
    return end + DAY_MINUTES * ((start or 0) >= DAY_MINUTES > end and not schedule.last)


def add_length(start: datetime, length: Length, zone: tzinfo | None) -> datetime:
    """Return the moment a length of time later. Hours are elapsed time, and days go by the clock."""
    if not length.is_in_days:
        return local(start + timedelta(**{length.unit: length.count}), zone)
    return local(start.replace(tzinfo=zone) + timedelta(length.count * _DAYS_IN[length.unit]), zone)


def instant(day: date, minutes: int, zone: tzinfo | None, clock: Clock | None = None) -> datetime:
    """Return the moment so many minutes into a day, in the zone or at the offset that the clock states."""
    if clock and clock.utc_offset is not None:
        return local(instant(day, minutes, timezone(timedelta(minutes=clock.utc_offset))), zone)
    return local(datetime.combine(day, time(), zone) + timedelta(minutes=minutes), zone)


def local(moment: datetime, zone: tzinfo | None) -> datetime:
    """Return a moment on a zone's clock, at a fixed offset so that it subtracts rightly over a change."""
    moment = moment.astimezone(zone)
    return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()))


def _is_endless(schedule: Schedule, days: list[DayRange]) -> bool:
    if schedule.last or schedule.length or days[0][0] != days[-1][1]:
        return False
    if schedule.weekdays:
        return schedule.is_open or schedule.is_onward or not schedule.days
    return schedule.is_open and (schedule.has_hours or not schedule.closes)


def _is_daily(schedule: Schedule) -> bool:
    if schedule.has_hours or schedule.weekdays not in (None, EVERY_DAY):
        return True
    return schedule.weekdays == EVERY_DAY and schedule.has_clock and not schedule.is_continuous


def _occurrence(
    schedule: Schedule, days: DayRange, opens: int, closes: int | None, zone: tzinfo | None
) -> Period:
    start, length = instant(days[0], opens, zone), schedule.length
    if closes is None and length and not length.is_in_days:
        return Period(start, add_length(instant(days[1], opens, zone), length, zone))
    end = DAY_MINUTES if closes is None else closes + DAY_MINUTES * (closes <= opens)
    return Period(start, instant(days[1], end, zone))


def _only_period(
    schedule: Schedule, days: DayRange, opens: int | None, closes: int | None, published: datetime
) -> Period:
    (first, last), zone, length = days, published.tzinfo, schedule.length
    start = _start(schedule, first, opens, published)
    if closes is not None:
        is_overnight = first == last and opens is not None and closes <= opens
        return Period(start, instant(last, closes + DAY_MINUTES * is_overnight, zone, schedule.closes))
    if length and not schedule.last and (not length.is_in_days or opens is not None):
        is_sure = opens is not None or not schedule.days
        if is_sure and (last == first or length.is_in_days) and length.unit != "working_days":
            return Period(start, add_length(start, length, zone))
    has_last_day = first != last or schedule.last or (length and length.is_in_days)
    is_open = schedule.is_onward and not (has_last_day or schedule.ends_with_event)
    return Period(start, None if is_open else instant(last, DAY_MINUTES, zone))


def _start(schedule: Schedule, day: date, opens: int | None, published: datetime) -> datetime:
    is_under_way = not schedule.days or (day == published.date() and (schedule.closes or schedule.is_open))
    if opens is None and is_under_way:
        return local(published, published.tzinfo)
    return instant(day, opens or 0, published.tzinfo, schedule.opens)


def _day_ranges(
    schedule: Schedule, published: datetime, opens: int | None, closes: int | None
) -> list[DayRange]:
    today = published.date()
    if not schedule.is_dated and closes is not None and not schedule.is_past:
        is_over = opens is None and closes <= published.hour * 60 + published.minute
        today += timedelta(days=is_over)  # "until five", said at six
    days = list(schedule.days) or [(min(today, schedule.last or today),) * 2]
    first = days[-1][0]
    is_nightly = schedule.has_hours and opens is not None and closes is not None and closes <= opens
    if schedule.last:
        is_eve = schedule.ends_in_morning and is_nightly and schedule.last > first
        days[-1] = first, schedule.last - timedelta(days=is_eve)
    elif (length := schedule.length) and length.is_in_days and days == [(first, first)]:
        days[-1] = first, _last_day(first, length, schedule)
    elif is_nightly and days == [(first, first + timedelta(1))] and schedule.weekdays is None and not length:
        days[-1] = first, first  # "3-4 March, 22:00-05:00" is one night
    return days


def _last_day(first: date, length: Length, schedule: Schedule) -> date:
    count = ceil(length.count * _DAYS_IN[length.unit])
    if length.unit == "months" and length.count.is_integer():
        years, month = divmod(first.month - 1 + int(length.count), 12)
        return date(first.year + years, month + 1, 1) + timedelta(first.day - 2)
    weekdays = WORKING_DAYS if length.unit == "working_days" else schedule.weekdays or EVERY_DAY
    if length.unit in ("weeks", "months") or weekdays == EVERY_DAY:
        return first + timedelta(count - 1)
    counted = (day for step in range(7 * count + 7) if (day := first + timedelta(step)).weekday() in weekdays)
    return next(islice(counted, count - 1, None))


def _each_day(schedule: Schedule, days: list[DayRange], direction: int) -> Iterator[date]:
    is_working = schedule.length and schedule.length.unit == "working_days"
    weekdays = schedule.weekdays or (WORKING_DAYS if is_working else EVERY_DAY)
    for first, last in days[::direction]:
        for step in range((last - first).days + 1)[::direction]:
            day = first + timedelta(step)
            if day.weekday() in weekdays and not any(a <= day <= b for a, b in schedule.skipped):
                yield day


def _at_the_same_hours(own: Schedule, others: list[Schedule]) -> Schedule:
    """Give a bare day the hours before it, as in "on Monday from 9 to 5, and again on Friday"."""
    source = next((other for other in others if other.has_hours and other.spans < own.spans), None)
    if not source or own.is_continuous:
        return own
    is_beside = source.sentence == own.sentence and (source.weekdays or not own.is_range)
    if not (own.has_same_hours or is_beside):
        return own
    return replace(own, opens=source.opens, closes=source.closes, has_hours=True)


def _on_days_of(source: Schedule, own: Schedule) -> Schedule:
    """Return a schedule's hours on the days of another."""
    is_one_stretch = source.has_clock and not source.has_hours
    return replace(
        own,
        days=source.days,
        last=None if is_one_stretch and source.days else source.last,
        length=own.length or source.length,
        weekdays=own.weekdays if own.weekdays and len(own.weekdays) < 7 else source.weekdays or own.weekdays,
        skipped=source.skipped + own.skipped,
        part=own.part or source.part,
        is_onward=source.is_onward,
        is_open=own.is_open or source.is_open,
    )


def _covers(inside: list[Period], whole: Period) -> bool:
    """Return whether the periods reach from the whole's first day to its last, give or take a weekend."""
    slack = timedelta(3 if whole.end is None or whole.end - whole.start > timedelta(6) else 1)
    starts_in_time = min(period.start for period in inside) < whole.start + slack
    return starts_in_time and (not whole.end or any(not p.end or p.end > whole.end - slack for p in inside))
