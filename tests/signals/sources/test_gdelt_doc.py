import itertools
import json
import time

import pytest

from tests.support import tables
from tests.support.doc import Feed, article
from tests.support.feeds import Polled, covered, stored
from tests.support.standin import Reply
from tocsin._core.clock import HOUR, MINUTE, to_epoch
from tocsin.app import signals
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.geo import countries
from tocsin.signals.sources.gdelt import articles


@pytest.fixture
def gdelt(stand_in):
    return Feed(stand_in)


@pytest.fixture
def polled(open_workspace, gdelt, monkeypatch):
    monkeypatch.setattr(articles, "SECONDS_BETWEEN_REQUESTS", 0)
    return lambda config="": Polled(open_workspace(f"[sources.gdelt]\n{gdelt.config}{config}"), "gdelt-doc")


def outcomes(feed):
    return [
        (start // MINUTE, end // MINUTE, outcome)
        for start, end, outcome in covered(feed.workspace, feed.name)
    ]


def test_an_article_is_attention_in_its_publishers_country():
    one = article(sourcecountry="united STATES", title=" Two\nlines ")
    row = articles.normalise([one], ["PROTEST"]).records.row(0, named=True)
    assert (row["source_event_id"], row["urls"]) == (one["url"], [one["url"]])
    assert (row["kind"], row["country_iso"], row["location_precision"]) == (
        "news_attention",
        "USA",
        "country",
    )
    assert (row["lat"], row["lon"]) == countries.positions()["USA"]
    assert row["ts_epoch_s"] == to_epoch("2025-03-03T11:45")
    assert (row["headline"], row["themes"], row["severity"]) == ("Two lines", ["protest"], None)
    assert row["outlet_domains"] == ["harbour-post.example"]


def test_what_fails_and_what_is_skipped():
    batch = articles.normalise(
        [
            article(sourcecountry="Atlantis"),
            article(url="javascript:alert(1)"),
            article(seendate="yesterday"),
            article(sourcecountry=""),
            article(seendate="2025-03-03T12:45:00+01:00", domain=None),
        ]
    )
    reasons = ["unknown country", "the link is not http(s)", "'yesterday' is not a time"]
    assert (batch.failures["reason"].to_list(), batch.skipped) == (reasons, 1)
    assert batch.records.select("ts_epoch_s", "outlet_domains").rows() == [
        (to_epoch("2025-03-03T11:45"), ["harbour-post.example"])
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"AC\DC fans riot", r"AC\DC fans riot"),
        ('Mayor: "enough", "go home"', 'Mayor: "enough", "go home"'),
        ("Ends in \\", "Ends in \\"),
        (r'Caf\u00e9 \"shut\" by 6" of water \u12', 'Café "shut" by 6" of water \\u12'),
        ('Odd "} one', 'Odd "} one'),
        (r"Cut \ud83d", "Cut \ufffd"),
        (r"Whole \ud83d\ude00 \\ud83d", "Whole 😀 \\ud83d"),
    ],
)
def test_a_title_that_breaks_the_json_is_mended(written, meant):
    text = json.dumps({"articles": [article(title="a"), article(title="TITLE"), article(title="z")]})
    batch = articles.read(Document("saved", text.replace("TITLE", written).encode()))
    assert batch.records["headline"].to_list() == ["a", meant, "z"]


def test_an_article_past_mending_fails_alone(polled, gdelt, stand_in):
    feed, text = polled(), json.dumps({"articles": [article(), article(language="ODD"), article()]})
    stand_in.routes[gdelt.path] = text.replace("ODD", 'a"b')
    feed.turn()
    assert stored(feed.workspace).height == 2
    assert signals.log(feed.workspace)["reason"].to_list() == ["the article is not valid JSON"]


def test_a_file_that_is_cut_off_is_refused():
    with pytest.raises(InputError, match="cut off"):
        articles.read(Document("saved", json.dumps({"articles": [article(), article()]})[:-30].encode()))


