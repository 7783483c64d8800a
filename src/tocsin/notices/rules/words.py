"""Language packs: one TOML file each in `languages/`, named by the language's code."""

import re
import tomllib
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Any

from tocsin.language.phrases import Phrases, letters, spell_out
from tocsin.notices.times.tokens import TimeWords

FALLBACK = "en"
_SHORTEST_STEM = 4  # a shorter one begins words of other languages too
_SAMPLE = 600  # characters that are enough to tell languages apart


class NoticeWords:
    """Each table is compiled when it is first used."""

    def __init__(self, pack: dict[str, Any]) -> None:
        self._pack = pack
        words = pack["words"]
        self.common = frozenset(words["common"].split())
        self.small_words = frozenset(f"{words['glue']} {words['joints']}".split())
        self.joints = re.compile(f" (?:{'|'.join(words['joints'].split())})(?= )")
        self.titles = frozenset(words["titles"].split())
        self.abbreviations = frozenset(words["abbreviations"].split())
        self.street_words = self.common | self.abbreviations | frozenset(words.get("streets", "").split())

    @cached_property
    def time(self) -> TimeWords:
        return TimeWords(self._pack["time"])

    @cached_property
    def roles(self) -> Phrases:
        return Phrases(self._pack["roles"])

    @cached_property
    def topics(self) -> Phrases:
        return Phrases(self._pack["topics"])

    @cached_property
    def signs(self) -> Phrases:
        return Phrases(self._pack["signs"])

    @cached_property
    def status(self) -> Phrases:
        return Phrases(self._pack.get("status", {}))

    @cached_property
    def issuers(self) -> list[re.Pattern[str]]:
        return [re.compile(pattern, re.MULTILINE) for pattern in self._pack["words"]["issuers"]]

    @cached_property
    def link_words(self) -> Phrases:
        return Phrases({"link": self._pack["words"]["links"]})

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        topics = (pattern for patterns in self._pack["topics"].values() for pattern in patterns)
        return self.common | frozenset(spell_out(topics)) | self.time.calendar_words

    def knows(self, word: str) -> bool:
        """Whether a word in lower case stands anywhere in the pack."""
        words, stems = self._words
        return word in words or word.startswith(stems)

    @cached_property
    def _words(self) -> tuple[frozenset[str], tuple[str, ...]]:
        time = self._pack["time"]
        tables = [
            time["words"],
            *(self._pack.get(name, {}) for name in ("roles", "topics", "signs", "status")),
        ]
        phrases = spell_out(
            pattern for table in tables for patterns in table.values() for pattern in patterns
        )
        words = {word for phrase in phrases for word in phrase.split()} | self.street_words | self.small_words
        stems = tuple(word[:-1] for word in words if word.endswith("*") and len(word) > _SHORTEST_STEM)
        return frozenset(words | self.time.calendar_words), stems


@cache
def languages() -> dict[str, NoticeWords]:
    return {
        file.name.removesuffix(".toml"): NoticeWords(tomllib.loads(file.read_text(encoding="utf-8")))
        for file in files(__package__).joinpath("languages").iterdir()
        if file.name.endswith(".toml")
    }


@lru_cache(maxsize=4)  # a text is asked about when it is tidied and when it is read
def language_of(text: str, usual: str) -> NoticeWords:
    """The pack that knows most of the text's words; the city's `usual` one where that decides nothing."""
    words = set(letters(text[:_SAMPLE]).split())
    packs = languages()
    return packs[
        max(packs, key=lambda code: (len(words & packs[code].vocabulary), code == usual, code == FALLBACK))
    ]
