"""The model's answers: their schemas, and the checks that leave out what the notice does not state.

The schemas are sent to the model with these names and fields.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from tocsin._core.llm import Schema, schema_of
from tocsin.notices.llm.text import Span, Wording, quoted
from tocsin.notices.periods import map_periods
from tocsin.notices.reader import CATEGORIES, MAX_CATEGORIES, Context, Extraction, Mark, Period, Site, ordered
from tocsin.notices.rules import amendments
from tocsin.notices.rules.amendments import as_postponed
from tocsin.notices.rules.analysis import Analysis
from tocsin.notices.rules.clauses import VERBS
from tocsin.notices.rules.words import language_of
from tocsin.notices.times.rescheduler import Rescheduler
from tocsin.notices.times.tokens import Symbol
from tocsin.streets import places
from tocsin.streets.places import Compass, Coordinates, End, Place

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

T = TypeVar("T")

_LONGEST_BOUNDED_LIST = 12  # Gemini refuses a schema with large bounds on nested lists

MAX_RECURRING_DAYS = 731
OPEN_RECURRING_DAYS = 7

_DAY = timedelta(1)
_CLOCK = re.compile(r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)(?::00)?")
_LAST_YEAR = 2199

_UNSTATED_TIME = "The model gave a time that the notice does not state, so it was left out."
_NOUNS = {"cancelled": "a cancellation", "postponed": "a postponement", "reopened": "its end"}


class Disruption(Struct, kw_only=True):
    sentences: list[int]
    issuer: str = ""
    is_informative: bool = False
    is_relevant: bool
    is_unreadable: bool = False
    is_follow_up: bool = False


def _listing(item: type[Struct], **limits: int) -> Meta:
    return Meta(extra_json_schema={"items": schema_of(item), **limits})


class Split(Struct):
    parts: Annotated[list[Any], _listing(Disruption, minItems=1)]


def split_schema(numbers: list[int]) -> Schema:
    """Bound the sentence numbers, or a small model repeats one number until it is cut off."""
    schema = schema_of(Split)
    parts = schema["properties"]["parts"]
    sentences = parts["items"]["properties"]["sentences"]
    sentences["items"] |= {"minimum": min(numbers), "maximum": max(numbers)}
    if len(numbers) <= _LONGEST_BOUNDED_LIST:
        parts["maxItems"] = sentences["maxItems"] = len(numbers)
    return schema


class Categories(Struct):
    categories: Annotated[
        list[Any], Meta(extra_json_schema={"items": {"enum": [*CATEGORIES]}, "maxItems": MAX_CATEGORIES})
    ]


class Time(Struct):
    words: str = ""
    first_day: str = ""
    start_time: str = ""
    last_day: str = ""
    end_time: str = ""
    repeats_on: Annotated[list[Weekday], Meta(max_length=7)] = []
    until_further_notice: bool = False


class Limit(Struct):
    kind: Literal["street", "number", "coordinates", "dead_end"] = "street"
    name: str = ""
    distance: str = ""
    direction: Literal["none", "N", "NE", "E", "SE", "S", "SW", "W", "NW"] = "none"  # Gemini allows no ""

    @property
    def compass(self) -> Compass:
        return "" if self.direction == "none" else self.direction


class Mention(Struct):
    kind: Literal[
        "section", "street", "address", "crossing", "block", "area", "district", "landmark", "stop", "parcel",
        "school", "kindergarten", "coordinates",
    ]  # fmt: skip
    name: str = ""
    number: str = ""
    limits: list[Limit] = []
    times: Annotated[list[Any], _listing(Time)] = []


class Facts(Struct):
    places: Annotated[list[Any], _listing(Mention)] = []
    times: Annotated[list[Any], _listing(Time)] = []
    is_city_wide: bool = False
    cancellation: str = ""
    postponement: str = ""
    reopening: str = ""
    former_times: Annotated[list[Any], _listing(Time)] = []
    cancelled_times: Annotated[list[Any], _listing(Time)] = []
    cancelled_places: list[str] = []


def valid(items: list[Any], struct: type[T], problems: list[str]) -> Iterator[T]:
    """Yield the valid items of a list, and add a problem for each of the others."""
    noun = struct.__name__.lower()
    for item in items:
        if isinstance(item, dict):  # a model that is not held to the schema writes null for an empty value
            item = {key: value for key, value in item.items() if value is not None}
        try:
            yield msgspec.convert(item, struct)
        except msgspec.ValidationError:
            problems.append(f"A {noun} in the model's answer was invalid and was left out.")


class ExtractionBuilder:
    """Collects the model's answers about the passages of one notice into one extraction."""

    def __init__(self, text: str, context: Context) -> None:
        self._wording, self._context = Wording(text, context.city), context
        self._text = text
        self._sites: dict[Place, set[Period]] = {}
        self._general: set[Period] = set()
        self._mistimed: set[Place] = set()  # their own times were lost, and the notice's would be wrong
        self._marks: list[Mark] = []
        self._problems: list[str] = []
        self._status_words: dict[str, str] = {}  # for each status that takes a notice off the map
        self._former: set[Period] = set()
        self._cancelled: set[Period] = set()
        self._cancelled_places: list[Place] = []
        self._is_city_wide = self._is_open = self._names_places = False

    def add(self, facts: Facts) -> None:
        general = self._periods(facts.times, (0, 0))
        self._general |= general
        for mention in valid(facts.places, Mention, self._problems):
            search = _PlaceSearch(self._wording, _anchor(mention, self._wording), self._problems)
            try:
                self._add_site(search.place(mention), search.spans, mention.times, general)
            except _UnstatedError as error:
                self._problems.append(str(error))
        self._names_places |= bool(facts.places)
        self._is_city_wide |= facts.is_city_wide
        said = {"cancelled": facts.cancellation, "postponed": facts.postponement, "reopened": facts.reopening}
        self._status_words |= {key: words for key, words in said.items() if self._wording.phrase(words)}
        self._former |= self._periods(facts.former_times, (0, 0))
        self._cancelled |= self._periods(facts.cancelled_times, (0, 0))
        for words in filter(self._wording.phrase, facts.cancelled_places):
            self._cancelled_places += (found.place for found in self._context.city.find_places(words))

    def extraction(self) -> Extraction:
        is_city_wide = self._is_city_wide and not self._names_places
        nowhere = [] if self._sites or is_city_wide else ["The model found no place that the notice affects."]
        periods = self._general.union(*self._sites.values())
        read = Extraction(
            sites=tuple(
                Site(place, ordered(own or (() if place in self._mistimed else self._general)))
                for place, own in self._sites.items()
            ),
            periods=ordered(periods),
            city_wide=is_city_wide,
            until_further_notice=self._is_open,
            marks=_without_overlaps(self._marks),
            problems=tuple(dict.fromkeys(self._problems + nowhere)),
            rescheduled=bool(self._former and periods),
            replaced_periods=ordered(self._former),
            cancelled_periods=ordered(self._cancelled - periods),
            cancelled_sites=tuple(Site(place, ordered(self._cancelled)) for place in self._cancelled_places),
        )
        return _with_status(read, self._status_words, self._text, self._context)

    def _add_site(self, place: Place, spans: list[Span], times: list[Any], general: set[Period]) -> None:
        known = len(self._problems)
        own = self._periods(times, spans[0])
        if not own and len(self._problems) > known:
            self._mistimed.add(place)
        self._sites.setdefault(place, set()).update(own if place in self._mistimed else own or general)
        self._marks += (Mark(*span, "place") for span in spans)

    def _periods(self, times: list[Any], near: Span) -> set[Period]:
        found: set[Period] = set()
        for said in valid(times, Time, self._problems):
            if not (said.first_day or said.start_time or said.last_day or said.end_time):
                continue
            words = quoted(said.words)
            if not self._wording.shares_a_word(said.words):
                self._problems.append(_UNSTATED_TIME)
                continue
            try:
                periods = _periods_of(said, self._context, self._problems)
            except ValueError as error:
                self._problems.append(f"The model's reading of {words} {error}, so it was left out.")
                continue
            found.update(periods)
            self._is_open |= said.until_further_notice and not periods[-1].end
            if (spans := self._wording.phrase(said.words)) and self._wording.may_tell_time(said.words):
                self._marks.append(Mark(*self._wording.nearest(spans, near), "time"))
            else:
                self._problems.append(f"The model took a time from {words}; check it against the notice.")
        return found


