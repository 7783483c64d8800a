"""Posts go in with a marker in their text and their handle. It must come out nowhere."""

import gzip
import json
import logging

import duckdb
import pytest

from tests.support.bluesky import frame
from tests.support.feeds import Polled, import_files, stored
from tests.support.standin import eventually
from tocsin._core.clock import to_epoch
from tocsin.app import health, signals
from tocsin.app.ingest import choose_readers
from tocsin.signals.chatter.rollup import Rollup
from tocsin.signals.loading import File

NOON = to_epoch("2025-03-03T12:00")
MARKER = "zqxmarker"
TEXT = f"Flooding in Peru {MARKER} #{MARKER}floods @{MARKER}"


def frames(time):
    good = [frame(TEXT, time, protocol=each, author=MARKER, rkey=f"{MARKER}{each}") for each in (1, 2)]
    return [
        good[0][:-5].encode(),
        *(each.encode() for each in good),
        good[0].encode().replace(b"Peru", b"\xff").replace(b"marker1", b"marker3"),
        frame([TEXT], time, author=MARKER).encode(),
        frame(TEXT, 1, author=MARKER).encode(),
        json.dumps({"time_us": MARKER, MARKER: 1}).encode(),
        json.dumps({"$type": "message", "payload": {"time": MARKER}}).encode(),
        json.dumps({"$type": "error", "error": MARKER, "message": TEXT}).encode(),
        TEXT.encode(),
    ]


def test_a_rollup_has_no_room_for_a_post():
    assert {name for name, kind in Rollup.__annotations__.items() if kind is str} == {
        "place_name",
        "country_iso",
        "precision",
        "topic",
    }


@pytest.mark.usefixtures("scoring")
def test_the_marker_is_in_no_file_log_or_reply(
    open_workspace, open_host, connection, telegram, tmp_path, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    host, channels = open_host(), [f"{MARKER}_{name}" for name in ("news", "closed", "garbled", "gone")]
    workspace = open_workspace(
        f"[feeds]\nbluesky = true\n{host.config}[sources.telegram]\nchannels = {channels}"
    )
    (workspace.directory / "tocsin.toml").write_text("")  # the user's own list of channels
    replies = []

    feed = Polled(workspace, "bluesky")
    with connection(feed, host):
        host.post("first", NOON - 1)
        for data in frames(NOON):
            host.send(data)
        host.post("last", NOON + 400)
        eventually(lambda: stored(workspace).height)
        replies.append(feed.health)

    telegram.own_name = MARKER
    telegram.log_in(workspace.directory)
    for channel in channels[:3]:
        telegram.post(channel, TEXT, NOON - 1, author=MARKER)
    telegram.failures[channels[1]] = [(400, MARKER)]
    telegram.failures[channels[2]] = [b"\x01\x02\x03\x04" + TEXT.encode().ljust(64)]
    Polled(workspace, "telegram").turn()

    whole, one = b"\n".join(frames(NOON - 900)), frame(TEXT, NOON, author=MARKER)
    pretty = json.dumps([json.loads(one)], indent=1).encode()
    for number, content in enumerate(
        [whole, gzip.compress(whole), one[:-9].encode(), one.encode("utf-16")[:-8], pretty]
    ):
        for name in (f"{number}.jsonl", f"{number}.json", f"{number}.csv"):
            (tmp_path / name).write_bytes(content)
            readers = choose_readers(workspace.directory)
            replies.append(import_files([File(tmp_path / name, name)], readers, workspace.ingest))

    assert stored(workspace).select("source", "article_count").sort("source").rows() == [
        ("bluesky", 2),
        ("bluesky", 2),
        ("telegram", 1),
    ]
    assert signals.log(workspace).height
    replies += [
        table.to_dicts() for table in (health.table(workspace), signals.log(workspace), stored(workspace))
    ]
    workspace.database.close()
    # The store compresses its strings, so its tables are read as well as its bytes.
    with duckdb.connect(workspace.directory / "signals.duckdb") as db:
        replies += [db.table(name).fetchall() for (name,) in db.sql("SHOW TABLES").fetchall()]
    files = [path.read_bytes() for path in workspace.directory.rglob("*") if path.is_file()]
    assert MARKER not in f"{replies} {caplog.text} {capfd.readouterr()} {files}".lower()
