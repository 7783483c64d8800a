import json
import stat

import pytest
from typer.testing import CliRunner

from tests.support.feeds import Polled, stored
from tests.support.telegram import CODE
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.cli.main import app
from tocsin.errors import ConfigError, RefusedError
from tocsin.signals.sources.telegram import client, login
from tocsin.signals.store import coverage

NOON = to_epoch("2025-03-03T12:00")
FLOOD = "Flooding in Peru"


@pytest.fixture
def polled(open_workspace, telegram):
    def open_feed(*channels):
        workspace = open_workspace(f"[sources.telegram]\nchannels = {list(channels)}")
        telegram.log_in(workspace.directory)
        return Polled(workspace, "telegram")

    return open_feed


@pytest.fixture
def log_in(telegram, monkeypatch, tmp_path):
    def run(*answers):
        telegram.is_authorised = False
        with monkeypatch.context() as patch:
            patch.setattr(client, "StringSession", telegram.session)
            words = ["--data", str(tmp_path / "new"), "telegram", "login"]
            return CliRunner().invoke(
                app, words, input="\n".join(["99", "secrethash", "+15550100", *answers, ""])
            )

    return run


def counts(feed):
    rows = stored(feed.workspace).select("ts_utc", "article_count").iter_rows()
    return {int(time.timestamp()) - NOON: count for time, count in rows}


def spans(feed):
    with feed.workspace.database.reading() as db:
        rows = coverage.of_feed(db, "telegram").select("start_epoch_s", "end_epoch_s", "outcome").rows()
    return [(start - NOON, end - NOON, outcome) for start, end, outcome in rows]


def test_it_says_what_to_set_up(open_workspace, monkeypatch):
    feed = Polled(open_workspace(), "telegram")
    assert feed.health["state"] == "not_configured"
    assert "tocsin telegram login" in feed.health["detail"]
    monkeypatch.setattr(login, "find_spec", lambda name: None)
    assert "'.[telegram]'" in feed.health["detail"]


def test_login_leaves_a_private_file_without_the_hash(log_in, telegram, tmp_path):
    done = log_in("00000", CODE)
    (path,) = (tmp_path / "new").iterdir()
    assert done.exit_code == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text()) == {"api_id": 99, "session": telegram.session().save()}
    assert telegram.asked("SendCode")[0].api_hash == "secrethash"
    assert "secrethash" not in done.output


def test_a_failed_login_leaves_nothing(log_in, tmp_path):
    assert isinstance(log_in("1", "2", "3").exception, RefusedError)
    assert not (tmp_path / "new").exists()


def test_channels_add_up_names_are_resolved_once_and_nothing_is_written(polled, telegram, clock):
    feed = polled("@First", "https://t.me/second", "first")
    for name in ("first", "second"):
        telegram.post(name, FLOOD, NOON - 2 * DAY)
        telegram.post(name, FLOOD, NOON - 10)
        telegram.post(name, FLOOD, NOON + 10)
        telegram.post(name, "", NOON + 11)
        telegram.post(name, None, NOON + 12)
    feed.turn()
    assert (counts(feed), feed.health["state"]) == ({-300: 2}, "live")

    telegram.post("first", FLOOD, NOON + 200)
    clock.now += 900
    feed.turn()
    assert counts(feed) == {-300: 2, 0: 3}
    assert spans(feed) == [(300 - DAY, 0, "fetched"), (0, 900, "fetched")]
    assert [request.username for request in telegram.asked("ResolveUsername")] == ["first", "second"]
    assert [request.offset_id for request in telegram.asked("GetHistory")] == [0, 0, 6, 6]
    assert all(type(request).__name__.startswith(("Get", "Resolve")) for request in telegram.requests)

    Polled(feed.workspace, "telegram").turn()
    assert counts(feed) == {-300: 2, 0: 3}


def test_a_first_poll_reads_thirty_and_covers_no_more(polled, telegram):
    feed = polled("first")
    for number in range(40, 0, -1):
        telegram.post("first", FLOOD, NOON - 300 * number)
    feed.turn()
    assert (len(counts(feed)), spans(feed)) == (30, [(-9000, 0, "fetched")])


def test_a_backlog_holds_its_windows_open(polled, telegram, clock, monkeypatch):
    monkeypatch.setattr("tocsin.signals.sources.telegram.feed.PAGE", 10)
    feed = polled("first")
    telegram.post("first", "hello", NOON)
    feed.turn()
    for number in range(1, 26):
        telegram.post("first", FLOOD, NOON + 20 * number)
    clock.now += 900
    feed.turn()
    assert counts(feed) == {0: 14}
    feed.turn()
    assert counts(feed) == {0: 14, 300: 11}


@pytest.mark.parametrize("withheld", [[], [7, 101]])
def test_a_backlog_of_over_a_page_is_read_even_if_pages_come_short(polled, telegram, clock, withheld):
    feed = polled("first")
    telegram.post("first", "hello", NOON)
    feed.turn()
    for number in range(130):
        telegram.post("first", FLOOD, NOON + number)
    telegram.withheld = {("first", number) for number in withheld}
    clock.now += 900
    feed.turn()
    assert counts(feed) == {0: 130 - len(withheld)}


def test_a_flood_wait_is_obeyed_however_long_and_loses_nothing(polled, telegram, clock):
    feed = polled("first", "second")
    telegram.post("first", FLOOD, NOON - 10)
    telegram.post("second", FLOOD, NOON - 10)
    telegram.failures["second"] = [(420, f"FLOOD_WAIT_{5 * HOUR}")]
    feed.turn()
    asked = len(telegram.requests)
    clock.now += 5 * HOUR - 1
    feed.turn()
    assert (feed.health["state"], len(telegram.requests), counts(feed)) == ("rate_limited", asked, {})

    clock.now += 60
    feed.turn()
    assert counts(feed) == {-300: 2}


def test_a_failing_channel_does_not_stop_the_rest(polled, telegram):
    feed = polled("nobody", "somebody", "closed", "first")
    telegram.people.add("somebody")
    telegram.post("closed", FLOOD, NOON - 10)
    telegram.post("first", FLOOD, NOON - 10)
    telegram.failures["closed"] = [(400, "CHANNEL_PRIVATE")] * 2
    feed.turn()
    feed.turn()
    assert (counts(feed), feed.health["state"], spans(feed)[0][2]) == ({-300: 1}, "partial", "truncated")
    assert all(f"channel {number} of" in feed.health["detail"] for number in (1, 2, 3))
    assert len(telegram.asked("ResolveUsername")) == 4


@pytest.mark.parametrize(
    "content", [None, "{", '{"api_id": 1, "session": "1x"}', '{"api_id": 1, "session": ""}']
)
def test_a_revoked_or_damaged_login_names_the_command(polled, telegram, content):
    feed = polled("first")
    telegram.is_authorised = False
    if content:
        (feed.workspace.directory / login.FILE).write_text(content)
    feed.turn()
    assert feed.health["state"] == "failing"
    assert "tocsin telegram login" in feed.health["detail"]


def test_a_server_that_is_gone_is_a_failing_source(polled, telegram):
    feed = polled("first")
    telegram.close()
    feed.turn()
    assert "cannot reach Telegram" in feed.health["detail"]


@pytest.mark.parametrize("channel", ["+15550100", "t.me/+invitation", "t.me/joinchat/abcd"])
def test_only_public_names_may_be_listed(polled, channel):
    with pytest.raises(ConfigError, match="channels"):
        polled(channel)
