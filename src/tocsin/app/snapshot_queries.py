"""The queries of the snapshot API, which run in threads so that they never block the event loop."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

from tocsin._core.clock import DAY, Span
from tocsin._core.storage import open_storage
from tocsin.signals.selection import Selection
from tocsin.signals.snapshots.layout import Manifest
from tocsin.signals.snapshots.queries import Page, buckets_of, events_of, summary_of
from tocsin.signals.snapshots.reader import Snapshot, SnapshotReader

T = TypeVar("T")

# Each query holds a few days or a page in memory, so these limits bound the process. Further queries wait.
SHORT_AT_ONCE = 4
LONG_AT_ONCE = 2
LONG_SPAN = 32 * DAY


def open_root(root: str) -> SnapshotReader:
    """Open the published versions in a folder or at an `s3://` URL."""
    return SnapshotReader(open_storage(root))


class SnapshotQueries:
    """The queries on one root.

    Each takes a version, and returns the version that answered together with the answer. That is a later
    version if the first is pruned meanwhile. A query that is cancelled reads no further file.
    """

    def __init__(self, reader: SnapshotReader) -> None:
        self._reader = reader
        # Separate pools, so that a health probe waits for no query, and a day's query for no year's.
        self._lookups = ThreadPoolExecutor(SHORT_AT_ONCE, "latest")
        self._short = ThreadPoolExecutor(SHORT_AT_ONCE, "short")
        self._long = ThreadPoolExecutor(LONG_AT_ONCE, "long")

    async def latest(self) -> Manifest:
        return await asyncio.wrap_future(self._lookups.submit(self._reader.latest))

    async def summary(self, version: str) -> tuple[str, tuple[Span | None, dict[str, int]]]:
        """Return the span that has records, and the records by theme."""
        return await self._run(summary_of, version)

    async def buckets(self, version: str, span: Span, cell: int | None) -> tuple[str, Iterator[pl.DataFrame]]:
        return await self._run(lambda snapshot: buckets_of(snapshot, span, cell), version, span)

    async def events(
        self, version: str, selection: Selection, page: Page
    ) -> tuple[str, tuple[int, pl.DataFrame]]:
        """Return how many point records match, and a page of them."""
        return await self._run(lambda snapshot: events_of(snapshot, selection, page), version, selection.span)

    def close(self) -> None:
        for threads in (self._lookups, self._short, self._long):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _run(
        self, query: Callable[[Snapshot], T], version: str, span: Span | None = None
    ) -> tuple[str, T]:
        threads = self._long if span and span.end - span.start > LONG_SPAN else self._short
        cancelled = threading.Event()
        try:
            return await asyncio.wrap_future(threads.submit(self._reader.answer, query, version, cancelled))
        finally:
            cancelled.set()
