"""Matches a document to the catalog entry that it describes.

The title and the path name some candidates. Each piece of evidence about a candidate is a factor, and the
product of the factors is its confidence.
"""

import hashlib
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from tocsin.watch.catalog.lexicon import (
    CODE_LENGTH,
    Degree,
    Index,
    Key,
    Lexicon,
    Name,
    Term,
    degrees_in,
    load_vocabulary,
)
from tocsin.watch.catalog.records import Alternative, Match, Program, Status

CERTAIN = 0.99
# Three inferred factors still leave a match confident, and one doubtful factor never does.
INFERRED = 0.92
DOUBTFUL = 0.65

MAX_ACRONYM = 6  # words
OPENING_LENGTH = 400  # characters
LEAD_TERMS = 20  # within these, a text introduces its own subject and does not merely mention another
MAX_HEADING = 200  # characters
MAX_FOLDERS = 6
MAX_ALTERNATIVES = 4
# A runner-up this close is as good as the best.
MARGIN = 0.05

_YEAR = re.compile(r"(19|20)\d\d")
_EXTENSION = re.compile(r"\.(mdx?|markdown|rst|txt|adoc|html?|php|aspx?|pdf|docx?)$", re.IGNORECASE)
_SEASON = "(?:fall|spring|summer|autumn|winter)"
_DATE_FORMS = (
    r"(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d",  # 2024-09-01, 20240901
    r"\d\d?([-_.])\d\d?\2(?:19|20)\d\d",  # 1.9.2024
    r"20\d\d[-_][01]\d",  # 2024-09
    rf"(?:20)?\d\d[-_ ]?{_SEASON}",  # 24fall
    rf"{_SEASON}[-_ ]?(?:20)?\d\d",  # Fall 2024
)
_DATE = re.compile(rf"(?<!\d)(?:{'|'.join(_DATE_FORMS)})(?!\d)", re.IGNORECASE)

Evidence = tuple[float, str]  # a factor for the confidence, and the reason for it


class Matcher:
    """Matches documents to one catalog. While its `fingerprint` stays the same, so does every match."""

    def __init__(self, programs: Iterable[Program], data_directory: Path | None = None) -> None:
        entries = sorted(programs, key=lambda program: program.id)
        self._words, self._entries = load_vocabulary(entries, data_directory), entries
        self._thresholds = _threshold("HIGH_CONFIDENCE", 0.72), _threshold("LOW_CONFIDENCE", 0.45)
        names = [(e.id, e.name, e.owner, e.owner_name, e.degree, e.aliases) for e in entries]
        inputs = (version("tocsin"), names, self._words, self._thresholds)
        self.fingerprint = hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()

    # Built at the first match, since a run in which nothing changed does not need it.
    @cached_property
    def _index(self) -> Index:
        return Index(self._entries, Lexicon(self._words, self._entries))

    def match(self, path: str, title: str, text: str) -> Match:
        """Return the entry that a document describes. Only the beginning of `text` is read."""
        document = _DocumentTerms(self._index.lexicon, path, title, text)
        return _decide(_Scorer(self._index.lexicon, self._index, document).candidates(), *self._thresholds)


class _DocumentTerms:
    """The terms in a document's title, path and opening. Its headings are the title and the file's name."""

    def __init__(self, lexicon: Lexicon, path: str, title: str, text: str) -> None:
        self._lexicon, self._text = lexicon, text
        segments = re.split(r"[/\\]", _EXTENSION.sub("", unquote(path)))[-MAX_FOLDERS:]
        parts = (_DATE.sub(" ", part[:MAX_HEADING]) for part in (title, *reversed(segments)))
        self._title, *self._path = map(lexicon.read, parts)
        # In `acme/anvil/index.md` it is a folder that names the thing.
        named = next((terms for terms in self._path if self.distinctive(terms)), self._path[0])
        self.headings = {"path": named} if named == self._title else {"title": self._title, "path": named}

    @cached_property
    def opening(self) -> list[Term]:
        return self._lexicon.read(self._text[:OPENING_LENGTH])

    def distinctive(self, terms: list[Term]) -> list[Term]:
        """Return the terms that are not an owner, a degree, a number or filler."""
        plain = (term for term in terms if not (term.owners or term.degree or term.word.isdecimal()))
        return [term for term in plain if not self._lexicon.is_filler(term.word)]

    def owners(self, heading: list[Term]) -> list[str]:
        """Return the owners that a heading names, or else the nearest other part of the title and path."""
        for terms in (heading, self._title, *self._path):
            if named := [self._intended_owner(term) for term in terms if term.owners]:
                return list(dict.fromkeys(named))
        return []

    def degrees(self, heading: list[Term]) -> frozenset[Degree]:
        return next(filter(None, map(degrees_in, (heading, self._title, *self._path))), frozenset())

    def degrees_beside(self, words: tuple[str, ...]) -> frozenset[Degree]:
        """Return the degrees that stand beside a name where the text introduces it."""
        for start in range(min(len(self.opening), LEAD_TERMS)):
            if tuple(term.word for term in self.opening[start : start + len(words)]) == words:
                return degrees_in(self.opening[max(start - 1, 0) : start + len(words) + 1])
        return frozenset()

    def _intended_owner(self, term: Term) -> str:
        """Choose, of owners that share a short name, the one that the document also names otherwise."""
        if len(term.owners) > 1:
            for other in chain(self._title, *self._path, self.opening):
                if len(other.owners) == 1 and other.owners[0] in term.owners:
                    return other.owners[0]
        return term.owners[0]


