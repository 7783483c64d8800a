"""The resolver's entry. It finds each place's candidates, and chooses by the notice's other places."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import shapely
from msgspec.structs import replace
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from tocsin.streets import places
from tocsin.streets.graph import Network, Sites
from tocsin.streets.names import FAR_FETCHED, Entry
from tocsin.streets.places import Place, Result
from tocsin.streets.resolver import sections, streets
from tocsin.streets.resolver.streets import approximate, graded, likeliest, unplaced
from tocsin.streets.store import Site, SiteKind
from tocsin.streets.words import Family

_NEAR = 3000  # metres within which another place of the notice may decide between namesakes
_IN_DISTRICT = 300
_TOGETHER = 1000  # crossings of the same two streets that are this close are shown together

_SAME_SITE = 300  # metres between the parts of a park, or the platforms of a stop
_DISTRICT_RADIUS = 400  # where the data has only a district's middle
_ESTATE_REACH = 600  # beyond its outline
_ONLY_THE_MIDDLE = "the city's data has only the middle of it, so a circle is shown"


class Resolver:
    def __init__(self, network: Network, sites: Sites) -> None:
        self._network = network
        self._sites = SiteResolver(network, sites)
        self._sections = sections.SectionResolver(network, sites)

    def resolve(self, named: Sequence[Place]) -> list[Result]:
        options = {place: self.candidates(place) for place in set(named)}
        group = _PlaceGroup(self._network, named, options)
        results = [
            options[place][0] if len(options[place]) == 1 else group.choose(position)
            for position, place in enumerate(named)
        ]
        return group.mark_settings(results) if len(options) > 1 else results

    def candidates(self, place: Place) -> list[Result]:
        """Return a place's candidates. There is at least one, and several if it has namesakes."""
        match place:
            case places.Section():
                return self._sites.landmark_for_street(place.street) or self._sections.section(place)
            case places.Crossing():
                return self._sections.crossing(place)
            case places.Address():
                return streets.address(self._network, place)
            case places.Street():
                return self._sites.landmark_for_street(place.name) or streets.whole(self._network, place.name)
            case places.Area():
                return streets.enclosed(self._network, place)
            case places.District():
                return self._sites.district(place.name)
            case places.Landmark():
                return self._sites.landmark(place.name) or streets.whole(self._network, place.name)
            case places.Block():
                return self._sites.block(place)
            case places.Stop():
                return self._sites.stop(place)
            case places.Parcel():
                return self._sites.parcel(place)
            case places.School():
                return self._sites.school(place)
            case places.Coordinates():
                return self._sites.coordinates(place)


