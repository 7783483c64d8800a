"""The words that say which part of a street is meant: "between A and B", "from 20 m north of A", "at A"."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.streets.parser import identifiers
from tocsin.streets.parser.mentions import Mention, Mentions
from tocsin.streets.parser.text import Text
from tocsin.streets.places import Compass, End

_LENGTH = re.compile(r"(\d{1,5}(?:[.,]\d{1,3})?)(\D?)")
_LONGEST_VAGUE_END = 7


class Limit(NamedTuple):
    """One end of a stretch of street, and the position after its words."""

    end: End
    after: int
    mention: Mention | None = None
    is_vague: bool = False  # "the river"

    @property
    def is_firm(self) -> bool:
        """Whether its wording alone shows that it is a place, as "Oak Street" does and "Oak" does not."""
        return not self.is_vague and (not self.mention or self.mention.is_marked or bool(self.end.metres))

    def with_end(self, **changes: object) -> "Limit":
        return self._replace(end=replace(self.end, **changes))


class Extent(NamedTuple):
    """A stretch of a street or a point on it, and the position after its words."""

    after: int
    start: Limit | None
    end: Limit | None = None
    is_point: bool = False

    @property
    def is_pair(self) -> bool:
        return bool(self.start and self.end)

    @property
    def limits(self) -> list[Limit]:
        return [limit for limit in (self.start, self.end) if limit]


class Extents:
    """Reads the extents of one text."""

    def __init__(self, text: Text, mentions: Mentions) -> None:
        self._text, self._language, self._limits = text, text.language, _Limits(text, mentions)
        self._latest: Extent | None = None

    def at(self, at: int, *, is_adjacent: bool) -> Extent | None:
        """Read the extent at a position. Some forms count only if it `is_adjacent` to a street's name."""
        text = self._text
        if not is_adjacent and text.tokens[at].kind == "word" and text.keys[at] not in self._language.openers:
            return None
        if self._latest and (after := text.word(at, "same")):
            return self._latest._replace(after=after)
        if start := text.word(at, "between"):
            return self._pair(text.past_mark(start, ":"), is_between=True)
        if start := text.word(at, "from"):
            start = text.past_mark(start, ":")
            return self._pair(start) or self._single(start)
        if start := text.word(at, "for"):
            return self._length_from(start)
        start = text.word(at, "to") if is_adjacent and not text.word(at, "at") else 0
        if start and (end := self._limits.at(start)):
            return Extent(end.after, None, end)
        start = text.word(at, "at") or (text.word(at, "with") if is_adjacent else 0)
        if not start and not is_adjacent and not self._limits.offset(at):
            return None
        pair = self._pair(start or at)
        if pair and pair.start and not pair.start.is_vague and not (start and pair.start.end.number):
            return pair
        limit = self._limits.at(start or at)
        if not limit or not limit.mention or limit.end.number:
            return None
        if limit.end.direction and not limit.end.metres:
            return Extent(limit.after, limit)
        return Extent(limit.after, limit, is_point=True) if start or limit.end.metres else None

    def _pair(self, at: int, *, is_between: bool = False) -> Extent | None:
        text, limits = self._text, self._limits
        if not (first := limits.at(at) or limits.house(at) or limits.vague(at)):
            return None
        is_field = text.keys[first.after + 2] == ":"  # "From: A; To: B"
        link = text.past_mark(text.past_mark(first.after, ",;" if is_field else ","), "\n")
        second_at = text.word(link, "to") or (text.word(link, "and") if is_between else 0)
        is_dashed = text.keys[first.after] == "-"
        second = None
        if second_at or is_dashed:
            at = text.past_mark(second_at or first.after + 1, ":")
            second = limits.at(at) or limits.house(at, first) or limits.onwards(at, first)
            second = second or (None if is_dashed else limits.vague(at))
        if not second or (first.is_vague and second.is_vague and not is_between):
            return Extent(first.after, first) if is_between and first.is_firm else None
        if first.mention and second.mention:
            first = first.with_end(street=share_type(text, first.mention, second.mention))
            second = second.with_end(street=_singular(text, second.mention))
        self._latest = Extent(second.after, first, second)
        return self._latest

    def _single(self, at: int) -> Extent | None:
        """Read "from A", which may go on "north for 200 m"."""
        first = self._limits.at(at)
        if not first or (self._limits.is_bare_ordinal(first.mention) and self._text.word(first.after, "to")):
            return None
        if second := self._limits.onwards(self._text.past_mark(first.after, ","), first):
            return Extent(second.after, first, second)
        if (direction := self._text.direction(first.after)) and not first.end.direction:
            return Extent(first.after + 1, first.with_end(direction=direction))
        return Extent(first.after, first)

    def _length_from(self, at: int) -> Extent | None:
        """Read "for 200 m north of A", which begins at A."""
        limit = self._limits.at(at)
        if not limit or not limit.end.metres or not limit.end.direction:
            return None
        return Extent(limit.after, limit._replace(end=End(limit.end.street, limit.end.number)), limit)


def share_type(text: Text, mention: Mention, last: Mention) -> str:
    """Return a name with the type of its list: "NW 18th" in "NW 18th and 21st avenues" is an avenue."""
    if text.is_plural(last.after - 1) and text.keys[mention.after - 1] not in text.language.strong_types:
        return f"{mention.name} {text.keys[last.after - 1].title()}"
    return _singular(text, mention)


