"""Where the files written by scripts/build_geography.py are, and the tables among them."""

from functools import cache
from pathlib import Path

import polars as pl

DATA = Path(__file__).parent / "data"

# West, south, east, north, in degrees.
BBox = tuple[float, float, float, float]


@cache
def regions() -> pl.DataFrame:
    """First-level regions; docs/reference/geography.md lists the columns."""
    return pl.read_parquet(DATA / "regions.parquet")


def populated_regions() -> pl.DataFrame:
    """Those that are not also countries. Their cities' `population` ranks them well enough."""
    urban = cities().group_by(id="region").agg(pl.col("population").sum())
    return (
        regions()
        .filter(pl.col("territory").is_null())
        .join(urban, on="id", how="left", maintain_order="left")
    )


@cache
def cities() -> pl.DataFrame:
    """Cities, the biggest first; docs/reference/geography.md lists the columns."""
    return pl.read_parquet(DATA / "cities.parquet")
