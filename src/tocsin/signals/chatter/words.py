"""The splitting of a post into words, hashtags included, and the lookup of phrases among them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from tocsin._core.spelling import fold

T = TypeVar("T")

MAX_HASHTAG = 40
# Any run of letters can be made of short names, so these count only as a whole hashtag.
MIN_NAME_IN_HASHTAG = 4

_WORD = re.compile(r"[^\W_]+")
# Links and handles name sites and people, whatever words they are made of.
_TOKEN = re.compile(r"(?:https?://|www\.|@|(?<![\w.])\w+\.\w+/)\S*|#(?P<tag>\w+)|(?P<word>[^\W_]+)")
_SENTENCE_END = re.compile(r"[.!?:|\n]")

_HASHTAG_BOUNDARY = re.compile(
    r"_+|(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)"
)


class Word(NamedTuple):
    """A word of a post."""

    key: str  # in lower case, without accents
    written: str
    gap: str  # what stands between it and the word before
    is_tagged: bool = False  # it is part of a hashtag

    @property
    def is_capital(self) -> bool:
        """Whether it begins with a capital, or is in a script that has none."""
        return not self.written[0].islower()

    @property
    def starts_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.gap))


class Found(NamedTuple, Generic[T]):
    """A phrase at the words from `start` up to `end`, with what it stands for."""

    start: int
    end: int
    value: T


class Phrases(Generic[T]):
    """A table of phrases by key, which can be searched for in a list of words."""

    def __init__(self, values: Mapping[str, T]) -> None:
        self.values = values
        self._beginnings = {
            key[: space.start()] for key in values if " " in key for space in re.finditer(" ", key)
        }

    def at(self, words: Sequence[Word], start: int) -> Found[T] | None:
        """Return the longest phrase that begins at this word."""
        found, key = None, ""
        for end in range(start + 1, len(words) + 1):
            key += words[end - 1].key
            if key in self.values:
                found = Found(start, end, self.values[key])
            if key not in self._beginnings:
                break
            key += " "
        return found

    def scan(self, words: Sequence[Word]) -> Iterator[Found[T]]:
        """Yield phrases from left to right, the longest at each position and none overlapping."""
        end = 0
        for start, word in enumerate(words):
            may_begin = start >= end and (word.key in self.values or word.key in self._beginnings)
            if may_begin and (found := self.at(words, start)):
                end = found.end
                yield found


class Hashtags:
    """A splitter of hashtags into words, whether or not capitals mark them."""

    def __init__(self, names: Iterable[str], words: Collection[str], named_storms: Collection[str]) -> None:
        phrases = (*(name for name in names if len(name) >= MIN_NAME_IN_HASHTAG), *words)
        self._phrases = {phrase.replace(" ", ""): phrase for phrase in phrases}
        self._storm = re.compile(f"({'|'.join(named_storms)})([a-z]{{3,}})")

    def split(self, hashtag: str) -> list[str]:
        return [
            word for part in _HASHTAG_BOUNDARY.split(hashtag) if part for word in self._split_lower_case(part)
        ]

    def _split_lower_case(self, part: str) -> list[str]:
        key = key_of(part)
        phrases = self._fewest_phrases(key) if len(key) <= MAX_HASHTAG else None
        if not phrases and (storm := self._storm.fullmatch(key)):
            phrases = list(storm.groups())
        words = " ".join(phrases or ()).split()
        return words if len(words) > 1 else [part]

    def _fewest_phrases(self, key: str) -> list[str] | None:
        """Return known phrases that use up every letter, so that "#protestant" holds no protest."""
        best: dict[int, list[str]] = {0: []}
        for start in range(len(key)):
            for end in range(len(key), start, -1) if start in best else ():
                phrase = self._phrases.get(key[start:end])
                if phrase and (end not in best or len(best[start]) + 1 < len(best[end])):
                    best[end] = [*best[start], phrase]
        return best.get(len(key))


def key_of(phrase: str) -> str:
    """Return a phrase as it is compared: in lower case, without accents, its words one space apart."""
    if phrase.isascii():
        return phrase.lower() if phrase.isalnum() else " ".join(_WORD.findall(phrase.lower()))
    return " ".join(map(fold, _WORD.findall(unicodedata.normalize("NFC", phrase))))


def split(text: str, split_hashtag: Callable[[str], list[str]]) -> list[Word]:
    """Return the words of a post, leaving out links and handles."""
    text = "." + unicodedata.normalize("NFC", text).replace("&amp;", "&")
    words, end = list[Word](), 0
    for token in _TOKEN.finditer(text):
        gap, end = text[end : token.start()], token.end()
        if word := token["word"]:
            words.append(Word(word.lower() if word.isascii() else fold(word), word, gap))
        elif token["tag"]:
            parts = enumerate(split_hashtag(token["tag"]))
            words += (Word(key_of(part), part, "" if at else gap, is_tagged=True) for at, part in parts)
    return words
