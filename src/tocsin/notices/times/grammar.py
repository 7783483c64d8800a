"""The rules that rewrite a row of tokens into whole days, clocks, lengths and repeats.

Each rule is a `tokens.pattern` and a function that gives the tokens to put in place of a match, or None to
leave it alone. The rules run once each, in the order of this file.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from tocsin.notices.times.tokens import (
    DAY_MINUTES,
    EVERY_DAY,
    NOON,
    Clock,
    Day,
    Length,
    Symbol,
    Token,
    clock_of,
    pattern,
)

Rewrite = Callable[[list[Token]], list[Token] | None]

_RULES: list[tuple[re.Pattern[str], Rewrite]] = []


def parse(tokens: list[Token], has_twelve_hours: bool) -> list[Token]:
    """Apply every rule. What may as well be a house number or a street becomes MAYBE_CLOCK or MAYBE_DAY."""
    row = row_of(tokens)
    for rule, rewrite in _RULES:
        if not rule.search(row):
            continue
        rewritten, reached = [], 0
        for match in rule.finditer(row):
            if (replacement := rewrite(tokens[match.start() : match.end()])) is not None:
                rewritten += tokens[reached : match.start()] + replacement
                reached = match.end()
        tokens = rewritten + tokens[reached:]
        row = row_of(tokens)
    for token in _only(tokens, "[CLOCK MAYBE_CLOCK]"):
        if not (has_twelve_hours or token.value.half):
            token.value = Clock(token.value.minutes, "likely")
    return tokens


def row_of(tokens: Sequence[Token]) -> str:
    """Return the tokens' symbols as a string that a pattern can search."""
    return "".join([token.symbol for token in tokens])


def weekdays_between(first: Day, last: Day) -> frozenset[int]:
    """Return the days of the week from one to another, or none if either is more than a bare weekday."""
    if first.weekday is None or last.weekday is None or first.day or last.day:
        return frozenset()
    span = ((last.until_weekday or last.weekday) - first.weekday) % 7
    return frozenset((first.weekday + step) % 7 for step in range(span + 1))


def _rule(*alternatives: str) -> Callable[[Rewrite], Rewrite]:
    def add(rewrite: Rewrite) -> Rewrite:
        _RULES.append((pattern("|".join(alternatives)), rewrite))
        return rewrite

    return add


def _is(token: Token, symbols: str) -> bool:
    return bool(pattern(symbols).match(token.symbol))


def _only(tokens: list[Token], symbols: str) -> list[Token]:
    return [tokens[match.start()] for match in pattern(symbols).finditer(row_of(tokens))]


def _join(symbol: Symbol, tokens: list[Token], value: object = None) -> list[Token]:
    return [Token(symbol, tokens[0].start, tokens[-1].end, value)]


def _retag(symbol: Symbol, token: Token, value: object = None) -> Token:
    return Token(symbol, token.start, token.end, value)


# Lengths, and numbers that something marks as clocks.


@_rule(
    "STREET QUOTE? (DAY_NUMBER MONTH | WEEKDAY)",  # ул. 6 септември
    "QUOTE DAY_NUMBER MONTH QUOTE",
    """NUMBER_SIGN [NUMBER YEAR] (?! MONTH (?! DAY_NUMBER) | [RANGE AND] NUMBER MONTH (?! DAY_NUMBER))
       ([DASH COMMA AND] NUMBER (?! [MONTH AM_PM OCLOCK])){0,20}""",  # routes 9, 12 and 15
    "[COUNT YEAR DOTTED DAY] ([RANGE AND] [COUNT YEAR])? DASH? COUNTED",  # 2-3 lanes
)
def _not_a_time(tokens: list[Token]) -> list[Token] | None:
    if tokens[0].symbol == Symbol.DAY and not (len(tokens) == 2 and tokens[0].value.is_swappable):
        return None  # of dates, only one like "1/2 mile" can count things
    return _join(Symbol.WORD, tokens)