def test_a_poll_asks_for_the_last_hour_and_no_match_is_quiet(polled, stand_in):
    feed = polled()
    assert feed.turn() == 14.5 * MINUTE
    assert stand_in.requests[0].query == {
        "query": "(protest OR unrest OR flood OR earthquake OR wildfire OR election OR strike)",
        "mode": "artlist",
        "format": "json",
        "sort": "datedesc",
        "maxrecords": "250",
        "startdatetime": "20250303110200",
        "enddatetime": "20250303120200",
    }
    assert (feed.health["state"], outcomes(feed)) == ("quiet", [(-60, 0, "fetched")])


@pytest.mark.parametrize(
    ("reply", "state", "words"),
    [
        ("The specified phrase is too short.\n", "failing", "too short. Correct doc_query"),
        ("Please limit requests to one every 5 seconds.", "rate_limited", "overloaded"),
        (Reply("Please limit requests to one every 5 seconds.", 429), "rate_limited", "overloaded"),
        ("Your query was too short or too long.\n", "rate_limited", "overloaded"),
    ],
)
def test_prose_is_a_rejected_query_or_an_overload(polled, gdelt, stand_in, reply, state, words):
    feed, stand_in.routes[gdelt.path] = polled(), reply
    assert MINUTE <= feed.turn() <= 1.5 * MINUTE < 2 * MINUTE <= feed.turn()
    assert (feed.health["state"], outcomes(feed)) == (state, [])
    assert words in feed.health["detail"]


def test_a_query_that_really_is_too_long_is_blamed(polled, gdelt, stand_in):
    feed = polled(f'doc_query = "{"flood " * 50}"')
    stand_in.routes[gdelt.path] = "Your query was too short or too long."
    feed.turn()
    assert (feed.health["state"], "Correct doc_query" in feed.health["detail"]) == ("failing", True)


@pytest.mark.parametrize(("ignored", "each_hour"), [({"enddatetime"}, 300), ({"enddatetime", "sort"}, 200)])
def test_time_is_covered_only_if_it_was_read_when_the_window_is_ignored(
    polled, gdelt, clock, ignored, each_hour
):
    feed, began = polled(), clock.now
    feed.turn()
    times = [began + hour * HOUR + MINUTE for hour in range(4)]
    gdelt.articles, gdelt.ignores = [article(time) for time in times for _ in range(each_hour)], ignored
    clock.now += 4 * HOUR
    feed.poller._memory.clear()  # as after a restart
    feed.turn()
    counts = dict(stored(feed.workspace)["ts_utc"].dt.epoch("s").value_counts().rows())
    for start, end, outcome in covered(feed.workspace, feed.name):
        within = [counts.get(time, 0) for time in times if start <= time - began < end]
        assert all(count == (each_hour if outcome == "fetched" else 250) for count in within)
    if "sort" in ignored:
        assert times[0] not in counts
        gdelt.ignores = set()
        feed.turn()
    assert stored(feed.workspace).height == 4 * min(each_hour, 250)


@pytest.mark.parametrize("ignored", [set(), {"enddatetime"}])
def test_full_replies_are_followed_until_the_hour_is_whole(polled, gdelt, clock, ignored):
    feed, gdelt.ignores = polled(), ignored
    gdelt.articles = [
        article(clock.now - minutes * MINUTE) for minutes in (2, 17, 32, 47) for _ in range(200)
    ]
    feed.turn()
    assert stored(feed.workspace).height == 800
    spans = covered(feed.workspace, feed.name)
    assert {outcome for *_, outcome in spans} == {"fetched"}
    assert sum(end - start for start, end, _ in spans) == HOUR


