"""The commands that start the server, and the one that checks its set-up."""

from collections.abc import Callable
from typing import Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style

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


def _announcer(note: str) -> Callable[[str], None]:
    return lambda url: terminal.say(f"Tocsin is at {url}  {note} Ctrl+C stops it.")