@_rule(
    # for 3-4 hours, for two and a half days, for 2 hours 30 minutes
    """LASTING [COUNT DOTTED] ([DASH TO AND] COUNT)? AND_A_HALF? [UNIT OCLOCK WEEKEND]
       (AND_A_HALF | AND? COUNT UNIT)?""",
    "COUNT DASH UNIT",  # a three-day closure
    "(?<= [WORD EXTENDED STOP]) COUNT UNIT (?= [FROM STARTS])",  # two weeks from Monday
    "(?<= [CLOCK AM_PM]) COUNT UNIT",  # at 8 am (4 hours)
    "COUNT AND_A_HALF? [UNIT OCLOCK] (?= LATER)",  # two hours later
    "(?<= FROM) COUNT UNIT",  # after three days
    # postponed by a week
    """((?<= [MOVED EXTENDED]) | (?<= [MOVED EXTENDED] AT) | (?<= [MOVED EXTENDED] WORD AT))
       COUNT AND_A_HALF? UNIT""",
    "(?<= [MOVED EXTENDED] WORD) COUNT AND_A_HALF? [UNIT OCLOCK]",
)
def _length(tokens: list[Token]) -> list[Token] | None:
    index = next(index for index, token in enumerate(tokens) if _is(token, "[UNIT OCLOCK WEEKEND]"))
    amount = _only(tokens[:index], "[COUNT DOTTED]")[-1].value
    count = float(".".join(amount) if isinstance(amount, list) else amount)
    implied_units = {Symbol.OCLOCK: "hours", Symbol.WEEKEND: "weeks"}
    unit: Any = implied_units.get(tokens[index].symbol, tokens[index].value)
    if unit == "hours" and index < len(tokens) - 1 and tokens[-1].value == "minutes":
        count += float(tokens[-2].value) / 60
    if unit == "fortnights":
        count, unit = 2 * count, "weeks"
    count += 0.5 * (Symbol.AND_A_HALF in row_of(tokens))
    return _join(Symbol.LENGTH, tokens, Length(count, unit)) if 0 < count < 1000 else None


@_rule("[NUMBER CLOCK] NUMBER_WORD (?= RANGE [NUMBER CLOCK] AM_PM)")  # 9a-1p, whose "a" was taken for "one"
def _clipped_am(tokens: list[Token]) -> list[Token] | None:
    return [tokens[0], _retag(Symbol.AM_PM, tokens[1], "am")] if tokens[0].end == tokens[1].start else None


@_rule("DAY_END")
def _day_end(tokens: list[Token]) -> list[Token]:
    return [*_join(Symbol.UNTIL, tokens), *_join(Symbol.CLOCK, tokens, Clock(0, "midnight"))]


@_rule("HALF_PAST COUNT")
def _spoken_clock(tokens: list[Token]) -> list[Token] | None:
    if not (clock := _as_clock(tokens[1])):
        return None
    return _join(Symbol.CLOCK, tokens, Clock((clock.minutes + tokens[0].value) % DAY_MINUTES))


@_rule(
    "[COUNT DOTTED CLOCK] [AM_PM OCLOCK]{1,2} DAY_PART?",  # 9 am, 9.30 h
    "YEAR OCLOCK",  # 0900 h
    "([CLOCK DOTTED] | (?<! [MONTH NUMBER COMMA]) YEAR) UNIT",  # 0900 hours
    "CLOCK DAY_PART",  # 9:00 at night
    "(?<= [RANGE FROM AT]) [NUMBER DOTTED] DAY_PART",  # until 9 at night
    "NUMBER CLOCK",  # 12 noon
)
def _marked_clock(tokens: list[Token]) -> list[Token] | None:
    first, last = tokens[0], tokens[-1]
    if last.symbol == Symbol.CLOCK:
        is_one_clock = first.value == "12" and last.start - first.end < 2
        return _join(Symbol.CLOCK, tokens, last.value) if is_one_clock else None
    if not (clock := _as_clock(first)) or (last.symbol == Symbol.UNIT and last.value != "hours"):
        return None
    half = next((token.value for token in _only(tokens[1:], "[AM_PM DAY_PART]")), "")
    if half == "night":
        half = "am" if clock.minutes % NOON < 6 * 60 else "pm"
    if half and clock.minutes < NOON + 60 and clock.half != "midnight":
        half = "am" if half in ("am", "morning") else "pm"
        clock = Clock(clock.minutes % NOON + NOON * (half == "pm"), half)
    return _join(Symbol.CLOCK, tokens, clock)


