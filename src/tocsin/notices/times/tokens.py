"""The tokens of a text that bear on time: their symbols, their values, and patterns over rows of them."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from enum import StrEnum
from functools import cache
from typing import Any, Literal, get_args

from msgspec import Struct

from tocsin.language.pack import EVERY_WEEKDAY, MONTHS, NO_MATCH, WEEKDAYS, TimeTable
from tocsin.language.phrases import lower, spell_out

Unit = Literal["minutes", "hours", "days", "working_days", "nights", "weeks", "months"]

ONE_DAY, ONE_WEEK = timedelta(1), timedelta(7)
DAY_MINUTES = 24 * 60
NOON = 12 * 60
EVERY_DAY = frozenset(range(7))
WORKING_DAYS = frozenset(range(5))


class Symbol(StrEnum):
    """A kind of token. Each is one character, so that a regular expression can search a row of them."""

    # Numbers
    NUMBER = "n"  # 9, 12, 930
    ORDINAL = "N"  # 12th
    YEAR = "Y"  # any four digits, so also a clock such as 0900
    NUMBER_WORD = "v"  # nine
    DOTTED = "P"  # 9.10, which is a clock or a date
    NUMBER_SIGN = "#"  # "no." or "route", after which a number is no time
    COUNTED = "m"  # "lanes" or "km", before which a number is no time

    # Days
    DAY = "D"
    MAYBE_DAY = "d"  # "the 5th", which may be an avenue
    WEEKDAY = "W"  # also "tomorrow" and the like
    WEEKEND = "K"
    MONTH = "M"
    THIS_OR_NEXT = "k"
    DAY_PART = "q"  # morning, afternoon, night

    # Clocks and lengths
    CLOCK = "C"
    MAYBE_CLOCK = "c"  # "9 to 11", which may be house numbers
    AM_PM = "p"
    OCLOCK = "h"
    HALF_PAST = "H"  # also "quarter past" and "quarter to"
    UNIT = "u"  # hours, days, weeks
    LENGTH = "U"
    LASTING = "L"
    AND_A_HALF = "Z"
    LATER = "l"

    # Links
    FROM = "f"
    BETWEEN = "b"
    TO = "t"
    DASH = "-"
    UNTIL = "z"
    AND = "&"
    COMMA = ","
    AT = "@"
    INTO = "%"  # the night of Tuesday into Wednesday

    # Verbs
    STARTS = "S"
    ENDS = "E"
    MOVED = "V"
    EXTENDED = "J"
    FORMERLY = "B"
    REFERENCE = "R"  # "posted" or "order", whose date is not the disruption's

    # Repeats
    REPEAT = "Q"  # some days of the week
    EVERY = "e"
    EXCEPT = "X"
    CONTINUOUS = "A"  # around the clock
    SAME_HOURS = "="
    THROUGHOUT = "I"

    # Ends
    OPEN_END = "O"  # until further notice
    DAY_END = "T"  # for the rest of the day
    EVENT_END = "F"  # until the parade has passed

    # The rest
    STREET = "G"
    QUOTE = '"'
    WORD = "x"  # one or more words that say nothing of time
    STOP = "."  # the end of a sentence
    FILLER = "_"  # a word that is dropped


class Day(Struct, frozen=True, kw_only=True):
    """A day as the text gives it. Zero stands for a year, month or day that is not given."""

    year: int = 0
    month: int = 0
    day: int = 0
    weekday: int | None = None  # Monday is 0
    offset: int | None = None  # days after publication
    is_next_day: bool = False  # after the day named before it
    weeks: int | None = None  # this week is 0, next week 1
    until_weekday: int | None = None  # the last day of a weekend or a week
    is_eve: bool = False  # the day before the one named
    is_month_end: bool = False
    is_swappable: bool = False  # 03/04, whose day and month may be the other way round
    is_month_first: bool = False
    part: str = ""  # of the day: "morning", "afternoon" or "night"


class Clock(Struct, frozen=True):
    """A time of day as the text gives it.

    `half` is "am", "pm", "midnight" or "exact". Where the text leaves it open it is empty, or "likely" in a
    language that counts 24 hours.
    """

    minutes: int  # after midnight
    half: str = ""
    utc_offset: int | None = None  # minutes, where the text states one


class Length(Struct, frozen=True):
    """A length of time, such as three working days."""

    count: float
    unit: Unit

    @property
    def is_in_days(self) -> bool:
        """Whether it counts days, weeks or months, and not hours or minutes."""
        return self.unit not in ("hours", "minutes")


Meaning = tuple[Symbol, Any]  # a symbol and its value
# The keys of a pack's `[time.words]` that stand for the symbol of the same name.
_SYMBOL_KEYS = (
    "filler", "from", "between", "to", "until", "and", "at", "into", "starts", "ends", "moved", "extended",
    "formerly", "reference", "throughout", "open_end", "event_end", "continuous", "same_hours", "lasting",
    "later", "every", "except", "street", "counted", "oclock", "day_end", "and_a_half",
)  # fmt: skip
# What the words under each key mean. A "loose" verb counts only before a time.
_MEANINGS: dict[str, Meaning] = {
    **{key: (Symbol[key.upper()], None) for key in _SYMBOL_KEYS},
    "other": (Symbol.WORD, None),
    "since": (Symbol.FROM, "past"),
    "starts_at": (Symbol.STARTS, "loose"),
    "started": (Symbol.STARTS, "past"),
    "changed": (Symbol.MOVED, "loose"),
    "stamp": (Symbol.REFERENCE, "stamp"),
    "daily": (Symbol.REPEAT, EVERY_DAY),
    "on_weekdays": (Symbol.REPEAT, WORKING_DAYS),
    "on_weekends": (Symbol.REPEAT, EVERY_DAY - WORKING_DAYS),
    "number": (Symbol.NUMBER_SIGN, None),
    "am": (Symbol.AM_PM, "am"),
    "pm": (Symbol.AM_PM, "pm"),
    "noon": (Symbol.CLOCK, Clock(NOON, "pm")),
    "midnight": (Symbol.CLOCK, Clock(0, "midnight")),
    "yesterday": (Symbol.WEEKDAY, Day(offset=-1)),
    "last_night": (Symbol.WEEKDAY, Day(offset=-1, part="night")),
    "today": (Symbol.WEEKDAY, Day(offset=0)),
    "this_morning": (Symbol.WEEKDAY, Day(offset=0, part="morning")),
    "this_afternoon": (Symbol.WEEKDAY, Day(offset=0, part="afternoon")),
    "tonight": (Symbol.WEEKDAY, Day(offset=0, part="night")),
    "tomorrow": (Symbol.WEEKDAY, Day(offset=1)),
    "day_after_tomorrow": (Symbol.WEEKDAY, Day(offset=2)),
    "next_day": (Symbol.WEEKDAY, Day(offset=1, is_next_day=True)),
    "half_past": (Symbol.HALF_PAST, 30),
    "quarter_past": (Symbol.HALF_PAST, 15),
    "quarter_to": (Symbol.HALF_PAST, -15),
    "this": (Symbol.THIS_OR_NEXT, 0),
    "next": (Symbol.THIS_OR_NEXT, 1),
    "last": (Symbol.THIS_OR_NEXT, -1),
    "week_of": (Symbol.WEEKDAY, Day(weekday=0, until_weekday=6)),
    "weekend": (Symbol.WEEKEND, Day(weekday=5, until_weekday=6)),
    **{part: (Symbol.DAY_PART, part) for part in ("morning", "afternoon", "night")},
    **{unit: (Symbol.UNIT, unit) for unit in (*get_args(Unit), "fortnights")},
    **{name: (Symbol.MONTH, number) for number, name in enumerate(MONTHS, 1)},
    **{name: (Symbol.WEEKDAY, Day(weekday=number)) for number, name in enumerate(WEEKDAYS)},
    **{name: (Symbol.REPEAT, frozenset([number])) for number, name in enumerate(EVERY_WEEKDAY)},
}
# Names that a pattern may use for any one of several symbols.
_SETS = {
    "RANGE": Symbol.DASH + Symbol.TO + Symbol.UNTIL,
    "DAY_NUMBER": Symbol.NUMBER + Symbol.ORDINAL,
    "COUNT": Symbol.NUMBER + Symbol.NUMBER_WORD,
}
_NAME_OR_SET = re.compile(r"\[(?P<negation>\^?)(?P<set>[A-Z_ ]+)\]|(?P<name>[A-Z_]{2,})")
_PUNCTUATION = {
    **dict.fromkeys("-\u2010\u2011\u2012\u2013\u2014\u2212÷", Symbol.DASH),
    **dict.fromkeys('"„\u201c\u201d«»', Symbol.QUOTE),
    **dict.fromkeys(".:()[]*~|/", Symbol.FILLER),
    **dict.fromkeys(",;", Symbol.COMMA),
    **dict.fromkeys("&+", Symbol.AND),
    **dict.fromkeys("#№", Symbol.NUMBER_SIGN),
    "@": Symbol.AT,
    "→": Symbol.TO,
    "%": Symbol.COUNTED,
}
# Each way of writing figures. The words in capitals are filled in from the pack.
_NUMBERS = r"""
    (?P<iso>\d{4}(?P<a>[-/.])\d\d?(?P=a)\d\d?(?!\d)(?:t(?=\d))?)
  | (?P<date>\d\d?(?P<b>[-/.])\d\d?(?P=b)(?:\ ?\d{4}|\d\d(?!:))(?!\d|[-/.]\d{3})
      | \d\d?\.\ \d\d?\.\ \d{4}(?!\d))
  | (?P<clock>\d\d?[:h]\d\d(?::\d\d(?:\.\d+)?(?P<zone>z|[+-]\d\d:\d\d(?!:))?)?(?!\d))
  | (?P<serial>\d+(?:\.\d+){2,} | \d{3,}(?:[-/]\d+){2,} | \d{3,}[.,]\d{3,} | \d\d?\.\d{3,} | \d{5,})
  | (?P<slashed>(?<![^\W\d][-/])\d\d?/\d\d?(?![\d/]|\.\d|\ (?:MONTH)\b))
  | (?P<pair>\d\d?\.\d\d?(?!\d) | \d\d?,[0-5][05](?=\ ?(?:OCLOCK)\b))
  | (?P<ordinal>\d\d?(?:ORDINAL)\b)
  | (?P<number>\d+)
