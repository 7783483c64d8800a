"""The resolver's entry. It finds each place's candidates, and chooses by the notice's other places."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import shapely
from msgspec.structs import replace
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from tocsin.streets.graph import Network, Sites
from tocsin.streets.places import (
    Address,
    Area,
    Block,
    Coordinates,
    Crossing,
    District,
    Landmark,
    Parcel,
    Place,
    Result,
    School,
    Section,
    Stop,
    Street,
)
from tocsin.streets.resolver import sections, streets
from tocsin.streets.resolver.results import approximate, likeliest
from tocsin.streets.resolver.sites import SiteResolver

_NEAR = 3000  # metres within which another place of the notice may decide between namesakes
_IN_DISTRICT = 300
_TOGETHER = 1000  # crossings of the same two streets that are this close are shown together


class Resolver:
    def __init__(self, network: Network, sites: Sites) -> None:
        self._network = network
        self._sites = SiteResolver(network, sites)
        self._sections = sections.SectionResolver(network, sites)

    def resolve(self, places: Sequence[Place]) -> list[Result]:
        """Return one result for each of a notice's places."""
        options = {place: self.candidates(place) for place in set(places)}
        group = _PlaceGroup(self._network, places, options)
        results = [
            options[place][0] if len(options[place]) == 1 else group.choose(position)
            for position, place in enumerate(places)
        ]
        return group.mark_settings(results) if len(options) > 1 else results

    def candidates(self, place: Place) -> list[Result]:
        """Return a place's candidates. There is at least one, and several if it has namesakes."""
        match place:
            case Section():
                return self._sites.landmark_for_street(place.street) or self._sections.section(place)
            case Crossing():
                return self._sections.crossing(place)
            case Address():
                return streets.address(self._network, place)
            case Street():
                return self._sites.landmark_for_street(place.name) or streets.whole(self._network, place.name)
            case Area():
                return streets.enclosed(self._network, place)
            case District():
                return self._sites.district(place.name)
            case Landmark():
                return self._sites.landmark(place.name) or streets.whole(self._network, place.name)
            case Block():
                return self._sites.block(place)
            case Stop():
                return self._sites.stop(place)
            case Parcel():
                return self._sites.parcel(place)
            case School():
                return self._sites.school(place)
            case Coordinates():
                return self._sites.coordinates(place)


