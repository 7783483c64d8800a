"""Rewrites a row of tokens until its days are D, its clocks C, its lengths U and its repeats Q."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from tocsin.notices.times.tokens import DAY_MINUTES, EVERY_DAY, NOON, Clock, Day, Length, Token, clock_of

# JOINED: Rules that rewrite a row of tokens. Each is a pattern over the symbols that `tokens.py` lists.


Rewrite = Callable[[list[Token]], list[Token] | None]


class Rules:
    """They run once each, in the order added. One that returns None leaves its match alone."""

    def __init__(self) -> None:
        self._rules: list[tuple[re.Pattern[str], Rewrite]] = []

    def on(self, pattern: str) -> Callable[[Rewrite], Rewrite]:
        def add(rewrite: Rewrite) -> Rewrite:
            self._rules.append((re.compile(pattern), rewrite))
            return rewrite

        return add

    def apply(self, tokens: list[Token]) -> list[Token]:
        row = symbols(tokens)
        for pattern, rewrite in self._rules:
            if not pattern.search(row):
                continue
            rewritten, reached = [], 0
            for match in pattern.finditer(row):
                if (replacement := rewrite(tokens[match.start() : match.end()])) is not None:
                    rewritten += tokens[reached : match.start()] + replacement
                    reached = match.end()
            tokens = rewritten + tokens[reached:]
            row = symbols(tokens)
        return tokens


def symbols(tokens: list[Token]) -> str:
    return "".join([token.symbol for token in tokens])


def joined(symbol: str, tokens: list[Token], value: object = None) -> list[Token]:
    return [Token(symbol, tokens[0].start, tokens[-1].end, value)]


def turned(symbol: str, token: Token, value: object = None) -> Token:
    return Token(symbol, token.start, token.end, value)


# JOINED: Rules for lengths, and for numbers that something marks as clocks.


CLOCKS = Rules()


@CLOCKS.on(
    r'G"?(?:[nN]M|W)|"[nN]M"|#[nY](?!M(?![nN])|[-tz&]nM(?![nN]))(?:[-,&]n(?![Mph])){0,20}|[nvYPD](?:[-tz&][nvY])?-?m'
)
def _not_a_time(tokens: list[Token]) -> list[Token] | None:
    """A street named after a date, a numbered thing, or a count of things."""
    if tokens[0].symbol == "D" and not (len(tokens) == 2 and tokens[0].value.is_swappable):
        return None
    return joined("x", tokens)


@CLOCKS.on(
    r"L[nvP](?:[-t&][nv])?Z?[uhK](?:Z|&?[nv]u)?|[nv]-u|(?<=[xJ.])[nv]u(?=[fS])|(?<=[Cp])[nv]u|[nv]Z?[uh](?=l)|(?<=f)[nv]u"
    r"|(?:(?<=[VJ])|(?<=[VJ]@)|(?<=[VJ]x@))[nv]Z?u|(?<=[VJ]x)[nv]Z?[uh]"  # postponed by a week
)
def _length(tokens: list[Token]) -> list[Token] | None:
    index = next(index for index, token in enumerate(tokens) if token.symbol in "uhK")
    amount = [token for token in tokens[:index] if token.symbol in "nvP"][-1].value
    count = float(".".join(amount) if isinstance(amount, list) else amount)
    unit: Any = {"h": "hours", "K": "weeks"}.get(tokens[index].symbol, tokens[index].value)
    if unit == "hours" and index < len(tokens) - 1 and tokens[-1].value == "minutes":
        count += float(tokens[-2].value) / 60
    if unit == "fortnights":
        count, unit = 2 * count, "weeks"
    count += 0.5 * ("Z" in symbols(tokens))
    return joined("U", tokens, Length(count, unit)) if 0 < count < 1000 else None


def clock_in(token: Token) -> Clock | None:
    if token.symbol == "C":
        return Clock(token.value.minutes, token.value.half, token.value.utc_offset)
    if token.symbol == "P":
        return clock_of(token.value[0], int(token.value[1])) if len(token.value[1]) == 2 else None
    if token.symbol == "v":
        return clock_of(str(token.value)) if isinstance(token.value, int) else None
    if len(token.value) > 2:
        clock = clock_of(token.value[:-2], int(token.value[-2:]))
        return replace(clock, half="exact") if clock and token.symbol == "Y" else clock
    return clock_of(token.value)


@CLOCKS.on(r"[nC]v(?=[-tz][nC]p)")
def _clipped_am(tokens: list[Token]) -> list[Token] | None:
    """9a-1p, where the letter was taken for "one"."""
    return [tokens[0], turned("p", tokens[1], "am")] if tokens[0].end == tokens[1].start else None


@CLOCKS.on(r"T")
def _day_end(tokens: list[Token]) -> list[Token]:
    return [*joined("z", tokens), *joined("C", tokens, Clock(0, "midnight"))]


@CLOCKS.on(r"H[nv]")
def _spoken_clock(tokens: list[Token]) -> list[Token] | None:
    clock = clock_in(tokens[1])
    return joined("C", tokens, Clock((clock.minutes + tokens[0].value) % DAY_MINUTES)) if clock else None


@CLOCKS.on(r"[nvPC][ph]{1,2}q?|Yh|(?:[CP]|(?<![Mn,])Y)u|Cq|(?<=[-tzf@])[nP]q|nC")
def _marked_clock(tokens: list[Token]) -> list[Token] | None:
    """9 am, 9.30 h, 0900 hours, 9 in the evening, 12 noon."""
    first, last = tokens[0], tokens[-1]
    if last.symbol == "C":
        return joined("C", tokens, last.value) if first.value == "12" and last.start - first.end < 2 else None
    if not (clock := clock_in(first)) or (last.symbol == "u" and last.value != "hours"):
        return None
    half = next((token.value for token in tokens[1:] if token.symbol in "pq"), "")
    if half == "night":
        half = "am" if clock.minutes % NOON < 6 * 60 else "pm"
    if half and clock.minutes < NOON + 60 and clock.half != "midnight":
        half = "am" if half in ("am", "morning") else "pm"
        clock = Clock(clock.minutes % NOON + NOON * (half == "pm"), half)
    return joined("C", tokens, clock)


def _dotted_day(token: Token) -> Day | None:
    day, month = map(int, token.value)
    return Day(month=month, day=day) if 1 <= day <= 31 and 1 <= month <= 12 else None


@CLOCKS.on(r"b[nP]&C|(?<!M)[nPY][-tz]C|C[-tz][nPY](?![Mu]|[-tz&]n?[MD])")
def _other_end_of_hours(tokens: list[Token]) -> list[Token] | None:
    """9-11 am: the marked end makes a clock of the other."""
    bare = next(token for token in tokens if token.symbol in "nPY")
    is_date = bare.symbol == "P" and _dotted_day(bare) and int(bare.value[1]) % 5
    is_year = bare.symbol == "Y" and 2000 < int(bare.value) < 2100
    if is_date or is_year or not (clock := clock_in(bare)):
        return None
    return [turned("C", token, clock) if token is bare else token for token in tokens]


@CLOCKS.on(r"P(?:[-tz&]P)?")
def _dotted_pairs(tokens: list[Token]) -> list[Token]:
    """Dates where both can be, as in 12.03-14.03; else clocks, as in 9.10-12.30."""
    pairs = tokens[::2]
    if all(len(pair.value[1]) == 2 and _dotted_day(pair) for pair in pairs):
        tokens[::2] = [turned("D", pair, _dotted_day(pair)) for pair in pairs]
    elif all(map(clock_in, pairs)):
        tokens[::2] = [turned("C", pair, clock_in(pair)) for pair in pairs]
    return tokens


# JOINED: Rules for days, their ranges and their repeats. They run when the marked clocks are out of the way.


DAYS = Rules()


@DAYS.on(r"(?<=[zE])k?u")
def _month_or_week_end(tokens: list[Token]) -> list[Token] | None:
    weeks = tokens[0].value if len(tokens) > 1 else 0
    day = {"weeks": Day(weekday=6, weeks=weeks), "months": None if weeks else Day(is_month_end=True)}
    return joined("D", tokens, day[tokens[-1].value]) if day.get(tokens[-1].value) else None


@DAYS.on(r"nn(?=M)")
def _slashed_days(tokens: list[Token]) -> list[Token] | None:
    """11/12 March."""
    first, second = tokens
    is_pair = int(second.value) == int(first.value) + 1 and second.start == first.end + 1
    return [first, Token("-", first.end, second.start), second] if is_pair else None


@DAYS.on(r"[nN]-?M(?![nN][^-tz])(?:[,-]?Y(?![-tz]Y))?|M[nN](?:,?Y(?![-tz]Y))?")
def _named_month(tokens: list[Token]) -> list[Token] | None:
    values = {token.symbol.replace("N", "n"): token.value for token in tokens}
    year = int(values.get("Y", 0))
    if not 1 <= int(values["n"]) <= 31:
        return None
    day = Day(month=values["M"], day=int(values["n"]), is_month_first=tokens[0].symbol == "M")
    if year and not 1900 <= year < 2100:  # a house number
        return [*joined("D", tokens[:2], day), turned("x", tokens[-1])]
    return joined("D", tokens, replace(day, year=year))


def _with_shared_month(tokens: list[Token], anchor: Day) -> list[Token] | None:
    numbers = [t.value.day if t.symbol == "D" else int(t.value) for t in tokens if t.symbol in "nND"]
    links = [token.symbol for token in tokens if token.symbol in "-tz&,%"]
    is_list = links[-1] != "," or (len(numbers) > 2 and set(links) == {","})
    if not anchor.day or not is_list or numbers[-1] > 31 or any(a >= b for a, b in pairwise([0, *numbers])):
        return None
    return [turned("D", t, replace(anchor, day=int(t.value))) if t.symbol in "nN" else t for t in tokens]


@DAYS.on(r"(?:[nN]W?(?:[-tz&%]|,&?)(?:W,?)?){1,31}D")
def _days_before_month(tokens: list[Token]) -> list[Token] | None:
    """3, 4 and 5 March; Monday 2 to Friday 6 March."""
    anchor = tokens[-1].value
    if anchor.is_month_first:
        return None
    for index, token in enumerate(tokens[:-1]):  # a house number may stand before the days
        if token.symbol in "nN" and (days := _with_shared_month(tokens[index:], anchor)):
            return tokens[:index] + days
    return None


@DAYS.on(r"D(?:(?:[-tz&%]|,&?)(?:W,?)?[nN]){1,31}(?:,?Y)?")
def _days_after_month(tokens: list[Token]) -> list[Token] | None:
    """March 3, 4 and 5, 2031; but the hours in "March 3, 9-11" are left."""
    anchor = tokens[0].value
    if not (anchor.is_month_first or "N" in symbols(tokens)) or re.fullmatch(r"D,n[-tz]n", symbols(tokens)):
        return None
    if tokens[-1].symbol == "Y" and 1900 <= int(tokens[-1].value) < 2100:
        anchor = replace(anchor, year=int(tokens[-1].value))
        tokens = [turned("D", tokens[0], anchor), *tokens[1 : -1 - (tokens[-2].symbol == ",")]]
    for end in range(len(tokens), 2, -1):
        is_hours = re.fullmatch(r".*,n[-tz]n", symbols(tokens[:end])) and end == len(tokens)
        if (
            tokens[end - 1].symbol in "nN"
            and not is_hours
            and (days := _with_shared_month(tokens[:end], anchor))
        ):
            return days + tokens[end:]
    return None


def _month(tokens: list[Token], is_end: bool) -> list[Token]:
    values = {token.symbol: token.value for token in tokens}
    day = Day(year=int(values.get("Y", 0)), month=values["M"], day=int(not is_end), is_month_end=is_end)
    return joined("D", tokens, day)


@DAYS.on(r"(?<=f)MY?(?=[-tz]M)")
def _first_month(tokens: list[Token]) -> list[Token]:
    return _month(tokens, is_end=False)


@DAYS.on(r"(?<=[zE])-?MY?|(?:(?<=E[x@])|(?<=D[-t]))MY?")
def _last_month(tokens: list[Token]) -> list[Token]:
    return _month(tokens, is_end=True)


@DAYS.on(r"k[WK]|K|ku(?:,?W)?|Wku")
def _counted_in_weeks(tokens: list[Token]) -> list[Token] | None:
    """This Friday, next weekend, Tuesday next week, next week."""
    values = {token.symbol.replace("K", "W"): token.value for token in tokens}
    if values.get("u", "weeks") != "weeks":
        return None
    return joined(
        "W", tokens, replace(values.get("W", Day(weekday=0, until_weekday=6)), weeks=values.get("k"))
    )


@DAYS.on(r"eW(?:[-tz]W|(?:[,&]{1,2}W){0,6})|Q(?:[-tz]Q|(?:[,&]{1,2}Q){1,6})")
def _weekly(tokens: list[Token]) -> list[Token] | None:
    sets = [t.value if t.symbol == "Q" else weekdays_of(t.value, t.value) for t in tokens if t.symbol in "QW"]
    if not all(sets):
        return None
    if tokens[-2].symbol in "-tz":
        return joined("Q", tokens, weekdays_of(Day(weekday=min(sets[0])), Day(weekday=max(sets[1]))))
    return joined("Q", tokens, frozenset().union(*sets))


def weekdays_of(first: Day, last: Day) -> frozenset[int]:
    """The days of the week from one to another; none if either is more than a bare weekday."""
    if first.weekday is None or last.weekday is None or first.day or last.day:
        return frozenset()
    span = ((last.until_weekday or last.weekday) - first.weekday) % 7
    return frozenset((first.weekday + step) % 7 for step in range(span + 1))


@DAYS.on(r"W[-tz&%]W(?=,?f?(?:W,?)?D[-tz&](?:W,?)?D)|(?:(?<=D[-tz&]D)|(?<=D[-tz&]D,))W[-tz&]W(?!,?D)")
def _weekdays_of_a_range(tokens: list[Token]) -> list[Token] | None:
    return [] if tokens[1].symbol == "%" else _weekly(tokens)


@DAYS.on(r"(?:(?<=Q)|(?<=Qx)|(?<=I))MY?")
def _whole_month(tokens: list[Token]) -> list[Token]:
    return [*_month(tokens, is_end=False), *joined("t", tokens), *_month(tokens, is_end=True)]


@DAYS.on(r"e[uq]")
def _daily(tokens: list[Token]) -> list[Token] | None:
    return joined("Q", tokens, EVERY_DAY) if tokens[1].symbol == "q" or tokens[1].value == "days" else None


@DAYS.on(r"q%[WD]")
def _night_before(tokens: list[Token]) -> list[Token]:
    return joined(tokens[2].symbol, tokens, replace(tokens[2].value, is_eve=True, part="night"))


@DAYS.on(r"[WD]q(?![WD]-?%)|q[WD]")
def _part_of_day(tokens: list[Token]) -> list[Token]:
    part, day = sorted(tokens, key=lambda token: token.symbol != "q")
    return joined(day.symbol, tokens, replace(day.value, part=part.value))


@DAYS.on(r"(?<!W[-tz&])(?:W[,-]?){1,2}D|W,?D|D,?W(?![-tz&]W|,?D)|W,?W(?![,&]{1,2}W)|WN")
def _one_day_twice(tokens: list[Token]) -> list[Token] | None:
    """Tomorrow, Tuesday, 3 March; 3 March (Tuesday); Tuesday the 3rd."""
    if tokens[-1].symbol == "N":
        return [turned("D", tokens[0], replace(tokens[0].value, day=int(tokens[1].value)))]
    days: list[Day] = [token.value for token in tokens if token.symbol in "WD"]
    best = max(days, key=lambda day: (bool(day.day), day.offset is not None))
    weekday = next((d.weekday for d in days if d.weekday is not None and d.until_weekday is None), None)
    if not best.day and best.offset is None:
        return None
    if not best.day and weekday is None:
        return None
    span = next((day.until_weekday for day in days if day.until_weekday), None) if best.day else None
    part = next((day.part for day in days if day.part), "")
    return joined("D", tokens, replace(best, weekday=weekday, part=part, until_weekday=span))


@DAYS.on(r"N(?![uqm])")
def _day_of_month(tokens: list[Token]) -> list[Token] | None:
    (token,) = tokens
    return (
        [turned("d", token, Day(day=int(token.value)))]
        if token.is_definite and int(token.value) < 32
        else None
    )


@DAYS.on(r"V(?![ftzL]?[DCWd])|S(?![CcnvPY])")
def _moved_elsewhere(tokens: list[Token]) -> list[Token] | None:
    """Buses move too, and water is "off at" a school: such a verb counts only right before a time."""
    return joined("x", tokens) if tokens[0].value == "loose" else None


@DAYS.on(r"W")
def _weekday_alone(tokens: list[Token]) -> list[Token]:
    return [turned("D", tokens[0], tokens[0].value)]


_LEFTOVERS = Rules()


def parse(tokens: list[Token], has_twelve_hours: bool) -> list[Token]:
    """Clocks and days that may as well be house numbers or streets come out as lower-case c and d."""
    for rules in (CLOCKS, DAYS, _LEFTOVERS):
        tokens = rules.apply(tokens)
    for token in () if has_twelve_hours else tokens:
        if token.symbol in "Cc" and not token.value.half:
            token.value = Clock(token.value.minutes, "likely")
    return tokens


@_LEFTOVERS.on(r"\.u?n-n(?=\.)|[DQ][,-]?u?[fb]?[nvY][-tz&][nvY](?!u)|[fb]?[nvY][-tz&][nvY](?!u)(?:,?[DQ])?")
def _bare_hours(tokens: list[Token]) -> list[Token] | None:
    """9 to 5. Beside a day it is surely a time, unless it may be the house numbers of a street before it."""
    row = symbols(tokens)
    first, second = ends = [token for token in tokens if token.symbol in "nvY"]
    opens, closes = _hour(first), _hour(second)
    has_day, has_lead = not set(row).isdisjoint("DQ"), not set(row).isdisjoint("fb.")
    if not opens or not closes or ("&" in row and "b" not in row) or row.count("Y") == 1:
        return None
    if not (has_day or has_lead or "-" not in row or "Y" in row or closes.minutes < opens.minutes):
        return None
    is_sure = row[0] in "DQ" or str(first.value).startswith("0")
    is_sure |= has_day and (has_lead or closes.minutes < opens.minutes)
    for token, clock in zip(ends, (opens, closes), strict=True):
        token.symbol, token.value = "C" if is_sure else "c", clock
    return tokens


def _hour(token: Token) -> Clock | None:
    """What a number with no mark of a clock must look like to be one: 9, nine or 0930."""
    clock = clock_in(token)
    is_round = clock and not clock.minutes % 5 and not (token.symbol == "n" and len(token.value) > 2)
    return clock if is_round else None


@_LEFTOVERS.on(r"[@zf][nv](?=[.,D&tzE])|(?<=[DES])@[nv](?![um])|(?<=[ES])n(?=[.,D&])|(?<=D)Y(?=[-tz.,])")
def _bare_hour(tokens: list[Token]) -> list[Token] | None:
    clock = _hour(tokens[-1])
    return [*tokens[:-1], turned("c", tokens[-1], clock)] if clock else None


@_LEFTOVERS.on(r"b(?:D,?@?[Cc]|[Cc],?D|D|[Cc])&(?=[DCc])")
def _between(tokens: list[Token]) -> list[Token]:
    return [turned("f", tokens[0]), *tokens[1:-1], turned("t", tokens[-1])]


@_LEFTOVERS.on(r'[@"]')
def _idle(tokens: list[Token]) -> list[Token]:
    return []
