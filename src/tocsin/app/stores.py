"""Checks all the stores of a data directory, and sets a damaged one aside."""

import logging
from pathlib import Path

from tocsin._core import clock, inventory, sqlite
from tocsin._core.inventory import DATABASES, SIGNALS, DamagedError
from tocsin.app import replacement
from tocsin.errors import InputError, StoreError
from tocsin.signals.store import database
from tocsin.streets import store as cities

log = logging.getLogger(__name__)

# Larger signals would delay each start. They are read whole then only if Tocsin did not leave them so.
_VERIFIED_AT_START = 128 * 2**20
_COMPANIONS = ("", ".wal", "-wal", "-shm", "-journal")


def verify(directory: Path) -> dict[str, int]:
    """Reads every store to its end, and gives the number of rows in each. No server may be running."""
    rows = verify_beside_server(directory)
    if inventory.exists(directory, SIGNALS):
        rows[SIGNALS] = database.verify(directory / SIGNALS)
    return rows


def verify_beside_server(directory: Path) -> dict[str, int]:
    """Reads and counts every store but the signals, which only one process can open."""
    counts = {name: sqlite.verify(directory / name) for name in sqlite_files(directory)}
    # Any other SQLite file, such as the geocoders' cache, is no store: it may be deleted at any time.
    rows = {name: count for name, count in counts.items() if name in DATABASES}
    for name in cities.names(directory):
        cities.verify(directory, name)
        rows[cities.path_of(Path(), name).as_posix()] = 1
    return rows


def verify_before_serving(directory: Path) -> None:
    """Refuses a damaged database. A damaged city is only reported, since all else works without it."""
    for name in sqlite_files(directory):
        if name in DATABASES:
            sqlite.verify(directory / name)
    if inventory.exists(directory, SIGNALS) and (directory / SIGNALS).stat().st_size <= _VERIFIED_AT_START:
        database.verify(directory / SIGNALS)
    for name in cities.names(directory):
        try:
            cities.verify(directory, name)
        except StoreError as error:
            log.warning("%s", error)


def sqlite_files(directory: Path) -> list[str]:
    """Lists the SQLite files that the directory has, or ought to have."""
    names = {*inventory.names(directory), *(path.name for path in directory.glob("*.sqlite"))}
    return sorted(name for name in names if name.endswith(".sqlite"))


def discard(directory: Path, name: str) -> Path | None:
    """Sets a damaged database aside, and gives the folder that now holds it, unless it was missing.

    The caller holds the directory's lock.
    """
    if name not in {*sqlite_files(directory), *DATABASES}:
        raise InputError(f"{name!r} is not a store; choose from {', '.join(DATABASES)}")
    if _is_whole(directory, name):
        raise InputError(f"{directory / name} is not damaged, so it stays; `tocsin doctor` checks the rest")
    aside = directory / f"{replacement.DISCARDED}{clock.to_datetime(clock.now()):{replacement.STAMP}}"
    inventory.add(directory)
    for path in (directory / f"{name}{ending}" for ending in reversed(_COMPANIONS)):
        if path.exists():
            aside.mkdir(mode=0o700, exist_ok=True)
            path.rename(aside / path.name)
    inventory.remove(directory, name)
    if name == SIGNALS:  # or the empty store would pass for the one that published the last snapshot
        (directory / "cache" / "published.json").unlink(missing_ok=True)
    return aside if aside.exists() else None


def _is_whole(directory: Path, name: str) -> bool:
    try:
        if inventory.exists(directory, name):
            (database.verify if name == SIGNALS else sqlite.verify)(directory / name)
    except DamagedError:
        return False
    return True
