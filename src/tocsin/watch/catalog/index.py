"""Indexes a catalog by owner and name, so that a look-up costs the same whatever the catalog's size."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tocsin.watch.catalog.lexicon import Degree, Lexicon, Term
from tocsin.watch.catalog.records import Program

# A word that more of one owner's entries share says too little to suggest any of them.
MAX_SHARED = 12
MAX_NAMESAKES = 50
MAX_NAME_WORDS = 24

_BRACKETS = re.compile(r"\(([^()]*)\)")


class Name(NamedTuple):
    """One of the names of an entry."""

    program: Program
    owner: str
    words: tuple[str, ...]
    optional: frozenset[str]  # in brackets, or a division of the owner
    degrees: frozenset[Degree]
    says_degree: bool


class Key(NamedTuple):
    """One spelling under which a name is indexed or looked up."""

    text: str
    is_acronym: bool = False
    is_sorted: bool = False
    degree: Degree | None = None  # one that was prefixed, as in MSCS


class Index:
    """The names of a catalog's entries, by their keys and by their words."""

    def __init__(self, programs: Iterable[Program], lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._by_key: dict[tuple[str, str], list[tuple[Name, Key]]] = defaultdict(list)
        self._by_word: dict[tuple[str, str], list[Name]] = defaultdict(list)
        self.owners_by_name: dict[str, set[str]] = defaultdict(set)
        self.words: set[str] = set()
        self.longest = 0
        for program in programs:
            for name, terms in self._names(program):
                self._add(name, terms)

    def lookup(self, owner: str, span: Sequence[Term]) -> Iterator[tuple[Name, Key, Key]]:
        """Yield the owner's entries that these terms name, each with its own key and that of the terms."""
        for key in self._keys(span):
            for name, entry_key in self._by_key.get((owner, key.text), ())[:MAX_NAMESAKES]:
                is_repeat = key.is_sorted and name.words == tuple(term.word for term in span)
                if not (is_repeat or (key.is_acronym and entry_key.is_acronym)):
                    yield name, entry_key, key

    def with_word(self, owner: str, word: str) -> list[Name]:
        """Return the owner's entries that have this word, unless they are too many to suggest."""
        names = self._by_word.get((owner, word), [])
        return names if len(names) <= MAX_SHARED else []

    def name_terms(self, terms: Iterable[Term], owner: str) -> list[Term]:
        """Return the terms that may be part of a name: not the owner, its divisions or a degree."""
        forms, divisions = self._lexicon.legal_forms, self._lexicon.divisions
        return [
            term
            for term in terms
            if not (term.degree or owner in term.owners or term.word in forms or term.word in divisions)
        ]

    def _add(self, name: Name, terms: list[Term]) -> None:
        for key in self._keys(terms):
            self._by_key[name.owner, key.text].append((name, key))
        for word in set(name.words):
            self._by_word[name.owner, word].append(name)
        self.owners_by_name["".join(name.words)].add(name.owner)
        self.words.update(name.words)
        self.longest = min(max(self.longest, len(terms)), MAX_NAME_WORDS)

    def _names(self, program: Program) -> Iterator[tuple[Name, list[Term]]]:
        lexicon, owner = self._lexicon, self._lexicon.owner_of(program)
        level = degrees_in(lexicon.read(program.degree)) if program.degree else frozenset()
        for text in (program.name, *program.aliases):
            text = unicodedata.normalize("NFKC", text)
            whole = lexicon.read(text)
            said = degrees_in(whole)
            degrees = said | {each for each in level if each.level not in {degree.level for degree in said}}
            divisions = {term.word for term in whole} & lexicon.divisions
            for terms, left_out in self._forms(text, self.name_terms(whole, owner), owner):
                words = tuple(term.word for term in terms)
                if whole:
                    yield (
                        Name(program, owner, words, frozenset(divisions | left_out), degrees, bool(said)),
                        terms,
                    )

    def _forms(self, text: str, whole: list[Term], owner: str) -> Iterator[tuple[list[Term], set[str]]]:
        """Yield a name as it stands, then without brackets and filler, then any acronym in its brackets."""
        yield whole, set()
        lexicon, brackets = self._lexicon, _BRACKETS.findall(text)
        bare = self.name_terms(lexicon.read(_BRACKETS.sub(" ", text)), owner) if brackets else whole
        left_out = [term for term in whole if term not in bare]
        if any(term.owners for term in left_out):  # another campus, or a partner
            return
        core = [term for term in bare if not lexicon.is_filler(term.word)]
        if core and core != whole:
            yield core, {term.word for term in left_out}
        for inside in brackets:
            if inside.isupper() and inside.isalpha() and len(inside) > 2:
                yield lexicon.read(inside), set()

    def _keys(self, terms: Sequence[Term]) -> Iterator[Key]:
        words = [term.word for term in terms]
        joined = "".join(words)
        yield Key(joined)
        if len(words) == 1:
            yield from (
                Key(rest, degree=degree) for rest, degree in self._lexicon.split_degree_prefix(joined)
            )
        elif joined.isascii() and joined.isalpha():
            yield Key(" ".join(sorted(words)), is_sorted=True)
            # A known code keeps its meaning: Climate Science is not CS.
            if (initials := "".join(term.initials for term in terms)) not in self._lexicon.subjects:
                yield Key(initials, is_acronym=True)


def degrees_in(terms: Iterable[Term]) -> frozenset[Degree]:
    """Return the degrees that terms name. In "Master of Computer Science (MCS)", only the MCS counts."""
    said = {term.degree for term in terms if term.degree}
    return frozenset(said - {Degree(each.level, "") for each in said if each.kind})
