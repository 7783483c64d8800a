"""The arithmetic of moved and extended periods. It goes by the city's clock, so nine stays nine in summer."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from msgspec.structs import replace

from tocsin.notices.reader import Period, Periods, ordered
from tocsin.notices.times.periods import (
    MAX_REPEATS,
    SMALL_HOURS,
    add_length,
    closing_minute,
    instant,
    local,
    opening_minute,
    periods_of,
)
from tocsin.notices.times.schedules import Calendar, Schedule, merge_schedules
from tocsin.notices.times.statements import Statement
from tocsin.notices.times.tokens import (
    DAY_MINUTES,
    EVERY_DAY,
    NOON,
    ONE_DAY,
    ONE_WEEK,
    WORKING_DAYS,
    Length,
    Symbol,
)


class Rescheduler:
    """Moves, extends and ends periods. Doubts about dates collect in `problems`.

    `published` is when the update was published, in the city's zone.
    """

    def __init__(self, published: datetime) -> None:
        self._published, self._zone = published, published.tzinfo
        self.problems: list[str] = []

    def periods_named(self, statements: list[Statement], old: Periods) -> Periods:
        """Return the periods by which an update says which of the `old` ones it means."""
        schedules = self._schedules(statements, self._day(old[0].start) if old else None)
        dated = [schedule for schedule in schedules if schedule.days]
        return ordered(period for schedule in dated for period in self._periods(schedule))

    def partition(self, old: Periods, named: Periods) -> tuple[Periods, Periods]:
        """Return the time within the named periods, and the rest. A night belongs to its first day."""
        inside: list[Period] = []
        outside = list(old)
        for cut in named:
            rest, outside = outside, []
            for period in rest:
                if not period.overlaps(cut):
                    outside.append(period)
                elif period.end and period.end - period.start <= ONE_DAY:
                    is_night_before = self._day(period.start) < self._day(cut.start)
                    (outside if is_night_before else inside).append(period)
                else:
                    end = min(filter(None, (period.end, cut.end)), default=None)
                    inside.append(Period(max(period.start, cut.start), end))
                    if period.start < cut.start:
                        outside.append(Period(period.start, cut.start))
                    if end and end != period.end:
                        outside.append(Period(end, period.end))
        return ordered(inside), ordered(outside)

    def moved(self, old: Periods, statements: list[Statement], first: date | None, direction: int) -> Periods:
        """Return the `old` periods at a new time.

        `first` is the day that moves. `direction` is -1 if it is said to be earlier, 1 if later, and
        otherwise 0.
        """
        week = first and {1: first + ONE_DAY, 0: first - 3 * ONE_DAY, -1: first - ONE_WEEK}[direction]
        # "Now starts at ten" keeps its end.
        is_start = statements[0].follows_start_verb and not statements[0].days
        role, link = ("start", Symbol.STARTS) if is_start else ("", "")
        opener = replace(statements[0], role=role, link=link, is_revision=False)
        schedules = self._schedules([opener, *statements[1:]], week)
        new = ordered(p for schedule in schedules for p in self._moved(old, schedule, first, direction))
        return self._valid_or_old(new, old)

    def extended(self, old: Periods, statements: list[Statement], is_shortened: bool) -> Periods:
        """Return the `old` periods with a new end."""
        return self._valid_or_old(self._extended(old, statements, is_shortened), old)

    def _extended(self, old: Periods, statements: list[Statement], is_shortened: bool) -> Periods:
        old = old or (Period(local(self._published, self._zone)),)
        last = old[-1]
        last_day = self._last_day(last)
        week = self._day(old[0].start) if is_shortened else last_day
        schedules = self._schedules([replace(statements[0], role="end"), *statements[1:]], week)
        if not schedules:
            return ()
        new = schedules[0]
        day, closes = new.last_day, closing_minute(new, None)
        if new.has_hours and not day:
            return self.moved(old, statements, self._day(old[0].start), 0)
        if new.is_open and not (day or new.closes):
            return (*old[:-1], Period(last.start))
        if new.length and not (day or new.closes):
            length = replace(new.length, count=-new.length.count) if is_shortened else new.length
            end = self._later(last.end or self._published, length)
            if not length.is_in_days or len(old) == 1:
                return self.ended((*old[:-1], Period(last.start)), end)
            day = self._last_day(Period(last.start, end))
        if day:
            return self._until(old, day, closes)
        if closes is None:
            return ()
        if statements[0].is_ending and last.start <= self._published and not _is_within_a_day(last):
            day = self._published.date()  # "back by six", of what is under way
            day += ONE_DAY * (instant(day, closes, self._zone) <= self._published)
            return self._until(old, day, closes)
        # A new hour alone is for the day on which it is said, or else for each day.
        today = [p for p in old if self._day(p.start) == self._published.date() and not new.weekdays]
        changed = today or [p for p in old if not p.end or p.end > self._published] or [last]
        is_unsure = bool(new.closes and new.closes.half == "")
        return ordered(self._closing_at(p, closes, is_unsure) if p in changed else p for p in old)

    def ended(self, old: Periods, end: datetime) -> Periods:
        """Return the `old` periods cut off at a moment."""
        end = local(end, self._zone)
        return tuple(Period(p.start, min(p.end or end, end)) for p in old if p.start < end)

    def moment_named(self, statements: list[Statement]) -> datetime:
        """Return the time at which something is said to have happened, or else that of publication."""
        past = [replace(s, role="", link="", is_past=True) for s in statements if s.days or s.clocks]
        for schedule in self._schedules(past, None)[:1]:
            day, minutes = schedule.last_day or self._published.date(), opening_minute(schedule)
            if minutes is not None:
                return instant(day, minutes, self._zone)
            return min(instant(day, DAY_MINUTES, self._zone), self._published)
        return self._published

    def _valid_or_old(self, new: Periods, old: Periods) -> Periods:
        if new and all(not period.end or period.start < period.end for period in new):
            return new
        self.problems.append("The new time could not be worked out, so the old one was kept.")
        return old

    def _schedules(self, statements: list[Statement], week: date | None) -> list[Schedule]:
        """Resolve statements to dates. A bare weekday is in the seven days from `week`, and never past."""
        calendar = Calendar(self._published.date())
        if week:
            start = max(week, calendar.today)
            calendar.remember(start, start + ONE_WEEK - ONE_DAY)
        as_one_sentence = [replace(each, sentence=0, is_superseded=False) for each in statements]
        found = merge_schedules(as_one_sentence, calendar, {})
        self.problems += calendar.problems
        return found

    def _periods(self, schedule: Schedule) -> list[Period]:
        return periods_of(schedule, self._published, self.problems, MAX_REPEATS)

    def _moved(self, old: Periods, new: Schedule, first: date | None, direction: int) -> Iterable[Period]:
        if not old or not first or (new.days and new.opens and new.closes and new.is_range):
            return self._periods(new)
        if new.length and not new.days and not new.has_clock:
            length = replace(new.length, count=new.length.count * (direction or 1))
            return [self._shifted(period, length) for period in old]
        if new.is_vague:
            self.problems.append("The new time is only a week or a weekend, so its first day was taken.")
        elif new.is_range:
            return self._over_days(old, new)
        if new.days and new.has_clock and new.closes and len(old) == 1 and not _is_within_a_day(old[0]):
            return self._periods(new)
        delay = Length((new.days[0][0] - first).days if new.days else 0, "days")
        return [self._at_hours(self._shifted(period, delay), new) for period in old]

    def _shifted(self, period: Period, length: Length) -> Period:
        return Period(self._later(period.start, length), period.end and self._later(period.end, length))

    def _later(self, moment: datetime, length: Length) -> datetime:
        return add_length(moment.astimezone(self._zone), length, self._zone)

    def _at_hours(self, period: Period, new: Schedule) -> Period:
        opens = opening_minute(new)
        closes = closing_minute(new, opens)
        start, end = period.start, period.end
        if opens is not None:
            start = instant(self._day(start), opens, self._zone)
            is_to_midnight = end and end.astimezone(self._zone).time() == time()
            if (end and not (new.is_onward or is_to_midnight)) or (end and end <= start):
                end = local(end + (start - period.start), self._zone)  # it lasts as long as before
        if closes is not None:
            day = self._day(start) if _is_within_a_day(period) or not end else self._last_day(period)
            end = instant(day, closes, self._zone)
            end = end if end > start else instant(day + ONE_DAY, closes, self._zone)
        return Period(start, end)

    def _over_days(self, old: Periods, new: Schedule) -> Iterator[Period]:
        """Yield periods on several new days, at the old daily hours or the old start and end."""
        if new.has_clock or not old[-1].end:
            yield from self._periods(new)
            return
        opens, closes = self._hours(old[0])[0], self._hours(old[-1])[1]
        ranges = [(new.days[0][0], new.last)] if new.last else new.days
        for first, last in ranges:
            if _is_within_a_day(old[0]) and closes - opens < DAY_MINUTES:
                yield from self._daily(first, last, opens, closes, new.weekdays or self._weekdays(old))
            else:
                end = (closes - 1) % DAY_MINUTES + 1
                end = max(end, opens + 1) if first == last else end
                yield Period(instant(first, opens, self._zone), instant(last, end, self._zone))

    def _until(self, old: Periods, day: date, closes: int | None) -> Periods:
        """Return the periods up to a new last day. Daily hours repeat; anything else runs through."""
        end = instant(day, DAY_MINUTES if closes is None else closes, self._zone)
        last = old[-1]
        if end <= old[0].start:
            return ()
        is_daily = len(old) > 1 and _is_within_a_day(last) and self._hours(last) == self._hours(old[-2])
        if is_daily:
            more = self._daily(self._day(last.start) + ONE_DAY, day, *self._hours(last), self._weekdays(old))
            old = tuple(period for period in (*old, *more) if self._day(period.start) <= day)
            if closes is None:
                return old
        *earlier, last = [period for period in old if period.start < end]
        return (*earlier, Period(last.start, end))

    def _closing_at(self, period: Period, closes: int, is_unsure: bool) -> Period:
        """Return a period with a new closing hour. If that `is_unsure`, it may be am or pm."""
        day = self._last_day(period)
        if is_unsure and closes < NOON and period.end and self._hours(period)[1] % DAY_MINUTES > closes:
            closes += NOON  # "until 9", of work that was to end at five
        end = instant(day, closes, self._zone)
        is_past_midnight = end <= period.start or (not period.end and end <= self._published)
        if period.end and not _is_within_a_day(period) and closes < SMALL_HOURS and end < period.end:
            is_past_midnight = True
        if period.end and _is_within_a_day(period) and day > self._day(period.start) and closes > NOON:
            earlier = instant(day - ONE_DAY, closes, self._zone)  # a night that now ends before midnight
            end = earlier if earlier > period.start else end
        return Period(period.start, instant(day + ONE_DAY, closes, self._zone) if is_past_midnight else end)

    def _daily(
        self, first: date, last: date, opens: int, closes: int, weekdays: frozenset[int]
    ) -> list[Period]:
        days = (first + ONE_DAY * step for step in range(min((last - first).days + 1, MAX_REPEATS)))
        chosen = [day for day in days if day.weekday() in weekdays or day == last]
        return [Period(instant(day, opens, self._zone), instant(day, closes, self._zone)) for day in chosen]

    def _weekdays(self, old: Periods) -> frozenset[int]:
        """Return the days on which hours repeat, as far as the old periods show."""
        days = [self._day(period.start) for period in old]
        seen = frozenset(day.weekday() for day in days)
        if days[-1] - days[0] >= ONE_WEEK:
            return seen
        skips_weekend = seen <= WORKING_DAYS and any(b.weekday() < a.weekday() for a, b in pairwise(days))
        return WORKING_DAYS if seen == WORKING_DAYS or skips_weekend else EVERY_DAY

    def _hours(self, period: Period) -> tuple[int, int]:
        """Return its start and its end, in minutes after the midnight that it starts from."""
        start, end = (moment.astimezone(self._zone) for moment in (period.start, period.end or period.start))
        opens, closes = (moment.hour * 60 + moment.minute for moment in (start, end))
        return opens, closes + DAY_MINUTES * (end.date() - start.date()).days

    def _day(self, moment: datetime) -> date:
        return moment.astimezone(self._zone).date()

    def _last_day(self, period: Period) -> date:
        last = period.end - timedelta(seconds=1) if period.end else max(period.start, self._published)
        return self._day(last)


def _is_within_a_day(period: Period) -> bool:
    """Return whether it is some hours of one day or night. A day on which the clocks go back has 25."""
    return period.end is not None and period.end - period.start <= ONE_DAY + timedelta(hours=1)
