"""Statements: the runs of tokens that each say one thing about time, such as some days, hours or an end."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tocsin.notices.times.grammar import row_of
from tocsin.notices.times.tokens import Clock, Day, Length, Symbol, Token, pattern

Role = Literal["", "start", "end", "except"]

_DAYS = "DAY (COMMA? [RANGE INTO] DAY)?"
_STATEMENT = pattern(f"""
    CLOCK RANGE CLOCK (?! RANGE CLOCK)
  | {_DAYS} ([COMMA AND]{{1,2}} {_DAYS})*
  | [CLOCK REPEAT LENGTH OPEN_END EVENT_END CONTINUOUS DAY_PART SAME_HOURS]
""")
# Originally planned for Monday from 9 to 5
_FORMER = pattern("""
    FORMERLY [WORD STARTS]? [FROM ENDS UNTIL LASTING TO]* [DAY CLOCK]
    ([RANGE DAY CLOCK FROM ENDS COMMA AND LASTING]{0,6}? (?<! COMMA) [DAY CLOCK] | COMMA DAY (?= CLOCK))*
""")
# Moved from Monday to Friday
_MOVED_FROM = pattern("""
    [MOVED EXTENDED] WORD? FROM
    (?P<old> [DAY CLOCK] [DASH DAY CLOCK COMMA AND FROM UNTIL]{0,12}? (CLOCK TO CLOCK [DAY COMMA]*)?)
    (?<= [DAY CLOCK COMMA]) [TO LASTING UNTIL] (?= [DAY CLOCK])
""")
# Is postponed to 9 am on Friday
_MOVED_TO_DAY = pattern("MOVED [^MOVED DAY CLOCK]*+ (CLOCK [^MOVED DAY CLOCK]*+){0,2} DAY")
# Order no. 123 of 2 March
_REFERENCE = pattern("""
    REFERENCE (?P<number> [DASH WORD NUMBER_SIGN DAY_NUMBER YEAR FROM DOTTED]{0,10})
    (?P<date> DAY COMMA? CLOCK? | CLOCK (COMMA? DAY)?) (?! RANGE [DAY CLOCK] | COMMA? FROM CLOCK)
