"""What GDELT DOC, NOAA, IODA, USGS and GDACS have in common."""

import copy
import json
from functools import cache
from typing import Any, NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import doc, gdacs, ioda, noaa, usgs
from tests.support.feeds import Polled, covered, ingested, stored
from tests.support.standin import Reply
from tocsin.app import signals
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.signals.sources.registry import registered
from tocsin.signals.store.ingest import Counts


class Provider(NamedTuple):
    source: str
    feed: Any
    wrap: Any
    items: list

    def read(self, content):
        source = registered()[self.source]
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        return source.read(Document("saved", data), source.options())


_FIRST = noaa.alert()
PROVIDERS = {
    "gdelt-doc": Provider(
        "gdelt", doc.Feed, lambda found: {"articles": found}, [doc.article(), doc.article()]
    ),
    "noaa": Provider(
        "noaa",
        noaa.Feed,
        noaa.collection,
        [
            noaa.alert(vtec="NEW.KOUN.TO.W.0007"),
            noaa.alert(geometry=noaa.SQUARE, after=[_FIRST], expired=[_FIRST]),
        ],
    ),
    "ioda": Provider("ioda", ioda.Feed, ioda.reply, [ioda.outage("SD"), ioda.outage("IQ")]),
    "usgs": Provider("usgs", usgs.Feed, usgs.collection, [usgs.quake(), usgs.quake()]),
    "gdacs": Provider(
        "gdacs",
        gdacs.Feed,
        lambda found: {"features": found},
        gdacs.geojson([gdacs.disaster(), gdacs.disaster()])["features"],
    ),
}
each_feed = pytest.mark.parametrize("name", PROVIDERS)


@each_feed
def test_a_refusal_or_a_broken_reply_is_never_taken_for_calm(name, stand_in, open_workspace, monkeypatch):
    monkeypatch.setattr("tocsin.signals.sources.gdelt.articles.SECONDS_BETWEEN_REQUESTS", 0)
    provider = PROVIDERS[name]
    service, good = provider.feed(stand_in), provider.wrap(provider.items)
    feed = Polled(open_workspace("[sources.gdelt]\n" * (name == "gdelt-doc") + service.config), name)

    stand_in.routes[service.path] = Reply("slow down", 429, {"Retry-After": 200})
    assert 200 <= feed.turn() <= 300
    assert feed.health["state"] == "rate_limited"
    for reply, words in [
        (Reply("oops", 500), "answered 500"),
        ("<!DOCTYPE html><html>Down for maintenance</html>", "a web page"),
        ("", "sent nothing"),
        ({"error": "until is\nrequired", "data": None}, "until is required"),
        ({"status": 503, "detail": "Upstream is down"}, "Upstream is down"),
        ({"unrelated": 1}, "no list of"),
        (json.dumps(good)[:-40], "cut off"),
        ('{"a":' * 100_000, "nested over 64 levels"),
    ]:
        stand_in.routes[service.path] = reply
        feed.turn()
        assert feed.health["state"] == "failing"
        assert words in feed.health["detail"]
    assert covered(feed.workspace, name) == []

    stand_in.routes[service.path] = good
    feed.turn()
    assert (feed.health["state"], stored(feed.workspace).height) == ("live", 2)


@each_feed
@pytest.mark.usefixtures("scoring")
def test_a_saved_reply_is_recognised_and_covers_its_records(name, open_workspace):
    provider, workspace = PROVIDERS[name], open_workspace()
    content = provider.wrap([None, *provider.items, {"id": 7}])
    assert ingested(workspace, content).counts == Counts(inserted=2, failed=2)
    assert ingested(workspace, content).counts == Counts(duplicates=2, failed=2)
    assert stored(workspace)["source"].to_list() == [provider.source] * 2
    assert signals.log(workspace).height == 2
    assert [(end - start, outcome) for start, end, outcome in covered(workspace, name)] == [(1, "fetched")]


