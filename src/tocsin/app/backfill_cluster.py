"""A crew of Dask workers. Dask gives a lost worker's tasks to the others."""

import io
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import count

import polars as pl
from distributed import Client, Future, KilledWorker

from tocsin._core.http import Http
from tocsin._core.storage import open_storage
from tocsin.errors import ConfigError, StoreError, TocsinError
from tocsin.signals.batch import Batch, Covered
from tocsin.signals.sources.gdelt import client
from tocsin.signals.sources.gdelt.client import Fetched, FileServer, SlotFile

# JOINED: How a cluster's worker hands a haul to the one writer: as Parquet in storage that both can reach.


_MARKER = "running"
_FRAMES = ("records", "failures")


@dataclass(frozen=True)
class Receipt:
    """A haul less its rows, which are in `folder`."""

    folder: str
    skipped: int
    coverage: tuple[Covered, ...]
    errors: tuple[str, ...]
    outage: str | None


@dataclass(frozen=True)
class Stage:
    """One backfill's folder. It travels to the workers, so it holds no connection and no key."""

    root: str
    folder: str
    tocsin: str  # the writer's version

    def open(self) -> None:
        open_storage(self.root).write(f"{self.folder}/{_MARKER}", b"")

    def check(self) -> None:
        """On a worker. The marker is also how a task learns that its backfill has ended."""
        if (own := version("tocsin")) != self.tocsin:
            raise ConfigError(mismatch(own, self.tocsin))
        if open_storage(self.root).read(f"{self.folder}/{_MARKER}") is None:
            raise StoreError(
                f"it does not see {self.root}; give --storage a folder or s3:// URL that all workers share"
            )

    def fetch(self, url: str, run: list[SlotFile]) -> Receipt:
        """On a worker. A task may run twice, so each attempt has files of its own."""
        self.check()
        with Http() as http:
            haul = client.fetch_history(FileServer(http, url), run, self._rest)
        self.check()
        storage, folder = open_storage(self.root), f"{self.folder}/{secrets.token_hex(8)}"
        for name in _FRAMES:
            buffer = io.BytesIO()
            getattr(haul.batch, name).write_parquet(buffer)
            storage.write(f"{folder}/{name}.parquet", buffer.getvalue())
        return Receipt(folder, haul.batch.skipped, haul.batch.coverage, haul.errors, haul.outage)

    def collect(self, receipt: Receipt) -> Fetched:
        storage = open_storage(self.root)
        frames = []
        for name in _FRAMES:
            if (content := storage.read(f"{receipt.folder}/{name}.parquet")) is None:
                raise StoreError(f"a worker's file is not in {self.root}; check that the storage is shared")
            frames.append(pl.read_parquet(content))
        storage.remove(receipt.folder)
        records, failures = frames
        return Fetched(
            Batch(records, failures, receipt.skipped, receipt.coverage), receipt.errors, receipt.outage
        )

    def _rest(self, seconds: float) -> bool:
        if seconds:
            time.sleep(seconds)
            self.check()
        return True


def mismatch(theirs: str, ours: str) -> str:
    return f"it has Tocsin {theirs} and this is {ours}; install the same version on every worker"


SECONDS_TO_CONNECT = 10
SECONDS_FOR_FIRST_WORKER = 10
SECONDS_WITHOUT_WORKERS = 120
# GDELT states no limit, but it is somebody's server.
MOST_HANDS = 64

_SECONDS_BETWEEN_LOOKS = 0.5


class Workers:
    def __init__(
        self, client: Client, address: str, stage: Stage, url: str, stopping: threading.Event
    ) -> None:
        self._client, self._address, self._stage = client, address, stage
        self._url, self._stopping = url, stopping
        self._numbers = count()

    @property
    def hands(self) -> int:
        """Asked each time, since workers come and go."""
        with _explained(self._address):
            return min(max(self._threads(), 1), MOST_HANDS)

    def start(self, run: list[SlotFile]) -> Callable[[], Fetched]:
        with _explained(self._address):
            # The earliest run is the one that the writer waits for.
            future = self._client.submit(
                Stage.fetch, self._stage, self._url, run, pure=False, priority=-next(self._numbers)
            )
        return partial(self._wait, future)

    def _wait(self, future: "Future[Receipt]") -> Fetched:
        staffed_at = time.monotonic()
        with _explained(self._address):
            while not future.done():
                if self._stopping.is_set():
                    return Fetched(Batch())
                with suppress(TimeoutError):
                    future.exception(_SECONDS_BETWEEN_LOOKS)
                if future.done() or self._threads():
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > SECONDS_WITHOUT_WORKERS:
                    raise _no_workers(self._address)
            if future.status == "error":
                raise _on_worker("a worker", future.exception())
            receipt = future.result()
        return self._stage.collect(receipt)

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())


@contextmanager
def workers(address: str, root: str, name: str, url: str, stopping: threading.Event) -> Iterator[Workers]:
    storage = open_storage(root)
    stage = Stage(str(storage), f"{name}/{secrets.token_hex(4)}", version("tocsin"))
    with _connected(address) as client:
        with _explained(address):
            _await_workers(client, address)
            _check_versions(client, stage.tocsin)
        storage.remove(name)  # left by a backfill that was killed
        try:
            stage.open()
            with _explained(address):
                for worker, fault in sorted(client.run(stage.check, on_error="return").items()):
                    if fault and not _has_left(fault):
                        raise _on_worker(f"the worker {worker}", fault)
            yield Workers(client, address, stage, url, stopping)
        finally:
            storage.remove(name)


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    # Dask logs a traceback for each fault that is reported here in a line.
    for noisy in ("distributed", "distributed.client", "tornado.application", "asyncio"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except Exception:  # of many kinds, by the address's scheme and by what answers there
        raise ConfigError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler`, or correct --scheduler"
        ) from None
    try:
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=SECONDS_TO_CONNECT)


def _await_workers(client: Client, address: str) -> None:
    try:
        client.wait_for_workers(1, SECONDS_FOR_FIRST_WORKER)
    except TimeoutError:
        raise _no_workers(address) from None


def _check_versions(client: Client, ours: str) -> None:
    """With a function of the standard library, which a worker has whatever else it lacks."""
    for worker, theirs in sorted(client.run(version, "tocsin", on_error="return").items()):
        if isinstance(theirs, PackageNotFoundError):
            raise ConfigError(f"the worker {worker} lacks Tocsin; install version {ours} on every worker")
        if isinstance(theirs, str) and theirs != ours:
            raise _on_worker(f"the worker {worker}", ConfigError(mismatch(theirs, ours)))


def _has_left(fault: object) -> bool:
    return isinstance(fault, OSError)  # its own faults of storage are StoreErrors


def _no_workers(address: str) -> ConfigError:
    return ConfigError(f"the scheduler at {address} has no workers; start some with `dask worker {address}`")


def _on_worker(who: str, fault: object) -> StoreError:
    if isinstance(fault, TocsinError):
        return StoreError(f"{who} cannot help: {fault}")
    if isinstance(fault, KilledWorker):
        return StoreError(
            "several workers died on the same files; give them more memory, then run this again"
        )
    return StoreError(
        f"{who} failed with {_named(fault)}; check that it and the scheduler have this Tocsin and this Dask"
    )


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except TocsinError:
        raise
    except Exception as error:  # Dask's have no common root
        raise StoreError(
            f"lost the scheduler at {address} ({type(error).__name__}); check it, then run this again"
        ) from None


def _named(fault: object) -> str:
    first_line = str(fault).strip().partition("\n")[0]
    return f"{type(fault).__name__} ({first_line[:120]})"
