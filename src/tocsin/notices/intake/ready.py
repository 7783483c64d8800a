"""The shapes, times, categories and status that a row gives as data rather than as prose.

A publisher's geometry is checked, and repaired where only one reading makes sense.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
import numpy as np
import shapely
from shapely.geometry import shape as to_shape
from shapely.geometry.base import BaseGeometry

from tocsin.errors import InputError
from tocsin.notices.intake.rows import (
    VOCABULARY,
    Dates,
    Fields,
    Row,
    as_flag,
    as_text,
    bare,
    embedded,
    fields_of,
)
from tocsin.notices.notice import Ready
from tocsin.notices.reader import CATEGORIES, MAX_CATEGORIES, Category, Period
from tocsin.streets.geometry import as_geojson, is_tangled, surroundings, to_wgs84
from tocsin.streets.places import Box

_Position = list[float]
_COORDINATES: dict[str, Any] = {
    "Point": _Position,
    "MultiPoint": list[_Position],
    "LineString": list[_Position],
    "MultiLineString": list[list[_Position]],
    "Polygon": list[list[_Position]],
    "MultiPolygon": list[list[list[_Position]]],
}
GEOMETRIES = (*_COORDINATES, "GeometryCollection")
_KINDS = {kind.lower(): kind for kind in (*GEOMETRIES, "Feature")}

_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)? ?([ap]\.?m\.?)?", re.IGNORECASE)


def from_row(row: Row, dates: Dates, published: datetime | None, city: Box) -> tuple[Ready | None, list[str]]:
    """Return a row's data, or None if it has no shape, and an error for each feature that was left out."""
    features, problems, errors = [], [], []
    for number, feature in enumerate(row.features, 1):
        try:
            valid, repairs = _checked_features(feature, row.crs, city)
        except InputError as error:
            errors.append(f"feature {number}: {error}" if len(row.features) > 1 else str(error))
            problems.append(f"Feature {number} was left out: {error}.")
        else:
            features += valid
            problems += repairs
    if errors and not features:
        raise InputError(errors[0])
    city_wide = as_flag(row.fields.get("city_wide"), False)
    if not features and not city_wide:
        return None, []
    categories, unknown = _categories(_all_fields(row))
    periods = {_period(start, end, dates, published) for start, end in spans(row)}
    status = bare(str(row.fields.get("status")))
    return Ready(
        features=tuple(features),
        categories=categories,
        periods=tuple(sorted(periods, key=lambda each: (each.start, str(each.end)))),
        relevant=as_flag(row.fields.get("relevant"), True),
        city_wide=city_wide,
        cancelled=status in VOCABULARY["cancelled"],
        postponed=status in VOCABULARY["postponed"],
        reopened=status in VOCABULARY["reopened"],
        problems=(*dict.fromkeys(problems), *(f"The category {word[:40]!r} is unknown." for word in unknown)),
    ), errors


def spans(row: Row) -> Iterator[tuple[str, str]]:
    """Yield each start and end that the row states, as written."""
    for fields in _all_fields(row):
        listed = embedded(fields.get("periods"))
        for span in map(fields_of, listed) if isinstance(listed, list) else [fields]:
            start, end = (_stated(span, name) for name in ("start", "end"))
            if end.startswith("9999"):  # how databases say "until further notice"
                end = ""
            if start or end:
                yield start, end


def member(value: Any, name: str, default: Any = None) -> Any:
    """Return a member of a JSON object, in whichever letter case it is written."""
    members = value.items() if isinstance(value, dict) else ()
    return next((inner for key, inner in members if key.strip().lower() == name), default)


def kind_of(value: Any) -> str:
    kind = member(value, "type")
    return _KINDS.get(kind.strip().lower(), "") if isinstance(kind, str) else ""


def _checked_features(feature: Any, crs: Any, city: Box) -> tuple[list[dict[str, Any]], list[str]]:
    """Return valid features in WGS84, and a sentence for each repair. A GeometryCollection is taken apart."""
    given = member(feature, "geometry", feature)
    if given is None:
        return [], []
    parts = member(given, "geometries") if kind_of(given) == "GeometryCollection" else None
    features, repairs = [], []
    for part in parts if isinstance(parts, list) else [given]:
        shape, is_swapped = _placed(_in_degrees(_parsed(part), crs), city)
        if is_swapped:
            repairs.append("Latitude and longitude were swapped, and have been put right.")
        if not (shape.is_valid and shape.is_simple) and is_tangled(shape):
            raise InputError("its shape crosses itself all over; put its points in order")
        if not shape.is_valid:
            repairs.append("A shape crossed itself or had no size, and has been mended.")
            shape = shapely.make_valid(shape)
        pieces = shape.geoms if isinstance(shape, shapely.GeometryCollection) else [shape]
        features += [{"type": "Feature", "geometry": as_geojson(each), "properties": {}} for each in pieces]
    return features, repairs