@_rule(
    "BETWEEN [NUMBER DOTTED] AND CLOCK",  # between 9 and 11 am
    "(?<! MONTH) [NUMBER DOTTED YEAR] RANGE CLOCK",  # 9-11 am
    "CLOCK RANGE [NUMBER DOTTED YEAR] (?! [MONTH UNIT] | [RANGE AND] NUMBER? [MONTH DAY])",  # 9 am to 11
)
def _other_end_of_hours(tokens: list[Token]) -> list[Token] | None:
    bare = _only(tokens, "[NUMBER DOTTED YEAR]")[0]
    is_date = bare.symbol == Symbol.DOTTED and _dotted_day(bare) and int(bare.value[1]) % 5
    is_year = bare.symbol == Symbol.YEAR and 2000 < int(bare.value) < 2100
    if is_date or is_year or not (clock := _as_clock(bare)):
        return None
    return [_retag(Symbol.CLOCK, token, clock) if token is bare else token for token in tokens]


@_rule("DOTTED ([RANGE AND] DOTTED)?")  # dates if both can be (12.03-14.03), or else clocks (9.10-12.30)
def _dotted_pairs(tokens: list[Token]) -> list[Token]:
    pairs = tokens[::2]
    if all(len(pair.value[1]) == 2 and _dotted_day(pair) for pair in pairs):
        tokens[::2] = [_retag(Symbol.DAY, pair, _dotted_day(pair)) for pair in pairs]
    elif all(map(_as_clock, pairs)):
        tokens[::2] = [_retag(Symbol.CLOCK, pair, _as_clock(pair)) for pair in pairs]
    return tokens


def _as_clock(token: Token) -> Clock | None:
    if isinstance(token.value, Clock):
        return token.value
    if token.symbol == Symbol.DOTTED:
        return clock_of(token.value[0], int(token.value[1])) if len(token.value[1]) == 2 else None
    if token.symbol == Symbol.NUMBER_WORD:
        return clock_of(str(token.value)) if isinstance(token.value, int) else None
    if len(token.value) > 2:
        clock = clock_of(token.value[:-2], int(token.value[-2:]))
        return replace(clock, half="exact") if clock and token.symbol == Symbol.YEAR else clock
    return clock_of(token.value)


def _dotted_day(token: Token) -> Day | None:
    day, month = map(int, token.value)
    return Day(month=month, day=day) if 1 <= day <= 31 and 1 <= month <= 12 else None


# Days, their ranges and their repeats. The marked clocks are now out of the way.


@_rule("(?<= [UNTIL ENDS]) THIS_OR_NEXT? UNIT")  # until the end of next week
def _month_or_week_end(tokens: list[Token]) -> list[Token] | None:
    weeks = tokens[0].value if len(tokens) > 1 else 0
    ends = {"weeks": Day(weekday=6, weeks=weeks), "months": None if weeks else Day(is_month_end=True)}
    return _join(Symbol.DAY, tokens, day) if (day := ends.get(tokens[-1].value)) else None


@_rule("NUMBER NUMBER (?= MONTH)")  # 11/12 March
def _slashed_days(tokens: list[Token]) -> list[Token] | None:
    first, second = tokens
    is_pair = int(second.value) == int(first.value) + 1 and second.start == first.end + 1
    return [first, Token(Symbol.DASH, first.end, second.start), second] if is_pair else None


@_rule(
    "DAY_NUMBER DASH? MONTH (?! DAY_NUMBER [^RANGE]) ([COMMA DASH]? YEAR (?! RANGE YEAR))?",  # 12 March 2026
    "MONTH DAY_NUMBER (COMMA? YEAR (?! RANGE YEAR))?",  # March 12th, 2026
)
def _named_month(tokens: list[Token]) -> list[Token] | None:
    values = {token.symbol: token.value for token in tokens}
    number, year = int(_only(tokens, "DAY_NUMBER")[0].value), int(values.get(Symbol.YEAR, 0))
    if not 1 <= number <= 31:
        return None
    day = Day(month=values[Symbol.MONTH], day=number, is_month_first=tokens[0].symbol == Symbol.MONTH)
    if year and not 1900 <= year < 2100:  # it is a house number
        return [*_join(Symbol.DAY, tokens[:2], day), _retag(Symbol.WORD, tokens[-1])]
    return _join(Symbol.DAY, tokens, replace(day, year=year))


