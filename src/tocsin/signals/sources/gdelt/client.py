"""Getting one slot's Events file from GDELT's server. The poller and a backfill both come through here."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import TYPE_CHECKING

import polars as pl
import tenacity

from tocsin import documents
from tocsin._core.clock import DAY, HOUR, MINUTE, to_datetime
from tocsin.documents import Document
from tocsin.errors import FeedError, InputError, MissingError, PartialError, RateLimitError, StaleError
from tocsin.signals.batch import Batch, Covered, Outcome
from tocsin.signals.source import Poll
from tocsin.signals.sources.gdelt import files
from tocsin.signals.sources.gdelt.events import NAME
from tocsin.signals.sources.gdelt.files import drop_skipped_rows
from tocsin.signals.sources.gdelt.streams import FIRST_SLOT, SLOT, STAMP, Stream

if TYPE_CHECKING:
    from tocsin._core.http import Http


DOWNLOADS_AT_ONCE = 4
# A file can be listed an hour before it is served, so a 404 this soon after its slot proves no gap.
MAY_BE_LATE_BY = 2 * HOUR

_MAX_LISTING = 2**16


@dataclass(frozen=True)
class SlotFile:
    stream: Stream
    slot: int
    size: int | None = None
    md5: str | None = None


@dataclass(frozen=True)
class Download:
    wanted: SlotFile
    outcome: Outcome
    members: Sequence[Document] = ()
    sifted_out: int = 0
    error: FeedError | None = None


@dataclass(frozen=True)
class FileServer:
    http: "Http"
    url: str

    def listing(self, stream: Stream) -> str:
        return documents.decode(self.http.get(self._url(stream.listing), limit=_MAX_LISTING))

    def download(self, wanted: SlotFile) -> Download:
        name = wanted.stream.file_name(wanted.slot)
        try:
            members = _verified(Document(name, self.http.get(self._url(name))), wanted)
        except FeedError as error:
            if isinstance(error, MissingError):
                return Download(wanted, Outcome.MISSING)
            return Download(wanted, Outcome.FAILED, error=error)
        except InputError as error:
            return Download(
                wanted, Outcome.FAILED, error=FeedError(f"{name}: {str(error).partition(';')[0]}")
            )
        sifted = [
            drop_skipped_rows(member) if files.raw_layout(member) else (member, 0) for member in members
        ]
        return Download(wanted, Outcome.FETCHED, [kept for kept, _ in sifted], sum(out for _, out in sifted))

    def _url(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{name}"


def normalise(downloads: Sequence[Download], *, polled: bool) -> Batch:
    """The records in the order of the downloads. Neighbours are parsed as one, which costs far less."""
    members = (member for download in downloads for member in download.members)
    alike = groupby(members, lambda member: files.raw_layout(member) or object())
    batch = Batch.join(files.read(documents.concatenate(group)) or Batch() for _, group in alike)
    return replace(
        batch,
        skipped=batch.skipped + sum(download.sifted_out for download in downloads),
        coverage=tuple(_covered(download.wanted, download.outcome, polled) for download in downloads),
    )


def _covered(wanted: SlotFile, outcome: Outcome, polled: bool) -> Covered:
    return Covered(NAME, wanted.stream.feed, wanted.slot, wanted.slot + SLOT, outcome, polled)


def _verified(archive: Document, wanted: SlotFile) -> list[Document]:
    """Only the newest file has a listed size and digest; every zip's own checksum is checked."""
    if wanted.md5:
        digest = hashlib.md5(archive.data, usedforsecurity=False).hexdigest()
        if (len(archive.data), digest) != (wanted.size, wanted.md5):
            raise InputError("its size or MD5 is not the listed one")
    members = [member for member in documents.unpack(archive) if member.data.strip()]
    if not all(files.raw_layout(member) or files.read(member) for member in members):
        raise InputError("it holds no Events rows")
    return members


# JOINED: Fetches the newest Events file, then every slot that the coverage table does not hold.


SLOTS_PER_BATCH = 24
# A 404 does not prove a gap for ever.
MISSING_RETRIED_AFTER = DAY
LATE_FILE_RETRIED_AFTER = 3 * MINUTE
STALE_AFTER = 2 * HOUR


def poll(stream: Stream, turn: Poll) -> Iterator[Batch]:
    server = FileServer(turn.http, turn.options.events_url)
    newest = _newest(server, stream, turn.now)
    slots = range(newest.slot, _oldest_slot(newest.slot, turn) - 1, -SLOT)
    due = _due(slots, turn.coverage, turn.now)
    # The newest file goes alone, so that it is on the map at once.
    rounds = [[newest]] if newest.slot in due else []
    older = [SlotFile(stream, slot) for slot in due if slot != newest.slot]
    rounds += [older[at : at + SLOTS_PER_BATCH] for at in range(0, len(older), SLOTS_PER_BATCH)]

    done, errors = len(slots) - len(due), []
    served = set(turn.coverage.filter(pl.col("outcome") == Outcome.FETCHED)["start_epoch_s"])
    pool = ThreadPoolExecutor(DOWNLOADS_AT_ONCE)
    try:
        for wanted in rounds:
            turn.report_progress(done, len(slots))
            downloads = _download_round(pool, server, wanted)
            served |= {each.wanted.slot for each in downloads if each.outcome == Outcome.FETCHED}
            yield normalise(downloads, polled=True)
            done += len(downloads)
            failures = [download.error for download in downloads if download.error]
            for error in failures:
                if isinstance(error, RateLimitError):
                    raise error
            errors += failures
            if len(downloads) < len(wanted):
                raise failures[0]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if errors:
        raise PartialError(f"{len(errors)} of {len(due)} files did not load: {errors[0]}")
    # The list may go on naming files that never come.
    if (latest := max(served.intersection(slots), default=slots[-1])) < turn.now - STALE_AFTER:
        raise StaleError(f"GDELT has served no file after that of {to_datetime(latest):%Y-%m-%d %H:%M} UTC")
    if newest.slot not in served:
        turn.remark("GDELT lists a file that it does not serve yet, which can take an hour.")
        turn.poll_again_in(LATE_FILE_RETRIED_AFTER)


