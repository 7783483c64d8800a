"""Groups parsed tokens into statements, each saying one thing about time: some days, some hours, an end."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tocsin.notices.times.grammar import symbols
from tocsin.notices.times.tokens import Clock, Day, Length, Token

_RANGE = r"D(?:,?[-tz%]D)?"
_STATEMENT = re.compile(
    rf"(?P<hours>C[-tz]C(?![-tz]C)) | (?P<days>{_RANGE}(?:[,&]{{1,2}}{_RANGE})*) | [CQUOFAq=]", re.VERBOSE
)
_RUN = r"[-DCtzfE,&L]"
_FORMER = re.compile(rf"B[xS]?[fEzLt]*(?:[DC](?:{_RUN}{{0,6}}?(?<!,)[DC]|,D(?=C))*)")
_MOVED_FROM = re.compile(r"[VJ]x?f([DC][-DC,&fz]{0,12}?(?:CtC[D,]*)?)(?<=[DC,])[tLz](?=[DC])")
_REFERENCE = re.compile(r"R([-x#nYNfP]{0,10})(D,?C?|C(?:,?D)?)(?![-tz][DC]|,?fC)")
_STAMP_END = re.compile(r"\.? ?[-:)\]\u2013\u2014]")  # "Update 7:45: ..."
_NUMBER_LENGTH = 45  # of an order, between the word for it and its date


class Statement(Struct, kw_only=True):
    start: int
    end: int
    symbol: str  # of its first token
    role: Literal["", "start", "end", "except"] = ""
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

    @property
    def is_ending(self) -> bool:
        """Whether a verb such as "reopens" makes it an end."""
        return self.role == "end" and "E" in self.link

    @property
    def is_open_end(self) -> bool:
        """Whether it is "until further notice" or the like."""
        return self.symbol == "O"

    @property
    def follows_start_verb(self) -> bool:
        """Whether a verb such as "begins" stands before it."""
        return "S" in self.link

    @property
    def follows_correction(self) -> bool:
        """Whether words such as "not" or "originally" mark it as a former time."""
        return "B" in self.link


def statements(tokens: list[Token], text: str) -> list[Statement]:
    """In `text`, places are overwritten with NUL."""
    row = symbols(tokens).replace("c", "C").replace("d", "D")
    row = _without_references(row, tokens, text)
    superseded, row = _superseded(row, tokens, text)
    found: list[Statement] = []
    reached = 0
    for match in _STATEMENT.finditer(row):
        own = tokens[match.start() : match.end()]
        link = row[reached : match.start()].rpartition(".")[2]
        lead = tokens[match.start() - len(link) : match.start()]
        statement = _statement(own, match[0][0], link)
        is_same_moment = found and link in ("", ",") and match.start() - reached == len(link)
        statement.is_past = found[-1].is_past if is_same_moment else any(t.value == "past" for t in lead)
        statement.is_after_place = bool(found) and "\0" in text[found[-1].end : statement.start]
        statement.is_superseded = match.start() in superseded
        statement.role = _role(link, row[match.start() : match.start() + 8])
        statement.is_revision = "J" in link or ("V" in link and statement.role == "end")
        if statement.is_ending:
            _start_at_earlier_end(found[-4:], tokens[match.start() - len(link) - 1].symbol != ".")
        found.append(statement)
        reached = match.end()
    if found and found[0].is_ending and found[0].days and not any(later.days for later in found[1:]):
        # "The fair is back on Saturday. We close the road from 3 to 9."
        found[0].role = "" if any(len(later.clocks) == 2 for later in found) else "end"
    return found


def _start_at_earlier_end(before: list[Statement], is_same_sentence: bool) -> None:
    """In "service ends at eight and resumes at five", the first end is the disruption's start."""
    for statement in reversed(before if is_same_sentence else []):
        if statement.is_ending and statement.clocks and not statement.is_superseded:
            statement.role = "start"
        if statement.link not in ("", ","):
            return


def _statement(own: list[Token], symbol: str, link: str) -> Statement:
    first = own[0]
    statement = Statement(start=first.start, end=own[-1].end, symbol=symbol, link=link)
    match statement.symbol:
        case "D":
            statement.days = tuple(_ranges(own))
            statement.is_one_night = any(token.symbol == "%" for token in own)
        case "C":
            statement.clocks = tuple(token.value for token in own[::2])
        case "Q":
            statement.weekdays = first.value
        case "U":
            statement.length = first.value
        case "q":
            statement.part = first.value
    return statement


def _ranges(own: list[Token]) -> Iterator[tuple[Day, Day]]:
    weeks = own[-1].value.weeks  # "Tuesday to Thursday next week"
    for token in own if weeks else ():
        if token.symbol == "D" and token.value.weeks is None:
            token.value = replace(token.value, weeks=weeks)
    for match in re.finditer(_RANGE, symbols(own).replace("d", "D")):
        yield own[match.start()].value, own[match.end() - 1].value


def _role(link: str, ahead: str) -> Literal["", "start", "end", "except"]:
    lead = link.rstrip("L")[-1:]
    if lead == "X":
        return "except"
    if lead == "f":
        return "end" if link.endswith("Exf") and ahead[1:2] in ".x" else "start"
    if lead == "z" or "J" in link:
        return "end"
    # "Will be completed on Monday from 9 to 5" says when it is done, not when it is over.
    if link.rfind("E") > link.rfind("S") and not re.match(r"D,?f|(?:D,?)?C[-tz]C|D[-tz]D", ahead):
        return "end"
    return "start" if "S" in link else ""


def _without_references(row: str, tokens: list[Token], text: str) -> str:
    """Takes out the date of an order, and the date of posting."""

    def erase(match: re.Match[str]) -> str:
        between = text[tokens[match.start()].end : tokens[match.start(2)].start]
        is_numbered = any(map(str.isdigit, between)) and len(between) < _NUMBER_LENGTH
        if tokens[match.start()].value == "stamp" and not _STAMP_END.match(text, tokens[match.end() - 1].end):
            return match[0]
        return "x" * len(match[0]) if is_numbered or "x" not in match[1] else match[0]

    return _REFERENCE.sub(erase, row) if "R" in row else row


def _superseded(row: str, tokens: list[Token], text: str) -> tuple[set[int], str]:
    """The positions of times that no longer hold, and the row with the link to the new time made plain."""
    old = {index for match in _FORMER.finditer(row) for index in range(*match.span())}
    if "V" not in row and "J" not in row:
        return old, row
    marks, reached = list(row), 0
    for match in _MOVED_FROM.finditer(row):
        old.update(range(*match.span(1)))
        marks[match.end() - 1] = match[0][0]
    row = re.sub(r"V[tz](?=[DC])", "Vx", "".join(marks))
    for match in re.finditer(r"V[^VDC]*+(?:C[^VDC]*+){0,2}D", row):
        if not re.match(r"Vx?[Ez]", match[0]) and match.end() - 1 not in old:
            first = max(reached, row.rfind(".", reached, match.start()))
            is_bare = row[first : match.start()] in (".", ".x")
            if is_bare and "\0" not in text[tokens[first].start : tokens[match.start()].start]:
                first = max(reached, row.rfind(".", reached, first))  # "It will now be on ..."
            old.update(range(first, match.start()))
        reached = match.start()
    return old, row
