"""Schedules: the days and hours that belong together, however many statements it took to give them."""

from calendar import day_name, monthrange
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from itertools import groupby, zip_longest

from msgspec import Struct
from msgspec.structs import replace

from tocsin.language.phrases import Span
from tocsin.notices.times.grammar import weekdays_between
from tocsin.notices.times.statements import Statement
from tocsin.notices.times.tokens import EVERY_DAY, ONE_WEEK, Clock, Day, Length, Symbol

DayRange = tuple[date, date]
SentencePlaces = Mapping[int, frozenset[object]]  # the affected places of each sentence that has any

_PAST_WEIGHT = 3  # notices look ahead: a day behind counts as three ahead when a year is chosen
_MERGE_REACH = 3  # how many schedules back a sentence may add to


class Schedule(Struct, kw_only=True, eq=False):
    """Dated days with their hours. It grows as further statements add to it."""

    sentence: int
    spans: list[Span] = []
    days: list[DayRange] = []
    last: date | None = None  # an end given apart from the start
    opens: Clock | None = None
    closes: Clock | None = None
    length: Length | None = None
    weekdays: frozenset[int] | None = None  # given when it repeats
    skipped: list[DayRange] = []
    part: str = ""
    has_hours: bool = False  # the two clocks came as a pair, so they hold for each day
    has_bare_weekdays: bool = False  # "Monday to Friday", which may turn out to select from a range
    is_vague: bool = False  # "next week"
    is_continuous: bool = False
    is_onward: bool = False  # "from Monday", not "on Monday"
    is_open: bool = False
    ends_with_event: bool = False
    ends_in_morning: bool = False  # so its last night begins on the day before `last`
    has_same_hours: bool = False
    is_past: bool = False

    @property
    def has_clock(self) -> bool:
        return bool(self.opens or self.closes)

    @property
    def is_dated(self) -> bool:
        return bool(self.days or self.last)

    @property
    def has_start(self) -> bool:
        return bool(self.days or self.opens)

    @property
    def has_end(self) -> bool:
        return bool(self.closes or self.last or self.length or self.is_range)

    @property
    def last_day(self) -> date | None:
        return self.last or (self.days[-1][1] if self.days else None)

    @property
    def is_range(self) -> bool:
        return bool(self.days) and self.last_day != self.days[0][0]


class Calendar:
    """Gives dates to the partly stated days of one text, and collects its doubts in `problems`."""

    def __init__(self, today: date) -> None:
        self.today = self._latest = today
        self.problems: list[str] = []
        self._stated: dict[int, date] = {}

    def expect(self, days: Iterable[Day]) -> None:
        """Note the text's dates, so that a bare "Saturday" can mean one that is dated further on."""
        for day in dict.fromkeys(days):
            if day.month and day.day and (found := self._dated(day, self.today)) and found >= self.today:
                self._stated.setdefault(found.weekday(), found)

    def date_of(
        self, day: Day, *, after: date | None = None, near: date | None = None, past: bool = False
    ) -> date | None:
        """Return a day's date, or None if there is no such date.

        `after` is the start of the range that this day ends, and `near` is a date beside it that has a year.
        """
        if day.month or day.is_month_end:
            found = self._checked(day, after or near or self.today, after, past)
        elif day.offset is not None:
            found = ((after or self._latest) if day.is_next_day else self.today) + timedelta(day.offset)
        elif day.weekday is None:
            found = self._by_number(day.day, after)
        else:
            found = self._by_weekday(day, after, past)
        if found:
            found -= timedelta(day.is_eve)
            self._latest = found
            if day.month and found >= self.today:
                self._stated[found.weekday()] = found
        return found

    def remember(self, first: date, last: date) -> None:
        """Note a range of up to a week, so that a bare weekday after it lies within it."""
        if self.today <= first < last < first + ONE_WEEK:
            days = (first + timedelta(step) for step in range((last - first).days + 1))
            self._stated.update((day.weekday(), day) for day in days)

    def _checked(self, day: Day, pivot: date, after: date | None, past: bool) -> date | None:
        """Return the date, and report it if it is impossible or contradicts its weekday."""
        found = self._dated(day, pivot, after, past)
        if not found:
            self.problems.append(f"Month {day.month} has no day {day.day}, so that date was left out.")
        elif day.weekday is not None and found.weekday() != day.weekday:
            other = day.is_swappable and self._dated(replace(day, month=day.day, day=day.month), pivot, after)
            named = day_name[day.weekday]
            if other and other.weekday() == day.weekday:
                self.problems.append(f"{found} is not a {named}, so the date was read as {other}.")
                return other
            self.problems.append(f"The notice says {named}, but {found} is a {day_name[found.weekday()]}.")
        return found

    def _dated(self, day: Day, pivot: date, after: date | None = None, past: bool = False) -> date | None:
        if day.year:
            return _date(day.year, day)
        if not day.month:
            day = replace(day, month=pivot.month)
        if (soon := _date(pivot.year, day)) and 0 <= (soon - pivot).days < 183:
            return soon

        def distance(candidate: date) -> tuple[bool, int]:
            ahead = (candidate - pivot).days
            weight = 1 if past else _PAST_WEIGHT
            # An end that falls a little before its start is a slip, not a range of almost a year.
            is_barred = bool(after) and ahead < -31
            return is_barred, max(ahead, -ahead * weight)

        in_each_year = (_date(pivot.year + step, day) for step in (-1, 0, 1))
        candidates = sorted(filter(None, in_each_year), key=distance)
        agreeing = (c for c in candidates[:2] if c.weekday() == day.weekday and -183 < (c - pivot).days < 330)
        return next(agreeing, candidates[0] if candidates else None)

    def _by_number(self, number: int, after: date | None) -> date:
        """Return the next such day of a month, from a little before the text's own dates."""
        start = after or max(self.today, min(self._stated.values(), default=self.today) - 2 * ONE_WEEK)
        return next(day for step in range(63) if (day := start + timedelta(step)).day == max(1, number))

    def _by_weekday(self, day: Day, after: date | None, past: bool) -> date:
        weekday, today = day.weekday or 0, self.today
        if after:
            return _next_weekday(after, weekday)
        coming = _next_weekday(today, weekday)
        if day.day:
            nearby = (coming + ONE_WEEK * weeks for weeks in range(-1, 9))
            return next((each for each in nearby if each.day == day.day), coming)
        if past or day.weeks == -1:
            return coming - ONE_WEEK if coming > today or day.weeks == -1 else coming
        if day.until_weekday is not None and day.weeks != 1 and today.weekday() > weekday:
            return today  # this weekend, said on its Sunday
        if day.weeks == 1:
            return today + timedelta(7 - today.weekday() + weekday)
        if day.weeks == 0:
            return coming
        if weekday in self._stated:
            return self._stated[weekday]
        return _next_weekday(self._latest, weekday) if self._latest > today + ONE_WEEK else coming