@each_feed
def test_the_way_a_file_was_saved_changes_nothing(name):
    provider = PROVIDERS[name]
    whole = provider.wrap(provider.items)
    pretty = json.dumps(whole, indent=2, sort_keys=True).replace("\n", "\r\n")
    pages = [provider.wrap([item]) for item in provider.items]
    expected = provider.read(whole).records
    for saved in (
        pretty.encode("utf-8-sig"),
        pretty.encode("utf-16"),
        f"// saved today\n```json\n{pretty}\n```\n".encode(),
        provider.items,
        pages,
        "\n".join(map(json.dumps, provider.items)).encode(),
        "".join(map(json.dumps, pages)).encode(),
    ):
        assert provider.read(saved).records.equals(expected)


@each_feed
@pytest.mark.parametrize("depth", [70, 100_000])
def test_deep_json_is_refused(name, depth):
    provider = PROVIDERS[name]
    text = json.dumps(provider.wrap([*provider.items, "deep"])).replace('"deep"', "[" * depth + "]" * depth)
    with pytest.raises(InputError, match="nested over 64 levels"):
        provider.read(text.encode())


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(inner, (*path, key))


ODD_VALUES = [
    None,
    True,
    "",
    " ",
    "x",
    "\ud83d",
    "\0",
    "0001-01-01T00:00:00+05:00",
    "9999-12-31",
    -1,
    1e14,
    10**400,
]
ODD_VALUES += [float("nan"), float("inf"), [], [None], {}, {"type": []}]


@cache
def first_record(name):
    provider = PROVIDERS[name]
    return provider.read(provider.wrap(provider.items[:1])).records.row(0)


@each_feed
@settings(max_examples=60)
@given(data=st.data())
def test_whatever_is_wrong_with_one_item_the_other_loads(name, data):
    provider = PROVIDERS[name]
    good, odd = copy.deepcopy(provider.items)
    *way, last = data.draw(st.sampled_from(list(_paths(odd))[1:]))
    holder = odd
    for key in way:
        holder = holder[key]
    holder[last] = data.draw(st.sampled_from(ODD_VALUES))

    batch = provider.read(provider.wrap([odd, good]))
    assert first_record(name) in batch.records.rows()
    assert batch.records.height + batch.failures.height + batch.skipped == 2


@each_feed
def test_the_files_of_others_are_left_alone(name):
    own = {"time": 1741000000000, "mag": 5, "event": "Drill", "onset": "2025-03-03", "alertlevel": "Red"}
    own |= {
        "datasource": "us",
        "seendate": "2025-03-03",
        "see": "https://api.weather.gov earthquake.usgs.gov",
    }
    others = [each.wrap(each.items) for other, each in PROVIDERS.items() if other != name]
    others += [
        {"type": "FeatureCollection", "features": [{"id": "a", "properties": own, "geometry": noaa.SQUARE}]},
        {"data": [own]},
        {"articles": [own]},
        b"time,lat,lon,mag\n2025-03-03,1,2,5\n",
        b'<rss version="2.0"><channel><item><link>https://www.gdacs.org/</link></item></channel></rss>',
    ]
    assert [PROVIDERS[name].read(content) for content in others] == [None] * len(others)


@pytest.mark.recorded
@pytest.mark.parametrize(
    ("path", "records"),
    [
        ("gdelt/doc/artlist.json", 250),
        ("nws/active.json", 622),
        ("usgs/all-week.geojson", 1707),
        ("gdacs/rss.xml", 16),
    ],
)
def test_every_recorded_record_is_accounted_for(recordings, open_workspace, path, records):
    workspace, content = open_workspace(), (recordings / path).read_bytes()
    first = ingested(workspace, content).counts
    assert first.inserted > 0
    assert first.inserted + first.duplicates + first.skipped == records
    assert ingested(workspace, content).counts == Counts(
        duplicates=records - first.skipped, skipped=first.skipped
    )
