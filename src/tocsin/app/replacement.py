"""Replacing the contents of a data directory, so that a kill leaves either the old files or the new.

The directory may be a mount point, so it cannot itself be renamed. Instead the new files are made in a
draft, one rename commits to them, and whoever next holds the directory's lock finishes the moves.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin._core.sqlite import RESTORING

ASIDE = "before-restore-"
DISCARDED = "discarded-"
STAMP = "%Y%m%dT%H%M%SZ"

_DRAFT = f"{RESTORING}.draft"
_NEW = "new"


def is_housekeeping(name: str) -> bool:
    """Return whether an entry of the data directory is no part of its data, and so stays where it is."""
    return name.endswith(".lock") or name.startswith((ASIDE, DISCARDED, RESTORING)) or name == "lost+found"


def contents(directory: Path) -> list[Path]:
    """List the entries of the directory that are its data."""
    return sorted(path for path in directory.iterdir() if not is_housekeeping(path.name))


@contextmanager
def replace_contents(directory: Path, aside: Path | None) -> Iterator[Path]:
    """Give a folder to fill. If the block ends well, its files move in and the old ones move to `aside`."""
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
        finish(directory)


def finish(directory: Path) -> None:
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
