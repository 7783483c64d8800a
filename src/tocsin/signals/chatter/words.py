"""A text as words, and phrases among words."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from tocsin._core.spelling import fold

T = TypeVar("T")

_WORD = re.compile(r"[^\W_]+")
# Links and handles name sites and people, whatever words they are made of.
_TOKEN = re.compile(r"(?:https?://|www\.|@|(?<![\w.])\w+\.\w+/)\S*|#(?P<tag>\w+)|(?P<word>[^\W_]+)")
_SENTENCE_END = re.compile(r"[.!?:|\n]")


class Word(NamedTuple):
    key: str  # in lower case, without accents
    written: str
    gap: str  # what stands between it and the word before
    is_tagged: bool = False

    @property
    def is_capital(self) -> bool:
        """True also in scripts that have no capitals."""
        return not self.written[0].islower()

    @property
    def starts_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.gap))


class Found(NamedTuple, Generic[T]):
    start: int
    end: int
    value: T


def key_of(phrase: str) -> str:
    """A phrase's words as they are compared, one space apart."""
    if phrase.isascii():
        return phrase.lower() if phrase.isalnum() else " ".join(_WORD.findall(phrase.lower()))
    return " ".join(map(fold, _WORD.findall(unicodedata.normalize("NFC", phrase))))


def split(text: str, split_hashtag: Callable[[str], list[str]]) -> list[Word]:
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


class Phrases(Generic[T]):
    """Looks up runs of words by their keys."""

    def __init__(self, values: Mapping[str, T]) -> None:
        self.values = values
        self._beginnings = {
            key[: space.start()] for key in values if " " in key for space in re.finditer(" ", key)
        }

    def at(self, words: Sequence[Word], start: int) -> Found[T] | None:
        """The longest phrase that begins with this word."""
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
        """From left to right, the longest at each position, none overlapping."""
        end = 0
        for start, word in enumerate(words):
            may_begin = start >= end and (word.key in self.values or word.key in self._beginnings)
            if may_begin and (found := self.at(words, start)):
                end = found.end
                yield found


# JOINED: The words inside a hashtag, whether or not capitals mark them.


LONGEST = 40
# Any run of letters can be made of short names, so these count only as a whole hashtag.
SHORTEST_PART = 4

_BOUNDARY = re.compile(
    r"_+|(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)"
)


class Hashtags:
    def __init__(self, names: Iterable[str], words: Collection[str], named_storms: Collection[str]) -> None:
        phrases = (*(name for name in names if len(name) >= SHORTEST_PART), *words)
        self._phrases = {phrase.replace(" ", ""): phrase for phrase in phrases}
        self._storm = re.compile(f"({'|'.join(named_storms)})([a-z]{{3,}})")

    def split(self, hashtag: str) -> list[str]:
        return [word for part in _BOUNDARY.split(hashtag) if part for word in self._unglue(part)]

    def _unglue(self, part: str) -> list[str]:
        key = key_of(part)
        phrases = self._fewest_phrases(key) if len(key) <= LONGEST else None
        if not phrases and (storm := self._storm.fullmatch(key)):
            phrases = list(storm.groups())
        words = " ".join(phrases or ()).split()
        return words if len(words) > 1 else [part]

    def _fewest_phrases(self, key: str) -> list[str] | None:
        """Known phrases that use up every letter, so "#protestant" holds no protest."""
        best: dict[int, list[str]] = {0: []}
        for start in range(len(key)):
            for end in range(len(key), start, -1) if start in best else ():
                phrase = self._phrases.get(key[start:end])
                if phrase and (end not in best or len(best[start]) + 1 < len(best[end])):
                    best[end] = [*best[start], phrase]
        return best.get(len(key))