def merge_schedules(
    statements: list[Statement], calendar: Calendar, places: SentencePlaces
) -> list[Schedule]:
    """Return a text's schedules. A later sentence may add to an earlier one, as with an end."""
    statements = _without_superseded(statements)
    calendar.expect(day for statement in statements for pair in statement.days for day in pair)
    schedules: list[Schedule] = []
    dated = None
    sentences = [list(group) for _, group in groupby(statements, lambda each: each.sentence)]
    if sentences and all(each.is_revision and each.role == "end" for each in sentences[0]):
        sentences.append(sentences.pop(0))  # a new end on top of the old text amends what follows it
    for sentence in sentences:
        is_revision = any(statement.is_revision for statement in sentence)
        for new in _of_sentence(sentence, calendar, dated):
            reach = 1 if new.opens and not new.days else _MERGE_REACH
            recent = reversed(schedules[-reach:])
            related = (s for s in recent if is_revision or not have_other_places(s, new, places))
            if old := next((s for s in related if _can_absorb(s, new, is_revision)), None):
                _absorb(old, new, is_revision)
            else:
                schedules.append(new)
                dated = new if new.days else dated
    return schedules


def have_other_places(first: Schedule, second: Schedule, places: SentencePlaces) -> bool:
    """Return whether two schedules are each about places of their own."""
    a, b = places.get(first.sentence), places.get(second.sentence)
    return bool(a and b and not (a <= b or b <= a))


def weekdays_in(days: list[DayRange]) -> frozenset[int]:
    """Return the days of the week that the ranges cover."""
    return frozenset((a.weekday() + step) % 7 for a, b in days for step in range((b - a).days % 7 + 1))


def _next_weekday(start: date, weekday: int) -> date:
    return start + timedelta((weekday - start.weekday()) % 7)


def _date(year: int, day: Day) -> date | None:
    if not (1900 <= year < 2200 and 1 <= day.month <= 12):
        return None
    length = monthrange(year, day.month)[1]
    number = length if day.is_month_end else day.day
    return date(year, day.month, number) if 1 <= number <= length else None


