"""Reading published versions while their publisher goes on adding and pruning them."""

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

T = TypeVar("T")
K = TypeVar("K")
Plan = Callable[[pl.LazyFrame], pl.LazyFrame]

DOWNLOADS_KEPT = 128 * 2**20
AGGREGATES_KEPT = 32 * 2**20
# A bucket is asked for LATEST this often at most. A folder is asked every time.
SECONDS_BETWEEN_LOOKUPS = 1

_THREADS = 4
_FRAME_OVERHEAD = 2000
_BYTES_A_ROW = 8  # a low estimate, since the number of rows that it gives is used to bound memory


class DayFiles(NamedTuple):
    rows: int
    identity: str  # a cache key, which is equal only for equal bytes
    names: tuple[str, ...] = (layout.PART,)


@dataclass(frozen=True)
class Index:
    """The files that a version has, by table and day."""

    days: dict[Table, dict[int, DayFiles]]  # oldest first
    contents: Contents | None  # None unless the version is as Tocsin wrote it

    def during(self, table: Table, span: Span) -> dict[int, DayFiles]:
        start, end = span.widened(DAY)
        return {day: files for day, files in self.days[table].items() if start <= day < end}


class UnpublishedError(StoreError):
    """Nothing has been published under the root yet."""


class SnapshotReader:
    """A reader of the versions under one root. It is safe to share between threads.

    Its caches go by a file's digest, so they also serve later versions that have the same file.
    """

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._lookup_interval = 0 if storage.local_path(layout.LATEST) else SECONDS_BETWEEN_LOOKUPS
        self._lookup: _Lookup | None = None
        self.index = cached(LRUCache(2), condition=threading.Condition())(self._index)
        self.download = cached(
            LRUCache(DOWNLOADS_KEPT, len), lambda identity, key: identity, condition=threading.Condition()
        )(self._download)
        self.aggregate = cached(
            LRUCache(AGGREGATES_KEPT, lambda frame: frame.estimated_size() + _FRAME_OVERHEAD),
            lambda identity, plan, read: (identity, plan),
            lock=threading.Lock(),
        )(lambda identity, plan, read: read(plan))

    def latest(self, *, afresh: bool = False) -> Manifest:
        """Return the latest version's manifest, without reading any Parquet.

        A fault is cached like an answer, so that requests do not queue up to meet it again.
        """
        lookup, began = self._lookup, time.monotonic()
        if afresh or lookup is None or began - lookup.ended >= self._lookup_interval:
            found: Manifest | StoreError
            try:
                found = self._find_latest(lookup.found if lookup else None)
            except StoreError as fault:
                found = fault
            lookup = _Lookup(began, time.monotonic(), found)
            if self._lookup is None or self._lookup.began <= began:
                self._lookup = lookup
        if isinstance(lookup.found, StoreError):
            raise type(lookup.found)(*lookup.found.args)
        return lookup.found

    def answer(
        self, query: Callable[["Snapshot"], T], version: str, cancelled: threading.Event
    ) -> tuple[str, T]:
        """Run a query on a version, and return the version that answered together with the answer.

        That is a later version if this one is pruned meanwhile.
        """
        while True:
            try:
                return version, query(Snapshot(self, version, self.index(version), cancelled))
            except _PrunedError:
                version = self.successor(version, "files are missing")

    def successor(self, version: str, missed: object) -> str:
        """Return the version to go on with after a file was missed, or raise StoreError.

        The version that LATEST names is never pruned, so a file that is missing from it is damage.
        """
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
        """Index a version from its footer if that matches its files, and otherwise from a listing."""
        contents = layout.contents(self.storage, version)
        if contents and _matches_files(self.storage, version, contents):
            return Index({table: _written(contents.of(table)) for table in layout.SCHEMAS}, contents)
        listed = {table: layout.by_day(self.storage.sizes(f"{version}/{table}")) for table in layout.SCHEMAS}
        # Pruning takes the manifest first, so while that is there the listing has missed nothing.
        counts = _counts(self.storage, version)
        if counts is None or any(counts[table] and not listed[table] for table in listed):
            raise _PrunedError
        return Index({table: _listed(f"{version}/{table}", days) for table, days in listed.items()}, None)

    def _download(self, identity: object, key: str) -> bytes:
        if (data := self.storage.read(key)) is None:
            raise FileNotFoundError(key)
        return data


@dataclass(frozen=True)
class Snapshot:
    """One version, as a single query sees it."""

    reader: SnapshotReader
    version: str
    index: Index
    cancelled: threading.Event

    def read(self, table: Table, days: dict[int, DayFiles], plan: Plan) -> pl.DataFrame:
        """Apply `plan` to these days' files and return the result."""
        holder = self.version
        while True:
            self._check_cancelled()
            try:
                return plan(self._scan(holder, table, days)).collect(engine="in-memory")
            except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                holder = self.reader.successor(holder, str(error).partition("\n")[0])
            # Most files pass unchanged into the next version, so a long query need not start over.
            if not days.items() <= self.reader.index(holder).days[table].items():
                raise _PrunedError

    def aggregate(self, table: Table, day: int, files: DayFiles, plan: Plan) -> pl.DataFrame:
        """Apply `plan` to one day's files, and cache the result, which must be small."""
        frame: pl.DataFrame = self.reader.aggregate(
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
            self._check_cancelled()
            return self.reader.download((identities[path], path), f"{version}/{path}")

        storage = self.reader.storage
        local = [found for path in identities if (found := storage.local_path(f"{version}/{path}"))]
        sources: list[Path] | list[bytes] = local if local else list(map_in_threads(download, identities))
        scan = partial(pl.scan_parquet, glob=False, hive_partitioning=False)
        if self.index.contents:
            return scan(sources, schema=layout.SCHEMAS[table], missing_columns="insert")
        return pl.concat(layout.conformed(scan(source), table) for source in sources)

    def _check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError


def map_in_threads(work: Callable[[K], T], days: Iterable[K]) -> list[T]:
    """Map over days in a few threads, since reading a day from a bucket is mostly waiting."""
    if len(listed := list(days)) <= 1:
        return list(map(work, listed))
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(work, listed))


def _matches_files(storage: Storage, version: str, contents: Contents) -> bool:
    """Check the footer against the manifest and against the newest date's files.

    Only one date is checked, so the cost does not grow with history. A file that is missing although the
    manifest counts it is damage, and must not read as a calm day.
    """
    rows = {table: sum(part.rows for part in contents.of(table).values()) for table in layout.SCHEMAS}
    if rows != _counts(storage, version):
        return False
    for table, parts in contents.parts.items():
        for day in sorted(parts)[-1:]:
            found = storage.sizes(f"{version}/{layout.date_path(table, day)}")
            if found and found != {layout.PART: parts[day].size}:
                return False
            others = () if found else storage.sizes(f"{version}/{table}")
            if not all(path.endswith(f"/{layout.PART}") for path in others):
                return False
    return True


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


class _PrunedError(Exception):
    """A file that a query needs is gone, and the latest version does not have an equal one."""


class _Lookup(NamedTuple):
    began: float
    ended: float
    found: Manifest | StoreError
