"""The import of a city: its streets, and the layers that come from files of their own."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self, get_args
from zoneinfo import available_timezones

import shapely
from msgspec.structs import replace

from tocsin.config import Options
from tocsin.errors import InputError, StoreError
from tocsin.streets import store, words
from tocsin.streets.geometry import oriented_by_box, oriented_by_timezone, surroundings
from tocsin.streets.importers import geojson, gtfs, osm, overpass
from tocsin.streets.importers.builder import CityBuilder
from tocsin.streets.places import Box, Profile
from tocsin.streets.store import CityData, Site, normalise_code

Layer = Literal["boundary", "districts", "stops", "parcels"]

log = logging.getLogger(__name__)


class CitySpec(Options, frozen=True):
    """The files and settings of a city. `streets` is a file; without one, `area` is downloaded."""

    timezone: str = ""
    language: str = ""
    streets: Path | None = None
    area: str = ""
    boundary: Path | None = None
    districts: Path | None = None
    stops: Path | None = None
    parcels: Path | None = None
    crs: str = ""
    name_properties: tuple[str, ...] = ()
    overpass: tuple[str, ...] = overpass.SERVERS
    drop: tuple[Layer, ...] = ()  # the layers to remove


class Imported(NamedTuple):
    profile: Profile
    kept: list[str]  # what the city had before, and was not given again


def add_city(data: Path, name: str, spec: CitySpec) -> Imported:
    """Store a city. An existing one keeps whatever the spec does not give, and is unchanged on an error."""
    name = store.path_of(data, name).parent.name
    has_streets = bool(spec.streets or spec.area)
    old = _stored(data, name)
    if not old and not has_streets:
        raise InputError(
            f"there is no city called {name} to change, and a new city needs streets; "
            "give --streets FILE, or --area to download them"
        )
    if old:
        settings = {"timezone": old.profile.timezone, "language": old.profile.language, "crs": old.crs}
        spec = replace(spec, **{key: getattr(spec, key) or value for key, value in settings.items()})
        spec = replace(spec, name_properties=tuple(dict.fromkeys(spec.name_properties + old.name_properties)))
    timezone = _timezone(spec.timezone)
    if not spec.language:
        raise InputError("the language of the city's notices is needed; add --language, such as en or bg")
    code = spec.language.lower().replace("_", "-").partition("-")[0]
    builder = CityBuilder(words.load_street_words(code, data), code)
    reader = geojson.Reader(spec.crs, spec.name_properties, code, builder.language.pack.letters)
    if old and not has_streets:
        layers, streets = _Layers.of(old)
    else:
        _add_streets(builder, spec, reader, timezone)
        streets = builder.finish(name, timezone)
        layers = _Layers.of(old, streets)[0] if old else _Layers()
    kept = _keep_layers(layers, spec, streets.street_bounds)
    _add_layers(layers, spec, reader, streets.street_bounds)
    city = layers.on(streets)
    profile = replace(city.profile, timezone=timezone, language=code)
    store.save(data, replace(city, profile=profile, crs=spec.crs, name_properties=spec.name_properties))
    return Imported(profile, kept if has_streets else ["streets", *kept])


@dataclass
class _Layers:
    """The boundary, districts, stops and parcels from files. They outlast a new import of streets."""

    boundary: bytes | None = None  # WKB
    sites: dict[str, list[Site]] = field(default_factory=dict)  # by the layer's name

    @classmethod
    def of(cls, city: CityData, fresh: CityData | None = None) -> tuple[Self, CityData]:
        """Separate a city into its layers and what came with its streets.

        `fresh` is a new import of its streets, which helps where the city does not record its layers.
        """
        if city.layers is None:
            sites, rest = _inferred(city.sites, fresh.sites if fresh else [])
        else:
            sites = {name: city.sites[start:end] for name, (start, end) in city.layers.items()}
            rest = city.sites[: len(city.sites) - sum(map(len, sites.values()))] + city.replaced_stops
        streets = replace(city, boundary=None, sites=rest, layers={}, replaced_stops=[])
        return cls(city.boundary, sites), streets

    def names(self) -> list[str]:
        return [name for name in get_args(Layer) if self.shapes(name)]

    def shapes(self, name: str) -> list[bytes]:
        if name == "boundary":
            return [self.boundary] if self.boundary else []
        return [site.shape for site in self.sites.get(name, ())]

    def bounds(self, streets: Box) -> Box:
        """Return the box around the streets and the boundary."""
        outline = shapely.from_wkb(self.boundary)
        return tuple(shapely.total_bounds([shapely.box(*streets), outline]).tolist())

    def on(self, streets: CityData) -> CityData:
        """Return a city of these streets and layers. A layer of stops replaces the streets' own stops."""
        replaced = [site for site in streets.sites if site.kind == "stop"] if "stops" in self.sites else []
        sites = [site for site in streets.sites if not (replaced and site.kind == "stop")]
        ranges = {}
        for name, layer in self.sites.items():
            ranges[name] = len(sites), len(sites) + len(layer)
            sites += layer
        counts = {kind: streets.profile.counts[kind] for kind in ("street", "address")}
        counts |= Counter(str(site.kind) for site in sites)
        profile = replace(streets.profile, counts=counts, bounds=self.bounds(streets.street_bounds))
        city = replace(streets, profile=profile, boundary=self.boundary, sites=sites)
        return replace(city, layers=ranges, replaced_stops=replaced)


