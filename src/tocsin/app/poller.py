"""One feed's turns: when they come, and how each one ended."""

import logging
import random
from contextlib import suppress
from typing import Any

from tocsin._core.clock import DAY, MINUTE
from tocsin._core.http import Http
from tocsin.app import health
from tocsin.app.routine import Routine
from tocsin.app.workspace import Workspace
from tocsin.errors import FeedError, PartialError, RateLimitError, StaleError, StoreError, TocsinError
from tocsin.signals.source import Feed, Poll, Source
from tocsin.signals.store import coverage
from tocsin.signals.store import log as polls

log = logging.getLogger(__name__)

_QUIET = "The feed answers, and had nothing new."
_ENDINGS: dict[type, polls.Ending] = {PartialError: "partial", StaleError: "stale"}
_USUAL_ADVICE = {
    "partial": "The rest will be tried again.",
    "stale": "The provider has stopped publishing; Tocsin catches up when it goes on.",
    "rate_limited": "Tocsin waits, then goes on by itself.",
    "failing": "Check the network and the feed's address; Tocsin keeps trying.",
}


def next_turn(feed: Feed, now: int) -> int:
    return ((now - feed.offset) // feed.every + 1) * feed.every + feed.offset


def retry_delay(feed: Feed, earlier_failures: int, retry_after: float | None, chance: float) -> int:
    """`chance`, from 0 to 1, spreads the retries of many installations."""
    wait = feed.first_retry * 2**earlier_failures if retry_after is None else max(retry_after, 1)
    return round(float(min(wait, feed.longest_retry)) * (1 + chance / 2))


class Poller(Routine):
    def __init__(self, workspace: Workspace, source: Source, feed: Feed) -> None:
        super().__init__(feed.name)
        self.activity = health.Activity()
        self._workspace, self._source, self._feed = workspace, source, feed
        self._memory: dict[str, Any] = {}
        self._remark = ""
        self._wanted_again: int | None = None
        self._asked = False
        self._failures = 0
        self._told_to_wait = False

    def fetch_now(self) -> None:
        # No button overrides a provider's rate limit, and a stream has no single fetch to make.
        self._asked |= not self._told_to_wait and not self._feed.is_stream
        self.wake()

    def run(self) -> None:
        with Http() as http:
            while not self._stopping.is_set():
                wait = (self.activity.next_fetch or 0) - self._workspace.clock()
                asked, self._asked = self._asked, False
                if (asked or wait <= 0) and self._may_poll(asked):
                    self.activity.next_fetch = self.poll_once(http, asked=asked)
                else:
                    # Never long, since the machine may sleep or its clock jump.
                    self._rest(wait if 0 < wait < MINUTE else MINUTE)

    def poll_once(self, http: Http, *, asked: bool = False) -> int:
        """Polls once, and gives the time of the next poll."""
        due = next_turn(self._feed, self._workspace.clock())
        self.activity.next_fetch = None if self._feed.is_stream else due
        self._told_to_wait, self._remark, self._wanted_again = False, "", None
        try:
            finished = self._poll(http, due, asked)
        except Exception as error:
            return self._failed(error, due)
        finally:
            self.activity.progress = None
        self._failures = 0
        return min(due, self._wanted_again or due) if finished else self._workspace.clock()

    def _poll(self, http: Http, due: int, asked: bool) -> bool:
        """A long poll gives way when the next is due, so that history never holds up the news."""
        workspace, is_stream = self._workspace, self._feed.is_stream
        news, has_spoken = 0, False
        for batch in self._feed.poll(self._turn(http)):
            if self._stopping.is_set():
                return False
            if not batch.is_empty:
                counts = workspace.ingest(batch)
                news = counts.inserted + counts.updated + (0 if is_stream else news)
                if is_stream:
                    self._failures = 0
                if news or is_stream:
                    self._succeeded(news)
            elif is_stream and self._remark and not has_spoken:
                # A stream that is back says so at once, not with its next records.
                has_spoken = True
                self._succeeded(news)
            if not self._may_poll(asked) or (workspace.clock() >= due and self.activity.progress):
                return False
        if not self._stopping.is_set():
            self._succeeded(news)
        return True

    def _turn(self, http: Http) -> Poll:
        workspace, now = self._workspace, self._workspace.clock()
        retention_days = workspace.settings.read().retention_days
        with workspace.database.reading() as db:
            covered = coverage.of_feed(db, self._feed.name)

        def report_progress(done: int, total: int) -> None:
            self.activity.progress = (done, total)

        def remark(sentence: str) -> None:
            self._remark = sentence

        def poll_again_in(seconds: int) -> None:
            self._wanted_again = workspace.clock() + seconds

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

    def _may_poll(self, asked: bool) -> bool:
        settings = self._workspace.settings.read()
        is_wanted = health.is_enabled(self._feed, settings) and (asked or not settings.paused)
        return is_wanted and not self._workspace.lacks(self._source, self._feed)

    def _succeeded(self, news: int) -> None:
        self._note("live" if news else "quiet", self._remark or ("" if news else _QUIET))

    def _failed(self, error: Exception, due: int) -> int:
        if self._stopping.is_set():
            return due
        is_expected = isinstance(error, TocsinError)
        problem = str(error) if is_expected else f"Unexpected {type(error).__name__}; see the server's log"
        log.warning("%s: %s", self._feed.name, problem, exc_info=not is_expected)

        ending = _ENDINGS.get(type(error), "failing")
        retry_after = None
        if isinstance(error, RateLimitError):
            ending, retry_after, self._told_to_wait = "rate_limited", error.retry_after, True
        advice = (isinstance(error, FeedError) and error.cure) or _USUAL_ADVICE[ending]
        with suppress(StoreError):  # the store itself may be what failed
            self._note(ending, f"{problem.rstrip('.')}. {advice}")

        retry = self._workspace.clock() + retry_delay(
            self._feed, self._failures, retry_after, random.random()
        )
        if ending == "stale":
            return due
        self._failures += 1
        return min(retry, due) if ending == "partial" else retry

    def _note(self, ending: polls.Ending, detail: str) -> None:
        with self._workspace.database.writing() as db:
            polls.save_poll(db, self._feed.name, ending, detail, self._workspace.clock())
