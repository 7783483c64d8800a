"""Backup and restore."""

import hashlib
import io
import itertools
import json
import os
import resource
import shutil
import sqlite3
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from tests.support import program
from tests.support.gdelt import row, write_zip
from tests.support.standin import eventually
from tocsin import Tocsin
from tocsin._core import inventory, sqlite
from tocsin._core.clock import to_datetime
from tocsin.app import access, backup_archive, stores
from tocsin.app.backup import back_up, check_backup, restore_backup
from tocsin.app.settings import SettingsFile
from tocsin.config import Config
from tocsin.errors import InputError, StoreError

FILES = {
    "tocsin.toml": (b"paused = true\n", 0o644),
    "cities/z\u00fcrich/streets.osm": (bytes(range(256)) * 4096, 0o640),
    "chatter/topics.toml": (b"", 0o664),
    "login.json": (b'{"key": "s3cret"}', 0o600),
}


def fill(directory, files):
    for name, (content, mode) in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
        (directory / name).chmod(mode)
    return directory


def held(directory):
    """Content and mode by path, less locks, the inventory and former data."""
    paths = (path for top in stores.contents(directory) for path in (top, *top.rglob("*")))
    return {
        path.relative_to(directory).as_posix(): (path.read_bytes(), path.stat().st_mode & 0o777)
        for path in paths
        if path.is_file() and path.name != inventory.FILE
    }


@pytest.fixture
def data(tmp_path):
    return fill(tmp_path / "the operator's data", FILES)


@pytest.fixture
def backup(data, tmp_path):
    return back_up(data, tmp_path / "backup.zip")[0]


def rewritten(backup, change):
    """`change` gets the manifest and the members."""
    with zipfile.ZipFile(backup) as source:
        members = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(members[backup_archive.MANIFEST])
    change(manifest, members)
    with zipfile.ZipFile(backup, "w") as target:
        for name, content in (members | {backup_archive.MANIFEST: json.dumps(manifest)}).items():
            target.writestr(name, content)
    return backup


def test_everything_comes_back_with_its_mode_and_nothing_passing_does(data, tmp_path):
    tocsin, copy = Tocsin(data), tmp_path / "new" / "copy"
    (data / "chatter").rename(tmp_path / "elsewhere")
    tocsin.ingest(write_zip(tmp_path, 20250303120000, [row(), row(lat=999)]))
    SettingsFile(data, Config()).change({"retention_days": 40})
    fill(data, dict.fromkeys(("cache/git/HEAD", "server.json", "watch.lock", "cookie.key"), (b"x", 0o600)))
    (data / "chatter").symlink_to(tmp_path / "elsewhere")
    (data / "cities" / "loop").symlink_to(data)
    (tmp_path / "backups").mkdir()
    data.chmod(0o700), (data / "cities").chmod(0o750)

    (saved,) = program.rows("--data", data, "backup", tmp_path / "backups")
    (path,) = (tmp_path / "backups").iterdir()
    assert (saved["path"], saved["files"], path.stat().st_mode & 0o777) == (str(path), 6, 0o600)
    assert program.rows("--data", copy, "restore", path) == [saved]

    restored = held(copy)
    assert [each.stat().st_mode & 0o777 for each in (copy, copy / "cities")] == [0o700, 0o750]
    assert restored.keys() - FILES.keys() == {"signals.duckdb", "settings.sqlite"}
    assert {name: restored[name] for name in FILES} == FILES
    assert_frame_equal(Tocsin(copy).log(), tocsin.log())
    assert SettingsFile(copy, Config()).read().retention_days == 40