def _of_sentence(
    statements: list[Statement], calendar: Calendar, before: Schedule | None
) -> Iterator[Schedule]:
    """Yield the schedules of one sentence. A statement joins the last unless it contradicts it."""
    years = (day for statement in statements for pair in statement.days for day in pair if day.year)
    near = next((found for day in years if (found := Calendar(calendar.today).date_of(day))), None)
    current = Schedule(sentence=statements[0].sentence)
    previous = None
    for statement, following in zip_longest(statements, statements[1:]):
        is_end = _is_end(statement, previous, following, current)
        if is_end:
            statement.role = "end"
        started = current if current.days else before
        after = started.days[0][0] if started and started.days and is_end else None
        days = _dates(statement, calendar, after, near)
        if statement.days and not days:
            continue
        if not _add(current, statement, days):
            yield current
            before, current = current, Schedule(sentence=statement.sentence)
            _add(current, statement, days)
        current.spans.append((statement.start, statement.end))
        previous = statement
    if current.spans:
        yield current


def _is_end(
    statement: Statement, previous: Statement | None, following: Statement | None, current: Schedule
) -> bool:
    """Return whether a statement gives the end of the schedule that is being built."""
    if statement.role or not previous:
        return statement.role == "end" or (not statement.role and statement.follows("TO"))
    link = statement.link
    rest = following if following and following.follows("COMMA? FROM?") else None  # of the same moment
    if len(statement.clocks) == 2 or len(statement.days) > 1:
        return False
    awaits_end = current.is_onward and not current.closes
    if statement.follows("COMMA* TO") or (awaits_end and link.endswith(Symbol.TO)):
        return True
    has_other_verb = Symbol.AND + Symbol.WORD in link
    if has_other_verb and current.opens and not current.closes and not statement.is_after_place:
        return bool(statement.clocks or (rest and rest.clocks))  # off at 9 and on at 5
    if link == Symbol.DASH:  # between two moments, unless it only sets a clock apart from its day
        is_started = current.days and current.opens and not current.closes
        return bool(is_started or (statement.clocks and rest and rest.days))
    if previous.role == "end":  # the other half of the same moment
        is_missing = not (current.last if statement.days else current.closes)
        return is_missing and statement.follows("COMMA | DASH | WORD*")
    if statement.clocks and statement.is_adjacent and previous.days:
        return previous.days[-1][0] is not previous.days[-1][1] and not current.weekdays
    if statement.days and len(previous.clocks) == 2 and statement.is_adjacent:  # Fri 10 pm to 5 am Sat
        first, last = statement.days[0]
        is_single = len(current.days) == 1 and not current.is_range and first is last
        return is_single and not (rest and len(rest.clocks) == 2)
    return False


def _dates(statement: Statement, calendar: Calendar, after: date | None, near: date | None) -> list[DayRange]:
    found: list[DayRange] = []
    for first, last in statement.days:
        listed = found[-1][1] if found and not first.month else None
        start = calendar.date_of(first, after=after or listed, near=near, past=statement.is_past)
        end = start if last is first else calendar.date_of(last, after=start)
        if end and last.until_weekday is not None:
            end = calendar.date_of(Day(weekday=last.until_weekday), after=end)
        if start and end:
            calendar.remember(start, end)
            found.append((start, start if statement.is_one_night else end))
    return found


def _add(schedule: Schedule, statement: Statement, days: list[DayRange]) -> bool:
    """Add a statement to a schedule. Return False, and change nothing, if the schedule says otherwise."""
    last = schedule.last_day
    is_within = days and schedule.days and last and schedule.days[0][0] < days[0][0] <= last
    if statement.role == "except" or (is_within and statement.link.endswith(Symbol.EXCEPT + Symbol.WORD)):
        if weekdays := statement.weekdays or _bare_weekdays(statement):
            schedule.weekdays = (schedule.weekdays or EVERY_DAY) - weekdays
        else:
            schedule.skipped += days
    elif days:
        return _add_days(schedule, statement, days)
    elif statement.clocks:
        return _add_clocks(schedule, statement)
    elif statement.weekdays:
        if schedule.weekdays not in (None, EVERY_DAY) and schedule.has_hours:
            return statement.weekdays == EVERY_DAY
        schedule.weekdays = statement.weekdays & (schedule.weekdays or EVERY_DAY) or statement.weekdays
    else:
        schedule.length = schedule.length or statement.length
        schedule.part = schedule.part or statement.part.replace("night", "evening")
        schedule.is_open |= statement.symbol == Symbol.OPEN_END
        schedule.ends_with_event |= statement.symbol == Symbol.EVENT_END
        schedule.is_continuous |= statement.symbol == Symbol.CONTINUOUS
        schedule.has_same_hours |= statement.symbol == Symbol.SAME_HOURS
    return True


