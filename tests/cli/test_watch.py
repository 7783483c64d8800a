"""The `watch` commands."""

import json
from functools import cache

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.support.repository import Repository
from tocsin.cli.main import app


@pytest.fixture(autouse=True)
def commands_built_once(monkeypatch):
    monkeypatch.setattr("typer.testing._get_command", cache(get_command))


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "docs")
    repository.commit({f"{number}.md": f"# Page {number}" for number in range(100, 220)})
    return repository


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
