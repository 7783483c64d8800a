"""What is remembered with a stored content, as its `version`, to tell next time whether it has changed."""

import re
from collections.abc import Collection
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.http import Reply
from tocsin.formats.text import drop_lines
from tocsin.watch.listing import Known
from tocsin.watch.markdown import digest

MAX_SITE_LINES = 500

_LAYOUT = re.compile(r"(?m)^- |\||\s")
# What a page says anew at each visit: its age, its readers, and how long it took to make.
_TICKING = re.compile(
    r"(?im)\b(?:\d{1,3}|an?) (?:sec|second|min|minute|hour|day|week|month|year)s? ago\b"
    r"|\b(?:views|hits|прегледи|преглеждания|посещения|видяно|прочетено): ?\d[\d,]*|\b\d{1,9} views\b"
    r"|^page (?:generated|rendered|loaded) (?:in|at|on)\b.{0,40}$"
)


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    etag: str = ""
    modified: str = ""
    words: str = ""  # a digest that markup and whitespace do not alter
    heading: str = ""  # the same of a page's title
    is_page: bool = False  # read from its own address, not from a feed
    is_listed: bool = False
    is_missing: bool = False  # at the last look
    is_redirected: bool = False
    labels: tuple[str, ...] = ()  # what the list says of it
    banners: str = ""  # a digest of the lines above its heading
    layout: str = ""
    obstacles: int = 0  # signs of a wall that the page has even when it shows its content
    site_lines: tuple[str, ...] = ()  # the keys of the lines that have turned out to be the site's
    site_lines_shown: int = 0  # how many of them the page had
    confirmed: str = ""  # the digest of a replacement that the operator has accepted

    @property
    def conditions(self) -> dict[str, str]:
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {name: value for name, value in headers.items() if value and value.isascii()}

    @property
    def version(self) -> str:
        return msgspec.json.encode(self).decode()


def parse(version: str) -> Fingerprint:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(version, type=Fingerprint)
    return Fingerprint()


def stored(known: Known, path: str) -> Fingerprint:
    return parse(known.documents[path].version) if path in known.documents else Fingerprint()


def of_reply(reply: Reply) -> Fingerprint:
    """A page that was saved in this very second may be saved again under the same date."""
    modified = reply.headers.get("Last-Modified", "")
    return Fingerprint(
        reply.headers.get("ETag", ""), "" if modified == reply.headers.get("Date") else modified
    )


def squeezed(text: str) -> str:
    """Give the text without its whitespace, bullets and counters."""
    return _LAYOUT.sub("", _TICKING.sub("", text))


def text_digest(text: str) -> str:
    """Give a digest of a text that its markup, whitespace and counters do not alter."""
    return digest(squeezed(text))[:24]


def line_key(line: str) -> str:
    return text_digest(line)[:10]


def count_site_lines(text: str, keys: Collection[str]) -> int:
    return len(set(keys).intersection(map(line_key, text.split("\n")))) if keys else 0


def without_site_lines(text: str, mark: Fingerprint) -> str:
    if not (keys := set(mark.site_lines)):
        return text
    return drop_lines(text, lambda line: line_key(line) in keys) or text


def with_site_lines(mark: Fingerprint, lines: Collection[str], text: str) -> Fingerprint:
    """Remember that these lines of a page's text are the site's."""
    keys = tuple(sorted({*mark.site_lines, *map(line_key, lines)}))
    return replace(mark, site_lines=keys, site_lines_shown=count_site_lines(text, keys))