"""
# One date that can only be read one way settles the order of day and month for its whole text.
_MONTH, _LATE_DAY = "(?:0?[1-9]|1[0-2])", r"(?:1[3-9]|2\d|3[01])"
_UNAMBIGUOUS = re.compile(
    rf"(?<![\d/])(?:(?P<month_first>{_MONTH}/{_LATE_DAY})|{_LATE_DAY}/{_MONTH})/(?:20)?\d\d(?![\d/])"
)


class Token(Struct):
    """A span of the text with its symbol. The type of `value` depends on the symbol."""

    symbol: Symbol
    start: int
    end: int
    value: Any = None
    is_definite: bool = False  # "on the 13th"


class TimeWords:
    """The `[time]` table of a language pack, compiled."""

    def __init__(self, table: TimeTable) -> None:
        self.month_first_zones = tuple(table.month_first_zones)
        self.has_twelve_hours = table.twelve_hour_clock
        self.months = frozenset(spell_out(name for month in MONTHS for name in table.words[month]))
        self._before_day = tuple(f" {words}" for words in spell_out(table.before_day))
        numbers = _NUMBERS.replace("ORDINAL", table.ordinal or NO_MATCH)
        numbers = numbers.replace("OCLOCK", _any_of(spell_out(table.words.get("oclock", []))))
        numbers = numbers.replace("MONTH", _any_of(self.months))
        self._pattern = re.compile(rf"[^\W\d_]+ | (?=\d)(?:{numbers}) | \S", re.VERBOSE)
        self._single: dict[str, Meaning] = {mark: (sign, None) for mark, sign in _PUNCTUATION.items()}
        self._phrases: dict[tuple[str, ...], Meaning] = {}
        entries = [(each, _MEANINGS[key]) for key, patterns in table.words.items() for each in patterns]
        entries += [(pattern, (Symbol.NUMBER_WORD, count)) for pattern, count in table.counts.items()]
        for pattern, meaning in entries:
            for phrase in spell_out([pattern]):
                self._phrases[tuple(match[0] for match in self._pattern.finditer(phrase))] = meaning
        self._single |= {words[0]: meaning for words, meaning in self._phrases.items() if len(words) == 1}
        # For the first two words of a phrase, how many it may have.
        self._longest = {words[:2]: len(words) for words in sorted(self._phrases, key=len) if len(words) > 1}
        self.calendar_words = frozenset(
            word for word, (symbol, _) in self._single.items() if symbol in (Symbol.MONTH, Symbol.WEEKDAY)
        )

    def tokens(self, text: str, sentence_starts: Sequence[int], is_month_first: bool) -> list[Token]:
        """Cut a text into tokens, with a STOP at each sentence start and at both ends."""
        if "/" in text and (plain := _UNAMBIGUOUS.search(text)):
            is_month_first = plain["month_first"] is not None
        matches = list(self._pattern.finditer(lower(text).replace("(", "[")))
        words = [match[0] for match in matches] + [""]
        breaks = iter(sentence_starts)
        next_break, taken = next(breaks, len(text)), 0
        tokens = [Token(Symbol.STOP, 0, 0)]
        for index, match in enumerate(matches):
            if index < taken:
                continue
            start, end = match.span()
            while start >= next_break:
                tokens.append(Token(Symbol.STOP, start, start))
                next_break = next(breaks, len(text))
            meaning = self._single.get(words[index])
            if longest := self._longest.get((words[index], words[index + 1])):
                for taken in range(min(index + longest, len(matches)), index, -1):
                    phrase = self._phrases.get(tuple(words[index:taken]))
                    if phrase and matches[taken - 1].start() < next_break:
                        meaning, end = phrase, matches[taken - 1].end()
                        break
            if meaning is None and match.lastgroup:
                meaning = _read_number(match, is_month_first)
                if match.lastgroup == "ordinal" and meaning:
                    is_definite = f" {' '.join(words[max(0, index - 2) : index])}".endswith(self._before_day)
                    tokens.append(Token(Symbol.ORDINAL, start, end, meaning[1], is_definite))
                    continue
            if meaning is None:
                if tokens[-1].symbol != Symbol.WORD:
                    tokens.append(Token(Symbol.WORD, start, end))
            elif meaning[0] != Symbol.FILLER:
                tokens.append(Token(meaning[0], start, end, meaning[1]))
        return [*tokens, Token(Symbol.STOP, len(text), len(text))]


@cache
def pattern(rule: str) -> re.Pattern[str]:
    """Compile a regular expression that is written in the names of symbols, such as `DAY_NUMBER DASH? MONTH`.

    `[TO UNTIL]` is any one of those symbols. Spaces are ignored, and only named groups capture.
    """

    def characters(match: re.Match[str]) -> str:
        names = (match["name"] or match["set"]).split()
        symbols = "".join(_SETS.get(name) or Symbol[name] for name in names)
        return f"[{match['negation'] or ''}{re.escape(symbols)}]"

    bare = re.sub(r"\((?!\?)", "(?:", rule)
    return re.compile(_NAME_OR_SET.sub(characters, bare), re.VERBOSE)


def clock_of(hour: str, minute: int = 0) -> Clock | None:
    """Return the clock with this hour as written, or None. One like 09 or 17 needs no am or pm."""
    minutes = int(hour) * 60 + minute
    if minute > 59 or minutes > 2 * NOON:
        return None
    return Clock(minutes, "exact" if int(hour) > 12 or hour.startswith("0") else "")


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, words)) or NO_MATCH


def _read_number(match: re.Match[str], is_month_first: bool) -> Meaning | None:
    written, kind = match[0], match.lastgroup
    if kind == "serial":
        return None
    if kind == "number":
        return Symbol.YEAR if len(written) == 4 else Symbol.NUMBER, written
    fields = re.findall(r"\d+", written)
    if kind == "ordinal":
        return Symbol.ORDINAL, fields[0]
    if kind == "pair":
        return Symbol.DOTTED, fields
    first, second, *rest = map(int, fields)
    if kind == "iso":
        return Symbol.DAY, Day(year=first, month=second, day=rest[0])
    if kind == "clock":
        clock = clock_of(fields[0], second)
        return (Symbol.CLOCK, _zoned(clock, match["zone"])) if clock else None
    is_dotted = "." in written
    year = rest[0] + 2000 * (len(fields[2]) == 2) if rest else 0
    if second > 12 >= first or (is_month_first and not is_dotted and first <= 12):
        first, second = second, first
    if not (1 <= first <= 31 and 1 <= second <= 12):
        return None
    return Symbol.DAY, Day(year=year, month=second, day=first, is_swappable=not is_dotted and first <= 12)


def _zoned(clock: Clock, zone: str | None) -> Clock:
    if not zone:
        return clock
    offset = 0 if zone == "z" else int(zone[0] + "1") * (int(zone[1:3]) * 60 + int(zone[4:]))
    return Clock(clock.minutes, "exact", offset if abs(offset) < 2 * NOON else None)
