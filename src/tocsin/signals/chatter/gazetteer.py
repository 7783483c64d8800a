"""The gazetteer: every spelling of every bundled place, and how surely each means that place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import polars as pl

from tocsin.errors import ConfigError
from tocsin.geo import bundle, countries
from tocsin.signals.chatter.vocabulary import Places, keys
from tocsin.signals.chatter.words import Phrases, key_of
from tocsin.signals.places import NamedPlace

LARGE = 500_000
MEDIUM = 100_000

# Other spellings come in every language and from every century, so they rank far below a name.
OTHER_NAME_DISCOUNT = 30
SHORTEST_OTHER_NAME = 4


class Doubt(IntEnum):
    """Why a spelling may not mean a place. The greater the doubt, the more context it needs."""

    NONE = 0
    SLIGHT = 1  # a town of medium size, or a country that is also a word
    OBSCURE = 2  # a small town, or a rare spelling
    PERSONAL = 3
    EVERYDAY = 4


class Name(NamedTuple):
    """The places that a spelling may mean."""

    places: tuple[NamedPlace, ...]  # the likeliest first
    doubt: Doubt
    is_demonym: bool = False


class Gazetteer:
    """The names of places as the vocabulary files amend them. Each place's own `name` is unique."""

    def __init__(self, vocabularies: Sequence[Places]) -> None:
        names = dict(_bundled_names())
        generic = keys(word for each in vocabularies for word in each.generic)
        for key in [key for key in names if generic.issuperset(key.split())]:
            del names[key]
        # An area narrows the name before it even if it is never a place by itself: "Athens, Georgia".
        areas = {key: ids for key, name in names.items() if (ids := _areas(name))}
        for vocabulary in vocabularies:
            _apply_vocabulary(vocabulary, names)
            areas |= {key: _areas(names[key]) for key in _aliases(vocabulary) & names.keys()}
        self.names = Phrases(names)
        self.areas = Phrases({key: ids for key, ids in areas.items() if ids})
        self.region_codes = _region_codes()


def resolve(target: str) -> NamedPlace:
    """Return the place that a vocabulary file means by `FRA`, `USA-texas` or `Mumbai, IND`."""
    name, comma, area = (part.strip() for part in target.rpartition(","))
    if comma:
        named = _bundled_names().get(key_of(name))
        cities = (place for place in (named.places if named else ()) if place.precision == "city")
        place = next((city for city in cities if area in (city.country, city.region)), None)
    else:
        place = _by_area().get(area)
    if place is None:
        raise ConfigError(
            f"the chatter vocabulary names {target!r}, which is no bundled place; "
            'write a country as FRA, a region as USA-texas and a city as "Mumbai, IND"'
        )
    return place


def _apply_vocabulary(vocabulary: Places, names: dict[str, Name]) -> None:
    for table, is_demonym in ((vocabulary.aliases, False), (vocabulary.demonyms, True)):
        for target, entries in table.items():
            place = resolve(target)
            for key in keys(entries):
                namesakes = names[key].places if key in names and not is_demonym else ()
                names[key] = Name((place, *namesakes), Doubt.NONE, is_demonym)
    doubts = (
        (vocabulary.personal, Doubt.PERSONAL),
        (vocabulary.everyday, Doubt.EVERYDAY),
        (vocabulary.plain, Doubt.NONE),
    )
    for entries, doubt in doubts:
        for key in keys(entries) & names.keys():
            names[key] = names[key]._replace(doubt=_limit_doubt(doubt, key, names[key].places[0]))
    for key in keys(vocabulary.never):
        names.pop(key, None)


def _limit_doubt(doubt: Doubt, key: str, place: NamedPlace) -> Doubt:
    """Lower the doubt of a famous place: capitalised, "Turkey" is a place, while "Jersey" need not be."""
    if place.precision == "country":
        is_famous = " " in key or place.population >= 10 * LARGE
    else:
        is_famous = " " in key and place.population >= 2 * MEDIUM
    return min(doubt, Doubt.SLIGHT) if is_famous else doubt


def _aliases(vocabulary: Places) -> set[str]:
    return keys(alias for entries in vocabulary.aliases.values() for alias in entries)


def _areas(name: Name) -> frozenset[str]:
    return frozenset(place.area for place in name.places if place.area)


