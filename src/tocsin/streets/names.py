"""The index of a city's names. A match has a cost, which grows as it differs from what was written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tocsin.streets.words import Family, Keys, StreetWords

# The costs of a match.
OMITTED = 0.2  # a type, quadrant, title or given name is left out; it is certain, but a fuller match wins
DOUBTFUL = 1.0  # from here on a match is uncertain
FAR_FETCHED = 2.0  # from here on it counts only if a cross street confirms it
_IMPOSSIBLE = 4.0

_LONGEST_ABBREVIATION = 5
_LENGTH_FOR_TYPOS = (4, 11)  # the lengths from which one typo, and two, are allowed


class Name(NamedTuple):
    """A parsed name. "Southeast Dr. King Street" is (king,) with a type, a direction and a title."""

    words: Keys
    type: str
    direction: str
    titles: frozenset[str]

    @property
    def key(self) -> str:
        """The words without spaces, since Lake Shore is Lakeshore."""
        return "".join(self.words)


class Entry(NamedTuple):
    """A street or a site that a written name may mean."""

    name: Name
    family: Family
    number: int  # of a street, or for the other families of a site
    cost: float


class Names:
    """Matches written names to a city's streets, districts, squares and parks."""

    def __init__(self, language: StreetWords, named: Iterable[tuple[Family, int, list[str]]]) -> None:
        """Index each (family, number, spellings), where the spellings are a name and then its aliases."""
        self.language = language
        self.pairs: set[tuple[str, str]] = set()  # words that follow each other in some name
        self.vocabulary: set[str] = set()
        self._by_key: dict[str, list[Entry]] = defaultdict(list)
        self._by_last_word: dict[str, list[Entry]] = defaultdict(list)
        self._by_edge: dict[tuple[str, int], list[str]] = defaultdict(list)
        for family, number, spellings in named:
            for rank, spelling in enumerate(spellings):
                self._add(language.keys(spelling), family, number, 2.5 * OMITTED if rank else 0)
        self.exact = lru_cache(2**15)(self._exact)
        self.match = lru_cache(2**15)(self._match)

    def parse(self, keys: Keys, *, has_type: bool = True) -> Name:
        language, kind, direction = self.language, "", ""
        if len(keys) > 1 and keys[0] in language.first_types:
            kind, keys = keys[0], keys[1:]
        if language.last_types:
            if len(keys) > 1 and keys[-1] in language.directions:
                direction, keys = keys[-1], keys[:-1]
            if len(keys) > 1 and has_type and keys[-1] in language.last_types:
                kind, keys = keys[-1], keys[:-1]
            if len(keys) > 1 and not direction and keys[0] in language.directions:
                direction, keys = keys[0], keys[1:]
        words = tuple([key for key in keys if key not in language.titles]) or keys
        return Name(words, kind, direction, language.titles.intersection(keys))

    def _add(self, keys: Keys, family: Family, number: int, cost: float) -> None:
        if not keys:
            return
        name = self.parse(keys)
        self.pairs.update(pairwise(keys))
        self.vocabulary.update(keys)
        if (key := name.key) not in self._by_key:
            for edge in _edges(key):
                self._by_edge[edge, len(key)].append(key)
        self._by_key[key].append(Entry(name, family, number, cost))
        self._by_last_word[name.words[-1]].append(self._by_key[key][-1])
        if family == "district" and len(name.words) > 1 and name.words[-1].isdigit():
            self._by_key["".join(name.words[:-1])].append(Entry(name, family, number, cost + 3 * OMITTED))
        elif len(name.words) > 2 and all(word.isalpha() for word in name.words):  # MLK
            initials = "".join(word[0] for word in name.words)
            self._by_key[initials].append(Entry(name, family, number, DOUBTFUL))

    def _readings(self, keys: Keys) -> set[Name]:
        """Parse a name both ways, since the Park of "SW Park" may or may not be a type."""
        return {self.parse(keys), self.parse(keys, has_type=False)} if keys else set()

    def _exact(self, keys: Keys) -> list[Entry]:
        """Return the entries with the very same words, the best first."""
        return self._ranked(
            (name, entry, 0)
            for name in self._readings(keys)
            for entry in self._by_key.get(name.key, ())
            if name.type or entry.cost < DOUBTFUL or len(name.words) == 1
        )

    def _match(self, keys: Keys) -> list[Entry]:
        """Return the exact entries and, unless one is certain, those that differ by initials or a typo."""
        exact = self.exact(keys)
        if not keys or (exact and exact[0].cost < DOUBTFUL):
            return exact
        name = self.parse(keys)
        loose = self._ranked([*self._shortened(name), *self._unnumbered(name), *self._misspelt(name)])
        return sorted([*exact, *loose], key=lambda entry: entry.cost)

    def _ranked(self, candidates: Iterable[tuple[Name, Entry, float]]) -> list[Entry]:
        costed = (
            entry._replace(cost=round(entry.cost + cost + self._difference(written, entry), 2))
            for written, entry, cost in candidates
        )
        possible = (entry for entry in costed if entry.cost < _IMPOSSIBLE)
        return sorted(possible, key=lambda entry: (entry.cost, entry.number))

    def _difference(self, written: Name, entry: Entry) -> float:
        name, cost = entry.name, self._type_difference(written.type, entry)
        if written.direction != name.direction:
            cost += OMITTED if not written.direction else FAR_FETCHED if name.direction else DOUBTFUL
        if written.titles != name.titles:
            are_rivals = written.titles and name.titles and written.titles.isdisjoint(name.titles)
            cost += FAR_FETCHED if are_rivals else OMITTED
        return cost

    def _type_difference(self, written: str, entry: Entry) -> float:
        language, own = self.language, entry.name.type
        if written == own:
            return 0
        if not written:
            return 0 if language.implied and entry.family == "street" else OMITTED
        if language.families.get(written, "street") != entry.family:
            return _IMPOSSIBLE
        if (written in language.venues or own in language.venues) and written not in entry.name.words:
            return _IMPOSSIBLE  # a stadium is not the park of the same name
        if not own and written in language.implied:
            return 0
        if entry.family != "street":
            return 2 * OMITTED if own else OMITTED
        return DOUBTFUL if not own or {written, own} <= language.confused else FAR_FETCHED

    def _shortened(self, written: Name) -> Iterator[tuple[Name, Entry, float]]:
        """Match shortened personal names, such as "G. S. Rakovski" to "Georgi Stoykov Rakovski"."""
        *given, last = written.words
        by_surname = self.language.pack.by_surname
        for entry in self._by_last_word.get(last, ()):
            *own, _ = entry.name.words
            if given == own or last.isdigit():
                continue
            if given and own:
                is_abridged = _abridges(given, own) or _abridges(own, given)
                if is_abridged and (by_surname or _has_initials(given, own)):
                    yield written, entry, 2 * OMITTED
            elif not by_surname:
                if len(own) > 1:
                    yield written, entry, FAR_FETCHED
            elif own:
                yield written, entry, 2 * OMITTED if written.titles & entry.name.titles else DOUBTFUL
            else:
                yield written, entry, DOUBTFUL if all(len(word) < 3 for word in given) else FAR_FETCHED

    def _unnumbered(self, written: Name) -> Iterator[tuple[Name, Entry, float]]:
        """Match a numbered district to the whole one, such as "Люлин 3" to "Люлин"."""
        if written.words[-1].isdigit():
            wider = self._by_key.get("".join(written.words[:-1]), ())
            yield from ((written, e, DOUBTFUL) for e in wider if e.family == "district" and e.cost < OMITTED)

    def _misspelt(self, written: Name) -> Iterator[tuple[Name, Entry, float]]:
        key = written.key
        allowed = sum(len(key) >= length for length in _LENGTH_FOR_TYPOS)
        if not allowed or any(map(str.isdigit, key)):
            return
        lengths = range(len(key) - allowed, len(key) + allowed + 1)
        alike = {other for edge in _edges(key) for n in lengths for other in self._by_edge.get((edge, n), ())}
        for other, edits, _ in process.extract(key, list(alike), scorer=OSA.distance, score_cutoff=allowed):
            if edits and other.isalpha():
                is_short = max(len(key), len(other)) == _LENGTH_FOR_TYPOS[0]
                cost = FAR_FETCHED if is_short else DOUBTFUL + OMITTED * (edits - 1)
                yield from ((written, entry, cost) for entry in self._by_key[other])


def _edges(key: str) -> Keys:
    """Return a name's beginning, its end and its sorted letters. One typo leaves one of them unchanged."""
    return f"{key[:2]}<", f">{key[-2:]}", "".join(sorted(key))


def _has_initials(one: list[str], other: list[str]) -> bool:
    """Require an initial, or "Old Forest Hill" would pass for "Forest Hill"."""
    return one[0][0] == other[0][0] and any(len(word) == 1 for word in (*one, *other))


def _abridges(short: list[str], full: list[str]) -> bool:
    rest = iter(full)
    return all(any(_is_same_word(word, other) for other in rest) for word in short)


def _is_same_word(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    may_abbreviate = len(short) <= _LONGEST_ABBREVIATION and short.isalpha()
    return one == other or (may_abbreviate and long.startswith(short))
