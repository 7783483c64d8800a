"""Positions, views and GeoJSON from polygons. Everything is in WGS84 degrees."""

import gzip
import json
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import mapping

from geography.sources import Feature, Row

DECIMALS = 3
# An island belongs in the view of a place if it is this near the rest, or this large beside the largest.
NEAR_DEGREES = 2.5
LARGE_SHARE = 1 / 3


def rounded(shape: shapely.Geometry) -> shapely.Geometry:
    snapped = shapely.set_precision(shape, 10**-DECIMALS)
    plain = shapely.transform(shapely.set_precision(snapped, 0), lambda xy: xy.round(DECIMALS))
    return shapely.orient_polygons(shapely.normalize(plain))


def position(shape: shapely.Geometry) -> Row:
    largest = max(shapely.get_parts(shape), key=shapely.area)
    point = largest.centroid if largest.contains(largest.centroid) else largest.point_on_surface()
    return {"lat": round(point.y, DECIMALS + 1), "lon": round(point.x, DECIMALS + 1)}


def view(shape: shapely.Geometry) -> Row:
    """Return the bounds of the main landmass: all of Japan and Malaysia, but the USA without Alaska."""
    parts = shapely.get_parts(shape)
    sizes = shapely.area(parts) * np.cos(np.radians(shapely.get_y(shapely.centroid(parts))))
    hulls = shapely.convex_hull(parts)
    main = sizes >= sizes.max() * LARGE_SHARE
    # A box cannot span the antimeridian, so what lies beyond it is left out.
    main &= shapely.distance(hulls, hulls[sizes.argmax()]) < 180
    while (near := ~main & shapely.dwithin(shapely.multipolygons(hulls[main]), hulls, NEAR_DEGREES)).any():
        main |= near
    return dict(
        zip(("west", "south", "east", "north"), shapely.total_bounds(parts[main]).tolist(), strict=True)
    )


def write_geojson(path: Path, features: list[Feature]) -> None:
    collection = {
        "type": "FeatureCollection",
        "features": [
            {"type": "Feature", "properties": f.fields, "geometry": mapping(f.shape)} for f in features
        ],
    }
    text = json.dumps(collection, ensure_ascii=False, separators=(",", ":"))
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
