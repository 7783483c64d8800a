import json

import pytest

from tests.support.feeds import Polled, covered, ingested, stored
from tests.support.gdacs import Feed, disaster, geojson, item, rss
from tocsin._core.clock import DAY, to_epoch
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.signals.sources import gdacs


def read(content):
    return gdacs.read(
        Document("saved", (content if isinstance(content, str) else json.dumps(content)).encode())
    )


def test_both_formats_give_the_same_records():
    both = [disaster(eventid=7), disaster(eventtype="EQ", alertlevel="Red")]
    records = read(rss(both)).records
    assert records.equals(read(geojson(both)).records)
    flood, quake = records.iter_rows(named=True)
    assert (flood["source_event_id"], flood["ts_epoch_s"]) == ("FL7", to_epoch("2025-03-02T01:00"))
    assert (flood["lat"], flood["lon"], flood["location_precision"]) == (-19.5, 34.2, "admin1")
    assert (flood["themes"], flood["headline"]) == (["gdacs", "hazard", "flood"], "Flood in Mozambique")
    assert flood["urls"] == ["https://www.gdacs.org/report.aspx?eventtype=FL&eventid=7"]
    assert (quake["location_precision"], quake["severity"]) == ("exact", 1)


def test_the_country_is_the_one_at_the_point_or_at_sea_the_one_named():
    at_sea = {"lat": -19.4, "lon": 65}
    found = read(rss([disaster(iso3="AGO"), disaster(iso3="MUS", **at_sea), disaster(iso3="", **at_sea)]))
    assert found.records["country_iso"].to_list() == ["MOZ", "MUS", ""]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Bosnia & Herzegovina &amp; Serbia", "Bosnia & Herzegovina & Serbia"),
        ("Depth < 10 km\x0b", "Depth < 10 km"),
        ("C&ocirc;te d&#39;Ivoire&#0;", "Côte d'Ivoire\ufffd"),
        ("<![CDATA[A & B < C]]>", "A & B < C"),
    ],
)
def test_common_faults_of_the_xml_are_mended(written, meant):
    assert read(rss([disaster(title=written)])).records["headline"].to_list() == [meant]


def test_a_broken_item_fails_alone():
    broken = [disaster(title="<b>open"), disaster(lat=""), disaster(eventid=""), item(disaster())[:90]]
    batch = read(rss([disaster(), *broken, item(disaster()).replace("</item>", ""), disaster()]))
    assert (batch.records.height, batch.failures.height) == (3, 4)


def test_entities_are_neither_expanded_nor_fetched(stand_in, tmp_path):
    (tmp_path / "own.txt").write_text("private")
    doubling = "".join(f'<!ENTITY a{level + 1} "&a{level};&a{level};">' for level in range(40))
    outside = (
        f'<!ENTITY f SYSTEM "{(tmp_path / "own.txt").as_uri()}"><!ENTITY w SYSTEM "{stand_in.url}/entity">'
    )
    prolog = f'<!DOCTYPE rss [<!ENTITY a0 "x">{doubling}{outside}]>'
    batch = read(rss([disaster(title="&a40; &f; &w;"), disaster(title=f"{prolog}&f;")], prolog))
    assert (batch.records["headline"].to_list(), batch.failures.height) == (["&a40; &f; &w;"], 1)
    assert stand_in.requests == []


def test_the_latest_episode_stands_and_outlines_are_skipped():
    area = disaster(eventid=7, geometry={"type": "Polygon", "coordinates": []})
    batch = read(
        geojson([disaster(eventid=7, episodeid=10, alertlevel="Red"), disaster(eventid=7, episodeid=9), area])
    )
    assert (batch.records["severity"][-1], batch.skipped) == (1, 1)


def test_a_file_that_is_cut_off_is_refused():
    with pytest.raises(InputError, match="cut off"):
        read(rss([disaster(), disaster()])[:-100])


def test_a_poll_revises_an_event_and_covers_only_the_last_day(stand_in, open_workspace):
    service = Feed(stand_in)
    feed = Polled(open_workspace(service.config), "gdacs")
    for level in ("Green", "Red"):
        service.disasters = [disaster(eventid=7, alertlevel=level, fromdate="2024-01-01")]
        feed.turn()
    assert stored(feed.workspace)["severity"].to_list() == [1]
    assert covered(feed.workspace, "gdacs") == [(-DAY, 0, "fetched")]

    stand_in.routes[service.path] = rss([disaster()])[:-100]
    feed.turn()
    assert (feed.health["state"], "cut off" in feed.health["detail"]) == ("failing", True)


def test_an_older_file_undoes_no_revision(open_workspace):
    workspace, first = open_workspace(), disaster(datemodified="2025-03-02T06:00:00")
    raised = first | {"alertlevel": "Red", "datemodified": "2025-03-03T06:00:00"}
    for each in (raised, first):
        ingested(workspace, geojson([each]))
    assert stored(workspace)["severity"].to_list() == [1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("mark", ["\ufeff", "\u00ef\u00bb\u00bf"])
def test_a_feed_that_was_saved_again_keeps_its_first_byte_order_mark(open_workspace, encoding, mark):
    text = rss([disaster()]).replace("\ufeff", mark)
    assert ingested(open_workspace(), text.encode(encoding)).counts.inserted == 1