def test_a_backup_under_writes_holds_whole_transactions(launch, tmp_path):
    data, stopping, written = tmp_path / "the server's", threading.Event(), []
    server = launch("--data", data, "serve", "--offline")

    def write_records():
        while not stopping.wait(0.1):
            Tocsin(data).ingest(write_zip(tmp_path, 20250303120000, [row(lat=n + 1) for n in range(50)]))
            written.append(50)

    def write_state():
        with closing(sqlite3.connect(data / "state.sqlite", timeout=30)) as db:
            db.execute("CREATE TABLE ledger (amount, padding)")
            while not stopping.wait(0.01):
                with db:
                    db.executemany("INSERT INTO ledger VALUES (?, randomblob(3000))", [[1], [-1]])

    with ThreadPoolExecutor() as pool:
        writers, backups = [pool.submit(write_records), pool.submit(write_state)], []
        try:
            for number in range(3):
                eventually(lambda seen=len(written): len(written) > seen or writers[0].done())  # noqa: B008
                backups.append((sum(written), back_up(data, tmp_path / f"{number}.zip")[0]))
        finally:
            stopping.set()
    assert [writer.result() for writer in writers] == [None, None]
    with pytest.raises(StoreError, match=f"is serving .* at {server.url}; stop it"):
        restore_backup(data, backups[0][1], replace=True)
    assert (server.stop(), list((data / "cache").glob("backup*"))) == (0, [])

    for at_least, path in backups:
        copy = Tocsin(path.with_suffix(""))
        restore_backup(copy.directory, path, replace=False)
        records, scores = copy.events().height, copy.buckets()
        assert (records >= at_least > 0, records % 50, scores["event_count"].sum()) == (True, 0, records)
        with closing(sqlite3.connect(copy.directory / "state.sqlite")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert db.execute("SELECT sum(amount) FROM ledger").fetchall() == [(0,)]


def test_what_a_killed_server_had_committed_is_in_the_backup(launch, tmp_path):
    data, copy = tmp_path / "data", tmp_path / "copy"
    server = launch("--data", data, "serve", "--offline")
    Tocsin(data).ingest(write_zip(tmp_path, 20250303120000, [row()]))
    server.process.kill()
    server.process.wait()
    restore_backup(copy, back_up(data, tmp_path)[0], replace=False)
    assert Tocsin(copy).events().height == 1


def test_places_that_a_backup_refuses(data, backup, tmp_path):
    (tmp_path / "thesis.txt").write_text("precious")
    for directory, destination, cause in [
        (tmp_path / "typo", backup, "nothing to back up"),
        (data, data / "cities", "would be lost with it"),
        (data, tmp_path / "absent" / "backup.zip", "no folder"),
        (data, tmp_path / "thesis.txt", "is not a backup"),
    ]:
        with pytest.raises(InputError, match=cause):
            back_up(directory, destination)
    assert len(back_up(fill(data, {"more": (b"", 0o600)}), backup)[1].files) == len(FILES) + 1


def test_existing_data_is_replaced_only_when_told_and_then_kept(backup, tmp_path):
    former = {"tocsin.toml": (b"offline = true", 0o644), "cities/old/city.msgpack": (b"old", 0o644)}
    target = fill(tmp_path / "target", former)
    with pytest.raises(InputError, match="--replace"):
        restore_backup(target, backup, replace=False)
    sqlite.prepare(target / "state.sqlite")
    with sqlite.transaction(target / "state.sqlite") as db:
        db.execute("CREATE TABLE busy (it)")
        with pytest.raises(StoreError, match="another command is using"):
            restore_backup(target, backup, replace=True)
    (target / "state.sqlite").unlink()

    first, second = (restore_backup(target, backup, replace=True)[1] for _ in range(2))
    assert (held(first), held(second), held(target)) == (former, FILES, FILES)
    assert {entry.path for entry in back_up(target, backup)[1].files} == FILES.keys()


def _named(path):
    def change(manifest, members):
        members[f"data/{path}"] = b""
        manifest["files"].append({"path": path, "size": 0, "mode": 0, "sha256": hashlib.sha256().hexdigest()})

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest, _: manifest.update(format=backup_archive.FORMAT + 1, files=None), "newer Tocsin"),
        (lambda manifest, _: manifest.pop("files"), "manifest is damaged"),
        (lambda manifest, _: manifest["files"][0].update(mode=0o4755), "manifest is damaged"),
        (lambda manifest, _: manifest["files"][-1].update(size=1), "checksum"),
        (lambda _, members: members.update({"data/tocsin.toml": b"paused = 1234\n"}), "checksum"),
        (lambda _, members: members.pop("data/login.json"), "lacks login.json"),
        *(
            (_named(path), "no file of")
            for path in ("../out", "a/../../out", "/out", "..\\out", "C:out", "cities")
        ),
        *((_named(path), "no backup holds") for path in ("server.json", "tocsin.lock", ".restoring/new/x")),
        (_named("tocsin.toml"), "twice"),
    ],
)
def test_a_bad_archive_is_refused_before_anything_is_touched(backup, tmp_path, change, cause):
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=cause):
        restore_backup(tmp_path / "target", rewritten(backup, change), replace=True)
    assert set(tmp_path.iterdir()) == before


