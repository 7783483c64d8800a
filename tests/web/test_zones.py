"""The zones' routes and feeds."""

from datetime import UTC, date, datetime

import feedparser
import icalendar
import pytest

from tests.support import town
from tests.support.alerts import LONGER, OAK, PINE, Hook, Resident, circle
from tests.support.standin import Reply, eventually
from tocsin.notices import corrections

TOKEN = "a-long-token"
SIGNED_IN = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def resident(workspace, stand_in):
    town.add(workspace.directory)
    return Resident(workspace, Hook(stand_in))


def events(client, url):
    response = client.get(url).raise_for_status()
    assert response.headers["content-type"] == "text/calendar; charset=utf-8"
    return icalendar.Calendar.from_ical(response.content).walk("VEVENT")


def entries(client, url):
    feed = feedparser.parse(client.get(url).raise_for_status().content)
    assert (feed.version, feed.bozo) == ("atom10", False)
    return feed.entries


def add_home(client, headers=None):
    made = client.post("/api/v1/zones", json={"name": "home", "area": circle()}, headers=headers)
    assert made.status_code == 201
    return made.json()["properties"]


def test_zones_targets_and_alerts_through_the_api(resident, connect):
    client, hook = connect(), resident.hook
    zone = add_home(client)
    assert zone["timezone"] == "America/Toronto"
    path = f"/api/v1/zones/{zone['id']}"
    assert client.patch(path, json={"targets": ["nobody"]}).status_code == 404
    assert client.patch(path, json={"area": {"type": "polygon", "geometry": {}}}).status_code == 400
    (target,) = client.get("/api/v1/targets").json()
    assert client.patch(path, json={"targets": ["phone"]}).json()["properties"]["targets"] == [target["id"]]
    assert client.post(f"/api/v1/targets/{target['id']}/test").json() == {"ok": True, "error": None}

    hook.answer(Reply(status=500))
    resident.publish(OAK)
    eventually(lambda: client.get("/api/v1/targets").json()[0]["last_error"])
    hook.answer(Reply())
    (alert,) = client.get("/api/v1/alerts", params={"state": "pending"}).json()
    client.post(f"/api/v1/alerts/{alert['id']}/retry").raise_for_status()
    eventually(lambda: client.get("/api/v1/alerts", params={"state": "sent", "zone": zone["id"]}).json())
    assert "council" in client.get("/api/v1/zones/choices").json()["sources"]

    assert client.delete(path).status_code == 204
    assert client.get("/api/v1/zones").json()["features"] == []
    assert client.get(zone["feeds"]["atom"]).status_code == 404


def test_only_a_zones_feeds_are_open_and_only_until_they_are_renewed(resident, connect):
    for public_view in (False, True):
        client = connect(token=TOKEN, public_view=public_view)
        for path in ("zones", "zones/choices", "targets", "alerts"):
            assert client.get(f"/api/v1/{path}").status_code == 401
    client = connect(token=TOKEN)
    old = add_home(client, SIGNED_IN)["feeds"]
    assert [client.get(url).status_code for url in old.values()] == [200, 200]
    tag = client.get(old["atom"]).headers["etag"]
    assert client.get(old["atom"], headers={"If-None-Match": tag}).status_code == 304
    new = client.post("/api/v1/zones/home/renew", headers=SIGNED_IN).json()["properties"]["feeds"]
    assert [client.get(url).status_code for url in (*old.values(), *new.values())] == [404, 404, 200, 200]


@pytest.mark.parametrize("whose", ["zone", "resident"])
def test_feeds_follow_an_incident_and_the_calendar_updates_in_place(resident, connect, whose):
    client = connect()
    resident.publish(f"{OAK} <script>x</script>\x0b\nEND:VEVENT")
    resident.publish(PINE, "pine")
    if whose == "zone":
        feeds = add_home(client)["feeds"]
    else:
        asked = {"city": "town", "address": "Oak Street and 3rd Avenue", "radius": 100}
        feeds = client.get("/api/v1/subscription", params=asked).json()["properties"]["feeds"]
    assert client.head(feeds["calendar"]).status_code == 200
    (entry,) = entries(client, feeds["atom"])
    assert (entry.content[0].type, "<script>x</script>" in entry.content[0].value) == ("text/plain", True)

    seen, titles, ids = [], [], set()
    for text in (None, LONGER, f"Cancelled: {LONGER}"):
        if text:
            resident.publish(text)
        (event,) = events(client, feeds["calendar"])
        seen.append((event.uid, event.sequence, event["status"], event.end))
        newest = entries(client, feeds["atom"])[0]
        titles.append(newest.title.split()[0])
        ids.add(newest.id)
    uid, ends = seen[0][0], [datetime(2025, 3, day, 22, tzinfo=UTC) for day in (4, 7)]
    assert seen == [
        (uid, 0, "CONFIRMED", ends[0]),
        (uid, 1, "CONFIRMED", ends[1]),
        (uid, 2, "CANCELLED", ends[1]),
    ]
    assert (titles, len(ids)) == (["Water", "Extended:", "Cancelled:"], 3)


