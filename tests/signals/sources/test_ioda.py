import pytest

from tests.support.feeds import Polled, covered, stored
from tests.support.ioda import START, Feed, outage, reply
from tests.support.standin import Reply
from tocsin._core.clock import DAY, HOUR
from tocsin.geo import areas
from tocsin.signals.sources import ioda


@pytest.fixture
def service(stand_in):
    return Feed(stand_in)


@pytest.fixture
def feed(open_workspace, service):
    return Polled(open_workspace(service.config), "ioda")


def test_an_outage_is_a_disruption_of_its_country():
    row = ioda.normalise([outage()]).records.row(0, named=True)
    assert (row["source_event_id"], row["ts_epoch_s"]) == (f"SD-{START}-bgp-median", START)
    assert (row["kind"], row["country_iso"], row["location_precision"]) == ("disruption", "SDN", "country")
    assert row["themes"] == ["ioda", "internet_outage", "bgp", "median"]
    assert row["headline"] == "Internet outage (bgp, median) — Sudan"
    assert row["urls"] == [
        f"https://ioda.inetintel.cc.gatech.edu/country/SD?from={START}&until={START + HOUR}"
    ]


@pytest.mark.parametrize(
    ("score", "severity"),
    [(-5, 0), (100, 0), (1000, 1 / 3), (35_159.379, 0.848680), (100_000, 1), (233_000, 1)],
)
def test_severity(score, severity):
    assert ioda.normalise([outage(score=score)]).records["severity"][0] == pytest.approx(severity, abs=1e-6)


def test_countries_with_awkward_codes_resolve_and_lie_in_themselves():
    records = ioda.normalise([outage(code) for code in ("FR", "NO", "TW", "XK", "SG", "NA")]).records
    expected = ["FRA", "NOR", "TWN", "KOS", "SGP", "NAM"]
    assert records["country_iso"].to_list() == expected
    assert [areas.country_at(*position) for position in records.select("lat", "lon").rows()] == expected


def test_what_fails():
    batch = ioda.normalise(
        [outage("ZZ"), outage(location="asn/64500"), outage(score=None), outage(duration=None)]
    )
    assert (batch.records.height, batch.failures.height) == (1, 3)


def test_an_outage_older_than_the_look_back_does_not_start_again_at_each_poll():
    batch = ioda.normalise([outage(duration=14 * DAY + 300, overlaps_window=True), outage(duration=20 * DAY)])
    assert (batch.records.height, batch.skipped) == (1, 1)


def test_an_outage_that_grows_is_updated(feed, service, clock):
    service.outages, severities = [outage(duration=None)], []
    for _ in range(2):
        clock.now += feed.turn()
        severities.extend(stored(feed.workspace)["severity"])
    assert severities == pytest.approx([ioda.severity(50 * 122), ioda.severity(50 * 135)])


@pytest.mark.parametrize(("outages", "pages"), [(499, 1), (500, 2), (1100, 3)])
def test_pages_are_read_until_one_is_short(feed, service, stand_in, outages, pages):
    service.outages = [outage(start=START + second) for second in range(outages)]
    feed.turn()
    assert [request.query["page"] for request in stand_in.requests] == [str(page) for page in range(pages)]
    assert stored(feed.workspace).height == outages
    assert covered(feed.workspace, "ioda") == [(-6 * HOUR, 0, "fetched")]


def test_a_server_that_ignores_paging_is_not_asked_for_ever(feed, service, stand_in):
    stand_in.routes[service.path] = reply([outage(start=START + second) for second in range(500)])
    feed.turn()
    assert (len(stand_in.requests), covered(feed.workspace, "ioda")) == (2, [(-6 * HOUR, 0, "truncated")])


def test_a_failure_on_a_later_page_keeps_the_first_and_covers_nothing(feed, service, stand_in):
    service.outages = [outage(start=START + second) for second in range(600)]
    stand_in.routes[service.path] = lambda asked: (
        service.answer(asked) if asked.query["page"] == "0" else Reply(status=500)
    )
    feed.turn()
    assert (feed.health["state"], stored(feed.workspace).height) == ("failing", 500)
    assert covered(feed.workspace, "ioda") == []


def test_a_stop_is_caught_up(feed, service, clock):
    feed.turn()
    service.outages = [outage(start=clock.now + HOUR)]
    clock.now += 2 * DAY
    feed.turn()
    assert stored(feed.workspace).height == 1
    assert covered(feed.workspace, "ioda")[-1] == (-2 * DAY, 0, "fetched")


def test_alerts_from_a_forecast_are_not_asked_for_and_are_skipped_in_a_file(feed, service, stand_in):
    service.outages = [outage(), outage(datasource="gtr", method="sarima")]
    feed.turn()
    assert len(service.answer(stand_in.requests[0])["data"]) == stored(feed.workspace).height == 1
    assert ioda.normalise(service.outages).skipped == 1
