import itertools
import statistics
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.records import LYON, MONDAY, article, batch, event
from tocsin._core.clock import DAY, Span
from tocsin.app import signals
from tocsin.signals import scoring
from tocsin.signals.batch import Batch
from tocsin.signals.record import BUCKET
from tocsin.signals.selection import Selection

CELL = 590529347178201087


def six_records(start):
    return [
        article(
            start + 3600,
            article_count=20,
            outlet_domains=["a", "b"],
            themes=["flood"],
            location_confidence=0.4,
        ),
        article(start + 18000, article_count=10, outlet_domains=["b", "c", "d"], themes=["strike"]),
        event(start + 7200, severity=0.65),
        event(start + 14400, kind="disruption", location_precision="admin1"),
        event(start + 19800, severity=0.2),
        event(start + 1800, severity=0.35, location_precision="exact"),
    ]


def newest_bucket(workspace, *rows, **filters):
    workspace.ingest(batch(*rows))
    return pl.concat(signals.buckets(workspace, Selection.parse(**filters))).row(-1, named=True)


def scores(bucket):
    return pytest.approx(
        [bucket[f"{name}_score"] for name in ("attention", "unrest", "spike", "combined")], abs=1e-6
    )


def test_example_a_a_store_of_three_days_is_cold(open_workspace):
    bucket = newest_bucket(open_workspace(), event(MONDAY), *six_records(MONDAY + 3 * DAY))
    assert scores(bucket) == [0.312368, 0.640557, 0.5, 0.488198]
    assert bucket["spike_cold_start"]
    counts = ("event_count", "attention_count", "article_count", "source_count", "distinct_outlets")
    assert [bucket[name] for name in counts] == [4, 2, 34, 6, 4]


def test_example_b_eight_earlier_days_give_a_baseline(open_workspace):
    earlier = [event(MONDAY + day * DAY) for day, n in enumerate([2, 0, 1, 3, 0, 2, 40, 1]) for _ in range(n)]
    bucket = newest_bucket(open_workspace(), *earlier, *six_records(MONDAY + 8 * DAY))
    assert scores(bucket) == [0.312368, 0.640557, 0.783407, 0.530709]
    assert (bucket["baseline"], bucket["spike_cold_start"]) == (1.5, False)


def slots(*rows):
    names = ["bucket_start", "attention_score", "unrest_score", "spike_score", "spike_cold_start"]
    return pl.DataFrame(list(rows), names, orient="row").with_columns(baseline=0.0)


def test_example_c_a_window_weighs_recent_slots_more():
    buckets = slots((MONDAY + BUCKET, 0.2, 0.6, 0.5, False), (MONDAY + 3 * BUCKET, 0.8, 0.0, 0.9, False))
    window = scoring.compose(buckets, Span(MONDAY, MONDAY + DAY))
    parts = [window.attention, window.unrest, window.spike, window.combined]
    assert parts == pytest.approx([0.299567, 0.135004, 0.734315, 0.290726], abs=1e-6)
    assert not window.cold_start


def test_a_window_takes_the_slots_that_hold_its_ends_and_is_cold_if_any_is():
    buckets = slots((MONDAY, 1.0, 0.0, 0.5, True), (MONDAY + 2 * BUCKET, 1.0, 1.0, 1.0, False))
    window = scoring.compose(buckets, Span(MONDAY + 100, MONDAY + BUCKET + 3600))
    weight = 2 ** (-3600 / DAY)
    assert (window.attention, window.cold_start) == (pytest.approx(weight / (weight + 1)), True)
    assert scoring.compose(buckets, Span(MONDAY + BUCKET, MONDAY + 2 * BUCKET)) is None


def test_a_window_of_years_keeps_its_spike():
    window = scoring.compose(slots((MONDAY, 1.0, 1.0, 0.9, False)), Span(MONDAY, MONDAY + 4000 * DAY))
    assert (window.spike, window.unrest) == (pytest.approx(0.9), pytest.approx(0))


def test_a_chatter_source_counts_as_one_outlet():
    rollup = article(
        article_count=42, outlet_domains=[], themes=["chatter", "protest"], location_confidence=0.5
    )
    bucket = scoring.measure(batch(rollup, source="bluesky").records).row(0, named=True)
    assert (bucket["attention_score"], bucket["distinct_outlets"]) == (pytest.approx(0.108095, abs=1e-6), 0)


def test_a_hazard_is_an_event_but_no_unrest():
    bucket = scoring.measure(batch(event(themes=["hazard"], severity=1.0)).records).row(0, named=True)
    assert (bucket["event_count"], bucket["unrest_score"]) == (1, 0)