def _download_round(pool: ThreadPoolExecutor, server: FileServer, wanted: list[SlotFile]) -> list[Download]:
    """Stops early when the server refuses, so that it is not asked for thousands of files in vain."""
    downloads: list[Download] = []
    for at in range(0, len(wanted), DOWNLOADS_AT_ONCE):
        group = list(pool.map(server.download, wanted[at : at + DOWNLOADS_AT_ONCE]))
        downloads += group
        if all(each.error for each in group) or any(isinstance(each.error, RateLimitError) for each in group):
            break
    return downloads


def _newest(server: FileServer, stream: Stream, now: int) -> SlotFile:
    """Only the slot is taken from the listed URL: the file comes from the configured host."""
    line = rf"^\s*(\d+)\s+([0-9a-fA-F]{{32}})\s+\S*/(\d{{14}}){re.escape(stream.suffix)}\s*$"
    for size, md5, stamp in re.findall(line, server.listing(stream), re.MULTILINE):
        try:
            slot = int(datetime.strptime(stamp, STAMP).replace(tzinfo=UTC).timestamp())
        except ValueError:
            continue
        if slot <= now + DAY:
            return SlotFile(stream, slot, int(size), md5.lower())
    raise FeedError(f"{stream.listing} names no current Events file")


def _oldest_slot(newest: int, turn: Poll) -> int:
    """Back through the history wanted, and through any longer stop since the first poll."""
    start = newest - turn.options.history_days * DAY
    first_polled = turn.coverage.filter("polled").select(pl.min("start_epoch_s")).item()
    start = max(min(start, first_polled or start), turn.keep_since or FIRST_SLOT, FIRST_SLOT)
    return min(start, newest)


def _due(slots: range, coverage: pl.DataFrame, now: int) -> list[int]:
    """Newest first, and slots that failed before come last, so that they never block the rest."""
    outcome, start = pl.col("outcome"), pl.col("start_epoch_s")
    coverage = coverage.filter(start > slots.stop)  # a backfill may have added years
    known_gap = (
        (outcome == Outcome.MISSING)
        & (start < slots.start - MAY_BE_LATE_BY)
        & (pl.col("checked_at_epoch_s") > now - MISSING_RETRIED_AFTER)
    )
    settled = set(coverage.filter((outcome == Outcome.FETCHED) | known_gap)["start_epoch_s"])
    tried = dict(coverage.select("start_epoch_s", "checked_at_epoch_s").iter_rows())
    return sorted((slot for slot in slots if slot not in settled), key=lambda slot: tried.get(slot, 0))


# JOINED: Fetches a run of past slots with patience. This is a backfill's unit of work, on a thread or a cluster.


ATTEMPTS = 3
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 5 * MINUTE
OUTAGE_BORNE = 2 * MINUTE

# Waits that many seconds. False if the work should end instead.
Rest = Callable[[float], bool]


@dataclass(frozen=True)
class Fetched:
    batch: Batch
    errors: tuple[str, ...] = ()  # one for each file that failed
    outage: str | None = None  # why the server is taken to be down


class _Stopped(Exception):
    pass


def fetch_history(server: FileServer, run: Sequence[SlotFile], rest: Rest) -> Fetched:
    """The coverage is of the slots that were tried: all of them, unless told to end or the server is down."""

    def sleep(seconds: float) -> None:
        if not rest(seconds):
            raise _Stopped

    downloads, outage = list[Download](), None
    try:
        for wanted in run:
            sleep(0)
            downloads.append(_download(server, wanted, sleep))
            # One bad file is passed over. If it failed because the server did, it gets another chance.
            if downloads[-1].error and _await_server(server, wanted.stream, sleep):
                downloads[-1] = _download(server, wanted, sleep)
    except _Stopped:
        pass
    except FeedError as error:
        outage = str(error)
    errors = tuple(str(download.error) for download in downloads if download.error)
    return Fetched(normalise(downloads, polled=False), errors, outage)


def has_listing(server: FileServer, stream: Stream) -> bool:
    """A mirror may have none. Raises if the server does not answer properly."""
    try:
        server.listing(stream)
    except MissingError:
        return False
    return True


def _download(server: FileServer, wanted: SlotFile, sleep: Callable[[float], None]) -> Download:
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda download: download.error is not None),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=_pause,
        sleep=sleep,
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    return retrying(server.download, wanted)


def _await_server(server: FileServer, stream: Stream, sleep: Callable[[float], None]) -> bool:
    """Whether there was an outage to wait out."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(FeedError),
        stop=tenacity.stop_after_delay(OUTAGE_BORNE),
        wait=_pause,
        sleep=sleep,
        reraise=True,
    )
    retrying(has_listing, server, stream)
    return bool(retrying.statistics["attempt_number"] > 1)


def _pause(state: tenacity.RetryCallState) -> float:
    assert state.outcome
    error = state.outcome.exception() or state.outcome.result().error
    asked = error.retry_after if isinstance(error, RateLimitError) else None
    return float(min(asked or FIRST_PAUSE * 2 ** (state.attempt_number - 1), LONGEST_PAUSE))
