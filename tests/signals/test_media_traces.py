"""The real program searches, and every place where it could leave something is compared byte for byte."""

import json
import time
from contextlib import suppress

import httpx
import pytest

from tests.support.bluesky import post
from tests.support.doc import article
from tests.support.program import run
from tests.support.standin import Reply
from tocsin.signals.sources.bluesky import HANDLE, PASSWORD

PLACE, TITLE, AUTHOR = "quillhaven", "marmalade", "zebedee"


@pytest.fixture
def machine(providers, tmp_path):
    """The environment of a machine whose home and temporary directory are under `tmp_path`."""
    recently = int(time.time()) - 600
    providers.gdelt.articles = [article(recently, url=f"https://rumble.com/{TITLE}", title=TITLE)]
    providers.bluesky.posts = [post(TITLE, recently, author=AUTHOR)]
    providers.bluesky.demands_login = True
    providers.telegram.post("first_desk", f"{PLACE} {TITLE}", recently, AUTHOR, has_video=True)
    providers.set_up(tmp_path / "data")
    places = {name: tmp_path / name for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME")}
    for place in places.values():
        place.mkdir()
    login = {HANDLE: providers.bluesky.handle, PASSWORD: providers.bluesky.password}
    return {name: str(place) for name, place in places.items()} | login


def contents(root):
    """Every file's bytes, but for SQLite's index and empty log, which come and go as a store is read."""
    found = {}
    for path in root.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            if not path.name.endswith("-shm") and (
                (data := path.read_bytes()) or not path.name.endswith("-wal")
            ):
                found[path] = data
    return found


def contents_after_start_up(root):
    """A new server's background jobs write in their first round, so wait for a quiet second."""
    earlier, latest = None, contents(root)
    while latest != earlier:
        time.sleep(1)
        earlier, latest = latest, contents(root)
    return latest


def times(root):
    """A directory's time shows a file that was made and deleted again."""
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def found_by_command(tmp_path, machine):
    done = run("--data", tmp_path / "data", "media", PLACE, "--format", "jsonl", env=machine)
    assert done.returncode == 0, done.stderr
    return {json.loads(line)["provider"] for line in done.stdout.splitlines()}, done.stderr


def test_the_command_writes_nothing(tmp_path, machine):
    before = contents(tmp_path), times(tmp_path)
    assert found_by_command(tmp_path, machine) == ({"gdelt", "bluesky", "telegram"}, "")
    assert (contents(tmp_path), times(tmp_path)) == before


def test_the_server_writes_and_logs_nothing(tmp_path, machine, launch, providers, stand_in):
    server = launch("--data", tmp_path / "data", "serve", env=machine)
    httpx.get(f"{server.url}media", timeout=30).raise_for_status()
    login = tmp_path / "data" / "telegram-login.json"
    before, written_at = contents_after_start_up(tmp_path), login.stat().st_mtime_ns

    # A refusal, so that the second search need not wait its turn; and a fault might be logged.
    stand_in.routes[providers.gdelt.path] = Reply(f"Please limit requests: {PLACE}")
    assert TITLE in httpx.post(f"{server.url}media", data={"place": PLACE}, timeout=30).text
    found, warnings = found_by_command(tmp_path, machine)
    assert (found, providers.bluesky.logins) == ({"bluesky", "telegram"}, 1)
    assert warnings.startswith("GDELT: GDELT's search is overloaded")  # only the server knows that

    assert (contents(tmp_path), login.stat().st_mtime_ns) == (before, written_at)
    server.stop()
    assert [line for line in server.log if "Tocsin is at" not in line] == []
    left = b"".join(contents(tmp_path).values()).lower()
    assert [word for word in (PLACE, TITLE, AUTHOR, machine[PASSWORD]) if word.encode() in left] == []


def test_the_command_fails_when_nobody_answers(tmp_path, machine, stand_in, providers):
    stand_in.routes.clear()
    providers.telegram.is_authorised = False
    done = run("--data", tmp_path / "data", "media", PLACE, env=machine)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert all(words in done.stderr for words in ("GDELT: ", "Bluesky: ", "tocsin telegram login"))
