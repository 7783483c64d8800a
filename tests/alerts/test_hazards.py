"""Weather warnings and earthquakes, from the providers' own formats to what a zone is told."""

import itertools
import json
import random
from dataclasses import replace
from datetime import datetime
from functools import partial

import polars as pl
import pytest
import shapely

from tests.support import gdacs, noaa, usgs
from tests.support.feeds import ingested
from tocsin._core.clock import DAY, HOUR, MINUTE, to_datetime
from tocsin._core.http import Http
from tocsin.app import alerts
from tocsin.signals import warnings
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.source import Poll
from tocsin.signals.sources.noaa import NoaaOptions, normalise, poll
from tocsin.signals.store import events
from tocsin.signals.views import inspector, layers

TOWNS = {
    "oklahoma city": (35.47, -97.52),  # OKC109, OKZ025
    "edmond": (35.65, -97.48),  # the same county
    "norman": (35.22, -97.44),  # OKC027
    "tulsa": (36.15, -95.99),  # OKC143
    "wichita falls": (33.91, -98.49),  # TXC485
    "miami beach": (25.79, -80.13),  # FLC086
}
DOWNTOWN = shapely.geometry.mapping(shapely.box(-97.6, 35.2, -97.4, 35.5))
BOTH = ("OKC109", "OKC027")


@pytest.fixture(autouse=True)
def scores_only_where_read(request, monkeypatch):
    """Scoring is most of what a load costs, and it is also what marks the repeats."""
    if "counted" not in request.fixturenames:
        monkeypatch.setattr("tocsin.signals.store.ingest.rescore", lambda *_: None)


@pytest.fixture
def resident(event_subscriber):
    return event_subscriber


@pytest.fixture
def alert(clock):
    def made(vtec="NEW.KOUN.TO.W.0007", *, ago=0, lasts=HOUR, **fields):
        sent, ends = (to_datetime(clock.now + offset).isoformat() for offset in (-ago, lasts))
        return noaa.alert(sent, vtec=vtec, ends=ends, **fields)

    return made


@pytest.fixture
def arrives(resident, clock):
    """Loads files, and gives the reason and the zones of each message that is then sent."""

    def load(*files):
        for file in files:
            report = ingested(resident.workspace, noaa.collection(file) if isinstance(file, list) else file)
            assert not (report.errors or report.counts.failed)
        alerts.scan_signals(resident.workspace)
        clock.now += MINUTE
        return [
            (body["reason"], *sorted(zone["name"] for zone in body["zones"])) for body in resident.hears()
        ]

    return load


@pytest.fixture
def towns(resident):
    for name, (lat, lon) in TOWNS.items():
        resident.zone(name, {"type": "circle", "lat": lat, "lon": lon})


def covered(*files):
    """The towns that are warned after these files of messages."""
    return covered_by(normalise(file).messages for file in files)


def covered_by(messages):
    chains = warnings.chains(pl.concat(messages))
    return towns_in([part.ground for chain in chains.values() for part in warnings.parts(chain)])


def towns_in(grounds):
    return {
        name for name, spot in TOWNS.items() if shapely.intersects(grounds, shapely.Point(spot[::-1])).any()
    }


def drawn(workspace):
    with workspace.database.reading() as db:
        layer = layers.heat(db, Selection(), layers.Mode.EVENTS, 3)
    shaded = {each["name"]: each["value"] for each in layer.areas}
    return shaded, {each["name"]: each["count"] for each in layer.alerts}


@pytest.fixture
def counted(resident):
    def events_in_buckets():
        with resident.workspace.database.reading() as db:
            return db.value("SELECT sum(event_count) FROM region_buckets")

    return events_in_buckets


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"zones": ["OKC143", "TXC485"]}, {"tulsa", "wichita falls"}),
        ({"zones": ["OKZ025"]}, {"oklahoma city", "edmond"}),
        ({"zones": BOTH, "geometry": DOWNTOWN}, {"oklahoma city", "norman"}),
        ({"zones": ["OKZ999"], "same": ["040143"]}, {"tulsa"}),
        ({"zones": ["OKZ999"]}, set()),
        ({"zones": ["OKZ999", "OKC143"]}, {"tulsa"}),
        ({"zones": [], "same": ["040143", "048485"]}, {"tulsa", "wichita falls"}),
        ({"zones": ["TXZ000"]}, {"wichita falls"}),
        ({"zones": ["AMZ630", "FLC086"]}, {"miami beach"}),
    ],
)
def test_an_alert_covers_its_polygon_or_its_counties_and_zones(alert, fields, names):
    assert covered([alert(**fields)]) == names


