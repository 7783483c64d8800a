"""The bundled tables of regions and cities. docs/reference/geography.md lists their columns."""

from functools import cache
from pathlib import Path

import polars as pl

DATA = Path(__file__).parent / "data"

# West, south, east, north, in degrees.
BBox = tuple[float, float, float, float]


@cache
def regions() -> pl.DataFrame:
    return pl.read_parquet(DATA / "regions.parquet")


def populated_regions() -> pl.DataFrame:
    """Return the regions that are not also countries, with the `population` of their cities."""
    urban = cities().group_by(id="region").agg(pl.col("population").sum())
    within_countries = regions().filter(pl.col("territory").is_null())
    return within_countries.join(urban, on="id", how="left", maintain_order="left")


@cache
def cities() -> pl.DataFrame:
    """Return the cities, the biggest first."""
    return pl.read_parquet(DATA / "cities.parquet")
