"""What a source of any type gives a run. A reader fetches; it decides and stores nothing."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple, Protocol

from msgspec import Struct

from tocsin._core.clock import DAY
from tocsin.watch.source import Source

# JOINED: What the monitor needs to know about notices. The service layer, which has their reader, supplies it.


class NoticeSummary(Struct, frozen=True):
    """Where and when a text says that something happens. A text that is no notice has no places."""

    places: frozenset[str] = frozenset()
    periods: frozenset[tuple[datetime, datetime | None]] = frozenset()
    statuses: frozenset[str] = frozenset()  # other than active
    is_follow_up: bool = False

    @property
    def is_update(self) -> bool:
        return bool(self.statuses) or self.is_follow_up


def is_dated(gist: Callable[[str, int], NoticeSummary], text: str, now: int) -> bool:
    """Tell whether a text names days, which are then the same whenever it was published."""
    periods = gist(text, now).periods
    return bool(periods) and periods == gist(text, now - 14 * DAY).periods


class NoticeReader(Protocol):
    def gist(self, city: str, text: str, published: int) -> NoticeSummary:
        """Read a text as a notice of the city, and store nothing."""

    def is_over(self, source: Source, document_id: int) -> bool:
        """Tell whether all that a document announced has ended or was called off."""


class KnownDocument(NamedTuple):
    version: str  # that of the stored content; empty if it must be read again
    first_seen_at: int
    last_seen_at: int  # when it was last fetched or found unchanged
    url: str = ""
    error: str = ""  # why the last try failed, if it did
    title: str = ""
    published: str = ""
    has_content: bool = True  # it has been read at least once
    is_held: bool = False
    is_dismissed: bool = False  # it was held, and the operator chose to keep it as it is


class Stored(NamedTuple):
    text: str
    extra: str = ""
    is_whole: bool = True  # else only its beginning was kept


class Known(Struct, frozen=True):
    """What earlier runs stored. Removed documents are left out."""

    documents: Mapping[str, KnownDocument] = {}  # by path
    version: str = ""  # of the last listing that was stored whole
    look: str = ""  # of the list page, when it was last sound
    stored: Callable[[str], Stored | None] = lambda path: None
    # Only a source with a city has these two. The first takes a text and the time of its publication.
    gist: Callable[[str, int], NoticeSummary] | None = None
    is_over: Callable[[str], bool] = lambda path: False


class Unchanged(Struct, frozen=True):
    path: str
    version: str = ""  # another version of the stored content, if the reader has one


class Fetched(Struct, frozen=True):
    """`version` (a blob's id, an ETag) is stored together with this content, and never without it."""

    path: str  # the document's lasting name within its source
    body: bytes | str  # markdown; bytes are UTF-8
    url: str = ""
    title: str = ""  # taken from the body if empty
    published: str = ""  # as the publisher spelt it; no part of the content
    version: str = ""
    extra: str = ""  # JSON, such as ready geometry; part of the content, so keep its order stable
    origin: str = ""  # the path that it had until now, if the reader knows that it moved


class Moved(Struct, frozen=True):
    """The stored content, under another name or address."""

    path: str
    origin: str
    url: str
    version: str


class Deferred(Struct, frozen=True):
    """Present, but left for a later run."""

    path: str


class Failed(Struct, frozen=True):
    """Present, but not readable. What is stored of it stays, and the next run tries again."""

    path: str
    error: str
    url: str = ""
    version: str = ""  # only of something that can never read differently, which is then not tried again


class Gone(Struct, frozen=True):
    """The publisher has taken it down."""

    path: str


class Missing(Struct, frozen=True):
    """It seems to have been taken down, and the next run looks again."""

    path: str
    version: str  # another version of the stored content, which remembers this look


class Held(Struct, frozen=True):
    """It may have been taken down or replaced, but that is for the operator to say. What is stored stays."""

    path: str
    reason: str
    replacement: Fetched | None = None  # what its page says now
    is_fault: bool = False  # it is listed but unreadable, whatever the operator says


Entry = Unchanged | Fetched | Moved | Deferred | Failed | Gone | Missing | Held


class Listing(Struct, frozen=True):
    """`version` is stored only if no entry was deferred or failed. A listing that is itself
    unchanged has no entries, and the version it was given."""

    entries: Iterable[Entry] = ()  # gone through once; a generator keeps memory low
    is_complete: bool = False  # whether a known document that it does not name was removed
    version: str = ""
    commit: str = ""
    look: str = ""  # of a list page that is sound
    fault: str = ""  # of the source as a whole, where there are entries all the same


# Raises a TocsinError if the source as a whole cannot be read.
Reader = Callable[[Source, Known], Listing]
