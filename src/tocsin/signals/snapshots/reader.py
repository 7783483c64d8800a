"""Reads published versions, while their publisher goes on adding and pruning them."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl
from cachetools import LRUCache, cached

from tocsin._core.clock import DAY, Span
from tocsin._core.storage import Storage
from tocsin.errors import StoreError
from tocsin.signals.snapshots import layout
from tocsin.signals.snapshots.layout import BUCKETS, EVENTS, Contents, Manifest, Part, Table

# JOINED: Which files a version has: from its footer where that is true of it, and else from a listing.


# On the low side, since a guess at a file's rows serves to bound memory.
_BYTES_A_ROW = 8


class DayFiles(NamedTuple):
    rows: int
    identity: str  # equal only where the bytes are
    names: tuple[str, ...] = (layout.PART,)


@dataclass(frozen=True)
class Index:
    days: dict[Table, dict[int, DayFiles]]  # oldest first
    contents: Contents | None  # None unless the version is as Tocsin wrote it

    def during(self, table: Table, span: Span) -> dict[int, DayFiles]:
        start, end = span.widened(DAY)
        return {day: files for day, files in self.days[table].items() if start <= day < end}


def read_index(storage: Storage, version: str) -> Index | None:
    """None if the version is gone, or plainly not whole."""
    contents = layout.contents(storage, version)
    if contents and _matches_files(storage, version, contents):
        return Index({table: _written(contents.of(table)) for table in layout.SCHEMAS}, contents)
    listed = {table: layout.by_day(storage.sizes(f"{version}/{table}")) for table in layout.SCHEMAS}
    # Pruning takes the manifest first, so while that is there the listing has missed nothing.
    counts = _counts(storage, version)
    if counts is None or any(counts[table] and not listed[table] for table in listed):
        return None
    return Index({table: _listed(f"{version}/{table}", days) for table, days in listed.items()}, None)


def _matches_files(storage: Storage, version: str, contents: Contents) -> bool:
    """One date is looked at, so that the cost does not grow with history.

    A file that is missing though the manifest counts it is damage, and must not read as a calm day.
    """
    rows = {table: sum(part.rows for part in contents.of(table).values()) for table in layout.SCHEMAS}
    if rows != _counts(storage, version):
        return False
    for table, parts in contents.parts.items():
        for day in sorted(parts)[-1:]:
            found = storage.sizes(f"{version}/{layout.date_path(table, day)}")
            if found and found != {layout.PART: parts[day].size}:
                return False
            if not found and not all(map(_is_our_name, storage.sizes(f"{version}/{table}"))):
                return False
    return True


def _is_our_name(path: str) -> bool:
    return path.endswith(f"/{layout.PART}")


def _counts(storage: Storage, version: str) -> dict[Table, int] | None:
    manifest = layout.manifest(storage, version)
    return {EVENTS: manifest.events, BUCKETS: manifest.buckets} if manifest else None


def _written(parts: dict[int, Part]) -> dict[int, DayFiles]:
    return {day: DayFiles(part.rows, part.digest) for day, part in parts.items()}


def _listed(place: str, days: dict[int, dict[str, int]]) -> dict[int, DayFiles]:
    return {
        day: DayFiles(sum(files.values()) // _BYTES_A_ROW, f"{place}/{day}", tuple(files))
        for day, files in days.items()
    }


T = TypeVar("T")
K = TypeVar("K")
Plan = Callable[[pl.LazyFrame], pl.LazyFrame]

DOWNLOADS_KEPT = 128 * 2**20
AGGREGATES_KEPT = 32 * 2**20
# A bucket is asked for LATEST this often at most. A folder is asked every time.
SECONDS_BETWEEN_LOOKUPS = 1

_THREADS = 4
_FRAME_OVERHEAD = 2000


class UnpublishedError(StoreError):
    """There is no LATEST yet."""


class _PrunedError(Exception):
    """What was being read is gone, and the latest version does not have the same."""


class _Lookup(NamedTuple):
    began: float
    ended: float
    found: Manifest | StoreError


class SnapshotReader:
    """The versions under one root. Safe to share between threads.

    What it keeps of a file goes by the file's digest, and so serves later versions too.
    """

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._patience = 0 if storage.local_path(layout.LATEST) else SECONDS_BETWEEN_LOOKUPS
        self._look: _Lookup | None = None
        self.index = cached(LRUCache(2), condition=threading.Condition())(self._index)
        self.download = cached(
            LRUCache(DOWNLOADS_KEPT, len), lambda identity, key: identity, condition=threading.Condition()
        )(self._download)
        self.tally = cached(
            LRUCache(AGGREGATES_KEPT, lambda frame: frame.estimated_size() + _FRAME_OVERHEAD),
            lambda identity, plan, read: (identity, plan),
            lock=threading.Lock(),
        )(lambda identity, plan, read: read(plan))

    def latest(self, *, afresh: bool = False) -> Manifest:
        """Reads no Parquet. A fault is kept like an answer, so that requests do not queue to meet it."""
        look, began = self._look, time.monotonic()
        if afresh or look is None or began - look.ended >= self._patience:
            found: Manifest | StoreError
            try:
                found = self._find_latest(look.found if look else None)
            except StoreError as fault:
                found = fault
            look = _Lookup(began, time.monotonic(), found)
            if self._look is None or self._look.began <= began:
                self._look = look
        if isinstance(look.found, StoreError):
            raise type(look.found)(*look.found.args)
        return look.found

    def answer(
        self, question: Callable[["Snapshot"], T], version: str, abandoned: threading.Event
    ) -> tuple[str, T]:
        """The version that answered, and its answer. That is a later one if `version` is pruned meanwhile."""
        while True:
            try:
                return version, question(Snapshot(self, version, self.index(version), abandoned))
            except _PrunedError:
                version = self.successor(version, "files are missing")

    def successor(self, version: str, missed: object) -> str:
        """The version that LATEST names is never pruned, so what is missing from that one is damage."""
        if (latest := self.latest(afresh=True).version) == version:
            raise self._damaged(version, missed)
        return latest

    def _find_latest(self, known: object) -> Manifest:
        tried = None
        while (version := layout.latest(self.storage)) != tried and version:
            if isinstance(known, Manifest) and known.version == version:
                return known
            if manifest := layout.manifest(self.storage, version):
                return manifest
            tried = version
        if version:
            raise self._damaged(version, layout.MANIFEST)
        raise UnpublishedError(f"nothing is published at {self.storage} yet; run `tocsin publish` to there")

    def _damaged(self, version: str, missed: object) -> StoreError:
        return StoreError(f"{self.storage}/{version} is damaged ({missed}); delete LATEST and publish again")

    def _index(self, version: str) -> Index:
        if (found := read_index(self.storage, version)) is None:
            raise _PrunedError
        return found

    def _download(self, identity: object, key: str) -> bytes:
        if (data := self.storage.read(key)) is None:
            raise FileNotFoundError(key)
        return data


@dataclass(frozen=True)
class Snapshot:
    """One version, for the length of one question."""

    shelf: SnapshotReader
    version: str
    index: Index
    abandoned: threading.Event

    def read(self, table: Table, days: dict[int, DayFiles], plan: Plan) -> pl.DataFrame:
        """What `plan` makes of these days' files."""
        holder = self.version
        while True:
            self._proceed()
            try:
                return plan(self._scan(holder, table, days)).collect()
            except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                holder = self.shelf.successor(holder, str(error).partition("\n")[0])
            # Most files pass unchanged into the next version, so a long query need not start over.
            if not days.items() <= self.shelf.index(holder).days[table].items():
                raise _PrunedError

    def tally(self, table: Table, day: int, files: DayFiles, plan: Plan) -> pl.DataFrame:
        """As `read`, for a small result that is worth keeping."""
        frame: pl.DataFrame = self.shelf.tally(
            files.identity, plan, lambda plan: self.read(table, {day: files}, plan)
        )
        return frame

    def _scan(self, version: str, table: Table, days: dict[int, DayFiles]) -> pl.LazyFrame:
        identities = {
            layout.part_path(table, day, name): files.identity
            for day, files in days.items()
            for name in files.names
        }

        def download(path: str) -> bytes:
            self._proceed()
            return self.shelf.download((identities[path], path), f"{version}/{path}")

        local = [
            found for path in identities if (found := self.shelf.storage.local_path(f"{version}/{path}"))
        ]
        sources: list[Path] | list[bytes] = local if local else list(map_in_threads(download, identities))
        scan = partial(pl.scan_parquet, glob=False, hive_partitioning=False)
        if self.index.contents:
            return scan(sources, schema=layout.SCHEMAS[table], missing_columns="insert")
        return pl.concat(layout.conformed(scan(source), table) for source in sources)

    def _proceed(self) -> None:
        if self.abandoned.is_set():
            raise CancelledError


def map_in_threads(work: Callable[[K], T], days: Iterable[K]) -> list[T]:
    """Most of the time for a day in a bucket is spent waiting."""
    if len(listed := list(days)) <= 1:
        return list(map(work, listed))
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(work, listed))
