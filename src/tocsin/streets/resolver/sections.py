"""Resolution of crossings, and of the section of a street between two ends."""

import cmath
import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple, get_args

import shapely

from tocsin.streets.geometry import positions_of
from tocsin.streets.graph import Network, Road, Route, Sites, Spot, Way, mean
from tocsin.streets.names import DOUBTFUL, FAR_FETCHED
from tocsin.streets.places import Compass, Crossing, End, Result, Section
from tocsin.streets.resolver.streets import (
    approximate,
    likeliest,
    locate_house,
    no_street,
    unplaced,
    width_of,
)

_BEARINGS = {point: 1j * cmath.exp(-1j * math.pi / 4 * n) for n, point in enumerate(get_args(Compass)[1:])}
_MIN_AGREEMENT = 0.2  # the cosine between a stated direction and the road's
_TOLERANCE = 30  # metres that make no difference
_BESIDE = 150  # how far from its street a house, a square or a stated position may be

_DRAWN_GAP = 60  # metres; a shorter break in a street is a junction or a flaw of the data
_DOUBTFUL_GAP = 300  # a longer break makes a section approximate
_SAME_STRETCH = 30  # stretches whose ends are this close count as one
_ONE_BLOCK = 100  # the length that is drawn for "east of Oak Street"
_NEXT_BLOCK = 200  # a choice between stretches this close is only marked as uncertain
_MAX_PAIRS = 12
_LONGEST_LINE = 5000
_MEET_AGAIN = "the streets meet more than once, and the likelier stretch is shown"


class _Anchor(NamedTuple):
    """A point of a road at which a section may end, with a spot on each carriageway."""

    lanes: list[Spot]
    name: str
    cost: float = 0  # of the match of its name
    agreement: float = 1  # with the stated direction
    caveat: str = ""  # why it is only roughly there

    @property
    def centre(self) -> complex:
        return mean([spot.at for spot in self.lanes])


class _Stretch(NamedTuple):
    cost: float  # of the street's name
    road: Road
    start: _Anchor
    end: _Anchor
    routes: list[Route]

    @property
    def name_cost(self) -> float:
        return round(self.cost + self.start.cost + self.end.cost, 2)

    @property
    def rank(self) -> float:
        """A rank that is lower for a stretch that is short and true to the stated directions."""
        return (self.routes[0].cost + 50) * (3 - self.start.agreement - self.end.agreement)

    def distance(self, other: "_Stretch") -> float:
        return max(abs(self.start.centre - other.start.centre), abs(self.end.centre - other.end.centre))


