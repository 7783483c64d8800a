"""Bluesky's options, and the counting of Jetstream's frames, live or from a saved file.

No error that is raised here ever quotes a frame.
"""

import codecs
import io
import re
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import Annotated

import msgspec
import polars as pl

from tocsin.config import Url
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.signals import record
from tocsin.signals.batch import FAILURE_SCHEMA, Batch, Covered
from tocsin.signals.chatter import rollup
from tocsin.signals.chatter.rollup import Accumulator, ChatterOptions, Rollup

POSTS = "app.bsky.feed.post"
MICROSECONDS = 10**6
# Jetstream reads a smaller cursor as a sequence number.
EARLIEST = 10**9

NAME = "bluesky"
HANDLE = "TOCSIN_BLUESKY_HANDLE"
PASSWORD = "TOCSIN_BLUESKY_APP_PASSWORD"

SocketUrl = Annotated[str, msgspec.Meta(pattern=r"^wss?://[^/\s]+/[^?#\s]*$")]

_HEAD_BYTES = 2**16
# Even a broken file is claimed, so that no other reader quotes it in an error.
_SIGNATURE = re.compile(rb'"(?:did"\s*:\s*"did:|collection"\s*:\s*"app\.bsky\.|network\.bsky\.jetstream\.)')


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
