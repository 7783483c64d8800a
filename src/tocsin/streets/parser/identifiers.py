"""Places that go by a number or a code: stops, parcels, schools, estate blocks and coordinates."""

import re
from typing import Literal

from tocsin.streets.graph import Sites
from tocsin.streets.parser.text import LONGEST_NAME, Read, Text
from tocsin.streets.places import Block, Coordinates, Parcel, School, Stop
from tocsin.streets.words import Token

_DEGREES = re.compile(r"([-\u2212]?)([\d.]+)[ °]*([NSEW]?)")
_IDENTIFIER = re.compile(r"[A-Za-z]{0,3}\d[\w./-]{2,40}\w")
_LONGEST_LIST = 200
_LONGEST_RANGE = 30


def identified_places(text: Text, sites: Sites, at: int) -> Read | None:
    """Read the places at a position that go by a number or a code."""
    token = text.tokens[at]
    if token.kind == "position":
        return text.read(coordinates(token), at, at + 1)
    if token.kind == "figure":
        is_long = len(token.text) > len("31.12.2025")
        is_parcel = text.language.parcel.fullmatch(token.text)
        is_known = is_long and sites.with_code("parcel", token.text)
        return text.read(Parcel(token.text), at, at + 1) if is_parcel or is_known else None
    if token.kind in ("number", "ordinal"):
        return _number_then_school(text, at)
    if token.key not in text.language.phrases:
        return None
    stops = _stops_by_code(text, sites, at) or _stop_by_name(text, sites, at)
    return stops or _blocks(text, at) or _parcel(text, at) or _school_then_number(text, at)


def stop_named_first(text: Text, sites: Sites, at: int) -> Read | None:
    """Read a stop whose name comes first, as in "the Town Hall stop"."""
    if "stop" not in sites.kinds:
        return None
    for end in range(at + 1, at + LONGEST_NAME):
        if (after := text.word(end, "stop")) and text.same_sentence(end, at):
            if sites.stops_named(text.words(at, end)) and not numbers(text, after):
                return text.read(Stop(name=text.written(at, end)), at, after)
            break
    return None


def coordinates(token: Token) -> Coordinates:
    """Return the coordinates of a position token, in whichever order it gives them."""
    (first, side), (second, _) = (
        (-float(number) if sign or side in ("S", "W") else float(number), side)
        for sign, number, side in _DEGREES.findall(token.text.upper())
    )
    return Coordinates(second, first) if side in ("E", "W") or abs(first) > 90 else Coordinates(first, second)


def numbers(text: Text, at: int) -> list[tuple[int, int]]:
    """Return the first and last position of each number or range in "5, 7-9 and № 12"."""
    items: list[tuple[int, int]] = []
    while len(items) < _LONGEST_LIST and text.is_number(at := text.skip(at, "number")):
        last = text.skip(text.word(at + 1, "to") or text.past_mark(at + 1, "-"), "number")
        is_range = last > at + 1 and text.is_number(last) and text.keys[last + 1] != "("
        items.append((at, last if is_range and not text.word(at + 1, "number") else at))
        if not (at := text.next_in_list(items[-1][1] + 1)):
            break
    return items


def _stops_by_code(text: Text, sites: Sites, at: int) -> Read | None:
    start = text.word(at, "code", "stop")
    if not start or not (codes := [first for first, _ in numbers(text, start)]):
        return None
    first = text.keys[codes[0]]
    is_code = len(first) > 3 or (len(first) == 3 and sites.with_code("stop", first))
    if not (is_code or text.word(at, "code") or text.word(start, "number")):
        return None  # "will stop 10 buses"
    end = codes[-1] + 1
    after = _past_name(text, end)
    name = text.written(end, after).strip("( )") if after > end else ""
    ranges = zip([at, *codes[1:]], [*(code + 1 for code in codes[:-1]), after], strict=True)
    stops = (Stop(text.keys[code], name) for code in codes)
    return list(map(text.found, stops, ranges)), after


def _stop_by_name(text: Text, sites: Sites, at: int) -> Read | None:
    if not (start := text.word(at, "stop")):
        return None
    start = text.past_mark(start, ":")
    if text.keys[start] == '"' and (after := _past_name(text, start)) > start:
        return text.read(Stop(name=text.written(start, after)), at, after)
    start = text.word(start, "at") or start
    for after in range(start + LONGEST_NAME, start, -1):
        is_whole = text.tokens[start].is_capital and text.tokens[after - 1].kind not in ("mark", "end")
        if is_whole and sites.stops_named(text.words(start, after)):
            return text.read(Stop(name=text.written(start, after)), at, after)
    return None


def _past_name(text: Text, at: int) -> int:
    """Skip a name in quotation marks or brackets, if there is one. A part of it may be quoted again."""
    if not (closing := {'"': '"', "(": ")"}.get(text.keys[at])):
        return at
    for end in range(at + 2, at + 2 * LONGEST_NAME):
        if text.keys[end] == "\n":
            break
        following = text.tokens[end + 1]
        opens = following.start == text.tokens[end].end and following.kind not in ("mark", "end")
        if text.keys[end] == closing and not opens:
            return end + 1
    return at


def _blocks(text: Text, at: int) -> Read | None:
    if not (start := text.word(at, "block")) or not (items := numbers(text, start)):
        return None
    after = items[-1][1] + 1
    following = text.tokens[after]
    is_verb = following.kind == "word" and not following.is_capital and not text.language.pack.number_follows
    is_noun = text.word(after, "in", "of", "to") or text.follows(at, "at", "in", "and") or text.is_opening(at)
    if is_verb and not is_noun:  # "will block 2 lanes"
        return None
    return [
        text.found(Block(number), (at if first == items[0][0] else first, last + 1))
        for first, last in items
        for number in _each_number(text.keys[first], text.keys[last])
    ], after


def _each_number(first: str, last: str) -> list[str]:
    if first.isdecimal() and last.isdecimal() and 0 < int(last) - int(first) <= _LONGEST_RANGE:
        return [str(number) for number in range(int(first), int(last) + 1)]
    return list(dict.fromkeys((first, last)))


def _parcel(text: Text, at: int) -> Read | None:
    if not (start := text.word(at, "parcel")):
        return None
    after = text.past_mark(text.skip(start, "number"), ":")
    if not (match := _IDENTIFIER.match(text.source, text.tokens[after].start)):
        return None
    while after < text.length and text.tokens[after].end <= match.end():
        after += 1
    return text.read(Parcel(match[0]), at, after)


def _school_word(text: Text, at: int) -> tuple[Literal["school", "kindergarten"], int]:
    if after := text.word(at, "kindergarten"):
        return "kindergarten", after
    return "school", text.word(at, "school")


def _school_then_number(text: Text, at: int) -> Read | None:
    kind, start = _school_word(text, at)
    number = text.skip(start, "number")
    if not start or not text.is_number(number) or len(text.keys[number]) > 3:
        return None
    if number == start and not text.tokens[at].is_capital and not text.language.pack.number_follows:
        return None
    return text.read(School(text.keys[number], kind), at, _past_name(text, number + 1))


def _number_then_school(text: Text, at: int) -> Read | None:
    kind, end = _school_word(text, text.past_mark(at + 1, "."))
    if not end or len(text.keys[at]) > 3 or not text.language.pack.number_follows:
        return None
    return text.read(School(text.keys[at], kind), at, _past_name(text, end))
