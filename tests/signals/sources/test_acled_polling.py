import pytest

from tests.support.acled import DELETED, ENVIRONMENT, MARKER, PASSWORD, READ, TOKEN, Api, row
from tests.support.feeds import Polled, stored
from tests.support.standin import Reply
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.errors import ConfigError
from tocsin.signals.store import coverage


@pytest.fixture
def acled(stand_in, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return Api(stand_in)


@pytest.fixture
def polled(open_workspace, acled):
    return lambda options="": Polled(open_workspace(f"[sources.acled]\n{acled.config}{options}"), "acled")


def keys(feed):
    return sorted(stored(feed.workspace)["source_event_id"])


def covered(feed):
    with feed.workspace.database.reading() as db:
        return coverage.of_feed(db, "acled").select("start_epoch_s", "end_epoch_s", "outcome").rows()


def test_without_a_login_it_says_what_to_set(polled, monkeypatch):
    monkeypatch.delenv("TOCSIN_ACLED_PASSWORD")
    health = polled().health
    assert health["state"] == "not_configured"
    assert "Set TOCSIN_ACLED_PASSWORD" in health["detail"]


@pytest.mark.parametrize(("paging", "count", "pages"), [("cursor", 5, 3), ("page", 5, 3), ("page", 4, 3)])
def test_the_last_two_weeks_are_paged_to_the_end(polled, acled, paging, count, pages):
    acled.paging, acled.events = paging, [*(row() for _ in range(count)), row(event_date="2025-02-16")]
    feed = polled("page_size = 2")
    assert feed.turn() == 12 * HOUR - 120
    assert (len(keys(feed)), len(acled.queries()), feed.health["state"]) == (count, pages, "live")
    assert acled.queries()[0]["event_date"] == "2025-02-17|2025-03-03"
    assert "notes" not in acled.queries()[0]["fields"]
    # The days after the newest event are not released yet, so they are a gap and not a calm.
    assert covered(feed) == [(to_epoch("2025-02-17"), to_epoch("2025-02-26"), "fetched")]


@pytest.mark.parametrize("more", [{}, {"next_cursor": 7}])
def test_a_page_that_repeats_ends_the_poll_and_is_reported(polled, acled, stand_in, more):
    stand_in.routes[READ] = {"success": True, "data": [row(), row()]} | more
    feed = polled("page_size = 2")
    feed.turn()
    assert (len(keys(feed)), len(acled.queries()), covered(feed)[0][2]) == (2, 2, "truncated")
    assert "same page twice" in feed.health["detail"]


def test_the_token_is_kept_then_refreshed_then_replaced(polled, acled, clock):
    feed = polled()
    for wait in (0, DAY - 301, 1):
        clock.now += wait
        feed.turn()
    assert acled.grants() == ["password", "refresh_token"]
    acled.refresh_tokens.clear()
    clock.now += DAY
    feed.turn()
    assert (acled.grants()[2:], feed.health["state"]) == (["refresh_token", "password"], "quiet")


def test_a_revoked_token_means_one_new_login(polled, acled, stand_in):
    feed = polled()
    feed.turn()
    acled.access_tokens.clear()
    acled.events = [row()]
    feed.turn()
    assert (acled.grants(), len(keys(feed))) == (["password"] * 2, 1)

    stand_in.routes[READ] = Reply(status=401)
    feed.turn()
    assert (len(acled.grants()), feed.health["state"]) == (3, "failing")
    assert "accept its terms" in feed.health["detail"]


def test_a_refused_login_is_failing_with_its_cure(polled, acled, caplog):
    acled.password = "changed since"
    feed = polled()
    assert 60 <= feed.turn() <= 90
    assert (feed.health["state"], acled.grants(), acled.queries()) == ("failing", ["password"], [])
    assert "refused the login. Check TOCSIN_ACLED_EMAIL and TOCSIN_ACLED_PASSWORD" in feed.health["detail"]
    assert PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("path", "reply", "state", "detail"),
    [
        (
            READ,
            {"success": False, "error": {"message": f"No {PASSWORD} here"}},
            "failing",
            "error: No … here",
        ),
        (READ, {"message": "Access denied"}, "failing", "Access denied"),
        (READ, f"<html>{MARKER}</html>", "failing", "not a page of rows"),
        (READ, {"data": [{"notes": MARKER}]}, "failing", "lacks event_id_cnty"),
        (READ, Reply(status=429), "rate_limited", "429"),
        (TOKEN, Reply(status=503), "failing", "503"),
        (TOKEN, "<html>Down for maintenance</html>", "failing", "no token"),
        (DELETED, Reply(status=500), "partial", "deleted events did not load"),
    ],
)
def test_a_bad_reply_is_never_taken_for_calm(polled, stand_in, path, reply, state, detail):
    stand_in.routes[path] = reply
    feed = polled()
    feed.turn()
    assert (feed.health["state"], covered(feed)) == (state, [])
    assert detail in feed.health["detail"] and MARKER not in feed.health["detail"]