class _UnstatedError(Exception):
    """The notice does not state what the model gave. The message is shown to the reviewer."""


def _anchor(mention: Mention, wording: Wording) -> Span:
    """Return the mention of a street that stands closest to its number or its cross streets."""
    others = [wording.name(limit.name) for limit in mention.limits]
    others += map(wording.number, wording.numbers(mention.number))
    stated = sorted(filter(None, others), key=len)
    return min(
        wording.name(mention.name) or (stated[0] if stated else [(0, 0)]),
        key=lambda span: sum(wording.gap(span, wording.nearest(spans, span)) for spans in stated),
    )


class _PlaceSearch:
    """Finds the parts of one place in the notice, each as near to the anchor as possible."""

    def __init__(self, wording: Wording, anchor: Span, problems: list[str]) -> None:
        self._wording, self._anchor, self._problems = wording, anchor, problems
        self.spans: list[Span] = []

    def place(self, mention: Mention) -> Place:
        name, limits, numbers = mention.name, mention.limits, self._wording.numbers(mention.number)
        match mention.kind:
            case "section" | "street" if name and 1 <= len(limits) <= 2:
                return places.Section(self._name(name), *map(self._end, limits))
            case "section" | "street" if name and not limits:
                return places.Street(self._name(name))
            case "address" if name and 1 <= len(numbers) <= 2:
                return places.Address(self._name(name), *map(self._number, numbers))
            case "crossing" if name and len(limits) == 1:
                street, cross = self._name(name), self._name(limits[0].name)
                return places.Crossing(street, cross, self._metres(limits[0]), limits[0].compass)
            case "block" if len(numbers) == 1:
                return places.Block(self._number(numbers[0]), name and self._name(name))
            case "area" if len(limits) >= 3:
                return places.Area(tuple(self._name(limit.name) for limit in limits))
            case "district" if name:
                return places.District(self._name(name))
            case "landmark" if name:
                return places.Landmark(self._name(name))
            case "stop" if len(numbers) == 1 or (name and not numbers):
                return places.Stop("".join(map(self._number, numbers)), name and self._name(name))
            case "parcel" if numbers:
                return places.Parcel(self._take(mention.number, self._wording.phrase(mention.number)))
            case "school" | "kindergarten" if len(numbers) == 1:
                return places.School(self._number(numbers[0]), mention.kind)
            case "coordinates":
                return self._coordinates(name)
        said = quoted(f"{name} {mention.number}")
        raise _UnstatedError(f"The model's {mention.kind} {said} was not well formed and was left out.")

    def _end(self, limit: Limit) -> End | None:
        numbers = self._wording.numbers(limit.name)
        try:
            match limit.kind:
                case "dead_end":
                    return End(is_dead_end=True)
                case "coordinates":
                    return End(position=self._coordinates(limit.name))
                case "number" if len(numbers) == 1:
                    return End(number=self._number(numbers[0]))
            return End(self._name(limit.name), metres=self._metres(limit), direction=limit.compass)
        except _UnstatedError as error:
            self._problems.append(str(error))
            return None

    def _name(self, said: str) -> str:
        return self._take(said, self._wording.name(said))

    def _number(self, said: str) -> str:
        self._take(said, self._wording.number(said))
        return said

    def _metres(self, limit: Limit) -> float:
        metres = self._wording.metres(limit.distance)
        if limit.distance and not metres:
            said = quoted(limit.distance)
            self._problems.append(f"The model's distance {said} is not the notice's, and was left out.")
        return metres

    def _coordinates(self, said: str) -> Coordinates:
        match self._wording.degrees(said):
            case [(lat, lat_spans), (lon, lon_spans)] if abs(lat) <= 90 and abs(lon) <= 180:
                self._take(said, lat_spans)
                self._take(said, lon_spans)
                return Coordinates(lat, lon)
        raise _unstated(said)

    def _take(self, said: str, spans: list[Span]) -> str:
        if not spans:
            raise _unstated(said)
        self.spans.append(self._wording.nearest(spans, self._anchor))
        return self._wording.written(self.spans[-1])