class SectionResolver:
    """Returns the candidates for a section or a crossing, or one result with the reason for none."""

    def __init__(self, network: Network, sites: Sites) -> None:
        self._network, self._sites = network, sites

    def crossing(self, place: Crossing) -> list[Result]:
        end = End(place.cross, metres=place.metres, direction=place.direction)
        return self._points(place.street, end) or unplaced(self._why_not(place.street, end))

    def section(self, place: Section) -> list[Result]:
        readings = (each for each in self._network.readings(place.street) if each.road)
        stretches = [stretch for cost, road in readings for stretch in self._stretches(cost, road, place)]
        if not stretches:
            return self._straight(place) or self._one_end(place)
        return [self._drawn(stretch, rival) for stretch, rival in _likeliest(stretches)]

    def _stretches(self, cost: float, road: Road, place: Section) -> list[_Stretch]:
        pairs = list(product(self._anchors(road, place.start), self._anchors(road, place.end)))
        if place.start and place.end and not place.start.metres and not place.end.metres:
            # "From Oak Street to Oak Street" runs between its two crossings.
            pairs = [(start, end) for start, end in pairs if start.lanes != end.lanes] or pairs
        pairs.sort(key=lambda pair: abs(pair[0].centre - pair[1].centre))
        return [
            _Stretch(cost, road, start, end, routes)
            for start, end in pairs[:_MAX_PAIRS]
            if cost + max(start.cost, end.cost) < FAR_FETCHED + DOUBTFUL
            and (routes := _carriageways(road, start, end))
        ]

    def _drawn(self, stretch: _Stretch, rival: float) -> Result:
        cost, road, start, end, routes = stretch
        way, plane = road.way_at(start.lanes[0]), self._network.plane
        paths = [part for route in routes for part in _without_gaps(road, route.path)]
        geometry = plane.lines(paths) if paths else plane.points({start.centre, end.centre})
        reason = _MEET_AGAIN if rival > _SAME_STRETCH else ""
        is_unsure = max(cost, start.cost, end.cost) >= DOUBTFUL or bool(reason)
        result = Result(geometry, 2, is_unsure, reason, _closure(way, {"from": start.name, "to": end.name}))
        gap = max((abs(a - b) for a, b in pairwise(routes[0].path) if road.is_gap(a, b)), default=0)
        broken = f"{way.name} has a break of {gap:.0f} m here" if gap > _DOUBTFUL_GAP else ""
        caveats = "; ".join(filter(None, dict.fromkeys([start.caveat, end.caveat, broken])))
        return approximate(result, caveats) if caveats or rival > _NEXT_BLOCK else result

    def _points(self, street: str, end: End) -> list[Result]:
        found = [
            (cost, road, anchor)
            for cost, road in self._network.readings(street)
            if road
            for anchor in self._anchors(road, end)
            if cost + anchor.cost < FAR_FETCHED + DOUBTFUL
        ]
        least = min((cost + anchor.cost for cost, _, anchor in found), default=0)
        return [
            self._point(road, anchor, end, max(cost, anchor.cost) >= DOUBTFUL)
            for cost, road, anchor in found
            if cost + anchor.cost < least + 0.01
        ]

    def _point(self, road: Road, anchor: _Anchor, end: End, is_doubtful: bool) -> Result:
        way = road.way_at(anchor.lanes[0])
        address = Crossing(way.name, anchor.name, end.metres, end.direction).label
        properties = {"feature_type": "pin", "street": way.name, "cross": anchor.name, "address": address}
        result = Result(self._network.plane.points([anchor.centre]), 2, is_doubtful, "", properties)
        if end.direction and not end.metres and (ahead := _shift(road, anchor, _ONE_BLOCK, end.direction)):
            paths = [list(dict.fromkeys(route.path)) for route in _carriageways(road, anchor, ahead)]
            if paths and all(len(path) > 1 for path in paths):
                lines = self._network.plane.lines(paths)
                result = Result(lines, 2, is_doubtful, "", _closure(way, {"from": anchor.name}))
        return approximate(result, anchor.caveat) if anchor.caveat else result

    def _one_end(self, place: Section) -> list[Result]:
        """Return the one known end of a section that cannot be drawn."""
        ends = (place.start, place.end)
        first, second = (self._points(place.street, end) if end else [] for end in ends)
        if first and second:
            reason = f"the two ends are on separate streets called {place.street}, or across a long break"
            return unplaced(reason)
        if not first and not second:
            reasons = [self._why_not(place.street, end) for end in ends if end]
            return unplaced("; ".join(dict.fromkeys(reasons)) or "the text gives neither end")
        reason = self._why_not(place.street, place.end if first else place.start)
        return [approximate(result, f"{reason}, so only one end is shown") for result in first or second]

    def _straight(self, place: Section) -> list[Result]:
        """Draw a straight line between two stated positions, which needs no street."""
        stated = [end.position for end in (place.start, place.end) if end and end.position]
        path = [self._network.plane.position(position.lon, position.lat) for position in stated]
        if len(path) < 2 or abs(path[0] - path[1]) > _LONGEST_LINE or not self._network.plane.covers(path[0]):
            return []
        properties = {"feature_type": "street_closure", "street": place.street, "width_m": width_of("")}
        reason = "a straight line between the stated coordinates"
        return [Result(self._network.plane.lines([path]), 1, False, reason, properties)]

    def _why_not(self, street: str, end: End | None) -> str:
        roads = [road for cost, road in self._network.readings(street) if road and cost < FAR_FETCHED]
        return self._why_no_anchor(roads[0], end) if roads else no_street(self._network, street)

    def _anchors(self, road: Road, end: End | None) -> list[_Anchor]:
        """Return the points of a road at which a section may end, or a crossing may be."""
        if end is None:
            return []
        anchors = self._origins(road, end)
        if end.metres > 0 and end.direction:
            return list(_measured(road, anchors, end.metres, end.direction))
        if end.metres > _TOLERANCE:
            caveat = f"the text does not say which way the {end.metres:.0f} m run"
            return [anchor._replace(caveat=caveat) for anchor in anchors]
        return anchors

    def _why_no_anchor(self, road: Road, end: End | None) -> str:
        street = road.ways[0].name
        if end is None:
            return "the text gives only one end"
        if self._origins(road, end):
            return f"{street} does not run {end.direction} from {end.street or 'there'}"
        if end.number:
            return f"the city's data has no number {end.number} on {end.street or street}"
        if end.position or end.is_dead_end:
            return f"{street} does not pass {end.position.label}" if end.position else f"{street} has no end"
        if any(likeliest(self._network, end.street)[1]):
            return f"{street} does not meet {end.street} in the city's data"
        return no_street(self._network, end.street)

    def _origins(self, road: Road, end: End) -> list[_Anchor]:
        network = self._network
        if end.position:
            at = network.plane.position(end.position.lon, end.position.lat)
            return _beside(road, [at], end.position.label)
        if end.is_dead_end:
            return self._dead_ends(road)
        if end.number:
            owners = likeliest(network, end.street)[1] if end.street else [road]
            houses = [house.at for each in owners for house in locate_house(network, each, end.number)]
            blocks = (self._sites.shape(site) for site in self._sites.with_code("block", end.number))
            positions = houses or [at for block in blocks for at in positions_of(block)]
            return _beside(road, positions, f"№ {end.number}")
        cost, junctions = network.crossings(road, end.street)
        anchors = [_Anchor(each.lanes, each.cross, cost) for each in junctions]
        return anchors or self._landmarks(road, end.street)

    def _dead_ends(self, road: Road) -> list[_Anchor]:
        streets_near = self._network.ways.streets_near
        tips = [tip for tip in road.tips if streets_near(tip, 5) <= set(road.streets)]
        caveat = "" if len(tips) == 1 else "the text does not say which end of the street"
        return [_Anchor([road.locate(tip)], "end", caveat=caveat) for tip in tips or road.tips]

    def _landmarks(self, road: Road, name: str) -> list[_Anchor]:
        anchors = []
        for entry in self._network.entries(name):
            if entry.family in ("square", "park") and entry.cost < DOUBTFUL:
                site = self._sites.all[entry.number]
                shape = self._sites.shape(site)
                if shapely.dwithin(road.shape, shape, _BESIDE):
                    spot = road.locate(positions_of(shape.centroid)[0])
                    anchors.append(_Anchor([spot], site.name, entry.cost))
        return anchors