def test_a_zone_with_no_outline_is_named_and_cancels_no_other(alert):
    assert "no outline of OKZ999" in normalise([alert(zones=["OKZ999"])]).notes[0]
    first = alert(ago=60, zones=["OKZ999", "OKC143"])
    assert covered([first, alert("CAN.KOUN.TO.W.0007", zones=["OKZ999"])]) == {"tulsa"}


def test_an_alert_is_drawn_and_selected_where_it_applies(open_workspace, alert):
    workspace = open_workspace()
    segments = [alert(zones=["OKC143"]), alert(zones=["TXC485"])]
    downtown = alert("NEW.KOUN.SV.W.0001", event="Severe Thunderstorm Warning", zones=BOTH, geometry=DOWNTOWN)
    aleutians = alert("NEW.PAFC.HW.W.0001", event="High Wind Warning", zones=["AKC016"])
    ingested(workspace, noaa.collection([*segments, downtown, aleutians]))
    with workspace.database.reading() as db:
        layer = layers.heat(db, Selection(), layers.Mode.EVENTS, 3)
        for box, headlines in {
            "-98.6,33.8,-98.4,34": ["Tornado Warning"],
            "-96,36,-95.9,36.2": ["Tornado Warning"],
            "-103,30,-99.5,37": [],  # the rest of both states
            "172,52,174,54": ["High Wind Warning"],
            "179,50,-179,54": ["High Wind Warning"],
            "-5,50,2,56": [],
        }.items():
            assert events.read(db, Selection.parse(bbox=box))["headline"].to_list() == headlines
    assert all(area["alerted"]["value"] == area["value"] for area in layer.areas)
    for drawings in ([area["alerted"] for area in layer.areas], layer.alerts):
        grounds = [shapely.geometry.shape(each["geometry"]) for each in drawings]
        assert towns_in(grounds) == {"tulsa", "wichita falls", "oklahoma city", "norman"}


def test_a_fire_zone_is_not_the_forecast_zone_of_the_same_number(alert):
    def codes(kind):
        one = alert(zones=["CAZ211"], affectedZones=[f"https://api.weather.gov/zones/{kind}/CAZ211"])
        return normalise([one]).messages["codes"].to_list()

    assert codes("fire") == [["CAF211"]] != codes("forecast")


@pytest.mark.parametrize(("geometry", "is_coded"), [(None, True), (DOWNTOWN, True), (None, False)])
def test_a_cancellation_ends_its_own_counties_in_any_order(alert, geometry, is_coded):
    def message(action, **fields):
        return alert(f"{action}.KOUN.TO.W.0007" if is_coded else None, geometry=geometry, **fields)

    first = message("NEW", ago=300, zones=BOTH)
    second = message("CON", ago=200, zones=BOTH, after=[first])
    partial = message("CAN", ago=100, zones=["OKC109"], after=[second], messageType="Cancel")
    whole = message("CAN", zones=[], after=[second], messageType="Cancel")
    *issued, partial, whole = (normalise([each]).messages for each in (first, second, partial, whole))
    for cancellation, left in ((partial, {"norman"}), (whole, set())):
        for order in itertools.permutations([*issued, cancellation]):
            assert covered_by(order) == left