class _Limits:
    """Reads one end of a stretch: "A", "20 m north of A", "No. 12" or "the dead end"."""

    def __init__(self, text: Text, mentions: Mentions) -> None:
        self._text, self._mentions, self._language = text, mentions, text.language

    def at(self, at: int) -> Limit | None:
        metres, direction, at = self.offset(self._text.skip(at, "filler")) or (0, "", at)
        limit = self._origin(at) or self._origin(self._past_preamble(at))
        return limit and limit.with_end(metres=metres, direction=direction)

    def house(self, at: int, first: Limit | None = None) -> Limit | None:
        """Read a house number with no sign: after another one, or too large to be an hour or a day."""
        key = self._text.keys[at]
        if not self._text.is_number(at):
            return None
        is_large = key.isdecimal() and key[0] != "0" and int(key) > 60 and not 1990 < int(key) < 2100
        return Limit(End(number=key), at + 1) if (first.end.number if first else is_large) else None

    def onwards(self, at: int, first: Limit) -> Limit | None:
        """Read "200 m north" or "north for 200 m", counted from the first end."""
        text = self._text
        direction = text.direction(at)
        metres, after = self._length(text.skip(at + bool(direction), "for", "filler"))
        if metres and not direction:
            after = text.skip(text.skip(after, "to"), "filler")
            direction, after = text.direction(after), after + 1
        if not metres or not direction or first.end.metres or first.is_vague:
            return None
        return Limit(End(first.end.street, first.end.number, metres, direction), after)

    def vague(self, first: int) -> Limit | None:
        """Read words that name no street, up to the next connecting word. Dates and hours are not ends."""
        text, at = self._text, first
        limit = first + _LONGEST_VAGUE_END
        while at < limit and (text.tokens[at].kind == "word" or text.keys[at] in ('"', "-")):
            if text.keys[at] in self._language.calendar:
                return None
            is_joining = text.word(at, "and", "to", "from", "between", "on", "for") or text.is_everyday(at)
            if at > first and is_joining and not text.word(at, "filler", "of"):
                break
            at += 1
            if not text.same_sentence(at, first):
                break
        is_before_number = text.tokens[at].kind in ("number", "ordinal", "figure")
        if is_before_number or not text.words(text.skip(first, "filler"), at):
            return None
        return Limit(End(text.written(first, at)), at, is_vague=True)

    def offset(self, at: int) -> tuple[float, Compass, int] | None:
        """Read "20 m north of", and return the metres, the direction and the position after it."""
        text = self._text
        metres, at = self._length(at)
        if direction := text.direction(at):
            after = text.word(text.past_mark(at + 1, "/"), "of")
        else:
            after = text.word(at, "past") if metres else 0
        return (metres, direction, after) if after else None

    def is_bare_ordinal(self, mention: Mention | None) -> bool:
        """Return whether a name is like "3rd", which may be a day as well as an avenue."""
        return bool(mention and not mention.is_marked and self._text.tokens[mention.first].kind == "ordinal")

    def _past_preamble(self, at: int) -> int:
        """Skip words such as "its junction with"."""
        at = self._text.skip(at, "filler")
        after = self._text.word(at, "crossing")
        return self._text.word(after, "with", "of") or after if after else at

    def _origin(self, at: int) -> Limit | None:
        text = self._text
        if after := text.word(at, "dead_end"):  # but not "the end of May"
            return None if text.word(after, "of") else Limit(End(is_dead_end=True), after)
        if text.tokens[at].kind == "position":
            return Limit(End(position=identifiers.coordinates(text.tokens[at])), at + 1)
        mention = self._street(at)
        after_keyword = text.word(at, "number", "block", "crossing", "filler")
        if not mention or (not mention.is_marked and after_keyword >= mention.after):
            return self._address(at)
        if self.is_bare_ordinal(mention) and text.follows(at, "article"):
            return None
        number = text.skip(mention.after, "number")
        if number > mention.after and text.is_number(number):
            return Limit(End(mention.name, text.keys[number]), number + 1)
        if not mention.is_marked and not mention.is_known:
            mention = self._widened(mention)
        return Limit(End(mention.name), mention.after, mention)

    def _address(self, at: int) -> Limit | None:
        """Read "No. 12" or "12 Oak Street"."""
        text = self._text
        if not text.is_number(number := text.skip(at, "block", "number")):
            return None
        owner = None if self._language.pack.number_follows else self._street(number + 1)
        if owner and owner.is_marked:
            return Limit(End(owner.name, text.keys[number]), owner.after)
        return Limit(End(number=text.keys[number]), number + 1) if number > at else None

    def _length(self, at: int) -> tuple[float, int]:
        token = self._text.tokens[at]
        if token.kind in ("number", "figure") and (match := _LENGTH.fullmatch(token.key)):
            unit = self._language.metres.get(match[2] or self._text.keys[at + 1], 0)
            if unit:
                return round(float(match[1].replace(",", "")) * unit, 1), at + (1 if match[2] else 2)
        return 0, at

    def _street(self, at: int) -> Mention | None:
        mention = self._mentions.at(at)
        return mention if mention and (mention.family != "district" or not mention.is_marked) else None

    def _widened(self, mention: Mention) -> Mention:
        """Take in all the capitalised words of an unknown name, so that no part passes for a street."""
        text, after = self._text, mention.after
        while after < mention.after + _LONGEST_VAGUE_END and text.tokens[after].is_capital:
            if text.is_everyday(after) or text.is_opening(after):
                break
            after += 1
        return mention._replace(after=after, name=text.written(mention.first, after))


def _singular(text: Text, mention: Mention) -> str:
    """Return a name with its type in the singular: "21st avenues" as "21st Ave"."""
    words = mention.name.split()
    for place, position in ((-1, mention.after - 1), (0, mention.first)):
        if text.is_plural(position) and mention.after > mention.first + 1:
            words[place] = text.keys[position].title() if place else f"{text.keys[position]}."
    return " ".join(words)
