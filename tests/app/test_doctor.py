import json
import os
import threading

import pytest

from tests.support import program, town
from tests.support.council import Council
from tests.support.model import ModelServer, failure
from tests.support.standin import Reply
from tests.support.world import World
from tocsin._core import clock
from tocsin.app import health
from tocsin.app.doctor import Check, examine, run_together
from tocsin.app.watch import Monitor
from tocsin.app.workspace import Workspace
from tocsin.app.zones import Zones


def findings(directory, *, offline=True):
    return {each.subject: each for each in examine(directory, offline=offline)}


def faults(directory, *, offline=True):
    return {
        name: each.detail
        for name, each in findings(directory, offline=offline).items()
        if each.verdict == "fault"
    }


@pytest.fixture
def home(stand_in, tmp_path):
    """Every kind of service, each on the stand-in and in order."""
    world, model = World(stand_in, tmp_path), ModelServer(stand_in)
    world.events.publish(clock.now() // 900 * 900)
    model.script("greeting", {"greeting": "Hello"})
    stand_in.routes["/nominatim"] = []
    more = (
        f'{model.toml}\n[geocoders.town]\nuse = ["nominatim"]\nnominatim_url = "{stand_in.url}/nominatim"\n'
    )
    directory = world.data_directory(tmp_path / "data", more=more)
    town.add(directory)
    council = Council(stand_in)
    council.publish("oak", "Water outage", "Water is off on Oak Street.")
    with Monitor(directory) as monitor:
        monitor.add(
            {"name": "council", "type": "page", "url": council.url_of("oak"), "options": {"delay": 0}}
        )
    return directory


def test_each_service_is_asked_and_nothing_is_kept(home):
    found = findings(home, offline=False)
    assert {name for name, each in found.items() if each.verdict != "ok"} == {"feed acled", "outage alerts"}
    assert {"feed gdelt-events", "feed usgs", "model", "nominatim for town", "watch council"} <= found.keys()
    with Workspace(home) as workspace:
        assert (health.table(workspace)["records"].sum(), workspace.monitor.documents()) == (0, [])


def test_each_broken_service_is_named_with_its_cure(home, stand_in):
    stand_in.routes = {path: Reply(status=500) for path in stand_in.routes}
    stand_in.routes |= {path: failure(401) for path in stand_in.routes if path.endswith("completions")}
    found = faults(home, offline=False)
    assert {"feed gdelt-events", "feed noaa", "nominatim for town", "watch council"} <= found.keys()
    assert "Check the network" in found["feed noaa"]
    assert "TOCSIN_MODEL_KEY" in found["model"]


def test_a_target_that_nothing_reaches_and_a_bucket_without_keys_are_named(home, stand_in, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with (home / "tocsin.toml").open("a") as options:
        options.write('[publish]\nroot = "s3://bucket"')
    with Zones(home) as zones:
        zones.targets.add({"name": "hook", "url": f"{stand_in.url}/hook"})
    found = findings(home, offline=False)
    assert (found["target hook"].verdict, found["snapshots"].verdict) == ("warning", "fault")
    assert "AWS_ACCESS_KEY_ID" in found["snapshots"].detail


def test_a_mistyped_directory_is_doubted_and_not_made(tmp_path):
    assert findings(tmp_path / "tpyo")["data directory"].verdict == "warning"
    assert list(tmp_path.iterdir()) == []


def test_offline_nobody_is_asked(home, stand_in):
    assert (faults(home), stand_in.requests) == ({}, [])


@pytest.mark.parametrize(
    ("name", "content", "subject", "cure"),
    [
        ("tocsin.toml", "retention = 3", "configuration", "correct it"),
        ("tocsin.toml", "[sources.usgs]\ncolour = 3", "configuration", "correct it"),
        ("state.sqlite", "rubbish" * 999, "state.sqlite", "tocsin restore"),
        ("signals.duckdb", "rubbish" * 999, "signals.duckdb", "tocsin restore"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content, subject, cure):
    (tmp_path / name).write_text(content)
    found = faults(tmp_path)
    assert list(found) == [subject]
    assert cure in found[subject]


def test_a_check_that_hangs_delays_no_other():
    release = threading.Event()
    found = list(run_together([Check("slow", release.wait), Check("quick", lambda: "Well")], timeout=0.2))
    release.set()
    assert [(each.subject, each.verdict) for each in found] == [("slow", "fault"), ("quick", "ok")]


def test_the_command_fails_on_an_open_server_with_no_token(tmp_path):
    (tmp_path / "tocsin.toml").write_text('[server]\nhost = "0.0.0.0"')
    words = ("--data", tmp_path, "doctor", "--offline", "--format", "jsonl")
    done = program.run(*words)
    (fault,) = (row for row in map(json.loads, done.stdout.splitlines()) if row["verdict"] == "fault")
    assert (done.returncode, fault["subject"], "TOCSIN_TOKEN" in fault["detail"]) == (1, "server", True)
    assert program.run(*words, env={"TOCSIN_TOKEN": "long and random enough"}).returncode == 0