def _bare_weekdays(statement: Statement) -> frozenset[int]:
    """Return the days of the week that a statement names, unless it also has dates or a "tomorrow"."""
    sets = [weekdays_between(first, last) for first, last in statement.days]
    is_bare = all(sets) and all(first.offset is None for first, _ in statement.days)
    return frozenset().union(*sets) if is_bare else frozenset()


def _add_days(schedule: Schedule, statement: Statement, days: list[DayRange]) -> bool:
    named = _bare_weekdays(statement)
    if statement.role == "end":
        if schedule.last not in (None, days[-1][1]) and not statement.is_revision:
            return False
        if schedule.has_bare_weekdays and schedule.is_range and not named:  # Monday to Friday, until 30 June
            schedule.weekdays, schedule.days = weekdays_in(schedule.days), []
        schedule.last = days[-1][1]
        schedule.ends_in_morning = statement.days[-1][1].part == "morning"
        schedule.has_hours &= not (statement.is_adjacent and schedule.weekdays is None)
        return True
    is_long = schedule.is_range or schedule.is_onward or schedule.length or schedule.last
    if named and len(named) > 1 and is_long and not schedule.has_bare_weekdays and not schedule.weekdays:
        schedule.weekdays = named
        return True
    may_date_them = schedule.has_bare_weekdays and not named
    if schedule.is_vague and not schedule.has_hours:
        pass  # an exact day takes the place of "next week"
    elif may_date_them and (schedule.is_range or days[0][0].weekday() in weekdays_in(schedule.days)):
        schedule.weekdays = weekdays_in(schedule.days) if schedule.is_range else schedule.weekdays
    elif (schedule.days and schedule.days != days) or (schedule.last and schedule.last < days[0][0]):
        return False
    schedule.days, schedule.has_bare_weekdays = days, bool(named)
    schedule.is_vague = statement.days[0][0].until_weekday is not None
    schedule.part = statement.days[0][0].part or schedule.part
    schedule.is_onward |= statement.role == "start"
    schedule.is_past |= statement.is_past
    return True


def _add_clocks(schedule: Schedule, statement: Statement) -> bool:
    if len(statement.clocks) == 2:
        if schedule.has_clock:
            return False
        schedule.opens, schedule.closes = statement.clocks
        schedule.has_hours = True
    elif statement.role == "end":
        if schedule.closes and not statement.is_revision:
            return False
        schedule.closes = statement.clocks[0]
    elif schedule.opens or (schedule.closes and schedule.days):
        return False
    else:
        schedule.opens = statement.clocks[0]
        if not schedule.days or statement.follows_start_verb:
            schedule.is_onward |= statement.role == "start"
        schedule.is_past |= statement.is_past
    return True


def _without_superseded(statements: list[Statement]) -> list[Statement]:
    """Drop former times, unless nothing takes their place: work put off a day keeps its hours."""
    current = [statement for statement in statements if not statement.is_superseded]
    has_clocks = any(statement.clocks for statement in current)
    if not any(statement.days for statement in current):
        return [s for s in statements if not (s.is_superseded and s.clocks and has_clocks)]
    hours = [replace(statement, link=Symbol.WORD) for statement in statements if len(statement.clocks) == 2]
    return current if has_clocks else current + hours[:1]


def _can_absorb(old: Schedule, new: Schedule, is_revision: bool) -> bool:
    """Return whether `new` only adds what `old` lacks."""
    if new.has_hours or (new.opens and old.opens):
        return False
    if new.has_start and (old.has_hours or (old.sentence == new.sentence and not is_revision)):
        return False
    if new.days and not (old.days or old.has_clock or old.last or old.length):
        return False
    first_days = {schedule.days[0][0] for schedule in (old, new) if schedule.days}
    if len(first_days) > 1 or any(s.last and s.last < day for s in (old, new) for day in first_days):
        return False
    is_other_day = new.last not in (None, old.last_day) and (old.last or old.is_range)
    is_other_clock = new.closes and old.closes not in (None, new.closes)
    return is_revision or not (is_other_day or is_other_clock)


def _absorb(old: Schedule, new: Schedule, is_revision: bool) -> None:
    if is_revision and new.length and old.last_day and new.length.unit in ("days", "weeks"):
        old.last = old.last_day + timedelta(**{new.length.unit: new.length.count})
    if not old.is_range:
        old.days = new.days or old.days
    old.last, old.opens, old.closes = new.last or old.last, new.opens or old.opens, new.closes or old.closes
    old.length, old.weekdays = old.length or new.length, old.weekdays or new.weekdays
    old.is_continuous |= new.is_continuous
    old.is_onward |= new.is_onward
    old.is_open |= new.is_open
    old.ends_with_event |= new.ends_with_event
    old.ends_in_morning |= new.ends_in_morning
    old.skipped += new.skipped
    old.spans += new.spans
