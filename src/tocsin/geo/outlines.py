"""The bundled outlines of countries and regions, and an index that finds the polygon at a point."""

import gzip
from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl
import shapely
from numpy.typing import ArrayLike

from tocsin.geo.bundle import DATA

Layer = Literal["countries", "regions"]

# The outlines are generalised, so a harbour can lie this many degrees out to sea.
COAST_REACH = 0.1


class PolygonIndex:
    """An index of GeoJSON polygons, in WGS84 and cut at ±180°, that have an `id` property."""

    def __init__(self, features: Iterable[Mapping[str, Any]]) -> None:
        features = list(features)
        shapes = shapely.from_geojson([msgspec.json.encode(feature["geometry"]) for feature in features])
        # Island by island, or the box around Fiji or Alaska would circle the world.
        parts, owners = shapely.get_parts(shapes, return_index=True)
        smallest_first = np.argsort(shapely.area(parts), kind="stable")
        self._parts = parts[smallest_first]
        self._ids = pl.Series([str(f["properties"]["id"]) for f in features], dtype=pl.String).gather(
            owners[smallest_first]
        )
        self._tree = shapely.STRtree(self._parts)
        shapely.prepare(self._parts)

    def at(self, lat: float, lon: float, reach: float = 0) -> str | None:
        """Return the id of the polygon that holds the point, or of the nearest within `reach` degrees."""
        found = self.holding([lat], [lon])
        if found.is_empty() and reach:
            found = self.near([lat], [lon], reach)
        return found["id"][0] if found.height else None

    def holding(self, lats: ArrayLike, lons: ArrayLike) -> pl.DataFrame:
        """Return `row` and `id` for each polygon that holds a point, the smallest first."""
        x, y = _wrapped(lons), np.asarray(lats, dtype=float)
        rows, parts = self._tree.query(shapely.points(x, y))
        inside = shapely.intersects_xy(self._parts[parts], x[rows], y[rows])
        return self._pairs(rows[inside], parts[inside], order=parts[inside])

    def near(self, lats: ArrayLike, lons: ArrayLike, reach: float) -> pl.DataFrame:
        """Return `row` and `id` for each polygon within `reach` degrees of a point, the nearest first."""
        x, y = _wrapped(lons), np.asarray(lats, dtype=float)
        rows, parts = self._tree.query(shapely.box(x - reach, y - reach, x + reach, y + reach))
        distances = shapely.distance(self._parts[parts], shapely.points(x[rows], y[rows]))
        close = distances <= reach
        return self._pairs(rows[close], parts[close], order=distances[close])

    def _pairs(self, rows: np.ndarray, parts: np.ndarray, order: np.ndarray) -> pl.DataFrame:
        ranked = np.argsort(order, kind="stable")
        return pl.DataFrame({"row": rows[ranked], "id": self._ids.gather(parts[ranked])})


def _wrapped(lons: ArrayLike) -> np.ndarray:
    """Wrap longitudes such as 190, which a map reports when it is panned around the world."""
    x = np.asarray(lons, dtype=float)
    return np.where(np.abs(x) > 180, (x + 180) % 360 - 180, x)


def path(layer: Layer) -> Path:
    """Return the path of a layer's gzipped FeatureCollection, which can be sent to a browser as it is."""
    return DATA / f"{layer}.geojson.gz"


@cache
def index(layer: Layer) -> PolygonIndex:
    return PolygonIndex(msgspec.json.decode(gzip.decompress(path(layer).read_bytes()))["features"])


def country_at(lat: float, lon: float) -> str | None:
    """Return the alpha-3 code of the country at or just beside a point, or None at sea."""
    return index("countries").at(lat, lon, reach=COAST_REACH)


def countries_at(lats: pl.Series, lons: pl.Series) -> pl.Series:
    """Apply `country_at` to many points. The result is also null where a position is missing."""
    countries, rows = index("countries"), pl.DataFrame({"lat": lats, "lon": lons})
    left, found = rows.filter(pl.all_horizontal(pl.all().is_finite())).unique(), []
    for search in (countries.holding, partial(countries.near, reach=COAST_REACH)):
        hits = search(left["lat"], left["lon"]).unique("row", keep="first")
        found.append(left[hits["row"]].with_columns(hits["id"]))
        left = left.join(found[-1], on=rows.columns, how="anti")
    return rows.join(pl.concat(found), on=rows.columns, how="left", maintain_order="left")["id"]
