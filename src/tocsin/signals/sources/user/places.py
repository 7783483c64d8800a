"""The position of a user's row: from coordinates, from a shape, or from the name of a place."""

import math
import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.errors import InputError
from tocsin.formats.tables import values
from tocsin.formats.tables.table import AmbiguousTableError
from tocsin.geo import bundle, countries
from tocsin.signals import record
from tocsin.signals.places import NamedPlace, find_cities, find_countries, find_regions
from tocsin.signals.sources import codebooks
from tocsin.signals.sources.user.columns import PLACE_NAMES

# Of places that share a name, the largest is meant only if it has this many times the people of the next.
DOMINANCE = 20

_NAMES_SHOWN = 3
_NEAR = 0.5  # degrees
_TEXT_COLUMNS = ("extent", "country_iso", "admin1", "place_problem")
_SCHEMA = pl.Schema({"lat": pl.Float64(), "lon": pl.Float64(), **dict.fromkeys(_TEXT_COLUMNS, pl.String())})

# A line or an area is no point. Up to how many degrees across it still passes as each precision.
_EXTENTS = {"exact": 0.01, "city": 0.5, "admin1": 10}
_MAX_COLLECTIONS = 20
_ROWS_TRIED_SWAPPED = 200
_PAIR = r"^(?<lat>[^,;]+?)\s*[,;]\s*(?<lon>[^,;]+?)$"
# As Socrata's portals write a location.
_ADDRESS_AND_PAIR = r"^[^()]*[,\n][^()]*(\(-?\d+\.\d+,\s*-?\d+\.\d+\))$"
_PAIR_WITH_DECIMAL_COMMAS = r"^(-?\d+),(\d+)[,; ]+(-?\d+),(\d+)$"


def from_coordinates(lats: pl.Series, lons: pl.Series) -> pl.DataFrame:
    """Return `lat`, `lon`, and `extent`, which is the finest precision that the position allows."""
    return pl.DataFrame({"lat": values.degrees(lats, "NS"), "lon": values.degrees(lons, "EW")}).with_columns(
        extent=pl.lit("exact")
    )


def from_one_column(cells: pl.Series, header: str) -> pl.DataFrame:
    """Read positions from a column of shapes or of pairs.

    GeoJSON, WKT and WKB put the longitude first. A pair has the latitude first, unless the header says
    otherwise.
    """
    cells = cells.str.replace(_ADDRESS_AND_PAIR, "$1")
    is_shape = cells.str.contains(r"(?i)^(\{|srid=|[a-z ]{5,}\(|0[01][0-9a-f]{40})").fill_null(False)
    if is_shape.any():
        return _from_shapes(cells)
    bare = cells.str.strip_chars("()[] ").str.replace(r"^([^,;]*[NS]) +([^,;]*[EW])$", "$1, $2")
    typed = bare.str.replace(_PAIR_WITH_DECIMAL_COMMAS, "$1.$2, $3.$4").str.replace(
        r"^(\S+\.\S*[^\s,;]) +(\S+)$", "$1, $2"
    )
    # Without a decimal point, 48,85 is one number and not a pair.
    pairs = typed.str.replace(r"^-?\d+,\d+$", "").str.extract_groups(_PAIR).struct.unnest()
    if re.search(r"(?i)(lon|lng).*lat|geometry", header):
        return from_coordinates(pairs["lon"], pairs["lat"])
    if cells.str.starts_with("[").any() and not re.search(r"(?i)lat.*(lon|lng)", header):
        raise AmbiguousTableError(
            f"the lists in {header!r} may begin with the latitude or the longitude",
            "name the column lat_lon or lon_lat",
        )
    return from_coordinates(pairs["lat"], pairs["lon"])