def test_an_archive_of_the_first_release_may_hold_the_cookie_key(backup):
    assert "cookie.key" in {
        entry.path for entry in check_backup(rewritten(backup, _named("cookie.key"))).files
    }


def test_no_damage_gives_a_traceback_or_other_data(tmp_path):
    backup, manifest = back_up(fill(tmp_path / "data", {"tocsin.toml": FILES["tocsin.toml"]}), tmp_path)
    whole, refused = backup.read_bytes(), 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            backup.write_bytes(damaged)
            try:
                assert check_backup(backup) == manifest
            except InputError:
                refused += 1
    assert refused > 1.5 * len(whole)


def test_a_store_from_a_newer_tocsin_replaces_nothing(data, tmp_path):
    newer = tmp_path / "newer"
    with access.open_for_serving(newer) as workspace, workspace.database.writing() as db:
        db.run("INSERT INTO schema_version FROM schema_version")
    with backup_archive.writing(tmp_path / "newer.zip", lambda size: None) as writer:
        writer.add(inventory.SIGNALS, io.BytesIO((newer / inventory.SIGNALS).read_bytes()), 0o600)
        writer.finish(to_datetime(0), {}, {})
    with pytest.raises(StoreError, match=r"zip: signals\.duckdb was written by a newer Tocsin"):
        restore_backup(data, tmp_path / "newer.zip", replace=True)
    assert held(data) == FILES


def test_a_restore_killed_at_any_step_leaves_the_old_data_or_the_new(backup, tmp_path, monkeypatch):
    former = {"tocsin.toml": (b"offline = true", 0o644), "cities/old": (b"old", 0o644), "own": (b"", 0o600)}
    target, numbers = fill(tmp_path / "target", former), itertools.count()

    def after_a_copy(step):
        """The copy is what a kill at this moment would leave."""
        return lambda *paths: shutil.copytree(target, tmp_path / f"killed-{next(numbers)}") and step(*paths)

    with monkeypatch.context() as patch:
        for owner, name in ((Path, "rename"), (Path, "replace"), (os, "fsync")):
            patch.setattr(owner, name, after_a_copy(getattr(owner, name)))
        restore_backup(target, backup, replace=True)

    outcomes = []
    for left in tmp_path.glob("killed-*"):
        if (left / sqlite.RESTORING).exists():
            with pytest.raises(StoreError, match="not finished"):
                SettingsFile(left, Config()).read()
        with access.lock_or_find_server(left):
            outcomes.append([held(each) for each in (left, *left.glob(f"{stores.ASIDE}*"))])
        assert not list(left.glob(".*"))
    assert outcomes.count([former]) + outcomes.count([FILES, former]) == len(outcomes)
    assert min(outcomes.count([former]), outcomes.count([FILES, former])) > 5


def test_a_full_disk_keeps_the_last_backup_and_the_present_data(data, backup, tmp_path):
    def on_a_full_disk(*words):
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (51_200, 51_200))
        with program.start("--data", data, *words, setup=limit) as process:
            errors = process.stderr.read()
        return process.returncode, errors.count("\n"), "free space" in errors

    files, last = FILES | {"large": (os.urandom(500_000), 0o600)}, backup.read_bytes()
    fill(data, files)
    assert on_a_full_disk("backup", backup) == on_a_full_disk("restore", backup, "--replace") == (1, 1, True)
    assert (backup.read_bytes(), held(data)) == (last, files)
    assert not [*tmp_path.glob(".*"), *data.glob(".*"), *data.glob(f"{stores.ASIDE}*")]
