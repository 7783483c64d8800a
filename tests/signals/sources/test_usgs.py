import pytest

from tests.support.feeds import Polled, ingested, stored
from tests.support.standin import Reply
from tests.support.usgs import Feed, collection, quake
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.signals.sources import usgs
from tocsin.signals.sources.usgs import normalise
from tocsin.signals.store.ingest import Counts


@pytest.fixture
def service(stand_in, clock):
    return Feed(stand_in, clock)


@pytest.fixture
def polled(open_workspace, service):
    return lambda config="": Polled(open_workspace(service.config + config), "usgs")


def ids(workspace):
    return sorted(stored(workspace)["source_event_id"])


def test_an_earthquake_is_an_exact_hazard():
    row = normalise([quake(id="us1")], 4.5).records.row(0, named=True)
    assert (row["source_event_id"], row["ts_epoch_s"]) == ("us1", to_epoch("2025-03-03T11:00"))
    assert (row["lat"], row["lon"], row["location_precision"], row["country_iso"]) == (
        38.5,
        37,
        "exact",
        "TUR",
    )
    assert (row["kind"], row["themes"], row["severity"]) == (
        "disruption",
        ["usgs", "hazard", "earthquake"],
        0.5,
    )
    assert row["headline"] == "M 6.0 earthquake — 12 km N of Elbistan, Turkey"


@pytest.mark.parametrize(
    ("place", "country"),
    [
        ("90 km E of Namie, Japan", "JPN"),
        ("Fiji region", "FJI"),
        ("50km W of Petrolia, CA", "USA"),
        ("Mid-Indian Ridge", ""),
        (None, ""),
    ],
)
def test_at_sea_the_name_of_the_place_gives_the_country(place, country):
    assert normalise([quake(position=(-30, 75), place=place)], 4.5).records["country_iso"][0] == country


def test_what_is_skipped_and_what_fails():
    skipped = [quake(mag=None), quake(mag=4.49), quake(mag=-0.3), quake(type="quarry blast")]
    failed = [
        quake(mag="big"),
        quake(position=(None, 3)),
        quake(position=(91, 3)),
        quake() | {"geometry": None},
    ]
    batch = normalise([*skipped, *failed, quake(mag=4.5, url="javascript:1")], 4.5)
    assert (batch.skipped, batch.failures.height, batch.records["urls"].to_list()) == (4, 4, [[]])


def test_the_threshold_is_a_setting_for_files_and_polls(polled, service, stand_in):
    feed = polled("min_magnitude = 1.2")
    assert ingested(feed.workspace, collection([quake(mag=1.2), quake(mag=1.1)])).counts == Counts(
        inserted=1, skipped=1
    )
    feed.turn()
    assert (stand_in.requests[0].path, stand_in.requests[1].query["minmagnitude"]) == (
        "/summary/all_day.geojson",
        "0.7",
    )


def test_a_change_of_main_id_leaves_one_record(open_workspace):
    early, late = quake(id="at1"), quake(id="us1", ids=",at1,us1,", mag=6.4, updated=2 * 10**12)
    in_turn, at_once = open_workspace(), open_workspace()
    ingested(in_turn, collection([early]))
    ingested(in_turn, collection([late]))
    ingested(at_once, [collection([late]), collection([early])])
    for workspace in (in_turn, at_once):
        assert stored(workspace).select("source_event_id", "severity").rows() == [("us1", pytest.approx(0.6))]


def test_a_revision_replaces_and_one_to_below_the_threshold_removes(open_workspace):
    workspace = open_workspace()
    counts = [
        ingested(workspace, collection([quake(id="us1", mag=mag)])).counts for mag in (5, 4.6, None, 4.2)
    ]
    assert counts == [Counts(inserted=1), Counts(updated=1), Counts(skipped=1), Counts(skipped=1, pruned=1)]


def test_history_comes_once_in_pages_and_later_polls_read_only_the_summary(
    polled, service, stand_in, clock, monkeypatch
):
    monkeypatch.setattr(usgs, "PAGE_SIZE", 2)
    feed = polled()
    service.quakes = [quake(clock.now - days * DAY - HOUR, id=f"us{days:02}") for days in (0, 1, 5, 27, 28)]
    clock.now += feed.turn()
    assert ids(feed.workspace) == ["us00", "us01", "us05", "us27"]
    assert [request.query.get("offset") for request in stand_in.requests] == [None, "1", "3"]
    feed.turn()
    assert [request.path for request in stand_in.requests[3:]] == [service.path]


