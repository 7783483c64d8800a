"""Plain text: the article that is read from a page or a PDF, and helpers that normalise text."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Literal

from msgspec import Struct

_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff\ud800-\udfff]")

# Accents are no word characters, save for two Japanese ones.
_MAYBE_ACCENTS = re.compile(r"(?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){200}")

CommaSeparated = str | Iterable[str] | None


class Article(Struct, frozen=True):
    """The text of a page or a file, without its layout.

    `text` has a blank line between paragraphs, and a line for each list item or table row.
    """

    text: str
    title: str = ""
    published: str = ""  # as the publisher spelt it
    url: str = ""


def tidy(text: str) -> str:
    """Normalise line ends, compose accents and remove invisible characters, whichever program saved them."""
    visible = _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text)).replace("\xa0", " ")
    return compose_accents("\n".join(line.rstrip() for line in visible.split("\n")).strip())


def drop_lines(text: str, is_dropped: Callable[[str], bool]) -> str:
    """Return the text without some of its lines, and without the gaps that they leave."""
    kept = "\n".join(line for line in text.split("\n") if not is_dropped(line))
    return re.sub(r"\n{3,}", "\n\n", kept).strip()


def compose_accents(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Normalise Unicode. A long run of accents is taken in pieces, as sorting it takes quadratic time."""
    if text.isascii():
        return text
    cuts = [0, *(pile.end() for pile in _MAYBE_ACCENTS.finditer(text)), len(text)]
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts))


def split_commas(given: CommaSeparated) -> tuple[str, ...]:
    """Return the items of a list as people type it: repeated, separated by commas, or both."""
    lists = [given] if isinstance(given, str) else given or []
    return tuple(word.strip() for text in lists for word in text.split(",") if word.strip())
