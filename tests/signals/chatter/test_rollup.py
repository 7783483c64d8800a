import polars as pl
import pytest

from tests.support.feeds import stored
from tocsin._core.clock import to_epoch
from tocsin.app import signals
from tocsin.signals.chatter import rollup
from tocsin.signals.chatter.rollup import Accumulator, ChatterOptions
from tocsin.signals.selection import Selection

NOON = to_epoch("2025-03-03T12:00")


def counts(rollups):
    return [
        (each.window_start_epoch_s - NOON, each.place_name, each.topic, each.post_count) for each in rollups
    ]


def test_a_window_is_published_once_and_whole():
    accumulator = Accumulator(ChatterOptions())
    for text, second in [
        ("Peru flood", 299),
        ("Peru flood", 300),
        ("Chile riots", 5),
        ("Peru flood", 0),
        ("hi", 0),
    ]:
        accumulator.add(text, NOON + second)

    assert accumulator.drain(NOON + 299) == []
    assert counts(accumulator.drain(NOON + 300)) == [(0, "Chile", "protest", 1), (0, "Peru", "flood", 2)]
    assert not accumulator.add("Peru flood", NOON + 10)
    assert accumulator.drain(NOON) == accumulator.drain(NOON + 599) == []
    assert counts(accumulator.drain(NOON + 600)) == [(300, "Peru", "flood", 1)]
    assert (accumulator.scanned, accumulator.matched) == (6, 4)


@pytest.mark.parametrize(
    ("source", "text", "id"),
    [("bluesky", "São Paulo flood", 8897056665345382192), ("telegram", "Kyiv protest", -2720523623625613731)],
)
def test_the_id_comes_from_place_topic_and_window(source, text, id):
    accumulator = Accumulator(ChatterOptions())
    accumulator.add(text, 1786500123)
    assert rollup.normalise(source, accumulator.drain(1786500300)).records["id"].to_list() == [id]


def test_a_lone_rollup_counts_toward_attention(open_workspace):
    workspace, accumulator = open_workspace(), Accumulator(ChatterOptions())
    for _ in range(42):
        accumulator.add("Protest in Kyiv", NOON)
    (counted,) = accumulator.drain(NOON + 300)
    workspace.ingest(rollup.normalise("bluesky", [counted, counted._replace(topic="flood", post_count=0)]))

    record = stored(workspace).row(named=True)
    assert record["headline"] == "42 posts on Kyiv: protest"
    assert (record["kind"], record["themes"]) == ("news_attention", ["chatter", "protest"])
    assert (record["urls"], record["outlet_domains"], record["admin1"], record["severity"]) == (
        [],
        [],
        None,
        None,
    )
    bucket = pl.concat(signals.buckets(workspace, Selection.parse())).row(named=True)
    assert bucket["attention_score"] == pytest.approx(0.108095, abs=1e-6)
    assert bucket["unrest_score"] == 0