def _closure(way: Way, ends: dict[str, str]) -> dict[str, object]:
    return {"feature_type": "street_closure", "street": way.name, **ends, "width_m": width_of(way.kind)}


def _shift(road: Road, anchor: _Anchor, metres: float, direction: Compass) -> _Anchor | None:
    """Move an anchor along each carriageway, by the branch that best keeps to the direction."""
    steps, bearing = [], _BEARINGS[direction]
    for lane in anchor.lanes:
        choices = [
            (agreement - lack / metres, spot, lack)
            for spot, lack in road.reach(lane, metres)
            if (agreement := math.cos(cmath.phase((spot.at - lane.at) / bearing))) > _MIN_AGREEMENT
        ]
        if choices or metres <= _TOLERANCE:
            steps.append(max(choices, key=lambda choice: choice[0], default=(0, lane, metres)))
    if not steps:
        return None
    best, _, lack = max(steps, key=lambda step: step[0])
    caveat = f"the street ends {lack:.0f} m short of the stated distance" if lack > _TOLERANCE else ""
    lanes = [spot for agreement, spot, _ in steps if agreement >= best - _MIN_AGREEMENT]
    return anchor._replace(lanes=lanes, agreement=best, caveat=anchor.caveat or caveat)


def _measured(road: Road, origins: list[_Anchor], metres: float, direction: Compass) -> Iterator[_Anchor]:
    """Move each origin. Of two crossings with one street, people start at the nearer and go outward."""
    for origin in origins:
        if moved := _shift(road, origin, metres, direction):
            others = [other.centre for other in origins if other is not origin]
            start, end = origin.centre, moved.centre
            is_past = any(abs(at - end) < metres for at in others)
            is_between = any(abs(at - end) + 0.9 * metres < abs(at - start) < _BESIDE for at in others)
            yield moved._replace(agreement=moved.agreement - 0.5 * is_past - 0.1 * is_between)


def _beside(road: Road, positions: list[complex], name: str) -> list[_Anchor]:
    spots = ((road.locate(at), at) for at in positions)
    return [_Anchor([spot], name) for spot, at in spots if abs(spot.at - at) <= _BESIDE]


def _likeliest(stretches: list[_Stretch]) -> list[tuple[_Stretch, float]]:
    """Return the best stretch of each namesake, and how far from it lies another that is almost as good."""
    least = min(stretch.name_cost for stretch in stretches)
    ranked = sorted((each for each in stretches if each.name_cost == least), key=lambda each: each.rank)
    chosen: list[_Stretch] = []
    for stretch in ranked:
        if not any(_share_a_street(stretch, other) for other in chosen):
            chosen.append(stretch)
    return [
        (best, max(best.distance(other) for other in ranked if other is best or _rivals(best, other)))
        for best in chosen
    ]


def _share_a_street(one: _Stretch, other: _Stretch) -> bool:
    return one.road is other.road and bool(one.road.route(one.start.lanes[0], other.start.lanes[0]))


def _rivals(best: _Stretch, other: _Stretch) -> bool:
    is_reversed = other.start == best.end and other.end == best.start
    return not is_reversed and other.rank < 1.15 * best.rank and _share_a_street(best, other)


def _carriageways(road: Road, start: _Anchor, end: _Anchor) -> list[Route]:
    """Return the shortest route and, on a divided road, the one beside it."""
    found = [(route, a, b) for a, b in product(start.lanes, end.lanes) if (route := road.route(a, b))]
    found.sort(key=lambda each: each[0].cost)
    routes, used = [], set()
    for route, a, b in found:
        is_new = (a not in used or len(start.lanes) == 1) and (b not in used or len(end.lanes) == 1)
        if is_new and route.cost <= 1.15 * found[0][0].cost + 10:
            routes.append(route)
            used |= {a, b}
    return routes


def _without_gaps(road: Road, path: list[complex]) -> list[list[complex]]:
    parts = [[path[0]]]
    for a, b in pairwise(path):
        if abs(a - b) > _DRAWN_GAP and road.is_gap(a, b):
            parts.append([b])
        elif abs(b - parts[-1][-1]) > 0.2:
            parts[-1].append(b)
    return [part for part in parts if len(part) > 1]
