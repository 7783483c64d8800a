"""Backing up the whole data directory as one archive, and restoring it."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from tocsin._core import clock, inventory, sqlite
from tocsin._core.inventory import SIGNALS, STATE, DamagedError
from tocsin.app import access, backup_archive, stores
from tocsin.app.backup_archive import Manifest, OnBytes, Reader, Writer
from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.config import SIGN_INS_FILE
from tocsin.errors import InputError, StoreError
from tocsin.signals.store import database

OnProgress = Callable[[int, int], None]  # of the bytes that are done, and their total

_CACHE = "cache"
_SQLITE_COMPANIONS = (".sqlite-wal", ".sqlite-shm", ".sqlite-journal")
# Inside the data directory, which may be the only place where the server can write.
_SIGNALS_COPY = Path(_CACHE, "backup", SIGNALS)

_copying = threading.Lock()


def back_up(
    directory: Path,
    destination: Path,
    on_progress: OnProgress = lambda done, total: None,
    *,
    force: bool = False,
) -> tuple[Path, Manifest]:
    """Save the directory as one archive, with or without a running server, and return its path and manifest.

    If `destination` is a folder, the archive is named after the time. With `force`, it replaces
    an earlier archive that holds far more.
    """
    created = clock.to_datetime(clock.now())
    if destination.is_dir():
        destination /= f"tocsin-{created:{stores.STAMP}}.zip"
    try:
        _check_places(directory, destination)
        with (
            access.job_lock(directory, "backup") as name,
            _scratch(destination.with_name(f".{name}")) as scratch,
            _stable_copies(directory, scratch) as (files, rows),
        ):
            if destination.exists() and not force:
                _check_replaceable(destination, rows, scratch)
            on_bytes = _counter(on_progress, sum(map(_size, files.values())))
            with backup_archive.writing(scratch / "draft", on_bytes) as writer:
                for listed, path in files.items():
                    _add(writer, directory, listed, path)
                manifest = writer.finish(created, _folder_modes(directory, files), rows)
            try:
                check_backup(scratch / "draft", scratch=scratch)
            except InputError as error:
                raise StoreError(
                    f"the new backup of {directory} does not restore; check the disks"
                ) from error
            (scratch / "draft").replace(destination)
            stores.sync_folder(destination.parent)
    except OSError as error:
        raise StoreError(
            f"cannot back up to {destination}: {error.strerror}; check the free space and permissions"
        ) from None
    return destination, manifest


def check_backup(
    path: Path, on_progress: OnProgress = lambda done, total: None, scratch: Path | None = None
) -> Manifest:
    """Refuse any archive that `restore` would. The stores are unpacked for a moment, in `scratch`."""
    with backup_archive.reading(path) as backup:
        _check_names(backup)
        _count_rows(backup, scratch, on_progress)
        return backup.manifest


def restore_backup(
    directory: Path, path: Path, *, replace: bool, on_progress: OnProgress = lambda done, total: None
) -> tuple[Manifest, Path | None]:
    """Restore a backup, and return its manifest and the folder that holds the former contents, if any."""
    with backup_archive.reading(path) as backup:
        on_bytes = _counter(on_progress, 2 * backup.manifest.size)
        try:
            _check_room(directory, backup.manifest.size, "choose another --data")
            _check_names(backup)
            for entry in backup.manifest.files:  # every checksum is verified before anything is touched
                for chunk in backup.chunks(entry):
                    on_bytes(len(chunk))
            directory.mkdir(_folder_mode(backup, "."), parents=True, exist_ok=True)
            with access.lock(directory):
                aside = _folder_for_former_data(directory, replace)
                _check_unused(directory)
                with stores.replace_contents(directory, aside) as folder:
                    _unpack(backup, folder, on_bytes, sync=True)
                    inventory.write(folder, dict.fromkeys(_verify_stores(backup, folder)))
                    _check_unused(directory)
        except OSError as error:
            raise StoreError(
                f"cannot restore into {directory}: {error.strerror}; check its free space and permissions"
            ) from None
        return backup.manifest, aside


@operation
def copy_signals(workspace: Workspace) -> None:
    """Copy the signal store into the cache as one transaction sees it, so that writers never wait."""
    path, reading = workspace.directory / _SIGNALS_COPY, workspace.database.reading
    with _copying:  # the server goes on with a copy whose command was killed
        path.unlink(missing_ok=True)
        with reading() as db:
            db.run("ATTACH '{}' AS backup".format(str(path).replace("'", "''")))
        try:
            with reading() as db:
                db.run(f"COPY FROM DATABASE {Path(SIGNALS).stem} TO backup")
        finally:
            with reading() as db:
                db.run("DETACH backup")


def _may_be_backed_up(listed: str) -> bool:
    """Return whether a backup may hold this path. Those of the first release also hold the sign-ins."""
    top = listed.partition("/")[0]
    is_transient = (
        top in (access.SERVER_FILE, _CACHE) or top.startswith(inventory.FILE) or stores.is_housekeeping(top)
    )
    return not is_transient and not listed.endswith(_SQLITE_COMPANIONS)


def _counter(on_progress: OnProgress, total: int) -> OnBytes:
    done = 0

    def add(size: int) -> None:
        nonlocal done
        on_progress(done := done + size, total)

    return add


def _check_places(directory: Path, destination: Path) -> None:
    if not directory.is_dir() or not (
        inventory.names(directory) or any(_may_be_backed_up(path.name) for path in directory.iterdir())
    ):
        raise InputError(f"{directory} holds nothing to back up; name the data directory with --data")
    if not destination.parent.is_dir():
        raise InputError(f"there is no folder {destination.parent}; make it, or choose another place")
    if destination.parent.resolve().is_relative_to(directory.resolve()):
        raise InputError(f"a backup inside {directory} would be lost with it; choose a place outside")
    if destination.exists() and not (destination.is_file() and backup_archive.is_backup(destination)):
        raise InputError(f"{destination} exists and is not a backup; choose another name")


def _check_replaceable(destination: Path, rows: dict[str, int], scratch: Path) -> None:
    """Refuse to replace a much fuller backup, as a new or wiped data directory would."""
    try:
        with backup_archive.reading(destination) as former:
            if (earlier := former.manifest.rows) is None:
                earlier = _count_rows(former, scratch)
    except InputError:  # it cannot be restored, so nothing is lost with it
        return
    except StoreError as error:
        raise StoreError(
            f"cannot tell whether {destination} holds more, so it was kept: {error}, or add --force"
        ) from None
    for name in (SIGNALS, STATE):
        if 2 * rows.get(name, 0) < earlier.get(name, 0):
            raise InputError(
                f"{destination} holds {earlier[name]:,} rows of {name} and this backup only "
                f"{rows.get(name, 0):,}, so it was kept; choose another name, or add --force"
            )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    shutil.rmtree(folder, ignore_errors=True)  # left by a backup that was killed
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _stable_copies(directory: Path, scratch: Path) -> Iterator[tuple[dict[str, Path], dict[str, int]]]:
    """Give for each path of the archive a file that nobody is changing, and the rows in each store.

    Only databases change in place, so only they are copied. A damaged store raises an error.
    """
    with access.lock_or_find_server(directory) as server, ExitStack() as held:
        rows = stores.verify(directory, beside_server=bool(server))
        files = dict(_walk(directory, "", ()))
        # Before the signals, so that these never speak of a record that the backup lacks.
        for number, listed in enumerate(name for name in files if name.endswith(".sqlite")):
            sqlite.copy(files[listed], scratch / str(number))
            files[listed] = scratch / str(number)
        if server:
            inventory.exists(directory, SIGNALS)  # raises if the file is lost
            (directory / _CACHE).mkdir(exist_ok=True)
            held.enter_context(_scratch(directory / _SIGNALS_COPY.parent))
            # Filling this disk would stop the server's own writes.
            if shutil.disk_usage(directory).free < _size(directory / SIGNALS):
                raise StoreError(
                    f"{directory} has no room for a copy of {SIGNALS}; free some, or stop the server"
                )
            with server:
                copy_signals(server)
            files[SIGNALS] = directory / _SIGNALS_COPY
            rows[SIGNALS] = database.verify(files[SIGNALS])
            files = {listed: path for listed, path in files.items() if not listed.startswith(f"{SIGNALS}.")}
        yield files, rows


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Yield each file with its path in the archive. Links are followed, since their targets are data too."""
    if folder.resolve() in above:
        return
    try:
        paths = sorted(folder.iterdir())
    except FileNotFoundError:  # somebody's scratch folder
        return
    except OSError as error:
        raise _unreadable(folder, error) from None
    for path in paths:
        listed = prefix + path.name
        # Restoring the sign-ins would bring back those that have ended since.
        if not _may_be_backed_up(listed) or listed == SIGN_INS_FILE:
            continue
        if not backup_archive.is_safe_path(listed):
            raise InputError(f"an archive cannot hold the name {str(path)!a}; rename it")
        if path.is_dir():
            yield from _walk(path, f"{listed}/", (*above, folder.resolve()))
        elif path.is_file():
            yield listed, path


