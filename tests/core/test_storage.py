import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.s3 import BUCKET, point_at
from tocsin._core.storage import open_storage
from tocsin.errors import ConfigError, InputError, StoreError


@pytest.fixture(params=["folder", "bucket"])
def storage(request, tmp_path):
    return open_storage(tmp_path / "root" if request.param == "folder" else request.getfixturevalue("s3"))


def test_a_folder_and_a_bucket_behave_alike(storage):
    assert (storage.read("a/x"), storage.names(), storage.copy("a/x", "c/x")) == (None, [], False)
    storage.write("a/date=1/x", b"one")
    storage.write("ab", b"other")
    assert storage.copy("a/date=1/x", "a/y")
    assert (storage.names("a"), storage.read("a/y")) == (["date=1", "y"], b"one")
    assert (storage.sizes("a"), storage.sizes("never")) == ({"date=1/x": 3, "y": 3}, {})

    storage.remove("a")
    storage.remove("never")
    assert [storage.read(key) for key in ("a/y", "a/date=1/x", "ab")] == [None, None, b"other"]
    assert open_storage(str(storage)) == storage


@pytest.mark.parametrize("old", [None, b"old"])
def test_of_racing_swaps_one_wins(storage, old):
    if old:
        storage.write("key", old)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: storage.swap("key", old, b"%d" % number), range(8)))
    assert won.count(True) == 1
    assert storage.read("key") == b"%d" % won.index(True)


def test_a_service_without_conditional_writes_still_swaps(s3, monkeypatch):
    monkeypatch.setenv("AWS_CONDITIONAL_PUT", "disabled")
    swap = open_storage(s3).swap
    assert [swap("key", None, b"1"), swap("key", None, b"2"), swap("key", b"1", b"3")] == [True, False, True]


@pytest.mark.parametrize("location", ["", "s3://", "gs://bucket", "s3://key:secret@bucket"])
def test_other_places_are_refused(location):
    with pytest.raises(InputError, match="a folder, or a URL") as refusal:
        open_storage(location)
    assert "secret" not in str(refusal.value)


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "root").touch()
    with pytest.raises(StoreError, match=r"root: .*; check the path"):
        open_storage(tmp_path / "root").write("a/b", b"")


def test_each_fault_of_a_bucket_has_its_cure(s3, monkeypatch):
    with pytest.raises(StoreError, match="no such bucket; create it"):
        open_storage(s3.replace(BUCKET, "absent")).names()

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreError, match="denied; check AWS_ACCESS_KEY_ID"):
        open_storage(s3).read("key")

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(StoreError, match="does not answer; check AWS_ENDPOINT_URL"):
            open_storage(s3).write("key", b"")

    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(ConfigError, match=r"pip install .*\[s3\]"):
        open_storage(s3).read("key")


def test_a_reader_gives_up_on_a_silent_service(stand_in, monkeypatch):
    point_at(stand_in.url, monkeypatch)
    monkeypatch.setattr("tocsin._core.storage.READ_TIMEOUT", 0.05)
    stand_in.routes["/tocsin/key"] = lambda _: stand_in.closing.wait(60)
    with pytest.raises(StoreError, match="does not answer"):
        open_storage("s3://tocsin").read("key")
    stand_in.routes["/tocsin"] = lambda _: stand_in.closing.wait(60)
    with pytest.raises(StoreError, match="does not answer"):
        open_storage("s3://tocsin").sizes("folder")


def test_without_keys_no_client_is_made(s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setattr("obstore.store.S3Store", None)
    with pytest.raises(ConfigError, match="set AWS_ACCESS_KEY_ID"):
        open_storage(s3).read("key")
