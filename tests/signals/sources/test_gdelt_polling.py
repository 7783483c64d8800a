import pytest

from tests.support.feeds import Polled, stored
from tests.support.gdelt import Feed
from tests.support.standin import Reply
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.signals.sources.gdelt.streams import GdeltOptions

NOON, SLOT = to_epoch("2025-03-03T12:00"), 900
LISTING = "/gdeltv2/lastupdate.txt"


@pytest.fixture
def gdelt(stand_in, tmp_path):
    return Feed(stand_in, tmp_path)


@pytest.fixture
def polled(open_workspace, gdelt):
    def open_feed(history_days=0, config="", name="gdelt-events"):
        return Polled(
            open_workspace(f"{config}\n[sources.gdelt]\n{gdelt.config}history_days = {history_days}"), name
        )

    return open_feed


def slots_stored(feed):
    return [(int(time.timestamp()) - NOON) // SLOT for time in stored(feed.workspace)["ts_utc"]]


def test_a_first_poll_stores_the_newest_file_before_it_asks_for_history(polled, gdelt, stand_in):
    feed, seen = polled(history_days=1), []
    gdelt.publish(NOON - 97 * SLOT)
    gdelt.publish(NOON - 96 * SLOT)
    path = gdelt.publish(NOON - SLOT)
    content = stand_in.routes[path]
    stand_in.routes[path] = lambda _: (
        seen.append((slots_stored(feed), feed.poller.activity.progress)) or content
    )
    gdelt.publish(NOON)

    assert feed.turn() == 14.5 * 60
    assert seen == [([0], (1, 97))]
    assert slots_stored(feed) == [-96, -1, 0]
    assert (feed.health["state"], feed.poller.activity.progress) == ("live", None)
    assert "Tocsin" in stand_in.requests[0].headers["User-Agent"]


def test_a_missing_slot_is_asked_for_again_while_young_and_then_daily(polled, gdelt, clock):
    feed = polled(history_days=2)
    gdelt.publish(NOON)
    feed.turn()
    assert len(gdelt.downloads()) == 193
    feed.turn()
    assert len(gdelt.downloads()) == 8
    assert feed.health["state"] == "quiet"
    clock.now += DAY
    feed.turn()
    assert len(gdelt.downloads()) == 192


def test_slots_missed_while_stopped_are_fetched_and_no_others(polled, gdelt, clock):
    feed = polled()
    gdelt.publish(NOON)
    feed.turn()
    gdelt.downloads()
    for step in range(1, 5):
        gdelt.publish(NOON + step * SLOT)
    clock.now += HOUR
    assert feed.health["state"] == "stale"
    feed.turn()
    assert (slots_stored(feed), len(gdelt.downloads())) == ([0, 1, 2, 3, 4], 4)


@pytest.mark.parametrize("fault", ["another file", "cut", "server error"])
def test_a_newest_file_that_fails_its_checks_is_retried_soon(polled, gdelt, stand_in, fault):
    feed = polled()
    other = stand_in.routes[gdelt.publish(NOON - SLOT)]
    path = gdelt.publish(NOON)
    good = stand_in.routes[path]
    faults = {
        "another file": other,
        "cut": good[:-9],
        "server error": Reply(status=500),
    }
    stand_in.routes[path] = faults[fault]
    assert 30 <= feed.turn() <= 45
    assert (slots_stored(feed), feed.health["state"]) == ([], "partial")
    stand_in.routes[path] = good
    feed.turn()
    assert (slots_stored(feed), feed.health["state"]) == ([0], "live")


def test_files_that_are_listed_an_hour_early_are_no_fault_until_they_never_come(
    polled, gdelt, stand_in, clock
):
    feed, late = polled(), {}
    for step in range(15):
        path = gdelt.publish(NOON + step * SLOT)
        late[step] = path, stand_in.routes.pop(path)
        if 4 <= step < 7:
            stand_in.routes.update([late[step - 4]])
        wait, state = feed.turn(), feed.health["state"]
        assert (state == "stale") == (step >= 10)
        if step < 10:
            assert (wait, state in ("live", "quiet"), "not serve yet" in feed.health["detail"]) == (
                180,
                True,
                True,
            )
        clock.now += SLOT
    assert slots_stored(feed) == [0, 1, 2]


def test_the_default_addresses_are_https():
    options = GdeltOptions()
    assert options.events_url.startswith("https://") and options.doc_url.startswith("https://")


def test_files_that_stay_damaged_do_not_block_older_ones(polled, gdelt, stand_in, clock):
    feed = polled(history_days=1)
    gdelt.publish(NOON - 90 * SLOT)
    for step in range(1, 9):
        stand_in.routes[gdelt.publish(NOON - step * SLOT)] = b"<html>"
    gdelt.publish(NOON)
    for _ in range(3):
        clock.now += feed.turn()
    assert slots_stored(feed) == [-90, 0]
    assert "not a zip" in feed.health["detail"]


def test_a_rate_limit_stops_the_poll_for_as_long_as_it_says(polled, gdelt, stand_in):
    feed = polled(history_days=1)
    stand_in.routes[gdelt.publish(NOON - SLOT)] = Reply(status=429, headers={"Retry-After": 200})
    gdelt.publish(NOON)
    assert 200 <= feed.turn() <= 300
    assert (feed.health["state"], len(gdelt.downloads())) == ("rate_limited", 5)


def test_failures_in_a_row_double_the_wait_up_to_a_cap(polled, stand_in):
    feed = polled()
    stand_in.routes[LISTING] = Reply(status=503)
    for base in (30, 60, 120, 240, 480, 900, 900):
        assert base <= feed.turn() <= base * 1.5
    assert (feed.health["state"], feed.health["last_success"]) == ("failing", None)
    assert "503" in feed.health["detail"]


@pytest.mark.parametrize(
    "listing", ["<html>Sign in to the Wi-Fi</html>", f"1 {'0' * 32} http://x/99999999999999.export.CSV.zip"]
)
def test_a_list_that_names_no_file_is_a_failure(polled, stand_in, listing):
    feed = polled()
    stand_in.routes[LISTING] = listing
    feed.turn()
    assert "names no current Events file" in feed.health["detail"]


def test_filling_history_gives_way_to_the_next_slot(polled, gdelt, stand_in, clock):
    feed = polled(history_days=1)
    path = gdelt.publish(NOON - SLOT)
    content = stand_in.routes[path]

    def slow(_):
        clock.now += SLOT
        return content

    stand_in.routes[path] = slow
    gdelt.publish(NOON)
    assert (feed.turn(), len(gdelt.downloads())) == (0, 25)


@pytest.mark.usefixtures("scoring")
def test_history_stops_at_the_retention(polled, gdelt):
    feed = polled(history_days=28, config="retention_days = 1")
    gdelt.publish(NOON)
    feed.turn()
    assert min(gdelt.downloads()) == "20250302121500"


def test_the_translation_twin_is_a_feed_of_its_own(polled, gdelt):
    assert polled(name="gdelt-translation").health["state"] == "off"
    feed = polled(config="[feeds]\ngdelt-translation = true", name="gdelt-translation")
    gdelt.publish(NOON, translated=True)
    feed.turn()
    assert (slots_stored(feed), feed.health["state"]) == ([0], "live")


def test_a_feed_that_has_stopped_publishing_is_stale_and_its_files_still_load(polled, gdelt):
    feed = polled()
    gdelt.publish(NOON - DAY)
    assert feed.turn() == 14.5 * 60
    assert (feed.health["state"], slots_stored(feed)) == ("stale", [-96])
    assert "2025-03-02 12:00 UTC" in feed.health["detail"]
    gdelt.publish(NOON)
    feed.turn()
    assert feed.health["state"] == "live"


@pytest.mark.parametrize(("status", "state"), [(500, "failing"), (429, "rate_limited")])
def test_a_long_wait_after_a_failure_is_not_called_stale(polled, stand_in, clock, status, state):
    feed = polled()
    feed.workspace.activity = {}
    stand_in.routes[LISTING] = Reply(status=status)
    feed.turn()
    clock.now += HOUR
    assert feed.health["state"] == state