def _add(writer: Writer, directory: Path, listed: str, path: Path) -> None:
    try:
        mode, content = (directory / listed).stat().st_mode & 0o777, path.open("rb")
    except FileNotFoundError:
        if path == directory / listed:  # removed since the walk, as a draft is
            return
        raise
    except OSError as error:
        raise _unreadable(path, error) from None
    with content:
        writer.add(listed, content, mode)


def _folder_modes(directory: Path, files: Iterable[str]) -> dict[str, int]:
    """Return the mode of each folder, which may be all that keeps its files private."""
    modes = {}
    for folder in sorted(backup_archive.folders_of(files)):
        with suppress(FileNotFoundError):
            modes[folder] = (directory / folder).stat().st_mode & 0o777
    return modes


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _unreadable(path: Path, error: OSError) -> StoreError:
    return StoreError(f"cannot read {path}: {error.strerror}; run the backup as the user who owns it")


def _count_rows(
    backup: Reader, scratch: Path | None, on_progress: OnProgress = lambda done, total: None
) -> dict[str, int]:
    """Unpack the archive into a temporary folder, read each store whole and return its number of rows."""
    try:
        with tempfile.TemporaryDirectory(prefix="tocsin-", dir=scratch) as folder:
            otherwise = "choose another place" if scratch else "set TMPDIR to a larger disk"
            _check_room(Path(folder), backup.manifest.size, otherwise)
            _unpack(backup, Path(folder), _counter(on_progress, backup.manifest.size), sync=False)
            return _verify_stores(backup, Path(folder))
    except OSError as error:
        raise StoreError(f"cannot check {backup.path}: {error.strerror}; check the free disk space") from None


