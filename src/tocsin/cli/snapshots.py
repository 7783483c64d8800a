"""Commands that write the store as Parquet, and the one that serves published snapshots."""

import os
from dataclasses import asdict
from typing import Annotated, Any

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.formats.text import split_commas

commands = typer.Typer()

Root = Annotated[
    str | None,
    typer.Argument(metavar="[ROOT]", help="A folder or an s3:// URL. Default: root under \\[publish]."),
]
KeepLast = Annotated[
    int | None, typer.Option(min=1, max=10**9, metavar="N", help="How many versions to keep. Default: 3.")
]


@commands.command()
def export(
    context: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A folder or an s3:// URL.")],
    style: Format = Style.TABLE,
) -> None:
    """Write the records and their scores as Parquet, into a new folder inside DIR."""
    from tocsin.app import access, snapshots

    to = snapshots.destination(context.obj, folder)
    with access.connect(context.obj) as backend, terminal.progress("Exporting"):
        path, sizes = snapshots.export(backend, to)
    _show({"path": path} | asdict(sizes), path, style)


@commands.command()
def publish(
    context: typer.Context,
    root: Root = None,
    keep_last: KeepLast = None,
    force: Annotated[
        bool, typer.Option("--force", help="Publish even over a far larger snapshot of another store.")
    ] = False,
    style: Format = Style.TABLE,
) -> None:
    """Publish a snapshot for `tocsin api`, rewriting only the dates that have changed."""
    from tocsin.app import access, snapshots

    to = snapshots.destination(context.obj, root, keep_last, force=force)
    with access.connect(context.obj) as backend, terminal.progress("Publishing"):
        manifest = snapshots.publish(backend, to)
    _show(asdict(manifest), f"{to.location}/{manifest.version}", style)


@commands.command()
def worker(
    context: typer.Context,
    root: Root = None,
    keep_last: KeepLast = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Fetch nothing; publish what is stored or ingested.")
    ] = False,
) -> None:
    """Collect the feeds without serving pages, and publish at the start and whenever records change."""
    from tocsin.app import snapshots
    from tocsin.web import server

    to = snapshots.destination(context.obj, root, keep_last)
    server.work(context.obj, to, offline=offline, say=terminal.say)


@commands.command()
def api(
    root: Annotated[
        str, typer.Argument(metavar="ROOT", envvar="TOCSIN_ROOT", help="A folder or s3:// URL of snapshots.")
    ],
    host: Annotated[
        str, typer.Option(envvar="TOCSIN_API_HOST", help="Whoever can reach it may read; there is no token.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(min=0, max=65_535, metavar="N", envvar="TOCSIN_API_PORT", help="0 takes a free one."),
    ] = 8080,
    rate_limit: Annotated[
        int,
        typer.Option(
            min=0,
            max=10**9,
            metavar="N",
            envvar="TOCSIN_API_RATE_LIMIT",
            help="Requests a minute from one address, /health and /metrics aside. 0 allows any number.",
        ),
    ] = 600,
    timeout: Annotated[
        int,
        typer.Option(
            min=1, max=3600, metavar="SECONDS", envvar="TOCSIN_API_TIMEOUT", help="How long a query may take."
        ),
    ] = 30,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS",
            envvar="TOCSIN_API_TRUSTED_PROXY",
            help="An address or network whose X-Forwarded-For is believed. Repeated, or a comma list.",
        ),
    ] = None,
) -> None:
    """Serve the latest published snapshot as a read-only JSON API."""
    from tocsin.web import snapshot_api

    def announce(url: str) -> None:
        terminal.say(f"Tocsin is at {url}  It serves the snapshots in {root}. Ctrl+C stops it.")

    limits = snapshot_api.Limits(rate_limit, timeout)
    snapshot_api.serve(root, host, port, limits, list(split_commas(trusted_proxy)), announce)
    os._exit(0)  # nothing is left to save, and a thread that waits on a silent bucket would hold up the exit


def _show(written: dict[str, Any], place: str, style: Style) -> None:
    import polars as pl

    if style is Style.TABLE:
        terminal.say(", ".join(f"{written[name]:,} {name}" for name in ("events", "buckets", "baselines")))
        print(place)
    else:
        terminal.write([pl.DataFrame([written])], style)
