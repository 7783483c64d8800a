"""Checks all the stores for damage, quickly enough to run after every command."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import filelock

from tocsin._core import inventory, sqlite
from tocsin._core.inventory import DamagedError
from tocsin.errors import TocsinError


def found_in(directory: Path) -> Iterator[DamagedError]:
    """Yields an error for each damaged store. A large file is read only if something else has changed it."""
    for name in inventory.names(directory):
        try:
            _check(directory, name)
        except DamagedError as error:
            yield error
        except (TocsinError, OSError):  # any other fault is for the command that needs the store to report
            continue


def _check(directory: Path, name: str) -> None:
    if name not in inventory.DATABASES:  # a city
        if not (directory / name).is_file() or not (directory / name).stat().st_size:
            from tocsin.streets import store

            store.verify(directory, Path(name).parent.name)
    elif not inventory.exists(directory, name):
        return
    elif name.endswith(".sqlite"):
        sqlite.verify_if_small(directory / name)
    elif not inventory.is_unchanged(directory, name):
        with suppress(filelock.Timeout), filelock.FileLock(directory / inventory.LOCK_FILE, blocking=False):
            from tocsin.signals.store import database

            database.verify(directory / name)
            inventory.mark_intact(directory, name)
