"""One backfill, from the plan to the summary."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import polars as pl

from tocsin import config
from tocsin._core import clock
from tocsin._core.clock import DAY, Span, to_datetime
from tocsin._core.http import Http
from tocsin.app import access, health
from tocsin.app.rpc import operation
from tocsin.app.settings import Settings, SettingsFile
from tocsin.app.workspace import Workspace, source_options
from tocsin.errors import ConfigError, FeedError, InputError
from tocsin.signals.batch import Batch, Outcome
from tocsin.signals.loading import RECORDS_PER_BATCH
from tocsin.signals.sources import gdelt
from tocsin.signals.sources.gdelt import client
from tocsin.signals.sources.gdelt.client import (
    DOWNLOADS_AT_ONCE,
    MAX_DELAY,
    Fetched,
    FileServer,
    SlotFile,
)
from tocsin.signals.sources.gdelt.streams import ENGLISH, FIRST_SLOT, SLOT, TRANSLATED, Stream
from tocsin.signals.store import coverage, totals
from tocsin.signals.store.ingest import Counts

# JOINED: Which files a backfill still needs, and what its user should know before it starts.


_STREAMS = {stream.feed: stream for stream in (ENGLISH, TRANSLATED)}


@dataclass(frozen=True)
class Plan:
    streams: Sequence[Stream]
    files: pl.DataFrame  # `slot` and `feed` of each one to fetch, oldest first
    settled: int  # how many others are stored, or known to be missing

    def runs(self, length: int) -> Iterator[list[SlotFile]]:
        for rows in self.files.iter_slices(length):
            yield [SlotFile(_STREAMS[feed], slot) for slot, feed in rows.iter_rows()]


@operation
def newest_record(workspace: Workspace, request: None) -> pl.DataFrame:
    with workspace.database.reading() as db:
        return pl.DataFrame({"time": [totals.newest_time(db, workspace.clock())]}, {"time": pl.Int64})


@operation
def covered(workspace: Workspace, request: None) -> pl.DataFrame:
    with workspace.database.reading() as db:
        return pl.concat(coverage.of_feed(db, feed) for feed in _STREAMS)


def streams_of(settings: Settings) -> list[Stream]:
    """Those that are switched on. To ask for history with both off is to ask for the usual one."""
    feeds = [feed for feed in gdelt.SOURCE.feeds if feed.name in _STREAMS]
    return [_STREAMS[feed.name] for feed in feeds if health.is_enabled(feed, settings)] or [ENGLISH]


def narrow(asked: Span, retention_days: int, newest: int | None, now: int) -> tuple[Span, list[str]]:
    """The whole slots that exist and would be kept, and a sentence on each reason to leave others out."""
    if asked.start > now:
        raise InputError("the start is in the future; give an earlier --start")
    start, end = Span(asked.start, min(asked.end, now + 1)).widened(SLOT)
    notes = []
    if start < FIRST_SLOT:
        fact = f"GDELT 2.0 begins at {_shown(FIRST_SLOT)}"
        cure = "for earlier days, download GDELT's 1.0 files and load them with `tocsin ingest`"
        if end <= FIRST_SLOT:
            raise InputError(f"{fact}; {cure}")
        notes.append(f"{fact}, and so does this backfill; {cure}.")
        start = FIRST_SLOT
    if retention_days and start < now - retention_days * DAY:
        rule = f"Retention keeps {retention_days:,} days"
        cure = "raise it or set it to 0, on the settings page or as retention_days in tocsin.toml"
        cutoff = -((retention_days * DAY - max(newest or 0, end - SLOT)) // SLOT) * SLOT
        if end <= cutoff:
            raise InputError(f"{rule.lower()}, so all of this history would be deleted at once; {cure}")
        if start < cutoff:
            notes.append(f"{rule}, so nothing before {_shown(cutoff)} is fetched; {cure}.")
        else:
            notes.append(f"{rule}, so this history will be deleted as newer records arrive; {cure}.")
        start = max(start, cutoff)
    return Span(start, end), notes


def plan(span: Span, streams: Sequence[Stream], known: pl.DataFrame, *, retry_missing: bool) -> Plan:
    """`known` has rows of the coverage table."""
    outcome, slot = pl.col("outcome"), pl.col("start_epoch_s")
    is_gap = (outcome == Outcome.MISSING) & (pl.col("checked_at_epoch_s") >= slot + MAX_DELAY)
    settled = known.filter((outcome == Outcome.FETCHED) | (is_gap & (not retry_missing)))
    feeds = pl.DataFrame({"feed": [stream.feed for stream in streams]})
    files = pl.select(slot=pl.int_range(*span, SLOT)).join(feeds, how="cross")
    due = files.join(settled.select("feed", slot=slot), on=("slot", "feed"), how="anti")
    return Plan(streams, due.sort("slot", "feed"), files.height - due.height)


def _shown(time: int) -> str:
    return f"{to_datetime(time):%Y-%m-%d %H:%M} UTC"


# JOINED: Who does the fetching: threads here, or a cluster's workers.


RUNS_AHEAD_PER_HAND = 2


class Fetcher(Protocol):
    @property
    def hands(self) -> int:
        """How many runs it can work on at once."""

    def start(self, run: list[SlotFile]) -> Callable[[], Fetched]:
        """Gives what waits for the result. Once the backfill is stopping, that may be short or empty."""


def in_order(crew: Fetcher, runs: Iterable[list[SlotFile]]) -> Iterator[tuple[list[SlotFile], Fetched]]:
    """Of two rows with one id the first is stored, so the order of finishing must not show.

    A run starts only as an earlier one is taken: a slow store holds the crew back, and memory stays flat.
    """
    started: deque[tuple[list[SlotFile], Callable[[], Fetched]]] = deque()
    for run in runs:
        started.append((run, crew.start(run)))
        while len(started) >= RUNS_AHEAD_PER_HAND * crew.hands:
            first, wait = started.popleft()
            yield first, wait()
    for run, wait in started:
        yield run, wait()


class Threads:
    hands = DOWNLOADS_AT_ONCE

    def __init__(self, pool: ThreadPoolExecutor, server: FileServer, stopping: threading.Event) -> None:
        self._pool, self._server, self._stopping = pool, server, stopping

    def start(self, run: list[SlotFile]) -> Callable[[], Fetched]:
        return self._pool.submit(client.fetch_history, self._server, run, self._rest).result

    def _rest(self, seconds: float) -> bool:
        return not self._stopping.wait(seconds)


@contextmanager
def threads(server: FileServer, stopping: threading.Event) -> Iterator[Fetcher]:
    pool = ThreadPoolExecutor(Threads.hands)
    try:
        yield Threads(pool, server, stopping)
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


FILES_PER_RUN = 24
SECONDS_BETWEEN_STORES = 10
# Past these, it is the server or its address that is at fault, and not the files.
MOST_FAILURES_IN_A_ROW = 96
MOST_GAPS_UNVOUCHED = 30 * 96

_CHECK_ADDRESS = "check the network, and events_url under [sources.gdelt] in tocsin.toml"


@dataclass(frozen=True)
class Job:
    span: Span
    retry_missing: bool = False
    scheduler: str | None = None
    storage: str | None = None  # shared with the scheduler's workers


@dataclass
class Summary:
    files_known: int  # settled by an earlier run, or by the poller
    files_left: int  # not tried
    files_fetched: int = 0
    files_missing: int = 0
    files_failed: int = 0
    counts: Counts = field(default_factory=Counts)
    fault: str | None = None  # why some files are not in, with the cure

    def add(self, batch: Batch, counts: Counts) -> None:
        outcomes = [span.outcome for span in batch.coverage]
        self.files_left -= len(outcomes)
        self.files_fetched += outcomes.count(Outcome.FETCHED)
        self.files_missing += outcomes.count(Outcome.MISSING)
        self.files_failed += outcomes.count(Outcome.FAILED)
        self.counts += counts


def backfill(
    directory: Path,
    job: Job,
    stopping: threading.Event,
    on_note: Callable[[str], None] = lambda note: None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Setting `stopping` ends it early, with what has arrived in order stored."""
    with access.job_lock(directory, "backfill") as name, Http() as http:
        plan = _make_plan(directory, job, on_note)
        summary = Summary(plan.settled, plan.files.height)
        if plan.files.height:
            server = FileServer(http, source_options(directory)[gdelt.SOURCE.name].events_url)
            with _crew(job, server, directory, name, stopping) as hands:
                try:
                    is_vouched = client.has_listing(server, plan.streams[0])
                except FeedError as error:
                    raise FeedError(f"{error}; {_CHECK_ADDRESS}") from None
                loader = _Loader(directory, summary, is_vouched, on_progress)
                loader.load(in_order(hands, plan.runs(FILES_PER_RUN)))
        return summary


