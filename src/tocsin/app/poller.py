"""Polling a world feed: when to ask, storing what comes, and recording how each poll ended."""

import logging
import threading
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from tocsin._core.clock import DAY, MINUTE
from tocsin._core.health import Outcome
from tocsin._core.http import Http
from tocsin._core.retry import Backoff
from tocsin.app import health
from tocsin.app.workspace import FeedActivity, Workspace
from tocsin.errors import FeedError, PartialError, RateLimitError, StaleError, StoreError, TocsinError
from tocsin.signals.source import Feed, Poll, Source
from tocsin.signals.store import coverage
from tocsin.signals.store.log import save_poll

log = logging.getLogger(__name__)

_QUIET = "The feed answers, and had nothing new."
_OUTCOMES: dict[type, Outcome] = {PartialError: "partial", StaleError: "stale"}
_USUAL_ADVICE = {
    "partial": "The rest will be tried again.",
    "stale": "The provider has stopped publishing; Tocsin catches up when it goes on.",
    "rate_limited": "Tocsin waits, then goes on by itself.",
    "failing": "Check the network and the feed's address; Tocsin keeps trying.",
}


class Poller:
    """The scheduler's job for one feed."""

    def __init__(
        self, workspace: Workspace, source: Source, feed: Feed, stopping: threading.Event | None = None
    ) -> None:
        self.name = feed.name
        self.activity = FeedActivity()
        self._workspace, self._source, self._feed = workspace, source, feed
        self._stopping = stopping or threading.Event()
        self._memory: dict[str, Any] = {}
        self._remark = ""
        self._early_poll: int | None = None
        self._is_requested = False
        self._is_rate_limited = False
        self._failures = 0

    def request_poll(self) -> None:
        """Ask for a poll out of turn. That cannot override a rate limit, and a stream has none to make."""
        self._is_requested |= not self._is_rate_limited and not self._feed.is_stream

    def run(self) -> Generator[float, None, None]:
        """Poll whenever the feed is due, and yield the seconds to wait in between."""
        with Http() as http:
            while True:
                wait = (self.activity.next_fetch or 0) - self._workspace.clock()
                requested, self._is_requested = self._is_requested, False
                if (requested or wait <= 0) and self._may_poll(requested):
                    self.activity.next_fetch = self.poll_once(http, requested=requested)
                    yield 0
                else:
                    # Never long, since the machine may sleep or its clock jump.
                    yield wait if 0 < wait < MINUTE else MINUTE

    def poll_once(self, http: Http, *, requested: bool = False) -> int:
        """Poll the feed, and return the time of the next poll."""
        feed = self._feed
        due = ((self._workspace.clock() - feed.offset) // feed.every + 1) * feed.every + feed.offset
        self.activity.next_fetch = None if feed.is_stream else due
        self._is_rate_limited, self._remark, self._early_poll = False, "", None
        try:
            is_finished = self._store_batches(http, due, requested)
        except Exception as error:
            return self._record_failure(error, due)
        finally:
            self.activity.progress = None
        self._failures = 0
        return min(due, self._early_poll or due) if is_finished else self._workspace.clock()

    def _store_batches(self, http: Http, due: int, requested: bool) -> bool:
        """Store what the feed yields, and return whether it reached its end.

        A long poll gives way when the next is due, so that history never holds up the news.
        """
        workspace, is_stream = self._workspace, self._feed.is_stream
        new_records, is_remark_saved = 0, False
        for batch in self._feed.poll(self._context(http)):
            if self._stopping.is_set():
                return False
            if not batch.is_empty:
                counts = workspace.ingest(batch)
                new_records = counts.inserted + counts.updated + (0 if is_stream else new_records)
                if is_stream:
                    self._failures = 0
                if new_records or is_stream:
                    self._record_success(new_records)
            elif is_stream and self._remark and not is_remark_saved:
                # A stream that has reconnected says so at once, not with its next records.
                is_remark_saved = True
                self._record_success(new_records)
            if not self._may_poll(requested) or (workspace.clock() >= due and self.activity.progress):
                return False
        if not self._stopping.is_set():
            self._record_success(new_records)
        return True

    def _context(self, http: Http) -> Poll:
        workspace, now = self._workspace, self._workspace.clock()
        retention_days = workspace.settings.read().retention_days
        with workspace.database.reading() as db:
            covered = coverage.of_feed(db, self.name)

        def report_progress(done: int, total: int) -> None:
            self.activity.progress = (done, total)

        def remark(sentence: str) -> None:
            self._remark = sentence

        def poll_again_in(seconds: int) -> None:
            self._early_poll = workspace.clock() + seconds

        return Poll(
            http=http,
            options=workspace.options[self._source.name],
            now=now,
            keep_since=now - retention_days * DAY if retention_days else None,
            coverage=covered,
            directory=workspace.directory,
            memory=self._memory,
            report_progress=report_progress,
            remark=remark,
            poll_again_in=poll_again_in,
            rest=lambda seconds: not self._stopping.wait(seconds),
        )

    def _may_poll(self, requested: bool) -> bool:
        settings = self._workspace.settings.read()
        is_wanted = health.is_enabled(self._feed, settings) and (requested or not settings.paused)
        return is_wanted and not self._workspace.missing_setup(self._source, self._feed)

    def _record_success(self, new_records: int) -> None:
        self._record("live" if new_records else "quiet", self._remark or ("" if new_records else _QUIET))

    def _record_failure(self, error: Exception, due: int) -> int:
        """Log and store the error, and return the time to try again."""
        if self._stopping.is_set():
            return due
        is_expected = isinstance(error, TocsinError)
        problem = str(error) if is_expected else f"Unexpected {type(error).__name__}; see the server's log"
        log.warning("%s: %s", self.name, problem, exc_info=not is_expected)

        outcome = _OUTCOMES.get(type(error), "failing")
        if isinstance(error, RateLimitError):
            outcome, self._is_rate_limited = "rate_limited", True
        advice = (isinstance(error, FeedError) and error.cure) or _USUAL_ADVICE[outcome]
        with suppress(StoreError):  # the store itself may be what failed
            self._record(outcome, f"{problem.rstrip('.')}. {advice}")
        if outcome == "stale":
            return due

        self._failures += 1
        backoff = Backoff(self._feed.first_retry, self._feed.longest_retry, jitter=0.5)
        retry = self._workspace.clock() + round(backoff.delay(self._failures, error))
        return min(retry, due) if outcome == "partial" else retry

    def _record(self, outcome: Outcome, detail: str) -> None:
        with self._workspace.database.writing() as db:
            save_poll(db, self.name, outcome, detail, self._workspace.clock())
