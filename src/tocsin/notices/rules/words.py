"""The notice reader's tables of a language pack, compiled, and the choice of a pack for a text."""

import re
from functools import cached_property, lru_cache
from typing import Literal

from tocsin.language import Languages, Pack
from tocsin.language.loader import ENGLISH
from tocsin.language.pack import NO_MATCH
from tocsin.language.phrases import Cue, Phrases, letters, spell_out
from tocsin.notices.times.tokens import TimeWords
from tocsin.streets.city import City

Table = Literal["roles", "topics", "signs", "status", "links"]

_SHORTEST_STEM = 4  # a shorter one begins words of other languages too
_SAMPLE = 600  # characters that are enough to tell languages apart


class NoticeWords:
    """The words and phrases with which notices in one language are read. Tables compile on first use."""

    def __init__(self, code: str, pack: Pack) -> None:
        self.code, self._pack, words = code, pack, pack.words
        self.common = frozenset(words.common.split())
        self.small_words = frozenset(f"{words.glue} {words.joints}".split())
        self.joints = re.compile(f" (?:{'|'.join(map(re.escape, words.joints.split())) or NO_MATCH})(?= )")
        self.titles = frozenset(words.titles.split())
        self.abbreviations = frozenset(words.abbreviations.split())
        self.street_words = self.common | self.abbreviations | frozenset(words.streets.split())
        self.issuers = [re.compile(pattern, re.MULTILINE) for pattern in words.issuers]
        self.time = TimeWords(pack.time)
        self._phrases: dict[Table, Phrases] = {}

    def find(self, table: Table, view: str) -> list[Cue]:
        """Find the phrases of one of the pack's tables in the `letters` of a text."""
        if table not in self._phrases:
            patterns = {"link": self._pack.words.links} if table == "links" else getattr(self._pack, table)
            self._phrases[table] = Phrases(patterns)
        return self._phrases[table].find(view)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The words by which a text is recognised as being in this language."""
        topics = (pattern for patterns in self._pack.topics.values() for pattern in patterns)
        return self.common | frozenset(spell_out(topics)) | self.time.calendar_words

    def knows(self, word: str) -> bool:
        """Return whether a word in lower case stands anywhere in these tables."""
        words, stems = self._words_and_stems
        return word in words or word.startswith(stems)

    @cached_property
    def _words_and_stems(self) -> tuple[frozenset[str], tuple[str, ...]]:
        pack = self._pack
        tables = (pack.time.words, pack.roles, pack.topics, pack.signs, pack.status)
        phrases = spell_out(each for table in tables for patterns in table.values() for each in patterns)
        words = {word for phrase in phrases for word in phrase.split()} | self.street_words | self.small_words
        stems = tuple(word[:-1] for word in words if word.endswith("*") and len(word) > _SHORTEST_STEM)
        return frozenset(words | self.time.calendar_words), stems


def city_language(city: City) -> NoticeWords | None:
    """Return the words of a city's own language, or None if its pack has words only for streets."""
    pack = city.languages.notice_packs.get(city.language)
    return _compile(city.language, pack) if pack else None


def language_of(text: str, city: City) -> NoticeWords:
    """Return the language that knows most of a text's words. A tie goes to the city's, then to English."""
    return _detect(text[:_SAMPLE], city.language, city.languages)


@lru_cache(maxsize=4)  # a text is asked about when it is tidied and again when it is read
def _detect(sample: str, usual: str, languages: Languages) -> NoticeWords:
    words = set(letters(sample).split())
    return max(
        (_compile(code, pack) for code, pack in languages.notice_packs.items()),
        key=lambda each: (len(words & each.vocabulary), each.code == usual, each.code == ENGLISH),
    )


_compile = lru_cache(maxsize=32)(NoticeWords)
