"""The files of a data directory: checking the stores, discarding a damaged one, and replacing them all.

`find_damage` runs after every command, so this module imports DuckDB and the cities only where it needs them.
"""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from tocsin._core import clock, inventory, sqlite
from tocsin._core.inventory import DATABASES, SIGNALS, DamagedError
from tocsin._core.sqlite import RESTORING
from tocsin.errors import InputError, StoreError, TocsinError

log = logging.getLogger(__name__)

ASIDE = "before-restore-"
_DISCARDED = "discarded-"
STAMP = "%Y%m%dT%H%M%SZ"

_DRAFT = f"{RESTORING}.draft"
_NEW = "new"
# A larger signal store would delay each start, so it is read whole only if something else has changed it.
_LARGEST_VERIFIED_AT_START = 128 * 2**20
_COMPANION_SUFFIXES = ("-journal", "-shm", "-wal", ".wal")


def verify(directory: Path, *, beside_server: bool = False) -> dict[str, int]:
    """Read every store to its end, and return the number of rows in each.

    Beside a server the signal store is left out, since only one process can open it.
    """
    from tocsin.streets import store as cities

    counts = {name: verify_database(directory, name) for name in sqlite_files(directory)}
    # Any other SQLite file, such as the geocoders' cache, is no store: it may be deleted at any time.
    rows = {name: count for name, count in counts.items() if name in DATABASES}
    for name in cities.names(directory):
        cities.verify(directory, name)
        rows[cities.path_of(Path(), name).as_posix()] = 1
    if not beside_server and inventory.exists(directory, SIGNALS):
        rows[SIGNALS] = verify_database(directory, SIGNALS)
    return rows


def verify_database(directory: Path, name: str) -> int:
    """Read one database to its end, and return its number of rows."""
    if name != SIGNALS:
        return sqlite.verify(directory / name)
    from tocsin.signals.store import database

    return database.verify(directory / name)


def verify_before_serving(directory: Path) -> None:
    """Refuse a damaged database. A damaged city is only logged, since all else works without it."""
    from tocsin.streets import store as cities

    for name in sqlite_files(directory):
        if name in DATABASES:
            verify_database(directory, name)
    if (
        inventory.exists(directory, SIGNALS)
        and (directory / SIGNALS).stat().st_size <= _LARGEST_VERIFIED_AT_START
    ):
        verify_database(directory, SIGNALS)
    for name in cities.names(directory):
        try:
            cities.verify(directory, name)
        except StoreError as error:
            log.warning("%s", error)


def find_damage(directory: Path) -> Iterator[DamagedError]:
    """Yield an error for each damaged store. A large file is read only if something else has changed it."""
    for name in inventory.names(directory):
        try:
            _check_quickly(directory, name)
        except DamagedError as error:
            yield error
        except (TocsinError, OSError):  # any other fault is for the command that needs the store to report
            continue


def sqlite_files(directory: Path) -> list[str]:
    """List the SQLite files that the directory has, or ought to have."""
    names = {*inventory.names(directory), *(path.name for path in directory.glob("*.sqlite"))}
    return sorted(name for name in names if name.endswith(".sqlite"))


def discard(directory: Path, name: str) -> Path | None:
    """Set a damaged database aside, and return the folder that now holds it, unless it was missing.

    The caller must hold the directory's lock.
    """
    if name not in {*sqlite_files(directory), *DATABASES}:
        raise InputError(f"{name!r} is not a store; choose from {', '.join(DATABASES)}")
    with suppress(DamagedError):
        if inventory.exists(directory, name):
            verify_database(directory, name)
        raise InputError(f"{directory / name} is not damaged, so it stays; `tocsin doctor` checks the rest")
    aside = directory / f"{_DISCARDED}{clock.to_datetime(clock.now()):{STAMP}}"
    inventory.add(directory)
    for path in (directory / f"{name}{suffix}" for suffix in (*_COMPANION_SUFFIXES, "")):
        if path.exists():
            aside.mkdir(mode=0o700, exist_ok=True)
            path.rename(aside / path.name)
    inventory.remove(directory, name)
    if name == SIGNALS:  # or the empty store would pass for the one that published the last snapshot
        (directory / "cache" / "published.json").unlink(missing_ok=True)
    return aside if aside.exists() else None


def is_housekeeping(name: str) -> bool:
    """Return whether an entry of the data directory is no part of its data, and so stays where it is."""
    return name.endswith(".lock") or name.startswith((ASIDE, _DISCARDED, RESTORING)) or name == "lost+found"


def contents(directory: Path) -> list[Path]:
    """List the entries of the directory that are its data."""
    return sorted(path for path in directory.iterdir() if not is_housekeeping(path.name))


@contextmanager
def replace_contents(directory: Path, aside: Path | None) -> Iterator[Path]:
    """Give a folder to fill. If the block ends well, its files move in and the old ones move to `aside`.

    A kill leaves either the old files or the new. The directory may be a mount point, so it cannot itself
    be renamed. Instead one rename commits to the draft, and whoever next holds the lock finishes the moves.
    """
    draft = directory / _DRAFT
    try:
        draft.mkdir(mode=0o700)
        (draft / _NEW).mkdir()
        if aside:
            (draft / aside.name).mkdir(mode=0o700)
        yield draft / _NEW
        for folder, _, _ in os.walk(draft):
            sync_folder(Path(folder))
        draft.rename(directory / RESTORING)
    finally:
        finish_replacement(directory)


def finish_replacement(directory: Path) -> None:
    """Delete a draft, and complete a committed replacement. Every step is safe to repeat."""
    shutil.rmtree(directory / _DRAFT, ignore_errors=True)
    committed = directory / RESTORING
    if not committed.is_dir():
        return
    sync_folder(directory)
    # While the old files' folder is still in here, no new file has moved.
    for aside in list(committed.glob(f"{ASIDE}*")):
        _move(contents(directory), aside)
        _move([aside], directory)
    _move(list(committed.glob(f"{_NEW}/*")), directory)
    shutil.rmtree(committed)


def sync_folder(folder: Path) -> None:
    """Make a folder's entries outlast a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _move(paths: list[Path], folder: Path) -> None:
    for path in paths:
        path.replace(folder / path.name)
    sync_folder(folder)


def _check_quickly(directory: Path, name: str) -> None:
    if name not in DATABASES:  # a city
        if not (directory / name).is_file() or not (directory / name).stat().st_size:
            from tocsin.streets import store as cities

            cities.verify(directory, Path(name).parent.name)
    elif not inventory.exists(directory, name):
        return
    elif name.endswith(".sqlite"):
        sqlite.verify_if_small(directory / name)
    elif not inventory.is_unchanged(directory, name):
        with suppress(filelock.Timeout), filelock.FileLock(directory / inventory.LOCK_FILE, blocking=False):
            verify_database(directory, name)
            inventory.mark_intact(directory, name)
