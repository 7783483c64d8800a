"""Turns text into terms, and indexes a catalog by them.

A term is an owner, a degree or a subject, under one name however it was written. The words come from the
user's matching files and the bundled ones; see docs/reference/catalogs.md.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from tocsin._core.spelling import fold
from tocsin.config import Options, read_toml
from tocsin.watch.catalog.records import Program

BUNDLED = Path(__file__).parent / "data"
USER_FOLDER = "matching"
_REFERENCE = "docs/reference/catalogs.md"
_SAMPLE_SIZE = 100
CODE_LENGTH = 4  # the most letters of a code such as CS or EECS
# A word that more of one owner's entries share says too little to suggest any of them.
MAX_SHARED = 12
MAX_NAMESAKES = 50
MAX_NAME_WORDS = 24

Lines = tuple[str, ...]  # each a list of names with commas between them
Phrase = tuple[str, ...]
Owners = dict[Phrase, list[str]]  # who goes by each name

# Chinese and Japanese have no spaces, so each of their characters is a word.
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+|[{_CJK}]|[^\s\d{_CJK}]+")
_POSSESSIVE_OR_DOT = re.compile(r"['\u2019]s\b|(?<=\w{3})\.(?=\w{3})")
_PLUS, _SHARP = re.compile(r"(?<=[\w+])\+(?![^\W_])"), re.compile(r"(?<=\b\w)#")
_BRACKETS = re.compile(r"\(([^()]*)\)")


class Vocabulary(Options, frozen=True):
    """The lists of one matching file, or of several merged."""

    owners: Lines = ()
    subjects: Lines = ()
    related: Lines = ()
    degrees: dict[str, Lines] = msgspec.field(default_factory=dict)
    usual_level: str = ""
    divisions: Lines = ()
    qualifiers: Lines = ()
    places: Lines = ()
    filler: Lines = ()
    legal_forms: Lines = ()
    connectives: Lines = ()


class Degree(NamedTuple):
    level: str
    kind: str  # empty where only the level is said


class Term(NamedTuple):
    """A word or a known phrase, with the owners or the degree that it stands for."""

    word: str
    initials: str = ""
    owners: tuple[str, ...] = ()  # those that go by this name, the likeliest first
    degree: Degree | None = None


class Lexicon:
    """The known phrases of a vocabulary and of a catalog's owners."""

    def __init__(self, vocabulary: Vocabulary, programs: Sequence[Program]) -> None:
        self._connectives = {fold(name) for name in _split_names(*vocabulary.connectives)}
        self._phrases: dict[Phrase, tuple[Term, ...]] = {}
        self._prefixes: dict[str, Degree] = {}
        self._owner_of: dict[tuple[str, str], str] = {}
        self.usual_level = vocabulary.usual_level
        self.filler = self._add_words(vocabulary.filler)
        self.legal_forms = self._add_words(vocabulary.legal_forms)
        self.divisions = self._add_words(vocabulary.divisions)
        self.qualifiers = self._add_words(vocabulary.qualifiers)
        # Not as phrases, which would keep Michigan from standing for its university.
        self.places = {word for phrase in self._spellings(*vocabulary.places) for word in phrase}
        self.subjects = self._add_subjects(vocabulary.subjects)
        self._add_degrees(vocabulary)
        self._add_owners(vocabulary, programs)
        self._starts = {phrase[:end] for phrase in self._phrases for end in range(1, len(phrase) + 1)}
        self.related: dict[str, set[str]] = defaultdict(set)
        for line in vocabulary.related:
            group = {term.word for name in _split_names(line) for term in self.read(name)}
            for word in group:
                self.related[word] |= group - {word}

    def read(self, text: str) -> list[Term]:
        """Split a text into terms. The longest known phrase wins, so Penn State is never Penn."""
        words, start = self._split(text), 0
        terms: list[Term] = []
        while start < len(words):
            end, size, found = start + 1, 1, None
            while end <= len(words) and (phrase := words[start:end]) in self._starts:
                if phrase in self._phrases:
                    size, found = end - start, self._phrases[phrase]
                end += 1
            terms += found or [Term(words[start], words[start][0])]
            start += size
        return terms

    def owner_of(self, program: Program) -> str:
        return self._owner_of.get((program.owner, program.owner_name), "")

    def is_filler(self, word: str) -> bool:
        return word in self.filler and word not in self.subjects

    def split_degree_prefix(self, word: str) -> Iterator[tuple[str, Degree]]:
        """Yield the ways to read a code such as MSDH as a degree followed by a subject."""
        for prefix, degree in self._prefixes.items():
            if word.startswith(prefix) and 2 <= len(word) - len(prefix) <= CODE_LENGTH:
                yield word.removeprefix(prefix), degree

    def _split(self, text: str) -> Phrase:
        text = _SHARP.sub(" sharp ", _PLUS.sub(" plus ", _POSSESSIVE_OR_DOT.sub(" ", text)))
        return tuple(word for word in _WORD.findall(fold(text)) if word not in self._connectives)

    def _spellings(self, *lines: str) -> list[Phrase]:
        return list(filter(None, map(self._split, _split_names(*lines))))

    def _add_words(self, lines: Iterable[str]) -> set[str]:
        phrases = self._spellings(*lines)
        self._phrases |= {phrase: (Term("".join(phrase), _initials(phrase)),) for phrase in phrases}
        return set(map("".join, phrases))

    def _add_subjects(self, lines: Sequence[str]) -> set[str]:
        subjects = set()
        for spellings in filter(None, map(self._spellings, reversed(lines))):
            # A user's line joins the bundled one with which it shares a name.
            known = (term.word for each in spellings for term in self._phrases.get(each, ()))
            word = next((word for word in known if word in subjects), "".join(spellings[0]))
            subjects.add(word)
            for phrase in spellings:
                is_code = phrase == (word,) and len(word) <= CODE_LENGTH
                self._phrases[phrase] = (Term(word, word if is_code else _initials(phrase)),)
                self.qualifiers.update(part for part in phrase if part.isascii())
        return subjects

    def _add_degrees(self, vocabulary: Vocabulary) -> None:
        codes = {p[0]: t for p, t in self._phrases.items() if len(p) == 1 and t[0].word in self.subjects}
        for level, lines in vocabulary.degrees.items():
            for spellings in filter(None, map(self._spellings, lines)):
                kind = "".join(spellings[0])
                degree = Degree(level, "" if kind == level else kind)
                for phrase in spellings:
                    if len(phrase[0]) > 1 or not phrase[0].isascii():  # a bare M is only ever a prefix
                        self._phrases[phrase] = (Term(kind, degree=degree),)
                    if len(phrase) == 1 and phrase[0].isascii():
                        self._prefixes[phrase[0]] = degree
        # Shorter prefixes first: MSECE is an MS in ECE, not an MSE in CE.
        for prefix, degree in sorted(self._prefixes.items(), key=lambda item: len(item[0])):
            for code, terms in codes.items():
                self._phrases.setdefault((prefix + code,), (Term(prefix, degree=degree), *terms))

    def _add_owners(self, vocabulary: Vocabulary, programs: Sequence[Program]) -> None:
        """Add the owners' names. The catalog's come first, then the vocabulary's, then derived ones."""
        listed, derived = self._listed(vocabulary.owners)
        given: Owners = defaultdict(list)
        for code, full in dict.fromkeys((program.owner, program.owner_name) for program in programs):
            if name := self._split(full or code):
                known = listed.get(name) or derived.get(name) or [" ".join(name)]
                self._owner_of[code, full] = known[0]
                for phrase in filter(None, (self._split(code), name)):
                    given[phrase].append(known[0])
        derived |= self._derived(given)
        clear = {phrase for phrase, owners in derived.items() if len(set(owners)) == 1}
        for phrase in {*given, *listed, *(clear - self._phrases.keys())}:
            owners = [*given.get(phrase, ()), *listed.get(phrase, ())] or derived[phrase]
            term = Term("".join(phrase), _initials(phrase), tuple(dict.fromkeys(owners)))
            self._phrases[phrase] = (term,)

    def _listed(self, lines: Sequence[str]) -> tuple[Owners, Owners]:
        """Return the owners by listed and by derived name. A user's line may extend a bundled one."""
        listed: Owners = defaultdict(list)
        derived: Owners = defaultdict(list)
        for spellings in filter(None, map(self._spellings, reversed(lines))):
            owner = (listed.get(spellings[0]) or derived.get(spellings[0]) or [" ".join(spellings[0])])[0]
            for phrase in spellings:
                listed[phrase].insert(0, owner)
            for phrase in self._derived({each: [owner] for each in spellings}):
                derived[phrase].insert(0, owner)
        return listed, derived

    def _derived(self, owners: Owners) -> Owners:
        """Derive short names, such as SFU and Simon Fraser, or UChicago for the University of Chicago."""
        derived: Owners = defaultdict(list)
        for phrase, named in owners.items():
            core = tuple(word for word in phrase if word not in self.legal_forms)
            forms = [core, ("".join(phrase),), ("".join(core),)]
            if len(phrase) > 2:
                forms.append((_initials(phrase),))
            if len(core) == 1 < len(phrase):
                letter = next(word[0] for word in phrase if word in self.legal_forms)
                forms += [(letter + core[0],), (letter, *core)]
            for form in filter(any, forms):
                derived[form] += named
        return derived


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
    """The names of a catalog's entries by key and by word, so that a look-up is as quick at any size."""

    def __init__(self, programs: Iterable[Program], lexicon: Lexicon) -> None:
        self.lexicon = lexicon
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
        forms, divisions = self.lexicon.legal_forms, self.lexicon.divisions
        plain = (term for term in terms if not term.degree and owner not in term.owners)
        return [term for term in plain if term.word not in forms and term.word not in divisions]

    def _add(self, name: Name, terms: list[Term]) -> None:
        for key in self._keys(terms):
            self._by_key[name.owner, key.text].append((name, key))
        for word in set(name.words):
            self._by_word[name.owner, word].append(name)
        self.owners_by_name["".join(name.words)].add(name.owner)
        self.words.update(name.words)
        self.longest = min(max(self.longest, len(terms)), MAX_NAME_WORDS)

    def _names(self, program: Program) -> Iterator[tuple[Name, list[Term]]]:
        lexicon, owner = self.lexicon, self.lexicon.owner_of(program)
        level = degrees_in(lexicon.read(program.degree)) if program.degree else frozenset()
        for text in (program.name, *program.aliases):
            text = unicodedata.normalize("NFKC", text)
            if not (whole := lexicon.read(text)):
                continue
            said = degrees_in(whole)
            degrees = said | {each for each in level if each.level not in {degree.level for degree in said}}
            divisions = {term.word for term in whole} & lexicon.divisions
            for terms, left_out in self._forms(text, self.name_terms(whole, owner), owner):
                words, optional = tuple(term.word for term in terms), frozenset(divisions | left_out)
                yield Name(program, owner, words, optional, degrees, bool(said)), terms

    def _forms(self, text: str, whole: list[Term], owner: str) -> Iterator[tuple[list[Term], set[str]]]:
        """Yield a name as it stands, then without brackets and filler, then any acronym in its brackets."""
        yield whole, set()
        lexicon, brackets = self.lexicon, _BRACKETS.findall(text)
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
            for rest, degree in self.lexicon.split_degree_prefix(joined):
                yield Key(rest, degree=degree)
        elif joined.isascii() and joined.isalpha():
            yield Key(" ".join(sorted(words)), is_sorted=True)
            # A known code keeps its meaning: Climate Science is not CS.
            if (initials := "".join(term.initials for term in terms)) not in self.lexicon.subjects:
                yield Key(initials, is_acronym=True)


