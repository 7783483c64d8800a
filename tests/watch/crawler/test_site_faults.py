"""A notice is withdrawn or revised only on evidence from its publisher, whatever else the site does."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial

import httpx
import pytest

from tests.support import town
from tests.support.council import page, tagged
from tests.support.standin import Reply, Request, StandIn
from tocsin._core import sqlite
from tocsin._core.clock import DAY, HOUR
from tocsin.app.notices import Notices
from tocsin.app.watch import Monitor
from tocsin.app.watch_notices import WatchedNotices
from tocsin.errors import InputError, NotFoundError
from tocsin.notices.listings import NoticeFilter
from tocsin.streets.city import City

NOTICES = {
    "oak": (
        "Water outage",
        "Water is off on Oak Street between 2nd and 4th Avenue on March 14 from 9:00 to 17:00.",
    ),
    "pine": (
        "Road closure",
        "Pine Street will be closed between 7th and 8th Avenue on March 15 from 8:00 to 12:00.",
    ),
    "elm": (
        "Power cut on Elm Street",
        "Power will be off on Elm Street between 5th and 6th Avenue on March 16.",
    ),
}
OAK = NOTICES["oak"][1]
MILL = "Water is off on Mill Lane on March 21 from 10:00 to 14:00."
ACTIVE = {"Oak": "active", "Pine": "active", "Elm": "active"}

WALLS = {
    "maintenance": page(
        "<h1>Scheduled maintenance</h1><p>Our site will be closed on March 3 from 9:00 to 17:00.</p>"
    ),
    "german": "<h1>Wartungsarbeiten</h1><p>Wir sind ab 18 Uhr wieder für Sie da.</p>",
    "japanese": page("<p>ただいまメンテナンス中です。しばらくお待ちください。</p>"),
    "challenge": "<title>Un instant</title><p>Vérification de votre navigateur. Ray ID: 8f2a</p>",
    "sign-in": page("<h1>{title}</h1><form>Влезте, за да продължите <input type=password></form>"),
    "loading": page("<h1>{title}</h1><div>Cargando</div>"),
    "teaser": page("<h1>{title}</h1><p>{start}</p><form>Sign in <input type=password></form>"),
    "long": page("<h1>Terms of use</h1>" + "<p>You must agree to these terms before you go on.</p>" * 40),
    "firewall": page("<h1>Access denied</h1><p>Your request was cancelled by our firewall.</p>"),
    "plain": "Service temporarily unavailable",
}


def unmarked(content, hours="9:00 to 17:00"):
    """A layout in which nothing names the site's own parts."""
    return f"""<div class=top>Millbrook, a good place to live</div><div class=body>{content}</div>
        <div class=end><p>Was this page useful?</p><p>Office hours: Monday to Friday, {hours}</p></div>"""


