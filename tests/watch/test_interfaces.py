"""The monitor's routes and commands."""

import json

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from tests.support.repository import Repository
from tocsin.app.scheduler import Scheduler
from tocsin.cli.main import app
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.site import Site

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


def test_the_commands(tmp_path, repository):
    def watch(*words):
        done = CliRunner().invoke(app, ["--data", str(tmp_path / "data"), "watch", *words])
        assert done.exit_code == 0, done.exception
        return done.stdout

    watch("add", "docs", str(repository.folder))
    assert "changes: 120 (a dry run" in watch("run", "--dry-run")
    watch("run")
    repository.commit({"100.md": "# Page\x1b[2J"})
    assert json.loads(watch("run", "--format", "jsonl"))["events_created"] == 1
    assert watch("diff", "121").endswith("-# Page 100\n+# Page [2J\n")
    watch("ignore", "121")
    change = json.loads(watch("changes", "--status", "ignored", "--format", "jsonl"))
    assert (change["id"], change["source_path"], change["created_at"][-6:]) == ("121", "100.md", "+00:00")
    for listing, text in {
        "sources": "docs",
        "documents": "219.md",
        "runs": "dry_run",
        "changes": "ignored",
    }.items():
        assert all(text in watch(listing, "--format", style) for style in ("table", "csv", "jsonl"))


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


def test_held_documents_are_answered_by_command(tmp_path, repository):
    def watch(*words):
        return CliRunner().invoke(app, ["--data", str(tmp_path / "data"), "watch", *words])

    watch("add", "docs", str(repository.folder))
    watch("run")
    repository.commit({f"{number}.md": None for number in range(100, 140)})
    held = watch("run")
    assert (held.exit_code, "tocsin watch confirm docs" in held.stderr) == (1, True)
    first = json.loads(watch("held", "--format", "jsonl").stdout.splitlines()[0])
    assert watch("rename", "docs", "guide").stdout == "Renamed docs to guide\n"
    assert watch("dismiss", "guide").stdout == "Documents kept: 40\n"
    assert watch("confirm", "guide", first["id"]).stdout == "Documents confirmed: 1\n"
    assert watch("run").exit_code == 0
