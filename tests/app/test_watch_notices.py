"""From a web site, through the monitor, to the incidents on the map."""

import pytest

from tests.support import town
from tests.support.council import Council
from tests.support.watching import about
from tocsin._core.clock import DAY
from tocsin.app.notices import Notices
from tocsin.app.watch import Monitor
from tocsin.notices.listings import NoticeFilter
from tocsin.notices.pipeline.runner import Pipeline
from tocsin.streets import store as cities
from tocsin.watch.store import documents

OAK = "Water is off on Oak Street between 2nd and 4th Avenue from March 4 at 9:00 until March 4 at 17:00."
PINE = "Pine Street will be closed between 7th Avenue and 8th Avenue on March 5 from 8:00 to 12:00."
LONGER = OAK.replace("until March 4", "until March 7")
QUICK = {"delay": 0}


@pytest.fixture
def monitor(tmp_path, clock):
    town.add(tmp_path)
    with Monitor(tmp_path, clock) as monitor:
        yield monitor


@pytest.fixture
def notices(tmp_path, clock):
    with Notices(tmp_path, clock) as notices:
        yield notices


@pytest.fixture
def council(stand_in):
    council = Council(stand_in)
    council.publish("oak", "Water outage", OAK)
    council.publish("pine", "Road closure", PINE)
    return council


def watch(monitor, type, url, **options):
    monitor.add({"name": "council", "type": type, "url": url, "city": "town", "options": QUICK | options})
    assert not monitor.run().errors


def revisions(notice):
    return [change.kind for revision in notice.revisions for change in revision.changes]


def on_the_map(notices):
    found = notices.incidents(NoticeFilter())
    return sorted(
        (each.status, f"{each.span.end:%d %H:%M}") for each in found if each.shapes or each.is_city_wide
    )


@pytest.mark.parametrize("type", ["list", "feed"])
def test_the_map_follows_the_council(monitor, notices, council, type):
    def after_two_runs():
        assert monitor.run().errors == monitor.run().errors == []
        return on_the_map(notices)

    watch(monitor, type, council.list_url if type == "list" else council.feed_url)
    assert after_two_runs() == [("active", "04 17:00"), ("active", "05 12:00")]
    first = about(notices, "Oak")
    assert (first.url, first.source, first.trust) == (council.url_of("oak"), "council", 0.8)

    council.publish("oak", "Water outage", LONGER)
    assert after_two_runs() == [("active", "05 12:00"), ("active", "07 17:00")]
    council.publish("oak", "Cancelled: Water outage", LONGER)
    assert after_two_runs() == [("active", "05 12:00"), ("cancelled", "07 17:00")]
    council.delete("pine")
    assert after_two_runs() == [("cancelled", "07 17:00"), ("withdrawn", "05 12:00")]

    last = about(notices, "Oak")
    assert (last.id, last.link.incident_id) == (first.id, first.link.incident_id)
    assert (revisions(last), revisions(about(notices, "Pine"))) == (["extended", "cancelled"], ["withdrawn"])


@pytest.mark.parametrize(
    ("owner", "step"), [(Pipeline, "accept"), (Pipeline, "work"), (documents, "mark_forwarded")]
)
def test_a_kill_neither_loses_nor_doubles_a_revision(monitor, notices, council, monkeypatch, owner, step):
    def kill(*_, **__):
        raise KeyboardInterrupt

    watch(monitor, "list", council.list_url)
    for change in (
        lambda: council.publish("oak", "Water outage", LONGER),
        lambda: council.delete("oak", 410),
    ):
        change()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, step, kill)
            monitor.run()
        monitor.run()
    assert revisions(about(notices, "Oak")) == ["extended", "withdrawn"]


def test_a_notice_taken_down_after_its_end_is_simply_over(monitor, notices, council, clock):
    watch(monitor, "list", council.list_url)
    clock.now += 2 * DAY
    council.delete("oak", 410)
    assert monitor.run().events_created == 1
    assert (about(notices, "Oak").status, about(notices, "Oak").revisions) == ("active", ())


def test_items_bring_their_own_shapes_and_times(monitor, notices, stand_in, clock):
    def cut(id, x, end, **more):
        lon, lat = town.at(x, 0)
        return {
            "id": id,
            "title": f"Cut {id}",
            "start": "2025-03-04 09:00",
            "end": end,
            "lat": lat,
            "lon": lon,
        } | more

    undrawn = {
        "id": "c",
        "text": "No water on Mill Lane.",
        "start": "2025-03-06T09:00",
        "end": "2025-03-06T16:00Z",
    }
    dated = {"published": "2025-03-01"}
    stand_in.routes["/cuts"] = [
        cut("a", 0, "2025-03-04 17:00", **dated),
        cut("b", 1500, "2025-03-05"),
        undrawn,
    ]
    watch(monitor, "json", f"{stand_in.url}/cuts", category="water")
    assert on_the_map(notices) == [("active", "04 17:00"), ("active", "06 00:00"), ("active", "06 11:00")]
    assert town.metres(about(notices, "Cut b").shapes[0].geometry["coordinates"]) == (1500, 0)

    stand_in.routes["/cuts"] = [cut("a", 0, "2025-03-04 17:00", status="Cancelled", **dated), undrawn]
    monitor.run()
    assert [revisions(about(notices, f"Cut {id}")) for id in "ab"] == [["cancelled"], ["withdrawn"]]

    clock.now += 100 * DAY  # past the age at which an unknown notice is skipped
    stand_in.routes["/cuts"] = [cut("a", 0, "2025-08-01", **dated)]
    monitor.run()
    assert revisions(about(notices, "Cut a")) == ["cancelled", "reinstated", "extended"]


def test_documents_wait_for_a_city_that_was_removed(monitor, notices, council, tmp_path):
    monitor.add(
        {"name": "council", "type": "feed", "url": council.feed_url, "city": "town", "options": QUICK}
    )
    cities.remove(tmp_path, "town")
    assert "no city called town" in monitor.run().errors[0]
    town.add(tmp_path)
    monitor.run()
    assert len(on_the_map(notices)) == 2


def test_a_source_given_to_another_city_brings_its_documents(monitor, notices, council, tmp_path):
    watch(monitor, "feed", council.feed_url)
    town.add(tmp_path, name="other")
    monitor.add(
        {"name": "council", "type": "feed", "url": council.feed_url, "city": "other", "options": QUICK}
    )
    assert monitor.run().events_created == 0
    assert sorted(notice.city for notice in notices.find(NoticeFilter())) == [
        "other",
        "other",
        "town",
        "town",
    ]
