"""The counties and zones for which the US National Weather Service issues alerts.

A code is the service's UGC, such as OKC109 for a county and OKZ025 for a forecast zone. A fire zone has F
in place of Z, and a state's two letters alone stand for all of it.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl

from tocsin.geo import bundle

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

GRID = 0.01  # degrees

# The bundled regions have the FIPS numbers of the states only.
TERRITORIES = {"60": "AS", "64": "FM", "66": "GU", "68": "MH", "69": "MP", "70": "PW", "72": "PR", "78": "VI"}


def is_known(code: str) -> bool:
    """Return whether a county or a zone has an outline here."""
    return code in _rows()


def county_of(same: str) -> str | None:
    """Turn a SAME code, which is a digit and a county's FIPS number, into that county's code."""
    state = _postal_codes().get(same[-5:-3])
    return state and f"{state}C{same[-3:]}"


@cache
def region_ids() -> dict[str, str]:
    """Return the id of each state's and territory's region, by its two letters."""
    return dict(bundle.regions().filter(country="USA").select("postal", "id").iter_rows())


@lru_cache(2048)
def outline(codes: frozenset[str]) -> "BaseGeometry":
    """Return the ground that these counties and zones cover together. An unknown code adds none."""
    import shapely

    return shapely.union_all([polygon for code in _expanded(codes) for polygon in _polygons(code)])


def boxes(codes: Iterable[str]) -> list[bundle.BBox]:
    """Return the bounds of each known county and zone. In the Aleutians, longitudes go on below -180°."""
    return [_box(code) for code in _expanded(frozenset(codes))]


def enclosing(boxes: Sequence[bundle.BBox]) -> bundle.BBox | None:
    """Return the smallest box that holds all of these, or None if there are none."""
    if not boxes:
        return None
    wests, souths, easts, norths = zip(*boxes, strict=True)
    return min(wests), min(souths), max(easts), max(norths)


@cache
def _box(code: str) -> bundle.BBox:
    import numpy as np

    corners = np.concatenate([rings[0] for rings in _corners(code)])
    if code.startswith("AK"):
        corners[corners[:, 0] > 0, 0] -= 360
    west, south, east, north = np.append(corners.min(axis=0), corners.max(axis=0)).round(2).tolist()
    return west, south, east, north


def _expanded(codes: frozenset[str]) -> list[str]:
    """Return the known codes among these, with a whole state as its counties."""
    counties = tuple(f"{code}C" for code in codes if len(code) == 2)
    within = [code for code in _rows() if code.startswith(counties)] if counties else []
    return sorted({*filter(is_known, codes), *within})


@cache
def _polygons(code: str) -> list["BaseGeometry"]:
    import shapely

    drawn = (shapely.Polygon(shell, holes) for shell, *holes in _corners(code))
    return [each if each.is_valid else shapely.make_valid(each, method="structure") for each in drawn]


def _corners(code: str) -> list[list[Any]]:
    """Return the rings of each polygon, which are stored as steps east and north on the grid."""
    import numpy as np

    polygons = _table()["polygons"][_rows()[code]].to_list()
    return [[np.reshape(steps, (-1, 2)).cumsum(axis=0) * GRID for steps in rings] for rings in polygons]


@cache
def _table() -> pl.DataFrame:
    return pl.read_parquet(bundle.DATA / "weather_areas.parquet")


@cache
def _rows() -> dict[str, int]:
    return {code: row for row, code in enumerate(_table()["code"])}


@cache
def _postal_codes() -> dict[str, str]:
    states = bundle.regions().filter(country="USA").select("fips_codes", "postal").iter_rows()
    return {code[2:]: postal for codes, postal in states for code in codes} | TERRITORIES
