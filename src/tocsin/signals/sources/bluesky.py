"""Bluesky: every public post is counted from its Jetstream service, live or from saved frames.

Each poll is one connection, to the next host, and the open counts carry over. No error that is raised here
quotes a frame or repeats what a host said.
"""

import codecs
import io
import logging
import re
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from http import HTTPStatus
from itertools import groupby
from statistics import median_low
from typing import Annotated
from urllib.parse import urlencode, urlsplit

import msgspec
import polars as pl

from tocsin._core.clock import HOUR, MINUTE
from tocsin._core.retry import parse_retry_after
from tocsin.config import Url
from tocsin.documents import Document
from tocsin.errors import FeedError, InputError, RateLimitError
from tocsin.signals import record
from tocsin.signals.batch import FAILURE_SCHEMA, Batch, Covered
from tocsin.signals.chatter import rollup
from tocsin.signals.chatter.rollup import Accumulator, ChatterOptions, Rollup
from tocsin.signals.source import Feed, Poll, Source

POSTS = "app.bsky.feed.post"
MICROSECONDS = 10**6
# Jetstream reads a smaller cursor as a sequence number.
EARLIEST = 10**9

NAME = "bluesky"
HANDLE = "TOCSIN_BLUESKY_HANDLE"
PASSWORD = "TOCSIN_BLUESKY_APP_PASSWORD"

SocketUrl = Annotated[str, msgspec.Meta(pattern=r"^wss?://[^/\s]+/[^?#\s]*$")]

SECONDS_PER_CHUNK = 1.0
FRAMES_PER_CHUNK = 5000
LONGEST_SILENCE = 60
MAX_FRAME = 2**17

# Seconds that a window waits for frames out of order.
GRACE = 15
# Hosts see a post at slightly different times.
REWIND = 10
# A replay that begins this long after all that is known did not go back as far as it was asked to.
MAX_REPLAY_GAP = 60

# So many frames of which none can be read mean a changed protocol or a wrong clock.
MAX_MALFORMED_AT_FIRST = 1000

_HEAD_BYTES = 2**16
# Even a broken file is claimed, so that no other reader quotes it in an error.
_SIGNATURE = re.compile(rb'"(?:did"\s*:\s*"did:|collection"\s*:\s*"app\.bsky\.|network\.bsky\.jetstream\.)')

# The library logs frames when debugging, so it gets a logger that is attached to nothing.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)

_EMPTY = Batch()


class BlueskyOptions(ChatterOptions, frozen=True):
    """The table `[sources.bluesky]` of tocsin.toml. The login is read only from the environment."""

    urls: Annotated[tuple[SocketUrl, ...], msgspec.Meta(min_length=1)] = (
        "wss://jetstream1.us-east.bsky.network/subscribe",
        "wss://jetstream2.us-west.bsky.network/subscribe",
        "wss://jetstream2.us-east.bsky.network/subscribe",
        "wss://jetstream1.us-west.bsky.network/subscribe",
        "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
        "wss://jetstream.us-west.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
    )
    # Jetstream keeps 36 hours.
    catch_up_hours: Annotated[int, msgspec.Meta(ge=1, le=35)] = 6
    # The media search asks the first without a login, and the second with one.
    search_url: Url = "https://api.bsky.app"
    account_url: Url = "https://bsky.social"


class _Record(msgspec.Struct, gc=False):
    text: str = ""


class _Commit(msgspec.Struct, gc=False):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: _Record | None = None


class _Payload(_Commit, gc=False):
    did: str = ""
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    name: str = ""  # of a notice


class _Frame(msgspec.Struct, gc=False):
    # The original protocol
    did: str = ""
    time_us: int = 0
    commit: _Commit | None = None
    # The protocol of 2026
    payload: _Payload | None = None
    error: str = ""


# Not strict, since tools that rewrite a saved file turn large integers into text or floats.
_decode = msgspec.json.Decoder(_Frame, strict=False).decode


