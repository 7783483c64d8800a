"""Excel and OpenDocument workbooks as tables, with their cells as text."""

import io
import re
import zipfile
import zlib
from functools import partial

import fastexcel
import polars as pl

from tocsin import documents
from tocsin._core.confinement import ResourceLimits, run_confined
from tocsin.errors import InputError
from tocsin.formats.tables.table import Columns, Sheet, Table, tables_by_header

MAX_CELLS = 50_000_000

_MIDNIGHT = " 00:00:00"
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def sheets(data: bytes, depth: int) -> list[Sheet]:
    """Return every sheet, each with the table below each of its first `depth` rows."""
    limits = ResourceLimits.for_table(len(data))
    grids = run_confined(partial(_grids, data), limits, "the workbook", "save the table as CSV")
    return [Sheet(_tables(grid, depth), name, is_hidden) for name, is_hidden, grid in grids]


def _grids(data: bytes) -> list[tuple[str, bool, pl.DataFrame]]:
    """Return the name of each sheet, whether it is hidden, and its cells."""
    try:
        _check_extent(data)
        book = fastexcel.read_excel(data)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        loaded = map(load, book.sheet_names)
        return [(sheet.name, sheet.visible != "visible", sheet.to_polars()) for sheet in loaded]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise InputError("the workbook is damaged or has a password; save it again as .xlsx or CSV") from None


def _check_extent(data: bytes) -> None:
    """Refuse a sheet with a stray cell in a far corner, which the memory limit could not name."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not documents.is_spreadsheet(archive):
            raise InputError("this is an archive inside an archive; unpack the outer one first")
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = _LAST_CELL.search(member.read(4096))
            if corner and _column_number(corner[1]) * int(corner[2]) > MAX_CELLS:
                raise InputError(
                    f"a sheet reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                    f"{MAX_CELLS:,} cells; delete the stray cells, or save the table as CSV"
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _tables(grid: pl.DataFrame, depth: int) -> list[Table]:
    top = [[(cell or "").strip() for cell in row] for row in grid.head(depth).iter_rows()]
    return tables_by_header(top, partial(_cells, grid))


def _cells(grid: pl.DataFrame, header: int, columns: Columns) -> pl.DataFrame:
    chosen = {name: _as_shown(pl.nth(place)) for name, place in columns.items()}
    return grid.slice(header + 1).select(**chosen)


def _as_shown(cell: pl.Expr) -> pl.Expr:
    """Undo how a sheet stores a bare date (as its midnight) and a bare time (on 31 December 1899)."""
    is_moment = cell.str.contains(r"^\d{4}-\d\d-\d\d \d\d:")
    has_only_dates = (cell.str.ends_with(_MIDNIGHT) | ~is_moment).all()
    shown = pl.when(has_only_dates).then(cell.str.strip_suffix(_MIDNIGHT)).otherwise(cell)
    return pl.when(cell.str.starts_with("1899-12-31 ")).then(cell.str.slice(11)).otherwise(shown)