def test_a_long_stop_is_caught_up_even_if_the_first_try_fails(polled, service, stand_in, clock):
    feed = polled("history_days = 0")
    feed.turn()
    service.quakes = [quake(clock.now + days * DAY, id=f"us{days:02}") for days in (1, 35, 70)]
    clock.now += 70 * DAY + HOUR
    feed, stand_in.routes[service.query_path] = Polled(feed.workspace, "usgs"), Reply(status=503)
    feed.turn()
    assert (feed.health["state"], ids(feed.workspace)) == ("partial", ["us70"])
    stand_in.routes[service.query_path] = service.catalogue
    feed.turn()
    assert (feed.health["state"], ids(feed.workspace)) == ("live", ["us01", "us35", "us70"])


def test_deletions_and_late_revisions_arrive_within_an_hour(polled, service, clock):
    feed, old = polled(), clock.now - 5 * DAY
    service.quakes = [quake(old, id=id) for id in ("us1", "us2", "us3")]
    feed.turn()
    changed = 1000 * (clock.now + 60)
    service.quakes = [
        quake(old, id="us1", mag=7, updated=changed),
        quake(old, id="us2", ids=",us2,us3,", status="deleted", updated=changed),
    ]
    clock.now += HOUR
    feed.turn()
    assert sorted(stored(feed.workspace).select("source_event_id", "severity").rows()) == [
        ("us1", 0.75),
        ("us3", 0.5),
    ]


def test_no_content_from_the_catalogue_is_no_earthquakes(polled, service, stand_in):
    feed, stand_in.routes[service.query_path] = polled(), Reply(status=204)
    feed.turn()
    assert feed.health["state"] == "quiet"


def test_times_turned_into_seconds_are_told_from_an_earthquake_of_1970():
    resaved, old = quake(), quake("1970-01-20T00:00:00Z", updated=1_700_000_000_000)
    resaved["properties"] |= {"time": 1_741_000_000.25, "updated": 1_741_000_100}
    assert normalise([resaved, old], 4.5).records["ts_epoch_s"].to_list() == [1_741_000_000, 19 * DAY]


@pytest.mark.usefixtures("scoring")
def test_an_earthquake_from_a_table_without_ids_counts_once(open_workspace):
    workspace = open_workspace()
    table = "time,latitude,longitude,mag,magType\n2025-03-03T11:00:01Z,38.51,37,6,mww\n"
    assert [ingested(workspace, table).counts.inserted for _ in range(2)] == [1, 0]
    assert stored(workspace).select("source", "severity").rows() == [("usgs", 0.5)]
    ingested(workspace, collection([quake()]))
    with workspace.database.reading() as db:
        assert db.value("SELECT sum(event_count) FROM region_buckets") == 1


def test_an_older_file_undoes_no_revision(open_workspace):
    workspace = open_workspace()
    old = [quake(id=id, updated=1_741_000_000_000) for id in "abc"]
    changes = {"a": {"mag": 7.0}, "b": {"status": "deleted"}, "c": {"mag": 4.0}}
    new = [quake(id=id, updated=1_741_000_060_000, **fields) for id, fields in changes.items()]
    for quakes in (old, new, old):
        ingested(workspace, collection(quakes))
    assert stored(workspace).select("source_event_id", "severity").rows() == [("a", 0.75)]


@pytest.mark.parametrize(
    "table",
    [
        "time,latitude,longitude,depth,mag,magType,net,id,updated,place,type\n"
        '2025-03-03T11:00:00.250Z,38.5,37,10,6,mww,us,us1,2025-03-03T11:00:00.250Z,"{place}",earthquake\n'
        "2025-03-03T11:10:00.000Z,38.5,37,0,5,ml,us,us2,2025-03-03T11:10:00.000Z,Here,explosion\n",
        "ID;Place;Mag;MagType;Longitude;Latitude;Time\nus1;{place};6,0;mww;37,0;38,5;2025-03-03 11:00:00\n",
        "id\tproperties.mag\tproperties.place\tproperties.time\tproperties.ids\tgeometry.coordinates\n"
        "us1\t6.0\t{place}\t1740999600250\t,us1,\t[37.0, 38.5, 10]\n",
        '[{{"id": "us1", "mag": 6, "place": "{place}", "time": 1740999600250, "net": "us",'
        ' "geometry": "POINT Z (37 38.5 10)"}}]',
        'id,mag,place,time,net,geometry\nus1,6,"{place}",1740999600250,us,'
        "010100000000000000008042400000000000404340\n",
        'mag,place,time,net,code,lat,lon\n6,"{place}",1740999600250,us,1,38.5,37\n',
    ],
)
def test_a_table_of_earthquakes_gives_the_same_records(open_workspace, table):
    workspace, one = open_workspace(), quake(id="us1")
    assert ingested(workspace, table.format(place=one["properties"]["place"])).counts.inserted == 1
    assert ingested(workspace, collection([one])).counts == Counts(duplicates=1)
