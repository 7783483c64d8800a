"""Retries, back-off, pacing and rate limits. All times are in seconds.

- `retry` repeats a call that fails, with tenacity.
- `Backoff` gives the delay after a failure, also to those who schedule the next attempt themselves.
- `Pacer` keeps Tocsin's requests to a service apart.
- `RateLimit` limits the requests that others make to Tocsin.
"""

import ipaddress
import math
import random
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tocsin._core.clock import DAY, MINUTE
from tocsin.errors import RateLimitError

LONGEST_RETRY_AFTER = DAY
MAX_ADDRESSES = 100_000

T = TypeVar("T")

# A sleep that must be interruptible raises an exception, which ends the retries.
Sleep = Callable[[float], object]


@dataclass(frozen=True)
class Backoff:
    """Delays that begin at `first` and grow by `factor` up to `longest`."""

    first: float
    longest: float
    factor: float = 2
    longest_retry_after: float | None = None  # the most that a service may ask for; by default `longest`
    jitter: float = 0  # up to this share is added at random, to spread the retries of many installations

    def delay(self, failures: int = 1, error: BaseException | None = None) -> float:
        """Return the wait after that many failures in a row, or the one that the error's Retry-After asks."""
        if isinstance(error, RateLimitError) and error.retry_after:
            seconds = min(error.retry_after, self.longest_retry_after or self.longest)
        else:
            seconds = min(self.first * self.factor ** min(failures - 1, 64), self.longest)
        return seconds * (1 + self.jitter * random.random())


def retry(
    call: Callable[[], T],
    delays: Backoff | Sequence[float],
    *,
    when: Callable[[BaseException], bool],
    attempts: float = math.inf,
    within: float = math.inf,
    sleep: Sleep = time.sleep,
) -> T:
    """Call a function until it succeeds, and return its result.

    An error is retried if `when` accepts it. The last one is raised once `attempts` calls were made,
    `within` seconds have passed, or a list of `delays` is used up.
    """
    import tenacity  # most commands never retry, and need not wait for this import

    def wait(state: tenacity.RetryCallState) -> float:
        if isinstance(delays, Backoff):
            return delays.delay(state.attempt_number, state.outcome.exception() if state.outcome else None)
        return (*delays, 0)[state.attempt_number - 1]  # tenacity also asks after the last attempt

    if not isinstance(delays, Backoff):
        attempts = min(attempts, len(delays) + 1)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(when),
        stop=tenacity.stop_after_attempt(attempts) | tenacity.stop_after_delay(within),  # type: ignore[arg-type]
        wait=wait,
        sleep=sleep,  # type: ignore[arg-type]
        reraise=True,
    )
    return retrying(call)


def parse_retry_after(header: str) -> float | None:
    """Return the seconds that a Retry-After header asks for, from one to a day, or None if it has none."""
    return min(max(float(header), 1), LONGEST_RETRY_AFTER) if header.isdecimal() else None


class Pacer:
    """Keeps the requests to each service apart. A `key` names the service. Threads may share a pacer."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, sleep: Sleep = time.sleep) -> None:
        self.clock, self.sleep = clock, sleep
        self._lock = threading.Lock()
        self._latest: dict[str, float] = {}
        self._paused_until: dict[str, float] = {}

    def wait(self, key: str, interval: float) -> None:
        """Sleep until `interval` has passed since the service's previous request."""
        if seconds := self.reserve(key, interval):
            self.sleep(seconds)

    def reserve(self, key: str, interval: float, longest: float = math.inf) -> float | None:
        """Book the next request and return the wait for it. If that is over `longest`, return None."""
        with self._lock:
            now = self.clock()
            seconds = max(0, self._latest.get(key, -math.inf) + interval - now)
            if seconds > longest:
                return None
            self._latest[key] = now + seconds
            return seconds

    def finish(self, key: str) -> None:
        """Count the next interval from now, when a request has ended, and not from its start."""
        with self._lock:
            self._latest[key] = max(self._latest.get(key, -math.inf), self.clock())

    def pause(self, key: str, seconds: float) -> None:
        """Record that the service is to be left alone. Callers check `paused_for`; `wait` does not."""
        self._paused_until[key] = self.clock() + seconds

    def paused_for(self, key: str) -> float:
        """Return how much longer the service is to be left alone, or 0."""
        return max(0, self._paused_until.get(key, -math.inf) - self.clock())


class RateLimit:
    """A token bucket for each IP address, which holds a minute's allowance and refills steadily.

    An allowance of 0 sets no limit. `now` is the time on a monotonic clock.
    """

    def __init__(self, per_minute: int, max_addresses: int = MAX_ADDRESSES) -> None:
        self._allowance, self._max_addresses = per_minute, max_addresses
        self._lock = threading.Lock()
        # The tokens that were left, and when. The address that has been quiet for longest comes first.
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def acquire(self, address: str, now: float) -> float:
        """Spend a token and return 0, or return the wait until there is one."""
        if not self._allowance:
            return 0
        key = _subscriber(address)
        with self._lock:
            tokens = self._tokens(key, now)
            self._buckets[key] = (tokens - 1 if tokens >= 1 else tokens, now)
            self._buckets.move_to_end(key)
            if len(self._buckets) > self._max_addresses:
                self._buckets.popitem(last=False)
        return max(0, (1 - tokens) * MINUTE / self._allowance)

    def is_spent(self, address: str, now: float) -> bool:
        """Tell whether the address has no token left, without spending one."""
        with self._lock:
            return bool(self._allowance) and self._tokens(_subscriber(address), now) < 1

    def _tokens(self, key: str, now: float) -> float:
        # After a quiet minute a bucket is full, so its address need not be remembered.
        while self._buckets and next(iter(self._buckets.values()))[1] <= now - MINUTE:
            self._buckets.popitem(last=False)
        left, then = self._buckets.get(key, (self._allowance, now))
        return min(self._allowance, left + (now - then) * self._allowance / MINUTE)


def _subscriber(address: str) -> str:
    """Return an IPv4 address, or the /64 of an IPv6 one, since each customer is given a whole /64."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return ""
    if parsed.version == 4:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Address(int(parsed) >> 64 << 64))
