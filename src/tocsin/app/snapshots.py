"""Exports and snapshots of a workspace."""

import hashlib
import os
import socket
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import msgspec
import polars as pl
import tenacity

from tocsin import config
from tocsin._core.storage import Folder, Storage, open_storage
from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError, StoreError
from tocsin.signals.selection import Selection
from tocsin.signals.snapshots import layout, writer
from tocsin.signals.snapshots.layout import Manifest
from tocsin.signals.snapshots.writer import Sizes, Writer, intact_parts
from tocsin.signals.store import totals

_DIGESTS = "published.json"

# One process has a data directory open, so with these a claim in its name is that of a killed run.
_publishing, _exporting = threading.Lock(), threading.Lock()


class Destination(msgspec.Struct, frozen=True):
    """Settled by the command, because a running server has another working directory and older options."""

    location: str
    include_restricted: bool = False
    keep_last: int = config.PublishOptions().keep_last
    grace_seconds: int = 0
    force: bool = False  # even over a far larger snapshot of another store


def destination(
    directory: Path, location: str | None, keep_last: int | None = None, *, force: bool = False
) -> Destination:
    """What the user gave, and for the rest what `tocsin.toml` says."""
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
def export(workspace: Workspace, request: Destination) -> pl.DataFrame:
    storage = open_storage(request.location)

    def write(name: str) -> Sizes:
        return _write(
            workspace, request.include_restricted, lambda path, data: storage.write(f"{name}/{path}", data)
        )

    with _exporting:
        name, sizes = writer.export(storage, write, _publisher(workspace), workspace.clock())
    return pl.DataFrame([{"path": f"{storage}/{name}"} | asdict(sizes)])


@operation
def publish(workspace: Workspace, request: Destination) -> pl.DataFrame:
    return pl.DataFrame([msgspec.structs.asdict(publish_to(workspace, request))])


def export_as_zip(workspace: Workspace, file: IO[bytes]) -> str:
    """Gives the name of the one folder inside."""
    name = layout.export_name(workspace.clock())
    turn = threading.Lock()  # `zipfile` refuses a second thread instead of making it wait

    def put(path: str, data: bytes) -> None:
        with turn:
            archive.writestr(f"{name}/{path}", data)

    with zipfile.ZipFile(file, "w") as archive:
        _write(workspace, config.load(workspace.directory).include_restricted, put)
    return name


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(writer.OvertakenError),
    stop=tenacity.stop_after_attempt(3),
    reraise=True,
)
def publish_to(workspace: Workspace, to: Destination, proceed: Callable[[], None] = lambda: None) -> Manifest:
    """`proceed` is called before each file, and raises to give up."""
    storage = open_storage(to.location)

    def write(name: str) -> Sizes:
        latest = layout.version_in(storage.read(layout.LATEST))

        def put(path: str, data: bytes) -> None:
            proceed()
            storage.write(f"{name}/{path}", data)

        def take_over(path: str) -> bool:
            proceed()
            return storage.copy(f"{latest}/{path}", f"{name}/{path}")

        with _remembered_digests(workspace) as digests:
            reuse = {"earlier": intact_parts(storage, latest), "reuse": take_over, "digests": digests}
            return _write(workspace, to.include_restricted, put, **reuse)

    with _publishing:
        if not to.force:
            _check_replaceable(workspace, storage, to)
        # The workspace's clock has whole seconds.
        millis = workspace.clock() * 1000 + time.time_ns() // 10**6 % 1000
        manifest = writer.publish(storage, write, _publisher(workspace), millis)
        writer.prune(storage, to.keep_last, to.grace_seconds, workspace.clock())
    return manifest


def _check_replaceable(workspace: Workspace, storage: Storage, to: Destination) -> None:
    """A new or wiped store must not push out good versions. One that shrank after publishing them may."""
    latest = layout.version_in(storage.read(layout.LATEST))
    if not (latest and (manifest := layout.manifest(storage, latest))):
        return
    with workspace.database.reading() as db:
        records = sum(totals.by_source(db, _visible(workspace, to.include_restricted)).values())
    if 2 * records >= manifest.events:
        return
    contents = layout.contents(storage, latest)
    published = {part.digest for part in contents.of(layout.EVENTS).values()} if contents else set()
    if not (published and published <= set(_digests(workspace).values())):
        raise StoreError(
            f"{storage} has a snapshot of {manifest.events:,} events and {workspace.directory} has only "
            f"{records:,}; check --data, restore a backup, or replace it with `tocsin publish --force`"
        )


def _visible(workspace: Workspace, include_restricted: bool) -> Selection:
    restricted = tuple(name for name, source in workspace.sources.items() if source.restricted)
    return Selection(hidden_sources=() if include_restricted else restricted)


def _write(
    workspace: Workspace, include_restricted: bool, put: Callable[[str, bytes], None], **reuse: Any
) -> Sizes:
    """From one transaction, so that the records and their scores agree while ingest goes on."""
    visible = _visible(workspace, include_restricted)
    with workspace.database.reading() as db:
        return Writer(db, visible, put, **reuse).write(workspace.clock())


@contextmanager
def _remembered_digests(workspace: Workspace) -> Iterator[dict[str, str]]:
    """Without them a publish reads every date to find which have changed, so their loss does no harm."""
    cache, digests = Folder(workspace.directory / "cache"), _digests(workspace)
    yield digests
    with suppress(StoreError):
        cache.swap(_DIGESTS, cache.read(_DIGESTS), msgspec.json.encode(digests))  # its draft has one name


def _digests(workspace: Workspace) -> dict[str, str]:
    with suppress(StoreError, msgspec.DecodeError, UnicodeError):
        remembered = Folder(workspace.directory / "cache").read(_DIGESTS)
        return msgspec.json.decode(remembered or b"", type=dict[str, str])
    return {}


def _publisher(workspace: Workspace) -> bytes:
    """Hashed, since a root may be public."""
    place = f"{socket.gethostname()}:{workspace.directory.resolve()}"
    return hashlib.sha256(place.encode(errors="replace")).hexdigest().encode()
