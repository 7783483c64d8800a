"""Runs the reading of snapshots off the event loop, within a time limit."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tocsin._core.clock import DAY, Span
from tocsin.signals.snapshots.layout import Manifest
from tocsin.signals.snapshots.reader import Snapshot, SnapshotReader

T = TypeVar("T")

# Each query holds a few days or a page in memory, so these bound the process. Further ones wait their turn.
SHORT_AT_ONCE = 4
LONG_AT_ONCE = 2
LONG = 32 * DAY


class SnapshotQueries:
    def __init__(self, shelf: SnapshotReader, timeout: float) -> None:
        self._shelf, self._timeout = shelf, timeout
        # Apart, so that a probe or a 304 waits for no query, and a day's query for no download of a year.
        self._lookups = ThreadPoolExecutor(SHORT_AT_ONCE, "latest")
        self._short = ThreadPoolExecutor(SHORT_AT_ONCE, "short")
        self._long = ThreadPoolExecutor(LONG_AT_ONCE, "long")

    def time_limit(self) -> asyncio.Timeout:
        return asyncio.timeout(self._timeout)

    async def latest(self) -> Manifest:
        return await asyncio.wrap_future(self._lookups.submit(self._shelf.latest))

    async def ask(self, question: Callable[[Snapshot], T], version: str, span: Span | None) -> tuple[str, T]:
        """Once this is cancelled, its thread reads no further file."""
        threads = self._long if span and span.end - span.start > LONG else self._short
        abandoned = threading.Event()
        try:
            return await asyncio.wrap_future(threads.submit(self._shelf.answer, question, version, abandoned))
        finally:
            abandoned.set()

    def close(self) -> None:
        for threads in (self._lookups, self._short, self._long):
            threads.shutdown(wait=False, cancel_futures=True)