def test_a_theme_rescores_with_its_own_first_day_and_baseline(open_workspace):
    others = [event(MONDAY + day * DAY) for day in range(21)]
    floods = [event(MONDAY + day * DAY, themes=["flood"]) for day in (17, 18, 20)]
    workspace = open_workspace()
    whole = newest_bucket(workspace, *others, *floods)
    assert (whole["event_count"], whole["baseline"], whole["spike_cold_start"]) == (2, 1, False)

    themed = pl.concat(signals.buckets(workspace, Selection.parse(theme="flood", start="2025-02-23")))
    alone = open_workspace()
    assert themed.to_dicts() == [newest_bucket(alone, *floods)]
    assert themed.select("event_count", "spike_cold_start").row(0) == (1, True)


@given(st.lists(st.none() | st.integers(0, 4), max_size=40), st.sampled_from([MONDAY, -20 * DAY]))
def test_the_baseline_is_the_median_of_the_last_28_days_less_the_gaps(counts, first_day):
    starts = [first_day + BUCKET + day * DAY for day in range(len(counts) + 1)]
    # On a day that the feed missed, another feed has nine records.
    history = pl.DataFrame(
        {"bucket_start": starts[:-1], "event_count": [9 if count is None else count for count in counts]},
        dict.fromkeys(["bucket_start", "event_count"], pl.Int64),
    )
    history = history.filter(pl.col("event_count") > 0).with_columns(h3_cell=CELL, attention_count=0)
    other_quarter = history.with_columns(pl.col("bucket_start") + BUCKET, pl.col("event_count") + 50)
    observed = pl.DataFrame(
        [("b" if n is None else "a", at, at + BUCKET) for at, n in zip(starts, counts, strict=False)],
        {"feed": pl.String, "start": pl.Int64, "end": pl.Int64},
        orient="row",
    )
    slots = pl.DataFrame({"h3_cell": CELL, "bucket_start": starts, "feed": "a"})
    result = scoring.with_baselines(slots, pl.concat([other_quarter, history]), observed)
    samples = [[n for n in counts[max(0, day - 28) : day] if n is not None] for day in range(len(starts))]
    assert result["baseline"].to_list() == [statistics.median(sample or [0]) for sample in samples]
    assert result["sample_days"].to_list() == [len(sample) for sample in samples]


class File(NamedTuple):
    """A file with that many records on each of the days, of its case's own feed unless it names another."""

    days: Iterable[int]
    each: int = 4
    source: str = ""
    is_elsewhere: bool = False


# The files, then the baseline of the case's newest bucket and whether that is a cold start.
COLLECTED = {
    "an old row": ([File([-400], 1, "user"), File(range(3))], 4, True),
    "an old row in the same file": ([File([-20, 0, 1, 2])], 4, True),
    "a gap between files": ([File(range(8)), File([25])], 4, False),
    "a gap in a file": ([File([*range(8), 25])], 4, False),
    "a gap in one feed": ([File(range(8)), File([25]), File(range(26), 1, "ioda", True)], 4, False),
    "calm days": ([File(range(8)), File([25]), File(range(26), is_elsewhere=True)], 0, False),
    "a sparse table": ([File(range(0, 70, 7), 1, "user")], 0, False),
    "a gap of over four weeks": ([File(range(8)), File([40])], 0, True),
}


def test_only_collected_days_are_sampled_in_any_order_of_loading(open_workspace):
    """The cases share a store, in which each has a feed and a cell of its own."""

    def as_batch(file, number):
        place, source = LYON if file.is_elsewhere else {"lat": 5.0 * number}, file.source or f"feed{number}"
        rows = (event(MONDAY + day * DAY + 60, **place) for day in file.days for _ in range(file.each))
        return batch(*rows, source=source).covering_its_records(source, f"{source}-files")

    cases = [[as_batch(file, n) for file in files] for n, (files, _, _) in enumerate(COLLECTED.values())]
    turns = [Batch.join(filter(None, files)) for files in itertools.zip_longest(*cases)]
    forwards, backwards = open_workspace(), open_workspace()
    for early, late in zip(turns, reversed(turns), strict=True):
        forwards.ingest(early)
        backwards.ingest(replace(late, coverage=()))
    backwards.ingest(Batch(coverage=tuple(span for turn in turns for span in turn.coverage)))

    buckets = pl.concat(signals.buckets(forwards, Selection()))
    assert buckets.equals(pl.concat(signals.buckets(backwards, Selection())))
    for files, (name, (_, *expected)) in zip(cases, COLLECTED.items(), strict=True):
        newest = buckets.filter(h3_cell=f"{files[0].records['h3_cell'][0]:x}").row(-1, named=True)
        assert [newest["baseline"], newest["spike_cold_start"]] == expected, name
