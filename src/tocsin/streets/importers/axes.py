"""Conversion of a file's coordinates to WGS84, with longitude before latitude."""

import logging
import re
from importlib.resources import files

import numpy as np
import shapely
from numpy.typing import NDArray

from tocsin.errors import InputError
from tocsin.streets.geometry import surroundings, to_wgs84
from tocsin.streets.places import Box

log = logging.getLogger(__name__)

Shapes = NDArray[np.object_]


def in_degrees(shapes: Shapes, stated: str, given: str) -> Shapes:
    """Reproject shapes that are not in degrees. The system `given` by the user overrides the `stated` one."""
    if _are_degrees(shapes):
        return shapes
    if crs := given or stated:
        if not (convert := to_wgs84(crs)):
            raise InputError(f"{crs!r} is not a known reference system; give --crs such as EPSG:7801")
        shapes = shapely.transform(shapes, convert)
    if not _are_degrees(shapes):
        raise InputError("the coordinates are not degrees; name their system with --crs, such as EPSG:7801")
    return shapes


def near_zone(shapes: Shapes, timezone: str) -> Shapes:
    """Swap the axes if only that puts the shapes on the globe, or near their time zone's own city."""
    west, south, east, north = shapely.total_bounds(shapes)
    if max(-south, north) > 90:
        return _swapped(shapes)
    if (home := _position_of(timezone)) is None or max(-west, east) > 90:
        return shapes
    x, y = (west + east) / 2, (south + north) / 2
    as_given, swapped = abs(complex(x, y) - home), abs(complex(y, x) - home)
    return _swapped(shapes) if as_given > max(5, 4 * swapped) else shapes


def near_box(shapes: Shapes, box: Box) -> Shapes:
    """Swap the axes if only that puts the shapes near the city's streets."""
    west, south, east, north = surroundings(box)
    if shapely.intersects(shapes, shapely.box(west, south, east, north)).any():
        return shapes
    if shapely.intersects(shapes, shapely.box(south, west, north, east)).any():
        return _swapped(shapes)
    raise InputError("nothing in it lies near the city's streets; check that it is for the same city")


def _are_degrees(shapes: Shapes) -> bool:
    return bool(np.abs(shapely.total_bounds(shapes)).max() <= 180)


def _swapped(shapes: Shapes) -> Shapes:
    log.warning("A file has latitude before longitude; reading it that way round")
    return shapely.transform(shapes, lambda pairs: pairs[:, ::-1])


def _position_of(timezone: str) -> complex | None:
    table = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    found = re.search(rf"\t([+-]\d\d)\d*([+-]\d\d\d)\d*\t{re.escape(timezone)}\s", table)
    return complex(int(found[2]), int(found[1])) if found else None
