"""The name at a position in a text: one that the city has, or one that is written like a place."""

from typing import NamedTuple

from tocsin.streets.names import DOUBTFUL, FAR_FETCHED, Entry, Names
from tocsin.streets.parser.text import Text
from tocsin.streets.words import Family

_NAME_KINDS = ("word", "ordinal", "number")  # of the tokens in a name


class Mention(NamedTuple):
    """A name in a text, from the token `first` up to the token `after`."""

    first: int
    after: int
    name: str
    family: Family
    is_marked: bool  # by a type or a quadrant, as "Oak St" and "NW Oak" are and a bare "Oak" is not
    is_known: bool  # the city has it


class Mentions:
    """Reads the names of one text, and remembers each."""

    def __init__(self, text: Text, names: Names) -> None:
        self._text, self._names, self._language = text, names, names.language
        self._tokens, self._keys = text.tokens, text.keys
        self._seen: dict[int, Mention | None] = {}

    def at(self, first: int) -> Mention | None:
        """Return the name that begins at a position, if any."""
        if first not in self._seen:
            self._seen[first] = self._after_type(first) or self._quoted(first) or self._unquoted(first)
        return self._seen[first]

    def _after_type(self, first: int) -> Mention | None:
        """Read a name that follows its type, as in Bulgarian."""
        if not self._text.is_first_type(first):
            return None
        family = self._language.families.get(self._keys[first], "street")
        start = self._text.past_mark(first + 1, ":")
        if self._text.is_first_type(start) and (start > first + 1 or self._tokens[start].is_dotted):
            return None  # a label, as in "Улица: ул. Рила"
        if self._keys[start] == '"' and (end := self._text.closing_quote(start)):
            after = self._text.past_mark(end, '"')
            after += family == "district" and self._is_known(first, after + 1) and self._text.is_number(after)
            return self._mention(first, after, family)
        start = self._text.past_mark(start, '"')
        is_venue = self._keys[first] in self._language.venues
        if is_venue and not self._is_known(first, self._text.natural_end(start)):
            return None
        natural = self._text.natural_end(start, may_open_with_number=family != "district")
        if natural == start and self._tokens[start].is_capital and not self._text.is_one_case(start):
            natural = self._text.natural_end(start + 1)  # after a type, even an everyday word is a name
        ends = range(max(natural + 1, self._text.extended_end(start, natural)), max(start, natural - 1), -1)
        for after in ends:
            is_name = self._is_known(first, after) or (after == natural + 1 and self._goes_on(first, natural))
            if is_name and self._tokens[after - 1].kind in _NAME_KINDS:
                return self._mention(first, after, family)
        if natural == start:
            return None
        if self._text.is_one_case(start):
            natural = next((n for n in range(natural, start, -1) if self._is_known(first, n)), natural)
        is_dashed = family == "district" and self._keys[natural] == "-" and self._is_known(first, natural + 2)
        return self._mention(first, natural + 2 * is_dashed, family)

    def _goes_on(self, first: int, at: int) -> bool:
        """Return whether a lower-case word goes on a name, as in "ул. Рилска обител"."""
        token = self._tokens[at]
        if at == first + 1 or self._tokens[at - 1].is_dotted:
            return False
        if self._language.families.get(self._keys[first]) == "district" and self._text.is_number(at):
            return len(token.key) < 3
        is_last = self._tokens[at + 1].kind != "word" or self._keys[at + 1] in self._language.ordinary
        is_word = token.kind == "word" and len(token.key) > 1 and not self._text.is_everyday(at)
        return is_word and (is_last or token.is_dotted) and not self._is_known(first, at)

    def _quoted(self, first: int) -> Mention | None:
        if self._keys[first] != '"' or not (end := self._text.closing_quote(first)):
            return None
        if self._tokens[first + 1].start != self._tokens[first].end or self._text.is_first_type(first + 1):
            return None
        inner = self._unquoted(first + 1)
        if inner and inner.is_marked:
            return inner._replace(first=first, after=self._text.past_mark(inner.after, '"'))
        return self._mention(first, self._text.past_mark(end, '"'), is_marked=False)

    def _unquoted(self, first: int) -> Mention | None:
        """Read a name such as NW Flanders Street, or a bare Flanders."""
        token = self._tokens[first]
        if token.kind not in _NAME_KINDS or (token.kind == "number" and self._text.is_count(first)):
            return None
        if token.key in self._language.hints and token.is_capital and self._text.is_number(first + 1):
            is_type = token.key in self._language.strong_types  # Highway 7
            return self._mention(first, first + 2, is_marked=is_type)
        natural = self._text.natural_end(first)
        if known := self._known(first, natural):
            return known
        typed = [after for after in range(first + 2, natural + 2) if self._text.is_typed(first, after)]
        if after := self._similar(first, natural, typed):
            return self._mention(first, self._with_direction(first, after))
        if typed and self._is_stray_word(first, typed):
            return None
        if after := self._unknown(first, typed):
            return self._mention(first, self._with_direction(first, after))
        is_day = token.kind == "ordinal" and self._text.is_date(first)
        if natural == first or token.kind == "number" or is_day:
            return None
        if self._text.is_one_case(first):
            natural = next((n for n in range(natural, first, -1) if self._is_known(first, n)), first + 1)
        has_hint = self._keys[natural] in self._language.hints and not self._tokens[natural - 1].is_dotted
        return self._without_type(first, natural + has_hint)

    def _known(self, first: int, natural: int) -> Mention | None:
        """Return the longest of the city's own names, where it has a type or holds small words."""
        for after in range(self._text.extended_end(first, natural), first + 1, -1):
            if self._tokens[after - 1].kind == "mark" or not self._is_known(first, after):
                continue
            if self._text.is_typed(first, after) and self._text.looks_named(first, after):
                return self._mention(first, self._with_direction(first, after))
            if after > natural and (natural > first or self._tokens[first].is_capital):
                return self._without_type(first, after)
        return None

    def _similar(self, first: int, natural: int, typed: list[int]) -> int:
        """Return the end of a name that the city has with other initials, or but for a typo."""
        for after in reversed(typed):
            is_typed = after <= natural or self._keys[after - 1] in self._language.strong_types
            is_name = is_typed and self._text.looks_named(first, after)
            if is_name and self._entries(first, after, DOUBTFUL + 0.5):
                return after
        return 0

    def _unknown(self, first: int, typed: list[int]) -> int:
        """Return the end of what is written as a street: "Foo Street", but not "Extra lane"."""
        strong = [after for after in typed if self._keys[after - 1] in self._language.strong_types]
        if not (after := next((n for n in strong if n + 1 not in strong), 0)):
            return 0
        is_expected = self._text.follows(first, "on", "between", "and", "from", "to", "at")
        if self._text.has_no_capitals:
            return after if after - first < 5 and (first == 0 or is_expected) else 0
        last = self._tokens[after - 1]
        is_usual = last.key in self._language.pack.types.plurals and self._tokens[first].is_capital
        is_street = last.is_capital or self._text.is_plural(after - 1) or (is_usual and is_expected)
        return after if is_street else 0

    def _without_type(self, first: int, after: int) -> Mention:
        keys, language = self._keys[first:after], self._language
        is_marked = len(keys) > 1 and self._is_known(first, after)
        if len(keys) > 1 and language.last_types and keys[0] in language.directions:
            is_marked = is_marked or (self._text.is_quadrant(first) and self._tokens[first].text.isupper())
        elif language.hints.isdisjoint(keys):
            is_marked = False
        return self._mention(first, after, is_marked=is_marked)

    def _mention(
        self, first: int, after: int, family: Family | None = None, *, is_marked: bool = True
    ) -> Mention:
        entries = self._names.exact(self._text.words(first, after))
        entries = [entry for entry in entries if entry.cost < DOUBTFUL]
        if not entries and is_marked:
            entries = self._entries(first, after, FAR_FETCHED)
        if not family:
            by_type = self._language.families.get(self._keys[after - 1], "street") if is_marked else "street"
            family = entries[0].family if entries else by_type
        return Mention(first, after, self._text.written(first, after), family, is_marked, bool(entries))

    def _with_direction(self, first: int, after: int) -> int:
        """Take in the W of "Queen St W", but not of "Queen St west of Bay" or "Oak St NW 5th to 6th"."""
        text, token = self._text, self._tokens[after]
        if not text.direction(after) or self._names.parse(text.words(first, after)).direction:
            return after
        if text.word(text.past_mark(after + 1, "/"), "of") and not text.word(after + 1, "from"):
            return after
        opens_a_name = not token.is_dotted and self._tokens[after + 1].kind == "ordinal"
        is_suffix = (token.is_capital or len(token.text.rstrip(".")) < 3) and not opens_a_name
        return after + (is_suffix or self._is_known(first, after + 1))

    def _is_stray_word(self, first: int, typed: list[int]) -> bool:
        """Recognise the "Repaving" of "Repaving Main Street", but not the "Old" of "Old Main St"."""
        key = self._keys[first]
        if key in self._language.modifiers or key in self._language.directions:
            return False
        before = self._tokens[first - 1]
        is_mid_sentence = before.kind == "word" and before.text.islower() and not self._text.is_opening(first)
        is_in_names = key in self._names.vocabulary and key not in self._language.last_types
        if (is_mid_sentence or is_in_names) and not self._text.is_one_case(first):
            return False
        return any(self._is_known(start, after) for after in typed for start in range(first + 1, after - 1))

    def _is_known(self, first: int, after: int) -> bool:
        entries = self._names.exact(self._text.words(first, after))
        return bool(entries) and entries[0].cost < DOUBTFUL

    def _entries(self, first: int, after: int, limit: float) -> list[Entry]:
        return [entry for entry in self._names.match(self._text.words(first, after)) if entry.cost < limit]
