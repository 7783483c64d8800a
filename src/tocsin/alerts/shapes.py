"""The outlines of zones and areas. Shapes are in WGS84 and cut at ±180°, so that plane geometry is right."""

import gzip
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from tocsin.errors import InputError
from tocsin.geo import areas

MAX_POINTS = 100_000
# Mending or widening a line takes time with each crossing. No real one is this much longer than its box.
MAX_WINDING = 20
# What Shapely raises on GeoJSON from outside.
GEOJSON_ERRORS = (ValueError, LookupError, TypeError, RecursionError, shapely.errors.ShapelyError)

_EARTH = pyproj.Geod(ellps="WGS84")
_METRES_A_DEGREE = 111_000
_POLAR = 85  # degrees


def circle(lat: float, lon: float, radius: float) -> BaseGeometry:
    """Return a polygon that just holds the circle with this radius in metres."""
    return fill_ring(_rings(np.array([[lon, lat]]), radius, corners=64)[0])


def polygon(geometry: Any) -> BaseGeometry:
    """Return the area of a GeoJSON polygon. One that crosses itself covers all that its outline encloses."""
    pieces = []
    for part in _checked_parts(geometry, "Polygon"):
        shell, *holes = (fill_ring(shapely.get_coordinates(ring)) for ring in shapely.get_rings(part))
        pieces.append(shell.difference(shapely.union_all(holes)) if holes else shell)
    if (whole := shapely.union_all(pieces)).area == 0:
        raise InputError("the polygon encloses nothing; give it three corners that are not in a line")
    return whole


def route(geometry: Any, width: float) -> BaseGeometry:
    """Return the corridor along GeoJSON lines, `width` metres wide."""
    stretches: list[BaseGeometry] = []
    for part in _checked_parts(geometry, "LineString"):
        line: BaseGeometry = shapely.LineString(_unwrapped(shapely.get_coordinates(part)))
        if max(abs(line.bounds[1]), abs(line.bounds[3])) > _POLAR:
            raise InputError(f"a route must stay within {_POLAR}° of the equator; use a circle or a polygon")
        line = line.simplify(width / 50 / _METRES_A_DEGREE, preserve_topology=False)
        _check_winding(line)
        points = shapely.get_coordinates(line.segmentize(1) if line.length else line)
        rings = _rings(points, width / 2, corners=16)
        ends = np.asarray(shapely.linestrings(np.hstack([rings[:-1], rings[1:]])))
        stretches += shapely.convex_hull(ends).tolist()
    return cut(shapely.union_all(stretches))


def fill_ring(ring: NDArray[Any]) -> BaseGeometry:
    """Return the area inside a closed ring of longitudes and latitudes."""
    ring = _unwrapped(ring)
    if abs(ring[0, 0] - ring[-1, 0]) > 180:  # it goes round a pole
        pole = math.copysign(90, ring[:, 1].mean())
        ring = np.vstack([ring, [ring[-1, 0], pole], [ring[0, 0], pole]])
    shape: BaseGeometry = shapely.Polygon(ring)
    if not shape.is_valid:
        _check_winding(shape)
        shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return cut(shape)


@cache
def of_area(id: str) -> BaseGeometry:
    """Return the outline of a country or a first-level region, or an empty shape if it has none."""
    geometry = _outlines("countries").get(id) or _outlines("regions").get(id)
    return shapely.make_valid(shapely.from_geojson(bytes(geometry))) if geometry else shapely.Polygon()


def cut(shape: BaseGeometry) -> BaseGeometry:
    """Bring the part of a shape that runs past ±180° round to the other side."""
    west, _, east, _ = shape.bounds
    if shape.is_empty or -180 <= west <= east <= 180:
        return shape
    pieces = [
        shapely.affinity.translate(shape, -360 * turn).intersection(shapely.box(-180, -90, 180, 90))
        for turn in range(math.floor((west + 180) / 360), math.ceil((east + 180) / 360))
    ]
    return shapely.union_all([part for part in shapely.get_parts(pieces) if part.area])


def _rings(centres: NDArray[Any], radius: float, corners: int) -> NDArray[Any]:
    """Return for each centre a closed ring that just holds its circle."""
    lon, bearing = np.meshgrid(centres[:, 0], np.arange(corners + 1) % corners * 360 / corners, indexing="ij")
    lat = np.broadcast_to(centres[:, 1:], lon.shape).copy()
    x, y, _ = _EARTH.fwd(lon, lat, bearing, np.full(lon.shape, radius / math.cos(math.pi / corners)))
    return np.stack([lon + (x - lon + 180) % 360 - 180, y], axis=-1).round(6)


def _unwrapped(points: NDArray[Any]) -> NDArray[Any]:
    """Shift longitudes so that each edge goes the short way, except one from -180° to 180°."""
    steps = np.diff(points[:, 0])
    turns = np.where((abs(steps) > 180) & (abs(steps) != 360), np.round(steps / 360), 0)
    return np.column_stack([points[:, 0] - 360 * np.append(0, turns.cumsum()), points[:, 1]])


def _check_winding(shape: BaseGeometry) -> None:
    west, south, east, north = shape.bounds
    if shape.length > MAX_WINDING * 2 * (east - west + north - south) or east - west > 720:
        raise InputError("the shape winds over itself too often; draw it more simply")


def _checked_parts(geometry: Any, kind: str) -> Iterator[BaseGeometry]:
    try:
        shape = shapely.from_geojson(msgspec.json.encode(geometry), on_invalid="ignore")
        if shape is None and geometry["type"] in (kind, f"Multi{kind}"):  # as with a ring left open
            shape = shapely.geometry.shape(geometry)
    except GEOJSON_ERRORS:
        shape = None
    if shape is None or shape.is_empty or shape.geom_type.removeprefix("Multi") != kind:
        raise InputError(f"the geometry is not a GeoJSON {kind} or Multi{kind}; draw or export it again")
    points = shapely.get_coordinates(shape)
    if len(points) > MAX_POINTS:
        raise InputError(f"the shape has over {MAX_POINTS:,} points; simplify it")
    if not (abs(points) <= (540, 90)).all():
        raise InputError("the shape is not on Earth; give longitude, then latitude, in degrees (WGS84)")
    return (part for part in shapely.get_parts(shape) if not part.is_empty)


class _Feature(msgspec.Struct):
    properties: dict[str, Any]
    geometry: msgspec.Raw


class _Layer(msgspec.Struct):
    features: list[_Feature]


@cache
def _outlines(layer: areas.Layer) -> dict[str, msgspec.Raw]:
    read = msgspec.json.decode(gzip.decompress(areas.outlines_path(layer).read_bytes()), type=_Layer)
    return {feature.properties["id"]: feature.geometry for feature in read.features}
