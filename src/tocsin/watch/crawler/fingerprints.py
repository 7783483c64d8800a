"""The fingerprint of a web document, which tells the next run whether the document has changed."""

import re
from collections.abc import Collection
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.http import Reply
from tocsin.formats.text import drop_lines
from tocsin.watch.document import digest
from tocsin.watch.listing import Known

MAX_SITE_LINES = 500

_LAYOUT = re.compile(r"(?m)^- |\||\s")
# What differs at every request: its age, its readers, and how long it took to make.
_COUNTERS = re.compile(
    r"(?im)\b(?:\d{1,3}|an?) (?:sec|second|min|minute|hour|day|week|month|year)s? ago\b"
    r"|\b(?:views|hits|прегледи|преглеждания|посещения|видяно|прочетено): ?\d[\d,]*|\b\d{1,9} views\b"
    r"|^page (?:generated|rendered|loaded) (?:in|at|on)\b.{0,40}$"
)


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """What is remembered about a fetched page. It is stored as JSON, as the document's `version`."""

    etag: str = ""
    modified: str = ""
    words: str = ""  # a digest that markup and whitespace do not alter
    heading: str = ""  # the same of a page's title
    is_page: bool = False  # read from its own address, not from a feed
    is_listed: bool = False
    is_missing: bool = False  # in the last run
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
        """The headers that make a request conditional."""
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {name: value for name, value in headers.items() if value and value.isascii()}

    @property
    def version(self) -> str:
        return msgspec.json.encode(self).decode()


def parse(version: str) -> Fingerprint:
    """Return the fingerprint in a stored version, or an empty one."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(version, type=Fingerprint)
    return Fingerprint()


def stored(known: Known, path: str) -> Fingerprint:
    """Return the fingerprint of a stored document, or an empty one."""
    return parse(known.documents[path].version) if path in known.documents else Fingerprint()


def of_reply(reply: Reply) -> Fingerprint:
    """Return a fingerprint with a reply's validators."""
    modified = reply.headers.get("Last-Modified", "")
    if modified == reply.headers.get("Date"):  # the page may be saved again within this very second
        modified = ""
    return Fingerprint(reply.headers.get("ETag", ""), modified)


def strip_layout(text: str) -> str:
    """Return the text without its whitespace, bullets and counters."""
    return _LAYOUT.sub("", _COUNTERS.sub("", text))


def text_digest(text: str) -> str:
    """Return a digest of a text that its markup, whitespace and counters do not alter."""
    return digest(strip_layout(text))[:24]


def _line_key(line: str) -> str:
    return text_digest(line)[:10]


def count_site_lines(text: str, keys: Collection[str]) -> int:
    """Return how many of the remembered site lines a text has."""
    return len(set(keys).intersection(map(_line_key, text.split("\n")))) if keys else 0


def without_site_lines(text: str, fingerprint: Fingerprint) -> str:
    """Return a text without the remembered site lines, unless nothing would be left."""
    if not (keys := set(fingerprint.site_lines)):
        return text
    return drop_lines(text, lambda line: _line_key(line) in keys) or text


def with_site_lines(fingerprint: Fingerprint, lines: Collection[str], text: str) -> Fingerprint:
    """Remember that these lines of a page's text are the site's."""
    keys = tuple(sorted({*fingerprint.site_lines, *map(_line_key, lines)}))
    return replace(fingerprint, site_lines=keys, site_lines_shown=count_site_lines(text, keys))