def _parsed(geometry: Any) -> BaseGeometry:
    if (kind := kind_of(geometry)) not in _COORDINATES:
        raise InputError("its geometry is not a GeoJSON point, line or polygon; export it again")
    try:
        coordinates = msgspec.convert(member(geometry, "coordinates"), _COORDINATES[kind], strict=False)
        with np.errstate(invalid="ignore"):
            shape = to_shape({"type": kind, "coordinates": _flat(coordinates)})
        if not shape.is_empty and np.isfinite(shapely.get_coordinates(shape)).all():
            return shape
    except (ValueError, IndexError, TypeError, msgspec.ValidationError, shapely.errors.ShapelyError):
        pass
    raise InputError(f"its coordinates do not make a {kind}; mend them, or export it again")


def _flat(coordinates: list[Any]) -> list[Any]:
    """Drop heights and measures from coordinates."""
    return coordinates[:2] if isinstance(coordinates[0], float) else [_flat(each) for each in coordinates]


def _in_degrees(shape: BaseGeometry, crs: Any) -> BaseGeometry:
    name = member(member(crs, "properties"), "name")
    if not isinstance(name, str) or max(map(abs, shape.bounds)) <= 180:
        return shape
    if not (convert := to_wgs84(name)):
        raise InputError("its reference system is unknown; export it in WGS84 (EPSG:4326)")
    return shapely.transform(shape, lambda pairs: convert(pairs).round(7))


def _placed(shape: BaseGeometry, city: Box) -> tuple[BaseGeometry, bool]:
    """Swap the axes if only that brings the shape to the city. Also return whether they were swapped."""
    west, south, east, north = shape.bounds
    as_given, swapped = (west, south, east, north), (south, west, north, east)
    for box in (city, surroundings(city)):
        if _is_on_earth(as_given) and _overlap(as_given, box):
            return shape, False
        if _is_on_earth(swapped) and _overlap(swapped, box):
            return shapely.transform(shape, lambda pairs: pairs[:, ::-1]), True
    if not _is_on_earth(as_given) or not any(as_given):
        raise InputError(
            f"{west:g}, {south:g} is not a place; give longitude and latitude in degrees (WGS84)"
        )
    return shape, False


def _is_on_earth(box: Box) -> bool:
    return -180 <= box[0] <= box[2] <= 180 and -90 <= box[1] <= box[3] <= 90


def _overlap(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _stated(span: Fields, name: str) -> str:
    """Return a start or an end, whose date and time of day may stand in two fields."""
    moment, day = str(span.get(name, "")).strip(), str(span.get(f"{name}_date", "")).strip()
    if _CLOCK.fullmatch(moment):
        day = day or str(span.get("start_date") or span.get("published", ""))
        return f"{day} {moment}".strip()
    return moment or day


def _all_fields(row: Row) -> list[Fields]:
    return [row.fields, *(fields_of(member(feature, "properties")) for feature in row.features)]


def _period(start: str, end: str, dates: Dates, published: datetime | None) -> Period:
    begins = dates.get(start).at if start else published
    ends = dates.get(end).as_end if end else None
    if begins is None:
        raise InputError("it has an end but no start; add a start, or the date of publication")
    if ends and ends < begins:
        if start:
            raise InputError(f"it ends ({end}) before it starts ({start}); mend the times")
        begins = ends
    return Period(begins, ends)


def _categories(all_fields: list[Fields]) -> tuple[tuple[Category, ...], list[str]]:
    """Return the known categories and the unknown words. A `type` may say anything, so it is not reported."""
    stated = [word for fields in all_fields for word in _words(fields.get("categories"))]
    hinted = [word for fields in all_fields for word in _words(fields.get("kind"))]
    known = dict.fromkeys(
        _categories_by_word()[key] for key in map(bare, stated + hinted) if key in _categories_by_word()
    )
    unknown = dict.fromkeys(word for word in stated if bare(word) not in _categories_by_word())
    return tuple(known)[:MAX_CATEGORIES], list(unknown)[:MAX_CATEGORIES]


def _words(value: Any) -> list[str]:
    texts = (
        as_text(each, "") for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    )
    return [word.strip() for text in texts for word in re.split("[,;|/]", text) if bare(word)]


@cache
def _categories_by_word() -> dict[str, Category]:
    others = VOCABULARY["categories"]
    return {bare(word): category for category in CATEGORIES for word in (category, *others.get(category, ()))}
