"""CSV and its relatives as people save them: any usual separator, titles above the header, stray quotes."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal

import polars as pl

from tocsin.errors import InputError
from tocsin.formats.tables.table import Columns, Table, tables_by_header

SEPARATORS = "\t,;|"
# How far down a table may begin.
MAX_PREAMBLE_LINES = 50
MAX_LINE_LENGTH = 100_000
# A line takes a row's memory however short it is. A sheet's worth of empty ones is usual.
MAX_BARE_LINES = 2_000_000

_SHORTEST_ROW = 8  # bytes
_END_OF_ROW = "\x1e"

# How much of a file is searched for its header. The csv module takes no cell of over 128 KiB.
_HEADER_SEARCH = 120_000


@dataclass(frozen=True)
class Start:
    """The line at which a table was recognised."""

    line: int
    separator: str
    cells: list[str]
    is_quoted: bool  # whether quotation marks enclose cells, rather than being text


def header_key(header: str) -> str:
    """Return a column's name without case, spaces or punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", header.casefold())


def find_start(text: str, fits: Callable[[list[str]], object]) -> Start | None:
    """Return the first line whose cells `fits` accepts, under any separator."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text[:MAX_LINE_LENGTH])[:MAX_PREAMBLE_LINES]):
        for separator in SEPARATORS:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
            if fits(cells):
                return Start(number, separator, cells, separator != "\t" or _quotes_cells(text))
    return None


def skip_lines(text: str, lines: int) -> bytes:
    """Return the text after its first lines, as UTF-8 with Unix line ends."""
    return "".join(re.sub(r"\r\n?", "\n", text).split("\n", lines)[lines:]).encode()


def read_cells(data: bytes, columns: Columns, *, width: int, separator: str, quoted: bool) -> pl.DataFrame:
    """Read some columns of headerless rows as text, and flag `is_short` and `is_long` against `width`.

    Empty cells are null, and rows in which all of the chosen cells are empty are left out.
    """

    wanted = {**columns, "is_short": width - 1, "is_long": width}
    read = partial(_scan, columns=wanted, width=width, separator=separator, quoted=quoted)
    last, beyond = pl.col("is_short"), pl.col("is_long")
    is_long = ~beyond.str.strip_chars(" ").is_in(["", _END_OF_ROW]).fill_null(True)
    try:
        rows = read(data)
        if not rows["is_short"].has_nulls():
            return rows.with_columns(is_short=False, is_long=is_long)
        # The reader cannot tell an absent last cell from an empty one, so add a cell to each row
        # and see whether it lands past the end.
        lines = data.replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"
        rows = read(lines.replace(b"\n", f"{separator}{_END_OF_ROW}\n".encode()))
    except pl.exceptions.PolarsError:
        cause = "a quotation mark is not closed, so the rows cannot be told apart"
        raise InputError(f"{cause}; mend it") from None
    return rows.with_columns(
        pl.col(*columns).replace(_END_OF_ROW, None),
        is_short=beyond.is_null() & (last.fill_null(_END_OF_ROW) == _END_OF_ROW),
        is_long=is_long,
    ).filter(pl.any_horizontal(pl.col(*columns).str.strip_chars() != ""))


def candidate_tables(text: str, depth: int) -> list[Table]:
    """Return the table below each of the first `depth` lines, under each separator."""
    if text.lstrip().startswith("```"):  # copied from Markdown
        text = text.rstrip().removesuffix("```")
    found = []
    for separator in SEPARATORS:
        head = io.StringIO(_escape_stray_quotes(text[:_HEADER_SEARCH], separator))
        rows = islice(csv.reader(head, delimiter=separator), depth)
        top = [[cell.strip() for cell in row] for row in rows]
        whole = text
        if _has_row_names(top):
            whole, top[0] = separator + text, ["", *top[0]]
        found += tables_by_header(top, partial(_cells, whole, separator, top))
    return found


def _quotes_cells(text: str) -> bool:
    """Tell whether tab-separated text quotes its cells. If not, a stray mark must not swallow rows."""
    opened = len(re.findall(r'(?:^|\t)"', text, re.MULTILINE))
    return 0 < opened == len(re.findall(r'(?:^|\t)"(?:[^"\t]|"")*"(?=\t|\r|$)', text, re.MULTILINE))


def _scan(data: bytes, columns: Columns, *, width: int, separator: str, quoted: bool) -> pl.DataFrame:
    """Read some columns of every row as text. Position `width` is the first cell past the end of a row."""
    most = max(MAX_BARE_LINES, len(data) // max(_SHORTEST_ROW, width))

    def parse(encoding: Literal["utf8", "utf8-lossy"]) -> pl.DataFrame:
        scan = pl.scan_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            schema={str(position): pl.String for position in range(width + 1)},
            encoding=encoding,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
        chosen = {name: pl.col(str(position)) for name, position in columns.items()}
        rows = scan.select(**chosen).head(most + 1).collect()
        if rows.height > most:
            raise InputError(f"the table has over {MAX_BARE_LINES:,} lines, most of them empty; delete those")
        return rows

    with suppress(pl.exceptions.ComputeError):  # lenient decoding is half as slow again
        return parse("utf8")
    return parse("utf8-lossy")


def _has_row_names(top: list[list[str]]) -> bool:
    """Tell whether each row begins with a number that has no header, as R's `write.table` saves."""
    rows = [row for row in top[1:] if row]
    is_numbered = all(len(row) == len(top[0]) + 1 and row[0] == str(n) for n, row in enumerate(rows, 1))
    return is_numbered and len(rows) > 1 and len(top[0]) > 1 and all(top[0]) and any(row[-1] for row in rows)


def _cells(text: str, separator: str, top: list[list[str]], header: int, columns: Columns) -> pl.DataFrame:
    width, text = len(top[header]), _escape_stray_quotes(text, separator).removesuffix("\n")
    wanted = {**columns, "beyond": width}
    rows = _scan(f"{text}\n".encode(), wanted, width=width, separator=separator, quoted=True)
    # The reader cannot tell an absent cell from an empty one, and a shifted row must be noticed.
    lines = pl.Series([text]).str.replace_all('"[^"]*"', "").str.split("\n").explode()
    excess = lines.str.count_matches(separator, literal=True).cast(pl.Int32) + 1 - width
    rows = rows.with_columns(excess=excess).slice(header + 1)
    ends_in_separator = (pl.col("excess") == 1) & (pl.col("beyond").fill_null("").str.strip_chars() == "")
    is_harmless = ends_in_separator & ~(pl.col("excess") == 0).any()  # no row is written without it
    return rows.select(*columns, excess=pl.when(is_harmless).then(0).otherwise("excess"))


def _escape_stray_quotes(text: str, separator: str) -> str:
    """Turn each quotation mark that does not enclose a whole cell into text."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    ends = f"{separator}\n"
    cell = f'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    if '"' not in text or pl.Series([text]).str.contains(rf"\A{cell}(?:[{ends}]{cell})*\z").item():
        return text
    enclosed = rf' *+("[^"]*+(?:""[^"]*+)*+") *+(?![^{ends}])'
    with_stray_mark = rf'[^"{ends}]*+"[^{ends}]*+'
    return re.sub(
        rf"(?<![^{ends}])(?:{enclosed}|{with_stray_mark})",
        lambda found: found[1] or '"' + found[0].replace('"', '""') + '"',
        text,
    )