@cache
def _bundled_names() -> dict[str, Name]:
    weights_by_key: dict[str, dict[NamedPlace, float]] = defaultdict(dict)
    for place, names, other_names in _entries():
        weight = float("inf") if place.precision == "country" else place.population
        # A region's other names include its towns and counties, which must not outrank a city.
        discounted = min(weight / OTHER_NAME_DISCOUNT, MEDIUM if place.precision == "admin1" else weight)
        for key in _spellings(other_names):
            if len(key) >= SHORTEST_OTHER_NAME or not key.isascii():
                weights_by_key[key][place] = discounted
        for key in _spellings(names):
            weights_by_key[key][place] = weight
    return {key: _rank(key, weights) for key, weights in weights_by_key.items() if len(key) > 1}


def _rank(key: str, weights: dict[NamedPlace, float]) -> Name:
    """Order namesakes: a country first, then by population, but a city before the region named after it."""
    places = sorted(weights, key=weights.__getitem__, reverse=True)
    first = places[0]
    if first.precision == "admin1":
        seats = (city for city in places if city.precision == "city" and city.country == first.country)
        if (seat := next(seats, None)) and weights[seat] * 5 >= weights[first]:
            places.insert(0, places.pop(places.index(seat)))
    if first.precision == "country" or (weights[first] >= LARGE and len(key) > 3):
        return Name(tuple(places), Doubt.NONE)
    return Name(tuple(places), Doubt.SLIGHT if weights[first] >= MEDIUM and len(key) > 3 else Doubt.OBSCURE)


def _spellings(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield (key := key_of(name))
        if "'" in name or "\u2019" in name:
            yield key_of(name.replace("'", "").replace("\u2019", ""))
        first, _, rest = key.partition(" ")
        for short, long in (("st", "saint"), ("ft", "fort"), ("mt", "mount")):
            if rest and first in (short, long):
                yield from (f"{short} {rest}", f"{long} {rest}")


@cache
def _entries() -> list[tuple[NamedPlace, set[str], list[str]]]:
    """Return each bundled place with its own names and its other names."""
    columns = ("label", "precision", "country", "region", "lat", "lon", "population")
    rows = _add_labels(_place_table()).select(*columns, "name", "short_name", "other_names").iter_rows()
    return [(NamedPlace(*place), {name, short}, others) for *place, name, short, others in rows]


@cache
def _by_area() -> dict[str, NamedPlace]:
    return {place.area: place for place, _, _ in _entries() if place.area}


def _region_codes() -> dict[str, str]:
    """Return the regions by the capital letters that follow a town in an address: TX, BC, NSW."""
    regions = bundle.regions().filter(pl.col("country").is_in(["USA", "CAN", "AUS"]))
    rows = regions.sort("country").select("id", "iso_codes").iter_rows()
    return {code.partition("-")[2]: region for region, codes in rows for code in codes}


def _place_table() -> pl.DataFrame:
    shared = ("name", "other_names", "lat", "lon")
    cities, regions, population = bundle.cities(), bundle.populated_regions(), pl.col("population")
    unit = (
        r"^(?:State|Province|Republic) of | (?:State|Province|Region|Oblast|Governorate|Prefecture|District)$"
    )
    tables = [
        countries.table().select(
            *shared, population, country="iso3", precision=pl.lit("country"), short_name="name"
        ),
        cities.select(
            *shared,
            "country",
            "region",
            population=pl.when("capital").then(population.clip(lower_bound=MEDIUM)).otherwise(population),
            precision=pl.lit("city"),
            short_name="ascii_name",
        ),
        regions.with_columns(other_names=pl.concat_list("other_names", "part_names")).select(
            *shared,
            "country",
            population,
            region="id",
            precision=pl.lit("admin1"),
            short_name=pl.col("name").str.replace(unit, ""),
        ),
    ]
    return pl.concat(tables, how="diagonal_relaxed").with_columns(population.fill_null(0))


def _add_labels(table: pl.DataFrame) -> pl.DataFrame:
    """Give each place a unique label. The best known keeps the bare name; others get "Paris, Texas"."""
    name, is_region = pl.col("name"), pl.col("precision") == "admin1"
    region = pl.col("region").replace_strict(
        dict(bundle.regions().select("id", "name").iter_rows()), default=None
    )
    country = pl.col("country").replace_strict(countries.names())
    longer = (
        pl.when(is_region)
        .then(pl.format("{} (region), {}", name, country))
        .otherwise(pl.format("{}, {}", name, pl.coalesce(region, country)))
    )
    rank = pl.col("population") / pl.when(is_region).then(5).otherwise(1)
    ranked = table.sort(pl.col("precision") != "country", -rank, maintain_order=True)
    labelled = ranked.with_columns(label=pl.when(name.is_first_distinct()).then(name).otherwise(longer))
    return labelled.unique("label", keep="first", maintain_order=True)