def _check_names(backup: Reader) -> None:
    for entry in backup.manifest.files:
        if not _may_be_backed_up(entry.path):
            raise backup.refusal(f"it names {entry.path[:80]!r}, which no backup holds")


def _check_room(directory: Path, size: int, otherwise: str) -> None:
    free = shutil.disk_usage(next(each for each in (directory, *directory.parents) if each.exists())).free
    if free < size:
        raise StoreError(
            f"the backup unpacks to {size / 1e6:,.0f} MB and {directory} has room for {free / 1e6:,.0f}; "
            f"free some, or {otherwise}"
        )


def _folder_for_former_data(directory: Path, replace: bool) -> Path | None:
    former = [path.name for path in stores.contents(directory)]
    if not set(former) - {_CACHE, inventory.FILE}:
        return None
    if not replace:
        raise InputError(
            f"{directory} is not empty; add --replace, which keeps its files aside, or choose another --data"
        )
    names = (f"{stores.ASIDE}{clock.to_datetime(second):{stores.STAMP}}" for second in count(clock.now()))
    return next(directory / name for name in names if not (directory / name).exists())


def _check_unused(directory: Path) -> None:
    """Refuse while a command on notices, zones or watched sources runs, since those take no lock."""
    if any(map(sqlite.is_in_use, directory.glob("*.sqlite"))):
        raise StoreError(f"another command is using {directory}; wait for it to end")


def _unpack(backup: Reader, folder: Path, on_bytes: OnBytes, *, sync: bool) -> None:
    for inner in sorted(backup_archive.folders_of(entry.path for entry in backup.manifest.files) - {"."}):
        (folder / inner).mkdir()
        (folder / inner).chmod(_folder_mode(backup, inner))
    for entry in backup.manifest.files:
        path = folder / entry.path
        # A login file is never readable by others, even for a moment.
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            for chunk in backup.chunks(entry):
                file.write(chunk)
                on_bytes(len(chunk))
            file.flush()
            path.chmod(entry.mode)
            if sync:
                os.fsync(file.fileno())


def _folder_mode(backup: Reader, folder: str) -> int:
    return backup.manifest.folders.get(folder, 0) | 0o700


def _verify_stores(backup: Reader, folder: Path) -> dict[str, int]:
    """Read the unpacked stores, since checksums do not tell whether they were whole when saved."""
    inventory.write(folder, {})  # the manifest has already said which stores there are
    try:
        return stores.verify(folder)
    except DamagedError as error:
        name = error.path.relative_to(folder).as_posix()
        raise backup.refusal(f"its {name} is damaged ({error.reason})") from None
    except StoreError as error:
        raise StoreError(f"{backup.path}: {str(error).replace(f'{folder}{os.sep}', '')}") from None
