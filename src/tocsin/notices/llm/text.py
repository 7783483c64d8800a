"""A notice's text, cut into passages for the model and indexed so that its answers can be looked up."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from tocsin.notices.rules.layout import Layout
from tocsin.notices.rules.words import language_of
from tocsin.streets.city import City
from tocsin.streets.words import Token

Span = tuple[int, int]

_LINE_GAP = 100
_NUMBERED = ("number", "block", "stop", "school", "kindergarten")
_QUOTES = re.compile(r"""["„“”«»`*_]|(?<!\w)'|'(?!\w)""")
_DEGREES = re.compile(r"(?<![\d.])([-\u2212]?)(\d{1,3}\.\d{3,20})(?!\.?\d)(?: ?°)?(?: ?([NSEW])\b)?")
_INERT = re.compile(r"(?:[^\W_]|[,'№-]|(?<=\d)[.:](?=\d)|\.(?!\S))+")
_LENGTH = re.compile(r"(\d{1,6}(?:[.,]\d{1,3})?)\s*([^\W\d]+)")

PASSAGE = 4000  # characters
_OPENING = 400  # of the notice's first characters, which stand above every passage
# A sentence of up to 400 characters; of a longer one, as much as ends at a list's comma, or else at a space.
_STRETCH = re.compile(r"\S(?:.{0,399}$|.{100,398}[,;](?=\s)|.{0,399}(?=\s)|.{0,399})")


class Passage(NamedTuple):
    """The numbers of the sentences that are sent in one question."""

    context: list[int]  # earlier sentences that are repeated: the opening, and the heading that is in force
    own: list[int]

    @property
    def numbers(self) -> list[int]:
        return self.context + self.own