def from_names(cells: pl.DataFrame, *, are_cities: bool) -> tuple[pl.DataFrame, list[str]]:
    """Return the position of each row's `city`, `region` and `country`, or a `place_problem`, and notes.

    Unless `are_cities` is set, a name in `city` may also be that of a region or a country.
    """
    names = cells.select(values.text(pl.col(*PLACE_NAMES)).str.head(200))
    distinct = names.unique(maintain_order=True)
    candidates = {row: _candidates(*row, are_cities=are_cities) for row in distinct.iter_rows()}
    certain = {found.places[0].country for found in candidates.values() if len(found.places) == 1}
    rows, largest, wider = list[tuple[object, ...]](), list[str](), list[str]()
    for row, found in candidates.items():
        if (place := _choose(found.places, certain)) is None:
            rows.append((None,) * 5 + (_unplaced_reason(", ".join(filter(None, row)), found.places),))
            continue
        admin1 = place.name if place.precision == "admin1" else None
        rows.append((place.lat, place.lon, place.precision, place.country, admin1, None))
        if found.is_wider:
            wider.append(row[0] or row[1])
        elif len(found.places) > 1:
            largest.append(place.full_name)
    placed = distinct.hstack(pl.DataFrame(rows, _SCHEMA, orient="row"))
    listed = {
        "Where several places share a name, the one that is far larger was taken": largest,
        "These places are not known, so their rows stand for the wider place that they give": wider,
    }
    notes = [f"{sentence}: {_listed(each)}." for sentence, each in listed.items() if each]
    joined = names.join(placed, on=PLACE_NAMES, how="left", nulls_equal=True, maintain_order="left")
    return joined.select(*_SCHEMA), notes


def countries_at(lats: pl.Series, lons: pl.Series) -> pl.Series:
    """Return the alpha-3 code at each position. It is empty at sea and for a position out of range."""
    is_position = (lats.abs() <= 90) & (lons.abs() <= 180)
    on_earth = pl.select(pl.when(is_position).then(lats)).to_series()
    return codebooks.countries_at(on_earth, lons).fill_null("")