def _unstated(said: str) -> _UnstatedError:
    words = quoted(said)
    return _UnstatedError(f"The model gave {words}, which the notice does not state, so it was left out.")


def _periods_of(said: Time, context: Context, problems: list[str]) -> list[Period]:
    """Convert the model's days and hours to periods, and raise ValueError if they are impossible."""
    zone, words = context.city.timezone, quoted(said.words)
    published = context.published.astimezone(zone)
    first = _day(said.first_day, context) if said.first_day else published.date()
    last = _day(said.last_day, context) if said.last_day else first
    opens, closes = _clock(said.start_time or "00:00"), _clock(said.end_time or "24:00")
    if last < first:
        raise ValueError("ends before it starts")
    if not said.repeats_on and _named_weekday(said, context) not in (None, first.weekday(), last.weekday()):
        problems.append(f"The model read {words} as {first:%A %Y-%m-%d}, another day of the week.")
    if said.repeats_on and (last > first or not said.last_day):
        if not said.last_day:
            last = first + _DAY * (OPEN_RECURRING_DAYS - 1)
            problems.append(f"{words} recurs without an end; only its first week is listed.")
        closes += _DAY * (closes <= opens)
        return [Period(_at(day, opens, zone), _at(day, closes, zone)) for day in _days(first, last, said)]
    start = _at(first, opens, zone)
    closes += _DAY * (last == first and closes <= opens)  # a night
    end = _at(last, closes, zone) if said.last_day or said.end_time else None
    is_under_way = not (said.first_day or said.start_time) and (end is None or published < end)
    return [Period(published if is_under_way else start, end)]