class FrameCounter:
    """A counter of posts that counts each once, however often and in whatever order it arrives."""

    def __init__(self, accumulator: Accumulator) -> None:
        self.accumulator = accumulator
        self.malformed = 0
        # When each counted post was seen, by a hash that means nothing outside this process.
        self._counted: dict[int, int] = {}

    def count(self, frames: Iterable[bytes], latest: int) -> list[int]:
        """Count the posts in these frames, and return the times of the frames that have one.

        A frame dated after `latest` is malformed.
        """
        times, accumulator, counted = [], self.accumulator, self._counted
        for data in frames:
            try:
                frame = _decode(data)
            except (msgspec.DecodeError, ValueError, RecursionError):
                self.malformed += 1
                continue
            commit: _Commit | None
            if payload := frame.payload:
                author, commit = payload.did, payload
                time = int(payload.time.timestamp()) if payload.time else 0
            else:
                author, commit, time = frame.did, frame.commit, frame.time_us // MICROSECONDS
            if not EARLIEST <= time <= latest:
                self.malformed += not (frame.error or (payload and payload.name))
                continue
            times.append(time)
            if commit and commit.record and commit.operation == "create" and commit.collection == POSTS:
                post, text = hash((author, commit.rkey or time)), commit.record.text
                if post not in counted and text and accumulator.add(text, time):
                    counted[post] = time
        return times

    def drain(self, now: int) -> list[Rollup]:
        """Close the windows before that of `now`, and return their counts."""
        was_open_from = self.accumulator.open_from
        rollups = self.accumulator.drain(now)
        if self.accumulator.open_from > was_open_from:
            # Another host may date the same post a little later, so the last closed window is remembered.
            oldest = self.accumulator.open_from - self.accumulator.window
            self._counted = {post: time for post, time in self._counted.items() if time >= oldest}
        return rollups


class Windows:
    """The windows of the live stream: when each is complete, and where to resume after a drop.

    It uses neither the network nor a clock.
    """

    def __init__(self, options: BlueskyOptions, start: int | None) -> None:
        """Begin counting at `start` or, without one, at the first whole window."""
        self.counter = FrameCounter(Accumulator(options, start or 0))
        self._accumulator = self.counter.accumulator
        self._newest = start or 0
        self._last_heard = 0
        self._heard = set[int]()  # the open windows that any frame fell in
        self._is_joining = True

    def resume_from(self) -> int | None:
        """Prepare for a new connection, and return the time from which it should replay.

        The counts are kept, since a replayed post is recognised.
        """
        self._is_joining, self._last_heard = True, 0
        return self._accumulator.open_from - REWIND if self._newest else None

    def take(self, frames: Sequence[bytes], now: int) -> Batch:
        """Count these frames and return the windows that they close. No frames means a silent stream."""
        accumulator = self._accumulator
        times = self.counter.count(frames, latest=now + HOUR)
        if not times:
            return self._close(self._last_heard)
        if self._is_joining and min(times) > self._newest + MAX_REPLAY_GAP:
            # The replay left a gap, so the open windows are incomplete and are dropped.
            self.counter.drain(accumulator.next_window(min(times) + 1))
        self._is_joining = False
        self._heard.update(map(accumulator.window_of, set(times)))
        self._newest, self._last_heard = max(self._newest, *times), times[-1]
        # Old servers mix live frames into a replay, so the newest frame says little.
        return self._close(median_low(times))

    def _close(self, stream_time: int) -> Batch:
        accumulator = self._accumulator
        first = accumulator.open_from
        if stream_time - GRACE < first + accumulator.window:
            return _EMPTY
        rollups = self.counter.drain(stream_time - GRACE)
        closed = {start for start in self._heard if start < accumulator.open_from}
        self._heard -= closed
        coverage = tuple(
            Covered(NAME, NAME, start, start + accumulator.window, polled=True)
            for start in sorted(closed)
            if start >= first
        )
        return replace(rollup.normalise(NAME, rollups), coverage=coverage)


def read(document: Document, options: BlueskyOptions) -> Batch | None:
    """Count a file of saved frames, one a line, or return None for any other file."""
    data = document.data
    if not _SIGNATURE.search(data[:_HEAD_BYTES].replace(b"\0", b"")):
        return None
    if not join_key(document):  # UTF-16, as PowerShell redirects output
        data = document.text.encode()

    accumulator = Accumulator(options)
    counter, latest = FrameCounter(accumulator), record.TIMES[1]
    frames, times, failures = 0, set[int](), list[tuple[str, str, str]]()
    for number, line in enumerate(io.BytesIO(data), 1):
        if not line.isspace():
            frames += 1
            times.update(counter.count([line.removeprefix(codecs.BOM_UTF8)], latest))
            if counter.malformed > len(failures):
                failures.append((NAME, "not a Jetstream frame", f"line {number}"))
    if len(failures) == frames:
        raise InputError("it holds no readable Jetstream frame; save one frame a line, as `jq -c` does")
    windows = {start: list(within) for start, within in groupby(sorted(times), accumulator.window_of)}
    records = rollup.normalise(NAME, counter.drain(latest + accumulator.window)).records
    segments = [
        [rollup.Segment(windows[start][0], windows[start][-1] + 1, posts)]
        for start, posts in records.select("ts_epoch_s", "article_count").iter_rows()
    ]
    return Batch(
        rollup.with_segments(records, segments),
        failures=pl.DataFrame(failures, FAILURE_SCHEMA, orient="row"),
        skipped=frames - accumulator.matched - len(failures),
        coverage=tuple(Covered(NAME, NAME, start, start + accumulator.window) for start in windows),
    )


