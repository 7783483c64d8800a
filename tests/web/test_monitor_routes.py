"""The monitor's JSON routes."""

import pytest
from fastapi.testclient import TestClient

from tests.support.repository import Repository
from tocsin.app.scheduler import Scheduler
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site

TOKEN = "a long random secret"


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "docs")
    repository.commit({f"{number}.md": f"# Page {number}" for number in range(100, 220)})
    return repository


@pytest.fixture
def admin(open_workspace):
    workspace = open_workspace("offline = true")
    app = create_app(Site(workspace, Scheduler(workspace), Policy(token=TOKEN, public_view=True)))
    return TestClient(app, "http://localhost/admin/monitor/", headers={"Authorization": f"Bearer {TOKEN}"})


def test_visitors_and_unknown_routes_get_the_exact_refusals(admin):
    unknown = [("GET", "run"), ("GET", "../x"), ("GET", "../../x"), ("POST", "../../health")]
    for method, path in unknown + [("POST", f"events/{id}/ignore") for id in ("x", 7, 10**30)]:
        reply = admin.request(method, path)
        assert (reply.status_code, reply.json()) == (404, {"error": "Not found"})
    del admin.headers["Authorization"]
    for method, path in [("GET", "events"), ("GET", "x"), ("POST", "run")]:
        reply = admin.request(method, path, headers={"Accept": "text/html"})
        assert (reply.status_code, reply.json()) == (401, {"error": "Unauthorized"})
    assert admin.get("http://localhost/health").json()["ok"] is True


def test_from_a_preview_to_a_consumed_change(admin, repository):
    source = {"name": "docs", "url": str(repository.folder)}
    preview = admin.post("preview", json=source).json()
    assert (preview["total"], preview["documents"][0]["title"]) == (120, "Page 100")
    assert admin.get("sources").json() == []
    assert [admin.post("sources", json=source).status_code for _ in range(2)] == [201, 400]

    run = admin.post("run").json()
    (row,) = admin.get("runs").json()
    assert run == {"runId": row["run_id"], "sourcesScanned": 1, "documentsSeen": 120, "eventsCreated": 120}
    limits = {"": 100, "x": 100, "nan": 100, "0.5": 100, "-3": 100, "2.9": 2, "1e999": 120}
    assert {limit: len(admin.get("events", params={"limit": limit}).json()) for limit in limits} == limits
    assert admin.get("events/1/diff").json()["diff"].endswith("+# Page 100")

    for action, status in [("ignore", "ignored"), ("acknowledge", "acknowledged"), ("consume", "consumed")]:
        assert admin.post(f"events/1/{action}").json() == {"ok": True}
        (event,) = admin.get("events", params={"status": status}).json()
        assert (event["title"], bool(event["consumed_at"])) == ("Page 100", status == "consumed")

    admin.patch("sources/docs", json={"enabled": False})
    assert admin.post("run").json()["sourcesScanned"] == 0
    admin.delete("sources/docs")
    assert (admin.get("documents").json(), admin.get("events").json()[0]["id"]) == ([], 2)


def test_held_documents_are_answered_by_route(admin, repository):
    admin.post("sources", json={"name": "docs", "url": str(repository.folder)})
    admin.post("run")
    repository.commit({f"{number}.md": None for number in range(100, 140)})
    assert admin.post("run").status_code == 500
    held = admin.get("held").json()
    assert (len(held), held[0]["status"], admin.get("sources").json()[0]["held"]) == (40, "pending", 40)
    assert admin.patch("sources/docs", json={}).status_code == 400
    assert admin.patch("sources/docs", json={"name": "Hand book"}).json() == {"ok": True}
    assert admin.post("sources/Hand book/confirm?document=9999").status_code == 404
    assert admin.post(f"sources/Hand book/dismiss?document={held[0]['id']}").json()["documents"] == 1
    assert admin.post("sources/Hand book/confirm").json()["documents"] == 39
    assert admin.post("run").json()["eventsCreated"] == 0
