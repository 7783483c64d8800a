"""The second pass over a text, which finds the disruption's own times and pairs them with its places."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from msgspec.structs import replace

from tocsin.notices.reader import Context, Extraction, Mark, Period, Periods, Site, ordered
from tocsin.notices.rules.layout import Layout
from tocsin.notices.rules.roles import REASONS, assign_roles
from tocsin.notices.rules.scan import EVENTS, WORKS, Mention, Scan
from tocsin.notices.rules.update_finder import UpdateFinder
from tocsin.notices.times.periods import Timeline, Timing
from tocsin.notices.times.schedules import Calendar, Schedule, SentencePlaces, merge_schedules
from tocsin.notices.times.statements import Statement
from tocsin.notices.times.tokens import Symbol
from tocsin.streets.places import District, Place

NO_PLACE = "The notice names no affected place that could be recognised."
NO_TIME = "The notice gives no time that could be recognised."

_Item = Mention | Timing
_SECONDARY = ("relief", "open", "conditional", "advice", "background")  # roles whose times are a last resort
_FEW_WORDS = 4


class Analysis(Scan):
    """A scan with the roles of its places, and its `timings`. All three steps of the reader share one."""

    def __init__(self, text: str, context: Context) -> None:
        super().__init__(text, context)
        time_roles = assign_roles(self)
        own = _own_statements(time_roles, has_places=bool(self.affected) or not self.mentions)
        self.timings, self.problems = _timings(self, own)

    @property
    def periods(self) -> set[Period]:
        return {period for timing in self.timings for period in timing.periods}

    @property
    def is_dated(self) -> bool:
        return any(timing.is_dated for timing in self.timings)

    @property
    def is_placed(self) -> bool:
        return bool(self.affected) or self.is_city_wide

    @property
    def is_city_wide(self) -> bool:
        """Whether it names no affected place, and speaks of the whole city, the weather or the air."""
        if self.affected:
            return False
        is_named = any(self.text[cue.end + 1 : cue.end + 2].isupper() for cue in self.signs.tagged("whole"))
        is_implied = self.topics.tagged("weather", "air-quality")
        return bool(is_named or is_implied or self.signs.tagged("city_wide"))

    @cached_property
    def updates(self) -> UpdateFinder:
        return UpdateFinder(self)


def extract_planned(analysis: Analysis) -> Extraction:
    """Return each affected place with its periods, as the text first announces them."""
    problems: list[str] = []
    checked = (replace(t, periods=tuple(_plausible(t, analysis, problems))) for t in analysis.timings)
    timings = [timing for timing in checked if timing.periods]
    every = ordered(period for timing in timings for period in timing.periods)
    # Places share their tuples of periods, so each tuple is taken once and not sorted again for each place.
    by_place: dict[Place, dict[int, Periods]] = {mention.place: {} for mention in analysis.affected}
    for mention, periods in _attach_periods(analysis.affected, timings, analysis.layout).items():
        by_place[mention.place][id(periods)] = periods
    if not analysis.is_placed:
        problems.append(NO_PLACE)
    if not every:
        problems.append(NO_TIME)
    return Extraction(
        sites=tuple(Site(place, _joined(list(found.values())) or every) for place, found in by_place.items()),
        periods=every,
        city_wide=analysis.is_city_wide,
        until_further_notice=any(t.is_open for t in timings) and any(not period.end for period in every),
        marks=_marks(analysis, timings),
        problems=tuple(dict.fromkeys(analysis.problems + problems)),
    )


def without_overlaps(marks: list[Mark]) -> tuple[Mark, ...]:
    """Return the marks in order. Of two that overlap, the later is cut short."""
    kept, reached = [], 0
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if mark.end > reached:
            kept.append(mark if mark.start >= reached else replace(mark, start=reached))
            reached = mark.end
    return tuple(kept)


def _timings(scan: Scan, own: list[Statement]) -> tuple[list[Timing], list[str]]:
    """Return the timings of the disruption's own statements, and any problems with them."""
    calendar = Calendar(scan.published.date())
    places = _places_by_sentence(scan) if len(scan.statements) > 1 else {}
    schedules = merge_schedules(own, calendar, places)
    if len(schedules) > 1:
        core = scan.effects | {mention.sentence for mention in scan.affected}
        placeless = scan.effects - places.keys()
        if any(s.days and s.has_clock and s.sentence in placeless for s in schedules):
            # The sentence that gives the effect its time names no place, so the others' bare days are asides.
            core &= scan.effects | {s.sentence for s in schedules if s.has_clock or s.is_range}
        schedules = _without_background(scan, _without_asides(scan, schedules, core))
    timeline = Timeline(schedules, places, is_event=bool(scan.topics.sentences(*EVENTS, "health")))
    return timeline.timings(scan.published, calendar.problems), calendar.problems