# 3, 4 and 5 March; Monday 2 to Friday 6 March
@_rule("(DAY_NUMBER WEEKDAY? ([RANGE AND INTO] | COMMA AND?) (WEEKDAY COMMA?)?){1,31} DAY")
def _days_before_month(tokens: list[Token]) -> list[Token] | None:
    anchor = tokens[-1].value
    if anchor.is_month_first:
        return None
    for index, token in enumerate(tokens[:-1]):  # a house number may stand before the days
        if _is(token, "DAY_NUMBER") and (days := _with_shared_month(tokens[index:], anchor)):
            return tokens[:index] + days
    return None


# March 3, 4 and 5, 2031; but not the hours in "March 3, 9-11"
@_rule("DAY (([RANGE AND INTO] | COMMA AND?) (WEEKDAY COMMA?)? DAY_NUMBER){1,31} (COMMA? YEAR)?")
def _days_after_month(tokens: list[Token]) -> list[Token] | None:
    anchor, row, hours = tokens[0].value, row_of(tokens), pattern("COMMA NUMBER RANGE NUMBER $")
    if not (anchor.is_month_first or Symbol.ORDINAL in row) or hours.match(row, 1):
        return None
    if tokens[-1].symbol == Symbol.YEAR and 1900 <= int(tokens[-1].value) < 2100:
        anchor = replace(anchor, year=int(tokens[-1].value))
        last = -2 if tokens[-2].symbol == Symbol.COMMA else -1
        tokens = [_retag(Symbol.DAY, tokens[0], anchor), *tokens[1:last]]
    for end in range(len(tokens) - bool(hours.search(row_of(tokens))), 2, -1):
        if _is(tokens[end - 1], "DAY_NUMBER") and (days := _with_shared_month(tokens[:end], anchor)):
            return days + tokens[end:]
    return None


def _with_shared_month(tokens: list[Token], anchor: Day) -> list[Token] | None:
    """Make days of the numbers in a list or a range, if they rise."""
    days = _only(tokens, "[DAY_NUMBER DAY]")
    numbers = [day.value.day if day.symbol == Symbol.DAY else int(day.value) for day in days]
    links = row_of(_only(tokens, "[RANGE AND COMMA INTO]"))
    is_list = links[-1] != Symbol.COMMA or (len(numbers) > 2 and set(links) == {Symbol.COMMA})
    if not anchor.day or not is_list or numbers[-1] > 31 or any(a >= b for a, b in pairwise([0, *numbers])):
        return None
    return [
        _retag(Symbol.DAY, each, replace(anchor, day=int(each.value))) if _is(each, "DAY_NUMBER") else each
        for each in tokens
    ]


@_rule("(?<= FROM) MONTH YEAR? (?= RANGE MONTH)")  # the April of "from April to June"
def _first_of_month(tokens: list[Token]) -> list[Token]:
    return _month_edge(tokens, is_end=False)


@_rule(
    "(?<= [UNTIL ENDS]) DASH? MONTH YEAR?",  # until June
    "((?<= ENDS [WORD AT]) | (?<= DAY [DASH TO])) MONTH YEAR?",  # ends in June; 9 March to June
)
def _last_of_month(tokens: list[Token]) -> list[Token]:
    return _month_edge(tokens, is_end=True)


def _month_edge(tokens: list[Token], is_end: bool) -> list[Token]:
    values = {token.symbol: token.value for token in tokens}
    year, month = int(values.get(Symbol.YEAR, 0)), values[Symbol.MONTH]
    return _join(Symbol.DAY, tokens, Day(year=year, month=month, day=int(not is_end), is_month_end=is_end))


@_rule(
    "THIS_OR_NEXT [WEEKDAY WEEKEND]",  # this Friday
    "WEEKEND",
    "THIS_OR_NEXT UNIT (COMMA? WEEKDAY)?",  # next week
    "WEEKDAY THIS_OR_NEXT UNIT",  # Tuesday next week
)
def _counted_in_weeks(tokens: list[Token]) -> list[Token] | None:
    values = {token.symbol: token.value for token in tokens}
    if values.get(Symbol.UNIT, "weeks") != "weeks":
        return None
    day = values.get(Symbol.WEEKDAY) or values.get(Symbol.WEEKEND) or Day(weekday=0, until_weekday=6)
    return _join(Symbol.WEEKDAY, tokens, replace(day, weeks=values.get(Symbol.THIS_OR_NEXT)))