def _named_weekday(said: Time, context: Context) -> int | None:
    tokens = language_of(said.words, context.city).time.tokens(said.words, [], False)
    return next((token.value.weekday for token in tokens if token.symbol == Symbol.WEEKDAY), None)


def _days(first: date, last: date, said: Time) -> list[date]:
    if (count := (last - first).days + 1) > MAX_RECURRING_DAYS:
        raise ValueError("recurs for more than two years")
    days = (first + _DAY * n for n in range(count))
    if not (chosen := [day for day in days if get_args(Weekday)[day.weekday()] in said.repeats_on]):
        raise ValueError("recurs on none of its days")
    return chosen


def _day(said: str, context: Context) -> date:
    try:
        day = date.fromisoformat(said.strip())
    except ValueError:
        raise ValueError(f"has the impossible date {quoted(said)}") from None
    if day < context.minimum_date or day.year > _LAST_YEAR:
        raise ValueError(f"has the date {day}, outside {context.minimum_date} to {_LAST_YEAR}")
    return day


def _clock(said: str) -> timedelta:
    if not (clock := _CLOCK.fullmatch(said.strip())):
        raise ValueError(f"has the impossible time {quoted(said)}")
    return timedelta(hours=int(clock[1]), minutes=int(clock[2]))


def _at(day: date, clock: timedelta, zone: tzinfo) -> datetime:
    """Combine a day and a time. Going through UTC moves a time that the clocks skip to one that exists."""
    return (datetime.combine(day, time(), zone) + clock).astimezone(UTC).astimezone(zone)


def _with_status(read: Extraction, words: dict[str, str], text: str, context: Context) -> Extraction:
    """Apply the model's status where the built-in rules do not contradict it, and flag it for review."""
    analysis = Analysis(text, context)
    literal = amendments.extract_current(analysis).status if analysis.updates.has(*VERBS) else None
    status = next((status for status in _NOUNS if status in words), None)
    if status is None:
        is_missed = literal in _NOUNS or (literal not in (None, "active") and read.status == "active")
        wording = f"The wording suggests that it is {literal}, but the model does not read it so."
        return _with_problem(read, wording.replace("_", " ")) if is_missed else read
    claim = f"The model reads {quoted(words[status])} as {_NOUNS[status]}"
    if literal is not None and literal not in _NOUNS:
        return _with_problem(read, f"{claim}, but the wording does not say so of the whole notice.")
    read = _with_problem(read, f"{claim}.")
    if status == "cancelled":
        return replace(read, cancelled=True)
    if status == "postponed":
        return as_postponed(read, ())
    times, now = Rescheduler(analysis.published), analysis.published
    return replace(map_periods(read, lambda periods: times.ended(periods, now)), reopened=True)


def _with_problem(read: Extraction, problem: str) -> Extraction:
    return replace(read, problems=(*read.problems, problem))


def _without_overlaps(marks: list[Mark]) -> tuple[Mark, ...]:
    kept: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if not kept or mark.start >= kept[-1].end:
            kept.append(mark)
    return tuple(kept)
