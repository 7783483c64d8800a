"""The Bluesky feed. Each poll is one connection, to the next host, and the open counts carry over."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from statistics import median_low

from tocsin._core.clock import HOUR
from tocsin.errors import FeedError
from tocsin.signals.batch import Batch, Covered
from tocsin.signals.chatter import rollup
from tocsin.signals.chatter.rollup import Accumulator
from tocsin.signals.source import Poll
from tocsin.signals.sources.bluesky.frames import NAME, BlueskyOptions, FrameCounter
from tocsin.signals.sources.bluesky.jetstream import read_jetstream

# Seconds that a window waits for frames out of order.
GRACE = 15
# Hosts see a post at slightly different times.
REWIND = 10
# A replay that begins this long after all that is known did not go back as far as it was asked to.
MAX_REPLAY_GAP = 60

# So many frames of which none can be read mean a changed protocol or a wrong clock.
MAX_MALFORMED_AT_FIRST = 1000

_EMPTY = Batch()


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