def _make_plan(directory: Path, job: Job, on_note: Callable[[str], None]) -> Plan:
    with access.connect(directory) as backend:
        given = config.load(directory)
        if given.offline:
            raise ConfigError(f"{directory / config.CONFIG_FILE} sets offline; remove that to fetch history")
        settings = SettingsFile(directory, given).read()
        newest, known = backend.run(newest_record, None).item(), backend.run(covered, None)
    span, notes = narrow(job.span, settings.retention_days, newest, clock.now())
    for note in notes:
        on_note(note)
    return plan(span, streams_of(settings), known, retry_missing=job.retry_missing)


def _crew(
    job: Job, server: FileServer, directory: Path, name: str, stopping: threading.Event
) -> AbstractContextManager[Fetcher]:
    if job.scheduler is None:
        return threads(server, stopping)
    if not find_spec("distributed"):
        raise ConfigError("--scheduler needs Dask; run `pip install '.[cluster]'` in a clone of Tocsin")
    from tocsin.app import backfill_cluster

    return backfill_cluster.workers(
        job.scheduler, job.storage or str(directory / "cache"), name, server.url, stopping
    )


class _Loader:
    """Gathers hauls into transactions. Between those the store is free, for `serve` or any command."""

    def __init__(
        self, directory: Path, summary: Summary, is_vouched: bool, on_progress: Callable[[int, int], None]
    ) -> None:
        self._directory, self._summary, self._on_progress = directory, summary, on_progress
        # A wrong address answers 404 to everything. None is believed until the server shows a file.
        self._is_vouched = is_vouched
        self._waiting: list[Batch] = []
        self._stored_at = time.monotonic()
        self._failures_in_a_row = 0

    def load(self, hauls: Iterable[tuple[list[SlotFile], Fetched]]) -> None:
        summary, done, total = self._summary, 0, self._summary.files_left
        first_error = stop = None
        self._on_progress(done, total)
        try:
            for run, haul in hauls:
                self._take(haul.batch)
                self._on_progress(done := done + len(haul.batch.coverage), total)
                first_error = first_error or next(iter(haul.errors), None)
                if stop := self._reason_to_stop(haul, done, total):
                    break
                if len(haul.batch.coverage) < len(run):
                    break
        finally:
            self._store()
        if stop:
            summary.fault = f"{stop}; {_CHECK_ADDRESS}, then run the same command to go on"
        elif first_error:
            summary.fault = (
                f"{summary.files_failed:,} of {total:,} files did not load ({first_error}); "
                "run the same command to try those again"
            )

    def _take(self, batch: Batch) -> None:
        for span in batch.coverage:
            self._is_vouched |= span.outcome == Outcome.FETCHED
            self._failures_in_a_row = self._failures_in_a_row + 1 if span.outcome == Outcome.FAILED else 0
        self._waiting.append(batch)
        rows = sum(each.records.height + each.failures.height for each in self._waiting)
        if rows >= RECORDS_PER_BATCH or time.monotonic() - self._stored_at >= SECONDS_BETWEEN_STORES:
            self._store()

    def _reason_to_stop(self, haul: Fetched, done: int, total: int) -> str | None:
        if haul.outage:
            return haul.outage
        if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            return f"{self._failures_in_a_row} files in a row did not load ({haul.errors[-1]})"
        if not self._is_vouched and done >= min(total, MOST_GAPS_UNVOUCHED):
            return f"the server gave none of {done:,} files, and has no lastupdate.txt"
        return None

    def _store(self) -> None:
        if not self._is_vouched or not self._waiting:
            return
        batch, self._waiting = Batch.join(self._waiting), []
        with access.connect(self._directory) as backend:
            self._summary.add(batch, backend.ingest(batch))
        self._stored_at = time.monotonic()
