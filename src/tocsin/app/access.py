"""Opening a data directory, or finding the server that has it open.

DuckDB allows one process per file. That process holds the directory's lock. A command that comes second
goes through the server, if the holder is one, and otherwise waits for the lock.
"""

import itertools
import logging
import os
import socket
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock
import msgspec

from tocsin import config
from tocsin._core.inventory import LOCK_FILE
from tocsin.app import stores
from tocsin.app.rpc import Backend, Remote
from tocsin.app.workspace import Workspace
from tocsin.errors import StoreError

log = logging.getLogger(__name__)

SERVER_FILE = "server.json"

_POLL_SECONDS = 0.1
_POLLS_BEFORE_WARNING = 20


class ServerAddress(msgspec.Struct):
    """The content of `server.json`. Only somebody who can read the data directory learns the key."""

    url: str
    key: str


@contextmanager
def connect(directory: Path) -> Iterator[Backend]:
    """Give the backend on which to call operations: the running server, or else the workspace itself."""
    with lock_or_find_server(directory) as server, server or Workspace(directory) as backend:
        yield backend


@contextmanager
def open_for_serving(directory: Path) -> Iterator[Workspace]:
    """Open the workspace for a server, unless another serves it or a database is damaged."""
    with lock_or_find_server(directory) as server:
        if server:
            raise StoreError(
                f"Tocsin already serves {directory} at {server.url}; stop it, or choose another --data"
            )
        stores.verify_before_serving(directory)
        with Workspace(directory) as workspace:
            yield workspace


@contextmanager
def lock(directory: Path) -> Iterator[None]:
    """Hold the directory's lock for work that cannot be done beside a server."""
    with lock_or_find_server(directory) as server:
        if server:
            raise StoreError(f"Tocsin is serving {directory} at {server.url}; stop it first")
        yield


@contextmanager
def lock_or_find_server(directory: Path) -> Iterator[Remote | None]:
    """Give the running server or, if there is none, hold the directory's lock and give None."""
    with ExitStack() as held:
        with config.using(directory):
            server = _wait_for_lock(directory, held)
        yield server


def running_server(directory: Path) -> Remote | None:
    """Return the running server, if any. This makes no file and waits for no other command."""
    if server := _announced_server(directory):
        with suppress(filelock.Timeout), filelock.FileLock(directory / LOCK_FILE, blocking=False):
            return None  # the server that left the file was killed
    return server


@contextmanager
def announce(directory: Path, address: ServerAddress) -> Iterator[None]:
    """Tell other commands where this server listens, for the length of a `with` block."""
    path = directory / SERVER_FILE
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(msgspec.json.encode(address))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def job_lock(directory: Path, job: str) -> Iterator[str]:
    """Refuse a second run of a long job, such as a backup, and give a name for its scratch space.

    The name is the same each time, so that the next run finds what a killed one has left.
    """
    with ExitStack() as held:
        with config.using(directory):
            try:
                held.enter_context(filelock.FileLock(directory / f"{job}.lock").acquire(blocking=False))
            except filelock.Timeout:
                raise StoreError(f"another {job} of {directory} is running; wait for it to end") from None
        place = os.fsencode(f"{socket.gethostname()}:{directory.resolve()}")
        yield f"tocsin-{job}-{zlib.crc32(place):08x}"


def _wait_for_lock(directory: Path, held: ExitStack) -> Remote | None:
    """Wait for the lock and add it to `held`, or return the server as soon as the holder announces one."""
    file_lock = filelock.FileLock(directory / LOCK_FILE)
    for attempt in itertools.count():
        with suppress(filelock.Timeout):
            held.enter_context(file_lock.acquire(timeout=_POLL_SECONDS if attempt else 0))
            break
        if server := _announced_server(directory):
            return server
        if attempt == _POLLS_BEFORE_WARNING:
            log.warning("Waiting for another tocsin command to finish with %s", directory)
    (directory / SERVER_FILE).unlink(missing_ok=True)  # left by a server that was killed
    stores.finish_replacement(directory)
    return None


def _announced_server(directory: Path) -> Remote | None:
    try:
        address = msgspec.json.decode((directory / SERVER_FILE).read_bytes(), type=ServerAddress)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):  # not written yet, or only in part
        return None
    return Remote(address.url, address.key)