class Sentences:
    """The sentences of a text, numbered from 1."""

    def __init__(self, text: str, city: City) -> None:
        self._text = text
        self._spans: dict[int, tuple[int, int]] = {}
        self._headings: set[int] = set()
        for sentence in Layout(text, language_of(text, city)).sentences:
            end = sentence.start + len(text[sentence.start : sentence.end].rstrip())
            stretches = [found.span() for found in _STRETCH.finditer(text, sentence.start, end)]
            if len(stretches) > 1 or text[end - 1] == ":":
                self._headings.add(len(self._spans) + 1)
            self._spans.update(enumerate(stretches, len(self._spans) + 1))
        self._opening = [number for number, (_, end) in self._spans.items() if end <= _OPENING]

    def passages(self) -> Iterator[Passage]:
        own: list[int] = []
        context: list[int] = []
        heading: list[int] = []
        for number, (_, end) in self._spans.items():
            if own and end - self._spans[own[0]][0] > PASSAGE:
                yield Passage(context, own)
                context, own = sorted({*self._opening, *heading}), []
            own.append(number)
            heading = [number] if number in self._headings else heading
        if own:
            yield Passage(context, own)

    def halves(self, passage: Passage) -> tuple[Passage, Passage]:
        first, second = passage.own[: len(passage.own) // 2], passage.own[len(passage.own) // 2 :]
        before = passage.context + first
        heading = [number for number in before if number in self._headings][-1:]
        context = [number for number in before if number in self._opening or number in heading]
        return Passage(passage.context, first), Passage(context, second)

    def numbered(self, numbers: Iterable[int]) -> str:
        return "\n".join(f"[{number}] {self.joined([number])}" for number in numbers)

    def joined(self, numbers: Iterable[int]) -> str:
        """Join sentences. Neighbours keep the space between them, and a gap becomes a new line."""
        pieces, last = [], -1
        for number in sorted(numbers):
            start, end = self._spans[number]
            gap = self._text[self._spans[last][1] : start] if number == last + 1 else "\n"
            pieces.append(gap + self._text[start:end])
            last = number
        return "".join(pieces).strip()


class Wording:
    """Finds the model's words in a notice, ignoring case, quotes and abbreviations. Spans are in order."""

    def __init__(self, text: str, city: City) -> None:
        self._text = text
        self._language = city.words
        self._tokens = self._words(text)
        self._keys = _keys(self._tokens)
        self._places: dict[tuple[str, str], list[int]] = defaultdict(list)
        for at, key in enumerate(self._keys):
            self._places[key].append(at)
        self.name = cache(self._name)  # a list names the same cross streets on every line

    def written(self, span: Span) -> str:
        return " ".join(_QUOTES.sub(" ", self._text[span[0] : span[1]]).split())

    def phrase(self, said: str) -> list[Span]:
        return [self._span(*run) for run in self._runs(self._words(said))]

    def shares_a_word(self, said: str) -> bool:
        return any(key in self._places for key in _keys(self._words(said)))

    def may_tell_time(self, said: str) -> bool:
        return any(word.kind != "word" or word.key in self._language.calendar for word in self._words(said))

    def _name(self, said: str) -> list[Span]:
        """Find a name. A type or quadrant that the model added is dropped, and the notice's own is kept."""
        pack, words = self._language, self._words(said)
        untyped = [word for word in words if word.key not in pack.first_types | pack.last_types]
        runs = self._runs(words)
        for fewer in (untyped, [word for word in untyped if word.key not in pack.directions]):
            # "Do not park" does not state Park Street.
            runs = runs or [run for run in self._runs(fewer) if not self._is_common_word(run[0])]
        return [self._span(*self._with_type(*run)) for run in runs]

    def numbers(self, said: str) -> list[str]:
        """Return the numbers in a text such as "№ 12-14a"."""
        return [word.text for word in self._words(said) if word.kind != "word"]

    def number(self, said: str) -> list[Span]:
        """Find a number, also as an ordinal: School 5 may be written as the 5th school."""
        keys = [(kind, word.key) for word in self._words(said) for kind in ("number", "ordinal", "figure")]
        found = (at for key in keys for at in self._places.get(key, ()))
        return sorted(self._span(at, at + 1) for at in found if not self._counts_time(at))

    def degrees(self, said: str) -> list[tuple[float, list[Span]]]:
        """Return each decimal number of `said`, with the sign that the notice gives it, and its spans."""
        return [self._degrees.get(float(match[2]), (0, [])) for match in _DEGREES.finditer(said)]

    def metres(self, said: str) -> float:
        """Return a length in metres, or zero if the notice does not state it."""
        if not (length := _LENGTH.search(said)) or not self.phrase(length[0]):
            return 0
        count = re.sub(r",(?=\d{3})", "", length[1]).replace(",", ".")
        return round(float(count) * self._language.metres.get("".join(self._language.keys(length[2])), 0), 1)

    def nearest(self, spans: list[Span], to: Span) -> Span:
        at = bisect_left(spans, to)
        return min(spans[max(at - 1, 0) : at + 2], key=lambda span: self.gap(span, to))

    def gap(self, one: Span, other: Span) -> int:
        """Return the characters between two spans. A line break counts as many, to keep list items apart."""
        lines = abs(bisect_left(self._breaks, one[0]) - bisect_left(self._breaks, other[0]))
        return max(one[0] - other[1], other[0] - one[1], 0) + _LINE_GAP * lines

    @cached_property
    def _breaks(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self._text)]

    @cached_property
    def _degrees(self) -> dict[float, tuple[float, list[Span]]]:
        found: dict[float, tuple[float, list[Span]]] = {}
        for match in _DEGREES.finditer(self._text):
            size, is_negative = float(match[2]), match[1] or match[3] in ("S", "W")
            found.setdefault(size, (-size if is_negative else size, []))[1].append(match.span())
        return found

    def _words(self, text: str) -> list[Token]:
        return [token for token in self._language.tokens(text) if token.kind not in ("mark", "link")]

    def _runs(self, words: list[Token]) -> list[Span]:
        """Find a run of words as token positions, from its rarest word, since a list repeats "Street"."""
        if not (keys := _keys(words)):
            return []
        rarest = min(range(len(keys)), key=lambda n: len(self._places.get(keys[n], ())))
        starts = (at - rarest for at in self._places.get(keys[rarest], ()) if at >= rarest)
        return [(at, at + len(keys)) for at in starts if self._keys[at : at + len(keys)] == keys]

    def _counts_time(self, at: int) -> bool:
        """Return whether a number is a date or a time, as in "5 March" but not in "5 May Street"."""
        pack, number, after = self._language, self._tokens[at], self._tokens[at + 1 : at + 3]
        if not after or after[0].key not in pack.calendar or self._text[number.end : after[0].start] != " ":
            return False
        before = pack.tokens(self._text[max(number.start - 20, 0) : number.start])[-1:]
        roles = pack.phrases.get(before[0].key, {}) if before else {}
        return after[-1].key not in pack.strong_types and roles.keys().isdisjoint(_NUMBERED)

    def _is_common_word(self, at: int) -> bool:
        return self._tokens[at].kind == "word" and not self._tokens[at].is_capital

    def _with_type(self, first: int, after: int) -> Span:
        pack, tokens = self._language, self._tokens

        def adjoins(at: int) -> bool:
            is_inside = 0 < at < len(tokens)
            return is_inside and not self._text[tokens[at - 1].end : tokens[at].start].strip(' "„“«')

        is_typed = tokens[first].key in pack.first_types
        if not is_typed and adjoins(first) and tokens[first - 1].key in pack.first_types:
            first -= 1
        if adjoins(after) and tokens[after].key in pack.strong_types and not tokens[after - 1].is_dotted:
            after += 1
        return first, after

    def _span(self, first: int, after: int) -> Span:
        last = self._tokens[after - 1]
        return self._tokens[first].start, last.end - last.is_dotted


def quoted(said: str) -> str:
    """Quote a model's words in a message, without anything that could be a link or markup."""
    return f"“{' '.join(_INERT.findall(said[:60]))}”"


def _keys(tokens: list[Token]) -> list[tuple[str, str]]:
    return [(token.kind, token.key) for token in tokens]
