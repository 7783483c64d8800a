"""A text as a row of one-letter symbols, so that one grammar serves every language.

Numbers    n small  N ordinal  Y four digits  v in words  P 9.10, a clock or a date  # introduces a number
Calendar   D day  W weekday or "tomorrow"  M month  k this, next  K week, weekend  q part of the day
Clock      C clock  p am, pm  h o'clock  H half past  u unit  U length  L lasting  Z and a half  l later
Links      f from  b between  t to  - dash  z until  & and  , comma  @ at  % overnight into
Verbs      S starts  E ends  V is moved  J is extended  B formerly  R introduces a reference date
Repeats    Q days of the week  e every  X except  A around the clock  = the same hours  I throughout
Ends       O open  T until the day ends  F when the event finishes
Others     G a street's type  " quotation mark  m something counted  x any other word  . end of sentence
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from tocsin.language.phrases import lower, spell_out

# JOINED: Days, clocks and lengths as a text gives them, before anything is inferred.


DAY_MINUTES = 24 * 60
NOON = 12 * 60
EVERY_DAY = frozenset(range(7))
WORKING_DAYS = frozenset(range(5))


class Day(Struct, frozen=True, kw_only=True):
    """Zero stands for a year, month or day that is not given."""

    year: int = 0
    month: int = 0
    day: int = 0
    weekday: int | None = None  # Monday is 0
    offset: int | None = None  # days after publication
    is_next_day: bool = False  # after the day named before it
    weeks: int | None = None  # this week is 0, next week 1
    until_weekday: int | None = None  # a weekend or a week
    is_eve: bool = False  # the day before the one named
    is_month_end: bool = False
    is_swappable: bool = False  # 03/04
    is_month_first: bool = False
    part: str = ""  # of the day: "morning", "afternoon" or "night"


class Clock(Struct, frozen=True):
    """`half` is "am", "pm", "midnight" or "exact". Where the text leaves it open it is empty, or "likely"
    in a language that counts 24 hours."""

    minutes: int
    half: str = ""
    utc_offset: int | None = None  # minutes, where the text states one


class Length(Struct, frozen=True):
    count: float
    unit: Literal["minutes", "hours", "days", "working_days", "nights", "weeks", "months"]


Meaning = tuple[str, Any]  # a symbol and its value
_FILLER = "_"
_MEANINGS: dict[str, Meaning] = {
    "filler": (_FILLER, None),
    "other": ("x", None),
    "from": ("f", None),
    "since": ("f", "past"),
    "between": ("b", None),
    "to": ("t", None),
    "until": ("z", None),
    "and": ("&", None),
    "at": ("@", None),
    "into": ("%", None),
    "starts": ("S", None),
    "starts_at": ("S", "loose"),
    "started": ("S", "past"),
    "ends": ("E", None),
    "moved": ("V", None),
    "changed": ("V", "loose"),
    "extended": ("J", None),
    "formerly": ("B", None),
    "reference": ("R", None),
    "stamp": ("R", "stamp"),
    "throughout": ("I", None),
    "open_end": ("O", None),
    "event_end": ("F", None),
    "continuous": ("A", None),
    "same_hours": ("=", None),
    "lasting": ("L", None),
    "later": ("l", None),
    "every": ("e", None),
    "except": ("X", None),
    "daily": ("Q", EVERY_DAY),
    "on_weekdays": ("Q", WORKING_DAYS),
    "on_weekends": ("Q", EVERY_DAY - WORKING_DAYS),
    "street": ("G", None),
    "number": ("#", None),
    "counted": ("m", None),
    "oclock": ("h", None),
    "am": ("p", "am"),
    "pm": ("p", "pm"),
    "noon": ("C", Clock(NOON, "pm")),
    "midnight": ("C", Clock(0, "midnight")),
    "yesterday": ("W", Day(offset=-1)),
    "last_night": ("W", Day(offset=-1, part="night")),
    "today": ("W", Day(offset=0)),
    "this_morning": ("W", Day(offset=0, part="morning")),
    "this_afternoon": ("W", Day(offset=0, part="afternoon")),
    "tonight": ("W", Day(offset=0, part="night")),
    "tomorrow": ("W", Day(offset=1)),
    "day_after_tomorrow": ("W", Day(offset=2)),
    "next_day": ("W", Day(offset=1, is_next_day=True)),
    "half_past": ("H", 30),
    "quarter_past": ("H", 15),
    "quarter_to": ("H", -15),
    "day_end": ("T", None),
    "and_a_half": ("Z", None),
    "this": ("k", 0),
    "next": ("k", 1),
    "last": ("k", -1),
    "week_of": ("W", Day(weekday=0, until_weekday=6)),
    "weekend": ("K", Day(weekday=5, until_weekday=6)),
    **{part: ("q", part) for part in ("morning", "afternoon", "night")},
    **{unit: ("u", unit) for unit in ("minutes", "hours", "days", "working_days", "weeks", "months")},
    **{unit: ("u", unit) for unit in ("nights", "fortnights")},
}
_PUNCTUATION = {
    **dict.fromkeys("-\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys('"„\u201c\u201d«»', '"'),
    **dict.fromkeys(".:()[]*~|/", _FILLER),
    ",": ",",
    ";": ",",
    "&": "&",
    "+": "&",
    "@": "@",
    "→": "t",
    "÷": "-",
    "#": "#",
    "№": "#",
    "%": "m",
}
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
_UNAMBIGUOUS = re.compile(
    r"(?<![\d/])(?:(?P<month_first>MONTH/DAY)|DAY/MONTH)/(?:20)?\d\d(?![\d/])".replace(
        "MONTH", "(?:0?[1-9]|1[0-2])"
    ).replace("DAY", "(?:1[3-9]|2\\d|3[01])")
)


class Token(Struct):
    symbol: str
    start: int
    end: int
    value: Any = None
    is_definite: bool = False  # "on the 13th"


class TimeWords:
    """The `time` table of a language pack."""

    def __init__(self, table: dict[str, Any]) -> None:
        self.month_first_zones: tuple[str, ...] = tuple(table["month_first_zones"])
        self.has_twelve_hours: bool = table["twelve_hour_clock"]
        self._before_day = tuple(f" {words}" for words in spell_out(table["before_day"]))
        numbers = _NUMBERS.replace("ORDINAL", table["ordinal"])
        numbers = numbers.replace("OCLOCK", "|".join(map(re.escape, spell_out(table["words"]["oclock"]))))
        numbers = numbers.replace("MONTH", "|".join(spell_out(table["months"])))
        self._pattern = re.compile(rf"[^\W\d_]+ | (?=\d)(?:{numbers}) | \S", re.VERBOSE)
        self._single: dict[str, Meaning] = {mark: (sign, None) for mark, sign in _PUNCTUATION.items()}
        self._phrases: dict[tuple[str, ...], Meaning] = {}
        for pattern, meaning in _entries(table):
            for phrase in spell_out([pattern]):
                self._phrases[tuple(match[0] for match in self._pattern.finditer(phrase))] = meaning
        self._single |= {words[0]: meaning for words, meaning in self._phrases.items() if len(words) == 1}
        # For the first two words of a phrase, how many it may have.
        self._longest = {words[:2]: len(words) for words in sorted(self._phrases, key=len) if len(words) > 1}
        self.months = frozenset(spell_out(table["months"]))
        self.calendar_words = frozenset(word for word, (symbol, _) in self._single.items() if symbol in "MW")

    def tokens(self, text: str, sentence_starts: Sequence[int], is_month_first: bool) -> list[Token]:
        if "/" in text and (plain := _UNAMBIGUOUS.search(text)):
            is_month_first = plain["month_first"] is not None
        matches = list(self._pattern.finditer(lower(text).replace("(", "[")))
        words = [match[0] for match in matches] + [""]
        breaks = iter(sentence_starts)
        next_break, taken = next(breaks, len(text)), 0
        tokens = [Token(".", 0, 0)]
        for index, match in enumerate(matches):
            if index < taken:
                continue
            start, end = match.span()
            while start >= next_break:
                tokens.append(Token(".", start, start))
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
                    tokens.append(Token("N", start, end, meaning[1], is_definite))
                    continue
            if meaning is None:
                if tokens[-1].symbol != "x":
                    tokens.append(Token("x", start, end))
            elif meaning[0] != _FILLER:
                tokens.append(Token(meaning[0], start, end, meaning[1]))
        return [*tokens, Token(".", len(text), len(text))]


def _entries(table: dict[str, Any]) -> Iterator[tuple[str, Meaning]]:
    for name, patterns in table["words"].items():
        yield from ((pattern, _MEANINGS[name]) for pattern in patterns)
    yield from ((pattern, ("M", index + 1)) for index, pattern in enumerate(table["months"]))
    yield from ((pattern, ("W", Day(weekday=index))) for index, pattern in enumerate(table["weekdays"]))
    yield from ((pattern, ("Q", frozenset([index]))) for index, pattern in enumerate(table["each_weekday"]))
    yield from ((pattern, ("v", count)) for pattern, count in table["counts"].items())


def _read_number(match: re.Match[str], is_month_first: bool) -> Meaning | None:
    written, kind = match[0], match.lastgroup
    if kind == "serial":
        return None
    if kind == "number":
        return "Y" if len(written) == 4 else "n", written
    fields = re.findall(r"\d+", written)
    if kind == "ordinal":
        return "N", fields[0]
    if kind == "pair":
        return "P", fields
    first, second, *rest = map(int, fields)
    if kind == "iso":
        return "D", Day(year=first, month=second, day=rest[0])
    if kind == "clock":
        clock = clock_of(fields[0], second)
        return ("C", _zoned(clock, match["zone"])) if clock else None
    is_dotted = "." in written
    year = rest[0] + 2000 * (len(fields[2]) == 2) if rest else 0
    if second > 12 >= first or (is_month_first and not is_dotted and first <= 12):
        first, second = second, first
    if not (1 <= first <= 31 and 1 <= second <= 12):
        return None
    return "D", Day(year=year, month=second, day=first, is_swappable=not is_dotted and first <= 12)


def clock_of(hour: str, minute: int = 0) -> Clock | None:
    minutes = int(hour) * 60 + minute
    if minute > 59 or minutes > 2 * NOON:
        return None
    return Clock(minutes, "exact" if int(hour) > 12 or hour.startswith("0") else "")


def _zoned(clock: Clock, zone: str | None) -> Clock:
    if not zone:
        return clock
    offset = 0 if zone == "z" else int(zone[0] + "1") * (int(zone[1:3]) * 60 + int(zone[4:]))
    return Clock(clock.minutes, "exact", offset if abs(offset) < 2 * NOON else None)