class SiteResolver:
    """Looks up districts, squares, parks, blocks, stops, parcels and schools by name or by code."""

    def __init__(self, network: Network, sites: Sites) -> None:
        self._network, self._plane, self._sites, self._shape = network, network.plane, sites, sites.shape

    def district(self, name: str) -> list[Result]:
        results = []
        for cost, sites in self._named(name, "district"):
            shape = self._outline(sites)
            is_rough = shape.area == 0
            geometry = self._plane.geojson(shape.buffer(_DISTRICT_RADIUS, 8) if is_rough else shape)
            result = Result(geometry, 2, properties={"feature_type": "district", "name": sites[0].name})
            if is_rough:
                result = approximate(result, _ONLY_THE_MIDDLE)
            results.append(graded(result, cost, name, sites[0].name))
        return results or unplaced(f"the city's data has no district called {name}")

    def landmark(self, name: str) -> list[Result]:
        """Find a square or park. Return nothing if it is mapped as a street, as many squares are."""
        entries = self._network.entries(name)
        if entries and entries[0].family == "street" and not self._named(name, "square", "park"):
            return []
        return [
            graded(self._result(sites, 2, sites[0].kind, name=sites[0].name), cost, name, sites[0].name)
            for cost, sites in self._named(name, "square", "park")
        ] or unplaced(f"the city's data has no square or park called {name}")

    def landmark_for_street(self, name: str) -> list[Result]:
        """Find the square or park that a text treats as a street, which is then shown whole."""
        entries = self._network.entries(name)
        is_landmark = entries and all(entry.family in ("square", "park") for entry in entries)
        return self.landmark(name) if is_landmark else []

    def block(self, place: places.Block) -> list[Result]:
        blocks = self._sites.with_code("block", place.number)
        if place.estate:
            blocks = self._in_estate(blocks, place.estate)
        where = f" in {place.estate}" if place.estate else ""
        results = []
        for group in self._groups(blocks):
            block = places.Block(group[0].code, group[0].name or place.estate)
            results.append(self._result(group, 3, "pin", address=block.label))
        return results or self._missing("block", f"block {place.number}{where}")

    def stop(self, place: places.Stop) -> list[Result]:
        by_code = self._sites.with_code("stop", place.code)
        stops = by_code or self._sites.stops_named(self._network.names.language.keys(place.name))
        results = []
        for group in self._groups(stops):
            codes = ", ".join(sorted({stop.code for stop in group} - {""}))
            properties = {"stop_code": codes, "stop_name": group[0].name}
            results.append(self._result(group, 3 if by_code else 2, "bus_stop", **properties))
        if place.code and not by_code:
            results = [approximate(r, f"no stop has the code {place.code}; found by name") for r in results]
        return results or self._missing("stop", f"stop {place.code or place.name}")

    def parcel(self, place: places.Parcel) -> list[Result]:
        parcels = self._sites.with_code("parcel", place.identifier)
        if not parcels:
            return self._missing("parcel", f"parcel {place.identifier}")
        return [self._result(parcels, 3, "cadastral_property", identifier=place.identifier)]

    def school(self, place: places.School) -> list[Result]:
        about = {"facility_type": place.kind, "facility_number": place.number}
        return [
            self._result([site], 3, "educational_facility", **about, facility_name=site.name)
            for site, *_ in self._groups(self._sites.with_code(place.kind, place.number))
        ] or self._missing(place.kind, f"{place.kind} {place.number}")

    def coordinates(self, place: places.Coordinates) -> list[Result]:
        for lon, lat in ((place.lon, place.lat), (place.lat, place.lon)):
            if self._plane.covers(at := self._plane.position(lon, lat)):
                properties = {"feature_type": "pin", "address": places.Coordinates(lat, lon).label}
                return [Result(self._plane.points([at]), 1, False, "as stated in the text", properties)]
        return unplaced(f"{place.label} is outside the city")

    def _missing(self, kind: SiteKind, what: str) -> list[Result]:
        return unplaced(f"the city's data has no {what if kind in self._sites.kinds else f'{kind}s'}")

    def _result(self, sites: list[Site], quality: int, feature_type: str, **properties: str) -> Result:
        geometry = self._plane.geojson(self._outline(sites))
        return Result(geometry, quality, properties={"feature_type": feature_type, **properties})

    def _outline(self, sites: list[Site]) -> BaseGeometry:
        """Join the shapes of a site. Maps often have a point for its label too, which is left out."""
        shapes = [self._shape(site) for site in sites]
        shapes = [shape for shape in shapes if shape.area] or shapes
        return shapes[0] if len(shapes) == 1 else shapely.union_all(shapely.make_valid(shapes))

    def _best(self, name: str, *families: Family) -> list[Entry]:
        entries = [entry for entry in self._network.entries(name) if entry.family in families]
        return [entry for entry in entries if entry.cost == entries[0].cost < FAR_FETCHED]

    def _named(self, name: str, *families: Family) -> list[tuple[float, list[Site]]]:
        entries = self._best(name, *families)
        groups = self._groups(self._sites.all[entry.number] for entry in entries)
        return [(entries[0].cost, group) for group in groups]

    def _groups(self, sites: Iterable[Site]) -> list[list[Site]]:
        groups: list[list[Site]] = []
        for site in sites:
            shape = self._shape(site)
            near = [g for g in groups if shapely.dwithin(shape, list(map(self._shape, g)), _SAME_SITE).any()]
            groups = [group for group in groups if group not in near]
            groups.append([*(other for group in near for other in group), site])
        return groups

    def _in_estate(self, blocks: list[Site], estate: str) -> list[Site]:
        """Keep the blocks tagged with the estate ("Дружба" includes "Дружба 2"), or else those in it."""
        wanted = self._network.parse(estate).words
        tagged = [block for block in blocks if self._network.parse(block.name).words[: len(wanted)] == wanted]
        outlines = [self._shape(self._sites.all[entry.number]) for entry in self._best(estate, "district")]
        if tagged or not outlines:
            return tagged
        distances = {block: shapely.distance(self._shape(block), outlines).min() for block in blocks}
        inside = [block for block in blocks if distances[block] == 0]
        return inside or [block for block in blocks if distances[block] <= _ESTATE_REACH and not block.name]


