import csv
import io
import json

import pytest
from typer.testing import CliRunner

from tests.support import program, town
from tocsin.cli.main import app

OAK = "Water will be off on Oak Street between 2nd Avenue and 4th Avenue tomorrow from 9 am to 5 pm."


def test_from_a_file_to_a_corrected_incident(tmp_path):
    town.add(data := tmp_path / "data")
    lines = [
        {"id": 7, "text": OAK, "published": "2025-03-03"},
        {"id": "=1+1", "text": "No water on Foo Road today."},
    ]
    (file := tmp_path / "notices.jsonl").write_text(
        "".join(f"{json.dumps(line)}\n" for line in lines) + "{oops\n"
    )

    done = program.run(
        "--data", data, "notices", "add", "--city", "Town", file, "missing.txt", "--format", "jsonl"
    )
    placed, lost = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 2)
    assert (placed["document_id"], placed["timespan_end"]) == ("7", "2025-03-04T17:00:00-05:00")
    assert (placed["geojson"]["type"], lost["geojson"], lost["incident_id"]) == (
        "FeatureCollection",
        None,
        None,
    )

    listed = program.run("--data", data, "notices", "list", "--review", "--format", "csv").stdout
    assert [row["document_id"] for row in csv.DictReader(io.StringIO(listed))] == ["'=1+1"]

    assert [row["id"] for row in program.rows("--data", data, "notices", "reprocess")] == [lost["id"]]

    fix = ["--place", "Farm Road", "--period", "2025-03-05/2025-03-06", "--category", "Water,heating"]
    (fixed,) = program.rows("--data", data, "notices", "correct", lost["id"], *fix)
    assert fixed["timespan_end"] == "2025-03-07T00:00:00-05:00"
    assert fixed["categories"] == ["water", "heating"]
    table = program.run("--data", data, "incidents", "--start", "2025-03-05T12:00").stdout
    assert "Farm Road" in table and "Oak" not in table


def test_adding_says_what_became_of_a_text(tmp_path):
    def notices(*words, text=None):
        done = CliRunner().invoke(
            app, ["--data", str(tmp_path), "notices", *words, "--format", "jsonl"], text
        )
        return json.loads(done.stdout) | {"said": done.stderr}

    town.add(tmp_path)
    add = ("add", "--city", "town", "--published", "2025-03-03", "-")
    first, again = notices(*add, text=OAK), notices(*add, text=OAK)
    assert (first["outcome"], again["outcome"], again["id"]) == ("added", "already_there", first["id"])
    assert "already there" in again["said"]
    tried = notices(*add, "--revises", first["id"], "--dry-run", text="Extended until 6pm")
    assert (tried["timespan_end"], tried["changes"][0]["kind"]) == ("2025-03-04T18:00:00-05:00", "extended")
    fixed = notices("correct", first["id"], "--status", "cancelled")
    assert (fixed["status"], fixed["changed_by"], fixed["text"]) == ("cancelled", "operator", OAK)


@pytest.mark.parametrize("command", [("notices", "list"), ("incidents",)])
def test_an_empty_listing_has_the_header_of_a_full_one(tmp_path, command):
    town.add(tmp_path)

    def run(*words, text=None):
        return CliRunner().invoke(app, ["--data", str(tmp_path), *words], text).stdout

    empty = run(*command, "--format", "csv")
    run("notices", "add", "--city", "town", "-", text=OAK)
    full = run(*command, "--format", "csv")
    assert empty.splitlines() == full.splitlines()[:1] != []


def test_an_empty_path_is_not_the_current_folder_and_a_tilde_is_the_home(tmp_path, monkeypatch):
    town.add(data := tmp_path / "data")
    (tmp_path / "oak.txt").write_text(OAK)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    add = ("--data", data, "notices", "add", "--city", "town")
    done = program.run(*add, "")
    assert (done.returncode, done.stderr) == (1, "tocsin: a path is empty; name a file or a folder\n")
    assert [row["outcome"] for row in program.rows(*add, "~/oak.txt")] == ["added"]
