"""Ties a document to the catalog entry that it describes."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec

from tocsin.watch.catalog import lexicon
from tocsin.watch.catalog.evidence import DocumentTerms, Scorer
from tocsin.watch.catalog.index import Index
from tocsin.watch.catalog.lexicon import Lexicon
from tocsin.watch.catalog.records import Alternative, Match, Program, Status, Thresholds, decide

__all__ = ["Alternative", "Match", "Matcher", "Status"]


class Matcher:
    """While `fingerprint` stays the same, so does the match of any document."""

    def __init__(self, programs: Iterable[Program], data_directory: Path | None = None) -> None:
        entries = sorted(programs, key=lambda program: program.id)
        words = lexicon.load_vocabulary(entries, data_directory)
        self._thresholds = Thresholds.from_environment()
        self._words, self._entries = words, entries
        names = [(e.id, e.name, e.owner, e.owner_name, e.degree, e.aliases) for e in entries]
        inputs = (version("tocsin"), names, words, self._thresholds)
        self.fingerprint = hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()

    # Built at the first match, since a run in which nothing changed needs neither.
    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self._words, self._entries)

    @cached_property
    def _index(self) -> Index:
        return Index(self._entries, self._lexicon)

    def match(self, path: str, title: str, text: str) -> Match:
        reading = DocumentTerms(self._lexicon, path, title, text)
        return decide(Scorer(self._lexicon, self._index, reading).candidates(), self._thresholds)
