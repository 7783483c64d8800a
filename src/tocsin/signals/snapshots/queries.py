"""The queries on a snapshot: a page of events, a summary, and buckets. All run in bounded memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, NamedTuple

import polars as pl

from tocsin._core.clock import DAY, Span
from tocsin.errors import StoreError
from tocsin.signals import record
from tocsin.signals.record import BUCKET
from tocsin.signals.selection import Selection
from tocsin.signals.snapshots.layout import BUCKETS, EVENT_SCHEMA, EVENTS
from tocsin.signals.snapshots.reader import DayFiles, Snapshot, map_in_threads
from tocsin.signals.views.listings import cell_as_text

_DAYS_AT_ONCE = 64
_THEMES = pl.col("themes").str.json_decode(record.SCHEMA["themes"])
_ROW = (
    pl.col("id").reinterpret(signed=False),
    "lat",
    "lon",
    "kind",
    pl.col("location_precision").alias("precision"),
    pl.col("location_confidence").alias("confidence"),
    "ts_epoch_s",
    "article_count",
    "headline",
)

ROWS_IN_MEMORY = 100_000

_ORDER = ("h3_cell", "bucket_start")
_ROW_GROUP = 4096


class Page(NamedTuple):
    offset: int
    limit: int


def events_of(snapshot: Snapshot, selection: Selection, page: Page) -> tuple[int, pl.DataFrame]:
    """Return how many point records match, and a page of them by time and then id, both descending.

    Of the selection, only the span, kinds, themes and confidence apply.
    """
    parts = snapshot.index.during(EVENTS, selection.span)
    found, total = [EVENT_SCHEMA.to_frame().select(_ROW)], 0
    for day, count in sorted(_counts(snapshot, selection, parts).items(), reverse=True):
        first, end = max(page.offset - total, 0), min(page.offset + page.limit - total, count)
        if first < end:
            found.append(snapshot.read(EVENTS, {day: parts[day]}, partial(_slice, selection, first, end)))
        total += count
    return total, pl.concat(found).cast({"id": pl.String})


def summary_of(snapshot: Snapshot) -> tuple[Span | None, dict[str, int]]:
    """Return the span from the first record to just past the last, and the records by theme."""
    if contents := snapshot.index.contents:
        return contents.extent, contents.themes
    parts = snapshot.index.days[EVENTS]
    aggregates = map_in_threads(lambda day: snapshot.aggregate(EVENTS, day, parts[day], _by_themes), parts)
    found = pl.concat([_by_themes(EVENT_SCHEMA.to_frame().lazy()).collect(), *aggregates])
    first, last = found.select(pl.min("first"), pl.max("last")).row(0)
    themes = found.explode("themes").drop_nulls("themes").group_by("themes").agg(pl.sum("len"))
    commonest = themes.sort("len", "themes", descending=[True, False])
    return None if first is None else Span(first, last + 1), dict(commonest.iter_rows())


def buckets_of(snapshot: Snapshot, span: Span, cell: int | None) -> Iterator[pl.DataFrame]:
    """Return the buckets of a span, or of one cell in it, sorted by cell and then time.

    The snapshot is read in full before this returns, so pruning cannot cut the answer short.
    """
    wanted = pl.col("bucket_start").is_between(*span.widened(BUCKET), closed="left")
    if cell is not None:
        wanted &= pl.col("h3_cell") == cell
    runs = _runs(snapshot.index.during(BUCKETS, span))
    frames = (snapshot.read(BUCKETS, run, lambda rows: rows.filter(wanted).sort(_ORDER)) for run in runs)
    # One cell has four rows a day, and its runs need only be put oldest first.
    ordered = list(frames)[::-1] if len(runs) <= 1 or cell is not None else _sorted_on_disk(frames)
    return (frame.with_columns(cell_as_text("h3_cell")) for frame in ordered)


def _by_themes(rows: pl.LazyFrame) -> pl.LazyFrame:
    time = pl.col("ts_epoch_s")
    return rows.group_by("themes").agg(pl.len(), first=time.min(), last=time.max()).with_columns(_THEMES)


def _counts(snapshot: Snapshot, selection: Selection, parts: dict[int, DayFiles]) -> dict[int, int]:
    """Count the matching point records of each day. A day with none is left out."""

    def count_day(day: int) -> pl.DataFrame:
        if selection.span.start <= day and day + DAY <= selection.span.end:
            found = snapshot.aggregate(EVENTS, day, parts[day], _count_by_filters)
        else:
            found = snapshot.read(
                EVENTS, {day: parts[day]}, lambda rows: _count_by_filters(rows.filter(_is_during(selection)))
            )
        return found.hstack([pl.Series("day", [day], pl.Int64).new_from_index(0, found.height)])

    days = list(parts)
    counts: dict[int, int] = {}
    for first in range(0, len(days), _DAYS_AT_ONCE):
        aggregates = pl.concat(map_in_threads(count_day, days[first : first + _DAYS_AT_ONCE]))
        counts |= dict(aggregates.filter(_matches(selection)).group_by("day").agg(pl.sum("len")).iter_rows())
    return counts


def _count_by_filters(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Count a day's records by every field that can be filtered, so that one read serves any filter."""
    return (
        rows.filter(record.is_point)
        .group_by("kind", "themes", "location_confidence")
        .len()
        .with_columns(_THEMES)
    )


