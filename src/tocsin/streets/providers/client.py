"""Asks a service politely: never twice, never too fast, and not while it is failing."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from tocsin import documents
from tocsin._core import sqlite
from tocsin._core.clock import DAY, HOUR, MINUTE
from tocsin._core.http import Http
from tocsin.documents import JSON_ERRORS
from tocsin.errors import FeedError, RateLimitError, RefusedError

# JOINED: What the services answered, and when each may next be asked. All of Tocsin's processes share it.


FILE = "geocoders.sqlite"

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS answers (
        service TEXT, question TEXT, answer BLOB NOT NULL, expires REAL NOT NULL,
        PRIMARY KEY (service, question)
    );
    CREATE INDEX IF NOT EXISTS answers_by_expiry ON answers (expires);
    CREATE TABLE IF NOT EXISTS turns (service TEXT PRIMARY KEY, latest REAL NOT NULL);
"""
_LONGEST_QUEUE = 300  # seconds; a turn further off means that the clock was set back


class Cache:
    def __init__(self, data: Path) -> None:
        self._path = data / FILE

    def get(self, service: str, question: str, now: float) -> bytes | None:
        with self._open() as database:
            database.execute("DELETE FROM answers WHERE expires <= ?", (now,))
            query = "SELECT answer FROM answers WHERE service = ? AND question = ?"
            row = database.execute(query, (service, question)).fetchone()
        return row[0] if row else None

    def put(self, service: str, question: str, answer: bytes, expires: float) -> None:
        with self._open() as database:
            database.execute("REPLACE INTO answers VALUES (?, ?, ?, ?)", (service, question, answer, expires))

    def book_turn(self, service: str, now: float, interval: float) -> float:
        """The first moment that is `interval` after all the turns booked so far."""
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            query = "SELECT latest FROM turns WHERE service = ? AND latest < ?"
            row = database.execute(query, (service, now + _LONGEST_QUEUE)).fetchone()
            turn: float = max(now, row[0] + interval) if row else now
            database.execute("REPLACE INTO turns VALUES (?, ?)", (service, turn))
        return turn

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with sqlite.transaction(self._path) as database:
            database.executescript(_SCHEMA)  # each time, so that the file may be deleted at any moment
            yield database


MISS_KEPT = 7 * DAY
FAILURES_BEFORE_REST = 3
REST = 5 * MINUTE

_T = TypeVar("_T")


class Service(NamedTuple):
    name: str  # as in `use` and in a result's `provider`
    label: str
    interval: float  # seconds between requests
    kept: int = 180 * DAY


class CachingClient:
    def __init__(self, data: Path, clock: Callable[[], float], sleep: Callable[[float], None]) -> None:
        self.clock, self.sleep = clock, sleep
        self._cache = Cache(data)
        self._failures: Counter[Service] = Counter()
        self._rests: dict[Service, tuple[float, str]] = {}  # until when, and why

    def ask(
        self,
        service: Service,
        question: str,
        fetch: Callable[[Http], list[_T]],
        kind: type[_T],
        deadline: float,
    ) -> list[_T]:
        """The remembered answer, else that of `fetch`. An empty one is a miss. A failure is not kept."""
        shape = list[kind]  # type: ignore[valid-type]
        if (remembered := self._cache.get(service.name, question, self.clock())) is not None:
            return msgspec.json.decode(remembered, type=shape)
        until, fault = self._rests.get(service, (0, ""))
        if self.clock() < until:
            raise FeedError(f"it is left alone for a while, since {fault}")
        if self.clock() > deadline:
            raise FeedError("the notice's time for look-ups has run out; reprocess it to go on")
        answer = self._fetched(service, fetch)
        expires = self.clock() + (service.kept if answer else MISS_KEPT)
        self._cache.put(service.name, question, msgspec.json.encode(answer), expires)
        return answer

    def wait_turn(self, service: Service) -> None:
        now = self.clock()
        if (wait := self._cache.book_turn(service.name, now, service.interval) - now) > 0:
            self.sleep(wait)

    def _fetched(self, service: Service, fetch: Callable[[Http], list[_T]]) -> list[_T]:
        try:
            with Http() as http:
                self.wait_turn(service)
                answer = fetch(http)
        except FeedError as error:
            self._failures[service] += 1
            is_told_off = isinstance(error, RateLimitError | RefusedError)
            if is_told_off or self._failures[service] >= FAILURES_BEFORE_REST:
                rest = min(getattr(error, "retry_after", None) or REST, HOUR)
                self._rests[service] = self.clock() + rest, str(error)
            raise
        self._failures[service] = 0
        return answer


def decode(body: bytes, shape: type[_T]) -> _T:
    """Numbers may come as strings. The reply is never quoted, since it may repeat a key."""
    try:
        return msgspec.json.decode(documents.decode(body), type=shape, strict=False)
    except JSON_ERRORS:
        raise FeedError("its reply is not in the expected form") from None