@_rule(
    "EVERY WEEKDAY (RANGE WEEKDAY | ([COMMA AND]{1,2} WEEKDAY){0,6})",  # every Monday and Friday
    "REPEAT (RANGE REPEAT | ([COMMA AND]{1,2} REPEAT){1,6})",  # Mondays to Fridays
)
def _weekly(tokens: list[Token]) -> list[Token] | None:
    sets = [
        token.value if token.symbol == Symbol.REPEAT else weekdays_between(token.value, token.value)
        for token in _only(tokens, "[REPEAT WEEKDAY]")
    ]
    if not all(sets):
        return None
    if _is(tokens[-2], "RANGE"):
        sets = [weekdays_between(Day(weekday=min(sets[0])), Day(weekday=max(sets[1])))]
    return _join(Symbol.REPEAT, tokens, frozenset().union(*sets))


@_rule(
    # Monday to Friday, 9-20 March
    """WEEKDAY [RANGE AND INTO] WEEKDAY
       (?= COMMA? FROM? (WEEKDAY COMMA?)? DAY [RANGE AND] (WEEKDAY COMMA?)? DAY)""",
    # 9-20 March, Monday to Friday
    """((?<= DAY [RANGE AND] DAY) | (?<= DAY [RANGE AND] DAY COMMA))
       WEEKDAY [RANGE AND] WEEKDAY (?! COMMA? DAY)""",
)
def _weekdays_of_a_range(tokens: list[Token]) -> list[Token] | None:
    return [] if tokens[1].symbol == Symbol.INTO else _weekly(tokens)


@_rule("((?<= REPEAT) | (?<= REPEAT WORD) | (?<= THROUGHOUT)) MONTH YEAR?")  # Sundays in May
def _whole_month(tokens: list[Token]) -> list[Token]:
    return [*_month_edge(tokens, is_end=False), *_join(Symbol.TO, tokens), *_month_edge(tokens, is_end=True)]


@_rule("EVERY [UNIT DAY_PART]")  # every morning
def _daily(tokens: list[Token]) -> list[Token] | None:
    is_daily = tokens[1].symbol == Symbol.DAY_PART or tokens[1].value == "days"
    return _join(Symbol.REPEAT, tokens, EVERY_DAY) if is_daily else None


@_rule("DAY_PART INTO [WEEKDAY DAY]")  # the night into Wednesday
def _night_before(tokens: list[Token]) -> list[Token]:
    return _join(tokens[2].symbol, tokens, replace(tokens[2].value, is_eve=True, part="night"))


@_rule("[WEEKDAY DAY] DAY_PART (?! [WEEKDAY DAY] DASH? INTO)", "DAY_PART [WEEKDAY DAY]")  # Friday night
def _part_of_day(tokens: list[Token]) -> list[Token]:
    part, day = sorted(tokens, key=lambda token: token.symbol != Symbol.DAY_PART)
    return _join(day.symbol, tokens, replace(day.value, part=part.value))


@_rule(
    "(?<! WEEKDAY [RANGE AND]) (WEEKDAY [COMMA DASH]?){1,2} DAY",  # tomorrow, Tuesday, 3 March
    "WEEKDAY COMMA? DAY",
    "DAY COMMA? WEEKDAY (?! [RANGE AND] WEEKDAY | COMMA? DAY)",  # 3 March (Tuesday)
    "WEEKDAY COMMA? WEEKDAY (?! [COMMA AND]{1,2} WEEKDAY)",  # tomorrow, Tuesday
    "WEEKDAY ORDINAL",  # Tuesday the 3rd
)
def _one_day_twice(tokens: list[Token]) -> list[Token] | None:
    if tokens[-1].symbol == Symbol.ORDINAL:
        return [_retag(Symbol.DAY, tokens[0], replace(tokens[0].value, day=int(tokens[1].value)))]
    days: list[Day] = [token.value for token in _only(tokens, "[WEEKDAY DAY]")]
    best = max(days, key=lambda day: (bool(day.day), day.offset is not None))
    weekday = next((d.weekday for d in days if d.weekday is not None and d.until_weekday is None), None)
    if not best.day and (best.offset is None or weekday is None):
        return None
    span = next((day.until_weekday for day in days if day.until_weekday), None) if best.day else None
    part = next((day.part for day in days if day.part), "")
    return _join(Symbol.DAY, tokens, replace(best, weekday=weekday, part=part, until_weekday=span))


@_rule("ORDINAL (?! [UNIT DAY_PART COUNTED])")  # on the 13th
def _day_of_month(tokens: list[Token]) -> list[Token] | None:
    number = int(tokens[0].value)
    return _join(Symbol.MAYBE_DAY, tokens, Day(day=number)) if tokens[0].is_definite and number < 32 else None


