"""The posts in posts/ are invented and model-labelled."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.signals.chatter import matcher

POSTS = Path(__file__).parent / "posts"
EVERYDAY = (POSTS / "everyday.txt").read_text("utf-8").splitlines()
NEWS = [line.split("\t") for line in (POSTS / "news.tsv").read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def bundled():
    return matcher.load()


@pytest.mark.parametrize(("text", "place", "topic"), NEWS)
def test_news_is_counted_at_its_place(bundled, text, place, topic):
    found = bundled.match(text)
    assert (found.place and found.place.name, found.topic) == (place, topic)
    assert bundled.may_match(text)


@pytest.mark.parametrize("text", EVERYDAY)
def test_everyday_talk_is_not_counted(bundled, text):
    assert not all(bundled.match(text))


@pytest.mark.parametrize(
    ("text", "precision", "country"),
    [
        ("Panama", "country", "PAN"),
        ("Texas", "admin1", "USA"),
        ("Lagos", "city", "NGA"),
        ("wales", "country", "GBR"),
    ],
)
def test_a_place_is_no_more_precise_than_its_name(bundled, text, precision, country):
    place = bundled.match(text).place
    assert (place.precision, place.country) == (precision, country)


PIECES = ["flood", "Riot", "TEAR", "gas", "Kerala", "in", "cyclone", "x", "é", "İ", "ß", "9", "\u0301"]


@given(st.lists(st.sampled_from([*PIECES, *"  #_-@.,'\n"]), max_size=12).map("".join))
def test_the_quick_look_misses_no_topic(bundled, text):
    assert bundled.may_match(text) or not bundled.match(text).topic


@given(st.text())
def test_any_text_can_be_matched(bundled, text):
    assert bundled.match(f"Earthquake in Nepal. {text}").place.name == "Nepal"


@pytest.mark.recorded
def test_real_disaster_posts_are_counted_in_a_country_that_they_name(bundled, recordings):
    cases = [json.loads(line) for line in (recordings / "posts.jsonl").read_bytes().splitlines()]
    found = [(bundled.match(case["text"]), case["countries"]) for case in cases]
    counted = [(match.place.country, named) for match, named in found if all(match)]
    right = sum(code in named or (code in ("PRI", "VIR") and "USA" in named) for code, named in counted)
    assert right >= 0.65 * len(cases)
    assert right >= 0.95 * len(counted)