def test_corrections_and_deletions_reach_back_past_the_window(polled, acled, clock):
    acled.events = [row(event_id_cnty=key, event_date="2025-02-18") for key in ("KEN1", "KEN2", "KEN3")]
    acled.events.append(row(event_id_cnty="KEN4", event_date="2025-03-02"))
    feed = polled()
    feed.turn()

    clock.now += 10 * DAY
    acled.events[0] |= {"fatalities": 5, "timestamp": clock.now}
    acled.delete("KEN2", clock.now)
    acled.delete("KEN3", clock.now)
    acled.events.append(row(event_id_cnty="KEN3", event_date="2025-02-19", timestamp=clock.now))
    feed.turn()
    assert keys(feed) == ["KEN1", "KEN3", "KEN4"]
    assert stored(feed.workspace)["severity"].to_list() == pytest.approx([0.2, 0, 0])
    assert not any(MARKER.encode() in path.read_bytes() for path in feed.workspace.directory.iterdir())


def test_a_long_stop_leaves_no_gap(polled, acled, clock):
    acled.events = [row()]
    feed = polled()
    feed.turn()
    clock.now += 60 * DAY
    acled.events.append(row(event_date="2025-03-10"))
    feed.turn()
    assert len(keys(feed)) == 2
    assert covered(feed)[-1][:2] == (to_epoch("2025-02-26"), to_epoch("2025-03-11"))


def test_an_account_that_sees_only_old_events_is_told_what_to_set(polled, acled):
    acled.newest_day_allowed, acled.events = "2024-03-03", [row(), row(event_date="2024-03-01")]
    feed = polled()
    feed.turn()
    assert (feed.health["state"], covered(feed)) == ("quiet", [])
    assert "only events up to 2024-03-03. Set last_day = 2024-03-03" in feed.health["detail"]

    feed = polled("last_day = 2024-03-03")
    feed.turn()
    assert (len(keys(feed)), feed.health["state"], feed.health["detail"]) == (1, "live", "")


def test_a_fixed_range_is_fetched_whole_only_once(polled, acled):
    acled.events = [row(event_date=day) for day in ("2021-12-31", "2022-01-01", "2022-12-31", "2023-01-01")]
    feed = polled("first_day = 2022-01-01\nlast_day = 2022-12-31")
    feed.turn()
    feed.turn()
    assert len(keys(feed)) == 2
    assert [(query["event_date"], "timestamp" in query) for query in acled.queries()] == [
        ("2022-01-01|2022-12-31", False),
        ("2022-12-17|2022-12-31", False),
        ("2022-01-01|2022-12-16", True),
    ]
    with pytest.raises(ConfigError, match="last_day is before first_day"):
        polled("first_day = 2022-01-02\nlast_day = 2022-01-01")


@pytest.mark.parametrize("path", [TOKEN, READ])
def test_the_firewall_is_not_reported_as_a_wrong_password(polled, stand_in, path):
    feed, stand_in.routes[path] = polled(), Reply("<html><title>Just a moment...</title></html>", 403)
    feed.turn()
    detail = feed.health["detail"]
    assert (feed.health["state"], "firewall" in detail, "TOCSIN_ACLED" in detail) == ("failing", True, False)
