"""The demo's invented towns. Each is imported, and its notices are read, as a real city's would be."""

import math
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import to_datetime
from tocsin.app.demo import DATA, TOWNS
from tocsin.app.notices import Notices
from tocsin.notices.document import SourceDocument
from tocsin.streets.geometry import Pairs, Plane
from tocsin.streets.importers.city import CitySpec, add_city

# An island where the Atlantic has none, so that nobody takes it for a real place.
_LON, _LAT, _ZONE = -39.0, 38.0, "Atlantic/Azores"
_PLANE = Plane((_LON, _LAT, _LON, _LAT))

_STEP = 25  # metres between vertices, which bending needs
_METRES_A_HOUSE = 12
_SETBACK = 14  # metres from a street to its houses


def add_all(directory: Path, notices: Notices) -> None:
    for name in TOWNS:
        town = tomllib.loads((DATA / f"{name}.toml").read_text("utf-8"))
        _import(directory, town)
        now = now_in(town["name"], notices)
        for notice in town["notices"]:
            list(notices.pipeline.work(notices.pipeline.accept(town["name"], [_document(notice, now)])))


def now_in(town: str, notices: Notices) -> datetime:
    """Return the present in a town's time zone."""
    return to_datetime(notices.clock()).astimezone(notices.cities.get(town).timezone)


def _import(directory: Path, town: dict[str, Any]) -> None:
    shore = shapely.Polygon(town["shore"]).buffer(-120).buffer(120)
    with tempfile.TemporaryDirectory() as folder:
        streets, boundary = Path(folder, "streets.geojson"), Path(folder, "boundary.geojson")
        streets.write_bytes(msgspec.json.encode(list(_features(town))))
        boundary.write_bytes(msgspec.json.encode([_feature(shore, {})]))
        add_city(directory, town["name"], CitySpec(_ZONE, town["language"], streets, boundary=boundary))


def _features(town: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for kind, streets in town["streets"].items():
        for name, path in streets.items():
            line = shapely.LineString(path)
            yield _feature(line, {"name": name, "highway": kind})
            yield from _houses(name, line) if name in town["numbered"] else ()
    for site in town["sites"]:
        shape = shapely.box(*site["at"]) if len(site["at"]) == 4 else shapely.Point(site["at"])
        yield _feature(shape, {key: value for key, value in site.items() if key != "at"})


def _houses(street: str, line: shapely.LineString) -> Iterator[dict[str, Any]]:
    sides = line.offset_curve(-_SETBACK), line.offset_curve(_SETBACK)
    for number in range(1, int(line.length / _METRES_A_HOUSE)):
        house = sides[number % 2].interpolate(number * _METRES_A_HOUSE)
        yield _feature(house, {"addr:street": street, "addr:housenumber": str(number)})


def _feature(shape: BaseGeometry, tags: dict[str, str]) -> dict[str, Any]:
    geometry = _PLANE.geojson(shapely.transform(shapely.segmentize(shape, _STEP), _bent))
    return {"type": "Feature", "properties": tags, "geometry": geometry}


def _bent(metres: Pairs) -> Pairs:
    """Bend the straight grids of the files, so that they follow a winding river."""
    x, y = metres.T
    bent = x + 130 * np.sin(y / 420) * np.exp(-np.abs(x) / 900) + 1j * (y + 55 * np.sin(x / 520 + 1))
    turned = bent * np.exp(1j * math.radians(9))
    return np.column_stack([turned.real, turned.imag])


@dataclass(frozen=True)
class _Later:
    """Indexed with a number, it gives the time that many units from now."""

    now: datetime
    unit: timedelta

    def __getitem__(self, count: int | str) -> datetime:
        return self.now + int(count) * self.unit


def fill_in_dates(text: str, now: datetime) -> str:
    """Fill in a text's dates: `{day[2]:%A}` is the weekday in two days, and `{hour[1]:%H}` the next hour."""
    return text.strip().format(day=_Later(now, timedelta(days=1)), hour=_hours(now))


def _hours(now: datetime) -> _Later:
    return _Later(now.replace(minute=0, second=0), timedelta(hours=1))


def _document(notice: dict[str, Any], now: datetime) -> SourceDocument:
    text, published = fill_in_dates(notice["text"], now), _hours(now)[-notice.get("hours_ago", 0)]
    return SourceDocument(id=notice["id"], text=text, source=notice["source"], published=published)