def join_key(document: Document) -> str | None:
    """Mark files of frames to be read as one, since a window may run from one into the next."""
    return NAME if _SIGNATURE.search(document.data, 0, _HEAD_BYTES) else None


def poll(context: Poll) -> Iterator[Batch]:
    """Read from the next host until the connection ends, which raises FeedError."""
    options: BlueskyOptions = context.options
    attempt = context.memory["attempt"] = context.memory.get("attempt", -1) + 1
    oldest, began = context.now - options.catch_up_hours * HOUR, time.monotonic()
    # Taken out of memory, so that if the store fails, the next poll goes by what the store really holds.
    windows: Windows | None = context.memory.pop("windows", None)
    if windows is None or (windows.resume_from() or oldest) < oldest:
        stored_until = context.coverage.filter("polled")["end_epoch_s"].to_list()
        windows = Windows(options, max(oldest, *stored_until) if stored_until else None)

    counter, accumulator = windows.counter, windows.counter.accumulator
    url = options.urls[attempt % len(options.urls)]
    try:
        with closing(read_jetstream(url, windows.resume_from())) as chunks:
            for frames in chunks:
                batch = windows.take(frames, context.now + int(time.monotonic() - began))
                if accumulator.scanned and frames:
                    context.remark(
                        f"{accumulator.scanned:,} posts read, {accumulator.matched:,} matched, "
                        f"{counter.malformed:,} frames malformed. Counts appear as each window closes."
                    )
                elif not accumulator.scanned and counter.malformed > MAX_MALFORMED_AT_FIRST:
                    counter.malformed = 0
                    raise FeedError(
                        "no frame can be read", cure="Check this machine's clock and the address."
                    )
                yield batch
    except FeedError:
        context.memory["windows"] = windows
        raise


def read_jetstream(url: str, since: int | None) -> Generator[list[bytes], None, None]:
    """Yield frames as they arrive, about a second's worth at a time. It ends only by raising FeedError."""
    # These are slow to import, and only a running feed needs them.
    from websockets import ConnectionClosed, InvalidStatus, Subprotocol, WebSocketException
    from websockets.sync.client import connect

    from tocsin._core.http import CONNECT_TIMEOUT

    host, is_xrpc = urlsplit(url).hostname, "/xrpc/" in url
    query: dict[str, object] = (
        {"kinds": "commit", "collections": POSTS} if is_xrpc else {"wantedCollections": POSTS}
    )
    query["maxMessageSizeBytes"] = MAX_FRAME
    if since:
        # Always a time, because sequence numbers differ from host to host.
        query["cursor"] = since * MICROSECONDS
    frames, silence = list[bytes](), 0.0
    try:
        with connect(
            f"{url}?{urlencode(query)}",
            subprotocols=[Subprotocol("xrpc.v1.json")] if is_xrpc else None,
            open_timeout=CONNECT_TIMEOUT,
            close_timeout=1,
            max_size=8 * MAX_FRAME,
            logger=_SILENT,
        ) as socket:
            while silence < LONGEST_SILENCE:
                frames, deadline = [], time.monotonic() + SECONDS_PER_CHUNK
                with suppress(TimeoutError):
                    while len(frames) < FRAMES_PER_CHUNK and (left := deadline - time.monotonic()) > 0:
                        frames.append(socket.recv(left, decode=False))
                silence = 0 if frames else silence + SECONDS_PER_CHUNK
                yield frames
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        wait = "".join(refusal.response.headers.get_all("Retry-After")[:1])
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimitError(f"{host} answered {status}", parse_retry_after(wait)) from None
        raise FeedError(f"{host} answered {status}") from None
    except ConnectionClosed:
        if frames:
            yield frames
        raise FeedError(f"{host} closed the stream", cure="Tocsin replays it from the next host.") from None
    except (WebSocketException, OSError) as error:
        raise FeedError(f"cannot reach {host} ({type(error).__name__})") from None
    raise FeedError(f"{host} sent nothing for {LONGEST_SILENCE} seconds")


SOURCE = Source(
    name=NAME,
    title="Bluesky",
    read=read,
    join_key=join_key,
    options=BlueskyOptions,
    feeds=(
        Feed(
            name=NAME,
            title="Bluesky chatter",
            poll=poll,
            every=5 * MINUTE,
            on_by_default=False,  # gigabytes a day
            first_retry=2,
            longest_retry=256,
            is_stream=True,
        ),
    ),
)
