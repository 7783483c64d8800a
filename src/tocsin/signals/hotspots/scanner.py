"""The scan for hotspots: it forecasts each stream, merges the discoveries and describes them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import polars_h3
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tocsin._core.clock import DAY, Span, to_datetime
from tocsin.signals.hotspots import evidence, significance
from tocsin.signals.hotspots.counts import ReportCounter, Stream, StreamCounts, count_streams, is_cell
from tocsin.signals.hotspots.hotspot import MAX_GAP_SECONDS, Hotspot, Scan, hotspot_ids
from tocsin.signals.hotspots.significance import Forecast
from tocsin.signals.selection import Selection
from tocsin.signals.store.database import Transaction

# The most counts (steps times places) that the cache holds, at about 12 bytes each.
COUNTS_KEPT = 6_000_000
# A hotspot is followed back at least this far before the range, to find where it began.
LOOK_BACK = 7 * DAY
# A stream that raised nothing itself agrees with a hotspot if it has this many times its usual reports.
AGREEING_RATIO = 3
# Smaller p-values are lost to floating point.
LEAST_P_VALUE = 1e-300

Streams = dict[Stream, list[Forecast]]


@dataclass
class ForecastCache:
    """The counts and forecasts of earlier scans, so that only the streams that changed are modelled again."""

    counter: ReportCounter = field(default_factory=ReportCounter)
    # By stream and span: a checksum of the counts, and their forecast. The most recently used is last.
    _forecasts: dict[tuple[object, ...], tuple[bytes, Forecast]] = field(default_factory=dict)

    def forecast(self, counts: StreamCounts) -> Forecast:
        key, checksum = (counts.stream, counts.start, counts.step, counts.judged.start), _checksum(counts)
        known, old = self._forecasts.pop(key, (b"", None))
        found = replace(old, counts=counts) if old and known == checksum else significance.forecast(counts)
        self._forecasts[key] = checksum, found
        while sum(each.expected.size for _, each in self._forecasts.values()) > COUNTS_KEPT:
            del self._forecasts[next(iter(self._forecasts))]
        return found


def scan(db: Transaction, selection: Selection, rate: float, cache: ForecastCache) -> Scan:
    """Find the hotspots that overlap the selection's span, at the false discovery rate `rate`.

    The span must have both ends. No record after it is read.
    """
    start, end = selection.span
    all_counts = count_streams(db, selection.during(start - LOOK_BACK, end), cache.counter)
    forecasts = [cache.forecast(counts) for counts in all_counts]
    streams: Streams = defaultdict(list)
    for forecast in forecasts:
        streams[forecast.counts.stream].append(forecast)
    groups = _groups(forecasts, rate, selection.span)
    hotspots = _describe_groups(db, selection, groups, streams) if groups else []
    ranked = sorted(hotspots, key=lambda each: (each.p_value, -each.observed, each.id))
    return Scan(to_datetime(start), to_datetime(end), rate, ranked, [*_remarks(streams, selection.span)])


def _checksum(counts: StreamCounts) -> bytes:
    checksum = hashlib.sha256(" ".join(counts.places).encode())
    for values in (counts.reports, counts.covered):
        checksum.update(np.ascontiguousarray(values).data)
    return checksum.digest()


def _merge_neighbours(found: pl.DataFrame) -> pl.DataFrame:
    """Number rows of `class`, `place`, `start` and `end` by `hotspot`, joining those that touch.

    Cells touch their neighbours. An area has no neighbours.
    """
    own = ("class", "place")
    is_new = (pl.col("start") > pl.col("end").cum_max().shift().over(own) + MAX_GAP_SECONDS).fill_null(True)
    found = found.sort(*own, "start").with_columns(spell=is_new.cum_sum().cast(pl.Int64) - 1)
    spells = found.group_by("spell", *own).agg(pl.min("start"), pl.max("end"))

    around = polars_h3.grid_disk(polars_h3.str_to_int("place"), 1)
    cells = spells.filter(is_cell(pl.col("place"))).with_columns(cell=polars_h3.str_to_int("place"))
    pairs = cells.with_columns(cell=around).explode("cell").join(cells, on=["class", "cell"])
    pairs = pairs.filter(pl.col("start") <= pl.col("end_right"), pl.col("start_right") <= pl.col("end"))
    links = (np.ones(pairs.height), (pairs["spell"].to_numpy(), pairs["spell_right"].to_numpy()))
    _, numbers = connected_components(sparse.coo_array(links, shape=(spells.height,) * 2), directed=False)
    return found.with_columns(hotspot=numbers[found["spell"].to_numpy()]).drop("spell")


def _groups(forecasts: Sequence[Forecast], rate: float, span: Span) -> list[dict[str, Any]]:
    """Merge the discoveries, and return the groups that reach into the span."""
    if not any(forecast.candidates.height for forecast in forecasts):
        return []
    found = significance.discoveries(forecasts, rate)
    if found.is_empty():
        return []
    classes = pl.Series([forecast.counts.stream.class_ for forecast in forecasts])
    merged = _merge_neighbours(found.with_columns(classes.gather(found["forecast"]).alias("class")))
    groups = (
        merged.sort("time", "cost", "place")
        .group_by("hotspot", "class")
        .agg(
            pl.min("start"),
            pl.max("end").clip(upper_bound=span.end),
            pl.min("p_value").clip(LEAST_P_VALUE),
            places=pl.col("place").unique().sort(),
            raised_by=pl.col("forecast").unique(),
            place=pl.first("place"),
            time=pl.first("time"),
        )
        .filter(pl.col("end") > span.start)
    )
    return [
        group | {"raised_by": {forecasts[number].counts.stream for number in group["raised_by"]}}
        for group in groups.with_columns(id=hotspot_ids(groups)).to_dicts()
    ]


def _describe_groups(
    db: Transaction, selection: Selection, groups: list[dict[str, Any]], streams: Streams
) -> list[Hotspot]:
    for group in groups:
        group["expected"] = dict(_agreeing(group, streams))
    wanted = pl.DataFrame(
        [
            (group["hotspot"], *stream, place, group["start"], group["end"])
            for group in groups
            for stream in group["expected"]
            for place in group["places"]
        ],
        ["hotspot", "source", "data_set", "class", "place", "start", "end"],
        orient="row",
    )
    whole = selection.during(min(group["start"] for group in groups), selection.span.end)
    figures = evidence.figures(evidence.read_records(db, wanted, whole, evidence.FIELDS))
    by_number = figures.rows_by_key("hotspot", named=True, unique=True)
    return [_hotspot(group, by_number[group["hotspot"]], streams, selection.span.end) for group in groups]


def _agreeing(group: dict[str, Any], streams: Streams) -> Iterator[tuple[Stream, float]]:
    """Yield the streams that bear a hotspot out, each with its expected count."""
    for stream, forecasts in streams.items():
        if stream.class_ == group["class"]:
            step = max(forecast.counts.step for forecast in forecasts)
            span = Span(group["start"], group["end"]).widened(step)
            traced = evidence.sums_by_step(forecasts, pl.Series(group["places"]), span, step, group["start"])
            observed, expected, _ = traced.sum(axis=1)
            if stream in group["raised_by"] or observed > max(AGREEING_RATIO * expected, 1):
                yield stream, float(expected)


def _hotspot(group: dict[str, Any], figures: dict[str, Any], streams: Streams, end: int) -> Hotspot:
    span, expected = Span(group["start"], group["end"]), sum(group["expected"].values())
    where = evidence.location(group["places"], figures["lat"], figures["lon"], figures["country_iso"])
    shown = ("kinds", "themes", "observed", "sources", "data_sets", "publishers", "records")
    agreeing = {stream: streams[stream] for stream in group["expected"]}
    return Hotspot(
        id=group["id"],
        class_=group["class"],
        kind=figures["kinds"][0],
        start=to_datetime(span.start),
        end=to_datetime(span.end),
        expected=round(expected, 3),
        p_value=float(f"{group['p_value']:.3g}"),
        summary=evidence.summary(where["place"], figures, expected),
        series=evidence.series_around(agreeing, pl.Series(group["places"]), span, end),
        **{name: figures[name] for name in shown},
        **where,
    )


def _remarks(streams: Streams, span: Span) -> Iterator[str]:
    """Yield a sentence for each stream that could not be judged."""
    if not streams:
        yield "No matching records lie in or shortly before this range."
    for stream, forecasts in streams.items():
        if any(day + DAY > span.start for forecast in forecasts for day in forecast.judged_days):
            continue
        name = f"The table {stream.data_set}" if stream.data_set else f"The {stream.source} source"
        name += " (attention)" * (stream.class_ == "attention")
        if (days := forecasts[-1].days_known) < (needed := significance.FEWEST_DAYS):
            yield f"{name} has {days:.1f} covered days of history, and hotspots need {needed}."
        else:
            yield f"{name} covers none of this range."
