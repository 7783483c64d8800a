"""The four scores, as pure functions of frames. docs/reference/scores.md explains the formulas."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin._core.clock import DAY, Span
from tocsin.signals.record import BUCKET, CHATTER_SOURCES, bucket_start, feed, is_attention, is_point

BASELINE_DAYS = 28
BASELINE_SECONDS = BASELINE_DAYS * DAY
WARM_DAYS = 7
QUARTERS = DAY // BUCKET

KIND_WEIGHTS = {"conflict": 1.0, "protest": 0.7, "disruption": 0.5, "other": 0.3}
TENSE_THEMES = (
    "air_defense",
    "conflict",
    "coup",
    "displacement",
    "elections",
    "protest",
    "riot",
    "security",
    "strike",
    "unrest",
    "violence",
)

# The fields of a record that `measure` reads, beside the place.
FIELDS = (
    "ts_epoch_s",
    "source",
    "kind",
    "themes",
    "location_precision",
    "location_confidence",
    "article_count",
    "distinct_source_count",
    "severity",
    "outlet_domains",
)

# The columns of a scored bucket, as listings and snapshots have them.
BUCKET_SCHEMA = pl.Schema(
    {
        "h3_cell": pl.Int64(),
        "bucket_start": pl.Int64(),
        "event_count": pl.Int64(),
        "attention_count": pl.Int64(),
        "article_count": pl.Int64(),
        "source_count": pl.Int64(),
        "distinct_outlets": pl.Int64(),
        "attention_score": pl.Float32(),
        "unrest_score": pl.Float32(),
        "spike_score": pl.Float32(),
        "combined_score": pl.Float32(),
        "baseline": pl.Float32(),
        "spike_cold_start": pl.Boolean(),
    }
)

record_count = (pl.col("event_count") + pl.col("attention_count")).alias("records")


@dataclass(frozen=True)
class WindowScore:
    """The scores of one cell over a window of several buckets."""

    attention: float
    unrest: float
    spike: float
    combined: float
    cold_start: bool
    baseline: float


def measure(records: pl.DataFrame, place: str = "h3_cell") -> pl.DataFrame:
    """Group records into buckets, with their counts, main `feed`, attention score and unrest score."""
    keys = [place, "bucket_start"]
    rows = records.lazy().with_columns(
        bucket_start,
        age=BUCKET - pl.col("ts_epoch_s") % BUCKET,
        article_count=pl.col("article_count").cast(pl.Int64),
    )
    totals = rows.group_by(keys).agg(
        event_count=(~is_attention).sum().cast(pl.Int64),
        attention_count=is_attention.sum().cast(pl.Int64),
        article_count=pl.sum("article_count"),
        source_count=pl.col("distinct_source_count").cast(pl.Int64).sum(),
    )
    feeds = _main_feed(rows.group_by(*keys, feed).agg(records=pl.len()), keys)
    for part in (feeds, _outlets(rows, keys), _attention(rows, keys), _unrest(rows, keys)):
        totals = totals.join(part, on=keys, how="left")
    return totals.with_columns(
        pl.col("distinct_outlets").fill_null(0),
        pl.col("attention_score", "unrest_score").fill_null(0).cast(pl.Float32),
    ).collect(engine="in-memory")  # twice as quick as streaming, for frames that are in memory already


def compare(buckets: pl.DataFrame, history: pl.DataFrame, observed: pl.DataFrame) -> pl.DataFrame:
    """Add the baseline, the spike score and the combined score to buckets from `measure`."""
    is_cold = pl.col("sample_days") < WARM_DAYS
    surprise = ((record_count + 0.5) / (pl.col("baseline") + 0.5)).log(2).clip(-3, 3)
    spike = pl.when(is_cold).then(0.5).otherwise(0.5 + surprise / 6)
    # From the parts as they are stored, so that a later comparison gives the very same bits.
    attention, unrest = (pl.col(name).cast(pl.Float64) for name in ("attention_score", "unrest_score"))
    return (
        with_baselines(buckets, history, observed)
        .with_columns(
            spike_score=spike.cast(pl.Float32),
            combined_score=_combined(attention, unrest, spike).cast(pl.Float32),
            baseline=pl.col("baseline").cast(pl.Float32),
            spike_cold_start=is_cold,
        )
        .drop("sample_days")
    )


def with_usual_feed(slots: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """Add to each slot the `feed` that gave its cell most records, or null if the cell has no history."""
    counts = history.lazy().group_by("h3_cell", "feed").agg(record_count.sum())
    usual = _main_feed(counts, ["h3_cell"]).collect(engine="in-memory")
    return slots.join(usual, on="h3_cell", how="left", maintain_order="left")


def with_baselines(slots: pl.DataFrame, history: pl.DataFrame, observed: pl.DataFrame) -> pl.DataFrame:
    """Add `baseline` and `sample_days` to slots of `h3_cell`, `bucket_start` and `feed`.

    `history` has the non-empty buckets of those cells over the 28 days before. `observed` has the spans
    (`feed`, `start`, `end`) in which each feed was collected. A slot samples only the days on which its own
    feed was collected or, if it has no feed, on which any was.
    """
    positions, ends = _positions(history), _positions(slots)
    order = positions.argsort()
    positions, counts = positions[order], history.select(record_count)["records"].to_numpy()[order]
    sampled = _sampled_days(slots, observed)
    sample_days = sampled.sum(axis=1)

    first, last = positions.searchsorted(ends - BASELINE_DAYS), positions.searchsorted(ends)
    # A sample that is over half empty days has a median of zero, and most are.
    busy = np.flatnonzero((last > first) & (sample_days > 0) & (2 * (last - first) >= sample_days))
    places = first[busy, None] + np.arange(BASELINE_DAYS)
    days_back = (ends[busy, None] - positions.take(places, mode="clip")).clip(1, BASELINE_DAYS)
    is_sampled = (places < last[busy, None]) & sampled[busy[:, None], days_back - 1]
    samples = np.where(is_sampled, counts.take(places, mode="clip"), 0)
    samples.sort(axis=1)
    # Each sample is padded with zeros to 28, so its middle is counted from the top.
    rows, size = np.arange(len(busy)), sample_days[busy]
    baselines = np.zeros(slots.height)
    baselines[busy] = (samples[rows, -1 - size // 2] + samples[rows, -1 - (size - 1) // 2]) / 2
    return slots.with_columns(baseline=baselines, sample_days=sample_days)


def compose(buckets: pl.DataFrame, window: Span) -> WindowScore | None:
    """Combine one cell's buckets into scores for a window, or return None if it has none there.

    Recent slots weigh more, and empty ones count as calm.
    """
    slots = window.widened(BUCKET)
    inside = buckets.filter(pl.col("bucket_start").is_between(*slots, closed="left"))
    if inside.is_empty():
        return None
    ends = pl.int_range(slots.start + BUCKET, slots.end + 1, BUCKET)
    all_slots = pl.select(_decay(window.end - ends).sum()).item()
    age = (window.end - BUCKET - pl.col("bucket_start")).clip(lower_bound=0)
    # Only the ratios matter among non-empty slots, and in a window of years the weights underflow.
    relative = _decay(age - age.min())
    parts = inside.select(
        attention=(_decay(age) * pl.col("attention_score")).sum() / all_slots,
        unrest=(_decay(age) * pl.col("unrest_score")).sum() / all_slots,
        spike=(relative * pl.col("spike_score")).sum() / relative.sum(),
        baseline=(relative * pl.col("baseline")).sum() / relative.sum(),
        cold_start=pl.col("spike_cold_start").any(),
    )
    combined = _combined(pl.col("attention"), pl.col("unrest"), pl.col("spike"))
    return WindowScore(**parts.with_columns(combined=combined).row(0, named=True))


def _main_feed(counts: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """Choose for each key the feed with the most `records`. A tie goes to the first in the alphabet."""
    ranked = counts.sort("records", "feed", descending=[True, False])
    return ranked.unique(keys, keep="first").select(*keys, "feed")


def _sampled_days(slots: pl.DataFrame, observed: pl.DataFrame) -> NDArray[np.bool_]:
    """Return for each slot whether its feed was collected at that time 1, 2, … 28 days before."""
    sampled = np.zeros((slots.height, BASELINE_DAYS), np.bool_)
    for name in slots["feed"].unique():
        spans = observed if name is None else observed.filter(feed=name)
        rows = slots["feed"].eq_missing(name).to_numpy()
        starts, places = np.unique(slots["bucket_start"].to_numpy()[rows], return_inverse=True)
        before = starts[:, None] - DAY * np.arange(1, BASELINE_DAYS + 1)
        begun, ended = (np.sort(spans[edge]).searchsorted(before, "right") for edge in ("start", "end"))
        sampled[rows] = (begun > ended)[places]
    return sampled


def _outlets(rows: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    outlets = rows.select(*keys, "outlet_domains").explode("outlet_domains").drop_nulls().unique()
    return outlets.group_by(keys).agg(distinct_outlets=pl.len().cast(pl.Int64))


def _attention(rows: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    rows = rows.filter(is_attention)
    source = pl.col("source")
    parts = rows.group_by(keys).agg(
        pl.sum("article_count"),
        pl.mean("age"),
        confidence=pl.col("location_confidence").cast(pl.Float64).mean(),
        is_tense=pl.col("themes").list.eval(pl.element().is_in(TENSE_THEMES)).list.any().any(),
        # Chatter has no domains, so each of its sources stands for one outlet.
        chatter_outlets=pl.sum_horizontal((source == name).any() for name in CHATTER_SOURCES),
    )
    score = (
        _saturate(pl.col("article_count"), 100)
        * _decay(pl.col("age"))
        * _saturate(pl.col("distinct_outlets").fill_null(0) + pl.col("chatter_outlets"), 8)
        * pl.when("is_tense").then(1.0).otherwise(0.6)
        * pl.col("confidence")
    )
    return parts.join(_outlets(rows, keys), on=keys, how="left").select(*keys, attention_score=score)


def _unrest(rows: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    parts = (
        rows.filter(~is_attention & ~pl.col("themes").list.contains("hazard"))
        .with_columns(
            weight=pl.col("kind").replace_strict(KIND_WEIGHTS, default=0.0),
            severity=pl.col("severity").cast(pl.Float64).fill_null(0),
            pinpointed=is_point,
        )
        .group_by(keys)
        .agg(pl.len(), pl.max("weight"), pl.mean("age", "severity", "pinpointed"))
    )
    score = (
        0.30 * _saturate(pl.col("len"), 10)
        + 0.25 * pl.col("weight")
        + 0.10 * _decay(pl.col("age"))
        + 0.20 * pl.col("severity")
        + 0.15 * pl.col("pinpointed")
    )
    return parts.select(*keys, unrest_score=score)


def _combined(attention: pl.Expr, unrest: pl.Expr, spike: pl.Expr) -> pl.Expr:
    return 0.40 * attention + 0.45 * unrest + 0.15 * spike


def _saturate(value: pl.Expr, at: int) -> pl.Expr:
    return (value.cast(pl.Float64).log1p() / math.log1p(at)).clip(upper_bound=1)


def _decay(age: pl.Expr) -> pl.Expr:
    return (age.clip(lower_bound=0) * (-math.log(2) / DAY)).exp()


def _positions(slots: pl.DataFrame) -> NDArray[np.int64]:
    """Number each slot so that the same cell and quarter on the next day has the next number."""
    cell, start = (np.asarray(slots[name], np.int64) for name in ("h3_cell", "bucket_start"))
    # The low 36 bits of a resolution-3 index are all ones, which leaves room for the time.
    return cell - 2**35 + start % DAY // BUCKET * 2**24 + start // DAY
