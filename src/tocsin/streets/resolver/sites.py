"""Resolution of sites by name or code: districts, squares, parks, blocks, stops, parcels and schools."""

from collections.abc import Iterable

import shapely
from shapely.geometry.base import BaseGeometry

from tocsin.streets.graph import Network, Sites
from tocsin.streets.names import FAR_FETCHED, Entry
from tocsin.streets.places import Block, Coordinates, Parcel, Result, School, Stop
from tocsin.streets.resolver.results import approximate, graded, unplaced
from tocsin.streets.store import Site, SiteKind
from tocsin.streets.words import Family

_SAME_SITE = 300  # metres between the parts of a park, or the platforms of a stop
_DISTRICT_RADIUS = 400  # where the data has only a district's middle
_ESTATE_REACH = 600  # beyond its outline


class SiteResolver:
    """Each method returns the candidates for one kind of place, or one result with the reason for none."""

    def __init__(self, network: Network, sites: Sites) -> None:
        self._network, self._plane, self._sites = network, network.plane, sites

    def district(self, name: str) -> list[Result]:
        results = []
        for cost, sites in self._named(name, "district"):
            shape = self._outline(sites)
            is_rough = shape.area == 0
            geometry = self._plane.geojson(shape.buffer(_DISTRICT_RADIUS, 8) if is_rough else shape)
            result = Result(geometry, 2, properties={"feature_type": "district", "name": sites[0].name})
            if is_rough:
                result = approximate(
                    result, "the city's data has only the middle of it, so a circle is shown"
                )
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

    def block(self, place: Block) -> list[Result]:
        blocks = self._sites.with_code("block", place.number)
        if place.estate:
            blocks = self._in_estate(blocks, place.estate)
        where = f" in {place.estate}" if place.estate else ""
        return [
            self._result(group, 3, "pin", address=Block(group[0].code, group[0].name or place.estate).label)
            for group in self._groups(blocks)
        ] or self._missing("block", f"block {place.number}{where}")

    def stop(self, place: Stop) -> list[Result]:
        by_code = self._sites.with_code("stop", place.code)
        stops = by_code or self._sites.stops_named(self._network.names.language.keys(place.name))
        results = [
            self._result(
                group,
                3 if by_code else 2,
                "bus_stop",
                stop_code=", ".join(sorted({stop.code for stop in group} - {""})),
                stop_name=group[0].name,
            )
            for group in self._groups(stops)
        ]
        if place.code and not by_code:
            results = [
                approximate(each, f"no stop has the code {place.code}; found by name") for each in results
            ]
        return results or self._missing("stop", f"stop {place.code or place.name}")

    def parcel(self, place: Parcel) -> list[Result]:
        parcels = self._sites.with_code("parcel", place.identifier)
        if not parcels:
            return self._missing("parcel", f"parcel {place.identifier}")
        return [self._result(parcels, 3, "cadastral_property", identifier=place.identifier)]

    def school(self, place: School) -> list[Result]:
        return [
            self._result(
                group[:1],
                3,
                "educational_facility",
                facility_type=place.kind,
                facility_number=place.number,
                facility_name=group[0].name,
            )
            for group in self._groups(self._sites.with_code(place.kind, place.number))
        ] or self._missing(place.kind, f"{place.kind} {place.number}")

    def coordinates(self, place: Coordinates) -> list[Result]:
        for lon, lat in ((place.lon, place.lat), (place.lat, place.lon)):
            if self._plane.covers(at := self._plane.position(lon, lat)):
                properties = {"feature_type": "pin", "address": Coordinates(lat, lon).label}
                return [Result(self._plane.points([at]), 1, False, "as stated in the text", properties)]
        return unplaced(f"{place.label} is outside the city")

    def _missing(self, kind: SiteKind, what: str) -> list[Result]:
        return unplaced(f"the city's data has no {what if kind in self._sites.kinds else f'{kind}s'}")

    def _result(self, sites: list[Site], quality: int, feature_type: str, **properties: str) -> Result:
        geometry = self._plane.geojson(self._outline(sites))
        return Result(geometry, quality, properties={"feature_type": feature_type, **properties})

    def _outline(self, sites: list[Site]) -> BaseGeometry:
        """Join the shapes of a site. Maps often have a point for its label too, which is left out."""
        shapes = [self._sites.shape(site) for site in sites]
        shapes = [shape for shape in shapes if shape.area] or shapes
        return shapes[0] if len(shapes) == 1 else shapely.union_all(shapely.make_valid(shapes))

    def _best(self, name: str, *families: Family) -> list[Entry]:
        entries = [entry for entry in self._network.entries(name) if entry.family in families]
        return [entry for entry in entries if entry.cost == entries[0].cost < FAR_FETCHED]

    def _named(self, name: str, *families: Family) -> list[tuple[float, list[Site]]]:
        entries = self._best(name, *families)
        return [
            (entries[0].cost, group) for group in self._groups(self._sites.all[e.number] for e in entries)
        ]

    def _groups(self, sites: Iterable[Site]) -> list[list[Site]]:
        groups: list[list[Site]] = []
        for site in sites:
            shape = self._sites.shape(site)
            near = [
                g for g in groups if shapely.dwithin(shape, list(map(self._sites.shape, g)), _SAME_SITE).any()
            ]
            groups = [group for group in groups if group not in near]
            groups.append([*(other for group in near for other in group), site])
        return groups

    def _in_estate(self, blocks: list[Site], estate: str) -> list[Site]:
        """Keep the blocks tagged with the estate ("Дружба" includes "Дружба 2"), or else those in it."""
        names = self._network.names
        wanted = names.parse(names.language.keys(estate)).words
        tagged = [
            b for b in blocks if names.parse(names.language.keys(b.name)).words[: len(wanted)] == wanted
        ]
        outlines = [
            self._sites.shape(self._sites.all[entry.number]) for entry in self._best(estate, "district")
        ]
        if tagged or not outlines:
            return tagged
        distances = {block: shapely.distance(self._sites.shape(block), outlines).min() for block in blocks}
        inside = [block for block in blocks if distances[block] == 0]
        return inside or [block for block in blocks if distances[block] <= _ESTATE_REACH and not block.name]
