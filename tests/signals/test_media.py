import itertools
import threading
import time

import pytest

from tests.support.bluesky import VIDEO, card, post, quote
from tests.support.doc import article
from tests.support.feeds import Polled
from tests.support.standin import Reply
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.app import media
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals import media as asking
from tocsin.signals import videos
from tocsin.signals.media import Query
from tocsin.signals.sources.bluesky import HANDLE, PASSWORD
from tocsin.signals.sources.gdelt import articles

NOW = to_epoch("2025-03-03T12:02:00Z")
CLIP = "https://www.youtube.com/watch?v=abcdefghijk"


@pytest.fixture
def search(providers, tmp_path):
    providers.set_up(tmp_path)
    return lambda place="Lima", topic="": media.ask_providers(
        tmp_path, Query.parse(place, topic, "3d", NOW), offline=False
    )


@pytest.fixture
def one_each(providers):
    providers.gdelt.articles = [article(NOW - 3 * HOUR, url=CLIP, title="On air")]
    providers.bluesky.posts = [post("Filmed <b>this</b>", NOW - HOUR, rkey="k")]
    providers.telegram.post("first_desk", "Flood in Lima", NOW - 2 * HOUR, "Jane Doe", has_video=True)


@pytest.fixture
def client(providers, tmp_path, clock, client_of):
    with Workspace(providers.set_up(tmp_path), clock) as workspace:
        yield client_of(workspace)


def states(results):
    return {each.provider: each.state for each in results.providers if each.state != "answered"}


def detail(results):
    return " ".join(each.detail for each in results.providers)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('"São Paulo" OR (from:@jane.doe) x y', "são paulo or from jane doe"),
        ("Sa\u0303o_Tomé ❤️", "são tomé"),
        ("नई दिल्ली", "नई दिल्ली"),
        ("İzmir", "izmir"),
    ],
)
def test_a_text_becomes_six_bare_words(typed, words):
    assert Query.parse(typed, "", "24h", NOW).text == words


@pytest.mark.parametrize("place", ["", "  ", "?!", "❤️"])
def test_a_place_is_required(place):
    with pytest.raises(InputError, match="needs a place"):
        Query.parse(place, "flood", "24h", NOW)


@pytest.mark.parametrize(
    ("url", "is_video", "player"),
    [
        (CLIP + "&t=1", True, "https://www.youtube-nocookie.com/embed/abcdefghijk?autoplay=1"),
        (
            "HTTP://YOUTU.BE/abcdefghijk",
            True,
            "https://www.youtube-nocookie.com/embed/abcdefghijk?autoplay=1",
        ),
        ("https://vimeo.com/123", True, "https://player.vimeo.com/video/123?autoplay=1&dnt=1"),
        ("https://www.dailymotion.com/video/x8a_title", True, None),
        ("https://www.tiktok.com/@a/video/77", True, "https://www.tiktok.com/player/v1/77?autoplay=1"),
        ("https://streamable.com/ab1", True, "https://streamable.com/e/ab1?autoplay=1"),
        ("https://t.me/first_desk/4", False, "https://t.me/first_desk/4?embed=1"),
        ("https://rumble.com/v1-a.html", True, None),
        ("https://youtube.com/@channel", True, None),
        ("https://files.example/a.MP4?b=1", True, None),
        ("https://files.example/?file=a.mp4", False, None),
        ("https://notyoutube.com/watch?v=abcdefghijk", False, None),
        ("https://youtube.com.other.example/watch?v=abcdefghijk", False, None),
        ("https://other.example\\@youtube.com/watch?v=abcdefghijk", False, None),
        ("javascript://youtube.com/a.mp4", False, None),
        ("https://[youtube.com/a.mp4", False, None),
    ],
)
def test_which_links_are_videos_and_how_they_play(url, is_video, player):
    assert (videos.is_video(url), videos.player(url)) == (is_video, player)


def test_hits_are_merged_newest_first(search, providers, one_each):
    providers.gdelt.articles += [article(NOW - HOUR), article(NOW - HOUR, url=None)]
    providers.bluesky.posts += [post("Again", NOW - 4 * HOUR, card(CLIP.upper())), {"uri": 7}, None]
    results = search()
    assert [(hit.provider, hit.url, hit.origin, hit.unverified) for hit in results.hits] == [
        ("bluesky", "https://bsky.app/profile/did:plc:someone/post/k", "@someone.example", True),
        ("telegram", "https://t.me/first_desk/1", "@first_desk", True),
        ("gdelt", CLIP, "youtube.com", False),
    ]
    assert (states(results), "Jane" in repr(results)) == ({}, False)


