"""Data frames encoded as JSON lines, CSV, GeoJSON or Parquet, a chunk at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path

import polars as pl
import polars.selectors as cs

ISO_8601 = "%Y-%m-%dT%H:%M:%S%:z"

_ROWS_PER_CHUNK = 20_000


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    GEOJSON = "geojson"
    PARQUET = "parquet"

    @property
    def media_type(self) -> str:
        return {
            Format.JSONL: "application/x-ndjson",
            Format.CSV: "text/csv",
            Format.GEOJSON: "application/geo+json",
            Format.PARQUET: "application/vnd.apache.parquet",
        }[self]


def encode(
    frames: Iterable[pl.DataFrame], format: Format, geometry: pl.Expr | None = None
) -> Iterator[bytes]:
    """Encode one or more frames, maybe empty, as one file. For GeoJSON, `geometry` gives each row's shape."""
    if format is Format.PARQUET:
        return _parquet(frames)
    chunks = (
        frame.slice(offset, _ROWS_PER_CHUNK).with_columns(cs.datetime().dt.to_string(ISO_8601))
        for frame in frames
        for offset in range(0, frame.height or 1, _ROWS_PER_CHUNK)
    )
    if format is Format.JSONL:
        return (chunk.write_ndjson().encode() for chunk in chunks)
    if format is Format.CSV:
        flat = map(_for_spreadsheets, chunks)
        return (chunk.write_csv(include_header=not n).encode() for n, chunk in enumerate(flat))
    return _geojson(chunks, pl.lit(None) if geometry is None else geometry)


def as_json(column: str) -> pl.Expr:
    """Return a column's values as JSON text."""
    wrapped = pl.struct(v=column).struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column)


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """Flatten nested columns, and put an apostrophe before text that would run as a formula."""
    nested = [as_json(name) for name, dtype in frame.schema.items() if dtype.is_nested()]
    return frame.with_columns(cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"), *nested)


def _geojson(chunks: Iterable[pl.DataFrame], geometry: pl.Expr) -> Iterator[bytes]:
    yield b'{"type":"FeatureCollection","features":['
    feature = pl.struct(type=pl.lit("Feature"), geometry=geometry, properties=pl.struct(pl.all()))
    for number, chunk in enumerate(chunk for chunk in chunks if chunk.height):
        features = chunk.select(feature.struct.json_encode().str.join(",\n")).item()
        yield f"{',' if number else ''}\n{features}".encode()
    yield b"\n]}\n"


def _parquet(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(scratch, f"{number}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        whole = Path(scratch, "whole.parquet")
        pl.scan_parquet(parts, glob=False).sink_parquet(whole)
        with whole.open("rb") as file:
            while chunk := file.read(2**20):
                yield chunk
