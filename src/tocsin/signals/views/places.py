"""The places that the map can show: H3 cells, and the countries and regions that coarse records shade."""

from dataclasses import dataclass
from functools import lru_cache

import polars as pl
import polars_h3

from tocsin.errors import NotFoundError
from tocsin.geo import areas, countries, places
from tocsin.signals.record import RESOLUTION

# The fields of a record that decide its area.
LOCATION = ("location_precision", "country_iso", "admin1", "lat", "lon")


@dataclass(frozen=True)
class MapPlace:
    name: str
    precision: str
    country_iso: str
    lat: float
    lon: float
    bbox: tuple[float, float, float, float] | None = None

    @property
    def country(self) -> str:
        return countries.names().get(self.country_iso, "")


def with_area(rows: pl.DataFrame) -> pl.DataFrame:
    """Add an `area` column to coarse records, and drop those that lie in no area."""
    assigned = areas.assign(rows.select(LOCATION).unique()).drop_nulls("area")
    return rows.join(assigned, on=LOCATION, nulls_equal=True)


def parse_cell(text: str) -> int:
    """Parse a hexadecimal H3 cell of the store's resolution, or raise NotFoundError."""
    cell = pl.select(text=pl.lit(text)).select(polars_h3.str_to_int("text")).item()
    if cell is None or cell >> 52 & 0xF != RESOLUTION:
        raise NotFoundError(f"{text!r} is not an H3 cell of resolution {RESOLUTION}")
    return int(cell)


@lru_cache(maxsize=4096)
def describe_cell(cell: int) -> MapPlace:
    """Describe a cell, naming it after its biggest city or else after its position."""
    index = pl.lit(cell, pl.UInt64)
    lat, lon = pl.select(lat=polars_h3.cell_to_lat(index), lon=polars_h3.cell_to_lng(index)).row(0)
    if city := places.name_of_cell(cell):
        return MapPlace(f"{city.name} area", "cell", areas.country_at(city.lat, city.lon) or "", lat, lon)
    return MapPlace(format_position(lat, lon), "cell", areas.country_at(lat, lon) or "", lat, lon)


def format_position(lat: float, lon: float) -> str:
    return f"{abs(lat):.1f}°{'NS'[lat < 0]} {abs(lon):.1f}°{'EW'[lon < 0]}"


def describe_area(id: str) -> MapPlace:
    """Describe a country or a region by its id, or raise NotFoundError."""
    area = areas.describe(id)
    if area is None:
        raise NotFoundError(f"{id!r} is not a country or a region")
    return MapPlace(area.name, area.precision, area.country_iso, area.lat, area.lon, area.bbox)
