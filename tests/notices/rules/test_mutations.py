"""The sample notices, cut up and spliced with one another and with odd values."""

import json
import random
import re

import pytest
from shapely.geometry import shape

from tests.notices.rules import examples
from tests.support import town
from tocsin.language import Languages

ODD = ["0", "24", "31", "60", "366", "9999", "9" * 5000, "²", "٣", "İ", "\u0301", "\n\n", "|", "-", "(", "„"]
ODD += ["24:00", "31.12.9999", "0001-01-01", "29.02", "91.5, 181.55", "1-9999", "😀"]


def mutants(language, count=100):
    chance = random.Random(language)
    samples = [case.text for case in examples.cases() if case.language == language]

    def oddity():
        highest = chance.choice([0x7F, 0x7FF, 0xD7FF])
        noise = "".join(chr(chance.randint(0, highest)) for _ in range(chance.randrange(8)))
        return chance.choice([noise, chance.choice(ODD)])

    for _ in range(count):
        tokens, donor = (re.findall(r"\w+|\W", text) for text in chance.choices(samples, k=2))
        for _ in range(chance.randint(1, 6)):
            at, start = chance.randint(0, len(tokens)), chance.randint(0, len(donor))
            grafts = [donor[start : start + 9], [oddity() for _ in range(chance.randint(0, 2))]]
            tokens[at : at + chance.randint(0, 6)] = chance.choice(grafts)
        yield "".join(tokens)


@pytest.mark.parametrize("language", Languages().codes())
def test_any_text_is_read_into_marks_and_periods_that_make_sense(language):
    context = examples.context(language)
    for part, _, read in (each for text in mutants(language) for each in examples.read(text, context)):
        edges = [0, *(edge for mark in read.marks for edge in (mark.start, mark.end)), len(part.text)]
        assert edges == sorted(edges)
        assert all(each.start.tzinfo and (not each.end or each.start < each.end) for each in read.periods)
        assert {period for site in read.sites for period in site.periods} <= set(read.periods)


@pytest.mark.parametrize("language", Languages().codes())
def test_any_text_is_geocoded_to_a_shape_or_a_reason(language):
    for text in mutants(language):
        feature = town.city(language).geocode(text)
        json.dumps(feature, allow_nan=False)
        if feature["geometry"]:
            assert feature["properties"]["quality"] in (1, 2, 3) and not shape(feature["geometry"]).is_empty
        else:
            assert feature["properties"]["quality"] == 0 and feature["properties"]["reason"]
