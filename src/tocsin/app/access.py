"""DuckDB allows one process per file. Whoever comes second goes through the server, or waits a turn."""

import logging
import os
import socket
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import msgspec

from tocsin import config
from tocsin._core.inventory import LOCK_FILE
from tocsin.app import replacement
from tocsin.app.workspace import Workspace
from tocsin.errors import StoreError

if TYPE_CHECKING:
    from tocsin.app.rpc import Remote

log = logging.getLogger(__name__)

SERVER_FILE = "server.json"

_POLL_SECONDS = 0.1
_POLLS_BEFORE_SAYING = 20


class ServerAddress(msgspec.Struct):
    """How a command reaches the running server. Reading the data directory is what earns the key."""

    url: str
    key: str


@contextmanager
def connect(directory: Path) -> Iterator["Workspace | Remote"]:
    with lock_or_find_server(directory) as remote, remote or Workspace(directory) as backend:
        yield backend


@contextmanager
def open_for_serving(directory: Path) -> Iterator[Workspace]:
    with lock_or_find_server(directory) as remote:
        if remote:
            raise StoreError(
                f"Tocsin already serves {directory} at {remote.url}; stop it, or choose another --data"
            )
        from tocsin.app import stores  # it needs the geocoder's libraries

        stores.verify_before_serving(directory)
        with Workspace(directory) as workspace:
            yield workspace


@contextmanager
def job_lock(directory: Path, job: str) -> Iterator[str]:
    """Refuses a second `job`. Gives a lasting name for scratch space, so that what a kill left is found."""
    with ExitStack() as held:
        with config.using(directory):
            try:
                held.enter_context(filelock.FileLock(directory / f"{job}.lock").acquire(blocking=False))
            except filelock.Timeout:
                raise StoreError(f"another {job} of {directory} is running; wait for it to end") from None
        place = os.fsencode(f"{socket.gethostname()}:{directory.resolve()}")
        yield f"tocsin-{job}-{zlib.crc32(place):08x}"


@contextmanager
def announce(directory: Path, server: ServerAddress) -> Iterator[None]:
    path = directory / SERVER_FILE
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(msgspec.json.encode(server))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def lock_or_find_server(directory: Path) -> Iterator["Remote | None"]:
    """The running server or, once the directory is ours, None."""
    with ExitStack() as held:
        with config.using(directory):
            remote = _wait(directory, held)
        yield remote


def _wait(directory: Path, held: ExitStack) -> "Remote | None":
    lock = filelock.FileLock(directory / LOCK_FILE)
    polls = 0
    while True:
        try:
            held.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            if server := _announced(directory):
                from tocsin.app.rpc import Remote

                return Remote(server.url, server.key)
        else:
            (directory / SERVER_FILE).unlink(missing_ok=True)  # left by a server that was killed
            replacement.finish(directory)
            return None
        if (polls := polls + 1) == _POLLS_BEFORE_SAYING:
            log.warning("Waiting for another tocsin command to finish with %s", directory)
        time.sleep(_POLL_SECONDS)


def running_server(directory: Path) -> ServerAddress | None:
    """Unlike `connect`, this makes no file and waits for no other command."""
    if server := _announced(directory):
        with suppress(filelock.Timeout), filelock.FileLock(directory / LOCK_FILE, blocking=False):
            return None  # the announcement is that of a server that was killed
    return server


def _announced(directory: Path) -> ServerAddress | None:
    try:
        return msgspec.json.decode((directory / SERVER_FILE).read_bytes(), type=ServerAddress)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):  # none yet, or not whole
        return None
