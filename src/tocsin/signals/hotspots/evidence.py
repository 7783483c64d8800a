"""The records behind a hotspot, and the figures, place name, summary and chart that are made from them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import polars_h3
from scipy import special

from tocsin._core.clock import DAY, Span, to_datetime
from tocsin.geo import areas, bundle, countries
from tocsin.signals import record
from tocsin.signals.hotspots import counts
from tocsin.signals.hotspots.counts import Floats, Stream
from tocsin.signals.hotspots.hotspot import Hotspot, Series
from tocsin.signals.hotspots.significance import Forecast
from tocsin.signals.selection import Selection
from tocsin.signals.store import events
from tocsin.signals.store.coverage import DATA_SET, TABLES
from tocsin.signals.store.database import Transaction
from tocsin.signals.views import listings
from tocsin.signals.views.places import LOCATION, format_position

_KEY = ("source", "data_set", "class", "place", "day")

FIELDS = ("id", "source", "kind", "themes", "ts_epoch_s", "h3_cell", "outlet_domains", *LOCATION)
MOST_THEMES = 5
# A hotspot within the first distance is named after a city, and within the second after that city's area.
IN_CITY_KM = 25
NEAR_CITY_KM = 80
_KM_A_DEGREE = 111.2

STEPS_BEFORE = 28
STEPS_AFTER = 4
LONGEST_IN_BUCKETS = 7 * DAY
BAND = (0.025, 0.975)


def records_of(db: Transaction, hotspot: Hotspot, selection: Selection) -> pl.DataFrame:
    """Return a hotspot's records as `tocsin events` lists them, newest first.

    `selection` must be the one that was scanned.
    """
    start, end = hotspot.span
    wanted = pl.DataFrame(
        {"source": source, "data_set": data_set, "class": hotspot.class_, "place": place}
        for source in hotspot.sources
        for data_set in (hotspot.data_sets if source == TABLES else [""])
        for place in ([hotspot.area] if hotspot.area else hotspot.h3_cells)
    ).with_columns(start=pl.lit(start, pl.Int64), end=pl.lit(end, pl.Int64))
    rows = read_records(db, wanted, selection.during(start, end), events.ALL_FIELDS)
    return listings.format_records(rows.sort("ts_epoch_s", "id", descending=True))


def read_records(
    db: Transaction, wanted: pl.DataFrame, selection: Selection, fields: Iterable[str]
) -> pl.DataFrame:
    """Join rows of a stream, `place`, `start` and `end` to their records, adding `report` and `posts`."""
    place = pl.col("place")
    wanted = wanted.with_columns(day=pl.int_ranges(pl.col("start") // DAY * DAY, "end", DAY)).explode("day")
    # Narrow the read by cell or, for an area, by country. A record of no known country may be in any area.
    location_key = pl.when(counts.is_cell(place)).then(pl.concat_list(place))
    location_keys = wanted.select(
        "day", location_key=location_key.otherwise(pl.concat_list(place.str.head(3), pl.lit("")))
    )
    where, parameters = events.where_counted(replace(selection, countries=(), box=None))
    rows = db.frame(
        f"""SELECT {events.columns(fields)}, {DATA_SET} AS data_set, {counts.CLASS} AS class,
                {events.DAY_START} AS day, {counts.REPORT} AS report, {counts.POSTS} AS posts
            FROM (SELECT *, CASE WHEN {counts.IS_POINT} THEN lower(hex(h3_cell))
                        WHEN country_iso IN (FROM known) THEN country_iso ELSE '' END AS location_key
                  FROM events WHERE {where} AND {counts.IS_DATED}) found
            SEMI JOIN location_keys keys
                ON keys.day = {events.DAY_START} AND keys.location_key = found.location_key""",
        parameters,
        location_keys=location_keys.explode("location_key").unique(),
        known=countries.table().select("iso3"),
    )
    joined = counts.with_place(rows).join(wanted, on=_KEY)
    return joined.filter(pl.col("ts_epoch_s").is_between("start", "end", "left"))


def figures(records: pl.DataFrame) -> pl.DataFrame:
    """Sum up the records of each `hotspot`: its position, kinds, themes, sources and counts."""

    def commonest(values: pl.Expr) -> pl.Expr:
        runs = values.drop_nulls().sort().rle().struct
        return runs.field("value").sort_by(runs.field("len"), descending=True, maintain_order=True)

    is_report = pl.struct("source", "day", "report").is_first_distinct()
    # The middle record of the busiest place: a position that was reported, unlike a mean.
    in_busiest = pl.col("place") == commonest(pl.col("place")).first()
    distance = pl.sum_horizontal(
        (pl.col(c) - pl.col(c).filter(in_busiest).median()).abs() for c in ("lat", "lon")
    )
    return (
        records.sort("ts_epoch_s", "id")
        .group_by("hotspot")
        .agg(
            pl.col("lat", "lon", "country_iso").get(distance.arg_min()),
            kinds=commonest(pl.col("kind")),
            themes=commonest(pl.col("themes").explode()).head(MOST_THEMES),
            sources=commonest(pl.col("source")),
            data_sets=commonest(pl.col("data_set").replace("", None)),
            observed=pl.col("posts").filter(is_report).sum(),
            publishers=pl.col("outlet_domains").explode().drop_nulls().n_unique(),
            records=pl.len(),
            is_chatter=pl.col("themes").list.contains("chatter").all(),
        )
    )


def location(places: list[str], lat: float, lon: float, country_iso: str) -> dict[str, Any]:
    """Return the fields of a hotspot that say where it is."""
    if area := areas.describe(places[0]):
        region = area.name if area.precision == "admin1" else None
        middle = {"lat": area.lat, "lon": area.lon, "bbox": area.bbox, "h3_cells": []}
        names = {"place": area.name, "country_iso": area.country_iso, "admin1": region}
        return {"level": area.precision, "area": area.id, **middle, **names}
    name, region = _place_name(lat, lon, is_wide=len(places) > 1)
    middle = {"lat": lat, "lon": lon, "bbox": _bounding_box(places, lon), "h3_cells": places}
    names = {"place": name, "country_iso": country_iso, "admin1": region}
    return {"level": "cells", "area": None, **middle, **names}


def summary(place: str, figures: dict[str, Any], expected: float) -> str:
    """Write a hotspot's one line, as in "Minneapolis: 31 protest reports, 2 expected, 14 publishers"."""
    kinds, observed, publishers = figures["kinds"], figures["observed"], figures["publishers"]
    if kinds == [record.ATTENTION]:
        what = "posts" if figures["is_chatter"] else "mentions"
    elif kinds[0] == "other":
        what = "reports"
    else:
        what = f"{kinds[0]} reports" if len(kinds) == 1 else f"reports (chiefly {kinds[0]})"
    usual = f"{expected:,.0f}" if expected >= 0.95 else f"{expected:.1f}" if expected >= 0.05 else "none"
    outlets = f", {publishers:,} publisher{'s' * (publishers > 1)}" if publishers else ""
    return f"{place}: {observed:,} {what}, {usual} expected{outlets}"