def test_what_each_provider_is_asked(search, providers, stand_in):
    search("La Paz", '"Flood"')
    asked = {request.path: request.query for request in stand_in.requests}
    assert asked[providers.gdelt.path]["query"].startswith(
        "paz flood (domain:dailymotion.com OR domain:rumble.com"
    )
    assert asked[providers.bluesky.path] == {
        "q": "la paz flood",
        "sort": "latest",
        "limit": "100",
        "since": "2025-02-28T12:02:00Z",
        "until": "2025-03-03T12:02:00Z",
    }
    assert [(each.q, each.limit) for each in providers.telegram.asked("Search")] == [("la paz flood", 5)] * 2


def test_hits_and_titles_are_bounded(search, providers):
    providers.gdelt.articles = [
        article(NOW - n - 1, url=f"https://vimeo.com/{n}", title="a\n\x1b\u202e" + "b" * 500)
        for n in range(40)
    ]
    for moment in (NOW - 4 * DAY, *range(NOW - 99, NOW - 90)):
        providers.telegram.post("first_desk", "Lima", moment, has_video=True)
    providers.telegram.post("second_desk", "Lima, in words", NOW - 9)
    results = search()
    assert [each.hits for each in results.providers] == [25, 0, 5]
    assert (results.hits[0].url, results.hits[0].title) == ("https://vimeo.com/0", f"a {'b' * 158}…")


def test_bluesky_videos_are_found_in_cards_and_quotes(search, providers):
    plain, filmed = post("Words", NOW - 9, None), post("The film", NOW - DAY, author="witness", rkey="w")
    gone = {"$type": "app.bsky.embed.record#view", "record": {"uri": "at://x", "notFound": True}}
    providers.bluesky.posts = [
        plain,
        post("", NOW - 1, card(CLIP, "The card")),
        post("Look", NOW - 2, quote(filmed)),
        post("Mine too", NOW - 3, quote(plain, VIDEO), rkey="m"),
        post("An article", NOW - 4, card("https://paper.example/1")),
        post("Deleted", NOW - 5, gone),
    ]
    assert [(hit.url, hit.title) for hit in search().hits] == [
        (CLIP, "The card"),
        ("https://bsky.app/profile/did:plc:witness/post/w", "The film"),
        ("https://bsky.app/profile/did:plc:someone/post/m", "Mine too"),
    ]


def test_labelled_posts_and_authors_are_dropped(search, providers):
    labels = ["graphic-media", "nudity", "porn", "sexual", "sexual-figurative", "!no-unauthenticated"]
    labelled = [
        post("No", NOW - 1, **{on: [label]}) for label in labels for on in ("labels", "author_labels")
    ]
    quoting = [post("No", NOW - 1, quote(each, media)) for each in labelled for media in (None, VIDEO)]
    providers.bluesky.posts = [*labelled, *quoting, post("Yes", NOW - 1, labels=["joke"])]
    assert [hit.title for hit in search().hits] == ["Yes"]


def test_a_login_is_asked_for_then_used_kept_and_renewed(search, providers, one_each, monkeypatch, stand_in):
    bluesky = providers.bluesky
    bluesky.demands_login = True
    results = search()
    assert (states(results), len(results.hits)) == ({"bluesky": "needs_login"}, 2)
    assert f"demands a login to search. Set {HANDLE} and {PASSWORD}" in detail(results)
    monkeypatch.setenv(HANDLE, f"@{bluesky.handle}")
    monkeypatch.setenv(PASSWORD, "mistyped")
    assert ("does not accept the app password" in (said := detail(search())), "mistyped" in said) == (
        True,
        False,
    )
    monkeypatch.setenv(PASSWORD, bluesky.password)
    assert (len(search().hits), len(search().hits), bluesky.logins) == (3, 3, 1)
    bluesky.token = "expired"
    assert (len(search().hits), bluesky.logins) == (3, 2)
    assert [request.path for request in stand_in.requests].count(bluesky.path) == 1


@pytest.mark.parametrize("name", ["gdelt", "bluesky"])
@pytest.mark.parametrize(
    ("reply", "state", "words"),
    [
        (Reply(status=500), "failed", "answered 500"),
        (Reply(status=429), "rate_limited", "Search again later"),
        (Reply("<html>Sign in to the Wi-Fi</html>"), "failed", "a web page"),
        (Reply('{"posts": [{"articles'), "failed", "cut off"),
    ],
)
def test_a_failing_provider_is_named_and_the_others_hits_are_kept(
    search, providers, one_each, stand_in, name, reply, state, words
):
    stand_in.routes[getattr(providers, name).path] = reply
    results = search()
    assert (states(results), len(results.hits), words in detail(results)) == ({name: state}, 2, True)


