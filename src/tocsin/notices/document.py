"""A document as its publisher issued it, before any notice is read out of it."""

import re
from datetime import datetime
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct

from tocsin.notices.reader import Category, Period

MAX_TEXT = 2**20  # characters
NO_SOURCE = "manual"


class Ready(Struct, frozen=True, kw_only=True):
    """The shapes, times and status that a publisher gives as data, which need no reading or geocoding."""

    features: tuple[dict[str, Any], ...] = ()  # valid GeoJSON, in WGS84
    categories: tuple[Category, ...] = ()
    periods: tuple[Period, ...] = ()
    relevant: bool = True
    city_wide: bool = False
    cancelled: bool = False
    postponed: bool = False
    reopened: bool = False
    problems: tuple[str, ...] = ()  # what was repaired or dropped, as sentences


class SourceDocument(Struct, frozen=True, kw_only=True):
    """The input of the pipeline. Within a city and a source, a repeated `id` is a revision."""

    id: str
    text: str  # plain or markdown, with the title as its first line
    published: datetime | None = None  # aware
    source: str = NO_SOURCE
    url: str = ""  # an http(s) link to the original
    ready: Ready | None = None
    trust: float = 0.5  # in its source, from 0 to 1; [notices.trust] overrides it
    has_own_id: bool = True  # if not, `id` is a hash of its content
    is_dated: bool = True  # if not, `published` is only the time at which it was stored
    file: str = ""  # the path from which the operator added it
    saved: datetime | None = None  # when that file was last written, if that is known

    @property
    def digest(self) -> bytes:
        """A hash of the content that ignores the date, letter case, spacing and punctuation."""
        words = re.findall(r"\w+", self.text.casefold())
        return blake2b(msgspec.json.encode([words, self.ready]), digest_size=16).digest()
