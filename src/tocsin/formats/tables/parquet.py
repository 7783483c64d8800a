"""Parquet files as tables, with typed columns converted to text."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from tocsin import documents
from tocsin._core.confinement import ResourceLimits, run_confined
from tocsin.errors import InputError
from tocsin.formats.tables.table import MAX_COLUMNS, ROWS_SAMPLED, Columns, Table, with_tags

# A few kilobytes can describe billions of equal rows.
MAX_ROWS = 20_000_000
MIN_UNPACK_LIMIT = 256 * 2**20  # as text; columns of numbers shrink more than any archive does


def table(data: bytes) -> Table:
    """Read a Parquet file as a table. Raise InputError if it is damaged or unpacks to too much."""
    allowance = max(MIN_UNPACK_LIMIT, documents.unpack_limit(len(data)))
    limits = ResourceLimits.for_table(len(data))
    if run_confined(partial(_size, data), limits, "the table", "save it as CSV") > allowance:
        raise InputError(f"the table unpacks to over {allowance // 2**20} MiB; split it, or save it as CSV")
    rows = pl.scan_parquet(data)
    texts = dict(_as_text(pl.nth, rows.collect_schema()))
    expressions = list(texts.values())

    def cells(columns: Columns, limit: int = MAX_ROWS) -> pl.DataFrame:
        chosen = {name: expressions[at] for name, at in columns.items()}
        with _translate_errors():
            return rows.head(limit).select(**chosen).collect()

    top = cells({str(place): place for place in range(len(expressions))}, limit=ROWS_SAMPLED).fill_null("")
    example, *later = list(map(list, top.iter_rows())) or [[]]
    return with_tags(Table(list(texts), example, cells, later_rows=later))


def _size(data: bytes) -> int:
    """Measure the table as text. The file cannot say, since it stores a repeated value only once."""
    with _translate_errors():
        rows = pl.scan_parquet(data)
        if rows.select(pl.len()).collect().item() > MAX_ROWS:
            raise InputError(f"the table is over the limit of {MAX_ROWS:,} rows; split it")
        texts = dict(_as_text(pl.nth, rows.collect_schema()))
        if len(texts) > MAX_COLUMNS:
            raise InputError(f"the table is over the limit of {MAX_COLUMNS:,} columns; leave some out")
        sums = {str(n): text.str.len_bytes().cast(pl.Int64).sum() for n, text in enumerate(texts.values())}
        return sum(size.item() for size in rows.select(**sums).collect(engine="streaming"))


def _as_text(at: Callable[[int], pl.Expr], schema: Mapping[str, Any]) -> Iterator[tuple[str, pl.Expr]]:
    for place, (name, dtype) in enumerate(schema.items()):
        column = at(place)
        if isinstance(dtype, pl.Struct):
            inner = _as_text(column.struct.__getitem__, dtype.to_schema())
            yield from ((f"{name}.{field}", text) for field, text in inner)
        elif dtype == pl.Binary:  # GeoParquet's shapes
            yield name, column.bin.encode("hex")
        elif isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():  # GeoJSON's coordinates
            yield name, pl.format("[{}]", column.cast(pl.List(pl.String)).list.join(", "))
        elif not dtype.is_nested() and dtype != pl.Duration:
            yield name, column.cast(pl.String)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("the Parquet file is truncated or damaged; save or download it again") from None
