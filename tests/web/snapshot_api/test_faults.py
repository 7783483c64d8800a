"""Pruning, damage and outages, each at a chosen moment of a request."""

import asyncio
import gc
import json
import shutil
import tempfile
import threading
from collections import Counter
from itertools import count, cycle, product
from pathlib import Path

import pytest

from tests.support.records import MONDAY, NAIROBI, batch, event
from tests.support.snapshots import rewrite
from tests.support.standin import eventually
from tocsin._core.clock import DAY, HOUR
from tocsin._core.storage import open_storage
from tocsin.errors import StoreError
from tocsin.signals.snapshots import reader, writer

ALWAYS = {"start": 0, "end": 2**40}


class Watched:
    """A folder that calls `before(key)` at each access, and may pass for a bucket."""

    def __init__(self, root, before=lambda key: None, is_local=False):
        self.folder, self.before, self.is_local = open_storage(root), before, is_local
        self.reads = Counter()

    def read(self, key):
        self.before(key)
        self.reads[key.partition("/")[2]] += 1
        return self.folder.read(key)

    def sizes(self, folder):
        self.before(folder)
        self.reads[folder.partition("/")[2]] += 1
        return self.folder.sizes(folder)

    def local_path(self, key):
        if not self.is_local:
            return None
        if key.endswith(".parquet"):
            self.before(key)
        return self.folder.local_path(key)


def days(number=3):
    return [event(MONDAY + day * DAY) for day in range(number)]