def _places_by_sentence(scan: Scan) -> SentencePlaces:
    """Return the names of each sentence's places. A street has the same name as a section of it."""
    places: dict[int, set[object]] = defaultdict(set)
    for mention in scan.affected:
        if not isinstance(mention.place, District):
            name = getattr(mention.place, "street", "") or getattr(mention.place, "name", "")
            words = frozenset(re.findall(r"\w+", name.lower())) - scan.language.common
            places[mention.sentence].add(words or mention.place)
    return {index: frozenset(names) for index, names in places.items()}


def _own_statements(roles: list[tuple[Statement, str]], has_places: bool) -> list[Statement]:
    """Drop an office's hours, and those of a tanker or of advice unless the disruption has none."""
    pairs = [(stmt, role) for stmt, role in roles if role != "contact"]
    # "Will be open again at five" is no news of a street that stays open.
    reopenings = {stmt.sentence for stmt, _ in pairs if stmt.is_ending}
    # Nor is "has been moved to Thursday" news of a substitute.
    moves = {stmt.sentence for stmt, _ in pairs if Symbol.MOVED in stmt.link}
    excused = {"open": reopenings, "relief": moves}
    own = [s for s, role in pairs if role not in _SECONDARY or s.sentence in excused.get(role, ())]
    advised = [stmt for stmt, role in pairs if role == "advice"]
    has_clocks = any(stmt.clocks for stmt in own)
    if own and own[0].role == "end" and all(stmt.role == "end" or not stmt.link for stmt in own):
        return [stmt for stmt in advised if stmt.start < own[0].start] + own  # "move your car by seven"
    if any(stmt.days for stmt in own) and (has_clocks or has_places):
        has_opening = any(stmt.clocks and stmt.role != "end" for stmt in own)
        hours = [replace(s, role="") for s in advised if s.clocks and (len(s.clocks) == 2 or has_clocks)]
        return own if has_opening else sorted(own + hours[:1], key=lambda stmt: stmt.start)
    return [stmt for stmt, role in pairs if role not in _SECONDARY or stmt.days or not has_clocks]


def _without_asides(scan: Scan, schedules: list[Schedule], core: set[int]) -> list[Schedule]:
    """Drop the times of sentences that are not about the work, if the main sentences give an end."""
    main = [schedule for schedule in schedules if schedule.sentence in core]
    has_days, has_hours = any(s.days for s in main), any(s.opens for s in main)
    if not any(s.has_end for s in main) or not (has_days or has_hours):
        return schedules
    about = scan.topics.sentences("closure", "outage", WORKS) | scan.roles.sentences("subject", "detour")
    events = scan.topics.sentences(*EVENTS) - about

    def adds(schedule: Schedule) -> bool:
        sentence = scan.layout.sentences[schedule.sentence]
        if not has_hours and schedule.has_clock and not schedule.days:
            return True
        if not (schedule.days or schedule.closes or schedule.last):
            return False
        if schedule.sentence in events or not schedule.has_start:
            return False
        if sentence.is_item or schedule.sentence in about:
            return True
        words = scan.words(sentence.start, min(sentence.end, sentence.start + 500))
        return sum(word not in scan.language.common for word in words) <= _FEW_WORDS

    kept = []
    for schedule in schedules:
        if schedule.sentence in core or adds(schedule):
            kept.append(schedule)
        elif not has_days or (not main[0].days and schedule.sentence < main[0].sentence):
            # The disruption's hours lean on this day.
            kept.append(replace(schedule, opens=None, closes=None, has_hours=False, is_onward=False))
    return kept


