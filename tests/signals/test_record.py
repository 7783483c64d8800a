import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.records import batch, event
from tocsin.signals.batch import Batch
from tocsin.signals.record import outlet_of, record_ids


@pytest.mark.parametrize(
    ("source", "key", "unsigned", "stored"),
    [
        ("gdelt", "1000001", 1061401804381710505, 1061401804381710505),
        ("bluesky", "São Paulo-flood-1786500000", 8897056665345382192, 8897056665345382192),
        ("telegram", "Kyiv-protest-1786500000", 15726220450083937885, -2720523623625613731),
    ],
)
def test_id_vectors(source, key, unsigned, stored):
    ids = record_ids(source, pl.Series([key]))
    assert (ids.reinterpret(signed=False).item(), ids.item()) == (unsigned, stored)


@given(st.lists(st.text(max_size=12), max_size=8))
def test_ids_of_keys_of_mixed_length_equal_a_byte_by_byte_hash(keys):
    def fnv(text):
        value = 0xCBF29CE484222325
        for byte in text.encode():
            value = (value ^ byte) * 0x100000001B3 % 2**64
        return value

    ids = record_ids("user", pl.Series(keys, dtype=pl.String)).reinterpret(signed=False)
    assert ids.to_list() == [fnv(f"user\0{key}") for key in keys]


def test_the_cell_is_resolution_3():
    assert batch(event(lat=48.8566, lon=2.3522)).records["h3_cell"].item() == 590529347178201087


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"lat": 90.1}, "coordinates out of range"),
        ({"lon": -180.1}, "coordinates out of range"),
        ({"lat": float("nan")}, "coordinates out of range"),
        ({"lon": None}, "missing coordinates"),
        ({"source_event_id": ""}, "empty id"),
        ({"source_event_id": "x" * 5000}, "id too long"),
        ({"ts_epoch_s": None}, "bad time"),
        ({"ts_epoch_s": 10**15}, "bad time"),
        ({"kind": "party"}, "unknown kind"),
        ({"location_precision": "street"}, "unknown precision"),
    ],
)
def test_an_invalid_record_fails_alone(fields, reason):
    result = batch(event(**fields), event(lat=-90.0, lon=180.0))
    assert result.failures["reason"].to_list() == [reason]
    assert result.records["lat"].to_list() == [-90]


def test_an_excerpt_is_cut_on_a_character_boundary():
    failures = batch(event(source_event_id="a" + "é" * 400, lat=None)).failures
    assert failures["raw_excerpt"].item() == "a" + "é" * 149


def test_joining_skips_what_a_later_batch_withdraws():
    first = batch(event(source_event_id="a"), event(source_event_id="b"))
    second = batch(event(source_event_id="b")).withdrawing("gdelt", ["a", "b"])
    joined = Batch.join([first, second])
    assert (joined.records["source_event_id"].to_list(), joined.skipped) == (["b"], 2)


@pytest.mark.parametrize(
    ("url", "outlet"),
    [
        ("https://www.Post.example/a?b=http://c", "post.example"),
        ("HTTP://user:secret@news.post.example:8080", "news.post.example"),
        ("https://wwwx.example#top", "wwwx.example"),
        ("javascript:alert(1)//https://a.example", None),
        ("BBC Monitoring, 3 March", None),
        ("https://", None),
    ],
)
def test_outlets(url, outlet):
    assert pl.select(outlet_of(pl.lit(url))).item() == outlet