""")
_OWN_HOURS_OR_DAYS = pattern("DAY COMMA? FROM | (DAY COMMA?)? CLOCK RANGE CLOCK | DAY RANGE DAY")
_STAMP_END = re.compile(r"\.? ?[-:)\]\u2013\u2014]")  # "Update 7:45: ..."
_NUMBER_LENGTH = 45  # of an order, between the word for it and its date


class Statement(Struct, kw_only=True):
    """One thing that a text says about time. Its `symbol` tells which of the values is filled in."""

    start: int
    end: int
    symbol: Symbol  # of its first token
    sentence: int = 0  # the number of the one that it stands in
    role: Role = ""
    link: str = ""  # the symbols since the statement before it, or since the sentence began
    days: tuple[tuple[Day, Day], ...] = ()
    clocks: tuple[Clock, ...] = ()
    weekdays: frozenset[int] = frozenset()
    length: Length | None = None
    part: str = ""
    is_past: bool = False
    is_revision: bool = False  # it replaces an end given earlier
    is_superseded: bool = False
    is_after_place: bool = False  # a place stands between it and the statement before
    is_one_night: bool = False

    def follows(self, rule: str) -> bool:
        """Return whether its whole `link` fits a pattern of symbols, such as "COMMA? FROM"."""
        return bool(pattern(rule).fullmatch(self.link))

    @property
    def is_adjacent(self) -> bool:
        """Whether at most a comma stands before it."""
        return self.link in ("", Symbol.COMMA)

    @property
    def is_ending(self) -> bool:
        """Whether a verb such as "reopens" makes it an end."""
        return self.role == "end" and Symbol.ENDS in self.link

    @property
    def is_open_end(self) -> bool:
        """Whether it is "until further notice" or the like."""
        return self.symbol == Symbol.OPEN_END

    @property
    def follows_start_verb(self) -> bool:
        """Whether a verb such as "begins" stands before it."""
        return Symbol.STARTS in self.link


def find_statements(tokens: list[Token], text: str) -> list[Statement]:
    """Group parsed tokens into statements. In `text`, places must be overwritten with NUL."""
    row = _without_references(_sure_row(tokens), tokens, text)
    superseded, row = _superseded(row, tokens, text)
    found: list[Statement] = []
    reached = 0
    for match in _STATEMENT.finditer(row):
        link = row[reached : match.start()].rpartition(Symbol.STOP)[2]
        lead = tokens[match.start() - len(link) : match.start()]
        statement = _statement(tokens[match.start() : match.end()], Symbol(match[0][0]), link)
        is_same_moment = found and statement.is_adjacent and match.start() - reached == len(link)
        statement.is_past = found[-1].is_past if is_same_moment else any(t.value == "past" for t in lead)
        statement.is_after_place = bool(found) and "\0" in text[found[-1].end : statement.start]
        statement.is_superseded = match.start() in superseded
        statement.role = _role(link, row[match.start() : match.start() + 8])
        statement.is_revision = Symbol.EXTENDED in link or (Symbol.MOVED in link and statement.role == "end")
        if statement.is_ending and tokens[match.start() - len(link) - 1].symbol != Symbol.STOP:
            _start_at_earlier_end(found[-4:])
        found.append(statement)
        reached = match.end()
    if found and found[0].is_ending and found[0].days and not any(later.days for later in found[1:]):
        # "The fair is back on Saturday. We close the road from 3 to 9."
        found[0].role = "" if any(len(later.clocks) == 2 for later in found) else "end"
    return found


def _sure_row(tokens: list[Token]) -> str:
    """Return the row of symbols. With the places gone, what might be a day or a clock is one."""
    return row_of(tokens).replace(Symbol.MAYBE_CLOCK, Symbol.CLOCK).replace(Symbol.MAYBE_DAY, Symbol.DAY)


def _start_at_earlier_end(before: list[Statement]) -> None:
    """Make a start of the first end in "service ends at eight and resumes at five"."""
    for statement in reversed(before):
        if statement.is_ending and statement.clocks and not statement.is_superseded:
            statement.role = "start"
        if not statement.is_adjacent:
            return


def _statement(own: list[Token], symbol: Symbol, link: str) -> Statement:
    first = own[0]
    statement = Statement(start=first.start, end=own[-1].end, symbol=symbol, link=link)
    match statement.symbol:
        case Symbol.DAY:
            statement.days = tuple(_ranges(own))
            statement.is_one_night = any(token.symbol == Symbol.INTO for token in own)
        case Symbol.CLOCK:
            statement.clocks = tuple(token.value for token in own[::2])
        case Symbol.REPEAT:
            statement.weekdays = first.value
        case Symbol.LENGTH:
            statement.length = first.value
        case Symbol.DAY_PART:
            statement.part = first.value
    return statement


def _ranges(own: list[Token]) -> Iterator[tuple[Day, Day]]:
    weeks = own[-1].value.weeks  # "Tuesday to Thursday next week"
    for token in own:
        if weeks and token.symbol == Symbol.DAY and token.value.weeks is None:
            token.value = replace(token.value, weeks=weeks)
    for match in pattern(_DAYS).finditer(_sure_row(own)):
        yield own[match.start()].value, own[match.end() - 1].value


def _role(link: str, ahead: str) -> Role:
    lead = link.rstrip(Symbol.LASTING)[-1:]
    if lead == Symbol.EXCEPT:
        return "except"
    if lead == Symbol.FROM:
        # "Reopens to traffic from Monday" gives an end.
        is_reopening = link.endswith(Symbol.ENDS + Symbol.WORD + Symbol.FROM)
        is_reopening &= ahead[1:2] in (Symbol.STOP, Symbol.WORD, "")
        return "end" if is_reopening else "start"
    if lead == Symbol.UNTIL or Symbol.EXTENDED in link:
        return "end"
    # "Will be completed on Monday from 9 to 5" says when it is done, not when it is over.
    if link.rfind(Symbol.ENDS) > link.rfind(Symbol.STARTS) and not _OWN_HOURS_OR_DAYS.match(ahead):
        return "end"
    return "start" if Symbol.STARTS in link else ""


def _without_references(row: str, tokens: list[Token], text: str) -> str:
    """Blank out the date of an order and the date of posting."""

    def erase(match: re.Match[str]) -> str:
        between = text[tokens[match.start()].end : tokens[match.start("date")].start]
        is_numbered = any(map(str.isdigit, between)) and len(between) < _NUMBER_LENGTH
        if tokens[match.start()].value == "stamp" and not _STAMP_END.match(text, tokens[match.end() - 1].end):
            return match[0]
        return Symbol.WORD * len(match[0]) if is_numbered or Symbol.WORD not in match["number"] else match[0]

    return _REFERENCE.sub(erase, row) if Symbol.REFERENCE in row else row


def _superseded(row: str, tokens: list[Token], text: str) -> tuple[set[int], str]:
    """Return the positions of former times, and the row with the link to each new time simplified."""
    old = {index for match in _FORMER.finditer(row) for index in range(*match.span())}
    if Symbol.MOVED not in row and Symbol.EXTENDED not in row:
        return old, row
    marks, reached = list(row), 0
    for match in _MOVED_FROM.finditer(row):
        old.update(range(*match.span("old")))
        marks[match.end() - 1] = match[0][0]
    row = pattern("MOVED [TO UNTIL] (?= [DAY CLOCK])").sub(Symbol.MOVED + Symbol.WORD, "".join(marks))
    for match in _MOVED_TO_DAY.finditer(row):
        if not pattern("MOVED WORD? [ENDS UNTIL]").match(match[0]) and match.end() - 1 not in old:
            first = max(reached, row.rfind(Symbol.STOP, reached, match.start()))
            is_bare = row[first : match.start()] in (Symbol.STOP, Symbol.STOP + Symbol.WORD)
            if is_bare and "\0" not in text[tokens[first].start : tokens[match.start()].start]:
                first = max(reached, row.rfind(Symbol.STOP, reached, first))  # "It will now be on ..."
            old.update(range(first, match.start()))
        reached = match.start()
    return old, row