def _without_background(scan: Scan, schedules: list[Schedule]) -> list[Schedule]:
    """Drop a dateline, a day in the story behind the notice, and a "next week" that is dated."""
    today = scan.published.date()
    latest = max((s.last_day for s in schedules if s.last_day and not _is_dateline(scan, s)), default=None)
    has_exact = any(schedule.days and not schedule.is_vague for schedule in schedules)

    def is_background(schedule: Schedule) -> bool:
        if schedule.is_vague and not schedule.has_clock:
            return has_exact
        if latest and not schedule.has_start and schedule.last and schedule.last < today <= latest:
            return True
        if not latest or schedule.is_range or schedule.last or not schedule.days:
            return False
        day = schedule.days[0][0]
        if _is_dateline(scan, schedule):
            return day <= today or (day < latest and schedule.sentence == len(scan.layout.sentences) - 1)
        return day < today <= latest and not schedule.is_onward and not schedule.closes

    return [schedule for schedule in schedules if not is_background(schedule)]


def _is_dateline(scan: Scan, schedule: Schedule) -> bool:
    """Return whether a schedule is a lone date on a line of its own or in front of a press release."""
    if schedule.has_clock or schedule.is_range or len(schedule.spans) > 1:
        return False
    (start, end), sentence = schedule.spans[0], scan.layout.sentences[schedule.sentence]
    if scan.text[start:end].isalpha() or start - sentence.start >= 30:
        return False
    after = scan.text[end : min(sentence.end, end + 10)].strip()
    is_alone = len(scan.text[sentence.start : start].split()) <= 2 and len(after) <= 4 and ":" not in after
    return is_alone or (after.startswith((")", "\N{EN DASH}", "\N{EM DASH}")) and schedule.sentence < 3)


def _attach_periods(mentions: list[Mention], timings: list[Timing], layout: Layout) -> dict[Mention, Periods]:
    """Pair places with times within a sentence, then a line, a passage and the whole text."""
    if len(timings) < 2:
        return {}
    scopes = [(index, each.line, each.passage, 0) for index, each in enumerate(layout.sentences)]
    attached: dict[Mention, Periods] = {}
    free: list[_Item] = sorted([*mentions, *timings], key=lambda item: item.spans[0][0])
    for scope in zip(*scopes, strict=True):
        groups = defaultdict(list)
        for item in free:
            groups[scope[item.sentence]].append(item)
        free = [item for group in groups.values() for item in _pair(group, attached, layout)]
    return attached


def _pair(items: list[_Item], attached: dict[Mention, Periods], layout: Layout) -> list[_Item]:
    """Pair alternating runs of places and of times, working back from the last. Return the unpaired items."""
    runs = [list(run) for _, run in groupby(items, type)]
    if len(runs) < 2:
        return items
    left = runs.pop(0) if len(runs) % 2 else []
    if left and isinstance(left[0], Timing):  # a time on either side of the places: both are theirs
        runs[1] = left + runs[1]
        left = []
    for first, second in zip(runs[::2], runs[1::2], strict=True):
        attached |= _together(first + second)
    last = items[-1]
    if layout.sentences[last.sentence].is_heading and last.sentence == items[0].sentence:
        return [*left, *(item for run in runs[-2:] for item in run if isinstance(item, Timing))]
    if left and left[0].sentence == last.sentence:  # "A is closed on Monday, and so is B"
        attached |= _together(left + runs[0])
        return []
    return left


def _together(items: list[_Item]) -> dict[Mention, Periods]:
    periods = ordered(period for item in items if isinstance(item, Timing) for period in item.periods)
    return {item: periods for item in items if isinstance(item, Mention)}


def _joined(found: list[Periods]) -> Periods:
    return found[0] if len(found) == 1 else ordered(period for periods in found for period in periods)


def _plausible(timing: Timing, analysis: Analysis, problems: list[str]) -> Iterator[Period]:
    minimum = analysis.context.minimum_date
    for period in timing.periods:
        if period.start.date() < minimum:
            problems.append(f"A date before {minimum} was taken for a mistake and left out.")
        elif period.end and period.end <= period.start:
            end = f"{period.end:%Y-%m-%d %H:%M}"
            problems.append(f"The end, {end}, is not after the start, so it is left open.")
            yield Period(period.start)
        else:
            yield period


def _marks(analysis: Analysis, timings: list[Timing]) -> tuple[Mark, ...]:
    marks = [Mark(*span, "time") for timing in timings for span in timing.spans]
    for mention in analysis.mentions:
        reason = REASONS.get(mention.role, "")
        marks += (Mark(*span, "aside" if reason else "place", reason) for span in mention.spans)
    return without_overlaps(marks)
