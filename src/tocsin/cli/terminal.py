"""What commands write: results to stdout, progress and faults to stderr."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from tocsin.errors import InputError, StoreError

if TYPE_CHECKING:
    import polars as pl

# Outside text must not move the cursor, ring the bell or reorder the line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Style(StrEnum):
    """The values of `--format`."""

    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


class ShapeStyle(StrEnum):
    """The values of `--format` for a listing whose rows have shapes."""

    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    GEOJSON = "geojson"
    PARQUET = "parquet"


def inert(text: str) -> str:
    """Replace the characters that could control a terminal with spaces."""
    return _CONTROLS.sub(" ", text)


class InertLines(logging.Formatter):
    """Makes log lines inert, since a warning may quote what a server or a file said."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return inert(record.message)

    def formatException(self, ei: Any) -> str:
        return _inert_lines(super().formatException(ei))


def _inert_lines(text: str) -> str:
    return "\n".join(map(inert, text.split("\n")))


def say(message: str) -> None:
    """Print a remark to stderr."""
    print(inert(message), file=sys.stderr)


def complain(message: str) -> None:
    """Print an error to stderr, after the program's name."""
    say(f"tocsin: {message}")


def write(frames: Iterable["pl.DataFrame"], style: str, geometry: "pl.Expr | None" = None) -> None:
    """Write frames to stdout in a machine format. GeoJSON needs `geometry`."""
    from tocsin.formats import output

    if style == ShapeStyle.PARQUET and sys.stdout.isatty():
        raise InputError("Parquet is not for the screen; add `> FILE.parquet`")
    emit(output.encode(frames, output.Format(style), geometry))


def emit(chunks: Iterable[bytes]) -> None:
    """Write encoded output to stdout: unchanged to a file or a pipe, and made inert for a screen."""
    if sys.stdout.isatty():
        chunks = (_inert_lines(chunk.decode()).encode() for chunk in chunks)
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # the reader has seen enough, and Typer ends quietly
        raise
    except OSError as error:
        with suppress(OSError):  # or Python would try again as it exits
            sys.stdout.close()
        raise StoreError(f"cannot write the listing: {error.strerror}; check the free disk space") from None


def table(frame: "pl.DataFrame", headings: Mapping[str, str], *, wrapped: int = 1) -> None:
    """Print the columns named in `headings` as a table. The last `wrapped` take the room that is left."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, heading in headings.items():
        is_last = name in list(headings)[-wrapped:]
        shown.add_column(
            heading, justify="right" if frame.schema[name].is_numeric() else "left", no_wrap=not is_last
        )
    for row in frame.select(list(headings)).iter_rows():
        shown.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 240).print(shown)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar if stderr is a terminal, and give the function of `(done, total)` that moves it."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _cell(value: object) -> str:
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case float():
            return f"{value:.2f}"
        case int():
            return f"{value:,}"
        case {"done": done, "total": total}:
            return f"{done:,} of {total:,}"
    return inert(str(value))
