import socket

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.support import town
from tests.support.council import Council
from tests.support.repository import RepositoryInMemory
from tocsin.app import alerts
from tocsin.app.demo import records

TOKEN = "a-long-enough-token-for-the-tests"
OPERATOR = {"Authorization": f"Bearer {TOKEN}"}
PAGES = ["/watch", "/watch/sources", "/watch/matches", "/watch/runs"]
MARKUP = "<img src=x onerror=alert(1)>"


def page(client, path, **options):
    return LexborHTMLParser(client.get(path, **options).raise_for_status().text)


def texts(html, selector):
    return [" ".join(node.text().split()) for node in html.css(selector)]


@pytest.fixture
def handbook(workspace, tmp_path, monkeypatch):
    repository = RepositoryInMemory(tmp_path / "handbook", monkeypatch)
    workspace.monitor.add({"name": "handbook", "url": str(repository.folder)})
    return repository


def test_the_pages_are_the_operators_alone(connect):
    client = connect(token=TOKEN, public_view=True)
    assert {client.get(path).status_code for path in [*PAGES, "/watch/changes/1"]} == {401}
    assert client.post("/watch/acknowledge?through=1").status_code == 401
    assert "Watch" not in texts(page(client, "/about"), "nav a")
    assert "Watch" in texts(page(client, "/about", headers=OPERATOR), "nav a")


def test_empty_pages_say_what_to_do(connect):
    client = connect()
    advice = ["Add a source", "Add a source", "tocsin watch catalog", "Add a source"]
    for path, words in zip(PAGES, advice, strict=True):
        assert words in page(client, path).css_first("main").text()
    assert client.get("/watch/changes/7").status_code == 404


def test_each_change_states_its_own_revision(workspace, connect, stand_in, clock):
    town.add(workspace.directory)
    council, client = Council(stand_in), connect()
    fields = {"name": "council", "type": "feed", "url": council.feed_url, "options": {"delay": 0}}
    workspace.monitor.add(fields | {"city": "town"})
    for day in (4, 6, 5):
        council.publish("oak", "Water off", f"No water on Oak Street from 3 March 2031 to {day} March 2031.")
        workspace.monitor.run()
        clock.now += 60
    cards = page(client, "/watch").css("article")
    assert [texts(card, ".stated .badge") for card in cards] == [["Shortened"], ["Extended"], []]
    assert (texts(cards[1], "del"), texts(cards[1], "ins")) == (["4"], ["6"])
    assert "Now ends Thursday 6 March" in cards[1].text()
    assert "Oak Street" in page(client, "/" + cards[1].css_first(".stated a").attributes["href"]).text()


def test_outside_text_stays_text(workspace, connect, handbook):
    client = connect()
    for ending in ("one", f"two {MARKUP}"):
        handbook.commit({f"{MARKUP}.md": f"Keep {MARKUP} as it is, {ending}"})
        workspace.monitor.run()
    preview = client.post("/parts/watch/preview", json={"name": "new", "url": str(handbook.folder)})
    for html in (client.get("/watch").text, client.get("/watch/changes/2").text, preview.text):
        assert "&lt;img" in html
        assert "<img src=x" not in html
        assert 'href="file:' not in html
    assert len(workspace.monitor.sources()) == 1


def test_the_inbox_is_paged_and_acknowledged_as_far_as_it_was_seen(workspace, connect, handbook):
    client = connect()
    handbook.commit({f"{number:02}.md": f"# Page {number}" for number in range(22)})
    workspace.monitor.run()
    first = page(client, "/watch?source=handbook")
    assert texts(page(client, "/" + first.css_first(".pager a").attributes["href"]), "article h2") == [
        "Page 1",
        "Page 0",
    ]
    assert texts(page(client, "/watch?source=other"), "article") == []
    handbook.commit({"late.md": "# Late"})
    workspace.monitor.run()
    client.post("/" + first.css_first("#acknowledge-all").attributes["data-url"]).raise_for_status()
    assert texts(page(client, "/watch"), "article h2") == ["Late"]


def test_an_alias_settles_a_match_and_every_change_is_put_in_words(workspace, connect, handbook, tmp_path):
    client, monitor, catalog = connect(), workspace.monitor, tmp_path / "catalog.csv"
    header = "id,name,owner,aliases,description\nn,North Swimming Pool,Acme,,\n"
    catalog.write_text(f"{header}s,South Swimming Pool,Acme,,Cold")
    monitor.set_catalog(str(catalog))
    handbook.commit({"swimming-pool.md": "# The swimming pool\n\nAcme heats it.", "old.md": "# Old"})
    monitor.run()
    assert texts(page(client, "/watch/matches"), ".candidates code") == ["n", "s"]

    catalog.write_text(f"{header}s,South Swimming Baths,Acme,The swimming pool,Warm")
    monitor.add({"name": "handbook", "url": str(handbook.folder), "license_label": "MIT"})
    handbook.commit({"old.md": None})
    monitor.run()
    assert "Nothing needs a review" in page(client, "/watch/matches").text()
    said = " ".join(texts(page(client, "/watch"), "article > p"))
    for words in (
        "now matches South Swimming Baths",
        "is now MIT",
        "taken down",
        "entry changed",
        "description",
    ):
        assert words in said


def test_the_demo_shows_every_page_and_fetches_nothing(connect, monkeypatch, handbook):
    client, asked = connect(), []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: asked.append(address) or [])
    # The world's records and their alerts take longest to make, and no Watch page shows them.
    monkeypatch.setattr(records, "DAYS", 1)
    monkeypatch.setattr(alerts, "scan_signals", lambda workspace: None)
    changes, sources, matches, runs = (page(client, f"/demo{path}") for path in PAGES)
    assert {"Extended", "Flapping"} <= set(texts(changes, ".badge"))
    assert all("synthetic" in name for name in texts(sources, "article h2"))
    assert "504" in texts(sources, ".fault")[0]
    assert len(matches.css(".candidates li")) == 2
    assert {"Finished", "Failed"} == set(texts(runs, ".log .badge"))
    for path in (
        "admin/monitor/run",
        "admin/monitor/sources",
        "admin/monitor/preview",
        "parts/watch/preview",
    ):
        answer = client.post(f"/demo/{path}", json={"name": "mine", "url": str(handbook.folder)})
        assert "The demo fetches nothing" in answer.json()["error"]
    assert asked == []