class Site:
    """A council's site that is watched for the town."""

    def __init__(self, stand_in, monitor, notices, clock, first_runs):
        self.routes, self.url, self.monitor, self.clock = stand_in.routes, stand_in.url, monitor, clock
        self.store, self._first_runs = notices, first_runs
        self.routes.clear()
        self.draw()
        self._untouched = dict(self.routes), clock.now

    def draw(self, notices=NOTICES, layout=page, folder="/notices"):
        links = entries = ""
        for slug, (title, text) in notices.items():
            self.routes[f"{folder}/{slug}"] = tagged(layout(f"<h1>{title}</h1><p>{text}</p>"))
            links += f'<li><a href="{folder}/{slug}">{title}</a></li>'
            entries += f"<item><title>{title}</title><link>{self.url}{folder}/{slug}</link></item>"
        items = [{"id": f"{folder}/{slug}", "title": t, "text": text} for slug, (t, text) in notices.items()]
        self.routes["/notices"] = tagged(layout(f"<h1>Notices</h1><ul>{links}</ul>"))
        self.routes["/feed"] = tagged(f'<rss version="2.0"><channel>{entries}</channel></rss>')
        self.routes["/items"] = tagged(items)

    def only(self, *slugs, **how):
        self.draw({slug: NOTICES[slug] for slug in slugs}, **how)

    def answer(self, reply, slugs=NOTICES):
        self.routes |= {f"/notices/{slug}": reply for slug in slugs}

    def watch(self, type="list", city="town"):
        """Add the source and run once. Tests that begin alike get a copy of what the first one stored."""
        if (self.routes, self.clock.now) != self._untouched or self.monitor.sources():
            return self._add_and_run(type, city)
        with closing(sqlite3.connect(self.monitor._directory / "state.sqlite")) as db:
            if (type, city) not in self._first_runs:
                raised, stored = self._add_and_run(type, city), sqlite3.connect(":memory:")
                db.backup(stored)
                self._first_runs[type, city] = stored, raised, self.errors, self.clock.now
            stored, raised, self.errors, self.clock.now = self._first_runs[type, city]
            stored.backup(db)
        return raised

    def _add_and_run(self, type, city):
        path = {"list": "/notices", "feed": "/feed", "json": "/items", "page": "/notices/oak"}[type]
        fields = {"name": "council", "type": type, "url": self.url + path, "city": city}
        self.monitor.add(fields | {"options": {"delay": 0}})
        return self.run()

    def run(self, times=1):
        """Gives the kinds of the changes that the runs raised."""
        before = len(self.monitor.changes())
        for _ in range(times):
            self.clock.now += HOUR
            self.errors = self.monitor.run().errors
            assert not any("unexpected" in error for error in self.errors)
        return [change["event_type"].removeprefix("source_") for change in self.monitor.changes()[before:]]

    @property
    def fault(self):
        return self.monitor.sources()[0]["error"]

    @property
    def notices(self):
        found = [each for each in self.store.find(NoticeFilter()) if each.is_relevant]
        named = {
            next((name for name in ("Oak", "Pine", "Elm", "Mill") if name in each.part.text), "?"): each
            for each in found
        }
        assert len(named) == len(found)
        return named

    @property
    def statuses(self):
        return {street: notice.status for street, notice in self.notices.items()}

    @property
    def revisions(self):
        return [
            c.kind for each in self.notices.values() for revision in each.revisions for c in revision.changes
        ]


@pytest.fixture(scope="module")
def blank_data(tmp_path_factory):
    """A data directory with the town and empty stores, which is quicker to copy than to make."""
    folder = tmp_path_factory.mktemp("data")
    town.add(folder)
    with Monitor(folder), Notices(folder):
        return folder


@pytest.fixture(scope="module")
def summarise(blank_data):
    """Reads texts for all the tests, which have most of theirs in common."""
    with Notices(blank_data) as notices:
        yield partial(WatchedNotices.summarise, WatchedNotices(notices))


@pytest.fixture(scope="module")
def stand_in():
    """One for all the tests, so that the site keeps its address."""
    with closing(StandIn()) as server:
        yield server


@pytest.fixture(scope="module")
def first_runs():
    """What a first run on the untouched site stored and raised, by the source's type and city."""
    runs = {}
    yield runs
    for stored, *_ in runs.values():
        stored.close()


