import random

import pytest

from tests.support.bluesky import frame
from tests.support.feeds import Polled, stored
from tests.support.standin import eventually
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.errors import StoreError
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.sources import bluesky
from tocsin.signals.sources.bluesky import BlueskyOptions, Windows
from tocsin.signals.store import coverage

NOON = to_epoch("2025-03-03T12:00")
FLOOD = "Flooding in Peru"


@pytest.fixture
def polled(open_workspace):
    def open_feed(*hosts):
        urls = [host.url for host in hosts]
        return Polled(open_workspace(f"[feeds]\nbluesky = true\n[sources.bluesky]\nurls = {urls}"), "bluesky")

    return open_feed


def counts(feed):
    rows = stored(feed.workspace).select("ts_utc", "article_count").iter_rows()
    return {int(time.timestamp()) - NOON: count for time, count in rows}


def covered(feed):
    with feed.workspace.database.reading() as db:
        return (coverage.covered(db, Selection.parse()) - NOON).rows()


def publish(host, *seconds, text=FLOOD):
    for second in seconds:
        host.post(text, NOON + second, rkey=f"post{second}")


def test_it_is_off_until_switched_on(open_workspace):
    assert Polled(open_workspace(), "bluesky").health["state"] == "off"


@pytest.mark.parametrize("protocol", [1, 2])
def test_new_posts_are_counted_from_the_first_whole_window(polled, open_host, connection, protocol):
    host = open_host(protocol)
    feed = polled(host)
    with connection(feed, host):
        publish(host, -100, -1)
        eventually(lambda: "2 posts read" in feed.health["detail"])
        assert feed.health["state"] == "quiet"
        publish(host, 0, 305, 299, 299)
        host.post(FLOOD, NOON + 5, operation="update")
        host.post(FLOOD, NOON + 5, operation="delete", record=None)
        host.post(FLOOD, NOON + 5, collection="app.bsky.feed.repost")
        host.send("{broken")
        host.post(FLOOD, NOON + DAY)
        publish(host, 315, text=" ")
        eventually(lambda: feed.health["state"] == "live")
        assert "2 frames malformed" in feed.health["detail"]
    assert (counts(feed), covered(feed)) == ({0: 2}, [(0, 300)])
    assert "cursor" not in host.visits[0].query


def test_a_drop_in_mid_window_gives_neither_gap_nor_double_count(polled, open_host, connection):
    first, second = open_host(1), open_host(2)
    feed = polled(first, second)
    with connection(feed, first) as waits:
        publish(first, -5, 10, 299, 300, 320)
        eventually(lambda: counts(feed))
        publish(first, 400)
    assert (feed.health["state"], waits[0] in (2, 3)) == ("failing", True)

    # This host saw two of the posts on the other side of the window's edge.
    second.post(FLOOD, NOON + 299, rkey="post300")
    second.post(FLOOD, NOON + 301, rkey="post299")
    publish(second, 400, 320, 500, 450)
    with connection(feed, second):
        publish(second, 599, 620)
        eventually(lambda: 300 in counts(feed))
    assert second.visits[0].query["cursor"] == f"{NOON + 290}000000"
    assert (counts(feed), covered(feed)) == ({0: 2, 300: 6}, [(0, 600)])


@pytest.mark.parametrize(
    ("keeps_from", "wanted", "spans"),
    [(0, {0: 1, 300: 3, 600: 1}, [(0, 900)]), (NOON + 500, {0: 1, 600: 1}, [(0, 300), (600, 900)])],
)
def test_a_restart_replays_what_the_host_still_has(polled, open_host, connection, keeps_from, wanted, spans):
    host = open_host()
    feed = polled(host)
    with connection(feed, host):
        publish(host, -5, 295, 320)
        eventually(lambda: counts(feed))
    publish(host, 400, 550, 700, 920)
    host.keeps_from = keeps_from

    feed = Polled(feed.workspace, "bluesky")
    with connection(feed, host):
        eventually(lambda: 600 in counts(feed))
    assert (counts(feed), covered(feed)) == (wanted, spans)


def test_a_long_stop_is_caught_up_only_so_far(polled, open_host, connection, clock):
    host = open_host()
    feed = polled(host)
    with connection(feed, host):
        publish(host, -5, 10, 320)
        eventually(lambda: counts(feed))
    clock.now = NOON + DAY
    with connection(feed, host):
        pass
    assert host.visits[1].query["cursor"] == f"{NOON + 18 * HOUR - 10}000000"


def test_a_window_that_the_store_refused_is_counted_again(polled, open_host, connection, monkeypatch):
    def refuse(batch):
        raise StoreError("the disk is full")

    host = open_host()
    feed = polled(host)
    with connection(feed, host):
        publish(host, -5, 10, 320)
        eventually(lambda: counts(feed))
        monkeypatch.setattr(feed.workspace, "ingest", refuse)
        publish(host, 400, 620)
        eventually(lambda: "disk is full" in feed.health["detail"])
    monkeypatch.delattr(feed.workspace, "ingest")
    with connection(feed, host):
        eventually(lambda: 300 in counts(feed))
    assert counts(feed) == {0: 1, 300: 2}


def test_refusals_move_to_the_next_host_ever_more_slowly(polled, open_host):
    hosts = open_host(), open_host()
    feed = polled(*hosts)
    for host in hosts:
        host.refusals = [(500, {})] * 5
    for least in (2, 4, 8, 16, 32, 64, 128, 256, 256):
        assert least <= feed.turn() <= least * 1.5
    assert [len(host.visits) for host in hosts] == [5, 4]

    hosts[1].refusals = [(429, {"Retry-After": "40"})]
    assert 40 <= feed.turn() <= 60
    assert feed.health["state"] == "rate_limited"


def test_a_silent_host_is_left(polled, open_host, monkeypatch):
    monkeypatch.setattr(bluesky, "LONGEST_SILENCE", 0.05)
    feed = polled(open_host())
    feed.turn()
    assert "sent nothing" in feed.health["detail"]


@pytest.mark.parametrize("seed", range(5))
def test_disorder_repeats_and_live_frames_in_a_replay_change_no_count(seed):
    chance = random.Random(seed)
    posts = [(NOON + second, frame(FLOOD, NOON + second).encode()) for second in range(950)]
    windows, batches = Windows(BlueskyOptions(), NOON), []
    for drop_at in (*sorted(chance.sample(range(100, 900), 3)), 950):
        since = windows.resume_from()
        sent = sorted(
            (post for post in posts[:drop_at] if post[0] >= since), key=lambda p: p[0] + chance.uniform(0, 8)
        )
        for at in range(0, len(sent) - 10, 10):
            chunk = [data for _, data in sent[at : at + 12]]
            batches.append(windows.take([*chunk, posts[drop_at - 1][1]], NOON))
    assert Batch.join(batches).records["article_count"].to_list() == [300, 300, 300]
