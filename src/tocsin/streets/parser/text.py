"""A text as tokens, with the questions that the parser's rules ask about them."""

import re
from itertools import accumulate

from tocsin.language.pack import StreetRole
from tocsin.streets.names import Names
from tocsin.streets.places import Compass, FoundPlace, Place
from tocsin.streets.words import Keys, Token

Read = tuple[list[FoundPlace], int]  # the places that a rule read, and the position after them

LONGEST_NAME = 8  # tokens

_LOOKAHEAD = 40  # no rule reads further past the last token
_LONGEST_SHORT_TITLE = 5  # with its dot
_STOPS = frozenset(".;!?\n•|")
_QUOTES = re.compile(r"""["„“”«»`*_]|(?<!\w)['\u2018\u2019]|['\u2018\u2019](?!\w)""")


class Text:
    """The tokens of a text, followed by padding so that a rule can look ahead freely.

    A position is the index of a token. Most rules take a position `at`, and return the position after what
    they read, or 0 if they read nothing. A name runs from `first` up to, but not including, `after`.
    """

    def __init__(self, source: str, names: Names) -> None:
        self.source, self.language, self._pairs = source, names.language, names.pairs
        self.tokens = _unwrapped(self.language.tokens(source), names)
        self.length, self.has_no_capitals = len(self.tokens), source[1:].islower()
        self.tokens += [Token("end", "\n", "", len(source), len(source))] * _LOOKAHEAD
        self.keys = [token.key for token in self.tokens]
        self.sentences = [0, *accumulate(map(self._ends_sentence, self.tokens, self.tokens[1:]))]

    def word(self, at: int, *roles: StreetRole) -> int:
        """Read a connecting word or phrase that has one of these roles."""
        if by_role := self.language.phrases.get(self.keys[at]):
            for role in roles:
                for phrase in by_role.get(role, ()):
                    if len(phrase) == 1 or tuple(self.keys[at : at + len(phrase)]) == phrase:
                        return at + len(phrase)
        return 0

    def follows(self, at: int, *roles: StreetRole) -> bool:
        """Return whether a word or phrase with one of these roles ends right before a position."""
        for start in range(max(at - 3, 0), at):
            if self.keys[start] in self.language.phrases and self.word(start, *roles) == at:
                return True
        return False

    def skip(self, at: int, *roles: StreetRole) -> int:
        """Return the position after any words with these roles, which is `at` if there are none."""
        for _ in range(4):
            if not (after := self.word(at, *roles)):
                break
            at = after
        return at

    def past_mark(self, at: int, marks: str) -> int:
        """Return the position after one of these punctuation marks, which is `at` if there is none."""
        return at + 1 if self.tokens[at].kind == "mark" and self.keys[at] in marks else at

    def next_in_list(self, at: int) -> int:
        """Read a comma, an "and" or both."""
        after = self.past_mark(at, ",")
        return self.word(after, "and") or (after if after > at else 0)

    def direction(self, at: int) -> Compass:
        return self.language.directions.get(self.keys[at], "")

    def same_sentence(self, one: int, other: int) -> bool:
        return self.sentences[one] == self.sentences[other]

    def is_number(self, at: int) -> bool:
        """Return whether a token is a number that counts neither time nor length."""
        has_unit = self.keys[at + 1] in self.language.calendar or self.keys[at + 1] in self.language.metres
        return self.tokens[at].kind == "number" and len(self.keys[at]) < 8 and not has_unit

    def is_everyday(self, at: int) -> bool:
        """Return whether a token is an everyday word, and so no part of a name unless the city has it."""
        return self.keys[at] in self.language.ordinary or self.keys[at] in self.language.calendar

    def is_short_title(self, token: Token) -> bool:
        """Return whether a title's dot is its own ("проф."), not a full stop ("Йоан Екзарх.")."""
        return token.key in self.language.titles and len(token.text) <= _LONGEST_SHORT_TITLE

    def is_plural(self, at: int) -> bool:
        return self.tokens[at].text.lower().rstrip(".") in self.language.plurals

    def is_end_of_code(self, at: int) -> bool:
        """Return whether a number is the tail of a code, such as R2021-198."""
        start = self.tokens[at].start
        return self.source[max(start - 2, 0) : start].removesuffix("-")[-1:].isalnum()

    def is_date(self, at: int) -> bool:
        """Return whether a number is a day: "March 3rd" or "3rd of March", but not in "3rd, March 5"."""
        month = self.skip(at + 1, "of")
        is_month = self._is_month(month) and self.same_sentence(month, at)
        is_own = self.tokens[month + 1].kind not in ("number", "ordinal") or len(self.keys[month + 1]) > 2
        return (is_month and is_own) or self._is_month(at - 1)

    def _is_month(self, at: int) -> bool:
        token = self.tokens[at]
        is_written_as_one = token.is_capital or token.is_dotted or len(token.text) > 3  # and not as "may"
        return token.key in self.language.months and is_written_as_one

    def is_opening(self, at: int) -> bool:
        """Return whether a word here would begin a sentence or an item of a list."""
        return at == 0 or not self.same_sentence(at, at - 1) or self.keys[at - 1] in (":", "-", ")")

    def words(self, first: int, after: int) -> Keys:
        """Return the keys of the tokens in a range, without punctuation."""
        return tuple([token.key for token in self.tokens[first:after] if token.kind != "mark"])

    def written(self, first: int, after: int) -> str:
        """Return a range of tokens as the text spells it, without quotation marks."""
        start, end = self._span(first, after)
        return " ".join(_QUOTES.sub(" ", self.source[start:end]).split())

    def _span(self, first: int, after: int) -> tuple[int, int]:
        """Return the offsets in the text of a range of tokens."""
        last = self.tokens[after - 1]
        return self.tokens[first].start, last.end - last.is_dotted

    def found(self, place: Place, *ranges: tuple[int, int]) -> FoundPlace:
        """Return a place as found at these ranges of tokens."""
        spans = sorted(self._span(first, after) for first, after in ranges)
        if len(spans) == 2 and not self.source[spans[0][1] : spans[1][0]].strip(" .,"):
            spans = [(spans[0][0], spans[1][1])]
        return FoundPlace(spans[0][0], spans[-1][1], place, tuple(spans))

    def read(self, place: Place, first: int, after: int) -> Read:
        """Return the result of a rule that read one place."""
        return [self.found(place, (first, after))], after

    # Where a name begins and ends, going by capitals, types and punctuation.

    def natural_end(self, first: int, *, may_open_with_number: bool = False) -> int:
        """Return the position after the words that are written like one name."""
        at = first
        if may_open_with_number and self.tokens[at].kind in ("number", "ordinal"):
            at += 1 + (self.keys[at + 1] in self.language.months)
        while at < first + LONGEST_NAME and self._is_name_word(at, first):
            at += 1
            if self._ends_name(at - 1, first):
                break
            is_hyphen = self.keys[at] == "-" and self.tokens[at - 1].end + 1 == self.tokens[at + 1].start
            is_joined = (self.keys[at - 1], self.keys[at + 1]) in self._pairs
            if is_hyphen and is_joined and self.keys[at - 1] not in self.language.strong_types:
                at += 1
        return at - (at > first and self.keys[at - 1] == "-")

    def extended_end(self, first: int, natural: int) -> int:
        """Go on past the natural end while the words fit a name of the city: Avenue of the Americas."""
        last = after = max(natural, first + 1)
        while after < first + LONGEST_NAME:
            following = self.past_mark(last, ",-")
            if (self.keys[last - 1], self.keys[following]) not in self._pairs:
                break
            last = after = following + 1
        return after

    def closing_quote(self, opening: int) -> int:
        """Return where a quoted name ends, even if its closing mark was forgotten."""
        for at in range(opening + 1, opening + LONGEST_NAME + 2):
            if self.keys[at] == '"':
                return at if at > opening + 1 and self.words(opening, at) else 0
            opens_another = at > opening + 1 and self.is_first_type(at) and self.tokens[at].is_dotted
            if opens_another or self.keys[at] == "\n":
                break
        return 0

    def looks_named(self, first: int, after: int) -> bool:
        """Return whether words that end in a type are a name, unlike "the main street" or "second place"."""
        token, last = self.tokens[first], self.tokens[after - 1]
        is_weak = last.key not in self.language.strong_types
        if is_weak and self.keys[after] in self.language.strong_types and self.tokens[after].is_capital:
            return False  # half of "Oak Park Road"
        if last.is_capital and (token.is_capital or token.kind != "word"):
            return True
        if token.is_capital:
            return not (self.is_opening(first) and (is_weak or self.is_everyday(first)))
        if self.follows(first, "article"):
            return False
        if self.has_no_capitals:
            return not (is_weak and self.is_everyday(first))
        is_spelt_out = token.kind == "ordinal" and token.text.isalpha()
        return not (is_weak or self.is_everyday(first) or (is_spelt_out and not self.follows(first, "on")))

    def is_count(self, at: int) -> bool:
        """Return whether a number is no part of a name: "2 lane closures", but not "10 Ave"."""
        following = self.tokens[at + 1]
        is_cased_as_type = following.is_capital or self.has_no_capitals
        is_type = following.key in self.language.strong_types and is_cased_as_type
        return not is_type or self._is_name_word(at + 2, at + 2)

    def is_one_case(self, at: int) -> bool:
        """Return whether the text here is all in one case, so that capitals say nothing."""
        start = self.tokens[at].start
        return self.has_no_capitals or self.source[start : start + 20].partition("\n")[0].isupper()

    def is_first_type(self, at: int) -> bool:
        """Return whether a token is a type that stands before its name, such as "ул."."""
        token = self.tokens[at]
        is_ambiguous = len(token.text.rstrip(".")) == 1  # "с." is a village, "С." an initial, "с" a word
        is_abbreviation = token.is_dotted and not token.is_capital
        return token.key in self.language.first_types and (is_abbreviation or not is_ambiguous)

    def is_typed(self, first: int, after: int) -> bool:
        """Return whether a name ends in a type. The Park of "SW Park" is the name itself."""
        is_name = after == first + 2 and self.is_quadrant(first)
        return self.keys[after - 1] in self.language.last_types and not is_name

    def is_quadrant(self, at: int) -> bool:
        """Return whether a token is a direction between two others, such as NW."""
        return len(self.direction(at)) == 2

    def _is_name_word(self, at: int, first: int) -> bool:
        token, language = self.tokens[at], self.language
        if token.kind == "ordinal":
            return at == first or token.is_capital or self.keys[at - 1] in language.directions
        if token.kind != "word" or self.is_first_type(at):
            return False
        if token.is_capital and token.is_dotted and len(token.text) == 2:  # an initial
            return True
        if at > first and token.key in language.directions and language.last_types and len(token.text) > 1:
            return False
        if token.key in language.calendar and self.is_typed(at, at + 2):  # May Street
            return token.is_capital
        is_title = at == first and token.is_dotted and token.key in language.titles
        return (token.is_capital or self.has_no_capitals or is_title) and not self.is_everyday(at)

    def _ends_name(self, at: int, first: int) -> bool:
        token = self.tokens[at]
        if not token.is_dotted or token.key in self.language.directions:
            return False
        if token.key in self.language.last_types:
            return at > first and self.keys[at - 1] not in self.language.directions
        return len(token.text) > 4 and not self.is_short_title(token)

    def _ends_sentence(self, token: Token, following: Token) -> bool:
        if not token.is_dotted:
            return token.key in _STOPS
        if token.key in self.language.first_types or self.is_short_title(token):
            return token.key in self.language.last_types and following.key in self.language.ordinary
        return following.is_capital and (len(token.text) > 4 or following.key in self.language.ordinary)


def _unwrapped(tokens: list[Token], names: Names) -> list[Token]:
    """Drop the line breaks that fall inside a sentence, as in e-mail and PDF."""
    language = names.language
    inside = {
        id(token)
        for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token.key == "\n"
        and "mark" not in (before.kind, after.kind)
        and (
            (after.text.islower() and after.kind == "word" and after.key not in language.first_types)
            or (before.text.islower() and not before.is_dotted and before.key in language.ordinary)
            or before.key in language.first_types
            or (before.key, after.key) in names.pairs
        )
    }
    return [token for token in tokens if id(token) not in inside] if inside else tokens
