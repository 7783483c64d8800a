"""`tocsin api` as a process."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import httpx
import pytest

from tests.support.fuzzing import SEALED, TIMES, fuzz
from tests.support.records import MONDAY, PARIS_CELL, article, event
from tests.support.s3 import s3, s3_server  # noqa: F401
from tests.support.standin import eventually
from tocsin._core.clock import DAY
from tocsin.errors import TocsinError
from tocsin.web import snapshot_api

ALWAYS = {"start": 0, "end": 2**40}
READERS = 3
# These servers speak plain HTTP, and loading the certificates for each request would take most of the time.
PLAIN = {"trust_env": False, "verify": False}


@pytest.mark.parametrize(("place", "publishes"), [("root", 6), ("s3", 3)])
def test_under_load_during_publishes_and_prunes_every_reply_is_one_whole_version(
    launch, publish, request, tmp_path, place, publishes
):
    root = request.getfixturevalue(place)
    server = launch("--data", tmp_path / "untouched", "api", root, "--rate-limit", 0)
    sizes, done = {}, threading.Event()

    def tick(days):
        manifest = publish(*(event(MONDAY + day * DAY) for day in days), to=root)
        sizes[f'"{manifest.version}"'] = manifest.events

    def health():
        return httpx.get(f"{server.url}health", **PLAIN).json()

    def read(_):
        seen = []
        with httpx.Client(base_url=server.url, timeout=30, **PLAIN) as client:
            for path in cycle(["events", "buckets", "meta", "health"]):
                reply = client.get(path, params=ALWAYS).raise_for_status()
                if path == "events":
                    seen += [
                        (reply.headers["etag"], size)
                        for size in (reply.json()["total"], len(reply.json()["rows"]))
                    ]
                if path == "buckets":
                    seen.append((reply.headers["etag"], sum(row["event_count"] for row in reply.json())))
                if done.wait(0.05):  # or the readers would take the processor from the publisher
                    break
        return seen

    tick(range(6))
    eventually(lambda: "snapshot" in health())
    with ThreadPoolExecutor(READERS) as readers:
        reading = readers.map(read, range(READERS))
        try:
            for number in range(publishes):
                tick({number % 5, 5})
            eventually(lambda: f'"{health()["snapshot"]["version"]}"' == max(sizes))
        finally:
            done.set()
        seen = [each for of_reader in reading for each in of_reader]

    assert [(tag, size) for tag, size in seen if sizes[tag] != size] == []
    assert len(dict(seen)) > 1
    assert server.stop() == 0
    assert "Traceback" not in "".join(server.log)
    assert not (tmp_path / "untouched").exists()


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(launch, publish, root, tmp_path):
    publish(event(themes=["strike"]), article(MONDAY + DAY, headline="Strike"))
    server = launch("api", root, "--rate-limit", 0, env=SEALED)
    known = {
        "query.start": [*TIMES[:-1], "-99999999999999999999"],
        "query.end": [*TIMES[1:], "99999999999999999999"],
        "query.h3_cell": [PARIS_CELL],
    }
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    fuzz(f"{server.url}openapi.json", tmp_path, known, 25, "--checks", checks)
    assert server.stop() == 0


@pytest.mark.parametrize(("proxies", "third"), [("", 429), ("10.0.0.0/8,127.0.0.1", 200)])
def test_only_a_trusted_proxy_may_say_who_is_asking(launch, publish, root, proxies, third):
    publish()
    options = {"TOCSIN_ROOT": str(root), "TOCSIN_API_RATE_LIMIT": "1", "TOCSIN_API_TRUSTED_PROXY": proxies}
    server = launch("api", env=options)
    statuses = [
        httpx.get(f"{server.url}meta", headers={"X-Forwarded-For": chain}, **PLAIN).status_code
        for chain in ("192.0.2.1", "198.51.100.7, 192.0.2.1", "192.0.2.2")
    ]
    assert statuses == [200, 429, third]
    assert server.stop() == 0


def test_a_request_under_way_is_finished_after_sigterm(launch, publish, root):
    manifest = root / publish(event()).version / "manifest.json"
    content = manifest.read_bytes()
    (root / "LATEST").rename(root / "later")
    server = launch("api", root)
    # A pipe holds the request up until the test writes into it.
    manifest.unlink()
    os.mkfifo(manifest)
    (root / "later").rename(root / "LATEST")

    def is_closed():
        try:
            httpx.get(f"{server.url}metrics", **PLAIN)
        except httpx.TransportError:
            return True

    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(httpx.get, f"{server.url}events", params=ALWAYS, timeout=30, **PLAIN)
        with manifest.open("wb") as pipe:
            server.process.terminate()
            eventually(is_closed)
            manifest.unlink()
            manifest.write_bytes(content)
            pipe.write(content)
        assert reply.result().json()["total"] == 1
    assert server.process.wait(30) == 0
    assert "nothing is published" in server.log[0]


@pytest.mark.parametrize(
    ("place", "proxies", "named"), [("ftp://a/b", [], "s3://"), (".", ["nginx"], "--trusted-proxy")]
)
def test_a_wrong_set_up_is_refused_before_listening(place, proxies, named):
    with pytest.raises(TocsinError, match=named):
        snapshot_api.serve(place, "127.0.0.1", 0, snapshot_api.Limits(0, 1), proxies, pytest.fail)
