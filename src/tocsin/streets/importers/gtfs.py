"""The reader of public transport stops from a GTFS feed."""

import csv
import io
import logging
import math
from itertools import compress
from pathlib import Path

import shapely

from tocsin import documents
from tocsin.errors import InputError
from tocsin.formats.tables.delimited import find_start, header_key, skip_lines
from tocsin.formats.text import compose_accents
from tocsin.streets.geometry import oriented_by_box, surroundings
from tocsin.streets.places import Box
from tocsin.streets.store import Site

log = logging.getLogger(__name__)

_NEEDED = {"stopname", "stoplat", "stoplon"}
_PLATFORMS_AND_STATIONS = ("", "0", "1")


def read(path: Path, city: Box) -> list[Site]:
    """Return the stops of a GTFS feed that are in or near the city."""
    members = documents.unpack(documents.read(path))
    if len(members) > 1:
        members = [each for each in members if each.name.lower().endswith(("(stops.txt)", "/stops.txt)"))]
    if not members:
        raise InputError("the archive has no stops.txt; give a GTFS feed")
    rows = _rows(members[0].text)
    # Feeds without codes print the id on their signs.
    code = "stopcode" if any(row.get("stopcode") for row in rows) else "stopid"
    placed = [(row, position) for row in rows if (position := _position(row))]
    if not placed:
        raise InputError("no stop has numbers in stop_lat and stop_lon; export the feed again")
    if len(placed) < len(rows):
        log.warning("%s: left out %d stops whose position is not two numbers", path, len(rows) - len(placed))
    points = oriented_by_box(shapely.points([position for _, position in placed]), city)
    is_near = shapely.intersects(points, shapely.box(*surroundings(city)))
    return [
        Site("stop", " ".join(row.get("stopname", "").split()), row.get(code, ""), point.wkb)
        for (row, _), point in compress(zip(placed, points, strict=True), is_near)
    ]


def _rows(text: str) -> list[dict[str, str]]:
    start = find_start(text, lambda cells: set(map(header_key, cells)) >= _NEEDED)
    if not start:
        raise InputError(
            "there is no header with stop_name, stop_lat and stop_lon; give a GTFS stops.txt or zip"
        )
    header = list(map(header_key, start.cells))
    lines = io.StringIO(skip_lines(text, start.line + 1).decode())
    try:
        cells = list(csv.reader(lines, delimiter=start.separator, skipinitialspace=True))
    except csv.Error as error:
        cure = "look for an unclosed quotation mark"
        raise InputError(f"the rows cannot be told apart ({error}); {cure}") from None
    rows = (dict(zip(header, map(str.strip, row), strict=False)) for row in cells if any(row))
    return [row for row in rows if row.get("locationtype", "") in _PLATFORMS_AND_STATIONS]


def _position(row: dict[str, str]) -> tuple[float, float] | None:
    cells = (compose_accents(row.get(key, ""), "NFKC") for key in ("stoplon", "stoplat"))
    try:
        lon, lat = (float(cell.replace(",", ".").replace("−", "-")) for cell in cells)
    except ValueError:
        return None
    return (lon, lat) if math.isfinite(lon + lat) else None