def test_a_query_that_gdelt_rejects_does_not_blame_the_configuration(search, providers, stand_in):
    stand_in.routes[providers.gdelt.path] = "Your search contained a keyword that was too short."
    assert "too short. Try other words." in detail(search("Ur"))


def test_providers_are_asked_at_once(search, providers, stand_in):
    together = threading.Barrier(3, timeout=10)
    for path in (providers.gdelt.path, providers.bluesky.path):
        stand_in.routes[path] = lambda _: (together.wait(), {"posts": [], "articles": []})[1]
    resolve = providers.telegram._resolve
    providers.telegram._resolve = lambda name: (name == "first_desk" and together.wait(), resolve(name))[1]
    assert states(search()) == {}


def test_a_provider_that_hangs_is_left_behind(search, providers, one_each, stand_in, monkeypatch):
    monkeypatch.setattr(asking, "DEADLINE", 3)
    find = providers.telegram._search
    providers.telegram._search = lambda request: (
        request.peer.channel_id == 2 and stand_in.closing.wait(30),
        find(request),
    )[1]
    stand_in.routes[providers.gdelt.path] = lambda _: stand_in.closing.wait(30)
    results = search()
    stand_in.closing.set()
    assert states(results) == {"gdelt": "failed", "telegram": "partial"}
    assert [hit.provider for hit in results.hits] == ["bluesky", "telegram"]


def test_a_search_and_the_poller_take_turns_at_gdelt(
    providers, tmp_path, search, stand_in, clock, monkeypatch
):
    monkeypatch.setattr(articles, "SECONDS_BETWEEN_REQUESTS", 0.3)
    arrivals = []
    stand_in.routes[providers.gdelt.path] = lambda _: arrivals.append(time.monotonic()) or {}
    with Workspace(tmp_path, clock) as workspace:
        feed = Polled(workspace, "gdelt-doc")
        feed.poller._may_poll = lambda asked: True
        feed.turn()
        search()
        feed.turn()
        assert [later - earlier >= 0.3 for earlier, later in itertools.pairwise(arrivals)] == [True] * 2
        stand_in.routes[providers.gdelt.path] = "Please limit requests to one every 5 seconds."
        feed.turn()
    stand_in.requests.clear()
    assert "left alone for 1 min" in detail(search())
    assert providers.gdelt.path not in [request.path for request in stand_in.requests]


def test_telegram_channels_fail_alone_and_a_flood_wait_is_kept(search, providers, tmp_path):
    telegram = providers.telegram
    telegram.post("second_desk", "Lima", NOW - 9, has_video=True)
    telegram.failures["first_desk"] = [(400, "CHANNEL_PRIVATE"), (420, "FLOOD_WAIT_600")]
    results = search()
    assert (states(results), len(results.hits), "@first_desk" in detail(results)) == (
        {"telegram": "partial"},
        1,
        True,
    )
    assert [states(search()), states(search())] == [{"telegram": "rate_limited"}] * 2
    assert (len(telegram.asked("Search")), len(telegram.asked("ResolveUsername"))) == (3, 2)
    (tmp_path / "telegram-login.json").unlink()
    assert states(search()) == {"telegram": "not_configured"}


def test_only_search_asks_and_nothing_may_be_cached(client, one_each, stand_in):
    assert 'value="Lima"' in client.get("/media?place=Lima").text
    assert client.post("/media", data={"place": "?"}).status_code == 400
    assert client.post("/media", data={"place": "Lima", "last": "9y"}).status_code == 400
    assert stand_in.requests == []
    page, data = (
        client.post("/media", data={"place": "Lima"}),
        client.post("/api/v1/media", json={"place": "Lima"}),
    )
    assert [reply.headers["Cache-Control"] for reply in (page, data)] == ["no-store"] * 2
    assert (page.text.count(">unverified<"), "&lt;b&gt;this" in page.text) == (2, True)
    assert page.headers["Content-Security-Policy"].endswith(
        "frame-src https://t.me https://www.youtube-nocookie.com"
    )
    assert data.json()["hits"][0]["ts_utc"] == "2025-03-03T11:02:00Z"


def test_offline_nobody_is_asked(client, providers, stand_in):
    client.app.state.site.workspace.offline = True
    page = client.post("/media", data={"place": "Lima"})
    assert (page.status_code, "it asks no provider" in page.text) == (400, True)
    assert "offline" in client.post("/api/v1/media", json={"place": "Lima"}).json()["error"]
    assert stand_in.requests + providers.telegram.requests == []