def load_vocabulary(programs: Sequence[Program], directory: Path | None) -> Vocabulary:
    """Merge the user's matching files with the bundled ones.

    Universities and degrees apply only to an academic catalog, since "Rice" and "Master" are also words.
    """
    own = sorted((directory / USER_FOLDER).glob("[!.]*.toml")) if directory else []
    paths = *own, BUNDLED / "general.toml", BUNDLED / "universities.toml", BUNDLED / "degrees.toml"
    *general, universities, degrees = (read_toml(path, Vocabulary, _REFERENCE) for path in paths)
    academic = _merged([universities, degrees])
    return _merged([*general, academic] if _is_academic(programs, academic) else general)


def degrees_in(terms: Iterable[Term]) -> frozenset[Degree]:
    """Return the degrees that terms name. In "Master of Computer Science (MCS)", only the MCS counts."""
    said = {term.degree for term in terms if term.degree}
    return frozenset(said - {Degree(each.level, "") for each in said if each.kind})


def _is_academic(programs: Sequence[Program], academic: Vocabulary) -> bool:
    """Tell whether an entry has a degree, or most of a sample belong to universities or name degrees."""
    forms = set(map(fold, _split_names(*academic.legal_forms)))
    schools = {frozenset(fold(name).split()) - forms - {"of"} for name in _split_names(*academic.owners)}
    degrees = {fold(name) for name in _split_names(*chain(*academic.degrees.values())) if len(name) > 1}
    sample = programs[:: len(programs) // _SAMPLE_SIZE + 1]
    words = [(frozenset(fold(each.owner).split()), set(fold(each.name).split())) for each in sample]
    count = sum(bool(owner in schools or owner & forms or name & degrees) for owner, name in words)
    return any(program.degree for program in programs) or 2 * count > len(sample)


def _split_names(*lines: str) -> list[str]:
    return [name.strip() for line in lines for name in re.split("[,\uff0c]", line) if fold(name)]


def _merged(files: Iterable[Vocabulary]) -> Vocabulary:
    whole = msgspec.structs.asdict(Vocabulary())
    for file in files:
        for field, value in msgspec.structs.asdict(file).items():
            if field == "degrees":
                whole[field] |= {level: whole[field].get(level, ()) + lines for level, lines in value.items()}
            elif field == "usual_level":
                whole[field] = whole[field] or value
            else:
                whole[field] += value
    return Vocabulary(**whole)


def _initials(phrase: Phrase) -> str:
    return "".join(word[0] for word in phrase)
