import pytest

from tests.support.council import Council, page, tagged
from tests.support.pdf import pdf
from tests.support.standin import Reply, StandIn
from tocsin._core.http import Http
from tocsin._core.retry import Pacer
from tocsin.app.watch import Monitor
from tocsin.errors import InputError
from tocsin.formats import html
from tocsin.watch.crawler import items, session
from tocsin.watch.crawler.reader import Crawler
from tocsin.watch.listing import Known
from tocsin.watch.source import define

NOTICE = "<div id=n><p>Water is off on Oak Street.</p><p>It is back at five.</p></div>"
BULGARIAN = "Спира водата на ул. Дъб № 5."


class Watcher:
    def __init__(self, monitor, stand_in, clock):
        self.monitor, self._url, self._clock = monitor, stand_in.url, clock

    def add(self, type, path="/p", options=(), **fields):
        given = {
            "name": "site",
            "type": type,
            "url": self._url + path,
            "options": {"delay": 0, **dict(options)},
        }
        self.monitor.add(given | fields)
        return self.run()

    def run(self):
        """The kinds of the changes that it raised."""
        self._clock.now += 1800
        before = len(self.monitor.changes())
        self.errors = self.monitor.run().errors
        assert not any("unexpected" in error for error in self.errors)
        return [change["event_type"].removeprefix("source_") for change in self.monitor.changes()[before:]]

    def texts(self):
        return [self.monitor.texts(change["id"])[1] for change in self.monitor.changes()]

    def faults(self):
        return [each["parse_error"] for each in self.monitor.documents() if each["parse_error"]]


@pytest.fixture
def watcher(tmp_path, stand_in, clock):
    with Monitor(tmp_path, clock) as monitor:
        yield Watcher(monitor, stand_in, clock)


@pytest.fixture
def council(stand_in):
    council = Council(stand_in)
    council.publish("oak", "Water off", "On Oak Street.")
    council.publish("elm", "Road closed", "On Elm Street.")
    return council


@pytest.fixture(params=["/notices", "/feed.xml"])
def listed(request, watcher, council):
    assert watcher.add("list" if request.param == "/notices" else "feed", request.param) == ["new", "new"]
    return request.param