def sums_by_step(
    forecasts: Sequence[Forecast], places: pl.Series, span: Span, step: int, began: int
) -> Floats:
    """Return three rows by step: the places' observed reports, expected reports and variance.

    `forecasts` are one stream's, in order of time. The places' rates are held at their values when the
    hotspot `began`, since later rates have learnt from it.
    """
    sums = np.zeros((3, (span.end - span.start) // step))
    for forecast in reversed(forecasts):  # the earliest forecast of a time judged it, so it wins
        counts = forecast.counts
        times = np.arange(max(span.start, counts.start), min(span.end, counts.judged.end), counts.step)
        if not len(times):
            continue
        at = np.ix_((times - counts.start) // counts.step, counts.places.is_in(places.implode()).to_numpy())
        day, place = at[0] // counts.steps_a_day, at[1]
        held = np.minimum(day, max(0, (began - counts.start) // DAY))
        rate, before = forecast.rates[day, place], forecast.rates[held, place]
        expected = forecast.expected[at] * np.divide(before, rate, np.ones(rate.shape), where=before > 0)
        variance = forecast.dispersion.variance(day, place, expected)
        parts = (counts.reports[at] * (expected > 0), expected, variance)
        own = np.array([np.bincount((times - span.start) // step, p.sum(1), sums.shape[1]) for p in parts])
        sums = np.where(own[1] > 0, own, sums)
    return sums


def series_around(streams: dict[Stream, list[Forecast]], places: pl.Series, span: Span, end: int) -> Series:
    """Build a hotspot's chart, from some time before its span to a little after it but not past `end`."""
    step = max(forecast.counts.step for forecasts in streams.values() for forecast in forecasts)
    step = DAY if span.end - span.start > LONGEST_IN_BUCKETS else step
    shown = Span(span.start - STEPS_BEFORE * step, min(span.end + STEPS_AFTER * step, end)).widened(step)
    traces = [sums_by_step(each, places, shown, step, span.start) for each in streams.values()]
    observed, expected, variance = np.sum(traces, axis=0)
    is_known = expected > 0
    low, high = np.zeros((2, len(expected)))
    low[is_known], high[is_known] = (_quantile(q, expected[is_known], variance[is_known]) for q in BAND)

    def listed(values: Any) -> list[Any]:
        return [value if known else None for value, known in zip(values.tolist(), is_known, strict=True)]

    counts = [listed(values.astype(int)) for values in (observed, low, high)]
    return Series(to_datetime(shown.start), step, counts[0], listed(expected.round(3)), *counts[1:])


def _place_name(lat: float, lon: float, *, is_wide: bool) -> tuple[str, str | None]:
    """Name a position after the most prominent city near it, and return that city's region too."""
    lats, lons, populations = _cities()
    km = _KM_A_DEGREE * np.hypot(lats - lat, ((lons - lon + 180) % 360 - 180) * np.cos(np.radians(lat)))
    best = int((populations / (km + 5) ** 3 * (km < NEAR_CITY_KM)).argmax())
    if km[best] >= NEAR_CITY_KM:
        position = format_position(lat, lon)
        country = areas.describe(areas.country_at(lat, lon) or "")
        return f"{country.name}, {position}" if country else position, None
    city = bundle.cities().row(best, named=True)
    region = areas.describe(city["region"] or "")
    return city["name"] + " area" * bool(is_wide or km[best] > IN_CITY_KM), region.name if region else None


@cache
def _cities() -> Floats:
    return bundle.cities().select("lat", "lon", pl.col("population").fill_null(0) + 1).to_numpy().T


def _bounding_box(cells: list[str], lon: float) -> bundle.BBox:
    """Return the box around the cells, in one piece even across the antimeridian."""
    corners = pl.DataFrame({"cell": cells}).select(polars_h3.cell_to_boundary(polars_h3.str_to_int("cell")))
    lats, lons = np.array(corners.to_series().explode().to_list()).T
    lons = lon + (lons - lon + 180) % 360 - 180
    lons += 360 * (lons.min() < -180)
    return float(lons.min()), float(lats.min()), float(lons.max()), float(lats.max())


def _quantile(share: float, expected: Floats, variance: Floats) -> Floats:
    """Return a quantile of the negative binomial distribution with this mean and variance."""
    count: Floats = np.ceil(special.nbdtrik(share, expected**2 / (variance - expected), expected / variance))
    return count
