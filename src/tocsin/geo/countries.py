"""Countries by code and by name. Every ingest imports this, so it stays clear of geometry."""

from functools import cache

import polars as pl

from tocsin._core.spelling import fold
from tocsin.geo.bundle import DATA


@cache
def table() -> pl.DataFrame:
    """One row for each country: iso3, iso2, numeric, fips, name, lat, lon, population and more.

    Codes that a country lacks are null, such as Kosovo's `numeric`.
    """
    lists = pl.col("other_names", "other_fips").str.split("|").fill_null([])
    return pl.read_csv(DATA / "countries.csv", infer_schema_length=None).with_columns(lists)


@cache
def iso3_by_fips() -> dict[str, str]:
    """FIPS 10-4 as GDELT uses it, retired codes included. Seas are absent."""
    rows = table().select("iso3", "fips", "other_fips").iter_rows()
    return {code: country for country, fips, others in rows if fips for code in (fips, *others)}


@cache
def names() -> dict[str, str]:
    """The common English name for each alpha-3 code."""
    return dict(table().select("iso3", "name").iter_rows())


@cache
def positions() -> dict[str, tuple[float, float]]:
    """Latitude and longitude for each alpha-3 code."""
    return {code: (lat, lon) for code, lat, lon in table().select("iso3", "lat", "lon").iter_rows()}


def iso3(text: str) -> str | None:
    """The country with this alpha-3 code, alpha-2 code or English name, in any case, accents or not."""
    return _iso3_by_key().get(_key(text))


def _key(text: str) -> str:
    return " ".join("saint" if word == "st" else word for word in fold(text).split() if word != "the")


@cache
def _iso3_by_key() -> dict[str, str]:
    rows = table().select("iso3", "iso2", "name", "other_names").rows()
    others = {_key(other): code for code, _, _, other_names in rows for other in other_names}
    return others | {_key(text): code for code, iso2, name, _ in rows for text in (code, iso2, name) if text}