@pytest.fixture
def site(blank_data, summarise, first_runs, tmp_path, stand_in, clock, monkeypatch):
    """The many runs here skip the sockets and the start-up work, which test_watch_notices.py covers."""

    def answer(transport, request):
        url = request.url
        asked = Request(request.method, url.path, dict(url.params), request.headers, {})
        reply = stand_in.reply_to(asked)
        return httpx.Response(reply.status, headers=reply.headers, stream=httpx.ByteStream(reply.content))

    town_city = town.city()
    shutil.copytree(blank_data, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    monkeypatch.setattr(WatchedNotices, "summarise", staticmethod(summarise))
    monkeypatch.setattr(City, "open", lambda data, name: town_city)
    monkeypatch.setattr(sqlite, "verify_if_small", lambda path: None)
    with Monitor(tmp_path, clock) as monitor, Notices(tmp_path, clock) as notices:
        yield Site(stand_in, monitor, notices, clock, first_runs)


def redirect(to, status=301):
    return Reply(status=status, headers={"Location": to})


@pytest.mark.parametrize(
    ("type", "city", "slugs"),
    [
        ("list", "town", list(NOTICES)),
        ("feed", "town", ["elm"]),
        ("page", "town", ["oak"]),
        ("page", "", ["oak"]),
        ("list", "", ["oak"]),
        ("list", "", list(NOTICES)),
    ],
)
def test_a_wall_is_a_fault_and_an_edit_behind_it_is_seen_at_once(site, type, city, slugs):
    site.watch(type, city)
    for name, wall in WALLS.items():
        if (
            name in ("maintenance", "long") and not city and type == "page"
        ):  # only meaning tells these from a rewrite
            continue
        for slug in slugs:
            title, text = NOTICES[slug]
            site.answer(wall.format(title=title, start=text[:40]), [slug])
        assert (site.run(), bool(site.errors), bool(site.fault)) == ([], True, True), name
    site.draw()
    assert (site.run(), site.fault, site.monitor.held(), site.revisions) == ([], None, [], [])
    site.draw(NOTICES | {"oak": ("Water outage", OAK.replace("17:00", "19:00"))})
    assert (site.run(), site.revisions) == (["changed"], ["extended"] * bool(city))


def test_a_cut_page_and_the_front_page_at_every_address_are_faults(site):
    site.watch()
    site.answer(f"<main><h1>Water outage</h1><p>{OAK[:50]}", ["oak"])
    assert (site.run(), bool(site.fault)) == ([], True)
    site.answer(page("<h1>Millbrook</h1>" + "".join(f"<p>{text}" for _, text in NOTICES.values())))
    assert (site.run(), len(site.monitor.held())) == ([], 3)


@pytest.mark.parametrize(
    "wall",
    [
        page("<h1>Notices</h1><p>Зареждане…</p>"),
        page("<h1>Anmelden</h1><input type=password><a href=/reset>Passwort vergessen?</a>"),
    ],
)
def test_a_wall_in_front_of_the_list_is_a_fault_for_as_long_as_it_stands(site, wall):
    site.only("oak")
    site.watch()
    site.routes |= {"/notices": wall, "/reset": page("<h1>Passwort vergessen?</h1><p>Rufen Sie uns an.</p>")}
    assert (site.run(3), bool(site.errors)) == ([], True)
    site.only("oak")
    assert (site.run(), site.fault, site.revisions) == ([], None, [])


def test_a_wall_in_front_of_a_new_notice_is_no_document(site):
    site.answer("<h1>Einen Moment</h1><p>Ihr Browser wird geprüft.</p>")
    assert (site.watch(), bool(site.errors)) == ([], True)
    site.draw()
    assert (site.run(), site.fault, site.statuses) == (["new"] * 3, None, ACTIVE)


def test_a_wall_in_a_feed_or_a_json_list_changes_nothing(site):
    site.watch("json")
    for reply in (
        [{"id": "/notices/oak", "text": "Indisponible"}],
        [{"message": "Wartung"}],
        [],
        WALLS["german"],
    ):
        site.routes["/items"] = reply
        site.run(2)
        assert (bool(site.errors), site.statuses, site.revisions) == (True, ACTIVE, [])
    site.draw()
    site.run()
    assert (site.fault, site.statuses, site.revisions) == (None, ACTIVE, [])


@pytest.mark.parametrize(
    ("title", "text", "status"),
    [
        ("Water outage", "This work has been cancelled.", "cancelled"),
        ("Cancelled", "", "cancelled"),
        (
            "Water outage",
            "Crews shut the supply to Oak Street (2nd Avenue to 4th Avenue), March 14, all day.",
            "active",
        ),
        ("Water outage", f"{OAK}</p><p>Update: bottled water is available at the library.", "active"),
    ],
)
def test_a_publishers_rewrite_is_no_wall(site, title, text, status):
    site.watch()
    id = site.notices["Oak"].id
    site.draw(NOTICES | {"oak": (title, text)})
    assert (site.run(), site.fault) == (["changed"], None)
    assert (site.store.notice(id).status, bool(site.store.notice(id).shapes)) == (status, True)


LANDING = page("<h1>Welcome to our new site</h1><a href=/about>About the council</a>")


@pytest.mark.parametrize(
    ("listing", "pages", "slugs"),
    [
        (None, redirect("/"), NOTICES),
        (None, redirect("/about"), NOTICES),
        (redirect("/"), redirect("/"), NOTICES),
        (LANDING, Reply(status=404), NOTICES),
        (LANDING, Reply(status=404), ["oak"]),
        (page("<h1>Notices</h1>"), Reply(status=410), NOTICES),
        (page("<h1>Notices</h1><a href=/about>About the council</a>"), Reply(status=403), NOTICES),
    ],
)
def test_a_redesign_withdraws_nothing_until_the_operator_confirms_it(site, listing, pages, slugs):
    site.only(*slugs)
    site.watch()
    site.routes |= {"/": LANDING, "/about": page("<h1>About the council</h1><p>We have nine members.</p>")}
    site.routes["/notices"] = listing or site.routes["/notices"]
    site.answer(pages)
    assert "removed" not in site.run(3)
    assert (site.revisions, len(site.monitor.held())) == ([], len(slugs))
    assert "tocsin watch confirm council" in site.errors[0]
    assert site.monitor.confirm("council") == len(slugs)
    assert set(site.statuses.values()) == {"withdrawn"}
    assert (site.run(), site.monitor.held(), site.fault) in [([], [], None), (["new"], [], None)]  # "About"
    with pytest.raises(NotFoundError, match="nothing of council waits"):
        site.monitor.confirm("council")


@pytest.mark.parametrize("type", ["list", "feed", "json"])
def test_an_emptied_source_is_held_and_may_be_dismissed(site, type):
    site.watch(type)
    site.only()
    site.answer(Reply(status=404))
    assert (site.run(2), len(site.monitor.held())) == ([], 3)
    assert (site.monitor.dismiss("council"), site.fault) == (3, None)
    assert (site.run(3), site.fault, site.statuses) == ([], None, ACTIVE)
    site.draw()
    assert (site.run(), site.monitor.held()) == ([], [])


def test_items_that_leave_after_their_end_need_no_answer(site):
    site.watch("json")
    site.clock.now += 20 * DAY
    site.only()
    assert (site.run(), site.fault, site.revisions) == (["removed"] * 3, None, [])


@pytest.mark.parametrize(
    ("type", "old_pages", "layout"),
    [
        ("list", Reply(status=404), page),
        ("list", None, page),
        ("list", redirect("/"), unmarked),
        ("feed", Reply(status=410), page),
        ("json", None, page),
    ],
)
def test_the_same_notices_at_new_addresses_stay_the_same(site, type, old_pages, layout):
    site.watch(type)
    ids = {each.id for each in site.notices.values()}
    site.routes["/"] = LANDING
    site.draw(folder="/news", layout=layout)
    if old_pages:
        site.answer(old_pages)
    assert (site.run(), site.fault, site.run(2), site.fault) == ([], None, [], None)
    assert ({each.id for each in site.notices.values()}, site.revisions) == (ids, [])
    assert type == "json" or site.notices["Oak"].url == f"{site.url}/news/oak"
    assert len(site.monitor.documents(everything=True)) == 3


def test_a_page_that_is_renamed_and_edited_is_the_same_notice(site):
    site.watch()
    edited = {"oak-2": ("Water outage", OAK.replace("17:00", "19:00"))}
    site.draw(NOTICES | edited)
    site.answer(redirect("/notices/oak-2"), ["oak"])
    assert site.run() == ["changed"]
    site.draw({"pine": NOTICES["pine"], "elm": NOTICES["elm"]} | edited)
    assert (site.run(3), site.fault, site.statuses, site.revisions) == ([], None, ACTIVE, ["extended"])


def test_the_same_words_a_week_later_are_another_notice(site):
    notice = "Water outage", "No water tomorrow on Oak Street between 2nd and 4th Avenue."
    site.draw({"first": notice})
    site.watch()
    site.clock.now += 7 * DAY
    site.draw({"second": notice})
    assert site.run() == ["new"]


@pytest.mark.parametrize("slugs", [NOTICES, ["oak"]])
def test_pages_that_fail_are_a_fault(site, slugs):
    site.watch()
    site.answer(Reply(status=500), slugs)
    assert (site.run(3), site.statuses) == ([], ACTIVE)
    assert "500" in site.errors[0]
    assert "500" in site.fault


@pytest.mark.parametrize("was_read", [False, True])
def test_a_list_that_a_script_draws_is_a_fault(site, was_read):
    if was_read:
        site.only("oak")
        site.watch()
    site.routes["/notices"] = page("<h1>Notices</h1><div id=app></div><script src=/app.js></script>")
    assert site.watch() == site.run() == []
    assert "a script draws it" in site.errors[0]


@pytest.mark.parametrize(
    ("staying", "reply"),
    [
        (["pine", "elm"], Reply(status=404)),
        (["pine", "elm"], Reply(status=403)),
        (["pine"], redirect("/login", 302)),
        (["pine"], page("<h1>Seite nicht gefunden</h1>")),
        ([], Reply(status=404)),
    ],
)
def test_a_notice_that_is_taken_down_is_withdrawn_after_a_second_look(site, staying, reply):
    site.only("oak", *staying)
    site.watch()
    site.only(*staying)
    site.routes["/login"] = page("<form>Name <input type=password></form>")
    site.answer(reply, ["oak", "no-such-page-tocsin"])
    assert (site.run(), site.fault) == ([], None)
    site.clock.now += HOUR
    assert site.monitor.run_due().events_created == 1
    assert (site.run(2), site.fault, site.statuses["Oak"]) == ([], None, "withdrawn")


def test_a_refusal_of_every_page_withdraws_nothing(site):
    site.watch()
    site.only("pine", "elm")
    site.answer(Reply(status=403))
    assert (site.run(3), site.statuses) == ([], ACTIVE)


@pytest.mark.parametrize("type", ["list", "page"])
def test_a_new_layout_or_footer_is_no_edit(site, type):
    site.watch(type)
    site.draw(layout=unmarked)
    assert site.run() == []
    site.draw(layout=lambda content: unmarked(content, "8:00 to 16:00"))
    assert (site.run(), site.fault) == ([], None)
    site.draw(NOTICES | {"oak": ("Water outage", OAK.replace("17:00", "19:00"))}, unmarked)
    assert (site.run(), site.revisions) == (["changed"], ["extended"])
    site.draw(NOTICES | {"oak": ("Water outage", OAK.replace("17:00", "19:00"))})
    assert (site.run(), site.revisions) == ([], ["extended"])


def test_an_unmarked_footer_of_a_lone_page_is_no_edit_but_its_details_are(site):
    def draw(office, day):
        details = f"<div><p>The water is also off on March {day} from 9:00 to 12:00.</p></div>"
        site.routes["/notices/oak"] = (
            f"<main><div><h1>Water outage</h1><p>{OAK}</div>{details}<hr><p>{office}</main>"
        )

    draw("Town Hall, 12 Main Street. Open Monday to Friday, 9 am to 5 pm.", 20)
    site.watch("page")
    draw("From 1 April we see visitors on Tuesdays only, 10:00-14:00.", 20)
    assert site.run() == []
    draw("From 1 April we see visitors on Tuesdays only, 10:00-14:00.", 21)
    assert site.run() == ["changed"]
    for day in (22, 23):
        site.routes["/notices/oak"] = page(
            f"<h1>Water outage</h1><p>{OAK}<hr><p>It is also off on March {day}."
        )
        assert site.run() == ["changed"]


OFFICE = "Town Hall, Main Street and 5th Avenue. Open Monday to Friday, 8 a.m. to 5 p.m."


def in_a_table(content, footer=OFFICE):
    """An old site's layout, which has no heading, and names neither its menu nor its footer."""
    title = content.partition("</h1>")[0].removeprefix("<h1>")
    menu = "<a href=/>Home</a><br><a href=/jobs>Jobs</a><br><a href=/about>About</a>"
    return f"""<title>Millbrook - {title}</title><table><tr><td colspan=2><b>Millbrook</b>
        <tr><td>{menu}<td>{content.replace("h1>", "b>")}<tr><td colspan=2>{footer}</table>"""


def in_boxes(content, footer="Find us at Main Street and 5th Avenue."):
    return f"<div>{content}</div><div><p>{footer}<p>© Millbrook <a href=/privacy>Privacy</a></div>"


@pytest.mark.parametrize(("type", "layout"), [("list", in_a_table), ("page", in_a_table), ("list", in_boxes)])
def test_an_unmarked_menu_and_footer_are_no_part_of_a_notice(site, type, layout):
    site.only("elm", "oak", layout=layout)
    assert (set(site.watch(type)), site.fault) == ({"new"}, None)
    oak = site.notices["Oak"]
    assert (len(oak.periods), len(oak.shapes), "Main Street" in oak.part.text) == (1, 1, False)
    site.only("elm", "oak", layout=lambda content: layout(content, OFFICE.replace("Friday", "Thursday")))
    assert (site.run(), site.fault) == ([], None)
    site.answer(layout("<h1>Water outage</h1><p>Недостъпен от 03.03.2026 до 05.03.2026."), ["oak"])
    assert (site.run(), bool(site.fault), site.revisions) == ([], True, [])


@pytest.mark.parametrize(
    ("text", "last", "is_read"),
    [
        (OAK, MILL, True),
        (NOTICES["elm"][1], "From 9:00 to 17:00.", True),
        (OAK, "Open weekdays 8 to 4.", False),
    ],
)
def test_the_last_lines_of_a_notice_are_no_footer(site, text, last, is_read):
    site.routes["/notices/oak"] = f"<div><h1>Works</h1><p>{text}</div><div>{last}</div><p>© Millbrook"
    site.watch("page")
    assert (last in "".join(each.part.text for each in site.store.find(NoticeFilter()))) == is_read


def test_a_menu_that_was_taken_for_the_list_leaves_it_without_a_question(site):
    menu = "<a href=/jobs>Jobs</a> <a href=/about>About</a>"
    site.routes |= {"/jobs": page("<h1>Jobs</h1><p>We are hiring."), "/about": LANDING}
    site.routes["/notices"] = f"<div>{menu}</div><h1>Notices</h1>"
    assert site.watch(city="") == ["new"] * 2
    site.routes["/notices"] = f"<nav>{menu}</nav><h1>Notices</h1>"
    assert (site.run(), site.fault) == ([], None)


def test_a_link_cancels_a_page_that_has_no_heading(site):
    title = NOTICES["elm"][0]
    site.only("elm", layout=in_a_table)
    site.watch()
    site.routes["/notices"] = in_a_table(f"<h1>Notices</h1><p><a href=/notices/elm>CANCELLED: {title}</a>")
    assert (site.run(), site.statuses) == (["changed"], {"Elm": "cancelled"})


def test_a_new_layout_may_bring_another_heading(site):
    site.watch("page")
    site.routes["/notices/oak"] = f"<div id=news><h1>Millbrook news</h1><p>Print this page<p>{OAK}</div>"
    assert (site.run(), site.fault) == ([], None)


def test_with_no_city_a_text_that_every_address_shows_is_a_wall(site):
    site.watch("page", city="")
    site.answer(WALLS["long"], ["oak", "no-such-page-tocsin"])
    assert (site.run(), len(site.monitor.held())) == ([], 1)


@pytest.mark.parametrize(
    ("text", "is_sound"),
    [("There are no current notices.", True), ("Няма съобщения.", True), ("Site unavailable.", False)],
)
def test_a_list_that_is_empty_from_the_start_is_sound_if_it_says_so(site, text, is_sound):
    site.routes["/notices"] = page(f"<h1>Notices</h1><p>{text}</p><script src=/menu.js></script>")
    assert (site.watch(city=""), site.fault is None) == ([], is_sound)


def test_two_notices_may_give_way_to_a_new_one(site):
    site.only("oak", "pine")
    site.watch()
    site.only("elm")
    site.answer(Reply(status=404), ["oak", "pine"])
    assert (site.run(), site.fault) == (["new"], None)
    assert (site.run(), site.fault) == (["removed"] * 2, None)


def test_a_page_may_be_cleared_once_its_notice_is_over(site):
    site.watch("page")
    site.clock.now += 20 * DAY
    site.draw({"oak": ("Water outage", "None is planned at present.")})
    assert (site.run(), site.fault, site.revisions) == (["changed"], None, [])


def test_a_heading_alone_does_not_become_the_notice(site):
    site.draw({"oak": NOTICES["elm"]})
    site.watch("page")
    site.draw({"oak": (NOTICES["elm"][0], "There are no closures at this time.")})
    site.run()
    assert site.revisions in ([], ["cancelled"])


def test_the_further_pages_of_a_feed_are_read(site):
    def feed(slug, following):
        entry = f"<entry><id>{slug}</id><title>Works</title><content>{NOTICES[slug][1]}</content></entry>"
        link = f'<link rel="next" href="{following}"/>'
        return tagged(f'<feed xmlns="http://www.w3.org/2005/Atom">{link}{entry}</feed>')

    site.routes |= {"/feed": feed("oak", "/feed/2"), "/feed/2": feed("pine", "3")}
    assert (site.watch("feed", city=""), site.fault) == (["new"] * 2, None)
    site.routes["/feed/3"] = feed("elm", "/feed")
    assert (site.run(), site.fault) == (["new"], None)
    site.routes["/feed/2"] = Reply(status=500)
    assert site.run(2) == []
    assert "page 2 of the feed" in site.fault


def test_a_line_on_every_page_is_the_sites_unless_it_speaks_of_the_notices(site):
    site.watch()
    warning = "<p>This web site will be down for maintenance on March 9 from 2:00 to 4:00.</p>"
    site.draw(layout=lambda content: page(warning + content))
    assert site.run() == []
    site.draw(
        {slug: (title, f"{text}<p>This work has been cancelled.") for slug, (title, text) in NOTICES.items()}
    )
    assert (site.run(), set(site.statuses.values())) == (["changed"] * 3, {"cancelled"})


ARTICLE = f"<article><h1>Water outage</h1><p>{OAK}</p></article>"


@pytest.mark.parametrize(
    ("path", "markup"),
    [
        ("/notices/oak", page(f"<div class=alert>Cancelled</div>{ARTICLE}")),
        (
            "/notices/oak",
            f"<header>Millbrook</header><p role=alert>This work has been cancelled.<main>{ARTICLE}",
        ),
        (
            "/notices/oak",
            page(f"<div>Cancelled</div><article><header><h1>Water outage</h1></header><p>{OAK}</article>"),
        ),
        ("/notices/oak", page(f"<aside>CANCELLED</aside><h1>Water outage</h1><p>{OAK}")),
        ("/notices", page("<h1>Notices</h1><ul><li><a href=/notices/oak>CANCELLED: Water outage</a>")),
        ("/notices", page("<h1>Notices</h1><ul><li><a href=/notices/oak>Water outage (cancelled)</a>")),
        (
            "/notices",
            page("<h1>Notices</h1><table><tr><td><a href=/notices/oak>Water outage</a><td>Cancelled"),
        ),
    ],
)
def test_a_cancellation_beside_the_article_counts(site, path, markup):
    site.only("oak")
    site.watch()
    site.routes[path] = tagged(markup)
    assert (site.run(2), site.statuses) == (["changed"], {"Oak": "cancelled"})
    site.only("oak")
    assert (site.run(), site.statuses) == (["changed"], {"Oak": "active"})


def test_a_banner_of_the_whole_site_cancels_nothing(site):
    def layout(content):
        return f"<p role=alert>This event has been cancelled.</p>{page(content)}"

    site.watch()
    site.draw(layout=layout)
    assert site.run() == []
    site.draw(NOTICES | {"oak": ("Water outage", OAK.replace("17:00", "19:00"))}, layout)
    assert (site.run(), site.statuses) == (["changed"], ACTIVE)


def test_a_page_that_holds_another_announcement_ends_the_last(site):
    site.watch("page")
    site.draw({"oak": ("Water outage", MILL)})
    assert (site.run(), site.statuses) == (["changed"], {"Oak": "withdrawn", "Mill": "active"})
    site.draw({"oak": ("Water outage", "None is planned at present.")})
    assert (site.run(), site.statuses["Mill"]) == ([], "active")
    site.monitor.confirm("council")
    assert (site.statuses["Mill"], site.run(), site.fault) == ("withdrawn", [], None)


def test_an_edit_of_a_page_leaves_its_tomorrow_alone(site):
    text = "No water tomorrow on Oak Street between 2nd and 4th Avenue."
    site.draw({"oak": ("Water outage", text)})
    site.watch("page")
    site.clock.now += DAY
    site.draw({"oak": ("Water outage", f"{text} We apologise.")})
    assert (site.run(), site.revisions) == (["changed"], [])


def test_two_notices_under_two_headings_are_two(site):
    def both(first):
        return page(f"<h1>Current works</h1><h2>Water outage</h2><p>{first}<h2>Water outage</h2><p>{MILL}")

    site.routes["/notices/oak"] = both(OAK)
    site.watch("page")
    assert site.statuses == {"Oak": "active", "Mill": "active"}
    site.routes["/notices/oak"] = page(f"<h1>Current works</h1><h2>Water outage</h2><p>{MILL}")
    assert (site.run(), site.statuses) == (["changed"], {"Oak": "withdrawn", "Mill": "active"})
    assert site.revisions == ["withdrawn"]


@pytest.mark.parametrize(
    "outer",
    [
        '<meta http-equiv="Refresh" content="0; URL=\'/inner\'"><p>You are being redirected.',
        page("<h1>Water outage</h1><iframe src=/inner></iframe><iframe src=//video.invalid/1></iframe>"),
        "<frameset><frame src=/missing><frame src=/inner></frameset>",
    ],
)
def test_a_notice_behind_a_refresh_or_in_a_frame_is_followed(site, outer):
    site.routes |= {"/notices/oak": tagged(outer), "/inner": tagged(f"<p>{OAK}")}
    site.watch()
    site.routes["/inner"] = tagged(f"<p>{OAK.replace('17:00', '19:00')}")
    assert (site.run(), site.statuses, site.revisions) == (["changed"], ACTIVE, ["extended"])
    site.routes["/inner"] = Reply(status=500)
    assert (site.run(), bool(site.fault)) == ([], True)


@pytest.mark.parametrize(
    "pager",
    [
        "<a rel=next href=/archive/b>Weiter</a>",
        "<nav class=pagination><a href=/archive/b>Следваща »</a></nav>",
        "<div class=pager><ul><li class=next><b><a href=/archive/b>Suivant</a></b></ul></div>",
        "<a href=/notices>1</a> <a href=/notices/2>2</a>",
        "<a href=?page=2>Older</a>",
        "<a href=?seite=2>Ältere</a>",
    ],
)
def test_the_further_pages_of_a_list_are_read(site, pager):
    def listing(slug, more=""):
        return page(f"<h1>Notices</h1><ul><li><a href=/notices/{slug}>{NOTICES[slug][0]}</a></ul>{more}")

    second = listing("pine", "<a rel=next href=/third>More</a>")
    site.routes["/notices"] = lambda request: second if request.query else listing("oak", pager)
    site.routes |= {"/archive/b": second, "/notices/2": second, "/third": listing("elm")}
    assert (site.watch(city=""), site.fault) == (["new"] * 3, None)
    site.routes["/third"] = Reply(status=500)
    assert site.run(2) == []
    assert "page 3 of the list" in site.fault


def test_a_renamed_source_keeps_its_notices_and_a_removed_one_may_withdraw_them(site):
    monitor = site.monitor
    site.watch()
    monitor.add({"name": "other", "url": f"{site.url}/notices/oak", "options": {"delay": 0}})
    monitor.switch("other", False)
    monitor.add({"name": "other", "url": f"{site.url}/notices/elm"})
    for taken in ("other", "no/name"):
        with pytest.raises(InputError, match="choose another"):
            monitor.rename("council", taken)
    monitor.rename("council", "Town hall")
    site.draw(NOTICES | {"oak": ("Water outage", OAK.replace("17:00", "19:00"))})
    assert (site.run(), site.revisions, site.notices["Oak"].source) == (
        ["changed"],
        ["extended"],
        "Town hall",
    )

    assert (monitor.remove("Town hall"), site.statuses) == (3, ACTIVE)
    assert monitor.remove("Town hall", withdraw_notices=True) == 3
    assert {(each.status, each.changed_by) for each in site.notices.values()} == {("withdrawn", "operator")}
    fields = {"name": "Town hall", "type": "list", "url": f"{site.url}/notices", "city": "town"}
    monitor.add(fields | {"options": {"delay": 0}})
    assert (site.run(), site.statuses) == ([], ACTIVE)