def test_too_many_articles_with_one_time_are_marked_truncated_and_the_walk_goes_on(polled, gdelt, clock):
    feed, older = polled(), article(clock.now - 47 * MINUTE)
    gdelt.articles = [*(article(clock.now - 17 * MINUTE) for _ in range(300)), older]
    feed.turn()
    assert older["url"] in stored(feed.workspace)["source_event_id"]
    assert outcomes(feed) == [(-60, -18, "fetched"), (-18, 0, "truncated")]
    assert "narrow doc_query" in feed.health["detail"]


def test_nothing_is_lost_while_the_index_is_hours_behind(polled, gdelt, clock, stand_in):
    feed, began = polled(), clock.now
    gdelt.articles = [article(began + hour * HOUR) for hour in range(4)]
    for hour in range(7):
        clock.now, gdelt.indexed_until = began + hour * HOUR, began + (hour - 3) * HOUR
        feed.turn()
    assert (stored(feed.workspace).height, len(stand_in.requests)) == (4, 7)
    assert stand_in.requests[-1].query["startdatetime"] == "20250303140200"


def test_a_stop_is_caught_up_over_several_polls(polled, gdelt, clock, stand_in, monkeypatch):
    monkeypatch.setattr(articles, "REQUESTS_PER_POLL", 3)
    feed = polled()
    feed.turn()
    gdelt.articles = [article(clock.now + hour * HOUR) for hour in range(1, 6) for _ in range(200)]
    clock.now += 10 * HOUR
    feed.turn()
    assert (len(stand_in.requests), stored(feed.workspace).height) == (4, 650)
    feed.turn()
    feed.turn()
    assert stored(feed.workspace).height == 1000


@pytest.mark.parametrize(
    ("themes", "query", "tags"),
    [
        ('["protest"]', "theme:PROTEST", ["protest"]),
        ('["Coup", "STRIKE"]', "(theme:COUP OR theme:STRIKE)", ["coup", "strike"]),
    ],
)
def test_a_theme_query_tags_its_articles_and_a_keyword_query_does_not(polled, gdelt, themes, query, tags):
    feed, both, plain = polled(f"doc_themes = {themes}"), article(), article()
    gdelt.articles, gdelt.by_query[query] = [both, plain], [both]
    feed.turn()
    found = dict(stored(feed.workspace).select("source_event_id", "themes").rows())
    assert found == {both["url"]: tags, plain["url"]: []}
    assert outcomes(feed) == [(-60, 0, "fetched")]


def test_time_is_not_covered_until_every_query_has_passed_it(polled, gdelt, stand_in):
    feed = polled('doc_themes = ["COUP"]')
    stand_in.routes[gdelt.path] = lambda request: (
        {} if "theme:" in request.query["query"] else Reply(status=500)
    )
    feed.turn()
    assert outcomes(feed) == []


def test_without_any_query_the_feed_is_not_configured(polled):
    assert polled('doc_query = ""').health["state"] == "not_configured"


def test_requests_are_kept_apart_across_queries_polls_and_failures(polled, gdelt, stand_in, monkeypatch):
    feed, arrivals = polled('doc_themes = ["COUP"]'), []
    monkeypatch.setattr(articles, "SECONDS_BETWEEN_REQUESTS", 0.1)
    stand_in.routes[gdelt.path] = lambda _: (
        arrivals.append(time.monotonic()) or Reply({}, 500 if len(arrivals) == 2 else 200)
    )
    feed.turn()
    feed.turn()
    assert [later - earlier >= 0.1 for earlier, later in itertools.pairwise(arrivals)] == [True] * 3


@pytest.mark.parametrize("seen", ["20250303T114500Z", "2025-03-03 11:45:00+00:00"])
@pytest.mark.parametrize("way", ["csv", "parquet"])
def test_articles_saved_as_a_table_are_still_attention(tmp_path, way, seen):
    listed = [article(), article(sourcecountry="")]
    batch = tables.read(
        tables.SAVED_AS[way]([each | {"seendate": seen} for each in listed]), tmp_path, name="x"
    )
    assert (batch.records.rows(), batch.skipped) == (articles.normalise(listed).records.rows(), 1)
