"""The search for countries, regions and cities by name, for the map's search box."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import polars as pl
import polars_h3

from tocsin._core.spelling import fold
from tocsin.geo import areas, bundle, countries
from tocsin.geo.bundle import BBox

CELL_RESOLUTION = 3
LONGEST_QUERY = 100

# A match scores log10 of its population plus these, so 1 is worth ten times the people.
_TYPE_BONUS = {"country": 1.0, "region": -0.7, "city": 0.0}
_WHOLE_NAME_BONUS = 2.5
_OTHER_NAME_PENALTY = 1.5
_LATER_WORD_PENALTY = 1.5


@dataclass(frozen=True)
class Place:
    """A search result. A country or a region has an `area` and a `bbox`, and a city has neither."""

    name: str
    context: str
    type: Literal["country", "region", "city"]
    area: str | None
    lat: float
    lon: float
    bbox: BBox | None


def search(text: str, limit: int = 8) -> list[Place]:
    """Return the places with a name, or a later word of one, that starts with the text, the best first.

    A region or country may follow: "Paris, Texas", "Paris TX", "paris, fr".
    """
    name, *within = map(fold, text[:LONGEST_QUERY].split(","))
    words = name.split()
    # Without a comma, the name is the most leading words that find something.
    for end in range(len(words), 0, -1):
        found = _matches(" ".join(words[:end]), [" ".join(words[end:]), *within])
        if found.height:
            return [_place(number) for number in found["place"].unique(maintain_order=True)[: max(limit, 0)]]
    return []


def name_of_cell(cell: int) -> Place | None:
    """Return the biggest city inside an H3 cell of resolution 3."""
    number = _biggest_by_cell().get(cell)
    return None if number is None else _place(number)


def _matches(name: str, within: list[str]) -> pl.DataFrame:
    key = pl.col("key")
    found = _names().filter(key.str.starts_with(name) | key.str.contains(f" {name}", literal=True))
    for qualifier in filter(None, within):
        wider = _wider_names().filter(key.str.starts_with(qualifier))
        # "CA" is California or Canada, not Catalonia too.
        whole = wider.filter(key == qualifier)
        ids = (whole if whole.height else wider)["area"].to_list()
        found = found.filter(pl.col("country").is_in(ids) | pl.col("region").is_in(ids))
    fit = _WHOLE_NAME_BONUS * (key == name) - _LATER_WORD_PENALTY * ~key.str.starts_with(name)
    return found.sort(-(pl.col("score") + fit), "place")


def _place(number: int) -> Place:
    row = _places().row(number, named=True)
    area = areas.describe(row["area"] or "")
    around = [areas.describe(row[column] or "") for column in ("region", "country")]
    context = ", ".join(wider.name for wider in around if wider and wider is not area)
    bbox = area.bbox if area else None
    return Place(row["name"], context, row["type"], row["area"], row["lat"], row["lon"], bbox)


@cache
def _places() -> pl.DataFrame:
    shared = ("name", "other_names", "lat", "lon", "population")
    cities, regions = bundle.cities(), bundle.populated_regions()
    tables = [
        countries.table().select(*shared, country="iso3", area="iso3", type=pl.lit("country")),
        regions.select(*shared, "country", area="id", type=pl.lit("region")),
        cities.select(*shared, "country", "region", type=pl.lit("city")),
    ]
    return pl.concat(tables, how="diagonal").with_row_index("place")


@cache
def _names() -> pl.DataFrame:
    """Return one row for each spelling of each place."""
    size = pl.col("population").fill_null(0).clip(lower_bound=1_000).log10()
    places = _places().with_columns(score=size + pl.col("type").replace_strict(_TYPE_BONUS))
    others = places.with_columns(pl.col("score") - _OTHER_NAME_PENALTY, name="other_names").explode("name")
    names = pl.concat([places, others]).drop_nulls("name")
    keys = pl.Series(map(fold, names["name"]), dtype=pl.String)
    names = names.select("place", "area", "country", "region", "score", key=keys)
    saint = r"^(?:saint|st) "
    saints = names.filter(pl.col("key").str.contains(saint))
    either = [saints.with_columns(pl.col("key").str.replace(saint, word)) for word in ("saint ", "st ")]
    return pl.concat([names, *either], rechunk=True)


@cache
def _wider_names() -> pl.DataFrame:
    """Return the names and codes by which a country or region can narrow a search."""
    of_countries = (countries.table().select(area="iso3", key=code) for code in ("iso3", "iso2"))
    codes = pl.concat([*of_countries, bundle.regions().select(area="id", key="postal")])
    named = _names().select("area", "key")
    return pl.concat([named, codes.with_columns(pl.col("key").str.to_lowercase())]).drop_nulls()


@cache
def _biggest_by_cell() -> dict[int, int]:
    cities = _places().filter(pl.col("type") == "city")
    cells = cities.select(polars_h3.latlng_to_cell("lat", "lon", CELL_RESOLUTION).alias("cell"), "place")
    return dict(cells.unique("cell", keep="first").iter_rows())