@dataclass(frozen=True)
class _Scorer:
    """Finds the entries that one document may describe, and gives each its confidence and reasons."""

    lexicon: Lexicon
    index: Index
    document: _DocumentTerms

    def candidates(self) -> Iterator[Alternative]:
        for place, heading in self.document.headings.items():
            for owner, owner_evidence in self._owners(heading):
                terms = self.index.name_terms(heading, owner)
                for name, degrees, evidence in self._names(owner, terms, place):
                    evidence += self._degree_evidence(name, degrees or self.document.degrees(heading))
                    evidence += self._division_evidence(name, heading)
                    evidence += self._namesake_evidence(name, heading)
                    if owner_evidence:
                        evidence.insert(0, (owner_evidence[0], owner_evidence[1].format(name.program.owner)))
                    if confidence := round(CERTAIN * math.prod(factor for factor, _ in evidence), 3):
                        yield Alternative(name.program.id, confidence, tuple(why for _, why in evidence))

    def _owners(self, heading: list[Term]) -> Iterator[tuple[str, Evidence | None]]:
        """Yield the owners whose entries are candidates. The owner "" has those that belong to nobody."""
        yield "", None
        if named := self.document.owners(heading):
            yield from ((owner, (1, "{} is named in the title or path")) for owner in named)
            return
        distinctive = self.document.distinctive(heading)
        in_text = dict.fromkeys(term.owners[0] for term in self.document.opening if term.owners)
        sole: dict[str, None] = {}
        for start, end in self._spans(heading):
            owners = self.index.owners_by_name.get("".join(term.word for term in heading[start:end]), ())
            if end > start and len(owners) == 1:
                sole |= dict.fromkeys(filter(None, owners))
        # An unknown word in the heading may be an owner that the catalog lacks.
        is_open = len(in_text) == 1 and all(self._is_known(term.word) for term in distinctive)
        for owner in sole | (in_text if is_open else {}):
            is_said = owner in in_text
            yield owner, (INFERRED, "{} is named in the text") if is_said else (DOUBTFUL, "{} is not named")

    def _names(
        self, owner: str, terms: list[Term], place: str
    ) -> Iterator[tuple[Name, frozenset[Degree], list[Evidence]]]:
        """Yield the owner's entries that the terms name in whole or part, with any prefixed degree."""
        for start, end in self._spans(terms):
            for name, entry_key, text_key in self.index.lookup(owner, terms[start:end]):
                if (entry_key.degree or text_key.degree) and not name.degrees:
                    continue
                if entry_key.degree:
                    name = name._replace(degrees=frozenset([entry_key.degree]))
                evidence = [(1.0, f"the {place} names {name.program.name}")]
                evidence += self._context_evidence(name, terms, start, end, entry_key, text_key)
                yield name, frozenset(filter(None, [text_key.degree])), evidence
        for name, factor, reason in self._suggested(owner, terms, place):
            yield name, frozenset(), [(DOUBTFUL * factor, reason)]

    def _suggested(self, owner: str, terms: list[Term], place: str) -> Iterator[tuple[Name, float, str]]:
        """Yield entries for review: the heading comes near their names, or has only their owner."""
        words = dict.fromkeys(term.word for term in terms if not self.lexicon.is_filler(term.word))
        for word in words:
            for name in self.index.with_word(owner, word):
                share = len(words.keys() & name.words) / len(words.keys() | name.words)
                yield name, share**0.25, f"the {place} has part of the name"
            for other in sorted(self.lexicon.related.get(word, ())):
                for name, *_ in self.index.lookup(owner, [Term(other)]):
                    yield name, 1, f"the {place} names a related subject"
        if owner and not words:
            opening = self.index.name_terms(self.document.opening, owner)[:LEAD_TERMS]
            for start, end in self._spans(opening):
                for name, entry_key, text_key in self.index.lookup(owner, opening[start:end]):
                    if end > start and entry_key == text_key and text_key.text not in self.lexicon.filler:
                        yield name, 1, "only the text has the name"

    def _spans(self, terms: list[Term]) -> Iterator[tuple[int, int]]:
        """Yield the spans of terms that may be a name. The empty one finds those that are a bare degree."""
        yield 0, 0
        longest = max(self.index.longest, MAX_ACRONYM)
        for start in range(len(terms)):
            for end in range(start + 1, min(start + longest, len(terms)) + 1):
                yield start, end

    def _context_evidence(
        self, name: Name, terms: list[Term], start: int, end: int, entry_key: Key, text_key: Key
    ) -> Iterator[Evidence]:
        """Weigh the words beside a name, since "CS Bridge" is not "CS", and "S21 FE" is not "S21"."""
        before = [term for term in terms[:start] if not term.word.isdecimal()]
        after = [term for term in terms[end:] if not _YEAR.fullmatch(term.word)]
        rest = self.document.distinctive(before + after)
        is_acronym = entry_key.is_acronym or text_key.is_acronym
        is_weak = is_acronym and (len(text_key.text) < 3 or not name.owner)
        if text_key.is_sorted:
            yield INFERRED, "the words come in another order"
        if is_acronym:
            yield INFERRED, "one name is the acronym of the other"
        if not name.words and name.degrees and rest:
            yield 0, ""
        elif rest and (is_weak or text_key.text in self.lexicon.filler):
            yield DOUBTFUL**2, "among other words, this may be chance"
        elif other := next((term for term in before + after if term.owners), None):
            yield DOUBTFUL, f"it also names {other.word}"
        elif beside := [term.word for term in before[-1:] + after[:1] if self._changes_name(term.word, name)]:
            yield DOUBTFUL, f'"{beside[0]}" beside the name may make it another'

    def _changes_name(self, word: str, name: Name) -> bool:
        if word in name.words or word in name.optional or word in self.lexicon.filler:
            return False
        is_code = word.isascii() and len(word) <= (CODE_LENGTH if name.degrees else 2)
        has_degree = any(self.lexicon.split_degree_prefix(word))
        return is_code or has_degree or word.isdecimal() or self._is_known(word)

    def _is_known(self, word: str) -> bool:
        return word in self.index.words or word in self.lexicon.qualifiers or word in self.lexicon.subjects

    def _degree_evidence(self, name: Name, said: frozenset[Degree]) -> Iterable[Evidence]:
        if not name.degrees:
            return []
        if not name.words:
            return [(1 if said & name.degrees else 0, "the degree agrees")]
        if said:
            return [_degree_agreement(name.degrees, said)]
        if said := self.document.degrees_beside(name.words):
            return [(INFERRED, "the text gives the degree"), _degree_agreement(name.degrees, said)]
        if not name.says_degree:
            return []
        is_usual = all(degree.level == self.lexicon.usual_level for degree in name.degrees)
        return [(INFERRED if is_usual else DOUBTFUL, "no degree is stated")]

    def _namesake_evidence(self, name: Name, heading: list[Term]) -> Iterable[Evidence]:
        """Doubt an owner that has a place beside it, since Western Michigan is not Michigan."""
        pairs = (pair for one, other in pairwise(heading) for pair in ((one, other), (other, one)))
        beside = (other for one, other in pairs if name.owner in one.owners and not other.owners)
        places = self.lexicon.places - name.optional - set(name.words)
        if place := next((term.word for term in beside if term.word in places), None):
            return [(DOUBTFUL, f'"{place}" beside the owner may make it another')]
        return []

    def _division_evidence(self, name: Name, heading: list[Term]) -> Iterable[Evidence]:
        words = {term.word for term in heading}
        said, listed = words & self.lexicon.divisions, name.optional & self.lexicon.divisions
        if said and listed and not said & listed:
            return [(DOUBTFUL, "the division differs")]
        if missing := (name.optional - words) | (said - listed):
            return [(INFERRED, f'only one of the names has "{" ".join(sorted(missing))}"')]
        return []