class _PlaceGroup:
    """The places of one notice, which tell each other's namesakes apart."""

    def __init__(
        self, network: Network, places: Sequence[Place], options: Mapping[Place, list[Result]]
    ) -> None:
        self._network, self._places, self._options = network, places, options
        self._shapes: dict[int, BaseGeometry] = {}
        self._chosen: dict[tuple[Place, ...], Result] = {}

    def choose(self, position: int) -> Result:
        key = self._places[position], *self._districts_around[position]
        if key not in self._chosen:
            self._chosen[key] = self._by_district(*key) or self._by_others(key[0]) or self._undecided(key[0])
        return self._chosen[key]

    def _by_district(self, place: Place, *districts: Place) -> Result | None:
        options = self._options[place]
        for district in districts:
            outlines = [self._shape(each) for each in self._options[district] if each.geometry]
            distances = [_nearest(self._shape(option), outlines) for option in options]
            if (best := _clearly_nearest(distances, _IN_DISTRICT, 0)) is not None:
                return options[best]
        return None

    def _by_others(self, place: Place) -> Result | None:
        """Choose by the places that are certain or, failing those, by the other namesakes."""
        options = self._options[place]
        for only_sure in (True, False):
            distances = [self._distance_to_others(place, self._shape(each), only_sure) for each in options]
            if (best := _clearly_nearest(distances, _NEAR, 100)) is not None:
                return replace(
                    options[best], uncertain=options[best].uncertain or distances[best] > _TOGETHER
                )
        return None

    def _undecided(self, place: Place) -> Result:
        options = self._options[place]
        together = shapely.GeometryCollection([self._shape(option) for option in options])
        if isinstance(place, Crossing) and shapely.minimum_bounding_radius(together) < _TOGETHER / 2:
            merged = replace(options[0], geometry=self._network.plane.geojson(shapely.union_all([together])))
            return approximate(
                merged, f"the streets meet {len(options)} times, and the text does not say where"
            )
        reason = f"{len(options)} places in the city fit {place.label}, and nothing in the text says which"
        return Result(uncertain=True, reason=reason)

    def mark_settings(self, results: list[Result]) -> list[Result]:
        """Mark the districts and whole streets that only say where the finer places are."""
        pairs = list(zip(self._places, results, strict=True))
        narrowed = {
            key for place in self._options for name in _streets_of(place) for key in self._identity(name)
        }
        finer = {id(result.geometry): result for place, result in pairs if not isinstance(place, District)}
        districts = {id(result.geometry): result for place, result in pairs if isinstance(place, District)}
        settings = self._settings(districts, list(finer.values())) if districts and finer else set()
        estates = {place.estate for place in self._options if isinstance(place, Block)}

        def is_setting(place: Place, result: Result) -> bool:
            if isinstance(place, District):
                return id(result.geometry) in settings or place.name in estates
            return isinstance(place, Street) and not narrowed.isdisjoint(self._identity(place.name))

        return [
            replace(result, is_setting=True) if is_setting(place, result) else result
            for place, result in pairs
        ]

    def _settings(self, districts: dict[int, Result], finer: list[Result]) -> set[int]:
        """Return the districts that hold a finer place, or may. None is drawn for an unplaced street."""
        if not all(result.geometry for result in finer):
            return set(districts)
        tree = shapely.STRtree([self._shape(result) for result in finer])
        return {
            key
            for key, district in districts.items()
            if not district.geometry or len(tree.query(self._shape(district), "dwithin", _IN_DISTRICT))
        }

    def _identity(self, street: str) -> list[object]:
        known: list[object] = [
            number for road in likeliest(self._network, street)[1] for number in road.streets
        ]
        return known or [self._network.names.parse(self._network.names.language.keys(street)).key]

    def _shape(self, result: Result) -> BaseGeometry:
        if id(result.geometry) not in self._shapes:
            self._shapes[id(result.geometry)] = self._network.plane.flatten(shape(result.geometry or {}))
        return self._shapes[id(result.geometry)]

    def _distance_to_others(self, place: Place, own: BaseGeometry, only_sure: bool) -> float:
        owners, tree = self._index
        others = [
            tree.geometries[n]
            for n in tree.query(own, "dwithin", _NEAR)
            if owners[n] != place and (len(self._options[owners[n]]) == 1 or not only_sure)
        ]
        return _nearest(own, others)

    @cached_property
    def _index(self) -> tuple[list[Place], shapely.STRtree]:
        placed = [
            (place, each) for place, options in self._options.items() for each in options if each.geometry
        ]
        return [place for place, _ in placed], shapely.STRtree([self._shape(each) for _, each in placed])

    @cached_property
    def _districts_around(self) -> list[list[Place]]:
        """For each place, the district named last before it and the one named next."""
        around: list[list[Place]] = [[] for _ in self._places]
        positions = range(len(self._places))
        for order in (positions, reversed(positions)):
            latest: list[Place] = []
            for position in order:
                around[position] += latest
                if isinstance(self._places[position], District):
                    latest = [self._places[position]]
        return around


def _streets_of(place: Place) -> tuple[str, ...]:
    """Return the streets of which a place is only a part."""
    if isinstance(place, Area):
        return place.streets
    if isinstance(place, Crossing):
        return place.street, place.cross
    return (place.street,) if isinstance(place, Section | Address) else ()


def _nearest(own: BaseGeometry, others: list[BaseGeometry]) -> float:
    return float(shapely.distance(own, others).min()) if others else math.inf


def _clearly_nearest(distances: list[float], reach: float, margin: float) -> int | None:
    first, second = sorted(distances)[:2]
    return distances.index(first) if first <= reach and second > 2 * first + margin else None
