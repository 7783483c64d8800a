"""The commands that run and look after an installation: serve, demo, doctor, backup, restore, discard."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.errors import InputError

if TYPE_CHECKING:
    from tocsin.app.backup_archive import Manifest

commands = typer.Typer()

Port = Annotated[
    int | None, typer.Option(min=0, max=65_535, metavar="N", help="Default: 8000. 0 takes a free one.")
]


@commands.command()
def serve(
    context: typer.Context,
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1. Any other needs TOCSIN_TOKEN.")
    ] = None,
    port: Port = None,
    offline: Annotated[bool, typer.Option("--offline", help="Fetch nothing; show what is stored.")] = False,
) -> None:
    """Collect the feeds and serve the map."""
    from tocsin.web import server

    server.serve(context.obj, host, port, offline=offline, on_ready=_announcer(f"Data is in {context.obj}."))


@commands.command()
def demo(port: Port = None) -> None:
    """Serve the same pages on a throwaway store of synthetic data."""
    from tocsin.web import server

    server.demo(port, on_ready=_announcer("All of its data is synthetic."))


@commands.command()
def doctor(
    context: typer.Context,
    offline: Annotated[bool, typer.Option("--offline", help="Ask no outside service.")] = False,
    style: Format = Style.TABLE,
) -> None:
    """Check the configuration, the data directory and each service, and name the cure."""
    import polars as pl

    from tocsin.app.doctor import Finding, examine
    from tocsin.web import readiness

    found = list(examine(context.obj, readiness.checks(context.obj), offline=offline))
    findings = pl.DataFrame(found, Finding._fields, orient="row").with_columns(
        pl.col("detail").str.strip_suffix(".")
    )
    if style is Style.TABLE:
        terminal.table(findings, {"verdict": "", "subject": "What", "detail": "Finding"})
    else:
        terminal.write([findings], style)
    if faults := [each.subject for each in found if each.verdict == "fault"]:
        terminal.complain(f"to mend: {', '.join(faults)}")
        raise typer.Exit(1)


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
    from tocsin.app import backup as backups

    path = _path(destination)
    if destination.endswith(("/", os.sep)) and not path.is_dir():
        raise InputError(f"there is no folder {path}; make it, or name a file")
    with terminal.progress("Saving") as on_progress:
        path, manifest = backups.back_up(context.obj, path, on_progress, force=force)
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
    from tocsin.app import backup as backups

    path, aside = _path(file), None
    with terminal.progress("Checking" if check else "Restoring") as on_progress:
        if check:
            manifest = backups.check_backup(path, on_progress)
        else:
            manifest, aside = backups.restore_backup(
                context.obj, path, replace=replace, on_progress=on_progress
            )
    held = f"{_contents(manifest)} of {manifest.created:%Y-%m-%d %H:%M} UTC"
    sentence = f"{path} is whole: {held}" if check else f"Restored {held} to {context.obj}"
    _report(sentence, path, manifest, style)
    if aside:
        terminal.say(f"The former data is in {aside}; delete it once you are sure.")


@commands.command()
def discard(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="STORE", help="The file's name, such as state.sqlite.")],
) -> None:
    """Set a damaged store aside and go on with an empty one, when there is no backup to restore."""
    from tocsin.app import access, stores

    with access.lock(context.obj):
        aside = stores.discard(context.obj, Path(name).name)
    print(terminal.inert(f"{name} starts empty." + (f" The damaged file is in {aside}." if aside else "")))


def warn_of_damage(status: object, data: Path | None = None, **_options: object) -> object:
    """Name any damaged store that a successful command did not need. Typer calls this after each one."""
    from tocsin.app import stores
    from tocsin.config import data_directory

    for error in stores.find_damage(data_directory(data)):
        terminal.complain(str(error))
    return status


def _announcer(note: str) -> Callable[[str], None]:
    return lambda url: terminal.say(f"Tocsin is at {url}  {note} Ctrl+C stops it.")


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
        row = (str(path), manifest.created, len(manifest.files), manifest.size)
        terminal.write([pl.DataFrame([row], ["path", "created", "files", "bytes"], orient="row")], style)