@pytest.mark.parametrize(("path", "is_local"), [("/events", False), ("/buckets", True)])
def test_a_prune_at_any_moment_gives_the_whole_of_one_version(
    publish, connect, client, root, tmp_path, monkeypatch, path, is_local
):
    monkeypatch.setattr(reader, "ROWS_IN_MEMORY", 1)
    storage, answers, versions = open_storage(root), {}, []
    for _ in range(2):
        manifest = publish(*days(2))
        copy = shutil.copytree(root / manifest.version, tmp_path / manifest.version)
        versions.append((copy, manifest, client.get(path, params=ALWAYS).json()))
    answers[f'"{manifest.version}"'] = versions[-1][-1]
    alternating = cycle(versions)

    def publish_the_other():
        """Two versions that share no file take turns, which is quicker than making new ones."""
        copy, manifest, answer = next(alternating)

        def write(name):
            shutil.copytree(copy, root / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.json"))
            return writer.Sizes(manifest.events, manifest.buckets, manifest.baselines)

        version = writer.publish(storage, write, b"test", 0).version
        answers[f'"{version}"'] = answer
        writer.prune(storage, keep_last=1, grace_seconds=0, now=0)

    for moment in count():
        accesses, known = count(), len(answers)

        def prune(_, accesses=accesses, moment=moment):
            if next(accesses) == moment:
                publish_the_other()

        reply = connect(Watched(root, prune, is_local)).get(path, params=ALWAYS).raise_for_status()
        assert reply.json() == answers[reply.headers["etag"]]
        if len(answers) == known:
            break
    assert moment >= 5


def test_a_query_that_outlasts_several_versions_does_not_start_over(publish, connect, root, monkeypatch):
    monkeypatch.setattr(reader, "ROWS_IN_MEMORY", 1)
    first, seen = publish(*days(4)), set()

    def tick(key):
        if key.endswith("0.parquet") and (date := key.split("/")[2]) not in seen:
            seen.add(date)
            if len(seen) > 1:
                publish(event(MONDAY + 3 * DAY, **NAIROBI))

    reply = connect(Watched(root, tick, is_local=True)).get("/buckets", params=ALWAYS)
    assert (reply.headers["etag"], len(reply.json())) == (f'"{first.version}"', 4)
    assert not (root / first.version).exists()


def test_a_file_is_downloaded_only_if_asked_for_and_once_for_all_versions(
    publish, connect, root, monkeypatch
):
    monkeypatch.setattr(reader, "SECONDS_BETWEEN_LOOKUPS", 0)
    publish(*days())
    client = connect(bucket := Watched(root))
    for total in 2, 3:
        assert client.get("/events", params={"start": 0, "end": "2025-02-05"}).json()["total"] == total
        publish(event(MONDAY + DAY))
    assert {key: times for key, times in bucket.reads.items() if key.endswith("0.parquet")} == {
        "events/date=2025-02-03/part-0.parquet": 1,
        "events/date=2025-02-04/part-0.parquet": 2,
    }


def test_damage_is_a_503_whose_cause_is_for_the_log_alone(publish, connect, root, caplog):
    version = publish(event()).version
    for file, content in product(
        ["manifest.json", "events/date=2025-02-03/part-0.parquet"], [None, b"", b"PAR1 nonsense PAR1"]
    ):
        client, path = connect(), root / version / file
        path.unlink() if content is None else path.write_bytes(content)
        caplog.clear()
        reply = client.get("/events", params=ALWAYS)
        assert (reply.status_code, list(reply.json())) == (503, ["error"]), (file, content)
        assert root.name not in reply.text
        assert "delete LATEST and publish again" in caplog.text
        (root / "LATEST").unlink()
        version = publish().version
        assert client.get("/events", params=ALWAYS).json()["total"] == 1


@pytest.mark.parametrize("keeping_footer", [False, True])
def test_another_tools_version_is_served_alike_and_listed_once(
    publish, workspace, client, connect, root, tmp_path, keeping_footer
):
    def answers(client):
        query = {"start": MONDAY + 1, "end": 2**40, "themes": "a"}
        return [
            client.get(path, params=query).raise_for_status().json()
            for path in ("/meta", "/events", "/buckets")
        ]

    publish(*(event(MONDAY + hour * 7 * HOUR, themes=["a", "b"][: hour % 3]) for hour in range(12)))
    ours = answers(client)
    workspace.ingest(batch(event(MONDAY + DAY, themes=["a"]), source="user"))
    source = shutil.copytree(root / publish().version, tmp_path / "source")
    ours[2] = answers(client)[2]  # the buckets are not filtered
    theirs = rewrite(
        source, tmp_path / "theirs" / "v0000000000001", "source = 'gdelt'", keeping_footer=keeping_footer
    )
    shutil.copy(source / "manifest.json", theirs)
    (theirs.parent / "LATEST").write_text(f"{theirs.name}\n")

    for is_local in True, False:
        assert answers(connect(place := Watched(theirs.parent, is_local=is_local))) == ours
        assert place.reads["region_buckets"] == 1


@pytest.mark.parametrize("date", ["2025-02-04", "2025-02-05"])
def test_a_date_that_is_gone_is_damage_unless_the_manifest_agrees(publish, connect, root, date):
    version = root / publish(*days()).version
    shutil.rmtree(version / "events" / f"date={date}")
    assert connect().get("/events", params=ALWAYS).status_code == 503
    manifest = json.loads((version / "manifest.json").read_text())
    (version / "manifest.json").write_text(json.dumps(manifest | {"events": 2}))
    assert connect().get("/events", params=ALWAYS).json()["total"] == 2


def test_an_outage_is_a_503_that_ends_by_itself(publish, connect, root, monkeypatch, caplog):
    def refuse(_):
        raise StoreError("the service does not answer")

    monkeypatch.setattr(reader, "SECONDS_BETWEEN_LOOKUPS", 0.1)
    publish(event())
    client = connect(bucket := Watched(root, refuse))
    assert {client.get(path).status_code for path in ("/health", "/meta") * 10} == {503}
    assert 0 < caplog.text.count("does not answer") < 10
    bucket.before = lambda _: None
    eventually(lambda: client.get("/meta").is_success)


def test_a_slow_query_times_out_stops_reading_and_holds_up_no_short_one(publish, connect, root):
    publish(*days(10))
    released = threading.Event()
    client = connect(
        bucket := Watched(root, lambda key: key.endswith("0.parquet") and released.wait(30)), timeout=0.5
    )
    reply = client.get("/events", params=ALWAYS)
    assert (reply.status_code, list(reply.json())) == (504, ["error"])
    assert client.get("/events", params=ALWAYS).status_code == 504
    assert client.get("/health").is_success
    assert client.get("/events", params={"start": 0, "end": DAY}).is_success
    released.set()
    client.app.state.queries._long.shutdown()
    assert sum(key.endswith("0.parquet") for key in bucket.reads) <= 4


def test_a_client_that_goes_away_leaves_no_file_open(publish, client, monkeypatch):
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(reader, "ROWS_IN_MEMORY", 1)
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **options: files.append(make(**options)) or files[-1]
    )
    publish(*days())
    request = {"type": "http", "method": "GET", "path": "/buckets", "headers": []}
    has_enough = asyncio.Event()

    async def receive():
        await has_enough.wait()
        return {"type": "http.disconnect"}

    async def send(message):
        if b"h3_cell" in message.get("body", b""):
            has_enough.set()
            await asyncio.sleep(30)

    gc.disable()
    try:
        asyncio.run(client.app(request | {"query_string": b"start=0&end=2030-01-01"}, receive, send))
        assert [file.closed for file in files] == [True] * 3
    finally:
        gc.enable()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_full_temporary_folder_is_a_503(publish, client, monkeypatch, caplog):
    monkeypatch.setattr(reader, "ROWS_IN_MEMORY", 1)
    publish(*days())
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: Path("/dev/full").open("r+b", **options))  # noqa: SIM115
    assert client.get("/buckets", params=ALWAYS).status_code == 503
    assert "TMPDIR" in caplog.text
