"""Makes the geocoders' requests: it caches answers, paces requests and pauses a service that fails.

The cache and the pacing live in `geocoders.sqlite`, which all of Tocsin's processes share.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from tocsin._core import sqlite
from tocsin._core.clock import DAY, HOUR, MINUTE
from tocsin._core.http import Http
from tocsin._core.retry import Backoff, Pacer, Sleep
from tocsin.errors import FeedError, RateLimitError, RefusedError

FILE = "geocoders.sqlite"
MISS_LIFETIME = 7 * DAY
FAILURES_BEFORE_PAUSE = 3
PAUSE = Backoff(5 * MINUTE, HOUR)

_LONGEST_QUEUE = 300  # seconds; a request booked further ahead means that the clock was set back
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS answers (
        service TEXT, question TEXT, answer BLOB NOT NULL, expires REAL NOT NULL,
        PRIMARY KEY (service, question)
    );
    CREATE INDEX IF NOT EXISTS answers_by_expiry ON answers (expires);
    CREATE TABLE IF NOT EXISTS turns (service TEXT PRIMARY KEY, latest REAL NOT NULL);
"""

T = TypeVar("T")


class Service(NamedTuple):
    """What the client needs to know of a geocoder. Times are in seconds."""

    name: str
    interval: float
    cache_for: float


class CachingClient:
    """The requests of all the geocoders of one data directory."""

    def __init__(self, data: Path, clock: Callable[[], float] = time.time, sleep: Sleep = time.sleep) -> None:
        self._cache = Cache(data)
        self.pacer = _SharedPacer(self._cache, clock, sleep)
        self._failures: Counter[Service] = Counter()
        self._pause_reasons: dict[Service, str] = {}

    def cached(
        self, service: Service, key: str, fetch: Callable[[Http], list[T]], kind: type[T], deadline: float
    ) -> list[T]:
        """Return the cached answer, or else fetch and cache one. Nothing is fetched after `deadline`."""
        now = self.pacer.clock
        if (stored := self._cache.get(service.name, key, now())) is not None:
            return msgspec.json.decode(stored, type=list[kind])  # type: ignore[valid-type]
        if self.pacer.paused_for(str(service)):
            raise FeedError(f"it is left alone for a while, since {self._pause_reasons[service]}")
        if now() > deadline:
            raise FeedError("the notice's time for look-ups has run out; reprocess it to go on")
        answer = self._fetch(service, fetch)
        expires = now() + (service.cache_for if answer else MISS_LIFETIME)
        self._cache.put(service.name, key, msgspec.json.encode(answer), expires)
        return answer

    def _fetch(self, service: Service, fetch: Callable[[Http], list[T]]) -> list[T]:
        try:
            with Http() as http:
                self.pacer.wait(service.name, service.interval)
                answer = fetch(http)
        except FeedError as error:
            self._failures[service] += 1
            is_refused = isinstance(error, RateLimitError | RefusedError)
            if is_refused or self._failures[service] >= FAILURES_BEFORE_PAUSE:
                self._pause_reasons[service] = str(error)
                self.pacer.pause(str(service), PAUSE.delay(1, error))
            raise
        self._failures[service] = 0
        return answer


class Cache:
    """The file with each service's answers and the time of its latest request."""

    def __init__(self, data: Path) -> None:
        self._path = data / FILE

    def get(self, service: str, key: str, now: float) -> bytes | None:
        with self.open() as db:
            db.execute("DELETE FROM answers WHERE expires <= ?", (now,))
            sql = "SELECT answer FROM answers WHERE service = ? AND question = ?"
            row = db.execute(sql, (service, key)).fetchone()
        return row[0] if row else None

    def put(self, service: str, key: str, answer: bytes, expires: float) -> None:
        with self.open() as db:
            db.execute("REPLACE INTO answers VALUES (?, ?, ?, ?)", (service, key, answer, expires))

    @contextmanager
    def open(self) -> Iterator[sqlite.Connection]:
        with sqlite.transaction(self._path) as db:
            db.executescript(_SCHEMA)  # each time, so that the file may be deleted at any moment
            yield db


class _SharedPacer(Pacer):
    """A pacer whose bookings hold for other processes too."""

    def __init__(self, cache: Cache, clock: Callable[[], float], sleep: Sleep) -> None:
        super().__init__(clock, sleep)
        self._cache = cache

    def reserve(self, key: str, interval: float, longest: float = math.inf) -> float:
        now = self.clock()
        with self._cache.open() as db:
            db.execute("BEGIN IMMEDIATE")
            sql = "SELECT latest FROM turns WHERE service = ? AND latest < ?"
            row = db.execute(sql, (key, now + _LONGEST_QUEUE)).fetchone()
            moment: float = max(now, row[0] + interval) if row else now
            db.execute("REPLACE INTO turns VALUES (?, ?)", (key, moment))
        return moment - now
