"""The command that fetches GDELT's history."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.errors import InputError

commands = typer.Typer()

_INTERRUPTED = 130
_SECONDS_BETWEEN_LINES = 30


@commands.command("backfill")
def run_backfill(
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
    from tocsin.app import backfill

    if not start.strip():
        raise InputError("--start is empty; give a date such as 2025-01-31")
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler is empty; give an address such as tcp://scheduler.example:8786")
    if storage and not scheduler:
        raise InputError("--storage is for a cluster's workers; add --scheduler, or leave it out")
    job = backfill.Job(to_span(start, end), retry_missing, scheduler, storage)
    with _stoppable() as stopping, _progress("Fetching") as on_progress:
        summary = backfill.run(context.obj, job, stopping, terminal.say, on_progress)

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


@contextmanager
def _stoppable() -> Iterator[threading.Event]:
    """Give an event that the first Ctrl+C sets, so that the work ends in order. A second ends the process."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.SIG_DFL)
        stopping.set()
        os.write(2, b"Stopping after the downloads under way. Ctrl+C again stops at once.\n")

    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in previous:
        signal.signal(number, stop)
    try:
        yield stopping
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on a terminal, and otherwise a line now and then, since a long run often goes to a log."""
    said_at = time.monotonic()

    def say(done: int, total: int) -> None:
        nonlocal said_at
        if time.monotonic() - said_at >= _SECONDS_BETWEEN_LINES:
            said_at = time.monotonic()
            terminal.say(f"{description}: {done:,} of {total:,} files")

    with terminal.progress(description) as draw:
        yield draw if sys.stderr.isatty() else say
