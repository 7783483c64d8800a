"""A text as tokens, with the questions that the parser's rules ask about them."""

import re
from itertools import accumulate, pairwise

from tocsin.language.pack import StreetRole
from tocsin.streets.names import Names
from tocsin.streets.places import FoundPlace, Place
from tocsin.streets.words import Keys, Token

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
        self.source, self.language = source, names.language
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

    def past(self, at: int, marks: str) -> int:
        """Return the position after one of these punctuation marks, which is `at` if there is none."""
        return at + 1 if self.tokens[at].kind == "mark" and self.keys[at] in marks else at

    def next_in_list(self, at: int) -> int:
        """Read a comma, an "and" or both."""
        after = self.past(at, ",")
        return self.word(after, "and") or (after if after > at else 0)

    def is_number(self, at: int) -> bool:
        """Return whether a token is a number that counts neither time nor length."""
        unit = self.keys[at + 1]
        return (
            self.tokens[at].kind == "number"
            and len(self.keys[at]) < 8
            and unit not in self.language.calendar
            and unit not in self.language.metres
        )

    def is_plain(self, at: int) -> bool:
        """Return whether a token is an everyday word, and so no part of a name unless the city has it."""
        return self.keys[at] in self.language.ordinary or self.keys[at] in self.language.calendar

    def is_short_title(self, token: Token) -> bool:
        """Return whether a title's dot is its own ("проф."), not a full stop ("Йоан Екзарх.")."""
        return token.key in self.language.titles and len(token.text) <= _LONGEST_SHORT_TITLE

    def is_plural(self, at: int) -> bool:
        return self.tokens[at].text.lower().rstrip(".") in self.language.plurals

    def is_glued(self, at: int) -> bool:
        """Return whether a number is the tail of a code, such as R2021-198."""
        start = self.tokens[at].start
        return self.source[max(start - 2, 0) : start].removesuffix("-")[-1:].isalnum()

    def is_date(self, at: int) -> bool:
        """Return whether a number is a day: "March 3rd" or "3rd of March", but not in "3rd, March 5"."""
        month = self.skip(at + 1, "of")
        is_month = self._is_month(month) and self.sentences[month] == self.sentences[at]
        is_own = self.tokens[month + 1].kind not in ("number", "ordinal") or len(self.keys[month + 1]) > 2
        return (is_month and is_own) or self._is_month(at - 1)

    def _is_month(self, at: int) -> bool:
        token = self.tokens[at]
        return token.key in self.language.months and (
            token.is_capital or len(token.text) > 3 or token.is_dotted
        )

    def is_edge(self, at: int) -> bool:
        """Return whether a word here would begin a sentence or an item of a list."""
        return at == 0 or self.sentences[at] != self.sentences[at - 1] or self.keys[at - 1] in (":", "-", ")")

    def words(self, first: int, after: int) -> Keys:
        """Return the keys of the tokens in a range, without punctuation."""
        return tuple([token.key for token in self.tokens[first:after] if token.kind != "mark"])

    def written(self, first: int, after: int) -> str:
        """Return a range of tokens as the text spells it, without quotation marks."""
        start, end = self.span(first, after)
        return " ".join(_QUOTES.sub(" ", self.source[start:end]).split())

    def span(self, first: int, after: int) -> tuple[int, int]:
        """Return the offsets in the text of a range of tokens."""
        last = self.tokens[after - 1]
        return self.tokens[first].start, last.end - last.is_dotted

    def found(self, place: Place, *ranges: tuple[int, int]) -> FoundPlace:
        """Return a place as found at these ranges of tokens."""
        spans = sorted(self.span(first, after) for first, after in ranges)
        if len(spans) == 2 and not self.source[spans[0][1] : spans[1][0]].strip(" .,"):
            spans = [(spans[0][0], spans[1][1])]
        return FoundPlace(spans[0][0], spans[-1][1], place, tuple(spans))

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
        for (before, token), after in zip(pairwise(tokens), tokens[2:], strict=False)
        if token.key == "\n"
        and after.kind != "mark"
        and before.kind != "mark"
        and (
            (after.text.islower() and after.kind == "word" and after.key not in language.first_types)
            or (before.text.islower() and not before.is_dotted and before.key in language.ordinary)
            or before.key in language.first_types
            or (before.key, after.key) in names.pairs
        )
    }
    return [token for token in tokens if id(token) not in inside] if inside else tokens
