"""Weighs the entries that a document may describe. Each piece of evidence is a factor and a reason."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from urllib.parse import unquote

from tocsin.watch.catalog.index import Index, Key, Name, degrees_in
from tocsin.watch.catalog.lexicon import CODE_LENGTH, Degree, Lexicon, Term
from tocsin.watch.catalog.records import Alternative

# JOINED: What a document says of itself, in its title, its path and its opening.


OPENING = 400  # characters
LEAD = 20  # terms, within which a text introduces its own subject rather than mentions another
MAX_HEADING = 200
MAX_FOLDERS = 6

_EXTENSION = re.compile(r"\.(mdx?|markdown|rst|txt|adoc|html?|php|aspx?|pdf|docx?)$", re.IGNORECASE)
_SEASON = "(?:fall|spring|summer|autumn|winter)"
_DATE = re.compile(
    rf"(?<!\d)(?:(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d|\d\d?([-_.])\d\d?\2(?:19|20)\d\d|20\d\d[-_][01]\d"
    rf"|(?:20)?\d\d[-_ ]?{_SEASON}|{_SEASON}[-_ ]?(?:20)?\d\d)(?!\d)",
    re.IGNORECASE,
)


class DocumentTerms:
    def __init__(self, lexicon: Lexicon, path: str, title: str, text: str) -> None:
        self._lexicon, self._text = lexicon, text
        segments = re.split(r"[/\\]", _EXTENSION.sub("", unquote(path)))[-MAX_FOLDERS:]
        self._path = [self._read(segment) for segment in reversed(segments)]
        self._title = self._read(title)
        # In `acme/anvil/index.md` it is a folder that names the thing.
        named = next((terms for terms in self._path if self.telling(terms)), self._path[0])
        self.headings = {"path": named} if named == self._title else {"title": self._title, "path": named}

    @cached_property
    def opening(self) -> list[Term]:
        return self._lexicon.read(self._text[:OPENING])

    def telling(self, terms: list[Term]) -> list[Term]:
        """The terms that say more than whose thing it is, and of what degree and year."""
        return [
            term
            for term in terms
            if not (term.owners or term.degree or term.word.isdecimal() or self._lexicon.is_idle(term.word))
        ]

    def owners(self, heading: list[Term]) -> list[str]:
        """Those that the heading names, or else the nearest other part of the title and path."""
        for terms in (heading, self._title, *self._path):
            if named := [self._meant(term) for term in terms if term.owners]:
                return list(dict.fromkeys(named))
        return []

    def degrees(self, heading: list[Term]) -> frozenset[Degree]:
        return next(filter(None, map(degrees_in, (heading, self._title, *self._path))), frozenset())

    def degrees_beside(self, words: tuple[str, ...]) -> frozenset[Degree]:
        """Those with which the text introduces a name."""
        for start in range(min(len(self.opening), LEAD)):
            if tuple(term.word for term in self.opening[start : start + len(words)]) == words:
                return degrees_in(self.opening[max(start - 1, 0) : start + len(words) + 1])
        return frozenset()

    def _meant(self, term: Term) -> str:
        """Of the owners that share a short name, the one that the document also calls by another."""
        if len(term.owners) > 1:
            for terms in (self._title, *self._path, self.opening):
                for other in terms:
                    if len(other.owners) == 1 and other.owners[0] in term.owners:
                        return other.owners[0]
        return term.owners[0]

    def _read(self, text: str) -> list[Term]:
        return self._lexicon.read(_DATE.sub(" ", text[:MAX_HEADING]))


CERTAIN = 0.99
# Three inferences still leave a match confident; one doubt never does.
INFERRED = 0.92
DOUBTFUL = 0.65
MAX_ACRONYM = 6

Evidence = tuple[float, str]

_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Scorer:
    lexicon: Lexicon
    index: Index
    reading: DocumentTerms

    def candidates(self) -> Iterator[Alternative]:
        for place, heading in self.reading.headings.items():
            for owner, whose in self._owners(heading):
                terms = self.index.naming(heading, owner)
                for name, degrees, evidence in self._names(owner, terms, place):
                    evidence += self._degree(name, degrees or self.reading.degrees(heading))
                    evidence += self._division(name, heading)
                    evidence += self._namesake(name, heading)
                    if whose:
                        evidence.insert(0, (whose[0], whose[1].format(name.program.owner)))
                    if confidence := round(CERTAIN * math.prod(factor for factor, _ in evidence), 3):
                        yield Alternative(name.program.id, confidence, tuple(why for _, why in evidence))

    def _owners(self, heading: list[Term]) -> Iterator[tuple[str, Evidence | None]]:
        """Whose entries to look at. The empty owner has those that belong to nobody."""
        yield "", None
        if named := self.reading.owners(heading):
            yield from ((owner, (1, "{} is named in the title or path")) for owner in named)
            return
        telling = self.reading.telling(heading)
        in_text = dict.fromkeys(term.owners[0] for term in self.reading.opening if term.owners)
        sole: dict[str, None] = {}
        for start, end in self._spans(heading):
            owners = self.index.owners_by_name.get("".join(term.word for term in heading[start:end]), ())
            if end > start and len(owners) == 1:
                sole |= dict.fromkeys(filter(None, owners))
        # An unknown word in the heading may be an owner that the catalog lacks.
        is_open = len(in_text) == 1 and all(self._is_known(term.word) for term in telling)
        for owner in sole | (in_text if is_open else {}):
            is_said = owner in in_text
            yield owner, (INFERRED, "{} is named in the text") if is_said else (DOUBTFUL, "{} is not named")

    def _names(
        self, owner: str, terms: list[Term], place: str
    ) -> Iterator[tuple[Name, frozenset[Degree], list[Evidence]]]:
        """The owner's entries that the terms name in whole or part, with any degree glued to the name."""
        for start, end in self._spans(terms):
            for name, theirs, ours in self.index.called(owner, terms[start:end]):
                if (theirs.degree or ours.degree) and not name.degrees:
                    continue
                if theirs.degree:
                    name = name._replace(degrees=frozenset([theirs.degree]))
                evidence = [(1.0, f"the {place} names {name.program.name}")]
                evidence += self._surroundings(name, terms, start, end, theirs, ours)
                yield name, frozenset(filter(None, [ours.degree])), evidence
        for name, factor, reason in self._suggested(owner, terms, place):
            yield name, frozenset(), [(DOUBTFUL * factor, reason)]

    def _suggested(self, owner: str, terms: list[Term], place: str) -> Iterator[tuple[Name, float, str]]:
        """Entries for a person to look at: the heading comes near their names, or has only their owner."""
        words = dict.fromkeys(term.word for term in terms if not self.lexicon.is_idle(term.word))
        for word in words:
            for name in self.index.sharing(owner, word):
                share = len(words.keys() & name.words) / len(words.keys() | name.words)
                yield name, share**0.25, f"the {place} has part of the name"
            for other in sorted(self.lexicon.related.get(word, ())):
                for name, *_ in self.index.called(owner, [Term(other)]):
                    yield name, 1, f"the {place} names a related subject"
        if owner and not words:
            opening = self.index.naming(self.reading.opening, owner)[:LEAD]
            for start, end in self._spans(opening):
                for name, theirs, ours in self.index.called(owner, opening[start:end]):
                    if end > start and theirs == ours and ours.text not in self.lexicon.filler:
                        yield name, 1, "only the text has the name"

    def _spans(self, terms: list[Term]) -> Iterator[tuple[int, int]]:
        """The empty one too, for an entry that is called by its owner or degree alone."""
        yield 0, 0
        longest = max(self.index.longest, MAX_ACRONYM)
        for start in range(len(terms)):
            for end in range(start + 1, min(start + longest, len(terms)) + 1):
                yield start, end

    def _surroundings(
        self, name: Name, terms: list[Term], start: int, end: int, theirs: Key, ours: Key
    ) -> Iterator[Evidence]:
        """Words beside a name may make it another: a CS Bridge is not a CS, nor an S21 FE an S21."""
        before = [term for term in terms[:start] if not term.word.isdecimal()]
        after = [term for term in terms[end:] if not _YEAR.fullmatch(term.word)]
        rest = self.reading.telling(before + after)
        is_acronym = theirs.is_acronym or ours.is_acronym
        is_weak = is_acronym and (len(ours.text) < 3 or not name.owner)
        if ours.is_sorted:
            yield INFERRED, "the words come in another order"
        if is_acronym:
            yield INFERRED, "one name is the acronym of the other"
        if not name.words and name.degrees and rest:
            yield 0, ""
        elif rest and (is_weak or ours.text in self.lexicon.filler):
            yield DOUBTFUL**2, "among other words, this may be chance"
        elif other := next((term for term in before + after if term.owners), None):
            yield DOUBTFUL, f"it also names {other.word}"
        elif other := next((term for term in before[-1:] + after[:1] if self._alters(term, name)), None):
            yield DOUBTFUL, f'"{other.word}" beside the name may make it another'

    def _alters(self, term: Term, name: Name) -> bool:
        word = term.word
        if word in name.words or word in name.optional or word in self.lexicon.filler:
            return False
        is_code = word.isascii() and len(word) <= (CODE_LENGTH if name.degrees else 2)
        return is_code or word.isdecimal() or self._is_known(word) or any(self.lexicon.unglued(word))

    def _is_known(self, word: str) -> bool:
        return word in self.index.words or word in self.lexicon.qualifiers or word in self.lexicon.subjects

    def _degree(self, name: Name, said: frozenset[Degree]) -> Iterable[Evidence]:
        if not name.degrees:
            return []
        if not name.words:
            return [(1 if said & name.degrees else 0, "the degree agrees")]
        if said:
            return [_agreement(name.degrees, said)]
        if said := self.reading.degrees_beside(name.words):
            return [(INFERRED, "the text gives the degree"), _agreement(name.degrees, said)]
        if not name.says_degree:
            return []
        is_usual = all(degree.level == self.lexicon.usual_level for degree in name.degrees)
        return [(INFERRED if is_usual else DOUBTFUL, "no degree is stated")]

    def _namesake(self, name: Name, heading: list[Term]) -> Iterable[Evidence]:
        """Missouri-Columbia is not Columbia, nor Western Michigan Michigan."""
        pairs = (pair for one, other in pairwise(heading) for pair in ((one, other), (other, one)))
        beside = (other for one, other in pairs if name.owner in one.owners and not other.owners)
        places = self.lexicon.places - name.optional - set(name.words)
        if place := next((term.word for term in beside if term.word in places), None):
            return [(DOUBTFUL, f'"{place}" beside the owner may make it another')]
        return []

    def _division(self, name: Name, heading: list[Term]) -> Iterable[Evidence]:
        words = {term.word for term in heading}
        said, theirs = words & self.lexicon.divisions, name.optional & self.lexicon.divisions
        if said and theirs and not said & theirs:
            return [(DOUBTFUL, "the division differs")]
        if missing := (name.optional - words) | (said - theirs):
            return [(INFERRED, f'only one of the names has "{" ".join(sorted(missing))}"')]
        return []


def _agreement(theirs: frozenset[Degree], said: frozenset[Degree]) -> Evidence:
    pairs = [(one, other) for one in theirs for other in said if one.level == other.level]
    if not pairs:
        return 0, ""
    if theirs == said:
        return 1, "the degree agrees"
    if any(one == other or not (one.kind and other.kind) for one, other in pairs):
        return INFERRED, "the level of the degree agrees"
    return DOUBTFUL, "the kind of degree differs"
