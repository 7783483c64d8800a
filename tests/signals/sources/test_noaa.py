import itertools
import json
import random

import pytest

from tests.support.feeds import Polled, covered, ingested, stored
from tests.support.noaa import SQUARE, Feed, alert, collection
from tocsin._core.clock import MINUTE, to_epoch
from tocsin.geo import areas
from tocsin.signals.batch import Batch
from tocsin.signals.sources.noaa import normalise
from tocsin.signals.store.ingest import Counts


def only(one):
    return normalise([one]).records.row(0, named=True)


def keys(*files):
    """What is left after storing these lists of messages in turn."""
    return set(Batch.join(map(normalise, files)).records["source_event_id"])


def test_an_alert_with_an_outline_lies_at_its_centre():
    one = alert(geometry=SQUARE, onset="2025-03-04T06:00:00-06:00")
    row = only(one)
    assert (row["lat"], row["lon"], row["location_precision"]) == (35.5, -97.5, "admin1")
    assert (row["kind"], row["country_iso"], row["admin1"], row["severity"]) == (
        "disruption",
        "USA",
        "OK",
        0.75,
    )
    assert (row["source_event_id"], row["urls"]) == (one["properties"]["id"], [one["id"]])
    assert row["ts_epoch_s"] == to_epoch("2025-03-04T12:00")
    assert (row["headline"], row["themes"]) == (
        "Tornado Warning",
        ["noaa", "hazard", "weather", "tornado_warning"],
    )


@pytest.mark.parametrize(
    ("fields", "area"),
    [
        ({"zones": ["MIZ016", "WIZ001"]}, "USA-michigan"),
        ({"zones": ["GMZ630", "ALC003"]}, "USA-alabama"),
        ({"zones": ["PRZ001"]}, "USA-puerto-rico"),
        ({"zones": ["FMC002"]}, "FSM"),
        ({"geometry": {"type": "Polygon", "coordinates": [[[1, 2]]]}}, "USA-oklahoma"),
    ],
)
def test_an_alert_without_a_usable_outline_shades_its_state(fields, area):
    (row,) = areas.assign(normalise([alert(**fields)]).records).iter_rows(named=True)
    assert (row["area"], row["lat"], row["lon"]) == (area, areas.describe(area).lat, areas.describe(area).lon)


@pytest.mark.parametrize(
    "geometry",
    [
        {"type": "MultiPolygon", "coordinates": [SQUARE["coordinates"]]},
        {"type": "GeometryCollection", "geometries": [SQUARE]},
        {"type": "Polygon", "coordinates": [[[str(x), str(y)] for x, y in SQUARE["coordinates"][0]]]},
    ],
)
def test_other_spellings_of_an_outline(geometry):
    row = only(alert(geometry=geometry))
    assert (row["lat"], row["lon"]) == (35.5, -97.5)


def test_time_falls_back_and_an_unknown_severity_is_none():
    row = only(alert(onset=None, effective=None, severity="Unknown"))
    assert (row["ts_epoch_s"], row["severity"]) == (to_epoch("2025-03-03T11:30"), None)


def test_what_is_skipped_and_what_fails():
    skipped = [
        alert(status="Test"),
        alert(parameters={"VTEC": ["/T.NEW.KOUN.TO.W.0001.000000T0000Z-250303T1800Z/"]}),
        alert(zones=["PKZ414"]),
        alert(zones=["LMZ043"], geometry=SQUARE),
        alert(messageType="Cancel"),
        alert(vtec="CAN.KOUN.TO.W.0007"),
        alert(vtec="UPG.KOUN.WS.A.0007"),
    ]
    batch = normalise([*skipped, alert(event=""), alert(id=None), alert(None), alert(zones=["XXZ001"])])
    assert (batch.records.height, batch.skipped, batch.failures.height) == (0, 7, 4)


def coded_chain():
    """Issued in two parts, spread to a new zone, and updated once the first part is over."""
    first = alert("2025-03-03T04:00:00Z", vtec="NEW.KOUN.WS.W.0003")
    twin = alert("2025-03-03T04:00:00Z", vtec="NEW.KOUN.WS.W.0003", zones=["TXZ083"])
    spread = alert("2025-03-03T06:00:00Z", vtec="EXA.KOUN.WS.W.0003", zones=["OKZ004"])
    last_years = alert("2024-03-20T04:00:00Z")
    update = alert("2025-03-03T09:00:00Z", vtec="CON.KOUN.WS.W.0003", after=[twin], expired=[last_years])
    return [first, twin, spread, update]


