"""The bundled countries, regions and cities as places for records, and their lookup by exact name."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import polars as pl

from tocsin._core.spelling import fold
from tocsin.geo import bundle, countries

_KINDS_OF_REGION = re.compile(r"\b(?:county|department|governorate|oblast|of|province|region|state)\b")


class NamedPlace(NamedTuple):
    """A country, a region or a city, as `precision` says: `country`, `admin1` or `city`."""

    name: str
    precision: str
    country: str
    region: str | None
    lat: float
    lon: float
    population: int
    is_capital: bool = False

    @property
    def area(self) -> str | None:
        """The id of a country or a region, as the places inside it give it. A city has none."""
        return {"country": self.country, "admin1": self.region}.get(self.precision)

    @property
    def full_name(self) -> str:
        """The name with its region and country, such as "Paris, Texas, United States"."""
        region = _region_names().get(self.region or "") if self.precision == "city" else None
        parts = self.name, region, countries.names().get(self.country)
        return ", ".join(dict.fromkeys(filter(None, parts)))


def find_countries(name: str, *, by_code: bool = True) -> list[NamedPlace]:
    """Return the country with this name or ISO code, if there is one."""
    code = countries.iso3(name) if by_code or len(name) > 3 else None
    return [_countries()[code]] if code else []


def find_regions(name: str, *, by_code: bool = True) -> list[NamedPlace]:
    """Return the regions with this name or code. Words such as "province" do not count."""
    return _regions().get(_region_key(name), []) if by_code or len(name) > 3 else []


def find_cities(name: str) -> tuple[list[NamedPlace], list[NamedPlace]]:
    """Return the cities whose own name this is, and those so named in another language or time."""
    own, other = _cities()
    return own.get(_key(name), []), other.get(_key(name), [])


def _key(name: str) -> str:
    return re.sub(r"^st ", "saint ", fold(name))


def _region_key(name: str) -> str:
    return _KINDS_OF_REGION.sub("", _key(name)).replace(" ", "")


@cache
def _countries() -> dict[str, NamedPlace]:
    rows = countries.table().select("iso3", "name", "lat", "lon", pl.col("population").fill_null(0))
    return {code: NamedPlace(name, "country", code, None, *rest) for code, name, *rest in rows.iter_rows()}


@cache
def _region_names() -> dict[str, str]:
    return dict(bundle.regions().select("id", "name").iter_rows())


@cache
def _regions() -> dict[str, list[NamedPlace]]:
    found = defaultdict(list)
    for row in bundle.populated_regions().iter_rows(named=True):
        place = NamedPlace(
            row["name"], "admin1", row["country"], row["id"], row["lat"], row["lon"], row["population"] or 0
        )
        codes = [each for code in row["iso_codes"] or () for each in (code, code[3:]) if not each.isdigit()]
        names = filter(None, (row["name"], row["postal"], *(row["other_names"] or ()), *codes))
        for key in set(map(_region_key, names)) - {""}:
            found[key].append(place)
    return dict(found)


@cache
def _cities() -> tuple[dict[str, list[NamedPlace]], dict[str, list[NamedPlace]]]:
    own, other = defaultdict(list), defaultdict(list)
    fields = ("country", "region", "lat", "lon", "population", "capital")
    rows = bundle.cities().select("name", "ascii_name", "other_names", *fields)
    for name, ascii_name, other_names, *rest in rows.iter_rows():
        place = NamedPlace(name, "city", *rest)
        keys = {_key(name), _key(ascii_name)}
        for key in keys:
            own[key].append(place)
        for key in set(map(_key, other_names or ())) - keys - {""}:
            other[key].append(place)
    return dict(own), dict(other)
