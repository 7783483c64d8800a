"""The sample notices, cut up and spliced with one another and with odd values."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely.geometry import shape

from tests.notices.rules import examples
from tests.support import town

ODD = ["0", "24", "31", "60", "366", "9999", "9" * 5000, "²", "٣", "İ", "\u0301", "\n\n", "|", "-", "(", "„"]
ODD += ["24:00", "31.12.9999", "0001-01-01", "29.02", "91.5, 181.55", "1-9999", "😀"]


@st.composite
def mutants(draw, language):
    samples = st.sampled_from([case.text for case in examples.cases() if case.language == language])
    tokens, donor = (re.findall(r"\w+|\W", draw(samples)) for _ in range(2))
    for _ in range(draw(st.integers(1, 6))):
        at, start = draw(st.integers(0, len(tokens))), draw(st.integers(0, len(donor)))
        graft = draw(
            st.just(donor[start : start + 9]) | st.lists(st.sampled_from(ODD) | st.text(), max_size=2)
        )
        tokens[at : at + draw(st.integers(0, 6))] = graft
    return "".join(tokens)


@pytest.mark.parametrize("language", ["en", "bg"])
@settings(max_examples=100)
@given(st.data())
def test_any_text_is_read_into_marks_and_periods_that_make_sense(language, data):
    for part, _, read in examples.read(data.draw(mutants(language)), examples.context(language)):
        edges = [0, *(edge for mark in read.marks for edge in (mark.start, mark.end)), len(part.text)]
        assert edges == sorted(edges)
        assert all(each.start.tzinfo and (not each.end or each.start < each.end) for each in read.periods)
        assert {period for site in read.sites for period in site.periods} <= set(read.periods)


@pytest.mark.parametrize("language", ["en", "bg"])
@settings(max_examples=100)
@given(st.data())
def test_any_text_is_geocoded_to_a_shape_or_a_reason(language, data):
    feature = town.city(language).geocode(data.draw(mutants(language)))
    json.dumps(feature, allow_nan=False)
    if feature["geometry"]:
        assert feature["properties"]["quality"] in (1, 2, 3) and not shape(feature["geometry"]).is_empty
    else:
        assert feature["properties"]["quality"] == 0 and feature["properties"]["reason"]