def test_each_period_is_an_entry_and_a_dropped_one_is_cancelled(resident, connect):
    client = connect()
    url = add_home(client)["feeds"]["calendar"]
    closed = "Oak Street is closed between 2nd and 4th Avenue on March 5{}."
    resident.publish(closed.format(" and March 12"))
    assert [(each.start, each.end) for each in events(client, url)] == [
        (date(2025, 3, day), date(2025, 3, day + 1)) for day in (5, 12)
    ]
    resident.publish(closed.format(""))
    assert [each["status"] for each in events(client, url)] == ["CONFIRMED", "CANCELLED"]
    resident.publish(closed.format("").replace("Oak", "Pine"))
    assert [each["status"] for each in events(client, url)] == ["CANCELLED"] * 2


def test_the_words_of_a_deleted_incident_leave_the_public_feeds(resident, connect):
    client = connect(token=TOKEN, public_view=True)
    (notice,) = resident.publish(f"{OAK} Ask for Jane Roe.")
    about = client.get("/api/v1/subscription", params={"city": "town", "address": "20 Main Street"}).json()
    urls = about["properties"]["feeds"].values()
    assert all("Roe" in client.get(url).text.replace("\r\n ", "") for url in urls)
    resident.workspace.notices.correct(notice.id, corrections.parse({"relevant": False}))
    assert not any("Roe" in client.get(url).text.replace("\r\n ", "") for url in urls)
    assert events(client, about["properties"]["feeds"]["calendar"])[0]["status"] == "CANCELLED"


def test_a_resident_needs_the_public_view_and_leaves_no_trace(resident, connect, workspace):
    resident.publish(OAK)
    resident.zones.detector.detect()
    closed, public = connect(token=TOKEN), connect(token=TOKEN, public_view=True)
    with resident.zones._database.reading() as db:
        before = list(db.iterdump())

    def ask(client, **more):
        return client.get("/api/v1/subscription", params={"city": "town", "address": "20 Main Street"} | more)

    about = ask(public).json()["properties"]
    assert (about["place"], about["incidents"]) == ("Main Street № 20", 1)
    assert ask(public, category="traffic").json()["properties"]["incidents"] == 0
    assert (
        len(entries(public, about["feeds"]["atom"])) == len(events(public, about["feeds"]["calendar"])) == 1
    )
    assert ask(closed).status_code == closed.get(about["feeds"]["atom"]).status_code == 401
    for wrong in ({"radius": 50_000}, {"address": "1 Nowhere Road"}, {"address": ""}, {"lat": 10, "lon": 45}):
        assert ask(public, **wrong).status_code == 400
    with resident.zones._database.reading() as db:
        assert list(db.iterdump()) == before


def test_the_offered_demo_has_its_own_store_and_alerts_of_each_sort_and_sends_none(connect, stand_in):
    client = connect()
    demo, real = (client.get(f"{prefix}/api/v1/status").json() for prefix in ("/demo", ""))
    assert (demo["demo"], demo["records"] > 10_000, real["demo"], real["records"]) == (True, True, False, 0)
    sorts = {(alert["topic"], alert["reason"]) for alert in client.get("/demo/api/v1/alerts").json()}
    assert sorts >= {("incident", "new"), ("incident", "extended"), ("hotspot", "new")}
    client.post("/demo/api/v1/targets", json={"name": "hook", "url": Hook(stand_in).url}).raise_for_status()
    tested = client.post("/demo/api/v1/targets/hook/test").json()
    assert (tested["error"], stand_in.requests) == ("the demo sends nothing", [])