# Buses move too, and water is "off at" a school, so such a verb counts only right before a time.
@_rule(
    "MOVED (?! [FROM TO UNTIL LASTING]? [DAY CLOCK WEEKDAY MAYBE_DAY])",
    "STARTS (?! [CLOCK MAYBE_CLOCK COUNT DOTTED YEAR])",
)
def _verb_without_time(tokens: list[Token]) -> list[Token] | None:
    return _join(Symbol.WORD, tokens) if tokens[0].value == "loose" else None


@_rule("WEEKDAY")
def _weekday_alone(tokens: list[Token]) -> list[Token]:
    return _join(Symbol.DAY, tokens, tokens[0].value)


# Numbers that only their position marks as clocks. The days are now out of the way.


@_rule(
    "STOP UNIT? NUMBER DASH NUMBER (?= STOP)",  # Hours: 9-17
    # Monday, 9 to 5
    "[DAY REPEAT] [COMMA DASH]? UNIT? [FROM BETWEEN]? [COUNT YEAR] [RANGE AND] [COUNT YEAR] (?! UNIT)",
    # 9 to 5 on Monday
    "[FROM BETWEEN]? [COUNT YEAR] [RANGE AND] [COUNT YEAR] (?! UNIT) (COMMA? [DAY REPEAT])?",
)
def _bare_hours(tokens: list[Token]) -> list[Token] | None:
    """Read two numbers as hours. They are only MAYBE_CLOCK where they could be house numbers."""
    row = row_of(tokens)
    first, second = ends = _only(tokens, "[COUNT YEAR]")
    opens, closes = _bare_clock(first), _bare_clock(second)
    is_list = Symbol.AND in row and Symbol.BETWEEN not in row
    if not opens or not closes or is_list or row.count(Symbol.YEAR) == 1:
        return None
    has_day, has_lead = bool(_only(tokens, "[DAY REPEAT]")), bool(_only(tokens, "[FROM BETWEEN STOP]"))
    is_falling = closes.minutes < opens.minutes
    if not (has_day or has_lead or Symbol.DASH not in row or Symbol.YEAR in row or is_falling):
        return None
    is_sure = _is(tokens[0], "[DAY REPEAT]") or str(first.value).startswith("0")
    is_sure |= has_day and (has_lead or is_falling)
    for token, clock in zip(ends, (opens, closes), strict=True):
        token.symbol, token.value = Symbol.CLOCK if is_sure else Symbol.MAYBE_CLOCK, clock
    return tokens


@_rule(
    "[AT UNTIL FROM] COUNT (?= [STOP COMMA DAY AND TO UNTIL ENDS])",  # until 5.
    "(?<= [DAY ENDS STARTS]) AT COUNT (?! [UNIT COUNTED])",  # reopens at five
    "(?<= [ENDS STARTS]) NUMBER (?= [STOP COMMA DAY AND])",  # Start: 9
    "(?<= DAY) YEAR (?= [RANGE STOP COMMA])",  # Monday 0900
)
def _bare_hour(tokens: list[Token]) -> list[Token] | None:
    clock = _bare_clock(tokens[-1])
    return [*tokens[:-1], _retag(Symbol.MAYBE_CLOCK, tokens[-1], clock)] if clock else None


def _bare_clock(token: Token) -> Clock | None:
    """Return the clock of a number that has no mark of one, if it looks like one: 9, nine or 0930."""
    clock = _as_clock(token)
    has_three_digits = token.symbol == Symbol.NUMBER and len(token.value) > 2
    return clock if clock and not clock.minutes % 5 and not has_three_digits else None


@_rule(
    # between Monday at 9 and Friday
    """BETWEEN (DAY COMMA? AT? [CLOCK MAYBE_CLOCK] | [CLOCK MAYBE_CLOCK] COMMA? DAY
                | DAY | [CLOCK MAYBE_CLOCK])
       AND (?= [DAY CLOCK MAYBE_CLOCK])"""
)
def _between(tokens: list[Token]) -> list[Token]:
    return [_retag(Symbol.FROM, tokens[0]), *tokens[1:-1], _retag(Symbol.TO, tokens[-1])]


@_rule("[AT QUOTE]")
def _drop_unused(tokens: list[Token]) -> list[Token]:
    return []
