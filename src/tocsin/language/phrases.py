"""A matcher for the phrases of a language pack, and the forms of a text that it searches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from ahocorasick_rs import AhoCorasick
from msgspec import Struct

Span = tuple[int, int]  # offsets in a text

_CHOICE = re.compile(r"\(([^()]*)\)")
_NOT_LETTER = re.compile(r"[^\w ]|[\d_]")


class Cue(Struct, frozen=True):
    """A phrase that was found in a text, with the tags under which the pack lists it."""

    start: int
    end: int
    tags: frozenset[str]


class Phrases:
    """Finds tagged phrases. In a pattern, `(a|b|)` is a choice and a final `*` stands for any ending."""

    def __init__(self, patterns: Mapping[str, Iterable[str]]) -> None:
        tags = defaultdict(set)
        for tag, listed in patterns.items():
            for phrase in spell_out(listed):
                tags[letters(phrase).rstrip() + " " * (not phrase.endswith("*"))].add(tag)
        self._tags = [frozenset(found) for found in tags.values()]
        self._automaton = AhoCorasick(list(tags))

    def find(self, view: str) -> list[Cue]:
        """Find the phrases in `letters(text)`. Of two that overlap, the earlier wins, then the longer."""
        matches = self._automaton.find_matches_as_indexes(view, overlapping=True)
        cues, reached = [], 0
        for start, minus_end, index in sorted([(start, -end, index) for index, start, end in matches]):
            if start >= reached:
                reached = view.index(" ", -minus_end - 1) - 1
                cues.append(Cue(start, reached, self._tags[index]))
        return cues


def spell_out(patterns: Iterable[str]) -> Iterator[str]:
    """Yield every phrase that the patterns stand for: "sep(t|)" is "sept" and "sep"."""
    for pattern in patterns:
        pieces = _CHOICE.split(pattern)  # plain text and innermost choices in turn
        options = [piece.split("|") if index % 2 else [piece] for index, piece in enumerate(pieces)]
        for phrase in map("".join, product(*options)):
            if _CHOICE.search(phrase):
                yield from spell_out([phrase])
            elif words := phrase.split():
                yield " ".join(words)


def lower(text: str) -> str:
    """Return the text in lower case and at the same length, so that offsets still hold."""
    return text.replace("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "I").lower()


def letters(text: str) -> str:
    """Return the text's letters in lower case, with spaces for all else and one more space at each end."""
    return f" {_NOT_LETTER.sub(' ', lower(text))} "


def overwrite(text: str, spans: Iterable[Span], filler: str) -> str:
    """Fill in spans of a text, so that what was read as one thing is not read again as another."""
    pieces: list[str] = []
    reached = 0
    for start, end in sorted(spans):
        if end > reached:
            start = max(start, reached)
            pieces += text[reached:start], filler * (end - start)
            reached = end
    return "".join(pieces) + text[reached:]