def seem_swapped(rows: pl.DataFrame) -> bool:
    """Tell whether most rows have no `country_iso`, and nearly all would with `lat` and `lon` exchanged."""
    placed = rows.filter(pl.col("lat").abs() <= 90, pl.col("lon").abs() <= 180)
    if 2 * (placed["country_iso"] == "").sum() <= placed.height:
        return False
    sample = placed.gather_every(placed.height // _ROWS_TRIED_SWAPPED + 1)
    return (countries_at(sample["lon"], sample["lat"]) != "").sum() >= 0.9 * sample.height


def describe(lat: float, lon: float, precision: str, country: str, region: str | None) -> str:
    """Name a position by its country and, unless it stands for an area, the nearest city."""
    name = countries.names().get(country, "At sea")
    if precision in record.COARSE_PRECISIONS:
        return f"{region}, {name}" if region and precision == "admin1" else name
    east = (pl.col("lon") - lon) * math.cos(math.radians(lat))
    cities = bundle.cities().select("name", "country", away=((pl.col("lat") - lat) ** 2 + east**2).sqrt())
    near = cities.filter(pl.col("away") <= _NEAR, (pl.col("country") == country) | (not country)).sort("away")
    if near.is_empty():
        return name
    city, its_country, away = near.row(0)
    return f"{'Near ' if away else ''}{city}, {countries.names().get(its_country, name)}"


@np.errstate(invalid="ignore")
def _from_shapes(cells: pl.Series) -> pl.DataFrame:
    import shapely

    shapes = np.full(len(cells), None)
    texts = cells.str.replace(r"(?i)^srid=\d+;", "").str.replace_all(r'"(-?[\d.]+)"', "$1")
    # The readers recurse, and no real shape needs collections within collections by the dozen.
    is_shallow = texts.str.count_matches(r"(?i)collection|0107000000|0000000007") < _MAX_COLLECTIONS
    for start, parse in (
        (r"^\{", shapely.from_geojson),
        (r"^[A-Za-z]", shapely.from_wkt),
        (r"^0", shapely.from_wkb),
    ):
        which = (texts.str.contains(start) & is_shallow).fill_null(False)
        try:
            shapes[which.to_numpy()] = parse(texts.filter(which).to_numpy(), on_invalid="ignore")
        except NotImplementedError:
            raise InputError("some shapes have curves; save them as points, lines or polygons") from None
    west, south, east, north = shapely.bounds(shapes).T
    across = pl.Series(np.maximum(east - west, north - south))
    # The bounds of a point are the point, and are NaN where it is empty.
    lon, lat, _, _ = shapely.bounds(shapely.point_on_surface(shapes)).T
    fits = (pl.when(across <= limit).then(pl.lit(precision)) for precision, limit in _EXTENTS.items())
    return pl.select(
        lat=pl.Series(lat).fill_nan(None),
        lon=pl.Series(lon).fill_nan(None),
        extent=pl.coalesce(*fits, pl.lit("country")),
    )


@dataclass(frozen=True)
class _Candidates:
    places: list[NamedPlace]  # the largest first
    is_wider: bool = False  # the name was not found, and this is the area that the row gives for it


def _candidates(
    city: str | None, region: str | None, country: str | None, *, are_cities: bool
) -> _Candidates:
    """Return the places that the narrowest of the names may mean, within the wider ones."""
    name, *qualifiers = re.split(r"\s*[,(]\s*", (city or "").rstrip(")"))
    nations = (
        (find_countries(country) or find_regions(country, by_code=False)) if country else []
    )  # or England
    if country and not nations:
        return _Candidates([])
    regions = _within(find_regions(region or ""), nations)
    # An area in the same cell, as in "Paris, Texas", must be known, or it might rule out the city found.
    scopes = [[*find_countries(each), *find_regions(each)] for each in qualifiers]
    scopes += [areas for areas in (regions, nations) if areas]

    def inside(places: list[NamedPlace]) -> list[NamedPlace]:
        for areas in scopes:
            places = _within(places, areas) if areas else []
        return places

    own, other = map(inside, find_cities(name)) if name else ([], [])
    # What is only another name of a great city counts, if that dwarfs the towns whose own name it is.
    own += [place for place in other if own and _dominates(place, own)]
    areas = inside([*find_countries(name, by_code=not are_cities), *find_regions(name, by_code=False)])
    if are_cities and not any(area.precision == "country" for area in areas):
        found = own or other or areas
    else:
        # An area that is named after a city in it is no other meaning of the name.
        rivals = [area for area in areas if not _within(own, [area]) or _dominates(area, own)]
        found = [*own, *rivals] or other
    if found:
        return _Candidates(_by_size(found))
    if not all(scopes):  # an address, such as "Main Street, Springfield, IL"
        return _Candidates(_candidates(", ".join(qualifiers), region, country, are_cities=False).places, True)
    for areas in scopes:
        if wider := inside(areas):
            return _Candidates(_by_size(wider), is_wider=bool(city or (region and not regions)))
    return _Candidates([])


def _dominates(place: NamedPlace, cities: list[NamedPlace]) -> bool:
    return place.population > DOMINANCE * max(city.population for city in cities)


def _choose(places: list[NamedPlace], countries_of_table: set[str]) -> NamedPlace | None:
    """Return the one place that a name surely means, or None if that is in doubt."""
    if len(places) < 2:
        return next(iter(places), None)
    first, *others = places
    if first.is_capital and all(other.country == first.country for other in others):
        return first
    # In a table of Texan towns, Paris is not surely the capital of France.
    is_abroad = first.country not in countries_of_table and any(
        other.country in countries_of_table for other in others
    )
    is_in_doubt = is_abroad and len(countries_of_table) == 1
    return first if first.population >= DOMINANCE * others[0].population and not is_in_doubt else None


def _unplaced_reason(name: str, places: list[NamedPlace]) -> str:
    if places:
        listed = _listed([place.full_name for place in places])
        return f"{name!r} fits several places ({listed}); add its region or country"
    if not name:
        return "no place"
    return f"{name!r} is not a known place; give its country in English or as an ISO code"


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return " / ".join(names[:_NAMES_SHOWN]) + more


def _within(places: list[NamedPlace], areas: list[NamedPlace]) -> list[NamedPlace]:
    """Return the places that lie in one of the areas, or all of them if there is no area."""
    ids = {area.area for area in areas}
    return [place for place in places if not ids or place.country in ids or place.region in ids]


def _by_size(places: list[NamedPlace]) -> list[NamedPlace]:
    return sorted(dict.fromkeys(places), key=lambda place: -place.population)
