"""The second pass over a text, which decides which places and times are the disruption's own."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from msgspec.structs import replace

from tocsin.language.phrases import Cue, Span
from tocsin.notices.reader import Context, Period
from tocsin.notices.rules.roles import AFFECTED, Item, MaskedText, assign_roles
from tocsin.notices.rules.scan import EVENTS, UTILITIES, WORKS, Mention, Scan
from tocsin.notices.rules.update_finder import UpdateFinder
from tocsin.notices.times.periods import Timeline, Timing
from tocsin.notices.times.schedules import Calendar, Schedule, SentencePlaces, merge_schedules
from tocsin.notices.times.statements import Statement
from tocsin.notices.times.tokens import Symbol
from tocsin.streets.places import Address, Area, Crossing, District, Landmark, Place, Section, Stop, Street

_NEAR = 20  # characters
_TOPIC = frozenset(["topic"])
_GETTING_AROUND = frozenset(["traffic", "bicycles", "public-transport", "parking", "vehicles", "none"])
_STRETCH = Section | Crossing | Area
_IN_PASSING = Street | Address | Landmark | Stop
_SECONDARY = ("relief", "open", "conditional", "advice", "background")  # roles whose times are a last resort
_FEW_WORDS = 4


class Analysis(Scan):
    """A scan with its `affected` places and its `timings`. All three steps of the reader share one."""

    def __init__(self, text: str, context: Context) -> None:
        super().__init__(text, context)
        time_roles = _assign_roles(self)
        self.affected = _affected(self)
        own = _own_statements(time_roles, has_places=bool(self.affected) or not self.mentions)
        self.timings, self.problems = _timings(self, own, self.affected)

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


def _assign_roles(scan: Scan) -> list[tuple[Statement, str]]:
    """Set each mention's role, and return each statement of time with its role."""
    places = [
        Item(*_first_words(mention, scan.roles.all), "place", is_stretch=isinstance(mention.place, _STRETCH))
        for mention in scan.mentions
    ]
    times = [Item(s.start, s.end, "time", is_stretch=bool(s.days or s.clocks[1:])) for s in scan.statements]
    topics = [Cue(cue.start, cue.start, _TOPIC) for cue in scan.topics.all if cue.tags - _GETTING_AROUND]
    masked = MaskedText(scan.rest, scan.view, scan.language)
    assign_roles(places + times, scan.roles.all + topics, masked, scan.layout)
    _set_aside_unstated(scan, places)
    if len(_affected(scan)) > 1:
        _set_aside_signatures(scan)
        _set_aside_venues(scan)
        _set_aside_causes(scan)
    _restore_if_none_left(scan)
    # A sentence about nothing but places that are set aside does not give the disruption's time.
    aside = {m.sentence for m in scan.mentions if m.role in ("unstated", "bearing")} - scan.effects
    aside -= {mention.sentence for mention in _affected(scan)}
    pairs = zip(scan.statements, times, strict=True)
    return [(s, "background" if t.role == AFFECTED and s.sentence in aside else t.role) for s, t in pairs]


def _affected(scan: Scan) -> list[Mention]:
    return [mention for mention in scan.mentions if mention.role == AFFECTED]


def _first_words(mention: Mention, cues: list[Cue]) -> Span:
    """Return the span of a place's first words, up to any verb that stands inside it."""
    (start, end), *others = mention.spans
    for next_start, next_end in others:
        index = bisect_left(cues, end, key=lambda cue: cue.start)
        if next_start - end > _NEAR or any(cue.start < next_start for cue in cues[index : index + 1]):
            break
        end = next_end
    return start, end


def _set_aside_unstated(scan: Scan, items: list[Item]) -> None:
    """Set aside a street that is merely named, if others are plainly said to be affected."""
    pairs = list(zip(scan.mentions, items, strict=True))
    stated = {_street(m.place) for m, item in pairs if item.is_stated and item.role == AFFECTED} - {""}
    has_others = stated or scan.signs.sentences("city_wide")
    for mention, item in pairs:
        is_in_passing = isinstance(mention.place, _IN_PASSING) and not item.is_stated
        is_other = not isinstance(mention.place, Street) or mention.place.name not in stated
        is_unstated = has_others and is_in_passing and is_other and item.role == AFFECTED
        mention.role = "unstated" if is_unstated else item.role


