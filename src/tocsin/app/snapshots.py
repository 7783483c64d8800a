"""Exporting the signals as Parquet, and publishing them as versions for the snapshot API."""

import hashlib
import os
import socket
import threading
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from tocsin import config
from tocsin._core.retry import retry
from tocsin._core.storage import Folder, Storage, open_storage
from tocsin.app.rpc import operation
from tocsin.app.signals import shareable
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError, StoreError
from tocsin.signals.snapshots import layout, writer
from tocsin.signals.snapshots.layout import Manifest
from tocsin.signals.snapshots.writer import Sizes, Writer, intact_parts
from tocsin.signals.store import totals

_DIGESTS = "published.json"

# Only one process has a data directory open. With these locks, any claim that already bears its name must be
# that of a killed run.
_publishing, _exporting = threading.Lock(), threading.Lock()


class Destination(msgspec.Struct, frozen=True):
    """Where and how to write a snapshot.

    The command settles it, because a running server has another working directory and older options.
    """

    location: str
    include_restricted: bool = False
    keep_last: int = config.PublishOptions().keep_last
    grace_seconds: int = 0
    force: bool = False  # even over a far larger snapshot of another store


def destination(
    directory: Path, location: str | None, keep_last: int | None = None, *, force: bool = False
) -> Destination:
    """Make a destination from what the user gave and, for the rest, from `tocsin.toml`."""
    options = config.load(directory)
    if location is None:
        if not (root := options.publish.root):
            raise InputError("there is nowhere to publish to; give ROOT, or set `root` under [publish]")
        location = root if "://" in root else str(directory / os.path.expanduser(root))  # noqa: PTH111
    return Destination(
        str(open_storage(location)),
        options.include_restricted,
        keep_last or options.publish.keep_last,
        options.publish.grace_seconds,
        force,
    )


@operation
def export(workspace: Workspace, to: Destination) -> tuple[str, Sizes]:
    """Write an export into a new folder, and return the folder's path and the numbers of rows."""
    storage = open_storage(to.location)

    def write(name: str) -> Sizes:
        return _write(
            workspace, to.include_restricted, lambda path, data: storage.write(f"{name}/{path}", data)
        )

    with _exporting:
        name, sizes = writer.export(storage, write, _publisher(workspace), workspace.clock())
    return f"{storage}/{name}", sizes


def export_as_zip(workspace: Workspace, file: IO[bytes]) -> str:
    """Write an export as a zip, and return the name of the one folder inside it."""
    name = layout.export_name(workspace.clock())
    lock = threading.Lock()  # `zipfile` refuses a second thread instead of making it wait

    def put(path: str, data: bytes) -> None:
        with lock:
            archive.writestr(f"{name}/{path}", data)

    with zipfile.ZipFile(file, "w") as archive:
        _write(workspace, config.load(workspace.directory).include_restricted, put)
    return name


@operation
def publish(workspace: Workspace, to: Destination) -> Manifest:
    """Publish a new version, and prune the old ones."""
    return publish_to(workspace, to)


def publish_to(workspace: Workspace, to: Destination, proceed: Callable[[], None] = lambda: None) -> Manifest:
    """Publish from this process. `proceed` is called before each file, and may raise to give up.

    If another publisher overtakes this one, it starts again, twice at most.
    """
    return retry(
        lambda: _publish_once(workspace, to, proceed),
        delays=(0, 0),
        when=lambda error: isinstance(error, writer.OvertakenError),
    )


def _publish_once(workspace: Workspace, to: Destination, proceed: Callable[[], None]) -> Manifest:
    storage = open_storage(to.location)

    def write(name: str) -> Sizes:
        latest = layout.version_in(storage.read(layout.LATEST))

        def put(path: str, data: bytes) -> None:
            proceed()
            storage.write(f"{name}/{path}", data)

        def reuse(path: str) -> bool:
            proceed()
            return storage.copy(f"{latest}/{path}", f"{name}/{path}")

        digests, earlier = _digests(workspace), intact_parts(storage, latest)
        sizes = _write(workspace, to.include_restricted, put, earlier=earlier, reuse=reuse, digests=digests)
        cache = Folder(workspace.directory / "cache")
        with suppress(StoreError):  # by a swap, so that a kill leaves at most one draft
            cache.swap(_DIGESTS, cache.read(_DIGESTS), msgspec.json.encode(digests))
        return sizes

    with _publishing:
        if not to.force:
            _check_replaceable(workspace, storage, to)
        # The workspace's clock has whole seconds.
        millis = workspace.clock() * 1000 + time.time_ns() // 10**6 % 1000
        manifest = writer.publish(storage, write, _publisher(workspace), millis)
        writer.prune(storage, to.keep_last, to.grace_seconds, workspace.clock())
    return manifest


def _check_replaceable(workspace: Workspace, storage: Storage, to: Destination) -> None:
    """Refuse to let a new or wiped store push out good versions. The store that published them may."""
    latest = layout.version_in(storage.read(layout.LATEST))
    if not (latest and (manifest := layout.manifest(storage, latest))):
        return
    with workspace.database.reading() as db:
        records = sum(totals.by_source(db, shareable(workspace, to.include_restricted)).values())
    if 2 * records >= manifest.events:
        return
    contents = layout.contents(storage, latest)
    published = {part.digest for part in contents.of(layout.EVENTS).values()} if contents else set()
    if not (published and published <= set(_digests(workspace).values())):
        raise StoreError(
            f"{storage} has a snapshot of {manifest.events:,} events and {workspace.directory} has only "
            f"{records:,}; check --data, restore a backup, or replace it with `tocsin publish --force`"
        )


def _write(
    workspace: Workspace, include_restricted: bool, put: Callable[[str, bytes], None], **options: Any
) -> Sizes:
    """Write a snapshot from one transaction, so that records and scores agree while ingest goes on."""
    visible = shareable(workspace, include_restricted)
    with workspace.database.reading() as db:
        return Writer(db, visible, put, **options).write(workspace.clock())


def _digests(workspace: Workspace) -> dict[str, str]:
    """Load the last publish's digests. Without them a publish only has to read every date again."""
    with suppress(StoreError, msgspec.DecodeError, UnicodeError):
        remembered = Folder(workspace.directory / "cache").read(_DIGESTS)
        return msgspec.json.decode(remembered or b"", type=dict[str, str])
    return {}


def _publisher(workspace: Workspace) -> bytes:
    """Name this machine and data directory. The name is hashed, since a root may be public."""
    place = f"{socket.gethostname()}:{workspace.directory.resolve()}"
    return hashlib.sha256(place.encode(errors="replace")).hexdigest().encode()