def _inferred(sites: list[Site], fresh: list[Site]) -> tuple[dict[str, list[Site]], list[Site]]:
    """Separate the sites of a city from the first release, which appended districts, parcels and stops.

    A district that the new streets bring too came with the old ones.
    """
    rest, layers = list(sites), {}
    for name, kind in (("stops", "stop"), ("parcels", "parcel"), ("districts", "district")):
        tail: list[Site] = []
        while rest and rest[-1].kind == kind:
            tail.append(rest.pop())
        tail.reverse()
        if kind == "stop" and any(site.kind == kind for site in rest):  # a layer would have replaced those
            rest += tail
        elif tail:
            layers[name] = tail
    spare = Counter(site.name for site in fresh if site.kind == "district")
    spare -= Counter(site.name for site in rest if site.kind == "district")
    districts: list[Site] = []
    for site in layers.pop("districts", []):
        (rest if spare[site.name] > 0 else districts).append(site)
        spare[site.name] -= 1
    return layers | ({"districts": districts} if districts else {}), rest


def _stored(data: Path, name: str) -> CityData | None:
    """Return the stored city, or None if there is none or it is damaged."""
    try:
        return store.load(data, name) if name in store.names(data) else None
    except StoreError:
        log.warning("The earlier %s cannot be read, so nothing of it is kept.", name)
        return None


def _timezone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        fault = f"{name!r} is not a time zone" if name else "the city's time zone is needed"
        raise InputError(f"{fault}; give --timezone a name such as Europe/Sofia or America/Toronto")
    return zones[name.lower()]


def _add_streets(builder: CityBuilder, spec: CitySpec, reader: geojson.Reader, timezone: str) -> None:
    with _naming_errors(spec.streets or spec.area):
        if not spec.streets:
            builder.add_all(overpass.download(spec.area, spec.overpass))
        elif osm.format_of(spec.streets):
            builder.add_all(osm.read(spec.streets))
        else:
            tags, shapes = reader.streets(spec.streets)
            builder.add_all(zip(tags, oriented_by_timezone(shapes, timezone), strict=True))
        if not builder.has_streets:
            raise InputError("no named streets were found there; check that it covers the city's roads")


def _keep_layers(layers: _Layers, spec: CitySpec, streets: Box) -> list[str]:
    """Remove the layers that the spec drops or gives again, and return the names of the others."""
    for dropped in spec.drop:
        if getattr(spec, dropped):
            raise InputError(f"--{dropped} and --drop {dropped} contradict each other; leave one out")
        if dropped not in layers.names():
            held = ", ".join(layers.names()) or "none"
            raise InputError(f"the city has no {dropped} from a file to drop; its layers are: {held}")
    nearby = shapely.box(*surroundings(streets))
    for name in layers.names():
        if name in spec.drop or getattr(spec, name):
            layers.sites.pop(name, None)
            layers.boundary = None if name == "boundary" else layers.boundary
        elif not shapely.intersects(shapely.from_wkb(layers.shapes(name)), nearby).any():
            cure = f"give --{name} or --drop {name}"
            raise InputError(f"the earlier {name} would be far from these streets; {cure}")
    return layers.names()


def _add_layers(layers: _Layers, spec: CitySpec, reader: geojson.Reader, streets: Box) -> None:
    if spec.boundary:
        with _naming_errors(spec.boundary):
            layers.boundary = shapely.union_all(oriented_by_box(reader.outlines(spec.boundary), streets)).wkb
    if spec.districts:
        with _naming_errors(spec.districts):
            districts = reader.labelled(spec.districts, "district", streets)
            layers.sites["districts"] = [Site("district", name, "", wkb) for name, wkb in districts]
    if spec.parcels:
        with _naming_errors(spec.parcels):
            parcels = reader.labelled(spec.parcels, "parcel", streets)
            layers.sites["parcels"] = [Site("parcel", "", normalise_code(code), wkb) for code, wkb in parcels]
    if spec.stops:
        with _naming_errors(spec.stops):
            layers.sites["stops"] = gtfs.read(spec.stops, layers.bounds(streets))


@contextmanager
def _naming_errors(source: object) -> Iterator[None]:
    """Put the name of the file or area before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
