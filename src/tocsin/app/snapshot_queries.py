"""The queries of the snapshot API, which run in threads so that they never block the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tocsin._core.clock import DAY, Span
from tocsin._core.storage import open_storage
from tocsin.signals.snapshots.layout import Manifest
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
    """The threads that run the queries on one root."""

    def __init__(self, reader: SnapshotReader) -> None:
        self._reader = reader
        # Separate pools, so that a health probe waits for no query, and a day's query for no year's.
        self._lookups = ThreadPoolExecutor(SHORT_AT_ONCE, "latest")
        self._short = ThreadPoolExecutor(SHORT_AT_ONCE, "short")
        self._long = ThreadPoolExecutor(LONG_AT_ONCE, "long")

    async def latest(self) -> Manifest:
        return await asyncio.wrap_future(self._lookups.submit(self._reader.latest))

    async def run(self, query: Callable[[Snapshot], T], version: str, span: Span | None) -> tuple[str, T]:
        """Run a query as `SnapshotReader.answer` does. Once cancelled, it reads no further file."""
        threads = self._long if span and span.end - span.start > LONG_SPAN else self._short
        cancelled = threading.Event()
        try:
            return await asyncio.wrap_future(threads.submit(self._reader.answer, query, version, cancelled))
        finally:
            cancelled.set()

    def close(self) -> None:
        for threads in (self._lookups, self._short, self._long):
            threads.shutdown(wait=False, cancel_futures=True)