@pytest.mark.usefixtures("towns")
def test_those_who_were_warned_hear_of_the_end(resident, alert, arrives):
    first = alert(zones=["OKC027", "TXC485"])
    assert arrives([first]) == [("new", "norman", "wichita falls")]
    assert drawn(resident.workspace) == ({"Oklahoma": 1, "Texas": 1},) * 2
    with resident.workspace.database.reading() as db:
        assert inspector.records(db, inspector.InspectedPlace(area="USA-texas"), Selection()).height == 1

    assert arrives([alert("CAN.KOUN.TO.W.0007", zones=["TXC485"], after=[first])]) == [
        ("cancelled", "wichita falls")
    ]
    assert resident.hook.bodies[-1]["title"] == "Cancelled: Oklahoma, Texas: Tornado Warning"
    assert drawn(resident.workspace) == ({"Oklahoma": 1, "Texas": 1}, {"Oklahoma": 1})
    assert arrives([alert("CAN.KOUN.TO.W.0007", zones=["OKC027"], after=[first])]) == [
        ("cancelled", "norman")
    ]
    assert arrives([first]) == []
    assert drawn(resident.workspace)[1] == {}


def test_a_new_zone_is_told_only_of_what_is_still_in_force(resident, alert, arrives):
    resident.zone("usa", {"type": "country", "country": "US"}, targets=[])
    arrives([alert(zones=BOTH), alert("NEW.KTSA.TO.W.0001", zones=["OKC143"], ago=HOUR, lasts=-60)])
    ingested(resident.workspace, noaa.collection([alert("CAN.KOUN.TO.W.0007", zones=["OKC109"])]))
    for name, (lat, lon) in TOWNS.items():
        resident.zone(name, {"type": "circle", "lat": lat, "lon": lon})
    assert (arrives(), arrives()) == ([("new", "norman")], [])


@pytest.mark.usefixtures("towns")
def test_a_watch_and_its_warning_are_one_storm(resident, alert, arrives, counted, clock):
    watch = alert("NEW.KOUN.TO.A.0001", zones=BOTH, event="Tornado Watch", lasts=8 * HOUR)
    assert arrives([watch]) == [("new", "edmond", "norman", "oklahoma city")]
    assert arrives([alert(zones=["OKC027"])]) == [("grown", "norman")]
    first, second = resident.hook.bodies
    assert (second["subject_id"], second["title"]) == (
        first["subject_id"],
        "Update: Oklahoma: Tornado Warning",
    )
    assert (counted(), drawn(resident.workspace)[1]) == (1, {"Oklahoma": 1})

    assert arrives([alert("NEW.KOUN.TO.W.0008", zones=["OKC027"])]) == []
    clock.now += 2 * HOUR
    assert arrives() == []
    assert arrives([alert("NEW.KOUN.TO.W.0009", zones=["OKC027"])]) == [("grown", "norman")]
    assert arrives([alert("CAN.KOUN.TO.W.0009", zones=["OKC027"])]) == [("reduced", "norman")]
    assert resident.hook.bodies[-1]["changes"] == [
        "No longer in force here: Tornado Warning. Still in force: Tornado Watch."
    ]


@pytest.mark.usefixtures("towns")
def test_an_upgrade_is_no_cancellation_and_other_weather_is_another_alert(alert, arrives, counted):
    tulsa = {"zones": ["OKC143"]}
    assert arrives([alert("NEW.KTSA.FW.A.0001", event="Fire Weather Watch", **tulsa)]) == [("new", "tulsa")]
    assert arrives([alert("UPG.KTSA.FW.A.0001", event="Fire Weather Watch", **tulsa)]) == []
    assert len(arrives([alert("NEW.KTSA.FW.W.0001", event="Red Flag Warning", **tulsa)])) == 1
    assert arrives([alert("NEW.KTSA.HW.W.0001", event="High Wind Warning", **tulsa)]) == [("new", "tulsa")]
    assert counted() == 2


def test_a_warning_that_leaves_the_list_early_has_ended(resident, alert, arrives, stand_in, clock):
    service, warning = noaa.Feed(stand_in), alert(lasts=DAY)
    resident.zone(area={"type": "circle", "lat": 35.47, "lon": -97.52})

    def run_server(*replies, query=""):
        options = NoaaOptions(url=stand_in.url + service.path + query)
        turn = Poll(http, options, clock.now, None, pl.DataFrame(), resident.workspace.directory)
        for service.alerts in replies:
            resident.workspace.ingest(*poll(replace(turn, now=clock.now)))
            clock.now += MINUTE
        return arrives()

    with Http() as http:
        assert run_server([warning], [], [warning], []) == [("new", "home")]
        assert run_server([], [], query="?area=TX") == []
        assert run_server([], []) == [("cancelled", "home")]