def _street(place: Place) -> str:
    return "" if isinstance(place, District) else getattr(place, "street", "") or place.label


def _set_aside_signatures(scan: Scan) -> None:
    """Set aside an address in a letterhead or under a signature."""
    affected = _affected(scan)
    busy = scan.effects | {stmt.sentence for stmt in scan.statements if stmt.days}
    offices = (scan.signs.sentences("office") | scan.roles.sentences("contact")) - busy
    body = range(min(busy, default=0), max(busy, default=len(scan.text)) + 1)
    signed = [
        mention
        for mention in affected
        if isinstance(mention.place, Address)
        and mention.sentence not in body
        and not scan.layout.sentences[mention.sentence].is_item
        and not offices.isdisjoint(range(mention.sentence - 1, mention.sentence + 2))
    ]
    if len(signed) < len(affected):
        for mention in signed:
            mention.role = "contact"


def _set_aside_venues(scan: Scan) -> None:
    """Set aside the park or square where an event is held, if streets are closed for it."""
    affected, sentences = _affected(scan), scan.layout.sentences
    closed = {m.sentence for m in affected if not isinstance(m.place, Landmark | District)}
    events = scan.topics.tagged(*EVENTS)
    if not events or not any(index in scan.effects or sentences[index].is_item for index in closed):
        return
    lists = {sentence.passage for sentence in sentences if scan.text[sentence.end - 1] == ":"}
    ends = {scan.layout.index(cue.start): cue.end for cue in reversed(events)}
    for mention in affected:
        sentence, end = sentences[mention.sentence], ends.get(mention.sentence, mention.start)
        is_near = 0 < mention.start - end < _NEAR
        is_beside = is_near and scan.language.small_words.issuperset(scan.words(end, mention.start))
        is_closed = mention.sentence in scan.effects or sentence.is_item or sentence.passage in lists
        if isinstance(mention.place, Landmark) and (is_beside or not is_closed):
            mention.role = "bearing"


def _set_aside_causes(scan: Scan) -> None:
    """Set aside the site of a burst main, if the text goes on to say who is left without water."""
    causes = {cue.end + 1 for cue in scan.signs.tagged("cause")} if scan.topics.sentences(*UTILITIES) else ()
    affected = _affected(scan)
    for mention in affected:
        if mention.start in causes and not isinstance(mention.place, Section | District):
            others = (other for other in (affected[0], affected[-1]) if other is not mention)
            if any(o.role == AFFECTED and abs(o.start - mention.spans[0][1]) > _NEAR for o in others):
                mention.role = "cause"


def _restore_if_none_left(scan: Scan) -> None:
    """Restore places if none is left: "Oak Street stays open during paving" is about Oak Street."""
    route = () if scan.roles.tagged("detour") else ("directions",)  # with no detour, it is a race's route
    for role in ("bearing", "advice", "background", "open", *route):
        if any(role == "open" or not isinstance(mention.place, District) for mention in _affected(scan)):
            return
        for mention in scan.mentions:
            mention.role = AFFECTED if mention.role == role else mention.role


def _timings(scan: Scan, own: list[Statement], affected: list[Mention]) -> tuple[list[Timing], list[str]]:
    """Return the timings of the disruption's own statements, and any problems with them."""
    calendar = Calendar(scan.published.date())
    places = _places_by_sentence(scan, affected) if len(scan.statements) > 1 else {}
    schedules = merge_schedules(own, calendar, places)
    if len(schedules) > 1:
        core = scan.effects | {mention.sentence for mention in affected}
        placeless = scan.effects - places.keys()
        if any(s.days and s.has_clock and s.sentence in placeless for s in schedules):
            # The sentence that gives the effect its time names no place, so the others' bare days are asides.
            core &= scan.effects | {s.sentence for s in schedules if s.has_clock or s.is_range}
        schedules = _without_background(scan, _without_asides(scan, schedules, core))
    timeline = Timeline(schedules, places, is_event=bool(scan.topics.sentences(*EVENTS, "health")))
    return timeline.timings(scan.published, calendar.problems), calendar.problems


def _places_by_sentence(scan: Scan, affected: list[Mention]) -> SentencePlaces:
    """Return the names of each sentence's places. A street has the same name as a section of it."""
    places: dict[int, set[object]] = defaultdict(set)
    for mention in affected:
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