def asked(stand_in):
    return [request.path for request in stand_in.requests]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Reply(page(NOTICE.replace("five", "six")), 504), "504"),
        (Reply(status=404), "404"),
        (b"", "finds no text"),
        (page("<div id=n> </div>"), "finds no text"),
        (page("<p>We are moving.</p>"), "finds no text"),
        (b"%PDF-1.4 cut", "damaged"),
        (page(NOTICE.replace(" is ", "\n\t is&nbsp;")), None),
        (page("<ul id=n><li><b>Water</b> is off on Oak Street.<li>It is back at five.</ul>"), None),
        (page(NOTICE.replace("</p><p>", "<br>")), None),
        (page(NOTICE.replace("</div>", "<p>Visitors: 17</div>")), None),
        (page(NOTICE).encode("utf-16"), None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_page_that_says_nothing_new_raises_nothing(watcher, stand_in, reply, fault):
    stand_in.routes["/p"] = page(NOTICE)
    assert watcher.add("page", selector="#n", ignore_lines=["^visitors"]) == ["new"]
    stand_in.routes["/p"] = reply
    assert watcher.run() == watcher.run() == []
    assert fault in watcher.errors[0] if fault else not watcher.errors
    stand_in.routes["/p"] = page(NOTICE)
    assert watcher.run() == []
    stand_in.routes["/p"] = page(NOTICE.replace("five", "six"))
    assert watcher.run() == ["changed"]
    assert watcher.texts()[-1] == "Water is off on Oak Street.\n\nIt is back at six."


@pytest.mark.parametrize(
    ("path", "to", "news"), [("/a/b", "/", []), ("/a/index.html", "/a/", ["new"]), ("/a", "/a/", ["new"])]
)
def test_a_page_that_leads_to_the_front_page_is_missing(watcher, stand_in, path, to, news):
    stand_in.routes |= {path: Reply(status=301, headers={"Location": to}), to: page(NOTICE)}
    assert watcher.add("page", path) == news


@pytest.mark.parametrize(
    "blank",
    [
        "<html><body><div id=app></div><script>draw()</script>",
        "<h1>Millbrook</h1><p>Bins are collected as usual.</p><main></main>",
        page("<h1>Water off</h1>"),
        "<p>Millbrook Borough Council</p><article><h1></h1></article>",
    ],
)
def test_a_blank_page_is_a_fault_without_a_selector_too(watcher, stand_in, blank):
    stand_in.routes["/p"] = page(f"<h1>Water off</h1>{NOTICE}")
    watcher.add("page")
    stand_in.routes["/p"] = blank
    assert watcher.run() == []
    assert "blank" in watcher.errors[0]
    stand_in.routes["/p"] = page(f"<h1>Cancelled</h1>{NOTICE}")
    assert (watcher.run(), watcher.run(), watcher.errors) == (["changed"], [], [])


@pytest.mark.parametrize(
    ("line", "news"),
    [
        ("Posted {} minutes ago", []),
        ("Views: {}", []),
        ("Прегледи: {}", []),
        ("Page generated in 0.{} s", []),
        ("It takes {} hours", ["changed"]),
    ],
)
def test_ages_and_counters_are_no_change(watcher, stand_in, line, news):
    stand_in.routes["/p"] = lambda _: page(f"{NOTICE}<p>{line.format(len(stand_in.requests))}")
    assert (watcher.add("page"), watcher.run()) == (["new"], news)


def test_a_text_between_dashes_is_no_front_matter(watcher, stand_in):
    stand_in.routes["/p"] = "-----\nWater is off until five.\n-----\nThe council"
    watcher.add("page")
    stand_in.routes["/p"] = stand_in.routes["/p"].replace("five", "six")
    assert watcher.run() == ["changed"]


def test_a_page_that_returns_under_an_unchanged_list_is_new(watcher, stand_in, council):
    watcher.add("list", "/notices")
    working, stand_in.routes["/notices/oak"] = stand_in.routes["/notices/oak"], Reply(status=410)
    assert (watcher.run(), watcher.run()) == (["removed"], [])
    stand_in.routes["/notices/oak"] = working
    assert watcher.run() == ["new"]


def test_a_heading_above_the_article_counts(watcher, stand_in):
    stand_in.routes["/p"] = page(f"<h1>Water off</h1><article>{NOTICE}</article>")
    watcher.add("page")
    stand_in.routes["/p"] = page(f"<h1>Cancelled: Water off</h1><article>{NOTICE}</article>")
    assert watcher.run() == ["changed"]


@pytest.mark.parametrize(
    ("encoding", "header", "meta"),
    [
        ("cp1251", "windows-1251", ""),
        ("cp1251", "", "windows-1251"),
        ("cp1251", "utf-8", "windows-1251"),
        ("cp1251", "ISO-8859-1", "windows-1251"),
        ("cp1251", "nonsense", ""),
        ("iso-8859-5", "iso-8859-5", "windows-1251"),
        ("utf-8", "windows-1251", "windows-1251"),
    ],
)
def test_a_page_reads_the_same_in_any_charset(watcher, stand_in, encoding, header, meta):
    body = (f'<meta charset="{meta}">' * bool(meta) + f"<p>{BULGARIAN}</p>" * 3).encode(encoding)
    stand_in.routes["/p"] = Reply(body, headers={"Content-Type": f"text/html; charset={header}"})
    watcher.add("page")
    assert watcher.texts() == ["\n\n".join([BULGARIAN] * 3)]


def test_validators_are_kept_only_with_their_content(watcher, stand_in):
    def serve(body, tag):
        stand_in.routes["/p"] = lambda request: (
            Reply(status=304)
            if request.headers.get("If-None-Match") == tag
            else Reply(body, 200, {"ETag": tag})
        )

    serve(NOTICE, "1")
    watcher.add("page", selector="#n")
    serve("<p>Wait.", "2")
    assert watcher.run() == []
    serve(NOTICE.replace("five", "six"), "2")
    assert watcher.run() == ["changed"]
    serve(NOTICE.replace("five", "<b>six</b>"), "3")
    assert watcher.run() == watcher.run() == []
    assert stand_in.requests[-1].headers["If-None-Match"] == "3"


def test_a_page_edited_under_an_unchanged_list_is_a_change(watcher, stand_in, council):
    watcher.add("list", "/notices")
    assert set(asked(stand_in)) == {"/robots.txt", "/notices", "/notices/oak", "/notices/elm"}
    stand_in.requests.clear()
    council.publish("oak", "Water off", "On Pine Street.")
    assert watcher.run() == ["changed"]
    assert all("If-None-Match" in request.headers for request in stand_in.requests[1:])


def test_scrolling_off_is_no_removal(watcher, council, listed):
    council.unlist("oak")
    assert watcher.run() == watcher.run() == watcher.run() == []
    council.publish("oak", "Water off", "On Oak Street.")
    assert watcher.run() == []


@pytest.mark.parametrize(
    ("statuses", "removed_at"),
    [([410], 0), ([404, 404], 1), ([404, 504, 404, 404], 3), ([200, 200, 404, 404], 3)],
)
def test_an_entry_whose_page_is_gone_for_good_is_removed(watcher, council, listed, statuses, removed_at):
    council.unlist("oak")
    for number, status in enumerate([*statuses, 404]):
        if status != 200:
            council.delete("oak", status)
        assert watcher.run() == ["removed"] * (number == removed_at)


def test_a_page_that_now_leads_to_the_list_is_missing(watcher, stand_in, council, listed):
    stand_in.routes["/"] = page("Welcome")
    council.unlist("oak")
    stand_in.routes["/notices/oak"] = Reply(status=302, headers={"Location": "/"})
    assert [watcher.run(), watcher.run()] == [[], ["removed"]]


def test_a_missing_page_that_is_still_listed_is_only_a_fault(watcher, stand_in, council):
    watcher.add("list", "/notices")
    working, stand_in.routes["/notices/oak"] = stand_in.routes["/notices/oak"], Reply(status=404)
    assert watcher.run() == watcher.run() == watcher.run() == []
    assert "404" in watcher.faults()[0]
    stand_in.routes["/notices/oak"] = working
    assert watcher.run() == watcher.faults() == []


def test_an_empty_or_broken_listing_removes_nothing(watcher, stand_in, council, listed):
    council.delete("oak")
    council.delete("elm")
    assert watcher.run() == watcher.run() == watcher.run() == []
    assert "held until you answer: 2 documents" in watcher.errors[0]
    for broken in (b"", Reply(status=504)):
        stand_in.routes[listed] = broken
        assert watcher.run() == watcher.run() == []
        assert watcher.errors


def test_a_list_reads_pdfs_and_takes_one_spelling_of_a_link(watcher, stand_in):
    hrefs = [
        "a%20b.pdf",
        "a b.pdf#2",
        "a b.pdf?utm_source=x",
        "map.png",
        "mailto:a@b",
        "#top",
        "?page=2",
        "/news/page/2/",
        "/",
        "http://[",
    ]
    stand_in.routes["/news/"] = page("".join(f'<a href="{href}">Order</a>' for href in hrefs))
    stand_in.routes["/news/a%20b.pdf"] = pdf([["Oak Street is closed."]])
    assert watcher.add("list", "/news/") == ["new"]
    assert (watcher.texts(), watcher.faults()) == (["Oak Street is closed."], [])


def test_downloads_over_the_bound_wait_their_turn(watcher, council):
    assert watcher.add("list", "/notices", max_downloads=1) == watcher.run() == ["new"]
    council.publish("oak", "Water off", "On Oak Street, for longer.")
    council.publish("elm", "Road closed", "On Elm Street, for longer.")
    assert watcher.run() == watcher.run() == ["changed"]


def test_too_many_links_are_refused(watcher, stand_in):
    stand_in.routes["/p"] = "".join(f"<a href=/{n}>Notice</a>" for n in range(html.MAX_LINKS + 1))
    assert watcher.add("list") == []
    assert "over 500 links" in watcher.errors[0]


def test_a_teaser_stands_for_its_page_and_a_cut_feed_is_a_fault(watcher, stand_in):
    feed = f"""<?xml version="1.0" encoding="windows-1251"?><feed xmlns="http://www.w3.org/2005/Atom">
        <entry><id>urn:1</id><title>Water</title><link href="/one"/><summary>Water is…</summary></entry>
        <entry><id>urn:2</id><title>A & B&#55357;&#xDE00;</title>
        <content type="html">&lt;p>{BULGARIAN}</content></entry>
        </feed>"""
    stand_in.routes |= {"/p": feed.encode("cp1251"), "/one": page(NOTICE)}
    assert watcher.add("feed") == ["new", "new"]
    assert watcher.texts() == ["Water is off on Oak Street.\n\nIt is back at five.", f"A & B\n\n{BULGARIAN}"]
    stand_in.routes["/p"] = feed[:-40].encode("cp1251")
    assert watcher.run() == []
    assert "not a whole" in watcher.errors[0]


def test_robots_txt_is_honoured_for_links_and_redirects(watcher, stand_in, council):
    stand_in.routes["/robots.txt"] = "User-agent: tocsin\nDisallow: /*/oak$"
    stand_in.routes["/notices/elm"] = Reply(status=302, headers={"Location": "/notices/oak"})
    assert watcher.add("list", "/notices") == []
    assert ["robots.txt" in fault for fault in watcher.faults()] == [True, True]
    assert "/notices/oak" not in asked(stand_in)
    stand_in.requests.clear()
    stand_in.routes["/robots.txt"] = Reply(status=503)
    watcher.run()
    assert asked(stand_in) == ["/robots.txt"]


@pytest.mark.parametrize(("robots", "gap"), [("", 1), ("User-agent: *\nCrawl-delay: 7", 7)])
def test_requests_to_a_site_are_spaced(stand_in, council, clock, robots, gap):
    def sleep(seconds):
        clock.now += seconds

    stand_in.routes["/robots.txt"], began = robots, clock.now
    with Http() as http:
        listing = Crawler(http, Pacer(clock, sleep))(
            define({"name": "n", "type": "list", "url": council.list_url}), Known()
        )
        assert len(list(listing.entries)) == 2
    assert clock.now - began == 3 * gap


def test_a_site_that_asks_for_a_rest_gets_it(watcher, stand_in, council):
    stand_in.routes["/notices/oak"] = Reply(status=429)
    watcher.add("list", "/notices")
    assert asked(stand_in)[-1] == "/notices/oak"


def test_only_the_watched_host_and_public_ones_are_asked(watcher, stand_in, monkeypatch):
    other = StandIn()
    other.routes["/x"] = page(NOTICE)
    named = f"{other.url}/x".replace("127.0.0.1", "localhost")
    stand_in.routes["/away"] = Reply(status=302, headers={"Location": f"{other.url}/x"})
    stand_in.routes["/p"] = "".join(
        f"<a href={href}>Notice</a>" for href in (f"{other.url}/x", named, "/away")
    )
    try:
        assert watcher.add("list", selector="a") == other.requests == []
        assert ["private address" in fault for fault in watcher.faults()] == [True] * 3

        monkeypatch.setattr(session, "is_public", lambda host: host == "localhost")
        assert watcher.run() == ["new"]
        assert asked(other) == ["/robots.txt", "/x"]
    finally:
        other.close()


def test_a_json_list_holds_the_current_items(watcher, stand_in):
    one, two = {"id": 1, "title": "Oak", "seen": 1}, {"id": 2, "title": "Elm"}
    stand_in.routes["/p"] = tagged({"count": 2, "result": {"records": [one, two]}})
    assert watcher.add("json", ignore_lines=["^seen:"]) == ["new", "new"]
    assert watcher.run() == watcher.errors == []
    same = [two, {"seen": 2, "title": " Oak", "id": 1, "note": None}]
    for reply in (
        same,
        [],
        {"error": {"code": 500}, "features": []},
        '[{"id": 1',
        "[" * 9999,
        {"ok": 1},
        same,
    ):
        stand_in.routes["/p"] = reply
        assert watcher.run() == []
    stand_in.routes["/p"] = [one | {"title": "Pine"}]
    assert watcher.run() == ["changed", "removed"]


def test_a_list_is_read_to_its_last_page_or_not_at_all(watcher, stand_in):
    stand_in.routes["/p"] = tagged({"results": [{"id": 1}], "next": "/2"})
    stand_in.routes["/2"] = Reply([{"id": 2}], headers={"Link": '</p>; rel="prev", </3>; rel="next"'})
    stand_in.routes["/3"] = [{"id": 3}]
    assert watcher.add("json") == ["new"] * 3
    stand_in.routes["/3"] = Reply(status=504)
    assert watcher.run() == []
    stand_in.routes["/3"] = [{"id": 3, "title": "Oak"}]
    assert watcher.run() == ["changed"]
    stand_in.routes["/3"] = lambda _: {"items": [{"id": len(stand_in.requests)}], "next": "/3"}
    assert watcher.run() == []
    assert f"limit of {items.MAX_PAGES} pages" in watcher.errors[0]


def test_an_arcgis_layer_is_paged(watcher, stand_in):
    def query(request):
        assert (request.query["where"], request.query["outSR"]) == ("1=1", "4326")
        start = int(request.query["resultOffset"])
        features = [{"attributes": {"OBJECTID": n, "AT": 86_400_000}} for n in range(5)][start : start + 2]
        fields = [{"name": "AT", "type": "esriFieldTypeDate"}]
        return {"fields": fields, "features": features, "exceededTransferLimit": start < 3}

    stand_in.routes["/MapServer/2/query"] = query
    assert watcher.add("json", "/MapServer/2") == ["new"] * 5
    assert watcher.texts()[0].startswith("AT: 1970-01-02T00:00:00+00:00\nOBJECTID: 0")


def test_an_arcgis_layer_that_cannot_be_paged_is_read_if_it_fits_one_reply(watcher, stand_in):
    whole = {"features": [{"attributes": {"OBJECTID": n}} for n in range(2)]}
    refusal = {"error": {"code": 400, "message": "Pagination is not supported.", "details": []}}
    stand_in.routes["/MapServer/2/query"] = lambda request: (
        refusal if request.query.keys() & {"resultOffset", "resultRecordCount"} else whole
    )
    assert watcher.add("json", "/MapServer/2") == ["new"] * 2
    whole["exceededTransferLimit"] = True
    watcher.run()
    assert "cannot be paged" in watcher.errors[0]


@pytest.mark.parametrize(
    "fields", [{"options": {"dely": 1}}, {"ignore_lines": ["(visits"]}, {"selector": "[["}]
)
def test_a_wrong_option_is_refused_at_once(watcher, fields):
    with pytest.raises(InputError):
        watcher.add("page", **fields)