def _degree_agreement(listed: frozenset[Degree], said: frozenset[Degree]) -> Evidence:
    pairs = [(one, other) for one in listed for other in said if one.level == other.level]
    if not pairs:
        return 0, ""
    if listed == said:
        return 1, "the degree agrees"
    if any(one == other or not (one.kind and other.kind) for one, other in pairs):
        return INFERRED, "the level of the degree agrees"
    return DOUBTFUL, "the kind of degree differs"


def _decide(candidates: Iterable[Alternative], high: float, low: float) -> Match:
    """Choose the best candidate. It is confident from `high` unless it ties, and needs review from `low`."""
    ranked: dict[str, Alternative] = {}
    for candidate in sorted(candidates, key=lambda each: (-each.confidence, each.program_id)):
        ranked.setdefault(candidate.program_id, candidate)
    if not ranked:
        return Match(None, 0.0, Status.UNMATCHED, ("the title and path name no entry",))
    best, *others = list(ranked.values())[: MAX_ALTERNATIVES + 1]
    confidence, reasons = best.confidence, best.reasons
    is_tied = bool(others) and others[0].confidence > confidence - MARGIN
    if is_tied:
        confidence = max(0, min(confidence, round(high - 0.02, 3)))
        reasons += (f"{others[0].program_id} fits as well",)
        others = [replace(each, confidence=min(each.confidence, confidence)) for each in others]
    if confidence >= high and not is_tied:
        return Match(best.program_id, confidence, Status.HIGH_CONFIDENCE, reasons, tuple(others))
    if confidence >= low:
        return Match(best.program_id, confidence, Status.NEEDS_REVIEW, reasons, tuple(others))
    nearest = (best, *others)[:MAX_ALTERNATIVES]
    return Match(None, confidence, Status.UNMATCHED, ("no entry fits well",), nearest)


def _threshold(name: str, default: float) -> float:
    try:
        value = float(os.environ.get(name, ""))
    except ValueError:
        return default
    return value if math.isfinite(value) else default
