"""What a source of signals provides, and what it is given when it is polled."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tocsin._core.clock import MINUTE
from tocsin.config import Options
from tocsin.documents import Document
from tocsin.signals.batch import Batch

if TYPE_CHECKING:
    from tocsin._core.http import Http


@dataclass(frozen=True)
class Poll:
    """One turn of one feed."""

    http: "Http"
    options: Any  # an instance of the source's `options`
    now: int
    keep_since: int | None  # older records would be pruned at once
    coverage: pl.DataFrame  # this feed's rows of the coverage table
    directory: Path  # the data directory
    memory: dict[str, Any] = field(default_factory=dict)  # kept from turn to turn, never on disk
    report_progress: Callable[[int, int], None] = lambda done, total: None
    remark: Callable[[str], None] = lambda sentence: None  # shown beside the feed's state
    poll_again_in: Callable[[int], None] = lambda seconds: None  # if that is before the next turn
    # Waits that many seconds. False if the poll should end instead, as when the server stops.
    rest: Callable[[float], bool] = lambda seconds: True


@dataclass(frozen=True)
class Feed:
    """Something to poll. It yields batches as they arrive, newest data first, and raises `FeedError`.

    A poll may be stopped after any batch. One that reports progress is also stopped when the next
    is due, and its coverage tells that one where to go on.
    """

    name: str
    title: str
    poll: Callable[[Poll], Iterator[Batch]]
    every: int
    offset: int = 0  # seconds past each multiple of `every`
    on_by_default: bool = True
    first_retry: int = 30
    longest_retry: int = 15 * MINUTE
    # A stream polls for ever, and yields at least every few seconds, if only an empty batch.
    is_stream: bool = False
    # From the options and the data directory: what the user must still set up, as a sentence.
    lacks: Callable[[Any, Path], str | None] = lambda options, directory: None


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    # Normalises a saved file under the source's options, or gives None if the file is not of this source.
    read: Callable[[Document, Any], Batch | None] = lambda document, options: None
    # For speed: neighbouring files with the same key, other than None, are read as one.
    join_key: Callable[[Document], Hashable] = lambda _: None
    # Also for speed: a file that has such a key, less rows that `read` would skip, and their number.
    sift: Callable[[Document], tuple[Document, int]] = lambda document: (document, 0)
    feeds: tuple[Feed, ...] = ()
    options: type[Options] = Options
    revises: bool = False  # a changed record replaces the stored one
    restricted: bool = False  # its terms forbid passing its rows on