class _PlaceGroup:
    """The places of one notice, which tell each other's namesakes apart."""

    def __init__(
        self, network: Network, named: Sequence[Place], options: Mapping[Place, list[Result]]
    ) -> None:
        self._network, self._places, self._options = network, named, options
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
                is_uncertain = options[best].uncertain or distances[best] > _TOGETHER
                return replace(options[best], uncertain=is_uncertain)
        return None

    def _undecided(self, place: Place) -> Result:
        options = self._options[place]
        together = shapely.GeometryCollection([self._shape(option) for option in options])
        if isinstance(place, places.Crossing) and shapely.minimum_bounding_radius(together) < _TOGETHER / 2:
            merged = replace(options[0], geometry=self._network.plane.geojson(shapely.union_all([together])))
            reason = f"the streets meet {len(options)} times, and the text does not say where"
            return approximate(merged, reason)
        reason = f"{len(options)} places in the city fit {place.label}, and nothing in the text says which"
        return Result(uncertain=True, reason=reason)

    def mark_settings(self, results: list[Result]) -> list[Result]:
        """Mark the districts and whole streets that only say where the finer places are."""
        pairs = list(zip(self._places, results, strict=True))
        in_part = (name for place in self._options for name in _streets_of(place))
        narrowed = {key for name in in_part for key in self._identity(name)}
        finer = {id(r.geometry): r for place, r in pairs if not isinstance(place, places.District)}
        districts = {id(r.geometry): r for place, r in pairs if isinstance(place, places.District)}
        settings = self._settings(districts, list(finer.values())) if districts and finer else set()
        estates = {place.estate for place in self._options if isinstance(place, places.Block)}

        def is_setting(place: Place, result: Result) -> bool:
            if isinstance(place, places.District):
                return id(result.geometry) in settings or place.name in estates
            return isinstance(place, places.Street) and not narrowed.isdisjoint(self._identity(place.name))

        return [replace(each, is_setting=True) if is_setting(place, each) else each for place, each in pairs]

    def _settings(self, districts: dict[int, Result], finer: list[Result]) -> set[int]:
        """Return the districts that hold a finer place, or may. None is drawn for an unplaced street."""
        if not all(result.geometry for result in finer):
            return set(districts)
        tree = shapely.STRtree([self._shape(result) for result in finer])
        drawn = {key: self._shape(each) for key, each in districts.items() if each.geometry}
        apart = {key for key, shape in drawn.items() if not len(tree.query(shape, "dwithin", _IN_DISTRICT))}
        return set(districts) - apart

    def _identity(self, street: str) -> Sequence[int | str]:
        numbers = [number for road in likeliest(self._network, street)[1] for number in road.streets]
        return numbers or [self._network.parse(street).key]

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
        placed = [(place, r) for place, results in self._options.items() for r in results if r.geometry]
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
                if isinstance(self._places[position], places.District):
                    latest = [self._places[position]]
        return around


def _streets_of(place: Place) -> tuple[str, ...]:
    """Return the streets of which a place is only a part."""
    if isinstance(place, places.Area):
        return place.streets
    if isinstance(place, places.Crossing):
        return place.street, place.cross
    return (place.street,) if isinstance(place, places.Section | places.Address) else ()


def _nearest(own: BaseGeometry, others: list[BaseGeometry]) -> float:
    return float(shapely.distance(own, others).min()) if others else math.inf


def _clearly_nearest(distances: list[float], reach: float, margin: float) -> int | None:
    first, second = sorted(distances)[:2]
    return distances.index(first) if first <= reach and second > 2 * first + margin else None
