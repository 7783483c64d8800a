"""Commands that fill, save and bring back the data directory."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.errors import InputError, StoreError

if TYPE_CHECKING:
    from tocsin.app.backup_archive import Manifest

commands = typer.Typer()

_INTERRUPTED = 130
_SECONDS_BETWEEN_LINES = 30


@commands.command()
def backfill(
    context: typer.Context,
    start: Annotated[
        str, typer.Option(metavar="TIME", help="From this ISO 8601 date or time; UTC unless it says.")
    ],
    end: Annotated[
        str | None, typer.Option(metavar="TIME", help="Up to, and not including, this. Default: now.")
    ] = None,
    retry_missing: Annotated[
        bool, typer.Option("--retry-missing", help="Ask again for files that GDELT did not have.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Fetch on this Dask cluster, not on local threads.")
    ] = None,
    storage: Annotated[
        str | None,
        typer.Option(
            metavar="ROOT", help="A folder or s3:// URL that its workers share. Default: DIR/cache."
        ),
    ] = None,
    style: Format = Style.TABLE,
) -> None:
    """Fetch GDELT's history. Run it again to go on where it stopped."""
    import polars as pl

    from tocsin._core.clock import to_span
    from tocsin.app import backfill as running

    if not start.strip():
        raise InputError("--start is empty; give a date such as 2025-01-31")
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler is empty; give an address such as tcp://scheduler.example:8786")
    if storage and not scheduler:
        raise InputError("--storage is for a cluster's workers; add --scheduler, or leave it out")
    job = running.Job(to_span(start, end), retry_missing, scheduler, storage)
    with _stoppable() as stopping, _progress_or_lines("Fetching") as on_progress:
        summary = running.backfill(context.obj, job, stopping, terminal.say, on_progress)

    files = {
        name: getattr(summary, f"files_{name}") for name in ("fetched", "missing", "failed", "known", "left")
    }
    counts = asdict(summary.counts)
    if style is Style.TABLE:
        for label, numbers in (("Files", files), ("Records", counts)):
            print(f"{label}:", ", ".join(f"{count:,} {name}" for name, count in numbers.items()))
    else:
        terminal.write([pl.DataFrame([{f"files_{name}": n for name, n in files.items()} | counts])], style)
    if summary.counts.failed:
        terminal.say("`tocsin log` says why rows failed.")
    if summary.fault:
        terminal.complain(summary.fault)
        raise typer.Exit(1)
    if summary.files_left:
        terminal.complain("stopped before the end; run the same command to go on")
        raise typer.Exit(_INTERRUPTED)


@commands.command()
def backup(
    context: typer.Context,
    destination: Annotated[
        str,
        typer.Argument(metavar="FILE", help="The zip to write, or a folder for one named after the time."),
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Replace an archive even if it holds far more.")
    ] = False,
    style: Format = Style.TABLE,
) -> None:
    """Save the whole data directory as one archive. Safe while the server runs."""
    from tocsin.app import backup as saving

    path = _path(destination)
    if destination.endswith(("/", os.sep)) and not path.is_dir():
        raise InputError(f"there is no folder {path}; make it, or name a file")
    with terminal.progress("Saving") as on_progress:
        path, manifest = saving.back_up(context.obj, path, on_progress, force=force)
    _report(f"Saved {_contents(manifest)} to {path}", path, manifest, style)


@commands.command()
def restore(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="What `tocsin backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Restore over existing data, which is kept aside.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only test that the archive would restore.")] = False,
    style: Format = Style.TABLE,
) -> None:
    """Make the data directory what a backup holds. The server must be stopped."""
    from tocsin.app import backup as restoring

    path, aside = _path(file), None
    with terminal.progress("Checking" if check else "Restoring") as on_progress:
        if check:
            manifest = restoring.check(path, on_progress)
        else:
            manifest, aside = restoring.restore(context.obj, path, replace=replace, on_progress=on_progress)
    held = f"{_contents(manifest)} of {manifest.created:%Y-%m-%d %H:%M} UTC"
    _report(
        f"{path} is whole: {held}" if check else f"Restored {held} to {context.obj}", path, manifest, style
    )
    if aside:
        terminal.say(f"The former data is in {aside}; delete it once you are sure.")


