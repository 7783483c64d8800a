"""Puts other contents in the data directory: all of them or, whenever it is killed, none.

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


def stays(name: str) -> bool:
    """Whether this entry of the data directory is no part of its data."""
    return name.endswith(".lock") or name.startswith((ASIDE, DISCARDED, RESTORING)) or name == "lost+found"


def contents(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not stays(path.name))


@contextmanager
def replacement(directory: Path, aside: Path | None) -> Iterator[Path]:
    """A folder to fill. If the block ends well, what is there now moves to `aside`, and these move in."""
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
    """Drops a draft, and completes a committed replacement. Every step may be taken again."""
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
    """Makes its entries outlast a power cut. Windows has no such call."""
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
