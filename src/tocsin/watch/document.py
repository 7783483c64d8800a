"""A watched document as it is stored, and the content that is parsed from a fetched one.

Content is normalised Markdown, so that the editor which saved a file makes no difference.
"""

import hashlib
import re
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from urllib.parse import unquote

from msgspec import Struct

from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Match
from tocsin.watch.listing import Failed, Fetched
from tocsin.watch.source import WatchedSource

PREVIEW_LENGTH = 700

_FRONT_MATTER = re.compile(r"\A---.*?\n---", re.DOTALL)
_FENCED = re.compile(r"```.*?```|^~~~.*?^~~~", re.DOTALL | re.MULTILINE)
# Brackets do not nest here, which keeps a text full of unclosed ones quick.
_LINK = r"\[([^\[\]]*)\]\((?:[^()]|\([^()]*\))*+\)"
_IMAGES, _LINKS = re.compile(f"!{_LINK}"), re.compile(_LINK)
_INLINE_CODE = re.compile(r"`([^`]*)`")
_MARKS = re.compile(r"[#>*_|~-]")
_HEADING = re.compile(r"^#[ \t]+(.+)", re.MULTILINE)
_TITLE_LINE = re.compile(r"^title:(.+)", re.MULTILINE | re.IGNORECASE)
_ASIDES = re.compile(r"\{ *#[^{}]*\}|<!--.*?(-->|$)")


class WatchedDocument(Struct, frozen=True, kw_only=True):
    """A row of `source_documents`."""

    id: int = 0  # until it is stored
    source_id: int
    source_key: str
    source_path: str
    source_url: str = ""
    source_commit: str | None = None
    blob_sha: str | None = None
    title: str | None = None
    content_hash: str = ""
    content_length: int = 0
    text_preview: str | None = None
    license_label: str
    first_seen_at: int
    last_seen_at: int
    deleted_at: int | None = None
    parse_status: Literal["ok", "ignored", "parse_failed"] = "ok"
    parse_error: str | None = None
    published: str = ""
    is_announced: bool = False  # the changes logged so far say that it exists
    revision: int = 0  # how often it was announced, changed or removed
    flapping_until: int | None = None

    def match(self, matcher: Matcher) -> Match:
        return matcher.match(self.source_path, self.title or "", self.text_preview or "")


class Content(NamedTuple):
    """A fetched document, normalised. It `is_accepted` if it passes its source's filter."""

    entry: Fetched
    text: str
    hash: str
    title: str
    preview: str
    is_accepted: bool


def parse_content(entry: Fetched, source: WatchedSource) -> Content | Failed:
    """Normalise a fetched document, or return why it cannot be read."""
    try:
        raw = _decode(entry.body)
        # On the web, text between two lines of dashes is not front matter.
        text = normalise(raw) if source.type == "git" else _trim(raw)
        content_hash = digest(f"{text}\n{entry.extra}" if entry.extra else text)
    except UnicodeError:
        blob = entry.version if source.type == "git" else ""
        return Failed(entry.path, "it is not UTF-8 text", entry.url, blob)
    if source.type != "git" and not (text or entry.extra):
        return Failed(entry.path, "it is blank", entry.url)
    plain = plain_text(text)
    title, preview = entry.title or find_title(raw, entry.path), plain[:PREVIEW_LENGTH]
    return Content(entry, text, content_hash, title, preview, source.filter.accepts(entry.path, plain))


def normalise(body: bytes | str) -> str:
    """Return the text without front matter and trailing spaces. Other bytes than UTF-8 raise UnicodeError."""
    return _trim(_FRONT_MATTER.sub("", _decode(body)))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def plain_text(normalised: str) -> str:
    """Return the words of a normalised text on one line, without markup, images and code blocks."""
    text = _IMAGES.sub(" ", _FENCED.sub(" ", normalised))
    text = _LINKS.sub(r"\1", _INLINE_CODE.sub(r"\1", text))
    return " ".join(_MARKS.sub(" ", text).split())


def find_title(text: str, path: str) -> str:
    """Return the first heading, or else a `title:` line as in front matter, or else the file's name."""
    heading = _HEADING.search(_FENCED.sub("", _FRONT_MATTER.sub("", text)))
    if heading and (found := _ASIDES.sub("", heading[1]).strip()):
        return found
    line = _TITLE_LINE.search(text)
    if line and (found := _ASIDES.sub("", line[1]).strip().strip("\"'").strip()):
        return found
    return re.sub(r"[-_]+", " ", unquote(PurePosixPath(path).stem)).strip()


def _decode(body: bytes | str) -> str:
    """Decode UTF-8, dropping a byte order mark and converting old Macintosh line ends."""
    text = (body.decode() if isinstance(body, bytes) else body).removeprefix("\ufeff")
    return text if "\n" in text else text.replace("\r", "\n")


def _trim(text: str) -> str:
    """Remove the white space around a text and at the ends of its lines."""
    return "\n".join(line.rstrip(" \t") for line in text.replace("\r\n", "\n").split("\n")).strip()