def _slice(selection: Selection, first: int, end: int, rows: pl.LazyFrame) -> pl.LazyFrame:
    matching = rows.with_columns(_THEMES).filter(record.is_point, _is_during(selection), _matches(selection))
    return matching.select(_ROW).sort("ts_epoch_s", "id", descending=True).slice(first, end - first)


def _is_during(selection: Selection) -> pl.Expr:
    return pl.col("ts_epoch_s").is_between(*selection.span, closed="left")


def _matches(selection: Selection) -> pl.Expr:
    # Compare as 32-bit floats like the column, in which 0.65 is a little less than it is as a double.
    test = pl.col("location_confidence") >= pl.lit(selection.min_confidence, pl.Float32)
    if selection.kinds:
        test &= pl.col("kind").is_in(selection.kinds)
    if selection.themes:
        test &= pl.col("themes").list.eval(pl.element().is_in(selection.themes)).list.any()
    return test


def _runs(days: dict[int, DayFiles]) -> list[dict[int, DayFiles]]:
    """Group days that fit in memory together. The newest come first, since they may be pruned first."""
    runs: list[dict[int, DayFiles]] = []
    room = 0
    for day, files in reversed(days.items()):
        if files.rows > room or not runs:
            runs.append({})
            room = ROWS_IN_MEMORY
        runs[-1][day] = files
        room -= files.rows
    return runs


def _sorted_on_disk(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Sort through temporary files. They have no names, so none is left however the process ends."""
    files: list[IO[bytes]] = []
    sizes = pl.DataFrame(schema={"h3_cell": pl.Int64, "len": pl.UInt32})
    with ExitStack() as opened:
        for frame in frames:
            try:
                files.append(opened.enter_context(tempfile.TemporaryFile(buffering=0)))
                frame.write_parquet(files[-1], compression="lz4", row_group_size=_ROW_GROUP)
            except (OSError, pl.exceptions.ComputeError) as error:
                raise StoreError(f"cannot sort buckets on disk: {error}; give TMPDIR more room") from error
            sizes = pl.concat([sizes, frame.group_by("h3_cell").len()]).group_by("h3_cell").sum()
        return _merged(files, sizes, opened.pop_all())


def _merged(files: list[IO[bytes]], sizes: pl.DataFrame, opened: ExitStack) -> Iterator[pl.DataFrame]:
    """Merge sorted files a range of cells at a time, which the row groups' statistics find in each."""
    cell, batch = pl.col("h3_cell"), pl.col("len").cum_sum() // ROWS_IN_MEMORY
    ranges = sizes.sort(cell).group_by(batch, maintain_order=True).agg(first=cell.min(), last=cell.max())
    with opened:
        for _, first, last in ranges.iter_rows():
            for file in files:
                file.seek(0)
            yield pl.scan_parquet(files).filter(cell.is_between(first, last)).sort(_ORDER).collect()
