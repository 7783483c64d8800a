"""Helpers that build, grade and word the resolver's results."""

from typing import Any

from msgspec.structs import replace

from tocsin.streets.graph import Network, Road
from tocsin.streets.names import DOUBTFUL, FAR_FETCHED
from tocsin.streets.places import Geometry, Place, Result

# Metres from kerb to kerb, by OpenStreetMap's class.
_WIDTHS = {"motorway": 22, "trunk": 20, "primary": 18, "secondary": 14, "tertiary": 11, "service": 5}
_WIDTHS |= dict.fromkeys(("footway", "path", "cycleway", "steps", "track"), 3)
_USUAL_WIDTH = 8


def width_of(kind: str) -> int:
    return _WIDTHS.get(kind, _USUAL_WIDTH)


def unplaced(reason: str) -> list[Result]:
    return [Result(reason=reason)]


def approximate(result: Result, reason: str) -> Result:
    """Lower a result to quality 1, and add the reason."""
    return replace(result, quality=1, uncertain=True, reason="; ".join(filter(None, (result.reason, reason))))


def graded(result: Result, cost: float, written: str, own: str) -> Result:
    """Lower the quality of a result whose name is a doubtful match that no cross street confirms."""
    return approximate(result, f"{written} was read as {own}") if cost >= DOUBTFUL else result


def likeliest(network: Network, name: str) -> tuple[float, list[Road]]:
    """Return the cost and the roads of the best match for a name that stands alone."""
    readings = network.readings(name)
    roads = [road for cost, road in readings if cost == readings[0].cost < FAR_FETCHED]
    return readings[0].cost if roads else 0, roads


def no_street(network: Network, name: str) -> str:
    """Word the reason why a name gives no street."""
    if not name.strip():
        return "the text does not say which street"
    readings = network.readings(name)
    if readings and readings[0].cost < FAR_FETCHED:
        return f"the city's data has addresses on {name}, but not its course"
    hint = f", though it has {network.name_of(readings[0].road.streets[0])}" if readings else ""
    return f"the city's data has no street called {name}{hint}"


def as_feature(text: str, places: list[Place], results: list[Result]) -> dict[str, Any]:
    """Combine the results of a text's places into one GeoJSON Feature, with the lowest of their qualities."""
    pairs = {place: result for place, result in zip(places, results, strict=True) if not result.is_setting}
    placed = [result for result in pairs.values() if result.geometry]
    reasons = dict.fromkeys(result.reason for result in pairs.values() if result.reason)
    properties = {
        "text": text,
        "quality": min((max(result.quality, 1) for result in pairs.values()), default=0) if placed else 0,
        "uncertain": any(result.uncertain for result in pairs.values()),
        "reason": "; ".join(reasons) or (None if pairs else "the text names no place that the city has"),
        "places": [place.label for place in pairs],
    }
    return {
        "type": "Feature",
        "geometry": _combined([result.geometry for result in placed if result.geometry]),
        "properties": properties | (placed[0].properties if len(placed) == 1 else {}),
    }


def _combined(shapes: list[Geometry]) -> Geometry | None:
    if len(shapes) < 2:
        return shapes[0] if shapes else None
    kinds = {shape["type"].removeprefix("Multi") for shape in shapes}
    if len(kinds) > 1 or "GeometryCollection" in kinds:
        return {"type": "GeometryCollection", "geometries": shapes}
    parts = (
        each["coordinates"] if each["type"].startswith("Multi") else [each["coordinates"]] for each in shapes
    )
    return {"type": f"Multi{kinds.pop()}", "coordinates": [part for several in parts for part in several]}