def plain_chain():
    first = alert("2025-03-01T04:00:00Z")
    second = alert("2025-03-02T04:00:00Z", after=[first])
    third = alert("2025-03-03T04:00:00Z", after=[second], expired=[first, alert("2024-03-20T04:00:00Z")])
    return [first, second, third]


@pytest.mark.parametrize("chain", [coded_chain(), plain_chain()], ids=["coded", "plain"])
def test_any_messages_of_a_chain_in_any_order_have_one_key(chain):
    batches = [normalise([message]) for message in chain]
    (key,) = keys(chain[:1])
    for size in range(1, len(chain) + 1):
        for order in itertools.permutations(batches, size):
            assert set(Batch.join(order).records["source_event_id"]) == {key}


def test_messages_that_name_only_the_one_before_are_tied_together():
    first, second, _ = plain_chain()
    third = alert("2025-03-03T04:00:00Z", after=[second])
    expected = {first["properties"]["id"]}
    assert keys([third, first, second]) == keys([third], [second]) == expected


def test_a_number_is_another_alert_next_year_but_not_across_midnight():
    december = alert("2024-12-31T20:00:00Z", vtec="NEW.KOUN.FL.W.0001")
    january = alert("2025-01-02T02:00:00Z", vtec="CON.KOUN.FL.W.0001", expired=[december])
    later = alert("2025-01-05T09:00:00Z", vtec="CON.KOUN.FL.W.0001", expired=[december, january])
    assert keys([december], [january], [later]) == {"KOUN.FL.W.0001.2024"}
    anew = alert("2025-01-20T02:00:00Z", vtec="CON.KOUN.FL.W.0001", expired=[december, january])
    assert keys([anew]) == {"KOUN.FL.W.0001.2025"}


def test_the_latest_message_in_a_file_stands_whatever_its_place(open_workspace):
    workspace, chain = open_workspace(), coded_chain()
    assert ingested(workspace, collection(chain[::-1])).counts == Counts(inserted=1, duplicates=3)
    assert ingested(workspace, collection(chain)).counts == Counts(duplicates=4)
    assert stored(workspace)["urls"].to_list() == [[chain[-1]["id"]]]


def test_a_chain_counts_once_across_polls_and_restarts_and_outlives_its_cancellation(
    stand_in, open_workspace, clock
):
    service = Feed(stand_in)
    workspace = open_workspace(service.config)
    first = alert(vtec="NEW.KOUN.TO.W.0007")
    update = alert("2025-03-03T12:05:00Z", vtec="CON.KOUN.TO.W.0007", after=[first], severity="Extreme")
    cancel = alert("2025-03-03T12:15:00Z", vtec="CAN.KOUN.TO.W.0007", after=[update], messageType="Cancel")
    for service.alerts in ([first], [update], [cancel], []):
        clock.now += Polled(workspace, "noaa").turn()
    assert stored(workspace)["severity"].to_list() == [1]
    assert [start // MINUTE for start, *_ in covered(workspace, "noaa")] == [-40, -30, -20, -10]
    request = stand_in.requests[0]
    assert (request.query, request.headers["Accept"]) == ({"status": "actual"}, "application/geo+json")


def test_a_saved_reply_without_alerts_loads_as_nothing(open_workspace):
    report = ingested(open_workspace(), collection([]))
    assert (report.counts, report.errors) == (Counts(), [])


@pytest.mark.recorded
def test_recorded_tornado_messages_count_once_per_chain(recordings):
    messages = json.loads((recordings / "nws/tornado-chains.json").read_text())
    chains = {each["parameters"]["VTEC"][0][7:21] for each in messages if each["messageType"] != "Cancel"}
    features = [{"type": "Feature", "geometry": None, "properties": each} for each in messages]
    assert len(keys(features)) == len(chains)
    random.Random(1).shuffle(features)
    assert keys(*(features[at : at + 5] for at in range(0, len(features), 5))) == keys(features)
