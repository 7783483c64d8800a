"""One connection after another, each to the next host, with the counts carried across."""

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

# JOINED: When a window of the live stream is whole, and where to resume. No network and no clock.


# Seconds that a window waits for frames out of order.
GRACE = 15
# Hosts see a post at slightly different times.
REWIND = 10
# A replay that begins this long after all that is known did not go back as far as it was asked to.
LONGEST_HOLE = 60

_NOTHING = Batch()


class Windows:
    def __init__(self, options: BlueskyOptions, start: int | None) -> None:
        """With no `start`, counting begins with the first whole window."""
        self.counter = FrameCounter(Accumulator(options, start or 0))
        self._accumulator = self.counter.accumulator
        self._newest = start or 0
        self._last_heard = 0
        self._heard = set[int]()  # the open windows that any frame fell in
        self._is_joining = True

    def resume_from(self) -> int | None:
        """To be called for each connection. Counts are kept, since a replayed post is recognised."""
        self._is_joining, self._last_heard = True, 0
        return self._accumulator.open_from - REWIND if self._newest else None

    def take(self, frames: Sequence[bytes], now: int) -> Batch:
        """The windows that these frames close. No frames means that the stream is silent."""
        accumulator = self._accumulator
        times = self.counter.count(frames, latest=now + HOUR)
        if not times:
            return self._close(self._last_heard)
        if self._is_joining and min(times) > self._newest + LONGEST_HOLE:
            # All that is open is partial.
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
            return _NOTHING
        rollups = self.counter.drain(stream_time - GRACE)
        closed = {start for start in self._heard if start < accumulator.open_from}
        self._heard -= closed
        coverage = tuple(
            Covered(NAME, NAME, start, start + accumulator.window, polled=True)
            for start in sorted(closed)
            if start >= first
        )
        return replace(rollup.normalise(NAME, rollups), coverage=coverage)


# So many frames of which none can be read mean a changed protocol or a wrong clock.
MAX_MALFORMED_AT_FIRST = 1000


def poll(turn: Poll) -> Iterator[Batch]:
    from tocsin.signals.sources.bluesky import jetstream

    options: BlueskyOptions = turn.options
    attempt = turn.memory["attempt"] = turn.memory.get("attempt", -1) + 1
    oldest, began = turn.now - options.catch_up_hours * HOUR, time.monotonic()
    # Taken out of memory, so that if the store fails, the next turn goes by what the store really holds.
    windows: Windows | None = turn.memory.pop("windows", None)
    if windows is None or (windows.resume_from() or oldest) < oldest:
        stored_until = turn.coverage.filter("polled")["end_epoch_s"].to_list()
        windows = Windows(options, max(oldest, *stored_until) if stored_until else None)

    counter, accumulator = windows.counter, windows.counter.accumulator
    try:
        with closing(
            jetstream.chunks(options.urls[attempt % len(options.urls)], windows.resume_from())
        ) as chunks:
            for frames in chunks:
                batch = windows.take(frames, turn.now + int(time.monotonic() - began))
                if accumulator.scanned and frames:
                    turn.remark(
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
        turn.memory["windows"] = windows
        raise
