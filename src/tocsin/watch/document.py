"""A watched document as it is stored, and the content that is parsed from a fetched one."""

from typing import Literal, NamedTuple

from msgspec import Struct

from tocsin.watch import markdown
from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Match
from tocsin.watch.listing import Failed, Fetched
from tocsin.watch.source import Source


class Document(Struct, frozen=True, kw_only=True):
    """A row of `source_documents`."""

    id: int | None = None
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


def parse_content(entry: Fetched, source: Source) -> Content | Failed:
    """Normalise a fetched document, or return why it cannot be read."""
    try:
        raw = markdown.decode(entry.body)
        # On the web, text between two lines of dashes is not front matter.
        text = markdown.normalise(raw) if source.type == "git" else markdown.trim(raw)
        digest = markdown.digest(f"{text}\n{entry.extra}" if entry.extra else text)
    except UnicodeError:
        blob = entry.version if source.type == "git" else ""
        return Failed(entry.path, "it is not UTF-8 text", entry.url, blob)
    if source.type != "git" and not (text or entry.extra):
        return Failed(entry.path, "it is blank", entry.url)
    plain = markdown.plain_text(text)
    title = entry.title or markdown.title(raw, entry.path)
    preview = plain[: markdown.PREVIEW_LENGTH]
    return Content(entry, text, digest, title, preview, source.filter.accepts(entry.path, plain))