def test_a_warning_states_its_end_and_an_extension_or_a_new_danger_is_told(resident, alert, arrives, clock):
    resident.zone(area={"type": "circle", "lat": 35.47, "lon": -97.52})
    flood, end = partial(alert, event="Flood Warning"), to_datetime(clock.now + HOUR)
    assert arrives([flood("NEW.KOUN.FA.W.0001")]) == [("new", "home")]
    assert datetime.fromisoformat(resident.hook.bodies[0]["end"]) == end
    assert arrives([flood("EXT.KOUN.FA.W.0001", lasts=3 * HOUR)]) == [("extended", "home")]
    assert arrives([alert("NEW.KOUN.FF.W.0001", event="Flash Flood Warning")]) == [("grown", "home")]
    assert resident.hook.bodies[-1]["title"] == "Update: Oklahoma: Flash Flood Warning"


@pytest.mark.usefixtures("towns")
def test_a_cyclone_at_sea_warns_the_near_coast_and_is_one_storm_with_its_warnings(alert, arrives):
    cyclone = gdacs.disaster(eventtype="TC", alertlevel="Red", iso3="USA", lat=25, lon=-85)
    assert arrives(gdacs.rss([cyclone])) == [("new", "miami beach")]
    coast = partial(alert, zones=["FLC086"], severity="Extreme")
    hurricane = coast("NEW.KMFL.HU.W.1001", event="Hurricane Warning")
    surge = coast("NEW.KMFL.SS.W.1001", event="Storm Surge Warning")
    assert arrives([hurricane, surge]) == [("grown", "miami beach")]


@pytest.fixture
def elbistan(resident):
    resident.zone(area={"type": "circle", "lat": 38.2, "lon": 37.2})


@pytest.mark.usefixtures("elbistan")
def test_a_quake_from_two_feeds_is_told_and_counted_once(arrives, counted):
    red = gdacs.disaster(eventtype="EQ", alertlevel="Red", fromdate="2025-03-03T11:00:04", lat=38.4, lon=37.1)
    first, second = gdacs.rss([red]), usgs.collection([usgs.quake(mag=7.0)])
    assert (arrives(first), arrives(second), counted()) == ([("new", "home")], [], 1)
    assert arrives(usgs.collection([usgs.quake("2025-03-03T11:40:00Z", mag=7.0)])) == [("new", "home")]


@pytest.mark.usefixtures("elbistan", "counted")
def test_a_second_feed_that_raises_its_own_level_is_an_escalation(arrives):
    orange = gdacs.disaster(
        eventtype="EQ", alertlevel="Orange", fromdate="2025-03-03T11:00:04", lat=38.4, lon=37.1
    )
    assert arrives(usgs.collection([usgs.quake(mag=7.0)])) == [("new", "home")]
    assert arrives(gdacs.rss([orange])) == []
    assert arrives(gdacs.rss([orange | {"alertlevel": "Red", "episodeid": 2}])) == [("grown", "home")]


@pytest.mark.usefixtures("elbistan")
def test_a_retraction_is_told_once_and_a_change_of_id_is_none(arrives, clock):
    def version(id, **fields):
        return usgs.collection([usgs.quake(id=id, mag=7.0, updated=clock.now * 1000, **fields)])

    assert arrives(original := version("pt1")) == [("new", "home")]
    assert arrives(version("us1", ids=",pt1,us1,")) == arrives(original) == []
    assert arrives(version("us1", status="deleted")) == [("withdrawn", "home")]
    assert arrives(original) == []
    assert arrives(version("us1")) == [("reinstated", "home")]


@pytest.mark.recorded
def test_recorded_messages_give_the_same_areas_in_any_order(recordings):
    messages = json.loads((recordings / "nws/tornado-chains.json").read_text())

    def areas(files):
        chains = warnings.chains(Batch.join(map(normalise, files)).messages)
        return {
            (id, code)
            for id, chain in chains.items()
            for part in warnings.parts(chain)
            for code in part.codes
        }

    expected = areas([messages])
    random.Random(1).shuffle(messages)
    assert areas(messages[at : at + 9] for at in range(0, len(messages), 9)) == expected != set()