@commands.command()
def discard(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="STORE", help="The file's name, such as state.sqlite.")],
) -> None:
    """Set a damaged store aside and go on with an empty one, when there is no backup to restore."""
    from tocsin.app import access, stores

    with access.lock_or_find_server(context.obj) as server:
        if server:
            raise StoreError(f"Tocsin is serving {context.obj} at {server.url}; stop it first")
        aside = stores.discard(context.obj, Path(name).name)
    print(terminal.inert(f"{name} starts empty." + (f" The damaged file is in {aside}." if aside else "")))


@commands.command()
def prune(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    style: Format = Style.TABLE,
) -> None:
    """Show what retention would delete, and delete it once you confirm."""
    import polars as pl

    from tocsin.app import access, retention

    with access.connect(context.obj) as backend:
        due = backend.run(retention.due, None)
    pruned = 0
    if due.height:
        terminal.say(due["description"].item())
        if not (yes or (sys.stdin.isatty() and typer.confirm("Delete them for good?", err=True))):
            raise InputError("nothing was deleted; add --yes to confirm, or correct the date or the setting")
        with access.connect(context.obj) as backend, terminal.progress("Deleting"):
            pruned = backend.run(retention.confirm, due["records"].item()).item()
    if style is Style.TABLE:
        print(f"Deleted {pruned:,} records." if pruned else "Retention has nothing to delete.")
    else:
        terminal.write([pl.DataFrame({"pruned": [pruned]})], style)


def warn_of_damage(status: object, data: Path | None = None, **_options: object) -> object:
    """Runs after a command that has ended well, and names a damaged store that it did not need."""
    from tocsin.app import damage
    from tocsin.config import data_directory

    for error in damage.found_in(data_directory(data)):
        terminal.complain(str(error))
    return status


def _path(given: str) -> Path:
    if not given:  # as from a script's unset variable
        raise InputError("the path is empty; name a file")
    return Path(os.path.expanduser(given)).absolute()  # noqa: PTH111


def _contents(manifest: "Manifest") -> str:
    count = len(manifest.files)
    return f"{count:,} {'file' if count == 1 else 'files'} ({manifest.size / 1e6:,.1f} MB)"


def _report(sentence: str, path: Path, manifest: "Manifest", style: Style) -> None:
    import polars as pl

    if style is Style.TABLE:
        print(terminal.inert(sentence))
    else:
        row = {
            "path": str(path),
            "created": manifest.created,
            "files": len(manifest.files),
            "bytes": manifest.size,
        }
        terminal.write([pl.DataFrame([row])], style)


@contextmanager
def _stoppable() -> Iterator[threading.Event]:
    """The first Ctrl+C asks the work to end in good order, and a second ends the process."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        for number in former:
            signal.signal(number, signal.SIG_DFL)
        stopping.set()
        os.write(2, b"Stopping after the downloads under way. Ctrl+C again stops at once.\n")

    former = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in former:
        signal.signal(number, stop)
    try:
        yield stopping
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


@contextmanager
def _progress_or_lines(description: str) -> Iterator[Callable[[int, int], None]]:
    """Work that takes hours is often left to a log file, where a bar would not show."""
    said_at = time.monotonic()

    def say(done: int, total: int) -> None:
        nonlocal said_at
        if time.monotonic() - said_at >= _SECONDS_BETWEEN_LINES:
            said_at = time.monotonic()
            terminal.say(f"{description}: {done:,} of {total:,} files")

    with terminal.progress(description) as draw:
        yield draw if sys.stderr.isatty() else say
